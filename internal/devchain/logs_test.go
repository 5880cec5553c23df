package devchain

import (
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"testing"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/rpc"

	"sluice/internal/devchain/gen"
)

var (
	transfer    = crypto.Keccak256Hash([]byte("Transfer(address,address,uint256)"))
	approval    = crypto.Keccak256Hash([]byte("Approval(address,address,uint256)"))
	pairCreated = crypto.Keccak256Hash([]byte("PairCreated(address,address,address,uint256)"))
	swap        = crypto.Keccak256Hash([]byte("Swap(address,uint256,uint256,uint256,uint256,address)"))

	loanCreated    = crypto.Keccak256Hash([]byte("LoanCreated(uint256,address,uint256,uint64)"))
	loanRepaid     = crypto.Keccak256Hash([]byte("LoanRepaid(uint256,address,uint256)"))
	loanLiquidated = crypto.Keccak256Hash([]byte("LoanLiquidated(uint256,address,uint256)"))
)

func query(addresses []common.Address, topics ...[]common.Hash) ethereum.FilterQuery {
	return ethereum.FilterQuery{Addresses: addresses, Topics: topics}
}

func list[T any](items ...T) []T { return items }

// TestFilters compares eth_getLogs with filtering the receipts by hand.
func TestFilters(t *testing.T) {
	r := start(t, "blocks")
	var all []types.Log
	for n := range rpc.BlockNumber(3) {
		for _, receipt := range must(r.BlockReceipts(t.Context(), rpc.BlockNumberOrHashWithNumber(n+2))) {
			for _, l := range receipt.Logs {
				all = append(all, *l)
			}
		}
	}
	var many []common.Address
	for _, l := range all[:40] {
		many = append(many, l.Address)
	}
	holder := all[slices.IndexFunc(all, func(l types.Log) bool { return l.Address == gen.Token })].Topics[1]

	for name, q := range map[string]ethereum.FilterQuery{
		"everything":         query(nil),
		"one address":        query(list(gen.Token)),
		"repeated addresses": query(many),
		"either topic":       query(list(gen.Token), list(transfer, approval)),
		"wildcard first":     query(nil, nil, list(holder)),
		"empty list":         query(nil, []common.Hash{}, list(holder)),
		"needs four topics":  query(nil, list(transfer), nil, nil, nil),
	} {
		want := slices.DeleteFunc(slices.Clone(all), func(l types.Log) bool { return !wanted(q, l) })
		q.FromBlock, q.ToBlock = bigOf(2), bigOf(4)
		equal(t, name, len(want) > 0 && reflect.DeepEqual(r.logs(q), want), true)

		hash := want[0].BlockHash
		want = slices.DeleteFunc(want, func(l types.Log) bool { return l.BlockHash != hash })
		q.FromBlock, q.ToBlock, q.BlockHash = nil, nil, &hash
		equal(t, name+" by hash", reflect.DeepEqual(r.logs(q), want), true)
	}
	equal(t, "unknown address", len(r.logs(query(list(common.Address{1})))), 0)

	for want, q := range map[string]ethereum.FilterQuery{
		"invalid block range params":                    {FromBlock: bigOf(3), ToBlock: bigOf(2)},
		"block range extends beyond current head block": {ToBlock: bigOf(1 << 40)},
		"unknown block":                                 {BlockHash: &common.Hash{1}},
		"exceed max topics":                             query(nil, nil, nil, nil, nil, nil),
	} {
		_, err := r.FilterLogs(t.Context(), q)
		equal(t, "error", fmt.Sprint(err), want)
	}
}

func wanted(q ethereum.FilterQuery, l types.Log) bool {
	if len(q.Addresses) > 0 && !slices.Contains(q.Addresses, l.Address) {
		return false
	}
	for i, options := range q.Topics {
		if i >= len(l.Topics) || len(options) > 0 && !slices.Contains(options, l.Topics[i]) {
			return false
		}
	}
	return true
}

type checksum struct {
	Count                 int
	SumValue, SumPosition string
}

type truth struct {
	Events map[string]checksum
	ERC20  struct {
		Accounts      int
		SumAbsBalance string
	}
}

func sum(logs []types.Log, skipWords int) checksum {
	var value, position big.Int
	for _, l := range logs {
		position.Add(&position, bigOf(l.BlockNumber*1000+uint64(l.Index)))
		for word := range slices.Chunk(l.Data[32*skipWords:], 32) {
			value.Add(&value, new(big.Int).SetBytes(word))
		}
	}
	return checksum{len(logs), value.String(), position.String()}
}

func (r *testRig) truthAfterReorgs() (want truth) {
	r.call(nil, "rig_mine", 10)
	r.call(nil, "rig_reorg", 4, 2)
	r.call(nil, "rig_reorg", 280, 20)
	r.call(nil, "rig_mine", 3)
	r.call(&want, "rig_expected")
	return want
}

func TestExpectedToken(t *testing.T) {
	r := start(t, "dense")
	want := r.truthAfterReorgs()
	transfers := r.logs(query(list(gen.Token), list(transfer)))
	equal(t, "Transfer", sum(transfers, 0), want.Events["Transfer"])
	equal(t, "Approval", sum(r.logs(query(list(gen.Token), list(approval))), 0), want.Events["Approval"])

	balances, total := map[common.Hash]*big.Int{}, new(big.Int)
	for _, l := range transfers {
		for i, sign := range list[int64](-1, 1) {
			change := new(big.Int).Mul(big.NewInt(sign), new(big.Int).SetBytes(l.Data))
			if old := balances[l.Topics[1+i]]; old != nil {
				change.Add(change, old)
			}
			balances[l.Topics[1+i]] = change
		}
	}
	for _, balance := range balances {
		total.Add(total, balance.Abs(balance))
	}
	equal(t, "accounts", len(balances), want.ERC20.Accounts)
	equal(t, "balances", total.String(), want.ERC20.SumAbsBalance)
}

func TestExpectedFactory(t *testing.T) {
	r := start(t, "factory")
	want := r.truthAfterReorgs()
	created := r.logs(query(list(gen.Factory), list(pairCreated)))
	var pairs []common.Address
	for i, l := range created {
		pairs = append(pairs, common.BytesToAddress(l.Data[:32]))
		equal(t, "pair number", new(big.Int).SetBytes(l.Data[32:]).Int64(), int64(i+1))
		equal(t, "code before creation", len(must(r.CodeAt(t.Context(), pairs[i], bigOf(l.BlockNumber-1)))), 0)
		equal(t, "code at creation", len(must(r.CodeAt(t.Context(), pairs[i], bigOf(l.BlockNumber)))) > 0, true)
	}
	equal(t, "PairCreated", sum(created, 1), want.Events["PairCreated"])
	equal(t, "Swap", sum(r.logs(query(pairs, list(swap))), 0), want.Events["Swap"])
	equal(t, "look-alikes", len(r.logs(query(nil, list(swap)))) > want.Events["Swap"].Count, true)
}
