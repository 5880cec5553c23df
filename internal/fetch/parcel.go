package fetch

import (
	"fmt"
	"math"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"
)

// A Parcel is a result on its way from a worker to an engine of the same version.
type Parcel struct {
	*Result
	CanProve bool // whether the worker's endpoints give what a proof needs
}

// Parcel wraps a result of f's.
func (f *Fetcher) Parcel(r *Result) Parcel {
	return Parcel{Result: r, CanProve: f.CanProve()}
}

// Text from the chain need not be UTF-8, and one block can hold any number of logs.
var parcelDecoder, _ = cbor.DecOptions{
	UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
}.DecMode()

var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	decompressor, _ = zstd.NewReader(nil)
)

// Pack encodes the parcel.
func (p Parcel) Pack() ([]byte, error) {
	encoded, err := cbor.Marshal(p)
	return compressor.EncodeAll(encoded, nil), err
}

// Unpack is the inverse of Pack.
func Unpack(packed []byte) (p Parcel, err error) {
	encoded, err := decompressor.DecodeAll(packed, nil)
	if err == nil {
		err = parcelDecoder.Unmarshal(encoded, &p)
	}
	if err != nil {
		return p, fmt.Errorf("unpack what a worker has fetched: %w", err)
	}
	return p, nil
}
