package handler

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/abi"
	"sluice/internal/table"
)

// A binding fills a Go value from the columns that the ABI decoder writes.
type binding struct {
	shape
	// params are those to decode. A string that is wanted as bytes has become
	// bytes, so that nothing in it is replaced.
	params  []abi.Param
	columns []boundColumn
}

type boundColumn struct {
	part int
	read reader // nil if no part wants the column
}

func columnsOf(params ...abi.Param) []table.Column {
	return (&abi.Event{Params: params}).Columns(func(string) bool { return false })
}

// bindFields matches the fields of a struct with params, by name.
func bindFields(t reflect.Type, params []abi.Param) (*binding, error) {
	if !isRecord(t) {
		return nil, fmt.Errorf("%s is not a struct", t)
	}
	parts, err := partsOf(t)
	if err != nil {
		return nil, err
	}
	names := (&table.Table{Columns: columnsOf(params...)}).ColumnNames()
	b := &binding{shape{t, parts}, slices.Clone(params), make([]boundColumn, len(params))}
	for part, p := range parts {
		i := slices.Index(names, abi.Snake(p.column))
		if i < 0 || b.columns[i].read != nil {
			return nil, fmt.Errorf("the field %s must be the only one that is named or tagged for one of %q", p.Name, names)
		}
		if err := b.bind(part, i); err != nil {
			return nil, fmt.Errorf("the field %s: %w", p.Name, err)
		}
	}
	return b, nil
}

// bindWhole matches all of a t with one parameter.
func bindWhole(t reflect.Type, p abi.Param) (*binding, error) {
	b := &binding{shape{t, []part{{Type: t}}}, []abi.Param{p}, make([]boundColumn, 1)}
	return b, b.bind(0, 0)
}

func (b *binding) bind(part, param int) error {
	t, p := b.parts[part].Type, &b.params[param]
	if err := checkStorable(t); err != nil {
		return err
	}
	switch spelt, class := p.Type.String(), classOf(pointee(t)); {
	case spelt == "string" && class == byteSlice:
		p.Type = abi.Bytes
	case spelt == "uint256" && class == byteArray && pointee(t).Len() == 32: // an id that is a hash
		p.Type = membersOf("(bytes32)")[0].Type
	}
	if err := checkHolds(t, *p); err != nil {
		return err
	}
	c := columnsOf(*p)[0]
	if c.Type == table.JSON {
		renamed, err := abi.ParseSignature("Tuple(" + inSnakeCase(p.Type.String()) + ")")
		if err != nil {
			return fmt.Errorf("give the members of %s other names: %w", p.Type, err)
		}
		p.Type = renamed.Params[0].Type
	}
	b.columns[param] = boundColumn{part, readerOf(t, c)}
	return nil
}

// inSnakeCase renames the members of a type's tuples, to be the keys of a document.
func inSnakeCase(abiType string) string {
	end := strings.LastIndex(abiType, ")") + 1
	if end == 0 {
		return abiType
	}
	members := membersOf(abiType[:end])
	var spelt []string
	for i, c := range columnsOf(members...) {
		spelt = append(spelt, inSnakeCase(members[i].Type.String())+" "+c.Name)
	}
	return "(" + strings.Join(spelt, ", ") + ")" + abiType[end:]
}

var (
	integerType = regexp.MustCompile(`^(u?)int(\d+)$`)
	arrayType   = regexp.MustCompile(`^(.*)\[\d*\]$`)
)

// checkHolds refuses a Go type that some value of p would not fit, since anyone
// may emit that value.
func checkHolds(t reflect.Type, p abi.Param) error {
	t, c, spelt := pointee(t), columnsOf(p)[0], p.Type.String()
	switch {
	case c.Type != table.JSON && !c.Array:
		if readerOf(t, c) != nil {
			return checkWidth(t, spelt)
		}
	case arrayType.MatchString(spelt):
		if t.Kind() == reflect.Slice && (c.Array || classOf(t) == compound) {
			return checkHolds(t.Elem(), membersOf("(" + arrayType.FindStringSubmatch(spelt)[1] + ")")[0])
		}
	case isRecord(t):
		return checkMembers(t, membersOf(spelt))
	}
	return fmt.Errorf("a %s cannot hold %s", t, c.Comment)
}

func membersOf(tuple string) []abi.Param {
	event, _ := abi.ParseSignature("Tuple" + tuple) // It is part of one that has been parsed.
	return event.Params
}

func checkMembers(t reflect.Type, members []abi.Param) error {
	names := (&table.Table{Columns: columnsOf(members...)}).ColumnNames()
	parts, err := partsOf(t)
	for _, p := range parts {
		i := slices.Index(names, p.column)
		if i < 0 {
			return fmt.Errorf("the field %s of %s must be named or tagged for one of %q", p.Name, t, names)
		}
		err = cmp.Or(err, checkHolds(p.Type, members[i]))
	}
	return err
}

func checkWidth(t reflect.Type, abiType string) error {
	parts, class := integerType.FindStringSubmatch(abiType), classOf(t)
	if parts == nil || class == bigInteger {
		return nil
	}
	bits, _ := strconv.Atoi(parts[2])
	if parts[1] == "u" && class == signed {
		bits++
	}
	if bits > t.Bits() || parts[1] == "" && class == unsigned {
		return fmt.Errorf("a %s cannot hold every %s; use a wider type, or *big.Int", t, abiType)
	}
	return nil
}

func (b *binding) fill(into *slot, encoded []byte) {
	for _, c := range b.columns {
		var value []byte
		if value, encoded = table.NextValue(encoded); c.read != nil {
			c.read(into.parts[c.part], value)
		}
	}
}
