package engine

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/fetch"
)

const (
	// queueBytes bounds the rows of a chain that have yet to be sent to the database.
	queueBytes = 24 << 20
	// processBytes bounds those of all chains, together with the answers that are awaited.
	processBytes = 4 * queueBytes
	// Until it is encoded, an answer takes about this many times the room of its rows.
	answerFactor = 4
	// A commit is sized to take about this long, which is what the head may wait for it.
	commitTime = 700 * time.Millisecond
	// The first request of a lane is for this many blocks, or whole blocks.
	firstStride, firstBlockStride = 128, 4
	// A request that reads every header is for at most this many.
	maxHeaders = 256
)

// inUse is the part of processBytes that lanes have taken.
var inUse atomic.Int64

// A lane takes a route from its first block to its last: it fetches pieces
// concurrently, in any order, and commits them in order.
type lane struct {
	*attempt
	route
	tip    chain.Ref // the head that the route was planned from
	anchor chain.Ref // the last block that counts as history; Number is -1 if there is none

	unclaimed chain.Spans
	fetching  int
	ready     map[int64]*piece // by first block
	finishing int              // the bytes of the piece that is in its second stage, if one is
	inLine    []*piece
	queued    int                      // bytes that are fetched and not yet sent
	lastBytes int                      // of the last piece, by which the next are judged
	taken     int                      // of inUse
	next      int64                    // the first block that has not been lined up
	strides   map[bool]fetch.RangeSize // by whether whole blocks are needed
	// Only the commit in progress uses these two.
	parent      chain.Ref // of the next piece, where it is known
	commitBytes int
}

func (a *attempt) runLane(ctx context.Context, r route, tip chain.Ref) error {
	l := &lane{
		attempt: a, route: r, tip: tip,
		unclaimed: chain.Spans{r.span}, ready: map[int64]*piece{}, next: r.span.First,
		strides:     map[bool]fetch.RangeSize{false: firstStride, true: firstBlockStride},
		commitBytes: queueBytes / 8, lastBytes: queueBytes / 32,
	}
	if !r.atHead {
		a.catchingUp.Add(1)
		defer a.catchingUp.Add(-1)
		activeBackfillCount.Add(1)
		defer activeBackfillCount.Add(-1)
	}
	if err := l.moor(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return l.fetchAndCommit(ctx, group) })
	return group.Wait()
}

func (l *lane) pump(ctx context.Context, group *errgroup.Group) error {
	defer l.take(0)
	fetched, finished, sent, committed := make(chan *piece), make(chan *piece), make(chan int), make(chan struct{})
	// Rows make room as they are sent, so the next commit's are fetched meanwhile, at an even pace.
	makeRoom := func(bytes int) { _ = deliver(ctx, sent, bytes, nil) }
	unsent := 0 // of the commit in progress
	for committing := false; committing || l.pending() || l.next <= l.span.Last; {
		if p := l.lineUp(); p != nil {
			group.Go(func() error { return deliver(ctx, finished, p, l.encodeChildren(ctx, p)) })
		}
		if !committing && len(l.inLine) > 0 {
			pieces, bytes := l.nextCommit()
			committing, unsent = true, bytes
			group.Go(func() error { return deliver(ctx, committed, struct{}{}, l.commitPieces(ctx, pieces, bytes, makeRoom)) })
		}
		for l.mayFetch() {
			p := l.claim()
			group.Go(func() error { return deliver(ctx, fetched, p, l.fetchPiece(ctx, p)) })
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case p := <-fetched:
			l.receive(p)
		case p := <-finished:
			l.inLine, l.queued, l.finishing = append(l.inLine, p), l.queued+p.bytes-l.finishing, 0
		case bytes := <-sent:
			unsent, l.queued = unsent-bytes, l.queued-bytes
		case <-committed:
			committing, l.queued = false, l.queued-unsent
		}
	}
	return nil
}

func deliver[T any](ctx context.Context, to chan<- T, result T, err error) error {
	if err == nil {
		select {
		case to <- result:
		case <-ctx.Done():
		}
	}
	return err
}

// mayFetch keeps the lane within its share of requests and memory. The fuller
// the queue, the fewer requests run at once: the database is then what everything
// waits for, and a burst of parsing would only take its processor. The block that
// the next commit needs is fetched regardless.
func (l *lane) mayFetch() bool {
	all := l.take(l.queued + l.fetching*answerFactor*l.lastBytes)
	if len(l.unclaimed) == 0 {
		return false
	}
	lanes := int(max(1, l.catchingUp.Load()))
	room := queueBytes/lanes - l.queued
	return l.fetching*queueBytes < l.Client.Limits().Requests*room && all < processBytes || l.unclaimed[0].First == l.next && !l.pending()
}

// take sets the lane's part of inUse, and returns the whole.
func (l *lane) take(bytes int) int64 {
	more := bytes - l.taken
	l.taken = bytes
	return inUse.Add(int64(more))
}

// claim takes the next request's blocks from the lowest that are unclaimed.
func (l *lane) claim() *piece {
	p := l.pieceOf(l.unclaimed[0], l.strides)
	l.unclaimed = l.unclaimed.Without(p.order.Span)
	l.fetching++
	return p
}

// pieceOf returns a piece, yet to be fetched, for the first blocks of span.
func (l *lane) pieceOf(span chain.Span, strides map[bool]fetch.RangeSize) *piece {
	span, jobs := l.cut(span)
	need, marks := l.needOf(sinksOf(jobs), false)
	order := fetch.Order{Need: need, Recent: span.First > l.anchor.Number, Ahead: l.tip}
	if !order.Recent {
		order.Ahead, order.Prove = l.anchor, l.policy.RequiresProof(l.state.get())
		span.Last = min(span.Last, l.anchor.Number)
	}
	size := min(int64(strides[order.Need.Blocks]), l.Client.Limits().Span)
	if order.Recent || order.Prove || order.Need.Blocks {
		size = min(size, maxHeaders)
	}
	order.Span = span.Take(size)
	return &piece{order: order, jobs: jobs, marks: marks}
}

func (l *lane) receive(p *piece) {
	l.fetching--
	l.ready[p.span.First] = p
	l.queued, l.lastBytes = l.queued+p.bytes, p.bytes
	l.unclaimed = l.unclaimed.With(p.order.Span.After(p.span.Last))
	l.strides[p.order.Need.Blocks] = l.strides[p.order.Need.Blocks].Adapt(p.span.Len(), p.weight, l.Client.Limits().Logs)
}

// lineUp puts the pieces that follow on in line for their commit, as far as the
// first that awaits its second stage. It returns that one, to be finished.
func (l *lane) lineUp() *piece {
	for l.finishing == 0 && l.ready[l.next] != nil {
		p := l.ready[l.next]
		delete(l.ready, l.next)
		if l.next = p.span.Last + 1; !p.finished() {
			l.finishing = p.bytes
			return p
		}
		l.inLine = append(l.inLine, p)
	}
	return nil
}

// pending reports whether a commit can follow with no more fetched.
func (l *lane) pending() bool { return l.finishing > 0 || len(l.inLine) > 0 }

func (l *lane) nextCommit() (pieces []*piece, bytes int) {
	for len(pieces) < len(l.inLine) && bytes < l.commitBytes {
		p := l.inLine[len(pieces)]
		pieces, bytes = append(pieces, p), bytes+p.bytes
	}
	l.inLine = slices.Delete(l.inLine, 0, len(pieces))
	return pieces, bytes
}
