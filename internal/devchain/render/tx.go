package render

import (
	"github.com/ethereum/go-ethereum/core/types"

	"sluice/internal/devchain/ledger"
)

// Tx writes transaction i of b.
func (w *Writer) Tx(b *ledger.Block, i int) {
	tx := &b.Txs()[i]
	w.data(`{"blockHash":`, b.Hash[:])
	w.quantity(`,"blockNumber":`, b.Number)
	if w.timestamps {
		w.quantity(`,"blockTimestamp":`, b.Time)
	}
	w.data(`,"from":`, tx.From[:])
	w.quantity(`,"gas":`, tx.Gas)
	w.quantity(`,"gasPrice":`, tx.EffectivePrice)
	if tx.Type == types.DynamicFeeTxType {
		w.quantity(`,"maxFeePerGas":`, tx.FeeCap)
		w.quantity(`,"maxPriorityFeePerGas":`, tx.TipCap)
	}
	w.data(`,"hash":`, tx.Hash[:])
	w.data(`,"input":`, b.Bytes(tx.Input))
	w.quantity(`,"nonce":`, tx.Nonce)
	w.dataOrNull(`,"to":`, tx.To[:], !tx.Creates)
	w.quantity(`,"transactionIndex":`, uint64(i))
	w.quantity(`,"value":`, tx.Value)
	w.quantity(`,"type":`, uint64(tx.Type))
	if tx.Type != types.LegacyTxType {
		w.Text(`,"accessList":`)
		w.Bytes(b.Bytes(tx.AccessListJSON))
	}
	w.quantity(`,"chainId":`, tx.ChainID)
	w.quantity(`,"v":`, tx.V)
	w.bigQuantity(`,"r":`, &tx.R)
	w.bigQuantity(`,"s":`, &tx.S)
	if tx.Type != types.LegacyTxType {
		w.quantity(`,"yParity":`, tx.V)
	}
	w.Text("}")
}

// Receipt writes the receipt of transaction i of b.
func (w *Writer) Receipt(b *ledger.Block, i int) {
	tx := &b.Txs()[i]
	w.data(`{"blockHash":`, b.Hash[:])
	w.quantity(`,"blockNumber":`, b.Number)
	w.dataOrNull(`,"contractAddress":`, tx.To[:], tx.Creates)
	w.quantity(`,"cumulativeGasUsed":`, tx.CumulativeGas)
	w.quantity(`,"effectiveGasPrice":`, tx.EffectivePrice)
	w.data(`,"from":`, tx.From[:])
	w.quantity(`,"gasUsed":`, tx.GasUsed)
	w.Text(`,"logs":`)
	w.Array(int(tx.LogCount), func(l int) { w.Log(b, int(tx.FirstLog)+l) })
	w.data(`,"logsBloom":`, tx.Bloom[:])
	w.quantity(`,"status":`, uint64(tx.Status))
	w.dataOrNull(`,"to":`, tx.To[:], !tx.Creates)
	w.data(`,"transactionHash":`, tx.Hash[:])
	w.quantity(`,"transactionIndex":`, uint64(i))
	w.quantity(`,"type":`, uint64(tx.Type))
	w.Text("}")
}

func (w *Writer) dataOrNull(prefix string, b []byte, present bool) {
	if present {
		w.data(prefix, b)
		return
	}
	w.Text(prefix)
	w.Text("null")
}
