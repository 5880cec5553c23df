package gen

import (
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
)

// A draft is the content of a block before it is signed and hashed.
type draft struct {
	dice
	number    uint64
	time      uint64
	live      bool // mined on demand, so it must have events
	hasEvents bool
	txs       []*draftTx
	created   []common.Address
}

type draftTx struct {
	to         *common.Address // nil creates a contract
	value      uint64
	input      []byte
	accessList types.AccessList
	failed     bool
	logs       []*types.Log
}

// call appends a transaction.
func (d *draft) call(to common.Address, input []byte) *draftTx {
	tx := &draftTx{to: &to, input: input}
	d.txs = append(d.txs, tx)
	return tx
}

func (d *draft) shuffle() {
	d.Shuffle(len(d.txs), func(i, j int) { d.txs[i], d.txs[j] = d.txs[j], d.txs[i] })
}

func (tx *draftTx) emit(address common.Address, data []byte, topics ...common.Hash) {
	tx.logs = append(tx.logs, &types.Log{Address: address, Topics: topics, Data: data})
}
