package devchain

import (
	"bytes"
	"encoding/json"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"sluice/internal/devchain/ledger"
)

// A blockTag names a height, by number or by a word. The zero value is the head.
type blockTag struct {
	word   string
	number *uint64
}

func (t *blockTag) UnmarshalText(text []byte) error {
	switch word := string(text); word {
	case "latest", "pending", "safe", "finalized", "earliest":
		t.word = word
		return nil
	default:
		n, err := hexutil.DecodeUint64(word)
		t.number = &n
		return err
	}
}

// resolve turns a tag into a number. There is no pending block: it is the head.
func (t blockTag) resolve(v ledger.View) uint64 {
	switch {
	case t.number != nil:
		return *t.number
	case t.word == "safe":
		return v.Safe()
	case t.word == "finalized":
		return v.Finalized()
	case t.word == "earliest":
		return 0
	}
	return v.Head
}

// A blockRef is a tag, a hash, or the object of EIP-1898.
type blockRef struct {
	BlockNumber      blockTag
	BlockHash        *common.Hash
	RequireCanonical bool
}

func (r *blockRef) UnmarshalJSON(data []byte) error {
	type object blockRef
	switch {
	case bytes.HasPrefix(data, []byte("{")):
		return json.Unmarshal(data, (*object)(r))
	case len(data) == len(`"0x"`)+2*common.HashLength:
		return json.Unmarshal(data, &r.BlockHash)
	}
	return json.Unmarshal(data, &r.BlockNumber)
}

// find returns the block named, or nil.
func (r blockRef) find(v ledger.View) *ledger.Block {
	if r.BlockHash == nil {
		return v.ByNumber(r.BlockNumber.resolve(v))
	}
	b := v.ByHash(*r.BlockHash)
	if b != nil && r.RequireCanonical && v.ByNumber(b.Number) != b {
		return nil
	}
	return b
}
