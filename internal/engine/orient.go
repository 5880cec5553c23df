package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/pause"
	"sluice/internal/rpc"
	"sluice/internal/store"
)

// orient finds where the node stands to what is stored, and stages what follows:
// an unwind, if the stored branch has been left, and a first block for each
// cursor that has none.
func (a *attempt) orient(ctx context.Context) error {
	view, ancestor, err := a.locateWhileDeriving(ctx)
	if err != nil {
		return err
	}
	forked := ancestor != chain.Forever
	a.suspect = -1
	a.head.set(view.head)
	if a.Once && (a.goal.Load() == chain.Forever || forked) {
		a.goal.Store(a.target(view.head.Number))
	}
	return a.stage(func(state *store.State, writes *store.Writes) error {
		tip, _ := state.Checkpoints.Tip()
		peak := max(state.Head, tip.Number)
		if a.oriented, a.failures = true, nil; forked {
			unwind(state, writes, ancestor)
			a.unwinding.Store(true)
		}
		state.Finalized = max(state.Finalized, view.finalized)
		holds, err := a.holds(ctx, writes)
		if err != nil {
			return err
		}
		for _, s := range a.Sinks {
			place(state.Cursor(s.Spec().Name), writes, a.target(view.head.Number), peak, holds)
		}
		a.policy.ApplyConfig(state)
		a.Client.SetDistrusted(state.Trust.Distrusted)
		return nil
	})
}

// locate returns the node's view and, if it has left the stored branch, the last block in common.
func (a *attempt) locate(ctx context.Context) (v view, ancestor int64, err error) {
	v, err = a.survey(ctx, a.suspect)
	if fork, forked := errors.AsType[*forkError](err); forked {
		ancestor, err = a.findAncestor(ctx, fork.number)
		return v, ancestor, err
	}
	return v, chain.Forever, err
}

// locateWhileDeriving lets rollups and handlers work through stored rows for as
// long as the node does not answer, since they need nothing from it.
func (a *attempt) locateWhileDeriving(ctx context.Context) (v view, ancestor int64, err error) {
	a.head.set(chain.Ref{Number: a.state.get().Head})
	if !a.derivedAreBehind() {
		return a.locate(ctx)
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.catchUpRollups(groupCtx) })
	group.Go(func() error { return a.runHandlers(groupCtx) })
	group.Go(func() error {
		for groupCtx.Err() == nil {
			if v, ancestor, err = a.locate(groupCtx); err == nil || stops(err) || !a.derivedAreBehind() {
				break
			}
			pause.For(groupCtx, time.Second)
		}
		return errDone
	})
	if ended := group.Wait(); !errors.Is(ended, errDone) || ctx.Err() != nil {
		return v, ancestor, cmp.Or(ctx.Err(), ended)
	}
	return v, ancestor, err
}

// view is where a node of the right chain said that the chain stands.
type view struct {
	head      chain.Ref
	finalized int64
}

// survey reads the head and the finalized block, and confirms that the node is
// on the stored branch: at its tip, and at the suspect height if one is stored.
// With a forkError, the view is still good.
func (a *attempt) survey(ctx context.Context, suspect int64) (view, error) {
	stored := a.state.get().Checkpoints
	v, err := a.look(ctx)
	tip, anyStored := stored.Tip()
	if err != nil || !anyStored {
		return v, err
	}
	var doubted chain.Branch
	if block, ok := stored.At(suspect); ok && suspect <= v.head.Number {
		doubted.Add(block)
	}
	if block, ok := stored.Through(v.head.Number).Tip(); ok && !a.fetcher.Descends(v.head, block) {
		doubted.Add(block)
	}
	if err := a.confirm(ctx, doubted); err != nil || tip.Number <= v.head.Number {
		return v, err
	}
	// The followed tag is lower, but the node may have the block all the same.
	if a.Chain.Follow != chain.Latest {
		if err := a.confirm(ctx, chain.Branch{tip}); !errors.Is(err, rpc.ErrUnavailable) {
			return v, err
		}
	}
	return v, fmt.Errorf("%w: its head is %d, and block %d is stored; if the chain was reset, `sluice drop` its entries",
		errBehind, v.head.Number, tip.Number)
}

func (a *attempt) look(ctx context.Context) (view, error) {
	tags := []chain.Tag{a.Chain.Follow}
	if a.Chain.Finality.Tag != "" {
		tags = append(tags, a.Chain.Finality.Tag)
	}
	headers, err := a.Client.View(ctx, tags, nil)
	tagMissing := len(tags) == 2 && (errors.Is(err, rpc.ErrUnsupported) || errors.Is(err, rpc.ErrUnavailable))
	if tagMissing {
		headers, err = a.Client.View(ctx, tags[:1], nil)
	}
	if err != nil {
		return view{}, err
	}
	a.fetcher.Remember(headers[0])
	v := view{head: headers[0].Ref(), finalized: -1}
	switch {
	case len(headers) == 2:
		a.hasTag.Store(true)
		v.finalized = headers[1].Number
	case !a.hasTag.Load(): // A tag that fails for a moment must not bring finality forward.
		v.finalized = max(-1, v.head.Number-a.Chain.Finality.Depth)
	}
	return v, nil
}

// confirm asks one node for the heights of blocks, and returns a forkError for
// the lowest at which it has another.
func (a *attempt) confirm(ctx context.Context, blocks chain.Branch) error {
	_, err := a.headersBeside(ctx, blocks)
	return err
}

// headersBeside is confirm that also returns that node's headers at numbers.
func (a *attempt) headersBeside(ctx context.Context, blocks chain.Branch, numbers ...int64) ([]*chain.Header, error) {
	asked := numbers
	for _, block := range blocks {
		asked = append(asked, block.Number)
	}
	if len(asked) == 0 {
		return nil, nil
	}
	headers, err := a.Client.View(ctx, nil, asked)
	if err != nil {
		return nil, err
	}
	for i, h := range headers[len(numbers):] {
		if h.Ref() != blocks[i] {
			return nil, &forkError{h.Number}
		}
	}
	return headers[:len(numbers)], nil
}

// place gives a cursor its first block if that depends on the head, and moves
// a window that no longer reaches the blocks to keep or to send. Peak is the
// head as it was, by which followers tell that from a larger `keep`.
func place(c *store.Cursor, writes *store.Writes, target, peak int64, holds store.Holds) {
	target, peak = max(0, min(target, c.End)), max(peak, c.Peak)
	first := max(0, c.Start, min(target-c.Keep+1, holds.On(c)))
	switch {
	case c.Keep == 0 && !c.Placed():
		c.Progress = store.StartingAt(target)
	case c.Keep == 0:
	case !c.Placed() || c.Empty() || c.Last < first-1:
		writes.Deletes = append(writes.Deletes, store.Delete{Cursor: c, Span: c.Span})
		c.Progress = store.StartingAt(first)
		c.Peak = peak
	case first < c.First && c.Last <= target:
		c.Lower(first)
		c.Peak = peak
	}
}
