package store

import (
	"cmp"
	"encoding/json"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// Cursor says which blocks a sink's rows cover, and what they were made by.
type Cursor struct {
	Name       string
	Entry      string
	Kind       Kind
	Tables     []*table.Table
	Sources    []string // cursors of the same chain
	Configured bool
	Definition json.RawMessage
	Start      int64 // as configured: a block, or sink.FromLatest
	End        int64
	Keep       int64
	CaughtUp   bool
	Progress
}

// TableNames lists the cursor's tables.
func (c *Cursor) TableNames() []string {
	names := make([]string, len(c.Tables))
	for i, t := range c.Tables {
		names[i] = t.Name
	}
	return names
}

// Progress is how far a cursor has got. Clones share its slices, so they are
// replaced and never changed.
type Progress struct {
	chain.Span       // the blocks that may have rows
	Gaps       []Gap `json:"gaps,omitempty"` // within Span, ascending

	Verification
	ProofSummary ProofSummary `json:"proof_summary,omitzero"`

	Floor int64 `json:"floor,omitempty"` // the lowest block that a rollup's journal can take it back to
	Peak  int64 `json:"peak,omitempty"`  // the highest that the head had been when a window last moved back

	// Problem is the error that stopped the cursor, or is empty. It appears in tables[].problem.
	Problem string `json:"problem,omitempty"`
}

// Gap is a span behind the cursor's last block whose rows are still to come.
type Gap struct {
	chain.Span
	// Had is the older definition whose rows the span has, and keeps. Without one,
	// whatever rows it has are replaced.
	Had json.RawMessage `json:"had,omitempty"`
}

// Unplaced is the progress of a cursor whose first block depends on the head.
var Unplaced = Progress{First: -1, Last: -1}

// StartingAt is the progress of a cursor that covers nothing yet.
func StartingAt(first int64) Progress {
	return Progress{First: first, Last: first - 1}
}

// Placed reports whether the first block is known.
func (p *Progress) Placed() bool { return p.First >= 0 }

// Indexed is the block through which the rows are all there.
func (p *Progress) Indexed() int64 {
	if len(p.Gaps) > 0 {
		return p.Gaps[0].First - 1
	}
	return p.Last
}

// Verified is the block through which the rows are all there and no check is owed.
func (p *Progress) Verified() int64 {
	verified := p.Indexed()
	for _, owed := range []chain.Spans{p.Unverified, p.Unproved} {
		if len(owed) > 0 {
			verified = min(verified, owed[0].First-1)
		}
	}
	return verified
}

// Filled is the blocks whose rows are all there.
func (p *Progress) Filled() chain.Spans {
	filled := chain.Spans{}.With(p.After(-1))
	for _, gap := range p.Gaps {
		filled = filled.Without(gap.Span)
	}
	return filled
}

// Cover records the rows of span, which follows the last block or begins the first gap.
func (p *Progress) Cover(span chain.Span) {
	if span.First > p.Last {
		p.Last = span.Last
		return
	}
	p.clipGaps(p.After(span.Last))
}

// Shrink forgets all that lies outside span.
func (p *Progress) Shrink(span chain.Span) {
	if !p.Placed() {
		return
	}
	p.Span = p.Within(span)
	p.Last = max(p.Last, p.First-1)
	p.clipGaps(p.Span)
	p.Remove(chain.Span{Last: span.First - 1})
	p.Remove(chain.Span{First: span.Last + 1, Last: chain.Forever})
}

// Lower moves the first block down, leaving a gap to fill.
func (p *Progress) Lower(first int64) {
	gap := Gap{First: first, Last: p.First - 1}
	p.First = first
	p.Reopen(gap)
}

// Reopen adds a gap, which takes the place of any that it overlaps.
func (p *Progress) Reopen(gap Gap) {
	if gap.Empty() {
		return
	}
	gaps := []Gap{gap}
	for _, other := range p.Gaps {
		for _, rest := range (chain.Spans{other.Span}).Without(gap.Span) {
			gaps = append(gaps, Gap{rest, other.Had})
		}
	}
	p.Gaps = slices.SortedFunc(slices.Values(gaps), func(a, b Gap) int { return cmp.Compare(a.First, b.First) })
	p.Remove(gap.Span)
}

func (p *Progress) clipGaps(span chain.Span) {
	var clipped []Gap
	for _, gap := range p.Gaps {
		if gap.Span = gap.Within(span); !gap.Empty() {
			clipped = append(clipped, gap)
		}
	}
	p.Gaps = clipped
}
