package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/fetch"
	"sluice/internal/rpc"
	"sluice/internal/store"
	"sluice/internal/wire"
)

const (
	// initialRangeSize differs from that of the first read, so that the boundaries do too.
	initialRangeSize = 97
	// maxConcurrentComparisons leaves database connections for the commits.
	maxConcurrentComparisons = 2
)

// secondRead is the outcome of one request of stage 1.
type secondRead struct {
	span            chain.Span
	endpoint        string
	differingBlocks []int64
	comparisons     []store.Comparison // one for each sink
}

// secondReader is stage 1: it reads stored ranges again and compares their digests.
type secondReader struct {
	prover *Prover
	client *rpc.Client

	comparisonSlots chan struct{}

	mu           sync.Mutex // guards the fields below during readRanges
	rangeSize    fetch.RangeSize
	unread       chain.Spans
	reads        []secondRead
	requestCount int
	claimedEnd   int64 // the highest block that has been requested
}

// readRanges returns the reads, ascending, of a non-empty prefix of request.Span.
func (r *secondReader) readRanges(ctx context.Context, state *store.State, request Request, maxRequestCount int) ([]secondRead, error) {
	r.unread, r.reads, r.requestCount, r.claimedEnd = chain.Spans{request.Span}, nil, 0, request.Span.First-1
	filters := r.prover.GetNeed(request.Sinks).Logs
	group, ctx := errgroup.WithContext(ctx)
	for range min(maxRequestCount, r.client.Limits().Requests) {
		group.Go(func() error {
			for {
				query, ok := r.claimQuery(state, request, maxRequestCount)
				if !ok {
					return nil
				}
				query.Filters = filters
				if err := r.readRange(ctx, state, request, query); err != nil {
					return err
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(r.reads, func(a, b secondRead) int { return cmp.Compare(a.span.First, b.span.First) })
	return slices.DeleteFunc(r.reads, func(read secondRead) bool { return len(r.unread) > 0 && read.span.First > r.unread[0].First }), nil
}

// claimQuery takes the lowest unread blocks that one endpoint has served. Past
// maxRequestCount, as many requests again may fill what partial responses have left.
func (r *secondReader) claimQuery(state *store.State, request Request, maxRequestCount int) (query rpc.Query, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unread) == 0 || r.requestCount >= 2*maxRequestCount {
		return query, false
	}
	// One block below the limit, at which the first read has its boundaries.
	span := r.unread[0].Take(min(int64(r.rangeSize), max(1, r.client.Limits().Span-1)))
	if r.requestCount >= maxRequestCount {
		span.Last = min(span.Last, r.claimedEnd)
	}
	source, sourceSpan, hasSource := getCursor(state, request.Sinks[0]).FindEndpoint(span.First)
	if hasSource {
		span = span.Within(sourceSpan)
	}
	if span.Empty() {
		return query, false
	}
	r.unread, r.requestCount, r.claimedEnd = r.unread.Without(span), r.requestCount+1, max(r.claimedEnd, span.Last)
	return rpc.Query{Span: span, Witness: findReferenceBlock(state, span.Last), AvoidEndpoint: source}, true
}

func (r *secondReader) readRange(ctx context.Context, state *store.State, request Request, query rpc.Query) error {
	response, err := r.client.Logs(ctx, query)
	if err != nil {
		return &FetchError{err}
	}
	defer wire.Recycle(response.Logs)
	batch := &chain.Batch{Span: response.Span, Logs: response.Logs}
	r.comparisonSlots <- struct{}{}
	result, err := r.prover.compareRows(ctx, state, request.Sinks, &fetch.Result{Batch: batch}, true)
	<-r.comparisonSlots
	if err != nil {
		return err
	}
	read := secondRead{span: response.Span, endpoint: response.Endpoint, comparisons: result.comparisons, differingBlocks: result.ListDifferingBlocks()}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.reads = append(r.reads, read)
	r.unread = r.unread.With(query.Span.After(response.Span.Last))
	r.rangeSize = r.rangeSize.Adapt(response.Span.Len(), fetch.EstimateWeight(batch), r.client.Limits().Logs)
	return nil
}

func findRead(reads []secondRead, block int64) secondRead {
	return reads[slices.IndexFunc(reads, func(read secondRead) bool { return read.span.Contains(block) })]
}

// rowSummary says which blocks of a span have rows.
type rowSummary struct {
	span         chain.Span
	blocksBySink [][]int64 // ascending
	blocks       []int64   // of any sink, ascending
	densestBlock int64     // the one with the most rows, if blocks is not empty
}

func summarizeRows(reads []secondRead, sinkCount int) rowSummary {
	summary := rowSummary{
		span:         chain.Span{First: reads[0].span.First, Last: reads[len(reads)-1].span.Last},
		blocksBySink: make([][]int64, sinkCount),
	}
	maxRowCount := 0
	for _, read := range reads {
		totals := map[int64]int{}
		for i, comparison := range read.comparisons {
			rowCounts := comparison.ExpectedRowCounts
			summary.blocksBySink[i] = append(summary.blocksBySink[i], slices.Sorted(maps.Keys(rowCounts))...)
			for block, rowCount := range rowCounts {
				totals[block] += rowCount
			}
		}
		for _, block := range slices.Sorted(maps.Keys(totals)) {
			summary.blocks = append(summary.blocks, block)
			if totals[block] > maxRowCount {
				summary.densestBlock, maxRowCount = block, totals[block]
			}
		}
	}
	return summary
}

// listEmptyRuns returns the parts of span that have none of the ascending blocks.
func listEmptyRuns(span chain.Span, blocks []int64) (runs []chain.Span) {
	for _, block := range append(slices.Clip(blocks), span.Last+1) {
		if block > span.First {
			runs = append(runs, chain.Span{First: span.First, Last: block - 1})
		}
		span.First = block + 1
	}
	return runs
}
