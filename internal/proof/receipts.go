package proof

import (
	"bytes"
	"slices"

	"sluice/internal/chain"
)

// Receipts checks all of a block's receipts against its receipts root. When
// proved is true, their logs are exactly the block's, system logs aside, and
// carry the right positions. It is false with no error where the chain or the
// block has no root that we can recompute.
func (r Rules) Receipts(h *chain.Header, receipts []chain.Receipt) (proved bool, err error) {
	if !r.applies(r.ReceiptsRoot, h) || !usable(h.ReceiptsRoot) {
		return false, nil
	}
	receipts = withoutStateSync(r.Dialect, h, receipts, func(c *chain.Receipt) chain.Hash { return c.TxHash })
	if err := r.positions(h, receipts); err != nil {
		return false, err
	}
	root := receiptsRoot(receipts, false)
	if root == h.ReceiptsRoot.Value {
		return true, nil
	}
	// Some nodes give both a status and a state root, and either may be the filler.
	hasState := len(receipts) > 0 && len(receipts[0].PostState) > 0
	if hasState && receipts[0].Status.Valid && receiptsRoot(receipts, true) == h.ReceiptsRoot.Value {
		return true, nil
	}
	lostState := len(receipts) > 0 && !hasState && h.Number < r.Byzantium && !h.BaseFee.Valid
	// A chain's own type may have a receipt of its own form. A type that the chain is known to lack is no excuse.
	foreign := slices.ContainsFunc(receipts, func(c chain.Receipt) bool {
		return !r.Dialect.encodes(c.Type) && (!r.TypesListed || r.Dialect.lists(c.Type))
	})
	if lostState || foreign {
		return false, nil
	}
	return false, mismatch(h, "its %d receipts give the root %s, not the header's %s", len(receipts), root, h.ReceiptsRoot.Value)
}

// positions checks the fields that a node derives, which the root leaves out.
func (r Rules) positions(h *chain.Header, receipts []chain.Receipt) error {
	hashes := withoutStateSync(r.Dialect, h, h.TxHashes, func(hash *chain.Hash) chain.Hash { return *hash })
	if hashes != nil && len(hashes) != len(receipts) {
		return mismatch(h, "%d receipts for %d transactions", len(receipts), len(hashes))
	}
	var logIndex int64
	var gasBefore uint64
	for i := range receipts {
		c := &receipts[i]
		if c.TxIndex != int64(i) || (chain.Ref{Number: c.BlockNumber, Hash: c.BlockHash}) != h.Ref() || hashes != nil && c.TxHash != hashes[i] {
			return mismatch(h, "receipt %d is of another transaction: %s, number %d of block %s", i, c.TxHash, c.TxIndex, c.BlockHash)
		}
		if r.Dialect.encodes(c.Type) && uint64(c.GasUsed) != c.CumulativeGasUsed-gasBefore {
			return mismatch(h, "receipt %d used %d gas, but the total goes from %d to %d", i, c.GasUsed, gasBefore, c.CumulativeGasUsed)
		}
		gasBefore = c.CumulativeGasUsed
		for j := range c.Logs {
			l := &c.Logs[j]
			if err := logAt(h, l, logIndex); err != nil {
				return err
			}
			if l.TxIndex != c.TxIndex || l.TxHash != c.TxHash {
				return mismatch(h, "log %d is in receipt %d but names transaction %d, %s", l.Index, i, l.TxIndex, l.TxHash)
			}
			logIndex++
		}
	}
	return nil
}

// logAt checks that l claims to be the log of h with this index.
func logAt(h *chain.Header, l *chain.Log, index int64) error {
	switch {
	case l.Block() != h.Ref():
		return strayLog(h, l)
	case l.Index != index:
		return mismatch(h, "log %d comes where log %d should", l.Index, index)
	case l.Time != 0 && chain.ConvertToSeconds(uint64(l.Time)) != h.Time:
		return mismatch(h, "log %d has the time %d, not the header's %d", l.Index, l.Time, h.Time)
	}
	return nil
}

func strayLog(h *chain.Header, l *chain.Log) error {
	return mismatch(h, "log %d is of block %d, %s, not of %s", l.Index, l.BlockNumber, l.BlockHash, h.Hash)
}

func receiptsRoot(receipts []chain.Receipt, byStatus bool) chain.Hash {
	return leaves{len(receipts), func(i int, out *bytes.Buffer) {
		encode(out, receipts[i].Type, func(e encoder) { e.receipt(&receipts[i], byStatus) })
	}}.root()
}

func (e encoder) receipt(c *chain.Receipt, byStatus bool) {
	if byStatus || len(c.PostState) == 0 {
		e.WriteUint64(c.Status.Value)
	} else {
		e.WriteBytes(c.PostState)
	}
	e.WriteUint64(c.CumulativeGasUsed)
	// The root covers the logs themselves, so taking the node's bloom costs no trust.
	if c.Bloom.Valid {
		e.WriteBytes(c.Bloom.Value[:])
	} else {
		e.WriteBytes(bloomOf(c.Logs)[:])
	}
	logs := e.List()
	for i := range c.Logs {
		l, entry := &c.Logs[i], e.List()
		e.WriteBytes(l.Address[:])
		e.hashes(l.Topics[:l.TopicCount])
		e.WriteBytes(l.Data)
		e.ListEnd(entry)
	}
	e.ListEnd(logs)
	if c.Type == opDeposit && c.DepositVersion.Valid {
		e.WriteUint64(c.DepositNonce.Value)
		e.WriteUint64(c.DepositVersion.Value)
	}
}
