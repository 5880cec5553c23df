// Package ledger holds blocks in a flat form that can be served straight from a
// memory-mapped file, and the indexes that find them.
package ledger

import (
	"errors"
	"unsafe"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
)

// Header values that are the same in every block.
const (
	GasLimit  = 60_000_000
	ExtraData = "rig"
)

// Block is the start of a record. Its transactions, logs, withdrawals, created
// addresses and variable-length bytes follow it in memory in that order, so a
// Block is only ever handled by pointer. None of these types may hold a pointer.
type Block struct {
	Hash, ParentHash, StateRoot, MixHash, BeaconRoot common.Hash
	TxRoot, ReceiptRoot, WithdrawalsRoot             common.Hash
	Bloom                                            types.Bloom
	Number, Time, GasUsed, BaseFee, Size             uint64
	Miner                                            common.Address
	HasEvents                                        bool // the workload put events here, not only noise

	length, txs, logs, withdrawals, created, blob uint32
}

// Tx is a transaction together with its receipt.
type Tx struct {
	Hash, R, S                     common.Hash
	Bloom                          types.Bloom
	Nonce, Value, V, ChainID       uint64
	Gas, GasUsed, CumulativeGas    uint64
	FeeCap, TipCap, EffectivePrice uint64
	Input, AccessListJSON          Span
	FirstLog, LogCount             uint32
	From                           common.Address
	To                             common.Address // the new contract when Creates is set
	Type, Status                   uint8
	Creates                        bool
}

// Log is one log; its position in Block.Logs is its log index.
type Log struct {
	Address    common.Address
	Tx         uint16
	TopicCount uint8
	Topics     [4]common.Hash
	Data       Span
}

// Span locates variable-length bytes inside a record.
type Span struct{ Offset, Len uint32 }

// Body is everything that follows a Block in its record.
type Body struct {
	Txs         []Tx
	Logs        []Log
	Withdrawals []types.Withdrawal
	Created     []common.Address
	blob        []byte
}

// Store keeps data in the body and says where.
func (b *Body) Store(data []byte) Span {
	s := Span{uint32(len(b.blob)), uint32(len(data))}
	b.blob = append(b.blob, data...)
	return s
}

// Pack lays a block and its body out as one record.
func Pack(head Block, body *Body) *Block {
	head.txs, head.logs = uint32(len(body.Txs)), uint32(len(body.Logs))
	head.withdrawals, head.created = uint32(len(body.Withdrawals)), uint32(len(body.Created))
	head.blob = uint32(len(body.blob))
	words := make([]uint64, (head.blobAt()+uintptr(head.blob)+7)/8)
	head.length = uint32(len(words) * 8)

	b := (*Block)(unsafe.Pointer(&words[0]))
	*b = head
	copy(b.Txs(), body.Txs)
	copy(b.Logs(), body.Logs)
	copy(b.Withdrawals(), body.Withdrawals)
	copy(b.Created(), body.Created)
	copy(b.Bytes(Span{0, b.blob}), body.blob)
	return b
}

// Unpack finds the records laid end to end in data, without copying them.
func Unpack(data []byte) ([]*Block, error) {
	var blocks []*Block
	for len(data) > 0 {
		if uintptr(len(data)) < txsAt {
			return nil, errors.New("record cut short")
		}
		b := (*Block)(unsafe.Pointer(&data[0]))
		if b.Number != uint64(len(blocks)) || int(b.length) > len(data) || uintptr(b.length) < b.blobAt()+uintptr(b.blob) {
			return nil, errors.New("damaged record")
		}
		blocks = append(blocks, b)
		data = data[b.length:]
	}
	return blocks, nil
}

// Record returns the whole record as Unpack reads it.
func (b *Block) Record() []byte { return section[byte](b, 0, b.length) }

func (b *Block) Txs() []Tx   { return section[Tx](b, txsAt, b.txs) }
func (b *Block) Logs() []Log { return section[Log](b, b.logsAt(), b.logs) }

func (b *Block) Withdrawals() []types.Withdrawal {
	return section[types.Withdrawal](b, b.withdrawalsAt(), b.withdrawals)
}

// Created lists the contracts deployed in this block.
func (b *Block) Created() []common.Address {
	return section[common.Address](b, b.createdAt(), b.created)
}

// Bytes resolves a Span of one of this block's transactions or logs.
func (b *Block) Bytes(s Span) []byte {
	return section[byte](b, b.blobAt()+uintptr(s.Offset), s.Len)
}

const txsAt = unsafe.Sizeof(Block{})

func (b *Block) logsAt() uintptr        { return after[Tx](txsAt, b.txs) }
func (b *Block) withdrawalsAt() uintptr { return after[Log](b.logsAt(), b.logs) }
func (b *Block) createdAt() uintptr     { return after[types.Withdrawal](b.withdrawalsAt(), b.withdrawals) }
func (b *Block) blobAt() uintptr        { return after[common.Address](b.createdAt(), b.created) }

func after[T any](start uintptr, n uint32) uintptr {
	var item T
	return start + uintptr(n)*unsafe.Sizeof(item)
}

func section[T any](b *Block, start uintptr, n uint32) []T {
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(unsafe.Pointer(b), start)), n)
}
