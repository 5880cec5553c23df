package proof

import (
	"bytes"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/rlp"
	"github.com/ethereum/go-ethereum/trie"
	"github.com/holiman/uint256"

	"sluice/internal/chain"
)

// encoder writes RLP without reflection.
type encoder struct{ rlp.EncoderBuffer }

// encode appends a list to out, after its type unless that is 0.
func encode(out *bytes.Buffer, txType uint8, fields func(encoder)) {
	if txType != types.LegacyTxType {
		out.WriteByte(txType)
	}
	e := encoder{rlp.NewEncoderBuffer(out)}
	list := e.List()
	fields(e)
	e.ListEnd(list)
	_ = e.Flush() // A bytes.Buffer takes every write.
}

// digest hashes what encode writes. It overwrites scratch.
func digest(scratch *bytes.Buffer, txType uint8, fields func(encoder)) chain.Hash {
	scratch.Reset()
	encode(scratch, txType, fields)
	return crypto.Keccak256Hash(scratch.Bytes())
}

func (e encoder) numbers(numbers ...*uint256.Int) {
	for _, n := range numbers {
		e.WriteUint256(n)
	}
}

func (e encoder) hashes(hashes []chain.Hash) {
	list := e.List()
	for i := range hashes {
		e.WriteBytes(hashes[i][:])
	}
	e.ListEnd(list)
}

func (e encoder) recipient(to *chain.Optional[chain.Address]) {
	if to.Valid {
		e.WriteBytes(to.Value[:])
	} else {
		e.WriteBytes(nil)
	}
}

// leaves are the values of a trie whose keys are 0, 1, 2 and so on.
type leaves struct {
	count  int
	encode func(i int, out *bytes.Buffer)
}

func (l leaves) Len() int                             { return l.count }
func (l leaves) EncodeIndex(i int, out *bytes.Buffer) { l.encode(i, out) }
func (l leaves) root() chain.Hash                     { return types.DeriveSha(l, trie.NewStackTrie(nil)) }
