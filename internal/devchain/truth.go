package devchain

import (
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"

	"sluice/internal/devchain/gen"
	"sluice/internal/devchain/ledger"
)

// Info describes a node and where its chain stands.
type Info struct {
	Workload        string            `json:"workload"`
	Seed            uint64            `json:"seed"`
	Scale           float64           `json:"scale"`
	Profile         string            `json:"profile"`
	ChainID         uint64            `json:"chainId"`
	Addresses       map[string]string `json:"addresses"`
	FirstEventBlock uint64            `json:"firstEventBlock"`
	LastEventBlock  uint64            `json:"lastEventBlock"`
	Head            uint64            `json:"head"`
	HeadHash        common.Hash       `json:"headHash"`
	Safe            uint64            `json:"safe"`
	Finalized       uint64            `json:"finalized"`
}

// Info describes the node now.
func (n *Node) Info() Info {
	info := Info{
		Workload: n.spec.Workload, Seed: n.spec.Seed, Scale: n.spec.Scale, Profile: n.config.Profile, ChainID: n.spec.ChainID,
		Addresses: map[string]string{"token": Token.Hex(), "factory": Factory.Hex(), "lender": Lender.Hex()},
	}
	n.chain.Read(0, func(v ledger.View) {
		info.FirstEventBlock, info.LastEventBlock = v.EventRange()
		info.Head, info.HeadHash = v.Head, v.ByNumber(v.Head).Hash
		info.Safe, info.Finalized = v.Safe(), v.Finalized()
	})
	return info
}

// Expected returns the counts and checksums of canonical blocks from..to, up to the head.
func (n *Node) Expected(from, to uint64) (e *gen.Expected) {
	n.chain.Read(0, func(v ledger.View) { e = gen.Expect(n.spec, v, from, to) })
	return e
}

// Logs returns every log of canonical blocks from..to, up to the head, in order.
func (n *Node) Logs(from, to uint64) (logs []types.Log) {
	for _, b := range n.canonical(from, to) {
		for i, l := range b.Logs() {
			logs = append(logs, types.Log{
				Address: l.Address, Topics: slices.Clone(l.Topics[:l.TopicCount]), Data: append([]byte{}, b.Bytes(l.Data)...),
				BlockNumber: b.Number, BlockHash: b.Hash, BlockTimestamp: b.Time,
				TxHash: b.Txs()[l.Tx].Hash, TxIndex: uint(l.Tx), Index: uint(i),
			})
		}
	}
	return logs
}

// Block is a canonical block.
type Block struct {
	Number, Time     uint64
	Hash, ParentHash common.Hash
	Transactions     []Transaction
}

// Transaction is a transaction and what its receipt says of it.
type Transaction struct {
	Hash                     common.Hash
	From                     common.Address
	To                       *common.Address // nil when it creates a contract
	Input                    []byte
	Value, GasUsed, GasPrice uint64 // the price is the effective one
	Failed                   bool
}

// Blocks returns canonical blocks from..to, up to the head.
func (n *Node) Blocks(from, to uint64) (blocks []Block) {
	for _, b := range n.canonical(from, to) {
		block := Block{Number: b.Number, Time: b.Time, Hash: b.Hash, ParentHash: b.ParentHash}
		for _, tx := range b.Txs() {
			t := Transaction{
				Hash: tx.Hash, From: tx.From, Input: append([]byte{}, b.Bytes(tx.Input)...),
				Value: tx.Value, GasUsed: tx.GasUsed, GasPrice: tx.EffectivePrice, Failed: tx.Status == 0,
			}
			if !tx.Creates {
				t.To = new(tx.To)
			}
			block.Transactions = append(block.Transactions, t)
		}
		blocks = append(blocks, block)
	}
	return blocks
}

func (n *Node) canonical(from, to uint64) (blocks []*ledger.Block) {
	n.chain.Read(0, func(v ledger.View) {
		for number := from; number <= min(to, v.Head); number++ {
			blocks = append(blocks, v.ByNumber(number))
		}
	})
	return blocks
}
