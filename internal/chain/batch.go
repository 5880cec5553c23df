package chain

// TxPlace locates a transaction. Its hash cannot: hashes repeat on some chains.
type TxPlace struct{ Block, Index int64 }

// Batch is what was fetched for a span of blocks, all from one branch.
type Batch struct {
	Span Span
	// Logs are in chain order and have their Time. They may include logs that
	// nobody asked for, and, from a faulty chain, several at one position.
	Logs []Log
	// Blocks has every block of Span in order, if whole blocks were asked for.
	Blocks []*Block
	// Transactions and Receipts hold those that were asked for by log. A system
	// log has neither.
	Transactions map[TxPlace]*Transaction
	Receipts     map[TxPlace]*Receipt
}

// Within returns a view of the part of b that lies in span.
func (b *Batch) Within(span Span) *Batch {
	part := *b
	part.Span = b.Span.Within(span)
	part.Logs = LogsIn(b.Logs, span)
	part.Blocks = nil
	for _, block := range b.Blocks {
		if span.Contains(block.Number) {
			part.Blocks = append(part.Blocks, block)
		}
	}
	return &part
}
