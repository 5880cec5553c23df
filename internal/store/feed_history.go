package store

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
)

// HistoryReader returns the deliveries of the next rows of t that follow m, through
// block c.Indexed at most, and moves m past them.
type HistoryReader func(ctx context.Context, snapshot *Snapshot, t *Served, c Coverage, m *Mark) (DeliverySegment, error)

// SetHistoryReader enables recordFeedHistories. Call it before any other method.
func (s *Store) SetHistoryReader(reader HistoryReader) { s.readHistory = reader }

// recordFeedHistories records the rows that finalized feeds sent under a format without
// deliveries. It must precede any edit or repair, whose rows could not be told from those.
func (r *revision) recordFeedHistories(ctx context.Context, dryRun bool) error {
	if r.readHistory == nil {
		return nil
	}
	feeds, err := r.queryFeeds(ctx, r.tx, `finalized and position @? '$.marks[*].unrecorded_before'`)
	for i := 0; err == nil && i < len(feeds); i++ {
		err = pgx.BeginFunc(ctx, r.tx, func(tx pgx.Tx) error { return r.recordFeedHistory(ctx, tx, &feeds[i], dryRun) })
		if errors.Is(err, errHistoryUnreadable) { // The edit may be what corrects the view.
			err = nil
		}
	}
	return err
}

var errHistoryUnreadable = errors.New("the feed's table cannot be read")

func (r *revision) recordFeedHistory(ctx context.Context, tx pgx.Tx, f *Feed, dryRun bool) error {
	// A separate Store keeps this uncommitted catalog out of the shared cache.
	snapshot := &Snapshot{Tx: tx, store: &Store{schema: r.schema}}
	t, tableErr := snapshot.Table(ctx, f.Table)
	source, sourceErr := snapshot.Source(ctx, f.Table)
	if tableErr != nil || sourceErr != nil {
		return errHistoryUnreadable
	}
	for _, c := range t.Chains {
		m := f.Position.On(c.ChainID)
		if m == nil {
			continue
		}
		_, replaced, err := r.findPending(ctx, tx, f, source, c.ChainID)
		if err != nil {
			return err
		}
		c.Indexed = min(c.Indexed, replaced.GetFirstBlock()-1)
		if err := r.recordChainHistory(ctx, snapshot, f, t, c, dryRun); err != nil {
			return err
		}
		if m.Next >= m.Sent {
			m.EndRescan()
		}
	}
	_, err := tx.Exec(ctx, r.sql("update $schema._feeds set position = $2, version = version + 1 where id = $1"), f.ID, f.Position)
	return err
}

// recordChainHistory goes through block c.Indexed at most, and moves f's mark past the whole blocks that it records.
func (r *revision) recordChainHistory(ctx context.Context, snapshot *Snapshot, f *Feed, t *Served, c Coverage, dryRun bool) error {
	m := f.Position.On(c.ChainID)
	read := func(from *Mark, lastBlock int64, consume func(DeliverySegment) error) error {
		part := c
		for part.Indexed = min(c.Indexed, lastBlock); from.Next <= part.Indexed; {
			segment, err := r.readHistory(ctx, snapshot, t, part, from)
			if err != nil {
				return errHistoryUnreadable
			} else if err := consume(segment); err != nil {
				return err
			}
			if dryRun && len(segment.Deliveries) > 0 { // A plan needs only the key columns.
				from.Next, from.After = part.Indexed+1, nil
			}
		}
		return nil
	}
	insert := func(segment DeliverySegment) error {
		var batch pgx.Batch
		r.queueDeliveryChanges(&batch, f, DeliveryChanges{Added: []DeliverySegment{segment}})
		return snapshot.SendBatch(ctx, &batch).Close()
	}
	if err := read(m, m.UnrecordedBefore-1, insert); err != nil || m.Next < m.UnrecordedBefore {
		return err
	}
	lastSentKey, isPartial := m.UnrecordedThrough, m.UnrecordedThrough != nil && m.Next == m.UnrecordedBefore
	if m.UnrecordedBefore, m.UnrecordedThrough = 0, nil; !isPartial {
		return nil
	}
	// The rows that were sent of the next block are those that do not follow lastSentKey.
	unsent := map[Delivery]bool{}
	err := read(&Mark{Next: m.Next, After: lastSentKey}, m.Next, func(segment DeliverySegment) error {
		for _, d := range segment.Deliveries {
			unsent[d] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	return read(&Mark{Next: m.Next}, m.Next, func(segment DeliverySegment) error {
		segment.Deliveries = slices.DeleteFunc(segment.Deliveries, func(d Delivery) bool { return unsent[d] })
		return insert(segment)
	})
}
