package render

import "sluice/internal/devchain/ledger"

// sharedLogFields remembers the JSON that all logs of a transaction have in common.
type sharedLogFields struct {
	block *ledger.Block
	tx    uint16
	json  []byte
}

// Log writes log i of b.
func (w *Writer) Log(b *ledger.Block, i int) {
	l := &b.Logs()[i]
	w.data(`{"address":`, l.Address[:])
	w.Text(`,"topics":[`)
	separator := ""
	for t := range l.TopicCount {
		w.data(separator, l.Topics[t][:])
		separator = ","
	}
	w.data(`],"data":`, b.Bytes(l.Data))
	w.logOrigin(b, l.Tx)
	w.quantity(`,"logIndex":`, uint64(i))
	w.Text(`,"removed":false}`)
}

func (w *Writer) logOrigin(b *ledger.Block, tx uint16) {
	if w.shared.block == b && w.shared.tx == tx {
		w.Bytes(w.shared.json)
		return
	}
	start := len(w.buf)
	w.quantity(`,"blockNumber":`, b.Number)
	w.data(`,"transactionHash":`, b.Txs()[tx].Hash[:])
	w.quantity(`,"transactionIndex":`, uint64(tx))
	w.data(`,"blockHash":`, b.Hash[:])
	if w.timestamps {
		w.quantity(`,"blockTimestamp":`, b.Time)
	}
	w.shared = sharedLogFields{b, tx, append(w.shared.json[:0], w.buf[start:]...)}
}
