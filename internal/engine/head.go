package engine

import (
	"context"
	"errors"
	"time"

	"sluice/internal/chain"
	"sluice/internal/rpc"
	"sluice/internal/store"
)

const (
	// nearHead is the distance within which blocks count as new, final or not,
	// and sinks share the lane at the head.
	nearHead = 32
	// maxRecent bounds the blocks that are followed one by one when finality stalls.
	maxRecent = 10_000
	// Finality is read again after this long or this many blocks, once the head has moved.
	finalityInterval = 5 * time.Second
	finalityBlocks   = 32
	// A doubtful announcement that came to nothing is looked into again after this long.
	doubtInterval = time.Second
)

// vetHeads turns announcements into a head to index towards. One that could
// be a stray from another chain is first put to a node that names its chain.
func (a *attempt) vetHeads(ctx context.Context) error {
	for {
		heard, announced := a.heard.watch()
		state, committed := a.state.watch()
		var again <-chan time.Time
		if heard != nil {
			a.fetcher.Remember(heard)
			head := a.head.get()
			switch {
			case state.Checkpoints.Contradicts(heard.Ref()) || state.Checkpoints.Contradicts(heard.Parent()) || heard.Number > head.Number+nearHead:
				if err := a.resurvey(ctx); err != nil {
					return err
				}
				committed, again = nil, time.After(doubtInterval)
			case heard.Number >= head.Number && heard.Ref() != head:
				a.head.set(heard.Ref())
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-announced:
		case <-committed:
		case <-again:
		}
	}
}

// resurvey takes in a fresh view. A node that lags has nothing to teach.
func (a *attempt) resurvey(ctx context.Context) error {
	v, err := a.survey(ctx, -1)
	if errors.Is(err, errBehind) || errors.Is(err, rpc.ErrUnavailable) {
		return nil
	}
	if err != nil {
		return err
	}
	if v.head.Number > a.head.get().Number {
		a.head.set(v.head)
	}
	return a.finalize(v.finalized)
}

func (a *attempt) finalize(block int64) error {
	if block <= a.state.get().Finalized {
		return nil
	}
	return a.stage(func(state *store.State, _ *store.Writes) error {
		state.Finalized = max(state.Finalized, block)
		return nil
	})
}

// trackFinality follows the finalized block. Where the stored tip is not the
// head, as with confirmations or an end, this is also what notices a reorg.
func (a *attempt) trackFinality(ctx context.Context) error {
	for last := a.head.get(); ; {
		due := time.After(finalityInterval)
		for overdue := false; ; {
			head, moved := a.head.watch()
			if head != last && (overdue || head.Number >= last.Number+finalityBlocks) {
				last = head
				break
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-moved:
			case <-due:
				overdue = true
			}
		}
		if err := a.readFinality(ctx, last); err != nil {
			return err
		}
	}
}

// readFinality takes one call or none if it can tie the answer to a checkpoint.
func (a *attempt) readFinality(ctx context.Context, head chain.Ref) error {
	stored := a.state.get().Checkpoints
	if tip, _ := stored.Tip(); !a.fetcher.Descends(head, tip) && !a.fetcher.Descends(tip, head) {
		return a.resurvey(ctx)
	}
	if a.Chain.Finality.Tag == "" {
		return a.finalize(head.Number - a.Chain.Finality.Depth)
	}
	if a.hasTag.Load() {
		final, err := a.Client.Head(ctx, a.Chain.Finality.Tag)
		if err == nil {
			if block, _ := stored.At(final.Number); block == final.Ref() || a.fetcher.Descends(head, final.Ref()) {
				return a.finalize(final.Number)
			}
		}
	}
	return a.resurvey(ctx)
}
