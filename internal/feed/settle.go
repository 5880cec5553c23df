package feed

import (
	"cmp"
	"context"
	"fmt"

	"sluice/internal/query"
	"sluice/internal/store"
)

// newUnrelatedError is for a position of which there is no telling which rows still stand.
func newUnrelatedError(format string, args ...any) error {
	return fmt.Errorf("%w: %s; discard what has been given, and start again without it", query.ErrStale, fmt.Sprintf(format, args...))
}

func (s *subject) recognise(p store.Position) error {
	if p.Made != s.source.Made {
		return newUnrelatedError("it is of another table or database, or %s has been made anew since", s.Name)
	}
	return nil
}

// settleStream brings a stream's position to the present epochs. A stream has no record of
// its rows, so it is unwound to wherever they may no longer be the table's.
func (s *subject) settleStream(ctx context.Context, snapshot *store.Snapshot, p store.Position, of selection) (store.Position, error) {
	// One address can lead to several replicas.
	if err := cmp.Or(s.Reached(p.Moment), s.recognise(p)); err != nil {
		return p, err
	}
	return s.settleMarks(p.Clone(), of.OneChain, func(c store.Coverage, m *store.Mark) error {
		fork, err := snapshot.FindFork(ctx, c, m.Timeline, m.Epoch)
		if err != nil {
			return err
		}
		if m.Epoch = fork.Epoch; !c.Remembers(m.Epoch) {
			return newUnrelatedError("this database does not have the reorgs of %s that it is to be read against", c.Chain)
		}
		replaced, err := snapshot.FindReplacements(ctx, s.source, m, c.Epoch)
		first := replaced.GetFirstBlock()
		if !of.Finalized { // Final rows are the same on every timeline.
			first = min(first, fork.Block)
		}
		if first < m.Reach() {
			m.Rewind(first)
		}
		return err
	})
}

// settleFeed brings a feed's position to the present epochs. A reorg unwinds it. After
// an edit or a repair it rescans, to find out which of the rows that it has sent differ.
func (s *subject) settleFeed(ctx context.Context, snapshot *store.Snapshot, p store.Position, of selection) (store.Position, error) {
	p = p.Clone()
	if p.Made != s.source.Made {
		p.Made = s.source.Made
		for i := range p.Marks {
			m := &p.Marks[i]
			m.Recreated = true
			if _, isOnChain := s.source.Extents[m.ChainID]; !isOnChain && !of.Finalized && m.Reach() > 0 {
				m.Rewind(0)
			}
		}
	}
	return s.settleMarks(p, false, func(c store.Coverage, m *store.Mark) error {
		if m.Timeline != c.Timeline && !of.Finalized {
			m.Unconfirmed = true
			skipLostIDs(m)
		}
		m.Recreated = m.Recreated || !c.Remembers(m.Epoch) // Either way, any row may differ.
		replaced, err := snapshot.FindReplacements(ctx, s.source, m, c.Epoch)
		if err != nil {
			return err
		}
		return s.applyReplacements(ctx, snapshot, c, m, replaced, of.Finalized)
	})
}

func (s *subject) applyReplacements(ctx context.Context, snapshot *store.Snapshot, c store.Coverage, m *store.Mark, replaced store.Replacements, finalized bool) error {
	if replaced.Repair < m.Reach() {
		// If a row can change with no unwind, a difference does not show that it was false.
		deterministic, err := snapshot.IsDeterministic(ctx, s.Served, s.source.Extents[c.ChainID].Window >= 0)
		if err != nil {
			return err
		} else if !deterministic {
			replaced.Edit = min(replaced.Edit, replaced.Repair)
		}
	}
	if first := replaced.GetFirstBlock(); !finalized && first < m.UnrecordedBefore { // There is nothing to compare with.
		replaced.Reorg = first
	}
	if replaced.Reorg < m.Reach() {
		m.Rewind(replaced.Reorg)
	}
	m.StartRescan(replaced.Repair, false)
	m.StartRescan(replaced.Edit, true)
	switch {
	case !finalized && m.Rescanning && c.End < m.Sent-1: // No rescan would get that far.
		m.Rewind(c.End + 1)
	case m.Unconfirmed && !m.Rescanning && m.Next <= c.Through(finalized): // Waiting for a new block lets a reorg's unwind stand in.
		m.Rewind(m.Next)
	}
	return nil
}

// settleMarks applies settle to each of p's marks, after adding those of new chains unless oneChain is set.
func (s *subject) settleMarks(p store.Position, oneChain bool, settle func(store.Coverage, *store.Mark) error) (store.Position, error) {
	for _, c := range s.Chains {
		if p.On(c.ChainID) == nil && !oneChain {
			p.Marks = append(p.Marks, store.Mark{ChainID: c.ChainID, Epoch: c.Epoch, Timeline: c.Timeline})
		}
		m := p.On(c.ChainID)
		if m == nil {
			continue
		}
		if err := settle(c, m); err != nil {
			return p, err
		}
		m.Epoch, m.Timeline = c.Epoch, c.Timeline
		if first, window := max(m.Next, m.From), s.source.Extents[c.ChainID].Window; first < window {
			return p, fmt.Errorf("%w: blocks %d to %d of %s have left the `keep` window of %s before they were given",
				query.ErrStale, first, window-1, c.Chain, s.Name)
		}
	}
	return p, nil
}
