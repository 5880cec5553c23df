package handler

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"time"

	"github.com/holiman/uint256"

	"sluice/internal/table"
)

// A value that PostgreSQL would refuse fails its event. In a commit, it would hold up the chain.
const (
	maxNumberBits = 2048
	firstSecond   = -62_135_596_800 // of the year 1
	lastSecond    = 253_402_300_799 // of the year 9999
)

func secondsOf(v reflect.Value) int64 {
	seconds := as[time.Time](v).Unix()
	if seconds < firstSecond || seconds > lastSecond {
		panic(fmt.Errorf("a time must be in the years 1 to 9999, which Unix time %d is not; store it as a number", seconds))
	}
	return seconds
}

func writeBig(rows *table.Rows, v reflect.Value) {
	n := as[big.Int](v)
	if n.BitLen() > maxNumberBits {
		panic(fmt.Errorf("a number may have %d bits, and this one has %d", maxNumberBits, n.BitLen()))
	}
	rows.Big(n)
}

// A writer adds a Go value to the open row.
type writer func(*table.Rows, reflect.Value)

// writerOf returns the column that holds values of t, and how to write one.
// t must have passed checkStorable.
func writerOf(t reflect.Type) (table.Column, writer) {
	column := func(kind table.Type) table.Column { return table.Column{Type: kind} }
	switch class := classOf(t); {
	case class == pointer:
		return pointerWriter(t)
	case class == bigInteger:
		return column(table.Numeric), writeBig
	case class == instant:
		return column(table.Time), func(rows *table.Rows, v reflect.Value) { rows.Time(secondsOf(v)) }
	case class == boolean:
		return column(table.Boolean), func(rows *table.Rows, v reflect.Value) { rows.Bool(v.Bool()) }
	case class == text:
		return column(table.Text), func(rows *table.Rows, v reflect.Value) { rows.Text([]byte(v.String())) }
	case class == byteArray:
		return table.Column{Type: table.Bytes, Size: t.Len()}, func(rows *table.Rows, v reflect.Value) { rows.Bytes(v.Bytes()) }
	case class == byteSlice:
		return column(table.Bytes), func(rows *table.Rows, v reflect.Value) { rows.Bytes(v.Bytes()) }
	case class == signed && t.Bits() <= 32:
		return column(table.Integer), func(rows *table.Rows, v reflect.Value) { rows.Int32(int32(v.Int())) }
	case class == signed:
		return column(table.Bigint), func(rows *table.Rows, v reflect.Value) { rows.Int64(v.Int()) }
	case class == unsigned && t.Bits() < 32:
		return column(table.Integer), func(rows *table.Rows, v reflect.Value) { rows.Int32(int32(v.Uint())) }
	case class == unsigned && t.Bits() == 32:
		return column(table.Number), func(rows *table.Rows, v reflect.Value) { rows.Int64(int64(v.Uint())) }
	case class == unsigned:
		return column(table.Numeric), func(rows *table.Rows, v reflect.Value) { rows.Numeric(uint256.NewInt(v.Uint()), false) }
	case t.Kind() == reflect.Slice && isScalar(t.Elem()):
		return arrayWriter(t)
	}
	return column(table.JSON), documentOf(t).write
}

func isScalar(t reflect.Type) bool {
	class := classOf(pointee(t))
	return class != compound && class != instant
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func pointerWriter(t reflect.Type) (table.Column, writer) {
	c, write := writerOf(t.Elem())
	c.Nullable = true
	return c, func(rows *table.Rows, v reflect.Value) {
		if v.IsNil() {
			rows.Null()
		} else {
			write(rows, v.Elem())
		}
	}
}

func arrayWriter(t reflect.Type) (table.Column, writer) {
	c, write := writerOf(t.Elem())
	c.Array, c.Nullable = true, false
	return c, func(rows *table.Rows, v reflect.Value) {
		mark := rows.BeginArray(c.Type, v.Len())
		for i := range v.Len() {
			write(rows, v.Index(i))
		}
		rows.EndArray(mark)
	}
}

// checkStorable refuses a type whose values would not come back as they were put.
func checkStorable(t reflect.Type, within ...reflect.Type) error {
	if slices.Contains(within, t) {
		return fmt.Errorf("a %s can contain itself", t)
	}
	within = append(within, t)
	switch kind := t.Kind(); {
	case kind == reflect.Pointer && t.Elem().Kind() == reflect.Pointer:
	case kind == reflect.Map && (classOf(t.Key()) == compound || classOf(t.Key()) == pointer):
	case t == reflect.TypeFor[uint256.Int]():
		return errors.New("use a big.Int for a uint256")
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
		return checkStorable(t.Elem(), within...)
	case isRecord(t):
		parts, err := partsOf(t)
		for _, p := range parts {
			err = cmp.Or(err, checkStorable(p.Type, within...))
		}
		return err
	case classOf(t) != compound, kind == reflect.Float32, kind == reflect.Float64:
		return nil
	}
	return fmt.Errorf("a %s cannot be stored", t)
}

// A reader sets a zero Go value from one of a column's, which is nil for a null.
// It keeps no part of the bytes.
type reader func(reflect.Value, []byte)

// readerOf returns how to read values of c into a t, or nil if they do not go.
func readerOf(t reflect.Type, c table.Column) reader {
	whole := c.Type == table.Integer || c.Type == table.Number || c.Type == table.Bigint || c.Type == table.Numeric
	switch class := classOf(t); {
	case class == pointer:
		return pointerReader(t, c)
	case c.Array:
		return arrayReader(t, c)
	case c.Type == table.JSON:
		return documentOf(t).read
	case c.Type == table.Time && class == instant:
		return func(v reflect.Value, value []byte) { *as[time.Time](v) = table.ReadTime(value) }
	case c.Type == table.Boolean && class == boolean:
		return func(v reflect.Value, value []byte) { v.SetBool(value[0] != 0) }
	case c.Type == table.Text && class == text:
		return func(v reflect.Value, value []byte) { v.SetString(string(value)) }
	case c.Type == table.Bytes && class == byteArray && t.Len() == c.Size:
		return func(v reflect.Value, value []byte) { copy(v.Bytes(), value) }
	case c.Type == table.Bytes && class == byteSlice:
		return func(v reflect.Value, value []byte) { v.SetBytes(append([]byte(nil), value...)) }
	case whole && class == bigInteger:
		return func(v reflect.Value, value []byte) { table.ReadBig(as[big.Int](v), c.Type, value) }
	case whole && class == signed:
		return func(v reflect.Value, value []byte) { v.SetInt(table.ReadInt(c.Type, value)) }
	case whole && class == unsigned:
		return func(v reflect.Value, value []byte) { v.SetUint(uint64(table.ReadInt(c.Type, value))) }
	}
	return nil
}

func pointerReader(t reflect.Type, c table.Column) reader {
	element := t.Elem()
	read := readerOf(element, c)
	if read == nil {
		return nil
	}
	return func(v reflect.Value, value []byte) {
		if value != nil {
			v.Set(reflect.New(element))
			read(v.Elem(), value)
		}
	}
}

func arrayReader(t reflect.Type, c table.Column) reader {
	var read reader
	if c.Array = false; t.Kind() == reflect.Slice {
		read = readerOf(t.Elem(), c)
	}
	if read == nil {
		return nil
	}
	return func(v reflect.Value, value []byte) {
		for i, elements := 0, table.Elements(value); len(elements) > 0; i++ {
			value, elements = table.NextValue(elements)
			v.Grow(1)
			v.SetLen(i + 1)
			read(v.Index(i), value)
		}
	}
}
