package table

import (
	"bytes"
	"encoding/json"
	"hash/maphash"
	"slices"
)

// Digest summarises the rows of one block, in any order.
type Digest struct {
	RowCount int
	hashSum  uint64
}

// Digests has a Digest for each block with rows, so that stored rows can be compared
// with those of a response. Only digests made by one process are comparable.
type Digests map[int64]Digest

var digestSeed = maphash.MakeSeed()

// Add includes rows of t, in the form of Rows.Encoded, without their ignoredColumns.
func (d Digests) Add(t *Table, encoded []byte, ignoredColumns []string) {
	blockIndex := slices.Index(t.ColumnNames(), t.BlockColumn())
	isVerbatim := !slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Type == JSON || slices.Contains(ignoredColumns, c.Name) })
	for row := range Split(encoded) {
		values := row[2:]
		var blockValue []byte
		for range blockIndex + 1 {
			blockValue, values = NextValue(values)
		}
		block := ReadInt(Number, blockValue)
		digest := d[block]
		digest.RowCount++
		if isVerbatim {
			digest.hashSum += maphash.Bytes(digestSeed, row)
		} else {
			digest.hashSum += hashColumns(t.Columns, row[2:], ignoredColumns)
		}
		d[block] = digest
	}
}

func hashColumns(columns []Column, values []byte, ignoredColumns []string) uint64 {
	var hash maphash.Hash
	hash.SetSeed(digestSeed)
	for _, column := range columns {
		var value []byte
		value, values = NextValue(values)
		if slices.Contains(ignoredColumns, column.Name) {
			continue
		}
		maphash.WriteComparable(&hash, value == nil)
		if column.Type == JSON && value != nil {
			value = canonicalJSON(value[1:])
		}
		maphash.WriteComparable(&hash, len(value))
		hash.Write(value)
	}
	return hash.Sum64()
}

// Differing lists the blocks in which two sets of rows differ.
func (d Digests) Differing(other Digests) []int64 {
	var blocks []int64
	for _, side := range []Digests{d, other} {
		for block := range side {
			if d[block] != other[block] {
				blocks = append(blocks, block)
			}
		}
	}
	slices.Sort(blocks)
	return slices.Compact(blocks)
}

// canonicalJSON undoes the freedom that jsonb takes with spaces and key order.
func canonicalJSON(document []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return document
	}
	canonical, _ := json.Marshal(value) // what was decoded can be encoded
	return canonical
}
