package handler

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"sluice/internal/table"
)

// A B-tree entry has about 2,700 bytes, for an index's columns and then the key.
const (
	maxKeyBytes   = 1024
	maxIndexBytes = 1400
)

// A layout is a table's description, and how its rows are encoded: chain_id, the
// key's parts, the other parts, and the position.
type layout struct {
	*table.Table
	shape    shape
	handler  *Handler // nil if the declaration is faulty
	index    int      // among the handler's tables
	isList   bool
	writers  []writer // by part
	readers  []reader
	keyParts int
}

var position = []table.Column{{Name: "block_number", Type: table.Number}, {Name: "log_index", Type: table.Number}}

// declare makes a list if key is nil.
func (h *Handler) declare(name string, row, key reflect.Type, options []Option) *layout {
	h.checkName(name)
	if name == h.eventsTable() || slices.ContainsFunc(h.tables, func(other *layout) bool { return other.Name == name }) {
		h.fault("it has two tables named %s", name)
	}
	l := &layout{shape: shape{Type: row}, index: len(h.tables), isList: key == nil, Table: &table.Table{
		Name: name, Comment: "kept by the handler " + h.name, Columns: []table.Column{{Name: "chain_id", Type: table.Number}},
	}}
	if err := l.describe(key, options); err != nil {
		h.fault("table %s: %w", name, err)
		return l
	}
	l.handler, h.tables = h, append(h.tables, l)
	return l
}

func (l *layout) describe(key reflect.Type, options []Option) (err error) {
	row := l.shape.Type
	if !isRecord(row) || row.NumField() == 0 {
		return fmt.Errorf("%s must be a struct with at least one field", row)
	}
	if key != nil && row.Field(0).Type != key {
		return fmt.Errorf("the first field of %s must be its key, a %s", row, key)
	}
	if l.shape.parts, err = partsOfRow(row); err != nil {
		return err
	}
	for _, p := range l.shape.parts {
		if err := l.addColumn(p); err != nil {
			return fmt.Errorf("the field %s: %w", p.Name, err)
		}
	}
	if l.keyParts == 0 {
		return fmt.Errorf("the first field of %s is its key, and cannot be empty; for one row, use a bool", row)
	}
	names := l.ColumnNames()[1 : 1+l.keyParts]
	l.Columns, l.Key = append(l.Columns, position...), append([]string{"chain_id", "block_number", "log_index"}, names...)
	if !l.isList {
		l.Unique, l.Indexes = append(slices.Clone(names), "chain_id"), []table.Index{{Columns: l.Key}}
	}
	own := len(l.Indexes)
	for _, option := range options {
		option(l.Table)
	}
	for i := range l.Indexes[own:] {
		err = cmp.Or(err, l.settleIndex(&l.Indexes[own+i]))
	}
	if l.Route != "" {
		err = cmp.Or(err, table.CheckRoute(l.Route))
	}
	return err
}

// partsOfRow opens up a key that is a struct, embedded or not.
func partsOfRow(row reflect.Type) ([]part, error) {
	parts, err := partsOf(row)
	if first := row.Field(0).Type; err == nil && isRecord(first) {
		key, err := partsOf(first, 0)
		return append(key, slices.DeleteFunc(parts, func(p part) bool { return p.Index[0] == 0 })...), err
	}
	return parts, err
}

func (l *layout) addColumn(p part) error {
	if err := checkStorable(p.Type); err != nil {
		return err
	}
	c, write := writerOf(p.Type)
	c.Name = p.column
	_, taken := l.Column(c.Name)
	switch inKey := p.Index[0] == 0; {
	case p.option != "" && (p.option != "number" || c.Type != table.Bigint && c.Type != table.Number):
		return errors.New(`a tag's only option is "number", for an int or an int64`)
	case taken || c.Name == "block_number" || c.Name == "log_index" || !validName.MatchString(c.Name):
		return fmt.Errorf("the column name %q is taken or is not in snake case; tag the field with another", c.Name)
	case inKey && (c.Nullable || c.Array || c.Type == table.JSON):
		return fmt.Errorf("a %s cannot be in the first field, which is the key", p.Type)
	case inKey:
		l.keyParts, c.Short = l.keyParts+1, !c.Bounded()
	}
	if p.option == "number" {
		c.Type = table.Number
	}
	l.Columns, l.writers, l.readers = append(l.Columns, c), append(l.writers, write), append(l.readers, readerOf(p.Type, c))
	return nil
}

// settleIndex checks an index, and makes one on a column of any size a hash index.
func (l *layout) settleIndex(index *table.Index) error {
	size := 0
	for i, name := range index.Columns {
		c, ok := l.Column(name)
		switch {
		case !ok || slices.Contains(index.Columns[:i], name):
			return fmt.Errorf("the index on %q must name each column once, from among %q", index.Columns, l.ColumnNames())
		case !c.Bounded() && len(index.Columns) > 1:
			return fmt.Errorf("%s can be of any size, so it needs an index of its own", name)
		case c.Type == table.Numeric:
			c.Size = maxNumberBits / 6
		}
		index.Ordered, size = index.Ordered && c.Bounded(), size+max(c.Size, 8)
	}
	if size == 0 || size > maxIndexBytes {
		return fmt.Errorf("the index on %q must have a column, and at most %d bytes", index.Columns, maxIndexBytes)
	}
	return nil
}

// encodeKey adds the slot's key to rows. No row has a key that is not ok: one
// that is too long, or whose text would be stored as another key's.
func (l *layout) encodeKey(rows *table.Rows, s *slot) (key []byte, ok bool) {
	start := len(rows.Encoded())
	for i, v := range s.parts[:l.keyParts] {
		if v.Kind() == reflect.String && !isStorable(v.String()) {
			return nil, false
		}
		l.writers[i](rows, v)
	}
	key = rows.Encoded()[start:]
	return key, len(key) <= maxKeyBytes+4*l.keyParts
}

// encode returns bytes that last until the context next encodes anything.
func (l *layout) encode(ctx *Context, s *slot) (key, row []byte) {
	rows := ctx.scratch()
	rows.Table = l.Table
	rows.Begin()
	rows.Int64(ctx.ChainID)
	key, ok := l.encodeKey(rows, s)
	if !ok {
		panic(fmt.Errorf("the first field of %s is its key, and must be at most %d bytes, with text in UTF-8 and no NUL; use a hash of it", l.Name, maxKeyBytes))
	}
	for i := l.keyParts; i < len(s.parts); i++ {
		l.writers[i](rows, s.parts[i])
	}
	rows.Int64(ctx.Block)
	rows.Int64(ctx.LogIndex)
	return key, rows.Encoded()
}

// keyOffset is where the key starts in a row: after the count of columns, and chain_id.
const keyOffset = 2 + 4 + 8

func (l *layout) keyOf(row []byte) []byte {
	rest := row[keyOffset:]
	for range l.keyParts {
		_, rest = table.NextValue(rest)
	}
	return row[keyOffset : len(row)-len(rest)]
}

// decode fills a slot in which at most the key is set.
func (l *layout) decode(s *slot, row []byte) {
	rest := row[keyOffset:]
	for i, read := range l.readers {
		var value []byte
		value, rest = table.NextValue(rest)
		read(s.parts[i], value)
	}
}
