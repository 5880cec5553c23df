package abi

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/holiman/uint256"
)

type word = [wordSize]byte

var (
	errShort    = errors.New("the data ends too soon")
	errOutside  = errors.New("an offset or a length points outside the data")
	errPadding  = errors.New("the value does not fit its type")
	errOverlaps = errors.New("its offsets point at the same data again and again")
)

// reader walks a log's data. Offsets may point many values at the same bytes,
// so every read is charged to a budget.
type reader struct{ budget int }

// newReader allows each byte to be read twice. Compilers' encodings need once.
func newReader(data []byte) reader { return reader{budget: 2 * len(data)} }

func (r *reader) take(data []byte, n int) ([]byte, error) {
	if n > len(data) {
		return nil, errShort
	}
	if r.budget -= n; r.budget < 0 {
		return nil, errOverlaps
	}
	return data[:n], nil
}

func (r *reader) word(data []byte) (*word, error) {
	b, err := r.take(data, wordSize)
	if err != nil {
		return nil, err
	}
	return (*word)(b), nil
}

// size reads an offset or a length that may be at most limit.
func (r *reader) size(data []byte, limit int) (int, error) {
	w, err := r.word(data)
	if err != nil {
		return 0, err
	}
	if n := low64(w); bytes.Equal(w[:24], zeros[:24]) && n <= uint64(limit) {
		return int(n), nil
	}
	return 0, errOutside
}

// member finds the value whose head is at position at of a list.
func (r *reader) member(t *Type, list []byte, at int) ([]byte, error) {
	if at > len(list) {
		return nil, errShort
	}
	if !t.dynamic {
		return list[at:], nil
	}
	offset, err := r.size(list[at:], len(list))
	return list[offset:], err
}

// elements returns an array's list and its length.
func (r *reader) elements(t *Type, value []byte) (list []byte, n int, err error) {
	if t.length > 0 {
		return value, t.length, nil
	}
	list = value[min(wordSize, len(value)):]
	n, err = r.size(value, len(list)/t.element.head)
	return list, n, err
}

// content returns the bytes of a string or bytes value. It asks for no padding
// after them, which compilers before Solidity 0.5 left out.
func (r *reader) content(value []byte) ([]byte, error) {
	rest := value[min(wordSize, len(value)):]
	n, err := r.size(value, len(rest))
	if err != nil {
		return nil, err
	}
	return r.take(rest, n)
}

var zeros, ones = word{}, word(bytes.Repeat([]byte{0xff}, wordSize))

// fits reports whether w is a value of the one-word type t, rightly padded.
func (t *Type) fits(w *word) bool {
	padding := wordSize - t.width
	switch {
	case t.kind == kindFixedBytes:
		return bytes.Equal(w[t.width:], zeros[:padding])
	case t.kind == kindInt && w[padding] >= 0x80:
		return bytes.Equal(w[:padding], ones[:padding])
	case t.kind == kindBool && w[padding] > 1:
		return false
	}
	return bytes.Equal(w[:padding], zeros[:padding])
}

// used returns the part of w that an address or fixed bytes take.
func (t *Type) used(w *word) []byte {
	if t.kind == kindAddress {
		return w[wordSize-t.width:]
	}
	return w[:t.width]
}

// magnitude sets n to the absolute value of the integer in w.
func (t *Type) magnitude(w *word, n *uint256.Int) (negative bool) {
	n.SetBytes32(w[:])
	if negative = t.kind == kindInt && w[0] >= 0x80; negative {
		n.Neg(n)
	}
	return negative
}

func low64(w *word) uint64 { return binary.BigEndian.Uint64(w[24:]) }
