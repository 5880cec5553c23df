package anviltest

import (
	"math/big"
	"slices"
	"testing"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
)

func TestTransfersAcrossAReorg(t *testing.T) {
	a := Start(t, "--chain-id", "777")
	var id hexutil.Uint64
	if a.Call(&id, "eth_chainId"); id != 777 {
		t.Errorf("chain id %d, want 777", id)
	}
	token := a.Deploy(ERC20(t), big.NewInt(1000))
	expect := func(want ...int64) {
		t.Helper()
		var logs []types.Log
		a.Call(&logs, "eth_getLogs", map[string]any{"fromBlock": "0x0", "address": token.Address})
		var got []int64
		for _, log := range logs {
			got = append(got, new(big.Int).SetBytes(log.Data).Int64())
		}
		if !slices.Equal(got, want) {
			t.Errorf("transfers of %v, want %v", got, want)
		}
	}
	alice, bob := a.Accounts[0], a.Accounts[1]
	a.Send(alice, token, "transfer", bob, big.NewInt(30))
	undone := a.Send(bob, token, "transfer", alice, big.NewInt(7))
	expect(1000, 30, 7)

	a.Call(nil, "anvil_reorg", 1, []any{})
	var header types.Header
	if a.Call(&header, "eth_getBlockByNumber", "latest", false); header.Number.Cmp(undone.BlockNumber) != 0 || header.Hash() == undone.BlockHash {
		t.Errorf("block %d was not replaced", undone.BlockNumber)
	}
	expect(1000, 30)

	a.Send(bob, token, "transfer", alice, big.NewInt(30))
	expect(1000, 30, 30)
}
