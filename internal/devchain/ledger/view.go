package ledger

import "github.com/ethereum/go-ethereum/common"

// View is the chain as one node sees it. It is valid only inside Chain.Read.
type View struct {
	Head    uint64
	Lagging bool
	chain   *Chain
}

func (v View) ChainID() uint64   { return v.chain.ID }
func (v View) Safe() uint64      { return v.Head - min(v.Head, 32) }
func (v View) Finalized() uint64 { return v.Head - min(v.Head, 64) }

// ByNumber returns a canonical block, or nil above the head.
func (v View) ByNumber(n uint64) *Block {
	if n > v.Head {
		return nil
	}
	return v.chain.canonical[n]
}

// ByHash returns a block, orphaned or not, or nil.
func (v View) ByHash(h common.Hash) *Block {
	b := v.chain.byHash[shortKey(h)]
	if b == nil || b.Hash != h || v.Lagging && b.Number > v.Head {
		return nil
	}
	return b
}

// Tx returns the canonical block that holds a transaction and its index, or nil.
func (v View) Tx(h common.Hash) (*Block, int) {
	place := v.chain.byTx[shortKey(h)]
	b, i := v.ByNumber(uint64(place.block)), int(place.index)
	if b == nil || i >= len(b.Txs()) || b.Txs()[i].Hash != h {
		return nil, 0
	}
	return b, i
}

// HasCode reports whether a is a contract at block n.
func (v View) HasCode(a common.Address, n uint64) bool {
	list := v.chain.byAddress[a]
	return len(list) > 0 && uint64(list[0]) <= n
}

// EventRange returns the first and last block with workload events, or zeros.
func (v View) EventRange() (first, last uint64) {
	last = v.Head
	for last > 0 && !v.ByNumber(last).HasEvents {
		last--
	}
	for first < last && !v.ByNumber(first).HasEvents {
		first++
	}
	return first, last
}
