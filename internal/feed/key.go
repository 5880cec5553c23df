package feed

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"sluice/internal/query"
	"sluice/internal/table"
)

// An idempotencyKey identifies a row, whichever feed or database sends it and however often.
type idempotencyKey [16]byte

// A keyHasher computes the idempotency keys of one table's rows. Consumers store
// them, so no release may change how; docs/feeds.md has the definition.
type keyHasher struct {
	table   *table.Table
	columns []string
	indexes []int // of columns in a row
	buffer  []byte
}

// newKeyHasher returns nil if t lacks one of columns.
func newKeyHasher(t *table.Table, columns []string) *keyHasher {
	h := &keyHasher{table: t, columns: columns}
	for _, name := range columns {
		h.indexes = append(h.indexes, slices.Index(t.ColumnNames(), name))
	}
	if slices.Contains(h.indexes, -1) {
		return nil
	}
	return h
}

func (h *keyHasher) computeKey(row query.Row) idempotencyKey {
	const separator, null = 0x00, 0xff // neither of which is in any text
	h.buffer = append(h.buffer[:0], h.table.Name...)
	for _, i := range h.indexes {
		if h.buffer = append(h.buffer, separator); row[i] == nil {
			h.buffer = append(h.buffer, null)
		} else {
			h.buffer = query.AppendPlain(h.buffer, &h.table.Columns[i], row[i])
		}
	}
	sum := sha256.Sum256(h.buffer)
	return idempotencyKey(sum[:len(idempotencyKey{})])
}

// shorten returns what a delivery keeps, which is enough to tell the rows of one block apart.
func (k idempotencyKey) shorten() uint64 { return binary.BigEndian.Uint64(k[:]) }

// A rowHasher computes digests that change with a row's values, or its table's columns.
type rowHasher struct {
	buffer     []byte
	headerSize int
}

func newRowHasher(t *table.Table) *rowHasher {
	header := xxhash.New()
	for _, c := range t.Columns {
		_, _ = header.WriteString(c.Name + "\x00" + c.SQLType() + "\x00") // It never fails.
	}
	return &rowHasher{header.Sum(nil), header.Size()}
}

// The digests that no row has.
const (
	excludedDigest   = iota // The row was sent, and an edit has since taken it out of the table.
	supersededDigest        // The row is now recorded under a key of other columns.
	lowestRowDigest
)

func (h *rowHasher) computeDigest(row query.Row) uint64 {
	h.buffer = appendKey(h.buffer[:h.headerSize], row)
	return max(xxhash.Sum64(h.buffer), lowestRowDigest)
}
