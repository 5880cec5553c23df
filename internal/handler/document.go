package handler

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/table"
)

// A document is how a type is kept in JSON. It is the form that an event's tuple
// has: snake-case keys, bytes in hex, and numbers that may pass 2^53 as strings.
// It goes by way of the tree of maps and slices that encoding/json knows.
type document struct {
	class   class
	element *document // of a pointer, slice, array or map
	parts   []part    // of a struct
	members []*document
}

// documentOf takes a type that has passed checkStorable.
func documentOf(t reflect.Type) *document {
	d := &document{class: classOf(t)}
	switch kind := t.Kind(); {
	case isRecord(t):
		d.parts, _ = partsOf(t)
		for _, p := range d.parts {
			d.members = append(d.members, documentOf(p.Type))
		}
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
		d.element = documentOf(t.Elem())
	}
	return d
}

func (d *document) write(rows *table.Rows, v reflect.Value) {
	encoded, err := json.Marshal(d.tree(v))
	if err != nil { // NaN
		panic(err)
	}
	rows.JSON(encoded)
}

func cleanTextOf(v reflect.Value) string { return string(table.CleanText([]byte(textOf(v)))) }

func (d *document) tree(v reflect.Value) any {
	switch kind := v.Kind(); {
	case d.class == pointer && v.IsNil():
		return nil
	case d.class == pointer:
		return d.element.tree(v.Elem())
	case d.class == boolean, (d.class == signed || d.class == unsigned) && v.Type().Bits() <= 32:
		return json.RawMessage(textOf(v))
	case d.class != compound:
		return cleanTextOf(v)
	case v.CanFloat():
		return v.Float() + 0 // jsonb has no negative zero
	case kind == reflect.Slice, kind == reflect.Array:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = d.element.tree(v.Index(i))
		}
		return list
	}
	object := map[string]any{}
	for i, p := range d.parts {
		object[p.column] = d.members[i].tree(v.FieldByIndex(p.Index))
	}
	if v.Kind() == reflect.Map {
		for key, value := range v.Seq2() {
			object[storableKey(textOf(addressable(key)))] = d.element.tree(addressable(value))
		}
	}
	return object
}

func (d *document) read(v reflect.Value, value []byte) {
	decoder := json.NewDecoder(bytes.NewReader(value[1:]))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		panic(err)
	}
	d.fill(v, tree)
}

// fill trusts the tree to fit, since declarations are checked.
func (d *document) fill(v reflect.Value, tree any) {
	if d.class == pointer && tree != nil {
		v.Set(reflect.New(v.Type().Elem()))
		d.element.fill(v.Elem(), tree)
		return
	}
	switch tree := tree.(type) {
	case bool:
		v.SetBool(tree)
	case json.Number:
		parseInto(v, string(tree))
	case string:
		parseInto(v, tree)
	case []any:
		if v.Kind() == reflect.Slice {
			v.Grow(len(tree))
			v.SetLen(len(tree))
		}
		for i, element := range tree {
			d.element.fill(v.Index(i), element)
		}
	case map[string]any:
		for i, p := range d.parts {
			d.members[i].fill(v.FieldByIndex(p.Index), tree[p.column])
		}
		if v.Kind() == reflect.Map {
			d.fillMap(v, tree)
		}
	}
}

func (d *document) fillMap(v reflect.Value, object map[string]any) {
	v.Set(reflect.MakeMapWithSize(v.Type(), len(object)))
	for name, member := range object {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		parseInto(key, name)
		d.element.fill(value, member)
		v.SetMapIndex(key, value)
	}
}

// parseInto is the reverse of textOf.
func parseInto(v reflect.Value, spelt string) {
	switch classOf(v.Type()) {
	case text:
		v.SetString(spelt)
	case boolean:
		v.SetBool(spelt == "true")
	case signed:
		n, _ := strconv.ParseInt(spelt, 10, 64)
		v.SetInt(n)
	case unsigned:
		n, _ := strconv.ParseUint(spelt, 10, 64)
		v.SetUint(n)
	case bigInteger:
		as[big.Int](v).SetString(spelt, 10)
	case instant:
		*as[time.Time](v), _ = time.Parse(time.RFC3339, spelt)
	case byteArray:
		copy(v.Bytes(), common.FromHex(spelt))
	case byteSlice:
		v.SetBytes(append([]byte(nil), common.FromHex(spelt)...))
	default:
		n, _ := strconv.ParseFloat(spelt, 64)
		v.SetFloat(n)
	}
}

// storableKey refuses text that would be stored as another key's.
func storableKey(key string) string {
	if !isStorable(key) {
		panic(fmt.Errorf("a map's key must be UTF-8 with no NUL, which %.40q is not", key))
	}
	return key
}

func isStorable(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }
