package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/internal/chain"
	"sluice/internal/engine/verify"
	"sluice/internal/pause"
	"sluice/internal/rpc"
	"sluice/internal/store"
)

// A fork below finality is believed once this many more answers agree on it.
const (
	agreementsBelowFinality = 3
	agreementInterval       = 300 * time.Millisecond
)

// The reasons for an unwind.
const (
	reorg  = "reorg"
	repair = verify.RepairReason
)

// findAncestor returns the highest checkpoint that the node still has, given
// that it has another block at the checkpoint numbered differing.
func (a *attempt) findAncestor(ctx context.Context, differing int64) (int64, error) {
	state := a.state.get()
	stored := state.Checkpoints.Through(differing)
	low, high := -1, len(stored)-1 // stored[low] matches, and stored[high] does not
	for high-low > 1 {
		// Most forks are shallow, so the probes thin out downwards. They go no
		// deeper than they must, since the node may have dropped old blocks.
		deepest := stored[high].Number - max(nearHead, differing-stored[high].Number)
		var probes chain.Branch
		for step := 1; high-step > low && (step == 1 || stored[high-step].Number >= deepest); step *= 2 {
			probes.Add(stored[high-step])
		}
		err := a.confirm(ctx, probes)
		if fork, ok := errors.AsType[*forkError](err); ok {
			high, probes = len(stored.Through(fork.number))-1, probes.Through(fork.number-1)
		} else if err != nil {
			return 0, err
		}
		if match, ok := probes.Tip(); ok {
			low = len(stored.Through(match.Number)) - 1
		}
	}

	// The probes may have reached different nodes, so one has to show the whole fork.
	belowFinality := stored[high].Number <= state.Finalized
	for agreed := 0; agreed == 0 || belowFinality && agreed < agreementsBelowFinality; agreed++ {
		if agreed > 0 {
			pause.For(ctx, agreementInterval)
		}
		if err := a.witnessFork(ctx, stored[max(low, 0):high], stored[high]); err != nil {
			return 0, err
		}
	}
	switch {
	case low >= 0:
		return stored[low].Number, nil
	case !belowFinality || !slices.ContainsFunc(state.Cursors, func(c store.Cursor) bool { return c.Keep == 0 }):
		return -1, nil
	}
	return 0, &stopError{fmt.Sprintf("the node has none of the stored blocks, from block %d on: it serves another chain with the same "+
		"id, or one that was reset; point `rpc` at the original, or `sluice drop` this chain's entries to start over", stored[0].Number)}
}

// witnessFork checks that one node has the blocks that are kept, and another
// where the first lost one was.
func (a *attempt) witnessFork(ctx context.Context, kept chain.Branch, lost chain.Ref) error {
	headers, err := a.headersBeside(ctx, kept, lost.Number)
	if err == nil && (headers[0].Ref() == lost || kept.Contradicts(headers[0].Parent())) {
		return fmt.Errorf("%w: nodes disagree about block %d", rpc.ErrOtherBranch, lost.Number)
	}
	return err
}

// unwind takes every table of the chain, configured or not, back to ancestor.
func unwind(state *store.State, writes *store.Writes, ancestor int64) {
	writes.Unwinds = append(writes.Unwinds, store.Unwind{First: ancestor + 1, Reason: reorg})
	state.Checkpoints = state.Checkpoints.Through(ancestor)
	state.Finalized = min(state.Finalized, ancestor)
	for i := range state.Cursors {
		state.Cursors[i].Rewind(ancestor, writes)
	}
}
