package feed

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/query"
	"sluice/internal/store"
)

// rescanRows is how many rows one read compares, and then the rest of their block.
const rescanRows = 10_000

// rescan compares some whole blocks from m.Next on, through c.Indexed at most, with the feed's
// deliveries, and moves m past them. A finalized feed is given the rows that it has not sent.
// If the consumer's rows cannot be corrected that way, m ends owing an unwind.
func (r reading) rescan(ctx context.Context, snapshot *store.Snapshot, b *batch, c store.Coverage, m *store.Mark, give func(query.Row, *keyHasher) bool) error {
	blocks := chain.Span{First: max(m.Next, b.source.Extents[c.ChainID].Window), Last: min(c.Indexed, m.Sent-1)}
	segments, blocks, err := snapshot.ListDeliveries(ctx, r.feed, c.ChainID, blocks, rescanRows)
	if err != nil {
		return err
	}
	comparison := newComparison(b.recorder, *m, r.Finalized, segments)
	if columns := comparison.findUnusableKeyColumns(); columns != nil && r.Finalized {
		return errors.New(store.DescribeMissingKeyColumns(r.feed, r.Table, columns))
	}
	compareRow := func(row query.Row) bool {
		keys := comparison.compareRow(row)
		return keys == nil || give(row, keys) && len(b.ends) < r.rows
	}
	c.Indexed = blocks.Last
	err = query.Query{Limit: rescanRows}.Tail(ctx, snapshot, b.Served, c, m, compareRow)
	if err == nil && m.After != nil { // Only a whole block shows which rows are missing.
		c.Indexed = m.Next
		err = query.Query{Limit: math.MaxInt32}.Tail(ctx, snapshot, b.Served, c, m, func(row query.Row) bool { return compareRow(row) || true })
	}
	if err != nil {
		return err
	}
	comparison.compareMissingRows(m.Next)
	b.recorder.corrections = append(b.recorder.corrections, comparison.listCorrections()...)
	if comparison.unwindBlock < chain.Forever {
		b.ends = b.ends[:len(b.ends)-b.recorder.discardSent(c.ChainID, comparison.unwindBlock)]
		b.truncateText()
		m.Rewind(comparison.unwindBlock)
	} else if m.Next >= m.Sent {
		m.EndRescan()
	}
	return nil
}

// truncateText removes what follows the last message.
func (b *batch) truncateText() {
	if len(b.ends) == 0 {
		b.text = nil
	} else {
		b.text = b.text[:b.ends[len(b.ends)-1]]
	}
}

// A comparison sets the rows of some blocks of one chain against a feed's deliveries.
type comparison struct {
	recorder  *recorder
	mark      store.Mark // where it began
	finalized bool
	// There is more than one only after an edit to a view's key. The first is of the current one.
	keyings     []*keying
	unwindBlock int64 // the first that the consumer must drop, or chain.Forever
}

// A keying has the deliveries whose keys are made from one list of columns.
type keying struct {
	columns     []string
	hasher      *keyHasher // nil if the table has lost one of them
	unmatched   map[deliveryID]deliveryState
	corrections []store.Delivery
}

type deliveryID struct {
	block int64
	key   uint64
}

type deliveryState struct {
	digest       uint64
	acknowledged bool
}

func newComparison(r *recorder, m store.Mark, finalized bool, segments []store.DeliverySegment) *comparison {
	c := &comparison{recorder: r, mark: m, finalized: finalized, unwindBlock: chain.Forever}
	c.findKeying(r.keys.columns)
	for _, segment := range segments {
		unmatched := c.findKeying(segment.KeyColumns).unmatched
		for _, d := range segment.Deliveries {
			if id := (deliveryID{d.Block, d.Key}); d.Digest == supersededDigest {
				delete(unmatched, id)
			} else {
				unmatched[id] = deliveryState{d.Digest, unmatched[id].acknowledged || segment.Acknowledged && d.Digest != excludedDigest}
			}
		}
	}
	return c
}

func (c *comparison) findKeying(columns []string) *keying {
	i := slices.IndexFunc(c.keyings, func(k *keying) bool { return slices.Equal(k.columns, columns) })
	if i < 0 {
		i = len(c.keyings)
		c.keyings = append(c.keyings, &keying{columns: columns, hasher: newKeyHasher(c.recorder.keys.table, columns), unmatched: map[deliveryID]deliveryState{}})
	}
	return c.keyings[i]
}

// findUnusableKeyColumns returns the columns of deliveries that no row can be matched with, or nil.
func (c *comparison) findUnusableKeyColumns() []string {
	for _, k := range c.keyings {
		for _, state := range k.unmatched {
			if k.hasher == nil && state.digest != excludedDigest {
				return k.columns
			}
		}
	}
	return nil
}

// compareRow returns the hasher of the key that row is to be sent with, or nil if it is not to be sent.
func (c *comparison) compareRow(row query.Row) *keyHasher {
	current := store.Delivery{Block: row.Int64(c.recorder.blockIndex), Key: c.recorder.keys.computeKey(row).shorten(), Digest: c.recorder.digests.computeDigest(row)}
	sent, matched, id := c.matchDelivery(row, current)
	isKeyCurrent := matched == c.keyings[0]
	isChanged := sent.digest != excludedDigest && sent.digest != current.Digest
	isUpToDate := sent.acknowledged && isKeyCurrent && sent.digest == current.Digest
	switch {
	case current.Block < c.mark.UnrecordedBefore:
	case isChanged && c.isFalsified(current.Block), !c.finalized && !isUpToDate:
		c.unwindBlock = min(c.unwindBlock, current.Block)
		return nil
	case !sent.acknowledged: // The consumer may have the row under the key that it was sent with.
		return matched.hasher
	case isUpToDate:
		return nil
	}
	if !isKeyCurrent {
		matched.corrections = append(matched.corrections, store.Delivery{Block: id.block, Key: id.key, Digest: supersededDigest})
	}
	c.keyings[0].corrections = append(c.keyings[0].corrections, current)
	return nil
}

// matchDelivery takes out the row's delivery. If there is none, the state is zero and the keying is the current one.
func (c *comparison) matchDelivery(row query.Row, current store.Delivery) (deliveryState, *keying, deliveryID) {
	for i, k := range c.keyings {
		id := deliveryID{current.Block, current.Key}
		if k.hasher == nil {
			continue
		} else if i > 0 {
			id.key = k.hasher.computeKey(row).shorten()
		}
		if state, ok := k.unmatched[id]; ok {
			delete(k.unmatched, id)
			return state, k, id
		}
	}
	return deliveryState{}, c.keyings[0], deliveryID{}
}

// isFalsified reports whether a delivered row of a block that has changed or gone must be unwound.
// A final row that an edit changes or excludes was true when it was sent, and still is.
func (c *comparison) isFalsified(block int64) bool { return !c.finalized || block < c.mark.EditedFrom }

// compareMissingRows goes through the deliveries before block end that no row has matched.
func (c *comparison) compareMissingRows(end int64) {
	for _, k := range c.keyings {
		for id, state := range k.unmatched {
			switch {
			case id.block >= end || c.finalized && state.digest == excludedDigest:
			case c.isFalsified(id.block):
				c.unwindBlock = min(c.unwindBlock, id.block)
			default:
				k.corrections = append(k.corrections, store.Delivery{Block: id.block, Key: id.key, Digest: excludedDigest})
			}
		}
	}
}

// listCorrections returns the changes to the deliveries that stay.
func (c *comparison) listCorrections() (segments []store.DeliverySegment) {
	for _, k := range c.keyings {
		kept := slices.DeleteFunc(k.corrections, func(d store.Delivery) bool { return d.Block >= c.unwindBlock })
		slices.SortFunc(kept, func(a, b store.Delivery) int { return cmp.Compare(a.Block, b.Block) })
		segments = append(segments, store.DeliverySegment{ChainID: c.mark.ChainID, KeyColumns: k.columns, Acknowledged: true, Deliveries: kept})
	}
	return segments
}
