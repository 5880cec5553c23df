package abi

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"sluice/internal/table"
)

// Limits on a declaration, each well above what compilers produce.
const (
	maxName      = 255
	maxParams    = 256
	maxDepth     = 32      // of arrays and tuples within one another
	maxFixedSize = 1 << 24 // bytes that a fixed array or a tuple takes in a log
)

const wordSize = 32

var (
	errTooDeep  = fmt.Errorf("arrays and tuples may nest at most %d deep", maxDepth)
	errTooLarge = fmt.Errorf("a fixed array or a tuple may take at most %d MiB", maxFixedSize>>20)
)

type kind uint8

// The kinds up to kindFixedBytes fill one word; those up to kindString are elementary.
const (
	kindUint kind = iota
	kindInt
	kindBool
	kindAddress
	kindFixedBytes
	kindBytes
	kindString
	kindArray
	kindTuple
)

// Type is an ABI type, with all that decoding needs worked out.
type Type struct {
	kind    kind
	name    string     // of an elementary type
	width   int        // bytes of its word that a value uses
	column  table.Type // of an elementary type
	element *Type      // of an array
	length  int        // of an array; 0 if each value says
	fields  []Param    // of a tuple
	keys    []string   // the fields' names in JSON
	dynamic bool       // reached through an offset
	head    int        // bytes taken in the enclosing list
	depth   int
}

// Bytes is the type bytes, which is encoded as string is.
var Bytes, _ = elementaryType("bytes")

// IsAddress reports whether t is address.
func (t *Type) IsAddress() bool { return t.kind == kindAddress }

func (t *Type) oneWord() bool    { return t.kind <= kindFixedBytes }
func (t *Type) elementary() bool { return t.kind <= kindString }

// String spells the type with the names of its tuples' fields.
func (t *Type) String() string {
	return t.spell(func(fields []Param) string { return list(fields, ", ", Param.String) })
}

func (t *Type) canonical() string {
	return t.spell(func(fields []Param) string {
		return list(fields, ",", func(p Param) string { return p.Type.canonical() })
	})
}

func (t *Type) spell(tuple func([]Param) string) string {
	switch {
	case t.kind == kindTuple:
		return tuple(t.fields)
	case t.kind != kindArray:
		return t.name
	case t.length == 0:
		return t.element.spell(tuple) + "[]"
	}
	return fmt.Sprintf("%s[%d]", t.element.spell(tuple), t.length)
}

var (
	aliases = map[string]string{
		"uint": "uint256", "int": "int256", "byte": "bytes1", "fixed": "fixed128x18", "ufixed": "ufixed128x18",
	}
	unsized = map[string]Type{
		"bool":     {kind: kindBool, width: 1, column: table.Boolean},
		"address":  {kind: kindAddress, width: 20, column: table.Bytes},
		"function": {kind: kindFixedBytes, width: 24, column: table.Bytes},
		"bytes":    {kind: kindBytes, dynamic: true, column: table.Bytes},
		"string":   {kind: kindString, dynamic: true, column: table.Text},
	}
	sized = regexp.MustCompile(`^(u?int|bytes|u?fixed)([1-9]\d{0,2})(x(?:[1-7]\d?|80?|9))?$`)
)

func elementaryType(name string) (*Type, error) {
	name = cmp.Or(aliases[name], name)
	t, known := unsized[name]
	if !known {
		t, known = sizedType(name)
	}
	if !known {
		return nil, fmt.Errorf("%.40q is not an ABI type; write address for a contract, uint8 for an enum "+
			"and (type name, …) for a struct, or give the ABI file", name)
	}
	t.name, t.head = name, wordSize
	return &t, nil
}

// sizedType reads a fixed-point type as the integer that encodes it.
func sizedType(name string) (Type, bool) {
	parts := sized.FindStringSubmatch(name)
	if parts == nil {
		return Type{}, false
	}
	family, scaled := parts[1], parts[3] != ""
	size, _ := strconv.Atoi(parts[2])
	if family == "bytes" {
		return Type{kind: kindFixedBytes, width: size, column: table.Bytes}, size <= wordSize && !scaled
	}
	t := Type{kind: kindInt, width: size / 8, column: integerColumn(size - 1)}
	if family[0] == 'u' {
		t.kind, t.column = kindUint, integerColumn(size)
	}
	return t, size%8 == 0 && size <= 256 && scaled == (family == "fixed" || family == "ufixed")
}

// integerColumn is the narrowest type for magnitudes of so many bits.
func integerColumn(bits int) table.Type {
	switch {
	case bits <= 31:
		return table.Integer
	case bits <= 53:
		return table.Number
	case bits <= 63:
		return table.Bigint
	}
	return table.Numeric
}

// arrayOf takes the text between the brackets.
func arrayOf(element *Type, length string) (*Type, error) {
	t := &Type{kind: kindArray, element: element, dynamic: element.dynamic || length == "", depth: element.depth + 1}
	if length != "" {
		n, err := strconv.ParseUint(length, 10, 31)
		if err != nil || n == 0 {
			return nil, errors.New("an array's length must be a number above 0")
		}
		t.length = int(n)
	}
	return t.measured(int64(t.length) * int64(element.head))
}

func tupleOf(fields []Param) (*Type, error) {
	if len(fields) == 0 {
		return nil, errors.New("a tuple needs at least one field")
	}
	if err := checkParams(fields); err != nil {
		return nil, err
	}
	t := &Type{kind: kindTuple, fields: fields, keys: distinctNames(fields, func(name string) string { return name })}
	var size int64
	for _, f := range fields {
		if f.Indexed {
			return nil, errors.New("a field of a tuple cannot be indexed")
		}
		size += int64(f.Type.head)
		t.dynamic = t.dynamic || f.Type.dynamic
		t.depth = max(t.depth, f.Type.depth+1)
	}
	return t.measured(size)
}

// measured completes an array or a tuple whose members' heads take size bytes.
func (t *Type) measured(size int64) (*Type, error) {
	switch {
	case t.depth > maxDepth:
		return nil, errTooDeep
	case size > maxFixedSize:
		return nil, errTooLarge
	case t.dynamic:
		t.head = wordSize
	default:
		t.head = int(size)
	}
	return t, nil
}
