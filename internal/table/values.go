package table

import (
	"encoding/binary"
	"iter"
	"math/big"
	"time"
)

// NextValue takes one value, which is nil for a null, off the front of an encoded row's values.
func NextValue(encoded []byte) (value, rest []byte) {
	size := int32(binary.BigEndian.Uint32(encoded))
	if size < 0 {
		return nil, encoded[4:]
	}
	return encoded[4 : 4+size], encoded[4+size:]
}

// Split gives each of the rows in the form of Rows.Encoded.
func Split(encoded []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for all := encoded; len(all) > 0; {
			rest := all[2:]
			for range binary.BigEndian.Uint16(all) {
				_, rest = NextValue(rest)
			}
			if !yield(all[:len(all)-len(rest)]) {
				return
			}
			all = rest
		}
	}
}

// Elements returns the values of an array of one dimension, or of an empty one.
func Elements(array []byte) []byte {
	const header = 20 // dimensions, flags, type; then length and first subscript
	return array[min(header, len(array)):]
}

// ReadTime reads a Time, to the second.
func ReadTime(value []byte) time.Time {
	return time.Unix(int64(binary.BigEndian.Uint64(value))/1_000_000+postgresEpoch, 0).UTC()
}

// ReadInt reads a whole number of any type. Only its low 64 bits count.
func ReadInt(t Type, value []byte) int64 {
	switch t {
	case Integer:
		return int64(int32(binary.BigEndian.Uint32(value)))
	case Numeric:
		var n big.Int
		if ReadBig(&n, t, value); n.Sign() > 0 {
			return int64(n.Uint64())
		}
		return n.Int64()
	}
	return int64(binary.BigEndian.Uint64(value))
}

// ReadBig sets n to a whole number of any type.
func ReadBig(n *big.Int, t Type, value []byte) {
	if t != Numeric {
		n.SetInt64(ReadInt(t, value))
		return
	}
	word := func(i int) int { return int(int16(binary.BigEndian.Uint16(value[2*i:]))) }
	count, places := word(0), word(1)+1
	words := make([]big.Word, 0, places/2+2) // with room for an addition
	for i := range places {
		var digit uint
		if i < count {
			digit = uint(word(4 + i))
		}
		words = timesTenThousandPlus(words, digit)
	}
	if n.SetBits(words); word(2) == numericNegative {
		n.Neg(n)
	}
}
