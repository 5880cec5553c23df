package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/fetch"
	"sluice/internal/rpc"
	"sluice/internal/store"
)

const (
	// A probe looks for a log within probeWindowSize blocks. With one at every multiple
	// of minProbeInterval, any missing range of 8,704 blocks contains a whole window.
	probeWindowSize  = 512
	minProbeInterval = 8192
	// maxProbesPerChain doubles the interval on chains of over 33 million blocks.
	maxProbesPerChain = 4096
	// minLongRun is the shortest run of empty blocks that gets a probe of its own.
	minLongRun = 2 * probeWindowSize

	maxRefusals           = 2
	maxUnfilteredRequests = 4
	targetUnfilteredLogs  = 16
	// maxSampledHeaders misses logs in 4% of blocks with a probability of 0.004%.
	maxSampledHeaders = 8 * headerBatchSize
	headerBatchSize   = 31
)

var anyLog = chain.Filters{{}}

// planIndexProbes returns the windows to probe. Blocks that gave rows need none, since
// they show that the index covers them. requestCount bounds the probes between intervals.
func planIndexProbes(rows rowSummary, isHistoryStart bool, historyEnd int64, requestCount int) (windows []chain.Span) {
	interval := int64(minProbeInterval)
	for historyEnd/interval > maxProbesPerChain {
		interval *= 2
	}
	var longRuns []chain.Span
	for _, run := range listEmptyRuns(rows.span, rows.blocks) {
		countBefore, limit := len(windows), run.Last
		if run.Last == rows.span.Last { // The run may continue in the next step.
			limit = max(limit, historyEnd)
		}
		if isHistoryStart && run.First == rows.span.First {
			windows = append(windows, run.Take(probeWindowSize))
		}
		for first := (max(run.First, 1) + interval - 1) / interval * interval; first <= run.Last; first += interval {
			if last := first + probeWindowSize - 1; last <= limit {
				windows = append(windows, chain.Span{First: first, Last: last})
			}
		}
		if len(windows) == countBefore && run.Len() >= minLongRun {
			longRuns = append(longRuns, run)
		}
	}
	slices.SortStableFunc(longRuns, func(a, b chain.Span) int { return cmp.Compare(b.Len(), a.Len()) })
	for _, run := range longRuns[:min(len(longRuns), 1+requestCount/4)] {
		windows = append(windows, run.After(run.First+(run.Len()-probeWindowSize)/2).Take(probeWindowSize))
	}
	return windows
}

// planLongestReadProbe returns a window within the longest read that gave no rows, if
// that is long enough for one. A silent limit on ranges affects that read first.
func planLongestReadProbe(reads []secondRead, rows rowSummary) (windows []chain.Span) {
	longestLength := int64(probeWindowSize)
	for _, read := range reads {
		if read.span.Len() > longestLength && countBlocksIn(rows.blocks, read.span) == 0 {
			windows, longestLength = []chain.Span{read.span.Take(probeWindowSize)}, read.span.Len()
		}
	}
	return windows
}

// indexProber is stage 2: it finds a log of any contract, and requests it by its
// address and topics, as the first read would have. That shows whether the node's log index
// covers a range in which the configured contracts have no logs.
type indexProber struct {
	fetcher *fetch.Fetcher
	client  *rpc.Client
	log     *slog.Logger

	refusalCount atomic.Int64 // of consecutive probes

	mu                sync.Mutex // guards the fields below
	rangeSize         fetch.RangeSize
	refusesUnfiltered bool
	isChainIdle       bool // the blooms of the last window were all zero
}

// probeWindows returns the faults that it finds. ownFilters are those of the reads.
func (p *indexProber) probeWindows(ctx context.Context, state *store.State, windows []chain.Span, reads []secondRead, ownFilters chain.Filters) ([]Fault, error) {
	faults := make([][]Fault, len(windows))
	isRangeProbed := map[chain.Span]bool{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(p.client.Limits().Requests)
	for i, window := range windows {
		read := findRead(reads, window.First)
		reference := findReferenceBlock(state, max(window.Last+1, read.span.Last))
		probe := indexProbe{
			query:      rpc.Query{Span: window.Within(chain.Span{Last: reference.Number}), Witness: reference, PreferEndpoint: read.endpoint},
			ownFilters: ownFilters,
		}
		if !isRangeProbed[read.span] {
			probe.readSpan, isRangeProbed[read.span] = &read.span, true
		}
		group.Go(func() (err error) {
			faults[i], err = p.runProbe(ctx, probe)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, &FetchError{err}
	}
	return slices.Concat(faults...), nil
}

type indexProbe struct {
	query      rpc.Query // its span is the window to find a log in
	ownFilters chain.Filters
	// readSpan, if set, is the range to request the log over, since a node may
	// return nothing for a range that is too long.
	readSpan *chain.Span
}

func (p *indexProber) runProbe(ctx context.Context, probe indexProbe) ([]Fault, error) {
	if p.isRefused() {
		return nil, nil
	}
	query := probe.query
	logs := p.findLogsByQuery(ctx, query)
	if len(logs) == 0 {
		var err error
		if logs, err = p.findLogsByBlooms(ctx, query.Span); err != nil || len(logs) == 0 {
			return nil, err
		}
	}
	// The more topics the filter has, the fewer other logs it selects.
	target := slices.MaxFunc(logs, func(a, b chain.Log) int { return cmp.Compare(a.TopicCount, b.TopicCount) })
	isTarget := func(l chain.Log) bool { return l.Compare(&target) == 0 }
	response, err := p.requestLog(ctx, probe, target)
	if err != nil {
		return nil, p.explainFailure(ctx, probe, err)
	}
	p.refusalCount.Store(0)
	if slices.ContainsFunc(response.Logs, isTarget) {
		return nil, nil
	}
	proved, err := p.fetcher.FindLogs(ctx, []int64{target.BlockNumber}, anyLog, func(*chain.Header) bool { return true })
	if err != nil || !slices.ContainsFunc(proved, isTarget) {
		return nil, err
	}
	cause := fmt.Sprintf("eth_getLogs for address %s over %s omits log %d of block %d", target.Address, response.Span, target.Index, target.BlockNumber)
	return []Fault{{response.Endpoint, cause}}, nil
}

// requestLog returns a response that covers the block of target.
func (p *indexProber) requestLog(ctx context.Context, probe indexProbe, target chain.Log) (rpc.Answer, error) {
	filter := chain.Filter{Addresses: []chain.Address{target.Address}}
	for i, topic := range target.Topics[:target.TopicCount] {
		filter.Topics[i] = []chain.Hash{topic}
	}
	query := probe.query
	query.Filters = chain.Filters{filter}
	if probe.readSpan != nil && probe.readSpan.Contains(target.BlockNumber) {
		query.Span = *probe.readSpan
		if response, err := p.client.Logs(ctx, query); err != nil || response.Span.Contains(target.BlockNumber) {
			return response, err
		}
	}
	// A node may answer a query for one block without its index.
	query.Span = chain.Span{First: target.BlockNumber, Last: min(target.BlockNumber+1, query.Witness.Number)}
	return p.client.Logs(ctx, query)
}

// explainFailure tells an outage from an endpoint that serves only the configured
// contracts. It returns nil once the probes are given up for that reason.
func (p *indexProber) explainFailure(ctx context.Context, probe indexProbe, cause error) error {
	control := probe.query
	control.Filters, control.Span = probe.ownFilters, control.Span.Take(1)
	if _, err := p.client.Logs(ctx, control); err != nil {
		return err
	}
	if p.refusalCount.Add(1) == maxRefusals {
		p.log.Warn("no endpoint serves the logs of other contracts, so history is verified without index probes", "cause", cause)
	}
	if p.isRefused() {
		return nil
	}
	return errors.New("an index probe for another contract's log has failed: " + cause.Error()) // Unwrapped, a refusal would stop the chain.
}

func (p *indexProber) isRefused() bool { return p.refusalCount.Load() >= maxRefusals }

// findLogsByQuery returns some logs of the query's span. Many providers refuse a query
// with no address, each in other words, so any error leaves the search to the blooms.
func (p *indexProber) findLogsByQuery(ctx context.Context, query rpc.Query) []chain.Log {
	p.mu.Lock()
	rangeSize, isRefused := p.rangeSize, p.refusesUnfiltered
	p.mu.Unlock()

	var logs []chain.Log
	query.Filters = anyLog
	unread := query.Span
	for range maxUnfilteredRequests {
		if isRefused || len(logs) > 0 || unread.Empty() {
			break
		}
		query.Span = unread.Take(int64(rangeSize))
		response, err := p.client.Logs(ctx, query)
		isRefused = err != nil && ctx.Err() == nil
		logs, unread = response.Logs, unread.After(response.Span.Last)
		rangeSize = rangeSize.Adapt(response.Span.Len(), len(logs), targetUnfilteredLogs)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.rangeSize, p.refusesUnfiltered = rangeSize, p.refusesUnfiltered || isRefused
	if len(logs) == 0 { // The next window may be busy, and a long unfiltered query is then costly.
		p.rangeSize = min(rangeSize, probeWindowSize/8)
	} else {
		p.isChainIdle = false
	}
	return logs
}

// findLogsByBlooms returns the logs of the first sampled block whose bloom is not zero.
func (p *indexProber) findLogsByBlooms(ctx context.Context, window chain.Span) (logs []chain.Log, err error) {
	p.mu.Lock()
	sampleSize := int64(maxSampledHeaders)
	if p.isChainIdle {
		sampleSize = headerBatchSize
	}
	p.mu.Unlock()

	blocks := sampleBlocks(window, sampleSize)
	for batchSize := 1; len(blocks) > 0 && len(logs) == 0 && err == nil; batchSize = min(4*batchSize, headerBatchSize) {
		batch := blocks[:min(batchSize, len(blocks))]
		blocks = blocks[len(batch):]
		hasCandidate := false
		logs, err = p.fetcher.FindLogs(ctx, batch, anyLog, func(h *chain.Header) bool {
			isFirstCandidate := !hasCandidate && (h.TxHashes == nil || len(h.TxHashes) > 0) && p.fetcher.MayMatch(h, anyLog)
			hasCandidate = hasCandidate || isFirstCandidate
			return isFirstCandidate
		})
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.isChainIdle = len(logs) == 0 && err == nil && window.Len() == probeWindowSize
	return logs, err
}

// sampleBlocks returns up to count evenly spaced blocks of span, including both ends.
func sampleBlocks(span chain.Span, count int64) []int64 {
	if span.Len() <= count {
		return span.Numbers()
	}
	blocks := make([]int64, count)
	for i := range count {
		blocks[i] = span.First + i*(span.Len()-1)/(count-1)
	}
	return blocks
}
