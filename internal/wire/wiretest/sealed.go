package wiretest

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/trie"
	"github.com/holiman/uint256"
)

// Object is a JSON object, as encoding/json reads it.
type Object = map[string]any

// Must returns value, or panics.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Parse reads JSON by encoding/json, the reference.
func Parse[T any](text []byte) (value T) {
	err := json.Unmarshal(text, &value)
	return Must(value, err)
}

// Sealed returns a block whose every hash go-ethereum made. It has count
// transactions, of each of Ethereum's types in turn, with two logs each.
func Sealed(t testing.TB, chainID, number int64, count int) Answers {
	t.Helper()
	key := Must(crypto.ToECDSA(bytes.Repeat([]byte{7}, 32)))
	var txs []*types.Transaction
	receipts := []*types.Receipt{}
	for i := range count {
		tx := types.MustSignNewTx(key, types.LatestSignerForChainID(big.NewInt(chainID)), unsigned(chainID, i))
		receipt := &types.Receipt{Type: tx.Type(), Status: uint64(i % 2), GasUsed: 30_000, CumulativeGasUsed: uint64(30_000 * (i + 1)), TxHash: tx.Hash()}
		for j := range 2 {
			topics := []common.Hash{{1}, {2, byte(i)}, {3, byte(j)}, {4}}
			receipt.Logs = append(receipt.Logs, &types.Log{Address: common.Address{9, byte(i), byte(j)}, Topics: topics[:(i+j)%5], Data: make([]byte, 32*j)})
		}
		receipt.Bloom = types.CreateBloom(receipt)
		txs, receipts = append(txs, tx), append(receipts, receipt)
	}
	block := types.NewBlock(&types.Header{
		Number: big.NewInt(number), Time: 1_700_000_000, Difficulty: new(big.Int), GasLimit: 1 << 40, Extra: []byte("sealed"),
		BaseFee: big.NewInt(7), BlobGasUsed: new(uint64(1)), ExcessBlobGas: new(uint64(2)), ParentBeaconRoot: &common.Hash{3},
		RequestsHash: &common.Hash{4}, BlockAccessListHash: &common.Hash{5}, SlotNumber: new(uint64(6)),
	}, &types.Body{Transactions: txs, Withdrawals: []*types.Withdrawal{}}, receipts, trie.NewStackTrie(nil))
	return answer(block, receipts, crypto.PubkeyToAddress(key.PublicKey))
}

func unsigned(chainID int64, i int) types.TxData {
	id, nonce, to, input := uint256.NewInt(uint64(chainID)), uint64(i), common.Address{8}, []byte{0xca, 0xfe, byte(i)}
	tip, fee, value := uint256.NewInt(2), uint256.NewInt(9), new(uint256.Int).Lsh(uint256.NewInt(5), 200)
	access := types.AccessList{{Address: to, StorageKeys: []common.Hash{{1}, {2}}}}
	return []types.TxData{
		&types.LegacyTx{Nonce: nonce, GasPrice: fee.ToBig(), Gas: 50_000, Data: input},
		&types.AccessListTx{ChainID: id.ToBig(), Nonce: nonce, GasPrice: fee.ToBig(), Gas: 50_000, To: &to, AccessList: access},
		&types.DynamicFeeTx{ChainID: id.ToBig(), Nonce: nonce, GasTipCap: tip.ToBig(), GasFeeCap: fee.ToBig(), Gas: 50_000, To: &to, Value: value.ToBig(), Data: input},
		&types.BlobTx{ChainID: id, Nonce: nonce, GasTipCap: tip, GasFeeCap: fee, Gas: 50_000, To: to, BlobFeeCap: fee, BlobHashes: []common.Hash{{1}}},
		&types.SetCodeTx{ChainID: id, Nonce: nonce, GasTipCap: tip, GasFeeCap: fee, Gas: 50_000, To: to, AccessList: access,
			AuthList: []types.SetCodeAuthorization{{ChainID: *id, Address: to, Nonce: 3, V: 1, R: *value, S: *fee}}},
	}[i%5]
}

// answer adds the fields that a node derives.
func answer(block *types.Block, receipts []*types.Receipt, from common.Address) Answers {
	object := func(value json.Marshaler) Object { return Parse[Object](Must(value.MarshalJSON())) }
	txs := []Object{}
	var logIndex uint
	for i, tx := range block.Transactions() {
		txs = append(txs, object(tx))
		maps.Copy(txs[i], Object{"from": from, "blockHash": block.Hash(), "blockNumber": hexutil.Uint64(block.NumberU64()), "transactionIndex": hexutil.Uint(i)})
		receipts[i].BlockHash, receipts[i].BlockNumber, receipts[i].TransactionIndex = block.Hash(), block.Number(), uint(i)
		for _, l := range receipts[i].Logs {
			l.BlockHash, l.BlockNumber, l.BlockTimestamp = block.Hash(), block.NumberU64(), block.Time()
			l.TxHash, l.TxIndex, l.Index = tx.Hash(), uint(i), logIndex
			logIndex++
		}
	}
	header := object(block.Header())
	header["transactions"] = txs
	return Answers{Block: Must(json.Marshal(header)), Receipts: Must(json.Marshal(receipts))}
}
