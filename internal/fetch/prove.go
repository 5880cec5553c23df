package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/proof"
	"sluice/internal/rpc"
)

// receiptsAtOnce is a request's worth. They are checked and let go before more are asked for.
const receiptsAtOnce = 10

// Prove fills an order from the best evidence that the chain and the node have.
// Blocks whose bloom rules out a match are passed over, unless they are suspects.
func (f *Fetcher) Prove(ctx context.Context, o Order, suspects []int64) (*Result, error) {
	o.Prove = true
	if o.Need.Blocks {
		return f.Fetch(ctx, o)
	}
	var listed chain.Branch
	for _, number := range suspects {
		listed.Add(chain.Ref{Number: number})
	}
	result, err := f.prove(ctx, o, listed)
	if err != nil {
		return nil, fmt.Errorf("prove %s: %w", o.Span, err)
	}
	return result, f.complete(ctx, result, o.Need)
}

func (f *Fetcher) prove(ctx context.Context, o Order, suspects chain.Branch) (*Result, error) {
	headers, err := f.linkedHeaders(ctx, o.Span, f.known(o))
	if err != nil {
		return nil, err
	}
	logs, standing, err := f.proveLogs(ctx, headers, o.Need.Logs, o.Recent, func(h *chain.Header) bool {
		_, isSuspect := suspects.At(h.Number)
		return isSuspect || f.MayMatch(h, o.Need.Logs)
	})
	if err != nil {
		return nil, err
	}
	for i := 0; f.mode == config.VerifyFull && i < len(headers); i++ {
		if err := f.Rules().Header(headers[i]); err != nil {
			return nil, refuted(err)
		}
	}
	result := &Result{Batch: &chain.Batch{Span: o.Span, Logs: logs}, Standing: standing, Headers: headers}
	return result, f.addSystemLogs(ctx, result, o.Need.Logs)
}

// MayMatch reports whether the block may have a log that filters select.
func (f *Fetcher) MayMatch(h *chain.Header, filters chain.Filters) bool {
	return len(filters) > 0 && (!f.Rules().BloomIsComplete(h) || filters.MayMatch(h.Bloom))
}

// FindLogs returns the logs of scattered blocks of history without a ranged eth_getLogs.
// Only the blocks that isCandidate accepts cost more than their header.
func (f *Fetcher) FindLogs(ctx context.Context, blocks []int64, filters chain.Filters, isCandidate func(*chain.Header) bool) ([]chain.Log, error) {
	headers, err := f.client.Headers(ctx, blocks)
	if err != nil {
		return nil, err
	}
	logs, _, err := f.proveLogs(ctx, headers, filters, false, isCandidate)
	return logs, err
}

// proveLogs returns the sorted logs of the blocks that isCandidate accepts.
func (f *Fetcher) proveLogs(ctx context.Context, headers []*chain.Header, filters chain.Filters, recent bool, isCandidate func(*chain.Header) bool) ([]chain.Log, Standing, error) {
	rules, err := f.learn(ctx, headers)
	if err != nil {
		return nil, 0, err
	}
	var candidates []*chain.Block
	for _, h := range headers {
		if isCandidate(h) {
			candidates = append(candidates, &chain.Block{Header: h})
		}
	}
	var mu sync.Mutex // guards allLogs and lowestStanding
	var allLogs []chain.Log
	lowestStanding := Proved
	if rules.ReceiptsRoot == proof.Absent {
		lowestStanding = Checked
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(2 * f.client.Limits().Requests)
	for blocks := range slices.Chunk(candidates, receiptsAtOnce) {
		group.Go(func() error {
			defer clear(blocks) // frees the receipts
			logs, standing, err := f.logsOf(groupCtx, blocks, filters, recent)
			mu.Lock()
			defer mu.Unlock()
			allLogs, lowestStanding = append(allLogs, logs...), min(lowestStanding, standing)
			return err
		})
	}
	err = group.Wait()
	allLogs, _ = chain.SortLogs(allLogs)
	return allLogs, lowestStanding, err
}

// logsOf returns the logs that filters select: from the blocks' receipts, which
// it leaves in them, where those can be proved, and otherwise by the bloom.
func (f *Fetcher) logsOf(ctx context.Context, blocks []*chain.Block, filters chain.Filters, recent bool) ([]chain.Log, Standing, error) {
	if err := f.addProvableReceipts(ctx, blocks, recent); err != nil {
		return nil, 0, err
	}
	logs := make([]chain.Log, 0, matching(blocks, filters))
	var unproved []*chain.Header
	for _, b := range blocks {
		proved := false
		if b.Receipts != nil {
			var err error
			if proved, err = f.Rules().Receipts(b.Header, b.Receipts); err != nil {
				return nil, 0, err
			}
		}
		if !proved {
			unproved = append(unproved, b.Header)
			continue
		}
		for i := range b.Receipts {
			logs = appendMatching(logs, b.Receipts[i].Logs, filters)
		}
	}
	if len(unproved) == 0 || len(filters) == 0 {
		return logs, Proved, nil
	}
	more, err := f.logsByBloom(ctx, unproved, filters)
	logs, _ = chain.SortLogs(append(logs, more...))
	return logs, Checked, err
}

// matching counts the logs in the blocks' receipts that filters select.
func matching(blocks []*chain.Block, filters chain.Filters) (count int) {
	for _, b := range blocks {
		for i := range b.Receipts {
			for j := range b.Receipts[i].Logs {
				if filters.Matches(&b.Receipts[i].Logs[j]) {
					count++
				}
			}
		}
	}
	return count
}

// addProvableReceipts fetches the receipts that blocks lack, unless the chain
// has no root to check them by or the node will not give them.
func (f *Fetcher) addProvableReceipts(ctx context.Context, blocks []*chain.Block, recent bool) error {
	if blocks[0].Receipts != nil || f.Rules().ReceiptsRoot != proof.Holds {
		return nil
	}
	err := f.addReceipts(ctx, blocks)
	if !lacking(err, recent) {
		if err == nil {
			f.lacksReceipts.Store(false)
		}
		return err
	}
	if !f.lacksReceipts.Swap(true) {
		f.log.Warn("no endpoint gives these receipts, so logs are checked by the bloom and not proved", "cause", err)
	}
	return nil
}

// lacking reports whether err means that waiting will not bring the answer.
func lacking(err error, recent bool) bool {
	return errors.Is(err, rpc.ErrUnsupported) || errors.Is(err, rpc.ErrPruned) || errors.Is(err, rpc.ErrRefused) ||
		errors.Is(err, rpc.ErrUnavailable) && !recent
}

func (f *Fetcher) addReceipts(ctx context.Context, blocks []*chain.Block) error {
	receipts, err := f.client.Receipts(ctx, headersOf(blocks))
	for i := range receipts {
		if blocks[i].Receipts = receipts[i]; receipts[i] == nil { // which would mean that they were not fetched
			blocks[i].Receipts = []chain.Receipt{}
		}
	}
	return err
}

// addSystemLogs adds the logs that some chains keep outside bloom and root, and
// that only eth_getLogs can be relied on to give.
func (f *Fetcher) addSystemLogs(ctx context.Context, r *Result, filters chain.Filters) error {
	if !f.Rules().HasSystemLogs() || len(filters) == 0 {
		return nil
	}
	witness := r.Headers[len(r.Headers)-1].Ref()
	for rest := r.Span; !rest.Empty(); {
		answer, err := f.client.Logs(ctx, rpc.Query{Filters: filters, Span: rest, Witness: witness})
		if err != nil {
			return err
		}
		known := r.Logs
		for _, l := range answer.Logs {
			if _, has := slices.BinarySearchFunc(known, &l, func(k chain.Log, l *chain.Log) int { return k.Compare(l) }); !has {
				r.Logs = append(r.Logs, l)
			}
		}
		r.Logs, _ = chain.SortLogs(r.Logs)
		rest = rest.After(answer.Span.Last)
	}
	return nil
}

func headersOf(blocks []*chain.Block) []*chain.Header {
	headers := make([]*chain.Header, len(blocks))
	for i, b := range blocks {
		headers[i] = b.Header
	}
	return headers
}
