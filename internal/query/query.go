// Package query reads pages of any described table, and knows nothing of HTTP.
//
// Paging is by keyset: a walk gives each row once, whatever ties and nulls its
// order has, and its last page costs what its first does. A walk that a reorg
// has undercut ends with ErrStale and never mixes two branches.
package query

import (
	"errors"
	"fmt"
	"slices"

	"sluice/internal/spelling"
	"sluice/internal/table"
)

// The errors that are the asker's. Their whole message is fit to show.
var (
	ErrInvalid = errors.New("invalid query")
	ErrStale   = errors.New("stale cursor")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Query asks for one page. Its names and values may be anything a user typed.
type Query struct {
	Where     []Filter // all must hold
	Chain     string   // a name or an id; empty for all
	Finalized bool     // only rows that are final and checked
	Order     string   // a column; empty for chain order, or else ascending by the key
	Ascending bool
	Limit     int // positive
	Cursor    string
	Count     bool
}

// Filter compares columns with values. Eq holds if any of the columns has any of
// the values; the other operators take one column, and must hold for each value.
// For an array, Eq and Ne ask whether it has the value as an element.
type Filter struct {
	Columns []string
	Op      Op
	Values  []string

	Match Match      // if set, in place of Op, and of one column
	Any   [][]Filter // if not nil, in place of all the above: every filter of some member must hold
	Not   bool       // picks exactly the other rows, those with nulls too
}

// Op is a comparison. Only Ne holds for a null.
type Op string

// The operators.
const (
	Eq  Op = "eq"
	Ne  Op = "ne"
	Gt  Op = "gt"
	Gte Op = "gte"
	Lt  Op = "lt"
	Lte Op = "lte"
)

var comparisons = map[Op]string{Gt: ">", Gte: ">=", Lt: "<", Lte: "<="}

// Ops lists the operators that a column takes.
func Ops(c table.Column) []Op {
	switch {
	case c.Type == table.JSON:
		return nil
	case c.Array:
		return []Op{Eq, Ne}
	}
	return []Op{Eq, Ne, Gt, Gte, Lt, Lte}
}

// MaxValues bounds the comparisons of a query: each value, times its columns.
const MaxValues = 500

// A condition is a Filter that fits its table, with values as PostgreSQL reads them.
type condition struct {
	columns []table.Column
	op      Op
	values  []string
	parent  string // in place of values: a parent's, in SQL
	match   Match
	any     [][]condition
	not     bool
}

// comparisonsIn counts a filter without values as one.
func comparisonsIn(filters []Filter) (total int) {
	for _, f := range filters {
		within := len(f.Columns) * len(f.Values)
		for _, member := range f.Any {
			within += max(1, comparisonsIn(member))
		}
		total += max(1, within)
	}
	return total
}

func compile(t *table.Table, filters []Filter) (conditions []condition, err error) {
	if comparisonsIn(filters) > MaxValues {
		return nil, invalid("the filters have more than %d values in all; split them over several requests", MaxValues)
	}
	conditions = make([]condition, len(filters))
	for i, f := range filters {
		switch {
		case f.Any != nil:
			conditions[i], err = compileAny(t, f.Any)
		case f.Match != (Match{}):
			conditions[i], err = f.compileMatch(t)
		default:
			conditions[i], err = f.compile(t)
		}
		if err != nil {
			return nil, err
		}
		conditions[i].not = f.Not
	}
	return conditions, nil
}

func (f Filter) compile(t *table.Table) (c condition, err error) {
	c.op = f.Op
	if len(f.Columns) == 0 || len(f.Values) == 0 {
		return c, invalid("a filter needs a column and a value")
	}
	for _, name := range f.Columns {
		column, err := findColumn(t, name)
		if err != nil {
			return c, err
		}
		c.columns = append(c.columns, column)
		switch first, ops := c.columns[0], Ops(column); {
		case ops == nil:
			return c, invalid("column %q holds JSON, which cannot be filtered", name)
		case !slices.Contains(ops, f.Op):
			return c, invalid("column %q has no operator %.80q; use one of %s", name, f.Op, ops)
		case len(c.columns) > 1 && f.Op != Eq:
			return c, invalid("several columns take only the operator eq; give each a filter of its own")
		case column.Type != first.Type || column.Size != first.Size && min(column.Size, first.Size) > 0:
			return c, invalid("columns %q and %q have different types, so one value cannot match both", first.Name, name)
		}
	}
	leastStrict := slices.MinFunc(c.columns, func(a, b table.Column) int { return a.Size - b.Size })
	c.values, err = parseValues(leastStrict, f.Values, parseValue)
	return c, err
}

func parseValues(c table.Column, texts []string, parse func(table.Column, string) (value, want string)) ([]string, error) {
	values := make([]string, len(texts))
	for i, text := range texts {
		var want string
		if values[i], want = parse(c, text); want != "" {
			return nil, invalid("%.100q is no value for column %q; write %s", text, c.Name, want)
		}
	}
	return values, nil
}

func findColumn(t *table.Table, name string) (table.Column, error) {
	column, ok := t.Column(name)
	if !ok {
		return column, invalid("table %s has no column %.80q; %s", t.Name, name, Suggest(name, t.ColumnNames()))
	}
	return column, nil
}

// Suggest ends a message about an unknown name with its likely spelling, or else
// with all the names there are.
func Suggest(name string, known []string) string {
	if nearest := spelling.Nearest(name, known); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return fmt.Sprintf("the choices are %q", known)
}
