package store

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// Delivery records one row that a feed has sent.
type Delivery struct {
	Block  int64
	Key    uint64 // the start of its idempotency key
	Digest uint64 // of its values
}

// DeliverySegment is some deliveries of one chain, in the order of their blocks.
type DeliverySegment struct {
	ChainID      int64
	KeyColumns   []string // that each Key is made from
	Acknowledged bool     // if not, the consumer may or may not have the rows
	Deliveries   []Delivery
}

// ListKeyColumns returns the columns of t's idempotency keys. After the chain and the
// block they are sorted by name, so that the order of a view's `key` changes nothing.
func ListKeyColumns(t *table.Table) []string {
	rest := slices.Clone(t.Key[2:])
	if _, ok := t.Column("tx_hash"); ok {
		rest = append(rest, "tx_hash")
	} else if _, ok := t.Column("hash"); ok && t.View == nil { // of a block or a transaction
		rest = append(rest, "hash")
	}
	slices.Sort(rest)
	return slices.Concat(t.Key[:2], slices.Compact(rest))
}

const (
	// A stored segment ends at most this many blocks after its first, which bounds the search for a block.
	maxSegmentOffset = math.MaxUint16
	// An entry is the block's offset in its segment, the key and the digest.
	deliveryEntrySize = 2 + 8 + 8
)

// DeliveryChanges are the changes to a feed's deliveries that commit with its position, in this order.
type DeliveryChanges struct {
	Unwound      map[int64]int64   // by chain, the block from which deliveries are deleted
	Expired      map[int64]int64   // by chain, the block before which they may be deleted
	Acknowledged []DeliverySegment // that were added, unacknowledged, at AddedVersion
	AddedVersion int64
	Added        []DeliverySegment
}

// split divides s into the segments that are stored.
func (s DeliverySegment) split() (parts [][]Delivery) {
	for rest := s.Deliveries; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(d Delivery) bool { return d.Block-rest[0].Block > maxSegmentOffset })
		if end < 0 {
			end = len(rest)
		}
		parts, rest = append(parts, rest[:end]), rest[end:]
	}
	return parts
}

func (s *Store) queueDeliveryChanges(batch *pgx.Batch, f *Feed, changes DeliveryChanges) {
	const (
		ofChain     = " where feed = $1 and chain_id = $2 and "
		deleteFrom  = "delete from $schema._feed_deliveries" + ofChain + "first_block >= $3"
		truncate    = "update $schema._feed_deliveries set last_block = $3 - 1" + ofChain + "first_block >= $3::bigint - $4 and last_block >= $3"
		expire      = "delete from $schema._feed_deliveries" + ofChain + "first_block < $3 and last_block < $3"
		acknowledge = "update $schema._feed_deliveries set acknowledged = true" + ofChain + "first_block = $3 and version = $4"
		insert      = "insert into $schema._feed_deliveries values ($1, $2, $3, $4, $5, $6, $7, $8)"
	)
	for chainID, block := range changes.Unwound {
		batch.Queue(s.sql(deleteFrom), f.Name, chainID, block)
		batch.Queue(s.sql(truncate), f.Name, chainID, block, maxSegmentOffset)
	}
	for chainID, block := range changes.Expired {
		batch.Queue(s.sql(expire), f.Name, chainID, block)
	}
	for _, segment := range changes.Acknowledged {
		for _, part := range segment.split() {
			batch.Queue(s.sql(acknowledge), f.Name, segment.ChainID, part[0].Block, changes.AddedVersion)
		}
	}
	for _, segment := range changes.Added {
		for _, part := range segment.split() {
			batch.Queue(s.sql(insert), f.Name, segment.ChainID, part[0].Block, f.Version+1, part[len(part)-1].Block,
				segment.Acknowledged, segment.KeyColumns, encodeDeliveries(part))
		}
	}
}

func encodeDeliveries(deliveries []Delivery) []byte {
	entries := make([]byte, 0, len(deliveries)*deliveryEntrySize)
	for _, d := range deliveries {
		entries = binary.BigEndian.AppendUint16(entries, uint16(d.Block-deliveries[0].Block))
		entries = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(entries, d.Key), d.Digest)
	}
	return entries
}

// ListDeliveries returns, oldest first, what a feed has sent from a prefix of blocks.
// That prefix has about maxCount deliveries at most, and at least one block.
func (s *Snapshot) ListDeliveries(ctx context.Context, feed string, chainID int64, blocks chain.Span, maxCount int) (segments []DeliverySegment, prefix chain.Span, err error) {
	const findEnd = `
		select coalesce((select first_block - 1 from (
			select first_block, sum(length(entries)) over (order by first_block rows between unbounded preceding and 1 preceding) as size
			from $schema._feed_deliveries where feed = $1 and chain_id = $2 and first_block between $3 and $4) later
		where size >= $5 and first_block > $3 order by first_block limit 1), $4)`
	const list = `
		select first_block, last_block, acknowledged, key_columns, entries from $schema._feed_deliveries
		where feed = $1 and chain_id = $2 and first_block between $3::bigint - $5 and $4 and last_block >= $3 order by version`
	err = s.QueryRow(ctx, s.store.sql(findEnd), feed, chainID, blocks.First, blocks.Last, maxCount*deliveryEntrySize).Scan(&blocks.Last)
	if err != nil {
		return nil, blocks, fmt.Errorf("read the deliveries of %s: %w", blocks, err)
	}
	rows, _ := s.Query(ctx, s.store.sql(list), feed, chainID, blocks.First, blocks.Last, maxSegmentOffset)
	segments, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (DeliverySegment, error) {
		segment := DeliverySegment{ChainID: chainID}
		var stored chain.Span
		var entries []byte
		err := row.Scan(&stored.First, &stored.Last, &segment.Acknowledged, &segment.KeyColumns, &entries)
		for entry := range slices.Chunk(entries, deliveryEntrySize) {
			if block := stored.First + int64(binary.BigEndian.Uint16(entry)); stored.Contains(block) && blocks.Contains(block) {
				segment.Deliveries = append(segment.Deliveries, Delivery{block, binary.BigEndian.Uint64(entry[2:]), binary.BigEndian.Uint64(entry[10:])})
			}
		}
		return segment, err
	})
	return segments, blocks, err
}

// IsDeterministic reports whether only an unwind can change a stored row of t. That is false of a view
// that reads a user's table, uses the clock or a random value, or with hasWindow joins rows that can expire.
func (s *Snapshot) IsDeterministic(ctx context.Context, t *Served, hasWindow bool) (bool, error) {
	if t.View == nil {
		return true, nil
	}
	parts, err := s.store.loadSourceParts(ctx, s, t.Name)
	if err != nil {
		return false, err
	}
	query, err := s.store.loadViewQuery(ctx, s, parts)
	if err != nil || query.ReadsUserTable() || hasWindow && query.HasJoin() {
		return false, err
	}
	function, err := query.FindMutableFunction(ctx, s)
	return function == "", err
}
