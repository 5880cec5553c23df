package render

import (
	"github.com/ethereum/go-ethereum/core/types"

	"sluice/internal/devchain/ledger"
)

// Header writes b as a newHeads subscription announces it.
func (w *Writer) Header(b *ledger.Block) {
	w.openHeader(b)
	w.Text("}")
}

// Block writes b with whole transactions or with their hashes.
func (w *Writer) Block(b *ledger.Block, full bool) {
	w.openHeader(b)
	w.quantity(`,"size":`, b.Size)
	w.Text(`,"transactions":`)
	txs := b.Txs()
	w.Array(len(txs), func(i int) {
		if full {
			w.Tx(b, i)
		} else {
			w.data("", txs[i].Hash[:])
		}
	})
	w.Text(`,"uncles":[],"withdrawals":`)
	withdrawals := b.Withdrawals()
	w.Array(len(withdrawals), func(i int) {
		w.quantity(`{"index":`, withdrawals[i].Index)
		w.quantity(`,"validatorIndex":`, withdrawals[i].Validator)
		w.data(`,"address":`, withdrawals[i].Address[:])
		w.quantity(`,"amount":`, withdrawals[i].Amount)
		w.Text("}")
	})
	w.Text("}")
}

func (w *Writer) openHeader(b *ledger.Block) {
	w.quantity(`{"baseFeePerGas":`, b.BaseFee)
	w.Text(`,"blobGasUsed":"0x0","difficulty":"0x0","excessBlobGas":"0x0"`)
	w.data(`,"extraData":`, []byte(ledger.ExtraData))
	w.quantity(`,"gasLimit":`, ledger.GasLimit)
	w.quantity(`,"gasUsed":`, b.GasUsed)
	w.data(`,"hash":`, b.Hash[:])
	w.data(`,"logsBloom":`, b.Bloom[:])
	w.data(`,"miner":`, b.Miner[:])
	w.data(`,"mixHash":`, b.MixHash[:])
	w.Text(`,"nonce":"0x0000000000000000"`)
	w.quantity(`,"number":`, b.Number)
	w.data(`,"parentBeaconBlockRoot":`, b.BeaconRoot[:])
	w.data(`,"parentHash":`, b.ParentHash[:])
	w.data(`,"receiptsRoot":`, b.ReceiptRoot[:])
	w.data(`,"requestsHash":`, types.EmptyRequestsHash[:])
	w.data(`,"sha3Uncles":`, types.EmptyUncleHash[:])
	w.data(`,"stateRoot":`, b.StateRoot[:])
	w.quantity(`,"timestamp":`, b.Time)
	w.data(`,"transactionsRoot":`, b.TxRoot[:])
	w.data(`,"withdrawalsRoot":`, b.WithdrawalsRoot[:])
}
