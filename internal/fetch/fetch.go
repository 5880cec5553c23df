// Package fetch turns a span of blocks and a need into a checked batch.
//
// A node's answer is evidence, not truth. What leaves this package comes from
// one branch, and says how far it has been checked against the chain's hashes.
package fetch

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/proof"
	"sluice/internal/rpc"
	"sluice/internal/sink"
)

// Standing says which checks a batch is still owed.
type Standing int

// The standings.
const (
	Unverified Standing = iota // history that was read once
	Unproved                   // new blocks, which each await a proof
	Checked                    // nothing is owed, but no root has shown it complete
	Proved                     // complete, by the chain's own hashes
)

// Order asks for a span, or as long a prefix of it as the node will give.
type Order struct {
	Span chain.Span
	Need sink.Need
	// Ahead is a block of the wanted branch at or above the span. History needs
	// it as a witness; otherwise it is optional, and saves asking for headers.
	Ahead chain.Ref
	// Recent marks blocks near the head, whose headers are all read and linked.
	Recent bool
	// Prove asks for every check there is, before the batch is returned.
	Prove bool
	// MostCalls, if positive, ends history at the block where its logs' times,
	// transactions and receipts have come to that many calls.
	MostCalls int
}

// Result is a batch and what is known about it.
type Result struct {
	*chain.Batch
	Standing Standing
	// Headers has those of the whole span, linked, or none if they were not needed.
	Headers []*chain.Header
	// Calls is about how many the logs of history need, beyond the one that gave them.
	Calls int
	// Endpoint names the one that gave all the logs of unverified history, if one did.
	Endpoint string
}

// Fetcher reads one chain. It is safe for concurrent use.
type Fetcher struct {
	client  *rpc.Client
	chainID int64
	mode    config.Verify
	log     *slog.Logger
	headers headerCache
	rules   rulebook

	lacksReceipts atomic.Bool
}

// New returns a Fetcher that checks by the chain's built-in rules, or failing
// those, by the ones learned on an earlier run.
func New(client *rpc.Client, c config.Chain, learned proof.Rules, log *slog.Logger) *Fetcher {
	f := &Fetcher{client: client, chainID: c.ID, mode: c.Verify, log: log}
	f.rules.open(c, learned)
	return f
}

// Fetch fills an order.
func (f *Fetcher) Fetch(ctx context.Context, o Order) (*Result, error) {
	fetch := f.history
	switch {
	case o.Need.Blocks:
		fetch = f.wholeBlocks
	case o.Recent:
		fetch = f.recent
	}
	result, err := fetch(ctx, o)
	if err != nil {
		return nil, fmt.Errorf("fetch %s: %w", o.Span, err)
	}
	if f.mode == config.VerifyBasic {
		result.Standing = Checked
	}
	return result, f.complete(ctx, result, o.Need)
}

// history reads final blocks. The witness shows that the node which answered
// was on the right branch and had the end of the range.
func (f *Fetcher) history(ctx context.Context, o Order) (*Result, error) {
	answer, err := f.client.Logs(ctx, rpc.Query{Filters: o.Need.Logs, Span: o.Span, Witness: o.Ahead})
	if err != nil {
		return nil, err
	}
	if o.Prove {
		o.Span = answer.Span
		return f.prove(ctx, o, blocksOf(answer.Logs))
	}
	result := &Result{Batch: &chain.Batch{Span: answer.Span, Logs: answer.Logs}, Standing: Unverified, Endpoint: answer.Endpoint}
	if o.MostCalls > 0 {
		result.ration(o)
	}
	return result, nil
}

// blocksOf lists the blocks that sorted logs are in.
func blocksOf(logs []chain.Log) chain.Branch {
	var blocks chain.Branch
	for i := range logs {
		if i == 0 || logs[i].BlockNumber != logs[i-1].BlockNumber {
			blocks = append(blocks, logs[i].Block())
		}
	}
	return blocks
}
