package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/go-faster/jx"
	"github.com/holiman/uint256"

	"sluice/internal/chain"
)

const (
	maxPosition = 1<<53 - 1 // block numbers and indexes are served as JSON numbers
)

// digits reads a string and returns what follows its 0x. Some nodes write "" for "0x".
func (r *reader) digits() []byte {
	text, err := r.d.StrBytes()
	if len(text) >= 2 && text[0] == '0' && text[1]|0x20 == 'x' {
		return text[2:]
	}
	if r.check(err); len(text) > 0 {
		r.failf("%.80q does not start with 0x", text)
	}
	return nil
}

func (r *reader) fill(dst, digits []byte) {
	if len(digits) != 2*len(dst) || !unhex(dst, digits) {
		r.failf("%.80q is not %d bytes of hex", "0x"+string(digits), len(dst))
	}
}

// unhex is hex.Decode, eight digits at a time.
func unhex(dst, digits []byte) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	valid := uint64(tops)
	for ; len(digits) >= 8 && len(dst) >= 4; digits, dst = digits[8:], dst[4:] {
		x := binary.LittleEndian.Uint64(digits)
		// Adding 0x80-c sets the top bit of each ASCII byte that is at least c.
		lower := x | 0x20*ones
		isDigit := (x + (0x80-'0')*ones) &^ (x + (0x7f-'9')*ones)
		isLetter := (lower + (0x80-'a')*ones) &^ (lower + (0x7f-'f')*ones)
		valid &= (isDigit | isLetter) &^ x
		x = x&(0x0f*ones) + (isLetter>>7&ones)*9
		x = (x<<4 | x>>8) & 0x00ff00ff00ff00ff
		x = (x | x>>8) & 0x0000ffff0000ffff
		binary.LittleEndian.PutUint32(dst, uint32(x|x>>16))
	}
	if len(digits) > 0 {
		if _, err := hex.Decode(dst, digits); err != nil {
			return false
		}
	}
	return valid == tops
}

func (r *reader) hash(h *chain.Hash)       { r.fill(h[:], r.digits()) }
func (r *reader) address(a *chain.Address) { r.fill(a[:], r.digits()) }

// maybe fills dst unless the value is empty, which is some nodes' way to say absent.
func (r *reader) maybe(dst []byte) bool {
	digits := r.digits()
	if len(digits) > 0 {
		r.fill(dst, digits)
	}
	return len(digits) > 0
}

func (r *reader) maybeHash(h *chain.Optional[chain.Hash])       { h.Valid = r.maybe(h.Value[:]) }
func (r *reader) maybeAddress(a *chain.Optional[chain.Address]) { a.Valid = r.maybe(a.Value[:]) }
func (r *reader) maybeBloom(b *chain.Optional[types.Bloom])     { b.Valid = r.maybe(b.Value[:]) }

func (r *reader) bytes() []byte {
	digits := r.digits()
	data := r.allocate(len(digits) / 2)
	r.fill(data, digits)
	return data
}

func (r *reader) text() string {
	text, err := r.d.Str()
	r.check(err)
	return text
}

func (r *reader) bool() bool {
	value, err := r.d.Bool()
	r.check(err)
	return value
}

// uint64 reads a hex string, with leading zeros or not, or a JSON number.
func (r *reader) uint64() uint64 {
	if r.d.Next() == jx.Number {
		return r.decimal()
	}
	digits := r.digits()
	var n uint64
	valid := len(digits) > 0
	for _, c := range digits {
		valid = valid && n>>60 == 0 && (c-'0' < 10 || c|0x20-'a' < 6)
		n = n<<4 | uint64(c&0x0f+c>>6*9)
	}
	if !valid {
		r.failf("%.80q is not a hex number of up to 64 bits", "0x"+string(digits))
	}
	return n
}

func (r *reader) decimal() uint64 {
	text, err := r.d.Raw()
	r.check(err)
	n, err := strconv.ParseUint(string(bytes.TrimSpace(text)), 10, 64)
	if err != nil {
		r.failf("%.80s is not a whole number of up to 64 bits", text)
	}
	return n
}

func (r *reader) upTo(limit int64) int64 {
	n := r.uint64()
	if n > uint64(limit) {
		r.failf("%d is above the limit of %d", n, limit)
	}
	return int64(n)
}

func (r *reader) position() int64 { return r.upTo(maxPosition) }
func (r *reader) time() int64     { return r.upTo(math.MaxInt64) }
func (r *reader) txType() uint8   { return uint8(r.upTo(math.MaxUint8)) }

// uint256 is like uint64, and also takes "0x" for zero.
func (r *reader) uint256() (n uint256.Int) {
	if r.d.Next() == jx.Number {
		return uint256.Int{r.decimal()}
	}
	digits := r.digits()
	var word [32]byte
	padded := [64]byte([]byte("0000000000000000000000000000000000000000000000000000000000000000"))
	copy(padded[max(0, len(padded)-len(digits)):], digits)
	if len(digits) > len(padded) || !unhex(word[:], padded[:]) {
		r.failf("%.80q is not a hex number of up to 256 bits", "0x"+string(digits))
	}
	return *n.SetBytes32(word[:])
}

func (r *reader) hashes() []chain.Hash { return list(r, (*reader).hash) }
