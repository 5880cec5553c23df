package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/proof"
)

// Recovering senders costs more than all the rest, so history has it done for
// one block in this many. Going by the number, a retry cannot dodge the check.
const checkedBlockInterval = 16

// ErrRefuted means that a block is not what its own hashes say. Unlike logs that
// lag, that does not pass with time.
var ErrRefuted = errors.New("refuted")

func refuted(err error) error { return fmt.Errorf("%w: %w", ErrRefuted, err) }

// wholeBlocks reads blocks by number, then all that belongs to each by its hash.
func (f *Fetcher) wholeBlocks(ctx context.Context, o Order) (*Result, error) {
	blocks, err := f.client.Blocks(ctx, o.Span.Numbers())
	if err != nil {
		return nil, err
	}
	result := &Result{Batch: &chain.Batch{Span: o.Span, Blocks: blocks}, Headers: headersOf(blocks)}
	if err := checkParents(result.Headers); err != nil {
		return nil, err
	}
	rules, err := f.learn(ctx, result.Headers)
	if err != nil {
		return nil, err
	}

	thorough := o.Recent || o.Prove
	parts, partsCtx := errgroup.WithContext(ctx)
	parts.Go(func() error { return f.addLogs(partsCtx, result, o) })
	if o.Need.Traces {
		parts.Go(func() error {
			traces, err := f.client.Traces(partsCtx, result.Headers)
			for i := range traces {
				blocks[i].Traces = traces[i]
			}
			return err
		})
	}
	partsErr := parts.Wait()
	for _, b := range blocks { // A block that is wrong in itself is the better reason.
		if err := f.checkBlock(ctx, rules, b, thorough || b.Number%checkedBlockInterval == 0); err != nil {
			return nil, err
		}
	}
	if partsErr != nil {
		return nil, partsErr
	}
	for _, b := range blocks {
		if err := proof.Links(b, chain.LogsIn(result.Logs, chain.Span{First: b.Number, Last: b.Number})); err != nil {
			return nil, refuted(err)
		}
		if !o.Need.Receipts {
			b.Receipts = nil
		}
	}
	if !thorough || rules.ReceiptsRoot != proof.Holds {
		result.Standing = Checked
	}
	return result, nil
}

func (f *Fetcher) checkBlock(ctx context.Context, rules proof.Rules, b *chain.Block, thorough bool) error {
	err := rules.Header(b.Header)
	if err == nil && thorough {
		err = rules.Transactions(f.chainID, b)
	}
	if errors.Is(err, proof.ErrNeedsReceipts) { // only they can vouch for a new type of transaction
		if err := f.addReceipts(ctx, []*chain.Block{b}); err != nil {
			return err
		}
		err = rules.Transactions(f.chainID, b)
	}
	if err != nil {
		return refuted(err)
	}
	return nil
}

// addLogs takes the logs from the receipts wherever it can: that is one call a
// block either way, and only receipts can be proved complete.
func (f *Fetcher) addLogs(ctx context.Context, r *Result, o Order) (err error) {
	if o.Need.Receipts {
		if err := f.addReceipts(ctx, r.Blocks); err != nil {
			return err
		}
	}
	switch {
	case len(o.Need.Logs) == 0 && !o.Need.Receipts:
		r.Standing = Proved
		return nil
	case f.mode != config.VerifyBasic:
		if r.Logs, r.Standing, err = f.logsOf(ctx, r.Blocks, o.Need.Logs, o.Recent); err != nil || r.Standing != Proved {
			return err
		}
		return f.addSystemLogs(ctx, r, o.Need.Logs)
	case len(o.Need.Logs) == 0:
		return nil
	}
	logs, err := f.client.BlockLogs(ctx, o.Need.Logs, refs(r.Headers))
	r.Logs = slices.Concat(logs...)
	return err
}
