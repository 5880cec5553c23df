package query

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-faster/jx"

	"sluice/internal/table"
)

// Row holds a value for each column of its table, in PostgreSQL's binary form.
// A null is nil.
type Row [][]byte

// Int64 reads the Number or Bigint in a column.
func (r Row) Int64(column int) int64 { return int64(binary.BigEndian.Uint64(r[column])) }

func (r Row) size() (bytes int) {
	for _, value := range r {
		bytes += len(value)
	}
	return bytes
}

func (r Row) clone() Row {
	copied, all := slices.Clone(r), make([]byte, 0, r.size())
	for i, value := range r {
		if value != nil {
			all = append(all, value...)
			copied[i] = slices.Clip(all[len(all)-len(value):])
		}
	}
	return copied
}

// Renderer writes rows of one table as JSON.
type Renderer struct {
	columns []table.Column
	keys    [][]byte // each with what comes before and after it
}

// NewRenderer prepares to write rows of t.
func NewRenderer(t *table.Table) *Renderer {
	r := &Renderer{columns: t.Columns}
	before := byte('{')
	for _, c := range t.Columns {
		r.keys = append(r.keys, append(appendString([]byte{before}, []byte(c.Name)), ':'))
		before = ','
	}
	return r
}

// Append adds row to dst as an object.
func (r *Renderer) Append(dst []byte, row Row) []byte {
	for i, value := range row {
		dst = AppendJSON(append(dst, r.keys[i]...), &r.columns[i], value)
	}
	return append(dst, '}')
}

// AppendJSON adds one value of a column to dst.
func AppendJSON(dst []byte, c *table.Column, value []byte) []byte {
	if c.Array && value != nil {
		return appendArray(dst, c.Type, value)
	}
	return appendValue(dst, c.Type, value)
}

func appendValue(dst []byte, t table.Type, value []byte) []byte {
	if value == nil {
		return append(dst, "null"...)
	}
	switch t {
	case table.Boolean:
		return strconv.AppendBool(dst, value[0] != 0)
	case table.Integer:
		return strconv.AppendInt(dst, int64(int32(binary.BigEndian.Uint32(value))), 10)
	case table.Number:
		return strconv.AppendInt(dst, int64(binary.BigEndian.Uint64(value)), 10)
	case table.Text:
		return appendString(dst, value)
	case table.JSON:
		return append(dst, value[1:]...) // after the format's version
	case table.Bigint:
		dst = strconv.AppendInt(append(dst, '"'), int64(binary.BigEndian.Uint64(value)), 10)
	case table.Numeric:
		dst = appendNumeric(append(dst, '"'), value)
	case table.Bytes:
		dst = hex.AppendEncode(append(dst, `"0x`...), value)
	case table.Time:
		dst = appendTime(append(dst, '"'), int64(binary.BigEndian.Uint64(value)))
	}
	return append(dst, '"')
}

var postgresEpoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Unix()

func appendTime(dst []byte, micros int64) []byte {
	switch micros {
	case math.MaxInt64:
		return append(dst, "infinity"...)
	case math.MinInt64:
		return append(dst, "-infinity"...)
	}
	return time.Unix(postgresEpoch+micros/1e6, micros%1e6*1e3).UTC().AppendFormat(dst, time.RFC3339Nano)
}

func appendString(dst, text []byte) []byte {
	w := jx.GetWriter() // One of our own would escape to the heap.
	w.Buf = dst
	w.ByteStrEscape(text)
	dst, w.Buf = w.Buf, nil
	jx.PutWriter(w)
	return dst
}

// appendArray reads a header, a length and a first subscript for each dimension,
// and then the elements. An empty array has no dimension.
func appendArray(dst []byte, element table.Type, value []byte) []byte {
	const header = 12 // dimensions, flags, type
	start := header + 8*binary.BigEndian.Uint32(value)
	if start == header {
		return append(dst, "[]"...)
	}
	dst, _ = appendDimension(dst, element, value[header:start], value[start:])
	return dst
}

func appendDimension(dst []byte, element table.Type, dimensions, items []byte) (_, rest []byte) {
	if len(dimensions) == 0 {
		var item []byte
		if size := int32(binary.BigEndian.Uint32(items)); size >= 0 {
			item = items[4 : 4+size]
		}
		return appendValue(dst, element, item), items[4+len(item):]
	}
	before := byte('[')
	for range binary.BigEndian.Uint32(dimensions) {
		dst, items = appendDimension(append(dst, before), element, dimensions[8:], items)
		before = ','
	}
	return append(dst, ']'), items
}

// appendNumeric reads digits in base 10,000. The first is worth 10,000^weight,
// and zeros at the end are left out.
func appendNumeric(dst, value []byte) []byte {
	const negative, nan, infinity, minusInfinity = 0x4000, 0xc000, 0xd000, 0xf000
	word := func(i int) int { return int(int16(binary.BigEndian.Uint16(value[2*i:]))) }
	count, weight, sign, scale := word(0), word(1), word(2), word(3)
	digit := func(i int) int {
		if i < 0 || i >= count {
			return 0
		}
		return word(4 + i)
	}
	switch uint16(sign) {
	case nan:
		return append(dst, "NaN"...)
	case infinity:
		return append(dst, "Infinity"...)
	case minusInfinity:
		return append(dst, "-Infinity"...)
	case negative:
		dst = append(dst, '-')
	}
	dst = strconv.AppendInt(dst, int64(digit(min(weight, 0))), 10)
	for i := 1; i <= weight; i++ {
		dst = appendFour(dst, digit(i))
	}
	if scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	end := len(dst) + scale
	for i := weight + 1; len(dst) < end; i++ {
		dst = appendFour(dst, digit(i))
	}
	return dst[:end]
}

func appendFour(dst []byte, n int) []byte {
	return append(dst, byte('0'+n/1000), byte('0'+n/100%10), byte('0'+n/10%10), byte('0'+n%10))
}
