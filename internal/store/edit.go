package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"sluice/internal/chain"
	"sluice/internal/sink"
)

// Defines reports whether c, which may be nil, is configured and has this definition.
func (c *Cursor) Defines(definition json.RawMessage) bool {
	return c != nil && c.Configured && sameJSON(c.Definition, definition)
}

// Follows reports whether c, which may be nil, is the cursor of exactly this spec.
func (c *Cursor) Follows(spec *sink.Spec) bool {
	return c.matches(&Cursor{Entry: spec.Entry, Kind: Fetched, Definition: spec.Definition, Start: spec.Start, End: spec.End, Keep: spec.Keep})
}

func (c *Cursor) matches(wanted *Cursor) bool {
	return c.Defines(wanted.Definition) && c.Entry == wanted.Entry && c.Kind == wanted.Kind && c.Start == wanted.Start &&
		c.End == wanted.End && c.Keep == wanted.Keep
}

// edit makes a chain's cursor the wanted one, keeping all the rows that it can.
func (r *revision) edit(c *revisedChain, wanted Cursor, widener sink.Widener) error {
	stored := c.after.Cursor(wanted.Name)
	var changes []string
	gained := chain.Forever // the first block of the sources that are new to it
	switch {
	case stored.matches(&wanted) && slices.Equal(stored.Sources, wanted.Sources):
	case stored == nil || !stored.Placed():
		wanted.Progress, changes = begin(&wanted)
	case stored.Empty() && stored.Kind == Fetched:
		wanted.Progress, changes = begin(&wanted)
		c.widen(wanted.Name, max(0, wanted.First)) // Its dependents may have gone as far as its old start.
	default:
		for _, source := range wanted.Sources {
			if !slices.Contains(stored.Sources, source) {
				gained = min(gained, max(0, c.after.Cursor(source).First))
			}
		}
		e := editor{Cursor: &wanted, stored: stored, chain: c, prune: r.prune}
		wanted.Progress = stored.Progress
		if err := e.apply(widener); err != nil {
			return err
		}
		changes = slices.Concat(e.changes, []string{fmt.Sprintf("carry on from block %d", wanted.Last+1)})
	}
	if changes != nil {
		stored = c.after.put(wanted)
	}
	// A rollup or a handler is spared this: it is built anew beside its old self.
	if !stored.Kind.journals() {
		changes = append(changes, c.goOver(stored, min(gained, c.widenedFrom(stored)))...)
	}
	if changes != nil && stored.Tables[0].Replaces == "" {
		r.note("%s on %s: %s", stored.Name, c.after.Name, strings.Join(changes, "; "))
	}
	return nil
}

// goOver makes a cursor that has passed block first, where its sources gain rows,
// cover the blocks from there again. It returns the change, if there is one.
func (c *revisedChain) goOver(cursor *Cursor, first int64) []string {
	if first = max(first, cursor.First); first > cursor.Last {
		return nil
	}
	cursor.Invalidate(first, &c.writes)
	cursor.CaughtUp = false
	c.widen(cursor.Name, first)
	c.unwind(first)
	return []string{fmt.Sprintf("go over blocks from %d again, for the rows that its sources gain", first)}
}

// widen tells the named cursor's dependents that it gains rows from block first on.
func (c *revisedChain) widen(name string, first int64) {
	if known, ok := c.widened[name]; !ok || first < known {
		c.widened[name] = first
	}
}

// unwind tells the readers that have passed block first to read from there again.
func (c *revisedChain) unwind(first int64) {
	if !slices.ContainsFunc(c.writes.Unwinds, func(u Unwind) bool { return u.First <= first }) {
		c.writes.Unwinds = append(c.writes.Unwinds, Unwind{First: first, Reason: "edit"})
	}
}

// widenedFrom is the first block in which any of a cursor's sources gains rows.
func (c *revisedChain) widenedFrom(cursor *Cursor) int64 {
	first := chain.Forever
	for _, source := range cursor.Sources {
		if block, ok := c.widened[source]; ok {
			first = min(first, block)
		}
	}
	return first
}

func begin(c *Cursor) (Progress, []string) {
	switch {
	case c.Kind != Fetched:
		return StartingAt(0), []string{"make it from " + strings.Join(c.Sources, ", ")}
	case c.Start == sink.FromLatest || c.Keep > 0:
		return Unplaced, []string{"index from the head"}
	}
	return StartingAt(c.Start), []string{fmt.Sprintf("index from block %d", c.Start)}
}

// An editor fits the progress of a stored cursor to a new definition and extent.
type editor struct {
	*Cursor
	stored  *Cursor
	chain   *revisedChain
	prune   bool
	changes []string
}

func (e *editor) apply(widener sink.Widener) error {
	if err := e.narrow(); err != nil {
		return err
	}
	if !sameJSON(e.Definition, e.stored.Definition) || e.Kind != e.stored.Kind {
		if err := e.widen(widener); err != nil {
			return needsDrop(e.Name, "%s holds %s, and %v; undo the edit", e.Name, e.Span, err)
		}
	}
	if e.Kind == Fetched && e.Keep == 0 && e.Start != sink.FromLatest && e.Start < e.First {
		e.changes = append(e.changes, fmt.Sprintf("fetch %s", chain.Span{First: e.Start, Last: e.First - 1}))
		e.Lower(e.Start)
	}
	if e.End > e.stored.End && e.stored.Last == e.stored.End { // Its dependents have gone on without it.
		e.chain.widen(e.Name, e.Last+1)
	}
	if len(e.Gaps) > 0 && !reflect.DeepEqual(e.Gaps, e.stored.Gaps) {
		e.chain.widen(e.Name, e.Gaps[0].First)
		e.chain.unwind(e.Gaps[0].First)
	}
	return nil
}

// narrow deletes the rows outside the new extent, if that has been agreed to.
func (e *editor) narrow() error {
	kept := chain.Span{First: max(0, e.Start), Last: e.End}
	// A window that is not yet full would lose rows later, with no one asked.
	shrinksWindow := e.Keep > 0 && (e.stored.Keep == 0 || e.Keep < e.stored.Keep)
	if shrinksWindow { // Otherwise what lies beyond it was kept for a feed, and will expire.
		kept.First = max(kept.First, min(e.Last-e.Keep+1, e.chain.after.holds.On(e.stored)))
	}
	lost := chain.Spans{}.With(e.Span).Without(kept)
	dependents := e.chain.after.Dependents(e.Name)
	switch {
	case e.Kind != Fetched || len(lost) == 0 && !shrinksWindow:
		return nil
	case len(dependents) > 0:
		return needsDrop(dependents[0].Name, "this edit would delete rows of %s that %s is made from; undo it", e.Name, dependents[0].Name)
	case !e.prune:
		return conflict("%s holds %s, and its new start, end or keep would delete rows; "+
			"undo the edit, or confirm it with `sluice run --prune`", e.Name, e.Span)
	}
	for _, span := range lost {
		e.changes = append(e.changes, fmt.Sprintf("delete %s", span))
		e.chain.writes.Deletes = append(e.chain.writes.Deletes, Delete{e.Cursor, span})
	}
	if e.Shrink(kept); e.Empty() {
		e.Progress, _ = begin(e.Cursor)
	}
	return nil
}

// widen leaves a gap wherever the old definition's rows are.
func (e *editor) widen(widener sink.Widener) error {
	if widener == nil || e.Kind != e.stored.Kind {
		return errors.New("its entry now asks for other rows")
	}
	difference, err := widener.Since(e.stored.Definition)
	if err != nil {
		return err
	}
	had := e.stored.Definition
	if difference == nil || len(e.Sources) > 0 { // Which children the old rows are of is not recorded.
		had = nil
	}
	for _, span := range e.Filled() {
		e.changes = append(e.changes, fmt.Sprintf("fetch what is new in %s", span))
		e.Reopen(Gap{span, had})
	}
	return nil
}

// sameJSON compares two values as jsonb would.
func sameJSON[T any](a, b T) bool {
	var decoded [2]any
	for i, value := range []T{a, b} {
		encoded, err := json.Marshal(value)
		if err != nil || json.Unmarshal(encoded, &decoded[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(decoded[0], decoded[1])
}
