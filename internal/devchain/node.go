// Package devchain is a generated Ethereum chain behind JSON-RPC, with reorgs,
// a provider's limits and faults on demand, and the right answers to compare with.
//
// Hashes, tries, blooms and signatures are true, so a client can verify them,
// but nothing is executed: state roots, gas and fees are invented. Answers have
// geth's shape. As in geth, a log range that passes the head is an error, and
// orphaned blocks stay available by hash. The safe block is 32 behind the head
// and the finalized one 64.
package devchain

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"sluice/internal/devchain/gen"
	"sluice/internal/devchain/ledger"
)

// The workloads, at scale 1. The first six end in 256 empty blocks.
const (
	Dense     = gen.Dense     // a million events of Token in blocks 1 to 20,000
	Sparse    = gen.Sparse    // 60,000 of them, in bursts, in blocks 100,001 to 500,000
	Factories = gen.Factories // 20,000 pairs of Factory and 300,000 swaps in blocks 1 to 20,000
	Blocks    = gen.Blocks    // 500 blocks of about 200 transactions and 450 logs
	Wide      = gen.Wide      // 200,000 events with strings and arrays, of 50 contracts, in blocks 1 to 10,000
	ENS       = gen.ENS       // five million logs of the ENS contracts in blocks 1 to 20,000
	Loans     = gen.Loans     // 2,000 blocks in which Lender lends Token
	Scripted  = gen.Scripted  // empty blocks, then what Append and Replace are given
)

// The contracts that the workloads are about.
var (
	Token   = gen.Token   // an ERC-20
	Factory = gen.Factory // a Uniswap V2 factory
	Lender  = gen.Lender  // emits LoanCreated, LoanRepaid and LoanLiquidated
)

// Borrower has enough loans from Lender to fill several pages.
var Borrower = gen.Borrower

// BorrowerName is Borrower's primary name on the ENS chain, and has records.
const BorrowerName = gen.BorrowerName

// Config describes a chain and the provider in front of it. Only Workload is required.
type Config struct {
	Workload    string
	Seed        uint64  // the same config gives the same chain
	Scale       float64 // multiplies the number of blocks; 0 means 1
	EmptyBlocks uint64  // for Scripted: the blocks that follow genesis
	ChainID     uint64  // 0 means 1

	// HeadTime dates the last generated block, and mined ones follow the clock
	// from there. Without it all dates are fixed, 12 s apart.
	HeadTime time.Time

	Profile           string // Local or Hosted; if empty, Limits applies
	Limits            Limits
	OmitLogTimestamps bool   // leave blockTimestamp out of logs and transactions
	CacheDir          string // keeps generated chains; if empty, they live in memory
}

// Node serves one chain. It is an http.Handler, and safe for concurrent use.
type Node struct {
	config Config
	spec   gen.Spec
	limits Limits
	chain  *ledger.Chain
	rate   *rate.Limiter
	stats  stats
	heads  headFeed
	faults atomic.Pointer[faults]

	isOmitted atomic.Pointer[func(block uint64, logIndex int) bool]

	mining sync.Mutex
	miner  *gen.Miner
}

// New generates the chain, or loads it from the cache.
func New(config Config) (*Node, error) {
	limits, err := config.limits()
	if err != nil {
		return nil, err
	}
	spec := gen.Spec{
		Workload: config.Workload, Seed: config.Seed, Scale: cmp.Or(config.Scale, 1),
		ChainID: cmp.Or(config.ChainID, 1), EmptyBlocks: config.EmptyBlocks, HeadTime: config.HeadTime,
	}
	chain, err := gen.Open(spec, config.CacheDir)
	if err != nil {
		return nil, err
	}
	n := &Node{config: config, spec: spec, limits: limits, chain: chain, rate: limits.limiter(), miner: gen.NewMiner(spec, chain)}
	n.stats.take(true)
	n.faults.Store(&faults{})
	return n, nil
}

func (n *Node) timestamps() bool { return !n.config.OmitLogTimestamps }
