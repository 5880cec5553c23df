package abi

import (
	"fmt"

	"github.com/ethereum/go-ethereum/crypto"
	"github.com/holiman/uint256"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// Decoder reads the logs of one event. Its methods take only logs with the
// event's number of topics, and may be called from several goroutines.
type Decoder struct{ slots []slot }

// slot says where a log has a parameter.
type slot struct {
	Param
	at int // the topic, or the position of its head in the data
}

// NewDecoder compiles e.
func NewDecoder(e *Event) *Decoder {
	d, head := &Decoder{}, 0
	for i, p := range e.Params {
		if p.Indexed {
			d.slots = append(d.slots, slot{p, e.TopicOf(i)})
			continue
		}
		d.slots = append(d.slots, slot{p, head})
		head += p.Type.head
	}
	return d
}

// Decode writes each parameter of l to the open row, as Event.Columns describes
// them. After an error, the row must be abandoned.
func (d *Decoder) Decode(rows *table.Rows, l *chain.Log) error {
	r := newReader(l.Data)
	for i := range d.slots {
		if err := r.writeSlot(rows, &d.slots[i], l); err != nil {
			return fmt.Errorf("parameter %d (%s): %w", i+1, d.slots[i].Param, err)
		}
	}
	return nil
}

// Value returns parameter i of l in the form that Param.ParseValue gives.
func (d *Decoder) Value(l *chain.Log, i int) (value chain.Hash, ok bool) {
	s := &d.slots[i]
	if s.Indexed {
		return l.Topics[s.at], true
	}
	r := newReader(l.Data)
	data, err := r.member(s.Type, l.Data, s.at)
	if err != nil || len(data) < wordSize {
		return value, false
	}
	if s.Type.oneWord() {
		return chain.Hash(data), true
	}
	content, err := r.content(data)
	return crypto.Keccak256Hash(content), err == nil
}

func (r *reader) writeSlot(rows *table.Rows, s *slot, l *chain.Log) error {
	switch {
	case s.hashed():
		rows.Bytes(l.Topics[s.at][:])
		return nil
	case s.Indexed:
		return writeWord(rows, s.Type, (*word)(&l.Topics[s.at]))
	}
	return r.write(rows, s.Type, l.Data, s.at)
}

// write writes the member of a list whose head is at position at.
func (r *reader) write(rows *table.Rows, t *Type, list []byte, at int) error {
	value, err := r.member(t, list, at)
	switch {
	case err != nil:
		return err
	case t.oneWord():
		w, err := r.word(value)
		if err != nil {
			return err
		}
		return writeWord(rows, t, w)
	case t.elementary():
		return r.writeContent(rows, t, value)
	case t.flatArray():
		return r.writeArray(rows, t, value)
	}
	return r.writeJSON(rows, t, value)
}

func writeWord(rows *table.Rows, t *Type, w *word) error {
	if !t.fits(w) {
		return errPadding
	}
	switch t.column {
	case table.Bytes:
		rows.Bytes(t.used(w))
	case table.Numeric:
		var n uint256.Int
		negative := t.magnitude(w, &n)
		rows.Numeric(&n, negative)
	case table.Boolean:
		rows.Bool(low64(w) == 1)
	case table.Integer:
		rows.Int32(int32(low64(w)))
	default:
		rows.Int64(int64(low64(w)))
	}
	return nil
}

func (r *reader) writeContent(rows *table.Rows, t *Type, value []byte) error {
	content, err := r.content(value)
	if t.kind == kindString {
		content = table.CleanText(content)
	}
	rows.Bytes(content)
	return err
}

func (r *reader) writeArray(rows *table.Rows, t *Type, value []byte) error {
	list, n, err := r.elements(t, value)
	mark := rows.BeginArray(t.element.column, n)
	for i := 0; i < n && err == nil; i++ {
		err = r.write(rows, t.element, list, i*t.element.head)
	}
	rows.EndArray(mark)
	return err
}
