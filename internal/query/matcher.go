package query

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5"

	"sluice/internal/store"
	"sluice/internal/table"
)

// Matcher returns a test of rows in memory that agrees with q.Where in SQL, or nil
// if only the database can tell. The filters must be known to fit t.
func (q Query) Matcher(ctx context.Context, s *store.Snapshot, t *store.Served) (func(Row) bool, error) {
	var st statement
	var casts []string
	var tests []rowTest
	for _, f := range q.Where {
		if f.Match != (Match{}) || f.Any != nil || f.Not {
			return nil, nil
		}
		test := rowTest{op: f.Op, values: make(Row, len(f.Values))}
		for _, name := range f.Columns {
			test.at = append(test.at, slices.Index(t.ColumnNames(), name))
		}
		c := t.Columns[test.at[0]]
		collated := c.Type == table.Text && c.Short
		if _, ordering := outcomes[f.Op]; f.Op != Eq && f.Op != Ne && (!ordering || collated) {
			return nil, nil
		}
		for _, text := range f.Values {
			value, _ := parseValue(c, text)
			casts = append(casts, st.parameter(table.Column{Type: c.Type}, pgx.TextFormatCode, []byte(value)))
		}
		tests = append(tests, test)
	}
	if len(casts) > 0 { // The database reads the values, so that they mean what they do in SQL.
		st.sql = "select " + list(casts)
		result := st.exec(ctx, s).Read()
		if result.Err != nil {
			return nil, result.Err
		}
		values := result.Rows[0]
		for _, test := range tests {
			values = values[copy(test.values, values):]
		}
	}
	return func(row Row) bool {
		for i := range tests {
			if !tests[i].holds(t.Columns, row) {
				return false
			}
		}
		return true
	}, nil
}

// outcomes has the results of a comparison for which each operator holds.
var outcomes = map[Op][2]int{Gt: {1, 1}, Gte: {0, 1}, Lt: {-1, -1}, Lte: {-1, 0}}

// A rowTest is a Filter with its columns' places, and values in binary form.
type rowTest struct {
	at     []int
	op     Op
	values Row
}

func (t *rowTest) holds(columns []table.Column, row Row) bool {
	if t.op == Eq || t.op == Ne {
		return slices.ContainsFunc(t.at, func(at int) bool { return t.finds(&columns[at], row[at]) }) == (t.op == Eq)
	}
	value, wanted := row[t.at[0]], outcomes[t.op]
	return value != nil && !slices.ContainsFunc(t.values, func(bound []byte) bool {
		return !slices.Contains(wanted[:], compareValues(columns[t.at[0]].Type, value, bound))
	})
}

// finds reports whether value, or an element of it, is among the test's.
func (t *rowTest) finds(c *table.Column, value []byte) bool {
	among := func(value []byte) bool {
		return value != nil && slices.ContainsFunc(t.values, func(other []byte) bool { return compareValues(c.Type, value, other) == 0 })
	}
	if !c.Array || value == nil {
		return among(value)
	}
	const header, dimension = 12, 8
	for rest := value[header+dimension*binary.BigEndian.Uint32(value):]; len(rest) > 0; {
		if value, rest = table.NextValue(rest); among(value) {
			return true
		}
	}
	return false
}

func compareValues(t table.Type, a, b []byte) int {
	switch t {
	case table.Integer, table.Number, table.Bigint, table.Time:
		return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
	case table.Numeric:
		return compareNumerics(a, b)
	}
	return bytes.Compare(a, b)
}

// compareNumerics rests on the form that appendNumeric reads, in which no digit at either end is zero.
func compareNumerics(a, b []byte) int {
	sign := numericSign(a)
	if other := numericSign(b); sign != other || sign != 1 && sign != -1 {
		return cmp.Compare(sign, other)
	}
	return sign * cmp.Or(compareValues(table.Integer, a[2:4], b[2:4]), bytes.Compare(a[8:], b[8:]))
}

// numericSign goes beyond one for the infinities, and further for NaN, which is the greatest.
func numericSign(value []byte) int {
	switch value[4] {
	case 0xf0:
		return -2
	case 0x40:
		return -1
	case 0xd0:
		return 2
	case 0xc0:
		return 3
	}
	return min(1, len(value)-8)
}
