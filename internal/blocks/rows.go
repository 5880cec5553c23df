package blocks

import (
	"math"

	"github.com/holiman/uint256"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// Room for a row's columns other than its data, so that buffers seldom grow.
const (
	blockRowSize       = 448
	transactionRowSize = 320
	logRowSize         = 272
	traceRowSize       = 208
)

// writer adds the values that block tables share to table.Rows.
type writer struct{ *table.Rows }

func (s *blockSink) begin(w writer, b *chain.Block) {
	w.Begin()
	w.Int64(s.spec.ChainID)
	w.Int64(b.Number)
}

func (w writer) maybeBytes(value []byte, valid bool) {
	if valid {
		w.Bytes(value)
	} else {
		w.Null()
	}
}

func (w writer) maybeHash(h *chain.Optional[chain.Hash])       { w.maybeBytes(h.Value[:], h.Valid) }
func (w writer) maybeAddress(a *chain.Optional[chain.Address]) { w.maybeBytes(a.Value[:], a.Valid) }

func (w writer) maybeInt64(n int64, valid bool) {
	if valid {
		w.Int64(n)
	} else {
		w.Null()
	}
}

func (w writer) maybeAmount(n chain.Optional[uint256.Int]) {
	if n.Valid {
		w.Numeric(&n.Value, false)
	} else {
		w.Null()
	}
}

// maybeGas writes a Numeric, since some chains set their limits to 2^64-1.
func (w writer) maybeGas(n chain.Optional[uint64]) {
	w.maybeAmount(chain.Optional[uint256.Int]{Value: uint256.Int{n.Value}, Valid: n.Valid})
}

func (s *blockSink) blocks(blocks []*chain.Block) *table.Rows {
	w := writer{table.NewRows(blocksTable, blockRowSize*len(blocks))}
	for _, b := range blocks {
		s.begin(w, b)
		w.Bytes(b.Hash[:])
		w.Bytes(b.ParentHash[:])
		w.Time(b.Time)
		w.Int32(int32(len(b.Transactions)))
		w.maybeAddress(&b.Miner)
		w.maybeGas(b.GasLimit)
		w.maybeGas(b.GasUsed)
		w.maybeAmount(b.BaseFee)
		w.maybeGas(b.BlobGasUsed)
		w.maybeInt64(b.Size.Value, b.Size.Valid)
		w.maybeHash(&b.StateRoot)
		w.maybeHash(&b.TxRoot)
		w.maybeHash(&b.ReceiptsRoot)
		w.Bytes(b.ExtraData)
	}
	return w.Rows
}

func (s *blockSink) transactions(blocks []*chain.Block) *table.Rows {
	size := 0
	for _, b := range blocks {
		for i := range b.Transactions {
			size += transactionRowSize + len(b.Transactions[i].Input)
		}
	}
	w := writer{table.NewRows(transactionsTable, size)}
	for _, b := range blocks {
		for i := range b.Transactions {
			s.begin(w, b)
			w.transaction(b, &b.Transactions[i])
			// Receipts may have been fetched for a proof alone, and rows must not depend on that.
			if s.include.Receipts && i < len(b.Receipts) {
				w.receipt(&b.Receipts[i], true)
			} else {
				w.receipt(&noReceipt, false)
			}
		}
	}
	return w.Rows
}

func (w writer) transaction(b *chain.Block, tx *chain.Transaction) {
	w.Int64(tx.Index)
	w.Time(b.Time)
	w.Bytes(tx.Hash[:])
	w.Int32(int32(tx.Type))
	w.Bytes(tx.From[:])
	w.maybeAddress(&tx.To)
	w.Numeric(&tx.Value, false)
	w.maybeAmount(tx.Nonce)
	w.maybeGas(chain.Some(tx.Gas))
	w.maybeAmount(tx.GasPrice)
	w.maybeAmount(tx.MaxFeePerGas)
	w.maybeAmount(tx.MaxPriorityFeePerGas)
	w.Bytes(tx.Input)
}

var noReceipt chain.Receipt

func (w writer) receipt(c *chain.Receipt, valid bool) {
	if c.Status.Valid {
		w.Int32(int32(c.Status.Value))
	} else {
		w.Null()
	}
	w.maybeInt64(c.GasUsed, valid)
	w.maybeAmount(c.EffectiveGasPrice)
	w.maybeAddress(&c.ContractAddress)
}

func (s *blockSink) logs(batch *chain.Batch, clashes *table.Rows) *table.Rows {
	size := 0
	for i := range batch.Logs {
		size += logRowSize + len(batch.Logs[i].Data)
	}
	w := writer{table.NewRows(logsTable, size)}
	for _, b := range batch.Blocks {
		logs := chain.LogsIn(batch.Logs, chain.Span{First: b.Number, Last: b.Number})
		for i := range logs {
			l := &logs[i]
			if i > 0 && l.Index == logs[i-1].Index {
				clashes.Undecoded(s.spec.ChainID, name, l, "another log has the same position")
				continue
			}
			tx := b.Transaction(l.TxIndex)
			s.begin(w, b)
			w.Int64(l.Index)
			w.maybeInt64(l.TxIndex, s.include.Transactions && tx != nil && tx.Hash == l.TxHash)
			w.Time(b.Time)
			w.Bytes(l.TxHash[:])
			w.Bytes(l.Address[:])
			for t := range l.Topics {
				w.maybeBytes(l.Topics[t][:], t < int(l.TopicCount))
			}
			w.Bytes(l.Data)
		}
	}
	return w.Rows
}

func (s *blockSink) traces(blocks []*chain.Block) *table.Rows {
	size := 0
	for _, b := range blocks {
		for i := range b.Traces {
			size += traceRowSize + len(b.Traces[i].Input) + len(b.Traces[i].Output)
		}
	}
	w := writer{table.NewRows(tracesTable, size)}
	for _, b := range blocks {
		const none = math.MaxInt32
		failedAt := int32(none) // the depth of the outermost failed call that is still open
		for i := range b.Traces {
			t := &b.Traces[i]
			if t.Index == 0 || t.Depth <= failedAt {
				failedAt = none
			}
			if t.Error != "" {
				failedAt = min(failedAt, t.Depth)
			}
			s.begin(w, b)
			w.trace(b, t)
			w.Bool(failedAt != none)
		}
	}
	return w.Rows
}

func (w writer) trace(b *chain.Block, t *chain.Trace) {
	w.Int64(t.TxIndex)
	w.Int64(t.Index)
	w.Time(b.Time)
	w.Int32(t.Depth)
	w.Text([]byte(t.Type))
	w.Bytes(t.From[:])
	w.maybeAddress(&t.To)
	w.maybeAmount(t.Value)
	w.maybeGas(t.Gas)
	w.maybeGas(t.GasUsed)
	w.Bytes(t.Input)
	w.Bytes(t.Output)
	w.maybeBytes(table.CleanText([]byte(t.Error)), t.Error != "")
}
