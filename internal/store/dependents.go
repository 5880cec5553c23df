package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// Kind says where a cursor's rows come from.
type Kind string

// The kinds of cursor.
const (
	Fetched Kind = "fetched" // the chain, by a sink; with Sources, they are its factories
	Rollup  Kind = "rollup"  // the rows of Sources, by SQL
	Calls   Kind = "calls"   // contracts that the rows of Sources name
	Handler Kind = "handler" // the logs in Sources, by Go code
)

// journals reports whether rows of this kind are updated, and so unwound from a journal.
func (k Kind) journals() bool { return k == Rollup || k == Handler }

// Reach is the block through which c's sources are all filled. One that has
// reached its end holds nothing back.
func (s *State) Reach(c *Cursor) int64 {
	reach := c.End
	for _, name := range c.Sources {
		if source := s.Cursor(name); source.Indexed() < source.End {
			reach = min(reach, source.Indexed())
		}
	}
	return reach
}

// Ahead is the blocks that a derived cursor can be given now.
func (s *State) Ahead(c *Cursor, target int64) chain.Span {
	first := chain.Forever
	for _, name := range c.Sources {
		first = min(first, s.Cursor(name).First)
	}
	reach := min(s.Reach(c), target)
	// Below its sources' first block there is nothing to step through.
	return chain.Span{First: max(c.Last+1, min(first, reach)), Last: reach}
}

// Verified is the block through which neither c nor what it is made from owes a check.
func (s *State) Verified(c *Cursor) int64 {
	verified := c.Verified()
	for _, name := range c.Sources {
		source := s.Cursor(name)
		if through := s.Verified(source); through < source.End {
			verified = min(verified, through)
		}
	}
	return verified
}

// Dependents returns the cursors made from the named one, directly or not, each
// before those made from it.
func (s *State) Dependents(name string) []*Cursor {
	var dependents []*Cursor
	for i := range s.Cursors {
		if c := &s.Cursors[i]; slices.Contains(c.Sources, name) {
			further := append([]*Cursor{c}, s.Dependents(c.Name)...)
			dependents = append(slices.DeleteFunc(dependents, func(d *Cursor) bool { return slices.Contains(further, d) }), further...)
		}
	}
	return dependents
}

// Rewind takes c back to block. One whose journal does not reach that far
// is emptied, to be built again.
func (c *Cursor) Rewind(block int64, writes *Writes) {
	switch {
	case c.Last <= block:
	case c.Kind.journals() && block < c.Floor:
		writes.Deletes = append(writes.Deletes, Delete{c, chain.Span{Last: chain.Forever}})
		c.Progress, c.CaughtUp = StartingAt(c.First), false
	default:
		writes.Deletes = append(writes.Deletes, Delete{c, c.After(block)})
		c.Shrink(chain.Span{Last: block})
	}
}

// Forget returns the steps that drop from c's journals the rows replaced at or below floor.
func (s *Store) Forget(chainID int64, c *Cursor, floor int64) (steps []Step) {
	for _, t := range c.Tables {
		if t.Journal != "" {
			forget := fmt.Sprintf("delete from %s where chain_id = $1 and _replaced_at between $2 and $3", s.Qualified(t.Journal))
			steps = append(steps, Step{c.Entry, forget, []int64{chainID, c.Floor, floor}})
		}
	}
	return steps
}

// Invalidate records that the rows which c was made from have changed from block
// first on. A factory's children are fetched again behind the head, where they
// stay; anything else is taken back.
func (c *Cursor) Invalidate(first int64, writes *Writes) {
	if c.Kind == Fetched {
		c.Reopen(Gap{Span: c.After(first - 1)})
	} else {
		c.Rewind(first-1, writes)
	}
}

// Horizon shortens span to about so many rows of any of c's sources.
func (s *Store) Horizon(ctx context.Context, state *State, c *Cursor, span chain.Span, rows int64) (chain.Span, error) {
	ends := []string{fmt.Sprint(span.Last)}
	for _, name := range c.Sources {
		source := state.Cursor(name)
		for _, t := range source.Tables {
			ends = append(ends, fmt.Sprintf("(select %s from %s order by 1 offset %d limit 1)",
				Quote(t.BlockColumn()), s.rowsOf(t, state.ChainID, source, span), rows))
		}
	}
	err := s.each(ctx, "select least("+strings.Join(ends, ", ")+")::bigint", nil, func(values [][]byte) {
		span.Last = table.ReadInt(table.Number, values[0])
	})
	return span, err
}
