package gen

import (
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/devchain/ledger"
)

// scriptedTxs bounds the signing that a block of many logs costs.
const scriptedTxs = 8

// Log is a log to put in a block.
type Log struct {
	Address common.Address
	Topics  []common.Hash
	Data    []byte
}

// idle is the workload of a scripted chain: it adds nothing of its own.
type idle struct{}

func (idle) fill(*draft) {}

// Script is Replace with the logs of each new block given, in order. Up to
// eight logs get a transaction each; more are shared among eight.
func (m *Miner) Script(depth uint64, blocks [][]Log) ([]*ledger.Block, error) {
	if name := m.sealer.spec.Workload; name != Scripted {
		return nil, fmt.Errorf("the %s workload makes its own logs: use %s", name, Scripted)
	}
	for _, l := range slices.Concat(blocks...) {
		if len(l.Topics) > 4 {
			return nil, fmt.Errorf("a log of %s has %d topics: the EVM allows 4", l.Address, len(l.Topics))
		}
	}
	return m.replace(depth, uint64(len(blocks)), func(i int, d *draft) { d.script(blocks[i]) })
}

func (d *draft) script(logs []Log) {
	d.hasEvents = len(logs) > 0
	for share := range slices.Chunk(logs, max(1, (len(logs)+scriptedTxs-1)/scriptedTxs)) {
		tx := d.call(share[0].Address, d.calldata(1))
		for _, l := range share {
			tx.emit(l.Address, l.Data, l.Topics...)
		}
	}
}
