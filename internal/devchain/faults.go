package devchain

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"sluice/internal/devchain/gen"
	"sluice/internal/devchain/ledger"
)

// A Fault is a way to misbehave, or an option of one.
type Fault string

// Each of these is set to a probability from 0 to 1.
const (
	HTTP500        Fault = "http500"        // a request gets that status
	HTTP429        Fault = "http429"        // likewise, with Retry-After
	TruncatedBody  Fault = "truncatedBody"  // a request gets part of its answer
	DropSocket     Fault = "dropSocket"     // the connection closes without an answer
	Stall          Fault = "stall"          // the answer waits StallMs
	LaggingReplica Fault = "laggingReplica" // a node LagBlocks behind answers, and silently cuts log ranges
	WrongChain     Fault = "wrongChain"     // the chain of the next seed answers, as WrongChainID
	ShuffleBatch   Fault = "shuffleBatch"   // a batch is answered out of order
	RPCError       Fault = "rpcError"       // a call gets "internal error"
	NullBlock      Fault = "nullBlock"      // a block that exists, or its receipts, is null
	DropLogs       Fault = "dropLogs"       // eth_getLogs leaves out one block
	DropOneLog     Fault = "dropOneLog"     // eth_getLogs leaves out one of a block's several logs
	DuplicateLogs  Fault = "duplicateLogs"  // eth_getLogs repeats up to three logs
	ShuffleLogs    Fault = "shuffleLogs"    // eth_getLogs answers out of order
)

// Each of these is set to a whole number.
const (
	StallMs      Fault = "stallMs"      // 30,000 by default
	LagBlocks    Fault = "lagBlocks"    // 3 by default
	WrongChainID Fault = "wrongChainId" // 11155111 by default
	FaultSeed    Fault = "seed"         // seeds the draws; 1 by default
)

var allFaults = []Fault{
	HTTP500, HTTP429, TruncatedBody, DropSocket, Stall, LaggingReplica, WrongChain,
	ShuffleBatch, RPCError, NullBlock, DropLogs, DropOneLog, DuplicateLogs, ShuffleLogs,
}

// faults is one call of SetFaults. The zero value injects nothing.
type faults struct {
	settings   map[Fault]float64
	stall      time.Duration
	lag        uint64
	otherChain *ledger.Chain

	mu     sync.Mutex
	random *rand.Rand
}

// SetFaults replaces all fault settings, so nil clears them.
func (n *Node) SetFaults(given map[Fault]float64) error {
	settings, err := withDefaults(given)
	if err != nil {
		return err
	}
	f := &faults{
		settings: settings,
		stall:    time.Duration(settings[StallMs]) * time.Millisecond,
		lag:      uint64(settings[LagBlocks]),
		random:   rand.New(rand.NewPCG(uint64(settings[FaultSeed]), 0)),
	}
	if settings[WrongChain] > 0 {
		other := n.spec
		other.Seed, other.ChainID = other.Seed+1, max(1, uint64(settings[WrongChainID]))
		if f.otherChain, err = gen.Open(other, n.config.CacheDir); err != nil {
			return err
		}
	}
	n.faults.Store(f)
	return nil
}

func withDefaults(given map[Fault]float64) (map[Fault]float64, error) {
	settings := map[Fault]float64{StallMs: 30_000, LagBlocks: 3, WrongChainID: 11155111, FaultSeed: 1}
	for _, f := range allFaults {
		settings[f] = 0
	}
	for key, v := range given {
		_, known := settings[key]
		probability := slices.Contains(allFaults, key)
		switch {
		case !known:
			return nil, invalidParams("unknown fault setting %q", key)
		case probability && !(v >= 0 && v <= 1):
			return nil, invalidParams("%s must be a probability from 0 to 1", key)
		case !probability && (v < 0 || v > math.MaxUint32 || v != math.Trunc(v)):
			return nil, invalidParams("%s must be a whole number that fits 32 bits", key)
		}
		settings[key] = v
	}
	return settings, nil
}

func (f *faults) roll(kind Fault) bool {
	const steps = 1 << 30
	p := f.settings[kind]
	return p > 0 && float64(f.intN(steps)) < p*steps
}

func (f *faults) intN(n int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.random.IntN(n)
}

// shuffle always changes the order of two or more items.
func shuffle[T any](f *faults, items []T) {
	for i := len(items) - 1; i > 0; i-- {
		j := f.intN(i)
		items[i], items[j] = items[j], items[i]
	}
}

// OmitLogs removes from every eth_getLogs response the logs that isOmitted selects,
// whatever the fault settings. It may be called concurrently.
func (n *Node) OmitLogs(isOmitted func(block uint64, logIndex int) bool) {
	n.isOmitted.Store(&isOmitted)
}

// corruptLogs applies the faults that spoil an eth_getLogs answer silently.
func (x *exchange) corruptLogs(logs []ledger.Match) []ledger.Match {
	if isOmitted := x.isOmitted.Load(); isOmitted != nil {
		logs = slices.DeleteFunc(logs, func(m ledger.Match) bool { return (*isOmitted)(m.Block.Number, m.Index) })
	}
	if len(logs) > 0 && x.injects(DropLogs) {
		victim := logs[x.faults.intN(len(logs))].Block
		logs = slices.DeleteFunc(logs, func(m ledger.Match) bool { return m.Block == victim })
	}
	if x.faults.settings[DropOneLog] > 0 {
		if among := withCompany(logs); len(among) > 0 && x.injects(DropOneLog) {
			i := among[x.faults.intN(len(among))]
			logs = slices.Delete(logs, i, i+1)
		}
	}
	if len(logs) > 0 && x.injects(DuplicateLogs) {
		start := x.faults.intN(len(logs))
		end := min(len(logs), start+1+x.faults.intN(3))
		logs = slices.Concat(logs[:end], logs[start:])
	}
	if len(logs) > 1 && x.injects(ShuffleLogs) {
		shuffle(x.faults, logs)
	}
	return logs
}

// withCompany returns the positions of the logs that share a block with another.
func withCompany(logs []ledger.Match) (positions []int) {
	for i, m := range logs {
		if i > 0 && logs[i-1].Block == m.Block || i+1 < len(logs) && logs[i+1].Block == m.Block {
			positions = append(positions, i)
		}
	}
	return positions
}
