package proof

import (
	"slices"

	"sluice/internal/chain"
)

// failuresToGiveUp keeps one bad answer from switching a check off for good.
const failuresToGiveUp = 2

// Learn settles untested checks from blocks with their transactions and, where
// the node has them, their receipts. A check holds if every block that is
// evidence passes, and is absent if several fail and none passes. Mixed results
// may be the node's fault, so they settle nothing.
func (r Rules) Learn(chainID int64, blocks []*chain.Block) Rules {
	if r.Dialect == Ethereum && !r.TypesListed && !r.Settled() {
		r.Dialect = dialectOf(blocks)
	}
	for _, c := range checks {
		if *c.standing(&r) != Untested {
			continue
		}
		alone := Rules{Dialect: r.Dialect, SystemLogs: r.SystemLogs}
		*c.standing(&alone) = Holds
		var passed, failed int
		for _, b := range blocks {
			switch evidence, err := c.try(alone, chainID, b); {
			case !evidence || b.Number == 0: // A genesis block is written by hand.
			case err == nil:
				passed++
			default:
				failed++
			}
		}
		if passed > 0 && failed == 0 {
			*c.standing(&r) = Holds
		} else if passed == 0 && failed >= failuresToGiveUp {
			*c.standing(&r) = Absent
		}
	}
	return r
}

// dialectOf knows a rollup by the system transaction that opens each block.
func dialectOf(blocks []*chain.Block) Dialect {
	for _, b := range blocks {
		if len(b.Transactions) == 0 {
			continue
		}
		switch b.Transactions[0].Type {
		case opDeposit:
			return OPStack
		case arbitrumInternal:
			return Arbitrum
		}
	}
	return Ethereum
}

func tryHeader(r Rules, _ int64, b *chain.Block) (bool, error) { return true, r.Header(b.Header) }

func tryTxRoot(r Rules, chainID int64, b *chain.Block) (bool, error) {
	if !usable(b.TxRoot) {
		return true, mismatch(b.Header, "no transactions root")
	}
	opaque := slices.ContainsFunc(b.Transactions, func(tx chain.Transaction) bool { return !r.Dialect.encodes(tx.Type) })
	return len(b.Transactions) > 0 && !opaque, r.Transactions(chainID, b)
}

func trySender(r Rules, chainID int64, b *chain.Block) (bool, error) {
	signed := slices.ContainsFunc(b.Transactions, func(tx chain.Transaction) bool { return r.Dialect.signs(&tx) })
	return signed, r.Transactions(chainID, b)
}

func tryReceiptsRoot(r Rules, _ int64, b *chain.Block) (bool, error) {
	if !usable(b.ReceiptsRoot) {
		return true, mismatch(b.Header, "no receipts root")
	}
	proved, err := r.Receipts(b.Header, b.Receipts)
	return len(b.Receipts) > 0 && (proved || err != nil), err
}

func tryBloom(r Rules, _ int64, b *chain.Block) (bool, error) {
	var logs []chain.Log
	for i := range b.Receipts {
		logs = append(logs, b.Receipts[i].Logs...)
	}
	if !hasBloom(b.Header) {
		return len(logs) > 0, mismatch(b.Header, "no bloom")
	}
	return len(logs) > 0, r.Bloom(b.Header, logs)
}
