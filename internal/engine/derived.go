package engine

import (
	"slices"

	"sluice/internal/chain"
	"sluice/internal/processor/rollup"
	"sluice/internal/store"
)

// A rollup within this many blocks of its sources goes with their next commit.
const followDistance = 4 * nearHead

// kept returns the cursors that the engine advances: its sinks', and every
// configured one that is derived, unless it awaits its successor or is a rollup that has stopped.
func (e *Engine) kept(state *store.State) []*store.Cursor {
	var cursors []*store.Cursor
	for _, s := range e.Sinks {
		cursors = append(cursors, state.Cursor(s.Spec().Name))
	}
	for i := range state.Cursors {
		c := &state.Cursors[i]
		isStopped := c.Kind == store.Rollup && c.Problem != ""
		if c.Configured && c.Kind != store.Fetched && state.Current(c.Entry) == c && !isStopped {
			cursors = append(cursors, c)
		}
	}
	return cursors
}

func (a *attempt) ahead(state *store.State, c *store.Cursor) chain.Span {
	return state.Ahead(c, a.target(a.head.get().Number))
}

func (a *attempt) derivedAreBehind() bool {
	state := a.state.get()
	return slices.ContainsFunc(a.kept(state), func(c *store.Cursor) bool {
		return (c.Kind == store.Rollup || c.Kind == store.Handler) && !a.ahead(state, c).Empty()
	})
}

// follow takes rollups along in the transaction that advances their sources,
// unless they have more to catch up on than that transaction brings.
func (a *attempt) follow(state *store.State, writes *store.Writes) error {
	for _, c := range a.kept(state) {
		if c.Kind != store.Rollup || waitsForSources(state, c) {
			continue
		}
		allowed := int64(followDistance)
		for _, name := range c.Sources {
			allowed = max(allowed, state.Cursor(name).Filled().Len()-a.saved.Cursor(name).Filled().Len())
		}
		span := a.ahead(state, c)
		if span.Len() > allowed && !a.gathering.has(c) || a.gathers(state, c, span) {
			continue
		}
		if err := a.roll(state, writes, c, span, false); err != nil {
			return err
		}
	}
	return nil
}

// waitsForSources holds a join back during a backfill, when the other side has no
// index and each step would read all of it.
func waitsForSources(state *store.State, c *store.Cursor) bool {
	return c.Kind == store.Rollup && c.Last < 0 && sourcesAreBehind(state, c) && rollup.HasJoin(c)
}

func sourcesAreBehind(state *store.State, c *store.Cursor) bool {
	return slices.ContainsFunc(c.Sources, func(name string) bool { return !state.Cursor(name).CaughtUp })
}

// roll takes a rollup through span.
func (a *attempt) roll(state *store.State, writes *store.Writes, c *store.Cursor, span chain.Span, analyzed bool) error {
	if span = span.Take(rollup.MaxStepBlockCount); span.Empty() {
		return nil
	}
	final := a.historyEnd(state)
	updater, err := rollup.NewUpdater(a.Store, a.Chain.ID, c, final, analyzed)
	writes.Rollups = append(writes.Rollups, store.RollupUpdate{
		Cursor: c.Name, Blocks: span, ProcessRange: updater.ProcessRange, OnStop: func(problem string) { a.Log.Error(problem) },
	})
	a.extendJournalled(state, writes, c, span.Last, final)
	return err
}

// extendJournalled moves a cursor to last, by a step that has journalled the
// blocks above final. The journal is kept as far back as a reorg, or a check that
// is still owed, can reach.
func (a *attempt) extendJournalled(state *store.State, writes *store.Writes, c *store.Cursor, last, final int64) {
	floor := max(c.Floor, min(final, state.Verified(c)))
	if c.Last < final {
		floor = max(floor, min(final, last))
	}
	if floor > c.Floor {
		writes.Steps = append(writes.Steps, a.Store.Forget(a.Chain.ID, c, floor)...)
	}
	c.Last, c.Floor = last, floor
}

// nextDue finds a derived cursor that is behind its sources, and the blocks that it can be given.
func (a *attempt) nextDue(state *store.State, kind store.Kind) (*store.Cursor, chain.Span) {
	for _, c := range a.kept(state) {
		if c.Kind != kind || waitsForSources(state, c) || a.gathering.has(c) {
			continue
		}
		span := a.ahead(state, c)
		for _, name := range c.Sources {
			// History that is in doubt would only have to be stepped through again.
			if doubted := state.Cursor(name).Unproved.Within(chain.Span{Last: a.historyEnd(state)}); len(doubted) > 0 && kind == store.Rollup {
				span.Last = min(span.Last, doubted[0].First-1)
			}
		}
		if !span.Empty() {
			return c, span
		}
	}
	return nil, chain.Span{}
}
