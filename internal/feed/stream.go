package feed

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"sluice/internal/query"
	"sluice/internal/store"
)

const (
	keepAliveInterval = 15 * time.Second
	// Within so many blocks of the end, a stream picks its rows from a page that has all.
	nearEnd = 256
)

// Stream is one client's place in a table.
type Stream struct {
	hub         *Hub
	own, shared topic
	matches     func(query.Row) bool // nil if only the database can apply the filters

	at     store.Position
	id     string // of at
	behind int64
	blocks stride
}

// A topic is a selection, with a name that only its equals have.
type topic struct {
	selection
	name string
}

func newTopic(s selection) topic {
	name, _ := json.Marshal(s) // plain data always encodes
	return topic{s, string(name)}
}

// Open checks q, and places a stream of its rows after q.Cursor, which is an event's
// id or the cursor of an ascending page. Without one, the stream is of what is to come.
func (h *Hub) Open(ctx context.Context, snapshot *store.Snapshot, t *store.Served, q query.Query) (*Stream, error) {
	subject, err := examine(ctx, snapshot, t, q.Finalized)
	if err != nil {
		return nil, err
	}
	all := selection{Table: t.Name, OneChain: q.Chain != "", Finalized: q.Finalized}
	s := &Stream{hub: h, shared: newTopic(all), blocks: firstStride}
	all.Where = q.Where
	s.own = newTopic(all)

	start, err := subject.place(q)
	if err == nil {
		start, err = subject.settleStream(ctx, snapshot, start, all)
	}
	if err != nil {
		return nil, err
	}
	for _, c := range t.Chains {
		if m := start.On(c.ChainID); m != nil {
			s.behind = max(s.behind, c.Through(q.Finalized)+1-m.Next)
		}
	}
	ids := newSigner(subject)
	s.id = string(ids.appendID(nil, start))
	if s.at, err = ids.parseID(s.id); err != nil {
		return nil, err
	}
	s.matches, err = q.Matcher(ctx, snapshot, t)
	return s, err
}

// place returns the position that q's cursor stands for, on q's chains.
func (s *subject) place(q query.Query) (p store.Position, err error) {
	var resumed store.Position
	cursor := q.Cursor
	if strings.HasPrefix(cursor, idPrefix) {
		if resumed, err = newSigner(s).parseID(cursor); err != nil {
			return p, err
		}
		q.Cursor = ""
	}
	p.Made = s.source.Made
	if p.Marks, err = q.Marks(s.Served); err != nil {
		return p, err
	}
	for _, c := range s.Chains {
		switch m := p.On(c.ChainID); {
		case m == nil:
		case cursor == "":
			m.From, m.Next = s.source.Extents[c.ChainID].Start(), c.Through(q.Finalized)+1
		case resumed.On(c.ChainID) != nil:
			*m = *resumed.On(c.ChainID)
		}
	}
	return p, nil
}

// Client is where a stream's events go.
type Client interface {
	io.Writer
	Flush() error
}

// Serve writes server-sent events until ctx ends, the client fails, or the stream
// cannot go on. It outlasts an outage of the database.
func (s *Stream) Serve(ctx context.Context, client Client) error {
	s.hub.join()
	defer s.hub.leave()
	keepAlive := time.NewTicker(keepAliveInterval)
	defer keepAlive.Stop()
	err := s.remind(client)
	for err == nil && ctx.Err() == nil {
		var more <-chan struct{}
		if more, err = s.step(ctx, client); err == nil {
			err = s.await(ctx, client, more, keepAlive.C)
		}
	}
	if ctx.Err() != nil {
		_ = s.remind(client) // It is still there if it is the server that is leaving.
		return nil
	}
	return err
}

// remind gives the client its position, which moves on even when no row is for it.
func (s *Stream) remind(client Client) error {
	if _, err := fmt.Fprintf(client, ": keep-alive\nid: %s\n\n", s.id); err != nil {
		return err
	}
	return client.Flush()
}

func (s *Stream) await(ctx context.Context, client Client, more <-chan struct{}, keepAlive <-chan time.Time) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-more:
			return nil
		case <-keepAlive:
			if err := s.remind(client); err != nil {
				return err
			}
		}
	}
}

// after returns a channel that closes once d has passed.
func after(d time.Duration) <-chan struct{} {
	passed := make(chan struct{})
	time.AfterFunc(d, func() { close(passed) })
	return passed
}

// step sends one page, and returns a channel that closes when it is time for the next.
func (s *Stream) step(ctx context.Context, client Client) (<-chan struct{}, error) {
	picks := s.matches != nil && len(s.own.Where) > 0 && s.behind <= nearEnd
	t := s.own
	if picks {
		t = s.shared
	}
	p, changed, err := s.fetch(ctx, t, picks)
	if lasting(err) {
		return nil, err
	} else if err != nil {
		s.blocks = s.blocks.next(nil, 0)
		return after(retryInterval), nil
	}
	if err := s.send(client, p, picks); err != nil {
		return nil, err
	}
	s.at, s.id, s.behind, s.blocks = p.end, p.id, p.behind, s.blocks.next(p.batch, p.took)
	if p.behind > 0 {
		return p.ready, nil
	}
	return changed, nil
}

func (s *Stream) fetch(ctx context.Context, t topic, picks bool) (*page, <-chan struct{}, error) {
	if s.behind > nearEnd {
		if err := s.hub.history.Acquire(ctx, 1); err != nil {
			return nil, nil, err
		}
		defer s.hub.history.Release(1)
	}
	r := reading{selection: t.selection, rows: pageRows, bytes: pageBytes, blocks: s.blocks}
	return s.hub.page(ctx, pageKey{t.name, s.id, picks}, r, s.at)
}

// send writes each run of the messages that are for this client.
func (s *Stream) send(client Client, p *page, picks bool) error {
	var written bool
	for first := 0; first < len(p.ends); first++ {
		end := first
		for end < len(p.ends) && (!picks || p.rows[end] == nil || s.matches(p.rows[end])) {
			end++
		}
		if end > first {
			if _, err := client.Write(p.messages(first, end)); err != nil {
				return err
			}
			first, written = end, true
		}
	}
	if written {
		return client.Flush()
	}
	return nil
}
