package export

import (
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"sluice/internal/query"
	"sluice/internal/store"
	"sluice/internal/table"
)

// A row group is held in memory until it has about this many bytes, before compression.
const rowGroupBytes = 32 << 20

// Definition levels say how much of a value is there.
const (
	levelNull    = 0
	levelValue   = 1 // or an empty list
	levelInList  = 2 // an element that is null
	levelElement = 3
)

type parquetFile struct {
	writer  *parquet.GenericWriter[any]
	columns []parquetColumn
	held    int // bytes

	// Both are reused from one cell to the next.
	values []parquet.Value
	text   []byte
}

type parquetColumn struct {
	table.Column // of an element, in a list
	list         bool
}

func startParquet(out io.Writer, t *store.Served) encoder {
	f, root := &parquetFile{}, orderedGroup{parquet.Group{}, t.ColumnNames()}
	for _, c := range t.Columns {
		// SQL can give an array more dimensions in one row than in the next, which only JSON can hold.
		list := c.Array && !t.Derived()
		c.Array = c.Array && !list
		node := parquet.Optional(parquetType(&c))
		if list {
			node = parquet.Optional(parquet.List(node))
		}
		root.Group[c.Name], f.columns = node, append(f.columns, parquetColumn{c, list})
	}
	// These are what every reader knows.
	f.writer = parquet.NewGenericWriter[any](out, parquet.NewSchema(t.Name, root),
		parquet.Compression(&parquet.Snappy), parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageVersion(1))
	return f
}

// An orderedGroup keeps the table's order, where a Group sorts by name.
type orderedGroup struct {
	parquet.Group
	names []string
}

func (g orderedGroup) Fields() []parquet.Field {
	return slices.SortedFunc(slices.Values(g.Group.Fields()), func(a, b parquet.Field) int {
		return slices.Index(g.names, a.Name()) - slices.Index(g.names, b.Name())
	})
}

func parquetType(c *table.Column) parquet.Node {
	if isJSON(c) {
		return parquet.JSON()
	}
	switch c.Type {
	case table.Boolean:
		return parquet.Leaf(parquet.BooleanType)
	case table.Integer:
		return parquet.Int(32)
	case table.Number, table.Bigint:
		return parquet.Int(64)
	case table.Time:
		return parquet.Timestamp(parquet.Microsecond)
	case table.Bytes:
		return parquet.Leaf(parquet.ByteArrayType)
	}
	return parquet.String() // Numeric too: readers' widest decimal has 76 digits, and a uint256 has 78.
}

func (f *parquetFile) add(row query.Row) error {
	for i, column := range f.writer.ColumnWriters() {
		f.values, f.text = f.values[:0], f.text[:0]
		switch c := &f.columns[i]; {
		case row[i] == nil:
			f.values = append(f.values, parquet.NullValue().Level(0, levelNull, i))
		case c.list:
			f.addList(&c.Column, table.Elements(row[i]), i)
		default:
			f.values = append(f.values, f.value(&c.Column, row[i]).Level(0, levelValue, i))
		}
		if _, err := column.WriteRowValues(f.values); err != nil {
			return err
		}
		f.held += 4 + max(len(row[i]), len(f.text))
	}
	if f.held < rowGroupBytes {
		return nil
	}
	f.held = 0
	return f.writer.Flush()
}

func (f *parquetFile) addList(c *table.Column, elements []byte, column int) {
	if len(elements) == 0 {
		f.values = append(f.values, parquet.NullValue().Level(0, levelValue, column))
	}
	for repetition := 0; len(elements) > 0; repetition = 1 {
		var element []byte
		if element, elements = table.NextValue(elements); element == nil {
			f.values = append(f.values, parquet.NullValue().Level(repetition, levelInList, column))
		} else {
			f.values = append(f.values, f.value(c, element).Level(repetition, levelElement, column))
		}
	}
}

func (f *parquetFile) value(c *table.Column, value []byte) parquet.Value {
	if isJSON(c) || c.Type == table.Numeric {
		start := len(f.text)
		f.text = query.AppendPlain(f.text, c, value)
		return parquet.ByteArrayValue(f.text[start:])
	}
	switch c.Type {
	case table.Boolean:
		return parquet.BooleanValue(value[0] != 0)
	case table.Integer:
		return parquet.Int32Value(int32(binary.BigEndian.Uint32(value)))
	case table.Number, table.Bigint:
		return parquet.Int64Value(int64(binary.BigEndian.Uint64(value)))
	case table.Time:
		return parquet.Int64Value(unixMicros(int64(binary.BigEndian.Uint64(value))))
	}
	return parquet.ByteArrayValue(value)
}

// unixMicros moves a time from PostgreSQL's epoch. The infinities become the furthest times either way.
func unixMicros(since2000 int64) int64 {
	const year2000 = 946_684_800_000_000
	if since2000 == math.MinInt64 {
		return -math.MaxInt64
	}
	return min(since2000, math.MaxInt64-year2000) + year2000
}

func (f *parquetFile) finish() error { return f.writer.Close() }
