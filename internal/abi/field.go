package abi

import (
	"errors"
	"fmt"
	"slices"

	"sluice/internal/chain"
)

// Field is an address among an event's parameters, or within one that is a tuple.
type Field struct {
	Param int
	Keys  []string // of the tuples on the way, as in the column's JSON
}

// Field follows keys down from a parameter, to what must be an address.
func (e *Event) Field(param int, keys []string) (Field, error) {
	t := e.Params[param].Type
	for _, key := range keys {
		i := slices.Index(t.keys, key)
		switch {
		case e.Params[param].hashed():
			return Field{}, errors.New("the parameter is indexed, so logs hold only its hash")
		case i < 0:
			return Field{}, fmt.Errorf("%s has no field %.40q", t, key)
		}
		t = t.fields[i].Type
	}
	if !t.IsAddress() {
		return Field{}, fmt.Errorf("it has the type %s, and a factory's field must be one address", t)
	}
	return Field{param, append([]string(nil), keys...)}, nil
}

// Address returns a field of a log that Decode has accepted.
func (d *Decoder) Address(l *chain.Log, f Field) chain.Address {
	s := &d.slots[f.Param]
	if s.Indexed {
		return chain.Address(l.Topics[s.at][wordSize-len(chain.Address{}):])
	}
	r, t := newReader(l.Data), s.Type
	value, _ := r.member(t, l.Data, s.at)
	for _, key := range f.Keys {
		i, at := slices.Index(t.keys, key), 0
		for _, before := range t.fields[:i] {
			at += before.Type.head
		}
		t = t.fields[i].Type
		value, _ = r.member(t, value, at)
	}
	return chain.Address(value[wordSize-len(chain.Address{}):])
}
