package devchain

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/rpc"
	"github.com/ethereum/go-ethereum/trie"
)

func TestCommitments(t *testing.T) {
	for workload := range smallScale {
		t.Run(workload, func(t *testing.T) {
			r := start(t, workload)
			r.call(nil, "rig_mine", 4)
			r.call(nil, "rig_reorg", 3, 2)
			var parent common.Hash
			for n := range r.info().Head + 1 {
				b := must(r.BlockByNumber(t.Context(), bigOf(n)))
				equal(t, "parent hash", b.ParentHash(), parent)
				checkBlock(t, r, b)
				parent = b.Hash()
			}
			equal(t, "head hash", r.info().HeadHash, parent)
		})
	}
}

func checkBlock(t *testing.T, r *testRig, b *types.Block) {
	var claimed struct {
		Hash         common.Hash
		Size         hexutil.Uint64
		Transactions []common.Hash
	}
	r.call(&claimed, "eth_getBlockByHash", b.Hash(), false)
	equal(t, "hash", claimed.Hash, b.Hash())
	equal(t, "size", uint64(claimed.Size), b.Size())

	receipts := types.Receipts(must(r.BlockReceipts(t.Context(), rpc.BlockNumberOrHashWithHash(b.Hash(), true))))
	equal(t, "transactions root", types.DeriveSha(b.Transactions(), trie.NewStackTrie(nil)), b.TxHash())
	equal(t, "receipts root", types.DeriveSha(receipts, trie.NewStackTrie(nil)), b.ReceiptHash())
	equal(t, "withdrawals root", types.DeriveSha(b.Withdrawals(), trie.NewStackTrie(nil)), *b.Header().WithdrawalsHash)
	equal(t, "bloom", types.MergeBloom(receipts), b.Bloom())
	equal(t, "requests hash", *b.RequestsHash(), types.EmptyRequestsHash)

	var logIndex uint
	for i, tx := range b.Transactions() {
		receipt := receipts[i]
		equal(t, "transaction hash", claimed.Transactions[i], tx.Hash())
		equal(t, "receipt's transaction", receipt.TxHash, tx.Hash())
		equal(t, "receipt's bloom", receipt.Bloom, types.CreateBloom(receipt))

		claimedSender := must(r.TransactionSender(t.Context(), tx, b.Hash(), uint(i)))
		sender := must(types.LatestSignerForChainID(bigOf(1)).Sender(tx))
		equal(t, "sender", claimedSender, sender)
		if tx.To() == nil {
			equal(t, "contract address", receipt.ContractAddress, crypto.CreateAddress(sender, tx.Nonce()))
		}
		for _, l := range receipt.Logs {
			want := types.Log{
				Address: l.Address, Topics: l.Topics, Data: l.Data, Index: logIndex, TxHash: tx.Hash(), TxIndex: uint(i),
				BlockNumber: b.NumberU64(), BlockHash: b.Hash(), BlockTimestamp: b.Time(),
			}
			if !reflect.DeepEqual(*l, want) {
				t.Fatalf("log: got %+v, want %+v", *l, want)
			}
			logIndex++
		}
		if i == 0 {
			byHash, _, err := r.TransactionByHash(t.Context(), tx.Hash())
			equal(t, "transaction by hash", must(byHash, err).Hash(), tx.Hash())
			equal(t, "receipt by hash", reflect.DeepEqual(must(r.TransactionReceipt(t.Context(), tx.Hash())), receipt), true)
		}
	}
}

func TestLogsAreGethsBytes(t *testing.T) {
	r := start(t, "blocks")
	var raw json.RawMessage
	r.call(&raw, "eth_getLogs", map[string]any{"fromBlock": "earliest"})
	var logs []types.Log
	equal(t, "decoding", json.Unmarshal(raw, &logs), nil)
	equal(t, "same bytes", len(logs) > 0 && string(must(json.Marshal(logs))) == string(raw), true)

	r = start(t, "blocks", func(c *Config) { c.OmitLogTimestamps = true })
	var bare []map[string]any
	r.call(&bare, "eth_getLogs", map[string]any{"fromBlock": "earliest"})
	equal(t, "blockTimestamp", bare[0]["blockTimestamp"], nil)
}
