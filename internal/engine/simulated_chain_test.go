package engine_test

import (
	"math/big"
	"math/rand/v2"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
)

// A simulatedChain mines random logs, and remembers every block it ever had.
type simulatedChain struct {
	*devchaintest.Chain
	id        int64
	random    *rand.Rand
	canonical []*block // from genesis
	ever      map[common.Hash]*block
}

type block struct {
	devchain.Block
	number int64
	logs   []types.Log
}

func newSimulatedChain(node *devchaintest.Chain, random *rand.Rand) *simulatedChain {
	c := &simulatedChain{Chain: node, id: int64(node.Info().ChainID), random: random, ever: map[common.Hash]*block{}}
	c.record()
	return c
}

func (c *simulatedChain) head() *block { return c.canonical[len(c.canonical)-1] }

func (c *simulatedChain) setFaults(faults map[devchain.Fault]float64) {
	must(0, c.SetFaults(faults))
}

// replace leaves the first indexed block alone: with none in common it is another chain.
func (c *simulatedChain) replace(depth, length int) {
	depth = min(depth, max(0, len(c.canonical)-16))
	blocks := make([][]devchain.Log, length)
	for i := range blocks {
		for range []int{0, 1, 3, 8}[c.random.IntN(4)] {
			blocks[i] = append(blocks[i], c.drawLog())
		}
	}
	must(c.Replace(uint64(depth), blocks...))
	c.canonical = c.canonical[:len(c.canonical)-depth]
	c.record()
}

func (c *simulatedChain) record() {
	for _, b := range c.Blocks(uint64(len(c.canonical)), c.Info().Head) {
		c.ever[b.Hash] = &block{b, int64(b.Number), c.Logs(b.Number, b.Number)}
		c.canonical = append(c.canonical, c.ever[b.Hash])
	}
}

// branchTo returns the blocks from genesis to the one with this hash, if any.
func (c *simulatedChain) branchTo(hash []byte) (branch []*block, known bool) {
	for b := c.ever[common.BytesToHash(hash)]; b != nil; b = c.ever[b.ParentHash] {
		branch = append(branch, b)
	}
	slices.Reverse(branch)
	return branch, hash == nil || branch != nil
}

// The simulation's contracts and accounts have addresses of one byte.
func address(n int) common.Address { return common.Address{19: byte(n)} }

func word(n int) common.Hash { return common.BigToHash(big.NewInt(int64(n))) }

// Addresses 1 to 4 are tokens, 8 and 9 factories, 10 to 19 what those may create,
// and 20 to 29 what those in turn may. All emit whether they were created or not.
func (c *simulatedChain) drawLog() devchain.Log {
	const holders = 6
	n := c.random.IntN
	switch n(20) {
	case 0:
		return created(address(8+n(2)), address(10+n(10)))
	case 1:
		return created(address(10+n(10)), address(20+n(10)))
	}
	l := devchain.Log{
		Address: address([]int{1 + n(4), 10 + n(20)}[n(2)]),
		Topics:  []common.Hash{transferTopic, word(n(holders)), word(n(holders))},
		Data:    word(n(1000)).Bytes(),
	}
	if l.Address == address(4) && n(2) == 0 { // an NFT's
		l.Topics, l.Data = append(l.Topics, word(1)), nil
	}
	return l
}
