package verify

import (
	"sluice/internal/chain"
	"sluice/internal/fetch"
	"sluice/internal/store"
)

// RepairReason is the reason that a repair has in _unwinds.
const RepairReason = "repair"

// Repair replaces the rows of the blocks that differ, invalidates what is derived from
// them, and records the verification level. It reports whether a factory's children or
// a handler depend on those rows, and must therefore be reloaded.
func (r *Result) Repair(state *store.State, writes *store.Writes) (needsReload bool) {
	r.ignoreExpiredBlocks(state)
	for _, s := range r.sinks {
		c := getCursor(state, s)
		for _, span := range c.Filled().Within(r.Evidence.Span) {
			SetLevel(c, span, r.Evidence.Standing)
			if r.Evidence.Standing != fetch.Proved {
				c.Unprovable = c.Unprovable.With(span)
			}
		}
	}
	if !r.HasDifferences() {
		return false
	}
	unwind := store.Unwind{First: r.ListDifferingBlocks()[0], Reason: RepairReason}
	for i, s := range r.sinks {
		var differing chain.Spans
		for _, d := range r.comparisons[i].Differences {
			differing = differing.With(singleBlock(d.Block))
		}
		if len(differing) == 0 {
			continue
		}
		c, firstBlock := getCursor(state, s), differing[0].First
		for _, span := range differing {
			writes.Deletes = append(writes.Deletes, store.Delete{Cursor: c, Span: span})
			writes.Rows = append(writes.Rows, s.Encode(r.Evidence.Within(span)).Rows...)
		}
		unwind.Concern(firstBlock, c.TableNames()...)
		for _, dependent := range state.Dependents(c.Name) {
			unwind.Concern(firstBlock, dependent.TableNames()...)
			dependent.Invalidate(firstBlock, writes)
			needsReload = needsReload || dependent.Kind == store.Fetched || dependent.Kind == store.Handler
		}
	}
	writes.Unwinds = append(writes.Unwinds, unwind)
	return needsReload
}
