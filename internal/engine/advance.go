package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/internal/chain"
	"sluice/internal/engine/verify"
	"sluice/internal/fetch"
	"sluice/internal/rpc"
	"sluice/internal/sink"
	"sluice/internal/store"
)

// moor ties the lane to the stored branch before it fetches anything. A lane
// that continues from a checkpoint near the head is tied by parent links. Any
// other has its first block, and the end of its history, read from a node that
// also has the stored tip.
func (l *lane) moor(ctx context.Context) error {
	state := l.state.get()
	l.anchor, l.parent = chain.Ref{Number: -1}, chain.Ref{Number: -1}
	loose := []int64{l.span.First}
	if historyEnd := l.historyEnd(state); l.span.First <= historyEnd {
		loose = append(loose, historyEnd)
	} else if parent, ok := state.Checkpoints.At(l.span.First - 1); ok {
		l.parent = parent
		return nil
	}
	headers, err := l.headersBeside(ctx, state.Checkpoints[max(0, len(state.Checkpoints)-1):], loose...)
	if err != nil {
		return fmt.Errorf("read block %d: %w", l.span.First, err)
	}
	if len(headers) == 2 {
		l.anchor = headers[1].Ref()
	}
	return l.stage(func(state *store.State, _ *store.Writes) error {
		return extend(state, chain.Branch{headers[0].Ref(), headers[len(headers)-1].Ref()})
	})
}

// settled is the last block that is final, or so deep that it is treated as if it were.
func (a *attempt) settled(state *store.State) int64 {
	return max(state.Finalized, a.head.get().Number-maxRecent)
}

// historyEnd is the last block that is read as history: settled, and not new.
func (a *attempt) historyEnd(state *store.State) int64 {
	return min(a.settled(state), a.target(a.head.get().Number)-nearHead)
}

// landmarks returns what ties a batch to its branch: the parent of its first
// block if that is known, and every block if they are recent, else the last known.
func landmarks(r *fetch.Result, recent bool) (parent chain.Ref, blocks chain.Branch) {
	if len(r.Headers) == 0 {
		if len(r.Logs) > 0 {
			blocks.Add(r.Logs[len(r.Logs)-1].Block())
		}
		return chain.Ref{Number: -1}, blocks
	}
	for i, h := range r.Headers {
		if recent || i == len(r.Headers)-1 {
			blocks.Add(h.Ref())
		}
	}
	return r.Headers[0].Parent(), blocks
}

// extend adds checkpoints, unless one contradicts those that are there.
func extend(state *store.State, blocks chain.Branch) error {
	for _, block := range blocks {
		if state.Checkpoints.Contradicts(block) {
			return &forkError{block.Number}
		}
		state.Checkpoints.Add(block)
	}
	return nil
}

// commitPieces writes consecutive pieces, and sizes the next commit by how long that took.
func (l *lane) commitPieces(ctx context.Context, pieces []*piece, bytes int, sent func(bytes int)) error {
	var began time.Time
	err := l.commit(ctx, func(state *store.State, writes *store.Writes) error {
		began, writes.Sent = time.Now(), sent
		for _, p := range pieces {
			if err := l.link(state, p); err != nil {
				return err
			}
			l.advance(state, writes, p)
		}
		holds, err := l.holds(ctx, writes)
		if err != nil {
			return err
		}
		for _, j := range l.jobs {
			expire(state.Cursor(j.cursor), writes, holds)
		}
		state.Problem = ""
		return nil
	})
	if err != nil {
		return err
	}
	l.steps.Add(1)
	l.metrics.commits.Observe(time.Since(began).Seconds())
	fitting := float64(bytes) * commitTime.Seconds() / time.Since(began).Seconds()
	l.commitBytes = int(min(max(fitting, queueBytes/32), queueBytes*3/4))
	return nil
}

// link checks that a piece continues the branch, and records its checkpoints.
func (l *lane) link(state *store.State, p *piece) error {
	if l.anchor.Number == p.span.First-1 {
		l.parent = l.anchor
	}
	switch {
	case state.Checkpoints.Contradicts(p.parent):
		return &forkError{p.parent.Number}
	case p.parent.Number >= 0 && p.parent.Number == l.parent.Number && p.parent != l.parent:
		return fmt.Errorf("%w: block %d is not the parent of the next", rpc.ErrOtherBranch, l.parent.Number)
	}
	l.parent, _ = p.checkpoints.Tip()
	return extend(state, p.checkpoints)
}

func (l *lane) advance(state *store.State, writes *store.Writes, p *piece) {
	writes.Rows = append(writes.Rows, p.rows...)
	standing := p.result.Standing
	if standing == fetch.Unverified && l.policy.RequiresProof(state) { // distrusted since it was fetched
		standing = fetch.Unproved
	}
	for _, j := range p.jobs {
		c := state.Cursor(j.cursor)
		c.Cover(p.span)
		if p.span.First < c.First { // The window has moved on since this was asked for.
			writes.Expired = append(writes.Expired, store.Delete{Cursor: c, Span: p.span.Within(chain.Span{Last: c.First - 1})})
		}
		kept := p.span.After(c.First - 1)
		recordVerification(c, kept, standing, p.result.Endpoint, j.adds)
		if j.gap && !j.adds {
			writes.Deletes = append(writes.Deletes, store.Delete{Cursor: c, Span: p.span})
		}
		// On a fast chain the head has moved on by every commit.
		if l.atHead && c.Indexed() >= l.span.Last {
			c.CaughtUp = true
		}
	}
}

// recordVerification sets the level and the source of fetched rows. With isPartial,
// span also has older rows, which that level and that source do not apply to.
func recordVerification(c *store.Cursor, span chain.Span, level fetch.Standing, endpoint string, isPartial bool) {
	if isPartial {
		endpoint = store.UnknownEndpoint
	}
	if isPartial && level == fetch.Proved {
		level = fetch.Unproved
	}
	verify.SetLevel(c, span, level)
	if level == fetch.Unverified {
		c.SetEndpoint(span, endpoint)
	}
}

// holds returns what feeds need of the chain's windows, once writes are committed.
func (a *attempt) holds(ctx context.Context, writes *store.Writes) (store.Holds, error) {
	if !slices.ContainsFunc(a.Sinks, func(s sink.Sink) bool { return s.Spec().Keep > 0 }) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, store.ReadTimeout)
	defer cancel()
	return a.Store.Holds(ctx, a.Chain.ID, writes.Unwinds)
}

// expire deletes what has left a moving window, and has been sent to every feed.
func expire(c *store.Cursor, writes *store.Writes, holds store.Holds) {
	if first := min(c.Last-c.Keep+1, holds.On(c)); c.Keep > 0 && first > c.First {
		writes.Expired = append(writes.Expired, store.Delete{Cursor: c, Span: chain.Span{First: c.First, Last: first - 1}})
		c.Shrink(chain.Span{First: first, Last: chain.Forever})
	}
}
