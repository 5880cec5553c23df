package table

import (
	"encoding/binary"
	"math/big"
	"math/bits"
	"slices"

	"github.com/holiman/uint256"
)

const numericNegative = 0x4000

// Numeric writes a whole number, given as its magnitude and sign, as a Numeric.
// The bytes are the ones PostgreSQL would send back, so rows compare as bytes.
func (r *Rows) Numeric(magnitude *uint256.Int, negative bool) {
	words := [4]uint64(*magnitude)
	r.numeric(words[:], negative)
}

// Big writes a Numeric of any size.
func (r *Rows) Big(n *big.Int) {
	const perWord = 64 / bits.UintSize
	var space [5]uint64
	words := space[:0]
	for i, word := range n.Bits() {
		if i%perWord == 0 {
			words = append(words, 0)
		}
		words[i/perWord] |= uint64(word) << (i % perWord * bits.UintSize)
	}
	r.numeric(words, n.Sign() < 0)
}

func (r *Rows) numeric(words []uint64, negative bool) {
	var space [24]uint16
	digits := base10000(space[:0], words)
	weight, sign := max(len(digits)-1, 0), 0
	if negative && len(digits) > 0 {
		sign = numericNegative
	}
	for len(digits) > 0 && digits[0] == 0 {
		digits = digits[1:]
	}
	r.word(8 + 2*len(digits))
	r.word(len(digits)<<16 | weight)
	r.word(sign << 16) // and no decimal places
	for _, digit := range slices.Backward(digits) {
		r.buf = binary.BigEndian.AppendUint16(r.buf, digit)
	}
}

// base10000 appends the digits of the number whose words it uses up. Both go
// from the least significant.
func base10000(digits []uint16, words []uint64) []uint16 {
	const fourDigits = 1e16
	for len(words) > 1 {
		if words[len(words)-1] == 0 {
			words = words[:len(words)-1]
			continue
		}
		var rest uint64
		for i := len(words) - 1; i >= 0; i-- {
			words[i], rest = bits.Div64(rest, words[i], fourDigits)
		}
		digits = append(digits, uint16(rest%1e4), uint16(rest/1e4%1e4), uint16(rest/1e8%1e4), uint16(rest/1e12))
	}
	for _, rest := range words {
		for ; rest > 0; rest /= 1e4 {
			digits = append(digits, uint16(rest%1e4))
		}
	}
	return digits
}

func timesTenThousandPlus(words []big.Word, carry uint) []big.Word {
	for i, word := range words {
		high, low := bits.Mul(uint(word), 1e4)
		low, overflow := bits.Add(low, carry, 0)
		words[i], carry = big.Word(low), high+overflow
	}
	if carry > 0 {
		words = append(words, big.Word(carry))
	}
	return words
}
