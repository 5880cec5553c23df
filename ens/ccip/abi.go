package ccip

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
)

// The bounds of one list of gateways. Those past the first maxURLs are not read.
const (
	maxURLs      = 16
	maxURLLength = 2 << 10
)

var (
	offchainLookup = selector("OffchainLookup(address,string[],bytes,bytes4,bytes)")
	batchQuery     = selector("query((address,string[],bytes)[])")
	httpError      = selector("HttpError(uint16,string)")
	plainError     = selector("Error(string)")

	errMalformed = errors.New("the contract's lookup is malformed")
)

func selector(signature string) []byte { return crypto.Keccak256([]byte(signature))[:4] }

// A request is a question for any one of some gateways.
type request struct {
	sender common.Address
	urls   [][]byte // in place, since each request of a batch may lead to the same ones
	data   []byte
}

// A lookup is a request, and how its answer gets back to the contract.
type lookup struct {
	request
	callback, extra []byte
}

// decodeLookup reads revert data that opens with offchainLookup.
func decodeLookup(revert []byte) (lookup, error) {
	var d decoder
	fields := revert[len(offchainLookup):]
	l := lookup{d.request(fields), d.word(fields, 3)[:4], d.bytes(fields, 4)}
	return l, d.err
}

func decodeBatch(query []byte) ([]request, error) {
	fields, ok := bytes.CutPrefix(query, batchQuery)
	if !ok {
		return nil, errMalformed
	}
	var d decoder
	count, items := d.counted(fields, 0)
	if count > maxRequests {
		return nil, errTooManyRequests
	}
	requests := make([]request, count)
	for i := range requests {
		requests[i] = d.request(d.target(items, i))
	}
	return requests, d.err
}

// A decoder reads ABI values in place, and remembers if one was out of bounds.
// go-ethereum's copies each string, so offsets that all lead to one long string
// would make gigabytes of a small revert.
type decoder struct{ err error }

func (d *decoder) word(fields []byte, i int) []byte {
	if len(fields) < 32*(i+1) {
		d.err = errMalformed
		return make([]byte, 32)
	}
	return fields[32*i : 32*(i+1)]
}

// number reads field i, which may be at most limit.
func (d *decoder) number(fields []byte, i, limit int) int {
	word := d.word(fields, i)
	n := binary.BigEndian.Uint64(word[24:])
	if [24]byte(word) != [24]byte{} || n > uint64(max(limit, 0)) {
		d.err = errMalformed
		return 0
	}
	return int(n)
}

// target follows the offset in field i.
func (d *decoder) target(fields []byte, i int) []byte {
	return fields[d.number(fields, i, len(fields)):]
}

// counted returns the length of the array or bytes in field i, and what follows the length.
func (d *decoder) counted(fields []byte, i int) (int, []byte) {
	value := d.target(fields, i)
	return d.number(value, 0, len(value)-32), value[min(32, len(value)):]
}

func (d *decoder) bytes(fields []byte, i int) []byte {
	size, content := d.counted(fields, i)
	return content[:size]
}

func (d *decoder) request(fields []byte) request {
	r := request{sender: common.BytesToAddress(d.word(fields, 0)), data: d.bytes(fields, 2)}
	count, items := d.counted(fields, 1)
	for i := range min(count, maxURLs) {
		if url := d.bytes(items, i); len(url) <= maxURLLength {
			r.urls = append(r.urls, url)
		}
	}
	return r
}

var (
	callbackFields  = arguments("bytes", "bytes")
	batchFields     = arguments("bool[]", "bytes[]")
	httpErrorFields = arguments("uint16", "string")
	errorFields     = arguments("string")
)

func arguments(types ...string) abi.Arguments {
	fields := make(abi.Arguments, len(types))
	for i, name := range types {
		fields[i].Type, _ = abi.NewType(name, "", nil)
	}
	return fields
}

// Pack fails only when a Go type does not fit its field, so the encoders have no error.

func (l lookup) encodeCallback(response []byte) []byte {
	fields, _ := callbackFields.Pack(response, l.extra)
	return slices.Concat(l.callback, fields)
}

func encodeBatch(failed []bool, responses [][]byte) []byte {
	fields, _ := batchFields.Pack(failed, responses)
	return fields
}

// encodeFailure gives an error as the revert data that ENSIP-21 puts in a response's place.
func encodeFailure(err error) []byte {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		fields, _ := httpErrorFields.Pack(uint16(refusal.status), err.Error())
		return slices.Concat(httpError, fields)
	}
	fields, _ := errorFields.Pack(err.Error())
	return slices.Concat(plainError, fields)
}
