package handler

import (
	"reflect"
	"unsafe"

	"sluice/internal/table"
)

// Table holds one row R for each key K.
//
// R is a struct whose first field is its key, of type K. A key that is itself a
// struct has a column for each field. The table also has the columns chain_id,
// and block_number and log_index for each row's last change.
type Table[K comparable, R any] struct{ layout *layout }

// NewTable declares a table of the handler.
func NewTable[K comparable, R any](h *Handler, name string, options ...Option) *Table[K, R] {
	return &Table[K, R]{h.declare(name, reflect.TypeFor[R](), reflect.TypeFor[K](), options)}
}

// Get returns a copy of the row with this key. If there is none, it returns a row
// that has only its key set, and false.
func (t *Table[K, R]) Get(ctx *Context, key K) (row R, found bool) {
	slot := ctx.pass.slotOf(t.layout)
	keyed := t.keyed(slot, key)
	var encoded []byte
	if encodedKey, ok := t.layout.encodeKey(ctx.scratch(), slot); ok {
		encoded = ctx.pass.get(t.layout, keyFrom(encodedKey))
	}
	if encoded != nil {
		t.layout.decode(slot, encoded)
	}
	return *keyed, encoded != nil
}

// Put stores row, in place of any with its key.
func (t *Table[K, R]) Put(ctx *Context, row R) {
	slot := ctx.pass.slotOf(t.layout)
	*slot.pointer.(*R) = row
	key, encoded := t.layout.encode(ctx, slot)
	ctx.pass.put(t.layout, keyFrom(key), encoded)
}

// Delete removes the row with this key, if there is one.
func (t *Table[K, R]) Delete(ctx *Context, key K) {
	slot := ctx.pass.slotOf(t.layout)
	t.keyed(slot, key)
	if encodedKey, ok := t.layout.encodeKey(ctx.scratch(), slot); ok {
		ctx.pass.put(t.layout, keyFrom(encodedKey), nil)
	}
}

func (t *Table[K, R]) keyed(s *slot, key K) *R {
	row := emptied[R](s)
	*(*K)(unsafe.Pointer(row)) = key //nolint:gosec // declare has checked that a K is its first field.
	return row
}

// List holds rows that are only ever added, such as a history. It is cheaper
// than a Table, and the handler cannot read it. An event can add one row for
// each value of R's first field.
type List[R any] struct{ layout *layout }

// NewList declares a list of the handler.
func NewList[R any](h *Handler, name string, options ...Option) *List[R] {
	return &List[R]{h.declare(name, reflect.TypeFor[R](), nil, options)}
}

// Append adds row at the event's position, unless the event has added one with the same first field.
func (l *List[R]) Append(ctx *Context, row R) {
	slot := ctx.pass.slotOf(l.layout)
	if ctx.pass.guessed() { // It will be run again.
		return
	}
	*slot.pointer.(*R) = row
	key, encoded := l.layout.encode(ctx, slot)
	ctx.pass.append(l.layout, key, encoded)
}

// Option is a setting of a table or a list.
type Option func(*table.Table)

// Index adds an index on columns, which gives the rows with equal values in chain order.
func Index(columns ...string) Option {
	return func(t *table.Table) { t.Indexes = append(t.Indexes, table.Index{Columns: columns, Ordered: true}) }
}

// Route serves the table under a path of its own too.
func Route(path string) Option { return func(t *table.Table) { t.Route = path } }
