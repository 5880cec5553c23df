package feed

import (
	"time"

	"uuid"

	"sluice/internal/store"
)

// maxRememberedUnwinds is far more than the commits that a failover loses can hold.
const maxRememberedUnwinds = 1000

// An unwindHistory has the last unwinds that a sender has sent. If a failover loses a reorg
// and the chain returns to the stored branch, only this shows which rows the consumer has replaced.
type unwindHistory []sentUnwind

type sentUnwind struct {
	feedID         uuid.UUID
	version        int64 // of the feed, when it was saved as owing the unwind
	chainID, block int64
}

// record takes the first blocks of the unwinds that f is about to send, by chain.
func (h *unwindHistory) record(f *store.Feed, blocks map[int64]int64) {
	for chainID, block := range blocks {
		*h = append((*h)[max(0, len(*h)-maxRememberedUnwinds):], sentUnwind{f.ID, f.Version, chainID, block})
	}
}

// repeatLost makes a feed that has just been loaded owe the unwinds that its position lacks.
// A finalized feed's came from a repair or a deep reorg, which the database will meet again.
func (h unwindHistory) repeatLost(f *store.Feed) {
	for _, unwind := range h {
		if m := f.Position.On(unwind.chainID); m != nil && !f.Finalized && unwind.feedID == f.ID && unwind.version > f.Version {
			skipLostIDs(m)
			m.Rewind(unwind.block)
		}
	}
}

// skipLostIDs raises the count that goes into ids above any that lost commits had, by the clock.
func skipLostIDs(m *store.Mark) { m.Unwinds = max(m.Unwinds, time.Now().UnixMilli()) }
