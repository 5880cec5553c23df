package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/pause"
	"sluice/internal/processor/calls"
	"sluice/internal/rpc"
	"sluice/internal/store"
)

const (
	// callStepRows bounds the rows of each source that one step of calls selects from.
	callStepRows        = 50_000
	recheckPollInterval = 500 * time.Millisecond
)

// makeCalls follows committed rows, since no transaction may wait for the node.
func (a *attempt) makeCalls(ctx context.Context) error {
	if !hasCalls(a.state.get()) {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.trail(ctx, a.readNewCalls) })
	group.Go(func() error { return a.trail(ctx, a.recheckCalls) })
	return group.Wait()
}

func hasCalls(state *store.State) bool {
	return slices.ContainsFunc(state.Cursors, func(c store.Cursor) bool { return c.Configured && c.Kind == store.Calls })
}

func (a *attempt) readNewCalls(ctx context.Context, state *store.State) (busy bool, err error) {
	cursor, dueBlocks := a.nextDue(state, store.Calls)
	if cursor == nil {
		return false, nil
	}
	reader, err := calls.NewReader(a.Store, a.Client, a.Chain.ID, cursor)
	if err != nil {
		return true, err
	}
	blocks, err := a.Store.Horizon(ctx, state, cursor, dueBlocks, callStepRows)
	if err != nil {
		return true, err
	}
	batch, err := reader.SelectNewKeys(ctx, blocks)
	if err != nil {
		return true, err
	}
	inserts, err := batch.Read(ctx, a.head.get())
	if err != nil {
		return true, a.reportCallError(ctx, cursor.Entry, err)
	}
	return true, a.commitCalls(ctx, state, cursor.Name, inserts, func(current *store.State, _ *store.Writes) {
		current.Cursor(cursor.Name).Last = batch.Blocks.Last
		a.steps.Add(1)
	})
}

// recheckCalls is always busy, since a recheck can become due with no change of state.
func (a *attempt) recheckCalls(ctx context.Context, state *store.State) (busy bool, err error) {
	head := a.head.get()
	recheck, err := calls.FindDueRecheck(ctx, a.Store, a.Chain.ID, head.Number, a.settled(state))
	if err != nil {
		return true, err
	}
	if recheck == nil {
		pause.For(ctx, recheckPollInterval)
		return true, nil
	}
	cursor := state.Cursor(recheck.Table)
	if cursor == nil {
		return true, store.ErrOvertaken
	}
	reader, err := calls.NewReader(a.Store, a.Client, a.Chain.ID, cursor)
	if err != nil {
		return true, err
	}
	if err := reader.LoadRows(ctx, recheck, state.Checkpoints); err != nil {
		return true, err
	}
	correction, err := reader.RunRecheck(ctx, recheck, head)
	if err != nil {
		return true, a.reportCallError(ctx, cursor.Entry, err)
	}
	return true, a.commitCalls(ctx, state, cursor.Name, correction.Writes, func(current *store.State, writes *store.Writes) {
		if correction.FirstBlock != chain.Forever {
			invalidateDependents(current, writes, cursor.Name, correction.FirstBlock, repair)
		}
	})
}

// commitCalls commits callWrites and update, unless an unwind has changed the rows that were read in state.
func (a *attempt) commitCalls(ctx context.Context, state *store.State, cursorName string, callWrites store.Writes, update func(*store.State, *store.Writes)) error {
	return a.commit(ctx, func(current *store.State, writes *store.Writes) error {
		if current.Epoch == state.Epoch {
			writes.Removals = append(writes.Removals, callWrites.Removals...)
			writes.Rows = append(writes.Rows, callWrites.Rows...)
			writes.Steps = append(writes.Steps, callWrites.Steps...)
			current.Cursor(cursorName).Problem = ""
			update(current, writes)
		}
		return nil
	})
}

// invalidateDependents records that a cursor's rows have changed from firstBlock on,
// for its readers and for all that is derived from it.
func invalidateDependents(state *store.State, writes *store.Writes, cursorName string, firstBlock int64, reason string) {
	unwind := store.Unwind{First: firstBlock, Reason: reason}
	unwind.Concern(firstBlock, state.Cursor(cursorName).TableNames()...)
	for _, dependent := range state.Dependents(cursorName) {
		unwind.Concern(firstBlock, dependent.TableNames()...)
		dependent.Invalidate(firstBlock, writes)
	}
	writes.Unwinds = append(writes.Unwinds, unwind)
}

// reportCallError shows a failed probe in the status of an entry, and returns the error for trail to retry.
func (a *attempt) reportCallError(ctx context.Context, entry string, callErr error) error {
	if !errors.Is(callErr, rpc.ErrFailedProbe) {
		return &nodeError{callErr}
	}
	problem := entry + " has stopped: " + callErr.Error()
	err := a.commit(ctx, func(state *store.State, _ *store.Writes) error {
		setProblem(state, entry, problem)
		return nil
	})
	switch {
	case err != nil:
		return err
	case a.Once:
		return &stopError{problem}
	}
	return &nodeError{callErr}
}

// setProblem sets the problem of a derived entry's cursor, and of its successor if it has one.
func setProblem(state *store.State, entry, problem string) {
	state.Cursor(entry).Problem, state.Current(entry).Problem = problem, problem
}

// hasPendingRecheck reports whether Once must still wait for recheckCalls.
func (a *attempt) hasPendingRecheck(ctx context.Context, state *store.State) (bool, error) {
	if !hasCalls(state) {
		return false, nil
	}
	return calls.HasPendingRecheck(ctx, a.Store, a.Chain.ID, a.head.get().Number, a.settled(state))
}
