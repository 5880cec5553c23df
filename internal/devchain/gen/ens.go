package gen

import (
	"maps"
	"slices"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/devchain/ledger"
)

// naming is the "ens" workload. The first hundredth of the chain is auctions on
// the old registry. The rest has the same mix throughout, so that any two parts
// of it are equal work.
type naming struct {
	seed, last uint64
	resumed    bool

	names     []standing                // by id, oldest first
	journal   []revision                // oldest first
	claimedAt map[common.Address]uint64 // the block of each address's first reverse claim
}

// A standing is what later events must know of a name.
type standing struct {
	born, expiry    uint64
	parent          int // an id, or underETH
	owner, resolver common.Address
	wrapped         bool
	auctioned       bool // and not yet migrated
}

// A revision is what a reorg of its block restores.
type revision struct {
	block uint64
	id    int
	was   standing
}

func newNaming(seed, last uint64) workload {
	return &naming{seed: seed, last: last, claimedAt: map[common.Address]uint64{}}
}

func (w *naming) fill(d *draft) {
	const logsPerTx = 25 // in bulk, as signing is most of the time that generating takes
	d.hasEvents = true
	launch := w.last/100 + 1
	if d.number == 1 {
		w.begin(d).newOwner(oldRegistry, common.Hash{}, hashOf("eth"), auctionRegistrar)
	}
	if d.number == launch {
		w.begin(d).launch()
	}
	for left := d.between(200, 300); left > 0; {
		tx := w.begin(d)
		for len(tx.logs) < min(left, logsPerTx) {
			if d.number < launch {
				tx.auction(w.add(d, underETH))
			} else {
				w.act(tx)
			}
		}
		left -= len(tx.logs)
	}
}

func (w *naming) begin(d *draft) ensTx {
	return ensTx{d, d.call(d.member("router", 50), d.calldata(2)), w.claimedAt}
}

func (w *naming) act(tx ensTx) {
	roll := tx.IntN(100)
	if roll < 28 || len(w.names) == 0 {
		tx.register(w.add(tx.draft, underETH))
		return
	}
	n := w.pick(tx.draft)
	switch {
	case n.auctioned:
		tx.migrate(n)
	case roll < 42 && len(n.labels) < 4:
		tx.createSubname(w.add(tx.draft, n.id), n)
	case roll < 54:
		tx.transferName(n)
	case roll < 72 || n.parent != underETH:
		tx.editRecords(n)
	case roll < 90:
		tx.renew(n)
	case roll < 97:
		tx.claimPrimary(n)
	case n.wrapped:
		tx.unwrap(n)
	case n.wrappable():
		tx.wrap(n)
	}
}

func (w *naming) add(d *draft, parent int) name {
	w.names = append(w.names, standing{born: d.number, parent: parent, owner: d.nameOwner()})
	return w.name(len(w.names) - 1)
}

// pick chooses a name to change: often a new one, sometimes an old and busy
// one, and otherwise any, which is what defeats a cache.
func (w *naming) pick(d *draft) name {
	id := d.IntN(len(w.names))
	switch roll := d.IntN(10); {
	case roll < 4:
		id = len(w.names) - 1 - d.zipf(len(w.names))
	case roll < 5:
		id = d.zipf(len(w.names))
	}
	w.journal = append(w.journal, revision{d.number, id, w.names[id]})
	return w.name(id)
}

// name points into names, so it may be changed only until the next add.
func (w *naming) name(id int) name {
	var labels []string
	for at := id; at != underETH; at = w.names[at].parent {
		label := labelOf(w.seed, at)
		if w.names[at].parent != underETH { // its parent may be wrapped
			label = label[:min(len(label), maxWrappedLabel)]
		}
		labels = append(labels, label)
	}
	return newName(&w.names[id], id, append(labels, "eth"))
}

// resume makes the next block follow block parent of the canonical chain.
func (w *naming) resume(v ledger.View, parent uint64) {
	if !w.resumed {
		w.resumed = true
		for n := uint64(1); n <= w.last; n++ {
			w.fill(generatedDraft(w.seed, n, v.ByNumber(n).Time))
		}
	}
	for i, r := range slices.Backward(w.journal) {
		if r.block <= parent {
			break
		}
		w.names[r.id], w.journal = r.was, w.journal[:i]
	}
	for len(w.names) > 0 && w.names[len(w.names)-1].born > parent {
		w.names = w.names[:len(w.names)-1]
	}
	maps.DeleteFunc(w.claimedAt, func(_ common.Address, block uint64) bool { return block > parent })
}

// nameOwner is a collector, or more often one of a large crowd.
func (d dice) nameOwner() common.Address {
	if d.percent(30) {
		return d.holder()
	}
	return common.Address(derive(d.seed, "holder", d.Uint64N(500_000)).Bytes())
}
