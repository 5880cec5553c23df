package gen

import (
	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/devchain/ledger"
)

// factory creates one pair per block on average, and swaps on the pairs so far.
type factory struct {
	last     uint64
	pairs    []common.Address
	orphaned []common.Address // created only in blocks that a reorg removed
}

func (f *factory) fill(d *draft) {
	d.hasEvents = true
	if len(f.pairs) > 0 {
		f.swaps(d, d.between(8, 21))
	}
	f.lookAlikes(d)
	d.noise(d.between(1, 2))
	d.shuffle()

	// The generated chain has exactly one swap that precedes its PairCreated.
	early := d.number == f.last/2+1 && !d.live || d.live && d.percent(10)
	for i := range max(pairsIn(d), boolToInt(early)) {
		f.createPair(d, early && i == 0)
	}
}

// pairsIn spreads four pairs over every four blocks, at least one in the first.
func pairsIn(d *draft) int {
	if d.live {
		return d.between(1, 2)
	}
	group, at := newDice(d.seed, "pairs", (d.number-1)/4), int(d.number-1)%4
	n := boolToInt(at == 0)
	for range 3 {
		n += boolToInt(group.IntN(4) == at)
	}
	return n
}

func (f *factory) createPair(d *draft, swapFirst bool) {
	pair := d.address()
	f.pairs = append(f.pairs, pair)
	d.created = append(d.created, pair)

	tx := d.call(Factory, d.calldata(2))
	if swapFirst {
		d.swap(tx, pair)
	}
	d.pairCreated(tx, Factory, pair, len(f.pairs))
	if d.percent(25) {
		d.swap(tx, pair)
	}
	if d.percent(25) {
		d.swap(d.routerCall(), pair)
	}
}

// swaps favours the oldest pairs and the newest ones.
func (f *factory) swaps(d *draft, n int) {
	for n > 0 {
		tx := d.routerCall()
		for range min(n, d.between(1, 5)) {
			i := d.zipf(len(f.pairs))
			if d.percent(50) {
				i = len(f.pairs) - 1 - i
			}
			d.swap(tx, f.pairs[i])
			n--
		}
	}
}

// lookAlikes logs the same events from contracts that are not this factory's.
func (f *factory) lookAlikes(d *draft) {
	tx := d.routerCall()
	for range d.between(1, 3) {
		pair := d.member("look-alike", 2000)
		if d.percent(5) {
			d.pairCreated(tx, d.member("other factory", 2), pair, d.between(1, 2000))
		}
		d.swap(tx, pair)
	}
	if len(f.orphaned) > 0 {
		d.swap(tx, f.orphaned[len(f.orphaned)-1-d.zipf(len(f.orphaned))])
	}
}

// resume makes the next block follow block parent of the canonical chain.
func (f *factory) resume(v ledger.View, parent uint64) {
	if f.pairs == nil {
		for m := range pairsCreated(v, 0, v.Head) {
			f.pairs = append(f.pairs, pairOf(m))
		}
	}
	for m := range pairsCreated(v, parent+1, v.Head) {
		f.orphaned = append(f.orphaned, pairOf(m))
		f.pairs = f.pairs[:len(f.pairs)-1]
	}
}

func (d *draft) routerCall() *draftTx { return d.call(d.member("router", 50), d.calldata(8)) }

func (d *draft) pairCreated(tx *draftTx, factory, pair common.Address, count int) {
	token0, token1 := d.member("token", 50), d.address()
	if token0.Cmp(token1) > 0 {
		token0, token1 = token1, token0
	}
	tx.emit(factory, words(word(pair), uintWord(uint64(count))), pairCreatedTopic, word(token0), word(token1))
}

// swap logs a Sync and then a Swap, as a real pair does.
func (d *draft) swap(tx *draftTx, pair common.Address) {
	var amounts [4]common.Hash // amount0In, amount1In, amount0Out, amount1Out
	side := d.IntN(2)
	amounts[side], amounts[3-side] = d.amount(13), d.amount(13)
	tx.emit(pair, words(d.amount(14), d.amount(14)), syncTopic)
	tx.emit(pair, words(amounts[:]...), swapTopic, word(*tx.to), word(d.holder()))
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}
