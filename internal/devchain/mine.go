package devchain

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/devchain/gen"
	"sluice/internal/devchain/ledger"
)

// maxMined bounds the blocks that one call may generate, since they live in memory.
const maxMined = 10_000

// Log is a log for a Scripted chain: an Address, up to four Topics, and Data.
type Log = gen.Log

// Tip is the head after a change, and when it became the head.
type Tip struct {
	Head       uint64      `json:"head"`
	HeadHash   common.Hash `json:"headHash"`
	Time       time.Time   `json:"time"`
	UnixMicros int64       `json:"unixMicros"`
}

// Mine adds blocks with the workload's events. On a Scripted chain they are empty.
func (n *Node) Mine(blocks uint64) (Tip, error) { return n.Reorg(0, blocks) }

// Reorg replaces the last depth blocks, final or not, with length newly mined ones.
func (n *Node) Reorg(depth, length uint64) (Tip, error) {
	if length > maxMined {
		return Tip{}, invalidParams("at most %d blocks can be added at once", maxMined)
	}
	return n.moveTip(func() ([]*ledger.Block, error) { return n.miner.Replace(depth, length) })
}

// Append adds to a Scripted chain one block for each list of logs.
func (n *Node) Append(blocks ...[]Log) (Tip, error) { return n.Replace(0, blocks...) }

// Replace drops the last depth blocks of a Scripted chain and appends blocks, in
// one step. A height that is used again has a new hash, whatever its logs.
func (n *Node) Replace(depth uint64, blocks ...[]Log) (Tip, error) {
	return n.moveTip(func() ([]*ledger.Block, error) { return n.miner.Script(depth, blocks) })
}

// Run makes the chain one block longer every interval, now and then by way of a
// shallow reorg. It returns nil when ctx ends.
func (n *Node) Run(ctx context.Context, interval time.Duration) error {
	const reorgOneIn, maxDepth = 12, 3
	random, ticks := rand.New(rand.NewPCG(n.spec.Seed, 0)), time.Tick(interval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		var depth uint64
		if random.IntN(reorgOneIn) == 0 {
			depth = min(1+random.Uint64N(maxDepth), n.Info().Head)
		}
		if _, err := n.Reorg(depth, depth+1); err != nil {
			return err
		}
	}
}

func (n *Node) moveTip(move func() ([]*ledger.Block, error)) (Tip, error) {
	n.mining.Lock()
	defer n.mining.Unlock()
	blocks, err := move()
	if err != nil {
		return Tip{}, invalidParams("%v", err)
	}
	now, head := time.Now(), blocks[len(blocks)-1]
	// A notification makes one leg of a request's round trip.
	n.heads.announce(announcement{blocks, now.Add(n.limits.Latency / 2)})
	return Tip{head.Number, head.Hash, now.UTC(), now.UnixMicro()}, nil
}
