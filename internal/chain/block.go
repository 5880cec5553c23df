package chain

import (
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/holiman/uint256"
)

// Optional is a field that a node may leave out or give as null.
type Optional[T any] struct {
	Value T // zero unless Valid
	Valid bool
}

// Some returns a field that is present.
func Some[T any](value T) Optional[T] { return Optional[T]{value, true} }

// Header describes a block. Only Number, Hash, ParentHash and Time are on every chain.
type Header struct {
	Number     int64
	Time       int64  // Unix seconds
	RawTime    uint64 // as the node gave it and the hash covers it, if that is in a smaller unit than Time; otherwise 0
	Hash       Hash
	ParentHash Hash
	Bloom      *types.Bloom // nil where the node gives none
	TxHashes   []Hash       // nil where the node gives none, as in a subscription

	Miner        Optional[Address]
	StateRoot    Optional[Hash]
	TxRoot       Optional[Hash]
	ReceiptsRoot Optional[Hash]
	GasLimit     Optional[uint64]
	GasUsed      Optional[uint64]
	Size         Optional[int64] // in bytes; no hash covers it
	ExtraData    []byte

	UncleHash  Hash
	Difficulty uint256.Int
	// The seal is MixHash and Nonce or, on an AuRa chain, AuraStep and AuraSeal.
	MixHash, Nonce []byte
	AuraStep       Optional[uint64]
	AuraSeal       []byte

	// Forks added these, in this order.
	BaseFee         Optional[uint256.Int]
	WithdrawalsRoot Optional[Hash]
	BlobGasUsed     Optional[uint64]
	ExcessBlobGas   Optional[uint64]
	BeaconRoot      Optional[Hash]
	RequestsHash    Optional[Hash]
	AccessListHash  Optional[Hash]
	SlotNumber      Optional[uint64]
}

// MaxTime is the year 5138 in Unix seconds, and 1973 in milliseconds.
const MaxTime = 100_000_000_000

// ConvertToSeconds converts a Unix time in seconds, milliseconds, microseconds or nanoseconds.
func ConvertToSeconds(timestamp uint64) int64 {
	for timestamp > MaxTime {
		timestamp /= 1000
	}
	return int64(timestamp)
}

// Ref names the block.
func (h *Header) Ref() Ref { return Ref{h.Number, h.Hash} }

// Parent names the block before.
func (h *Header) Parent() Ref { return Ref{h.Number - 1, h.ParentHash} }

// Block is a header with as much of its body as was asked for.
type Block struct {
	*Header
	Transactions []Transaction
	Receipts     []Receipt // nil unless they were fetched
	Traces       []Trace
}

// Transaction finds a transaction by its Index, or returns nil.
func (b *Block) Transaction(index int64) *Transaction {
	all := b.Transactions
	if 0 <= index && index < int64(len(all)) && all[index].Index == index {
		return &all[index]
	}
	// Polygon's state sync comes last, and nodes disagree on its index.
	if last := len(all) - 1; last >= 0 && all[last].Index == index {
		return &all[last]
	}
	return nil
}
