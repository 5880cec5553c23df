package feed

import (
	"cmp"
	"context"
	"slices"

	"sluice/internal/query"
	"sluice/internal/store"
	"sluice/internal/table"
)

// A recorder collects what one batch adds to a feed's deliveries.
type recorder struct {
	keys       *keyHasher
	digests    *rowHasher
	blockIndex int // of the block's column in a row

	sent        []store.DeliverySegment // the rows of the batch's messages
	corrections []store.DeliverySegment // what a rescan has found of the rows that it does not send
}

func newRecorder(t *table.Table) *recorder {
	return &recorder{
		keys: newKeyHasher(t, store.ListKeyColumns(t)), digests: newRowHasher(t),
		blockIndex: slices.Index(t.ColumnNames(), t.BlockColumn()),
	}
}

// recordSent adds a row that becomes a message, and returns its key. If keys is nil, that is of the current key columns.
func (r *recorder) recordSent(chainID int64, row query.Row, keys *keyHasher) idempotencyKey {
	keys = cmp.Or(keys, r.keys)
	if last := len(r.sent) - 1; last < 0 || r.sent[last].ChainID != chainID || !slices.Equal(r.sent[last].KeyColumns, keys.columns) {
		r.sent = append(r.sent, store.DeliverySegment{ChainID: chainID, KeyColumns: keys.columns})
	}
	key, segment := keys.computeKey(row), &r.sent[len(r.sent)-1]
	segment.Deliveries = append(segment.Deliveries, store.Delivery{Block: row.Int64(r.blockIndex), Key: key.shorten(), Digest: r.digests.computeDigest(row)})
	return key
}

// discardSent removes the recorded rows of a chain from block first on, and counts them.
func (r *recorder) discardSent(chainID, first int64) (count int) {
	for i := range r.sent {
		if segment := &r.sent[i]; segment.ChainID == chainID {
			count += len(segment.Deliveries)
			segment.Deliveries = slices.DeleteFunc(segment.Deliveries, func(d store.Delivery) bool { return d.Block >= first })
			count -= len(segment.Deliveries)
		}
	}
	return count
}

// ReadHistory is the store.HistoryReader.
func ReadHistory(ctx context.Context, snapshot *store.Snapshot, t *store.Served, c store.Coverage, m *store.Mark) (store.DeliverySegment, error) {
	r := newRecorder(t.Table)
	err := query.Query{Limit: rescanRows}.Tail(ctx, snapshot, t, c, m, func(row query.Row) bool {
		r.recordSent(c.ChainID, row, nil)
		return true
	})
	if len(r.sent) == 0 {
		return store.DeliverySegment{}, err
	}
	r.sent[0].Acknowledged = true
	return r.sent[0], err
}

func (b *batch) getChangesBeforeSending() store.DeliveryChanges {
	changes := store.DeliveryChanges{Unwound: map[int64]int64{}, Added: b.recorder.sent}
	for _, m := range b.from.Marks {
		if m.Owed {
			changes.Unwound[m.ChainID] = m.GetUnwindBlock()
		}
	}
	return changes
}

// getChangesAfterSending takes the version at which the changes before sending were saved.
func (b *batch) getChangesAfterSending(version int64) store.DeliveryChanges {
	changes := store.DeliveryChanges{Expired: map[int64]int64{}, Acknowledged: b.recorder.sent, AddedVersion: version, Added: b.recorder.corrections}
	for chainID, extent := range b.source.Extents {
		if extent.Window > 0 {
			changes.Expired[chainID] = extent.Window
		}
	}
	return changes
}
