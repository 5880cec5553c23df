package gen

import (
	"fmt"
	"time"

	"sluice/internal/devchain/ledger"
)

// Miner changes the tip of a chain, in memory only. The same sequence of calls
// gives the same blocks, unless the clock dates them. It is not safe for concurrent use.
type Miner struct {
	chain   *ledger.Chain
	work    workload
	sealer  *sealer
	started time.Time
	forks   uint64 // reorgs so far; it makes replacement blocks differ
}

// resumer is a workload whose next block depends on the earlier ones.
type resumer interface {
	resume(v ledger.View, parent uint64)
}

func NewMiner(spec Spec, c *ledger.Chain) *Miner {
	return &Miner{chain: c, work: spec.newWorkload(), sealer: newSealer(spec), started: time.Now()}
}

// Replace swaps the last depth blocks for length new ones of the workload. It
// returns the new blocks or, when there are none, the block that became head.
func (m *Miner) Replace(depth, length uint64) ([]*ledger.Block, error) {
	return m.replace(depth, length, func(_ int, d *draft) { m.work.fill(d) })
}

func (m *Miner) replace(depth, length uint64, fill func(i int, d *draft)) ([]*ledger.Block, error) {
	var parent *ledger.Block
	m.chain.Read(0, func(v ledger.View) {
		if depth > v.Head {
			return
		}
		parent = v.ByNumber(v.Head - depth)
		if r, ok := m.work.(resumer); ok {
			r.resume(v, parent.Number)
		}
	})
	if parent == nil {
		return nil, fmt.Errorf("depth %d would remove the genesis block", depth)
	}
	if depth > 0 {
		m.forks++
	}

	drafts := make([]*draft, length)
	for i := range drafts {
		n := parent.Number + 1 + uint64(i)
		drafts[i] = &draft{dice: newDice(m.sealer.spec.Seed, "live", n, m.forks), number: n, time: m.timeOf(n), live: true}
		fill(i, drafts[i])
	}
	var blocks []*ledger.Block
	for _, s := range m.sealer.sealAll(drafts) {
		parent = s.link(parent.Hash)
		blocks = append(blocks, parent)
	}
	m.chain.Replace(depth, blocks)
	if length == 0 {
		return []*ledger.Block{parent}, nil
	}
	return blocks, nil
}

// timeOf dates a mined block. On a chain whose head time was given, the clock
// runs on from there, so blocks mined within a second share a timestamp.
func (m *Miner) timeOf(number uint64) uint64 {
	spec := m.sealer.spec
	if spec.HeadTime.IsZero() {
		return spec.timeOf(number)
	}
	return uint64(spec.HeadTime.Add(time.Since(m.started)).Unix())
}
