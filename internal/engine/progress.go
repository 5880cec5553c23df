package engine

import "sluice/internal/store"

// Progress is how far this process's work on a chain has got.
type Progress struct {
	Known bool // false until the node has answered, and while standing by
	// Block is the lowest block that a table has reached, on its way to Target.
	Block, Target int64
	// Left and Unchecked count the blocks that some table still lacks, or owes a check.
	Left, Unchecked int64
	Rows            int64 // written by this process
}

// Progress is safe to call at any time.
func (e *Engine) Progress() Progress {
	a := e.current.Load()
	if a == nil {
		return Progress{}
	}
	state := a.state.get()
	target := a.target(a.head.get().Number)
	p := Progress{Known: true, Block: target, Target: target, Rows: e.rows.Load()}
	for _, c := range e.kept(state) {
		if a.gathering.has(c) { // It would make the display jump.
			continue
		}
		var left int64
		for _, gap := range c.Gaps {
			left += gap.Len()
		}
		last := c.Last
		if c.Kind != store.Fetched {
			last = state.Ahead(c, target).First - 1
		}
		if left += max(0, min(c.End, target)-last); left > 0 {
			p.Block, p.Left = min(p.Block, c.Indexed()-c.Last+last), max(p.Left, left)
		}
		p.Unchecked = max(p.Unchecked, c.Unverified.Len()+c.Provisional.Len()+c.Unproved.Len())
	}
	return p
}
