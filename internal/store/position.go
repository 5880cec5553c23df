package store

import (
	"slices"

	"uuid"

	"sluice/internal/chain"
)

// Position says how much of a table a follower has been given.
type Position struct {
	Made  uuid.UUID `json:"made"` // of the table; see Source
	Marks []Mark    `json:"marks"`
	Round int64     `json:"round,omitempty"` // the highest that a feed's messages have had
	// Moment is the Stamp.Moment that a stream's position was given out at.
	Moment int64 `json:"-"`
}

// Mark is the part of a Position that is about one chain.
type Mark struct {
	ChainID  int64 `json:"chain_id"`
	Epoch    int64 `json:"epoch"`              // the last whose unwind has been taken into account
	Timeline int64 `json:"timeline,omitempty"` // that Epoch and Next are on
	From     int64 `json:"from"`               // where the table began, as far as the follower knows
	Next     int64 `json:"next"`               // the first block that has not been given whole
	// After is set if part of block Next has been given: the last row's key, after the block.
	After [][]byte `json:"after,omitempty"`
	Owed  bool     `json:"owed,omitempty"` // an unwind is still to be given; see GetUnwindBlock

	// The rest is only for feeds.

	// Sent is the first block that no message has come from, acknowledged or not.
	Sent int64 `json:"sent,omitempty"`
	// Unwinds counts them, so that a row which follows one is a new message.
	Unwinds int64 `json:"round,omitempty"`
	// Unconfirmed is set if a failover may have lost the record of messages from block Sent on.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Recreated is set from when the table is made anew until its first block is known.
	Recreated bool `json:"recreated,omitempty"`

	// Rescanning is set while the rows from Next up to Sent are compared with the feed's deliveries.
	Rescanning bool `json:"rescanning,omitempty"`
	// EditedFrom is the first block of the rescan in which a row may differ because of an edit.
	// Before it only a repair can have changed one.
	EditedFrom int64 `json:"edited_from,omitempty"`
	// UnrecordedBefore ends the blocks whose rows were sent under a format that kept no deliveries.
	UnrecordedBefore int64 `json:"unrecorded_before,omitempty"`
	// UnrecordedThrough is the After that block UnrecordedBefore had under that format.
	UnrecordedThrough [][]byte `json:"unrecorded_through,omitempty"`
}

// Clone returns a copy whose marks can be assigned to.
func (p Position) Clone() Position { return Position{p.Made, slices.Clone(p.Marks), p.Round, p.Moment} }

// On returns the mark of a chain, or nil.
func (p Position) On(chainID int64) *Mark {
	if i := slices.IndexFunc(p.Marks, func(m Mark) bool { return m.ChainID == chainID }); i >= 0 {
		return &p.Marks[i]
	}
	return nil
}

// Reach is the first block of which the follower can have no row.
func (m *Mark) Reach() int64 {
	if m.After != nil {
		return max(m.Sent, m.Next+1)
	}
	return max(m.Sent, m.Next)
}

// begun reports whether the follower knows anything of the table.
func (m *Mark) begun() bool { return m.From > 0 || m.Reach() > 0 }

// Fit moves From with the table's beginning. It returns the first of the older
// blocks that the table has gained, or chain.Forever.
func (m *Mark) Fit(e Extent) (gained int64) {
	gained = chain.Forever
	switch {
	case e.First < 0: // It is not yet known where the table begins.
	case max(e.Start(), e.Rim) < m.From:
		gained, m.From = e.Start(), e.Start()
	case !m.begun() || e.Window < 0 || e.Start() < m.From:
		m.From = e.Start()
	}
	if m.begun() {
		m.From = max(m.From, e.Floor)
	}
	return gained
}

// Rewind owes the follower an unwind from block first at the latest.
func (m *Mark) Rewind(first int64) {
	if m.Rescanning && first > m.Next {
		m.Sent, m.UnrecordedBefore = min(m.Sent, first), min(m.UnrecordedBefore, first)
	} else {
		m.Next, m.After, m.Sent = min(m.Next, first), nil, 0
		m.EndRescan()
	}
	m.Owed, m.Unconfirmed = true, false
	m.Unwinds++
}

// GetUnwindBlock returns the first block of the unwind that is owed.
func (m *Mark) GetUnwindBlock() int64 {
	if m.Rescanning {
		return m.Sent
	}
	return m.Next
}

// StartRescan has the rows that were sent from block first on compared with the
// table. If edited is false, a repair is the reason.
func (m *Mark) StartRescan(first int64, edited bool) {
	if first >= m.Reach() {
		return
	}
	if m.Owed && !m.Rescanning { // It may have arrived, so only a new one covers the rows that followed it.
		m.Rewind(m.Next)
		if first >= m.Next {
			return
		}
	}
	m.EditedFrom = max(m.EditedFrom, m.Next) // What has been compared is up to date.
	if !m.Rescanning {
		m.EditedFrom = chain.Forever
	}
	if edited {
		m.EditedFrom = min(m.EditedFrom, first)
	}
	m.Sent, m.Next, m.After = m.Reach(), min(m.Next, first), nil
	m.Rescanning, m.UnrecordedBefore = true, min(m.UnrecordedBefore, first)
}

// EndRescan returns to sending every row from Next on.
func (m *Mark) EndRescan() {
	m.Rescanning, m.EditedFrom, m.UnrecordedBefore, m.UnrecordedThrough = false, 0, 0, nil
}

// Through is the last block that a follower can be given.
func (c Coverage) Through(finalized bool) int64 {
	if finalized {
		return min(c.Finalized, c.Verified)
	}
	return c.Indexed
}
