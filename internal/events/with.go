package events

import (
	"slices"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// with writes an event's optional columns.
type with struct {
	columns              []func(*table.Rows, details)
	transaction, receipt bool // what must be fetched
}

// details has nil for what a log lacks, and for what was not asked for: another
// sink's needs must not change this one's rows.
type details struct {
	log     *chain.Log
	tx      *chain.Transaction
	receipt *chain.Receipt
}

func newWith(columns []table.Column) with {
	has := func(names ...string) bool {
		return slices.ContainsFunc(columns, func(c table.Column) bool { return slices.Contains(names, c.Name) })
	}
	w := with{receipt: has("gas_used", "gas_price")}
	w.transaction = has("tx_value", "tx_input") || (has("tx_from", "tx_to") && !w.receipt)
	for _, column := range columns {
		w.columns = append(w.columns, writers[column.Name])
	}
	return w
}

func (w *with) write(rows *table.Rows, batch *chain.Batch, l *chain.Log) {
	d := details{log: l}
	if w.transaction && hasTransaction(l) {
		d.tx = batch.Transactions[l.Tx()]
	}
	if w.receipt && hasTransaction(l) {
		d.receipt = batch.Receipts[l.Tx()]
	}
	for _, write := range w.columns {
		write(rows, d)
	}
}

var writers = map[string]func(*table.Rows, details){
	"block_hash": func(rows *table.Rows, d details) { rows.Bytes(d.log.BlockHash[:]) },
	"tx_index": func(rows *table.Rows, d details) {
		if hasTransaction(d.log) {
			rows.Int64(d.log.TxIndex)
		} else {
			rows.Null()
		}
	},
	"tx_from": func(rows *table.Rows, d details) {
		switch {
		case d.tx != nil:
			rows.Bytes(d.tx.From[:])
		case d.receipt != nil && d.receipt.From.Valid:
			rows.Bytes(d.receipt.From.Value[:])
		default:
			rows.Null()
		}
	},
	"tx_to": func(rows *table.Rows, d details) {
		switch {
		case d.tx != nil && d.tx.To.Valid:
			rows.Bytes(d.tx.To.Value[:])
		case d.receipt != nil && d.receipt.To.Valid:
			rows.Bytes(d.receipt.To.Value[:])
		default:
			rows.Null()
		}
	},
	"tx_value": func(rows *table.Rows, d details) {
		if d.tx != nil {
			rows.Numeric(&d.tx.Value, false)
		} else {
			rows.Null()
		}
	},
	"tx_input": func(rows *table.Rows, d details) {
		if d.tx != nil {
			rows.Bytes(d.tx.Input)
		} else {
			rows.Null()
		}
	},
	"gas_used": func(rows *table.Rows, d details) {
		if d.receipt != nil {
			rows.Int64(d.receipt.GasUsed)
		} else {
			rows.Null()
		}
	},
	"gas_price": func(rows *table.Rows, d details) {
		switch {
		case d.receipt != nil && d.receipt.EffectiveGasPrice.Valid:
			rows.Numeric(&d.receipt.EffectiveGasPrice.Value, false)
		case d.tx != nil && d.tx.GasPrice.Valid:
			rows.Numeric(&d.tx.GasPrice.Value, false)
		default:
			rows.Null()
		}
	},
}
