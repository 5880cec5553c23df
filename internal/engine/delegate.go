package engine

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/fetch"
	"sluice/internal/pause"
	"sluice/internal/store"
)

const (
	// Less history than this is not worth a queue.
	leastShared = 2 * firstStride
	// How often a lane looks for workers, and then for what they have fetched.
	rollCallInterval, surveyInterval = time.Second, 50 * time.Millisecond
)

// errWorkersCame has a lane that fetches alone planned again.
var errWorkersCame = errors.New("workers have joined")

// fetchAndCommit takes the lane through its span: with workers if there are any
// and it has history for them. What they leave is the next lane's.
func (l *lane) fetchAndCommit(ctx context.Context, group *errgroup.Group) error {
	history := l.span.Within(chain.Span{Last: l.anchor.Number})
	if history.Len() < leastShared {
		return l.pump(ctx, group)
	}
	queue := l.Store.Queue(l.Chain.ID)
	workers, exists, err := queue.Workers(ctx)
	if exists {
		l.clearing.Do(func() { err = queue.Clear(ctx) })
	}
	if err != nil {
		return err
	}
	beside, finish := context.WithCancel(ctx)
	defer finish()
	if workers == 0 {
		group.Go(func() error { return awaitWorkers(beside, queue) })
		return l.pump(ctx, group)
	}
	l.Log.Info("sharing history with workers", "workers", workers, "from_block", history.First)
	group.Go(func() error { return l.workAlong(beside, queue) })
	return l.delegate(ctx, newDispatcher(l, queue, history, workers))
}

func awaitWorkers(ctx context.Context, queue *store.Queue) error {
	for pause.For(ctx, rollCallInterval) {
		if workers, _, _ := queue.Workers(ctx); workers > 0 { // The commits notice an outage.
			return errWorkersCame
		}
	}
	return nil
}

// workAlong makes the engine one of the workers, so that its endpoints count and
// the lane goes on when the others have left. A failure here is the attempt's.
func (l *lane) workAlong(ctx context.Context, queue *store.Queue) error {
	working, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err := queue.Work(working, store.InEngine, l.Client.Limits().Requests, func(ctx context.Context, content json.RawMessage) ([]byte, int64, error) {
		c, err := l.accept(ctx, content)
		var result *fetch.Result
		if err == nil {
			result, err = l.fetcher.Fetch(ctx, c.Order)
		}
		if err != nil {
			fail(l.distrustIfRefuted(ctx, c.Order, err))
			return nil, 0, err
		}
		parcel, err := l.fetcher.Parcel(result).Pack()
		return parcel, result.Span.Last, err
	})
	switch {
	case ctx.Err() != nil:
		return nil
	case working.Err() != nil:
		return context.Cause(working)
	}
	return err
}

// delegate commits what workers have fetched, in order, and keeps them in orders.
func (l *lane) delegate(ctx context.Context, d *dispatcher) error {
	defer d.close(ctx)
	defer l.take(0)
	for l.next <= d.span.Last {
		if err := d.dispatch(ctx); err != nil {
			return err
		}
		filled := d.filledFrom(l.next, l.commitBytes)
		if len(filled) == 0 {
			pause.For(ctx, surveyInterval)
			continue
		}
		pieces, err := l.unpack(ctx, d.queue, filled)
		if err != nil {
			return err
		}
		l.take(d.learn(filled))
		var bytes int
		for _, p := range pieces {
			if err := l.encodeChildren(ctx, p); err != nil {
				return err
			}
			bytes, l.next = bytes+p.bytes, p.span.Last+1
		}
		if err := l.commitPieces(ctx, pieces, bytes, nil); err != nil {
			return err
		}
	}
	return nil
}

func (l *lane) unpack(ctx context.Context, queue *store.Queue, filled []*posting) ([]*piece, error) {
	pieces := make([]*piece, len(filled))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 3)) // Each takes a connection.
	for i, posted := range filled {
		group.Go(func() error {
			packed, err := queue.Parcel(groupCtx, posted.ID)
			if err != nil {
				return err
			}
			parcel, err := fetch.Unpack(packed)
			if err != nil {
				return err
			}
			if parcel.Standing == fetch.Checked && !parcel.CanProve && l.fetcher.CanProve() { // A worker's node must not lower the checks.
				parcel.Standing = fetch.Unproved
			}
			pieces[i] = posted.piece
			l.encodePiece(pieces[i], parcel.Result)
			return nil
		})
	}
	return pieces, group.Wait()
}
