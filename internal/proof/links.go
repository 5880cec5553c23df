package proof

import (
	"cmp"

	"sluice/internal/chain"
)

// Links checks that a block's transactions, its receipts and traces if they
// were fetched, and these logs all name the block and one another. It holds on
// every chain, and costs next to nothing.
func Links(b *chain.Block, logs []chain.Log) error {
	return cmp.Or(linkTransactions(b), linkReceipts(b), linkTraces(b), linkLogs(b, logs))
}

func linkTransactions(b *chain.Block) error {
	for i := range b.Transactions {
		tx := &b.Transactions[i]
		if tx.BlockNumber != b.Number || tx.BlockHash != b.Hash {
			return mismatch(b.Header, "transaction %d is of block %d, %s, not of %s", i, tx.BlockNumber, tx.BlockHash, b.Hash)
		}
		if tx.Index != int64(i) && (tx.Index < int64(i) || i != len(b.Transactions)-1 || tx.Hash != stateSyncHash(b.Header)) {
			return mismatch(b.Header, "transaction %d comes where transaction %d should", tx.Index, i)
		}
	}
	return nil
}

func linkReceipts(b *chain.Block) error {
	if b.Receipts == nil {
		return nil
	}
	// Polygon's nodes may give a state sync's transaction or its receipt alone.
	txs, receipts := b.Transactions, b.Receipts
	if len(txs) != len(receipts) {
		txs = withoutStateSync(Polygon, b.Header, txs, func(tx *chain.Transaction) chain.Hash { return tx.Hash })
		receipts = withoutStateSync(Polygon, b.Header, receipts, func(c *chain.Receipt) chain.Hash { return c.TxHash })
	}
	if len(txs) != len(receipts) {
		return mismatch(b.Header, "%d receipts for %d transactions", len(receipts), len(txs))
	}
	for i := range receipts {
		c, tx := &receipts[i], &txs[i]
		if c.BlockNumber != b.Number || c.BlockHash != b.Hash || c.TxIndex != tx.Index || c.TxHash != tx.Hash {
			return mismatch(b.Header, "transaction %d, %s, has the receipt of %s in block %s", i, tx.Hash, c.TxHash, c.BlockHash)
		}
	}
	return nil
}

func linkTraces(b *chain.Block) error {
	if b.Traces == nil {
		return nil
	}
	traces := b.Traces
	for i := range b.Transactions {
		tx, count := &b.Transactions[i], 0
		signed := !tx.R.IsZero() // Nodes differ on whether and how they trace system transactions.
		for ; count < len(traces) && traces[count].TxIndex == tx.Index; count++ {
			t := &traces[count]
			// With no hash to go by, the sender tells one branch's traces from another's.
			if t.BlockHash.Valid && t.BlockHash.Value != b.Hash || t.TxHash.Valid && t.TxHash.Value != tx.Hash ||
				!t.TxHash.Valid && count == 0 && signed && t.From != tx.From {
				return mismatch(b.Header, "transaction %d, %s, has the trace of another", i, tx.Hash)
			}
		}
		if count == 0 && signed {
			return mismatch(b.Header, "transaction %d has no trace", i)
		}
		traces = traces[count:]
	}
	if len(traces) > 0 {
		return mismatch(b.Header, "a trace is of transaction %d, which the block lacks", traces[0].TxIndex)
	}
	return nil
}

func linkLogs(b *chain.Block, logs []chain.Log) error {
	var previousIndex int64
	for i := range logs {
		l := &logs[i]
		if l.Block() != b.Ref() {
			return strayLog(b.Header, l)
		}
		if l.Index < previousIndex {
			return mismatch(b.Header, "log %d comes after log %d", l.Index, previousIndex)
		}
		previousIndex = l.Index
		tx := b.Transaction(l.TxIndex)
		if (tx == nil || tx.Hash != l.TxHash) && l.TxHash != (chain.Hash{}) && l.TxHash != stateSyncHash(b.Header) {
			return mismatch(b.Header, "log %d names %s as transaction %d, which it is not", l.Index, l.TxHash, l.TxIndex)
		}
	}
	return nil
}
