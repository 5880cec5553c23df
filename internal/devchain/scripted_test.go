package devchain

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
)

func TestScripted(t *testing.T) {
	r := start(t, Scripted, func(c *Config) { c.EmptyBlocks = 3 })
	equal(t, "head", r.info().Head, 3)
	bare := Log{Address: common.Address{1}, Topics: []common.Hash{}, Data: []byte{}}
	full := Log{Address: common.Address{2}, Topics: []common.Hash{{1}, {2}, {3}, {4}}, Data: []byte("odd")}
	script := [][]Log{{bare, full}, nil, slices.Repeat([]Log{full, bare, bare}, 100)}
	equal(t, "head", must(r.node.Append(script...)).Head, 6)

	served := make([][]Log, len(script))
	for _, l := range r.logs(query(nil)) {
		served[l.BlockNumber-4] = append(served[l.BlockNumber-4], Log{Address: l.Address, Topics: l.Topics, Data: l.Data})
	}
	equal(t, "the logs given are served", reflect.DeepEqual(served, script), true)
	for n := range uint64(7) {
		checkBlock(t, r, must(r.BlockByNumber(t.Context(), bigOf(n))))
	}
}

func TestAReplacedBlockHasANewHash(t *testing.T) {
	n := must(New(Config{Workload: Scripted, EmptyBlocks: 2}))
	seen := map[common.Hash]bool{n.Info().HeadHash: true}
	isNew := func(tip Tip) {
		equal(t, "head", tip.Head, 2)
		equal(t, "seen before", seen[tip.HeadHash], false)
		seen[tip.HeadHash] = true
	}
	for range 3 {
		isNew(must(n.Replace(1, nil)))
		equal(t, "shortened", must(n.Replace(1)).Head, 1)
		isNew(must(n.Append(nil)))
	}
}

func TestTruthIsWhatIsServed(t *testing.T) {
	r := start(t, Blocks)
	must(r.node.Reorg(258, 2))
	equal(t, "logs", reflect.DeepEqual(r.node.Logs(0, math.MaxUint64), r.logs(query(nil))), true)

	blocks := r.node.Blocks(0, math.MaxUint64)
	equal(t, "blocks", len(blocks), 6)
	for _, got := range blocks {
		b := must(r.BlockByNumber(t.Context(), bigOf(got.Number)))
		want := Block{Number: b.NumberU64(), Time: b.Time(), Hash: b.Hash(), ParentHash: b.ParentHash()}
		var receipts []*types.Receipt
		r.call(&receipts, "eth_getBlockReceipts", b.Hash())
		for i, tx := range b.Transactions() {
			want.Transactions = append(want.Transactions, Transaction{
				Hash: tx.Hash(), From: must(types.LatestSignerForChainID(bigOf(1)).Sender(tx)), To: tx.To(), Input: tx.Data(),
				Value: tx.Value().Uint64(), GasUsed: receipts[i].GasUsed, GasPrice: receipts[i].EffectiveGasPrice.Uint64(),
				Failed: receipts[i].Status == types.ReceiptStatusFailed,
			})
		}
		equal(t, fmt.Sprint("block ", got.Number), reflect.DeepEqual(got, want), true)
	}
}

func TestMisuseIsExplained(t *testing.T) {
	refused := func(c Config) error { _, err := New(c); return err }
	_, notScripted := must(New(Config{Workload: Loans, Scale: 0.001})).Append(nil)
	_, fiveTopics := must(New(Config{Workload: Scripted})).Append([]Log{{Topics: make([]common.Hash, 5)}})
	for want, err := range map[string]error{
		"unknown workload":   refused(Config{}),
		"must give between":  refused(Config{Workload: Dense, Scale: -1}),
		"set the scale":      refused(Config{Workload: Dense, EmptyBlocks: 1}),
		"too many":           refused(Config{Workload: Scripted, EmptyBlocks: math.MaxUint64}),
		"before 1970":        refused(Config{Workload: Loans, HeadTime: time.Unix(5, 0)}),
		"unknown profile":    refused(Config{Workload: Scripted, Profile: "far"}),
		"keep one":           refused(Config{Workload: Scripted, Profile: Local, Limits: Limits{MaxBatch: 1}}),
		"makes its own logs": notScripted,
		"5 topics":           fiveTopics,
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
