package rpc

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/go-faster/jx"

	"sluice/internal/chain"
	"sluice/internal/pause"
	"sluice/internal/wire"
)

const (
	// A subscription that is silent for this long is made afresh.
	silentSocket    = 30 * time.Second
	maxNotification = 4 << 20
	// lateNotice is how overdue a notification is before polling takes over.
	lateNotice = 500 * time.Millisecond
)

// A follower merges what polls and a subscription say of the head.
type follower struct {
	client   *Client
	tag      chain.Tag
	announce func(*chain.Header)
	outcome  func(error)
	began    time.Time

	mu        sync.Mutex // also keeps announcements in order
	announced chain.Ref
	heads     map[*endpoint]chain.Ref
	rhythm    rhythm
	notified  time.Duration // when the subscription last spoke
	trusted   bool          // no poll has been ahead of it since
}

// Follow announces the block that tag names, and then each different one that
// it hears of, one at a time, until ctx ends or a person must act. It tells
// polled how each poll went.
func (c *Client) Follow(ctx context.Context, tag chain.Tag, announce func(*chain.Header), polled func(error)) error {
	f := &follower{client: c, tag: tag, announce: announce, outcome: polled, began: time.Now(), heads: map[*endpoint]chain.Ref{}}
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if tag == chain.Latest {
		wg.Go(func() { f.listen(ctx) })
	}
	return f.poll(ctx)
}

func (f *follower) now() time.Duration { return time.Since(f.began) }

func (f *follower) poll(ctx context.Context) error {
	var avoid string
	for {
		sent := f.now()
		headers, by, err := f.client.view(ctx, job{avoid: avoid, reach: f.client.highestHead()}, nil, []chain.Tag{f.tag}, nil)
		switch {
		case Stops(err), errors.Is(err, ErrUnsupported):
			return err
		case err == nil:
			avoid = ""
			f.outcome(nil)
			if late := f.polled(sent, by, headers[0]); late && !by.alone(f.client) {
				avoid = by.name // It may be stuck.
			}
		case ctx.Err() == nil:
			f.outcome(err)
			pause.For(ctx, idlePoll)
		}
		for wait := f.untilPoll(); wait > 0 && ctx.Err() == nil; wait = f.untilPoll() {
			pause.For(ctx, min(wait, idlePoll))
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// alone reports whether every other endpoint is benched.
func (e *endpoint) alone(c *Client) bool {
	for _, other := range c.endpoints {
		if other != e && !other.standing().benched() {
			return false
		}
	}
	return true
}

func (f *follower) untilPoll() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.trusted {
		return f.rhythm.next() - f.now()
	}
	_, due, _ := f.rhythm.due()
	last := f.rhythm.polled
	return min(max(due+lateNotice, last+idlePoll), last+longestPoll) - f.now()
}

// polled takes in the answer to a poll, and reports whether the next block is long overdue.
func (f *follower) polled(sent time.Duration, by *endpoint, h *chain.Header) (late bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	overtaken := f.notified > sent && h.Number <= f.announced.Number
	if !overtaken && (!by.standing().impostor || by.alone(f.client)) && f.hear(by, h) {
		f.trusted = false
	}
	f.rhythm = f.rhythm.saw(max(sent, f.notified), f.announced.Number)
	_, due, _ := f.rhythm.due()
	return sent > max(due, f.rhythm.changed)+idlePoll
}

// hear announces h unless it is known. An endpoint that merely lags behind
// another is not news: a lower head counts only if it is that endpoint's own step back.
func (f *follower) hear(by *endpoint, h *chain.Header) bool {
	before, now := f.heads[by], h.Ref()
	f.heads[by] = now
	lagging := now.Number < f.announced.Number && before != f.announced && now.Number >= before.Number && f.stillHeld()
	if now == f.announced || lagging || now == before && now.Number == f.announced.Number {
		return false
	}
	f.announced = now
	f.announce(h)
	return true
}

// stillHeld reports whether a working endpoint still stands by the announced head.
func (f *follower) stillHeld() bool {
	for e, head := range f.heads {
		if head == f.announced && !e.standing().benched() {
			return true
		}
	}
	return false
}

// listen keeps one subscription open, going round the WebSocket endpoints.
func (f *follower) listen(ctx context.Context) {
	retry := backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, MaxInterval: maxBench, Multiplier: 2, RandomizationFactor: 0.3}
	for sockets := true; sockets && ctx.Err() == nil; {
		sockets = false
		for _, e := range f.client.endpoints {
			if t, ok := e.transport.(*socketTransport); ok {
				sockets = true
				err := f.subscribe(ctx, e, t, retry.Reset)
				f.client.log.Debug("subscription ended", "endpoint", e.name, "error", e.scrubber.clean(err.Error()))
				f.mu.Lock()
				f.trusted = false
				f.mu.Unlock()
				pause.For(ctx, retry.NextBackOff())
			}
		}
	}
}

// subscribe passes on notifications until it fails.
func (f *follower) subscribe(ctx context.Context, e *endpoint, t *socketTransport, working func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(silentSocket, cancel)
	defer silence.Stop()
	request := []*call{{method: "eth_subscribe", params: `"newHeads"`, read: (*jx.Decoder).Skip}}
	conn, err := t.open(ctx, encode(request))
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxNotification)
	for {
		_, message, err := conn.Read(ctx)
		if err != nil {
			return err
		}
		if h := notification(message); h != nil {
			silence.Reset(silentSocket)
			working()
			f.notify(e, h)
		} else if !request[0].answered {
			(&reply{envelope: delivered, scrubber: e.scrubber, calls: request}).parse(message)
			if e.count(request); request[0].fault != nil {
				return request[0].fault
			}
		}
	}
}

func (f *follower) notify(by *endpoint, h *chain.Header) {
	by.update(func(s *standing) { s.head = h.Number })
	f.mu.Lock()
	defer f.mu.Unlock()
	if !by.standing().impostor && f.hear(by, h) {
		f.notified, f.trusted = f.now(), true
		f.rhythm = f.rhythm.heard(f.notified, h.Number)
	}
}

// notification returns the header that message announces, or nil.
func notification(message []byte) (h *chain.Header) {
	within := func(name string, read func(*jx.Decoder) error) func(*jx.Decoder) error {
		return func(d *jx.Decoder) error {
			return d.ObjBytes(func(d *jx.Decoder, key []byte) error {
				if string(key) != name {
					return d.Skip()
				}
				return read(d)
			})
		}
	}
	err := within("params", within("result", func(d *jx.Decoder) (err error) {
		h, err = wire.Header(d)
		return err
	}))(jx.DecodeBytes(message))
	if err != nil {
		return nil
	}
	return h
}
