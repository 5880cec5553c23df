package verify

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/sink"
	"sluice/internal/store"
	"sluice/internal/table"
)

const (
	// maxExhaustiveBlocks is how many empty blocks a process tests beyond the budget, in
	// steps that can then test all of theirs. A short history is thus tested completely.
	maxExhaustiveBlocks = 1024
	// minGapCheckCalls is spent in a step whose budget the earlier stages have used up.
	minGapCheckCalls = 8

	samplesPerRun      = 8
	neighborhoodSize   = 16 // blocks on each side of a run
	maxScoredRunLength = 4
)

// gapChecker is stage 3: it tests the blooms of blocks that gave no rows, and proves those that match.
type gapChecker struct {
	prover               *Prover
	exhaustiveBlocksLeft int64
}

// findOmission returns a block whose logs both reads have omitted, if it finds one.
func (g *gapChecker) findOmission(ctx context.Context, state *store.State, sinks []sink.Sink, rows rowSummary, countCallsLeft func() int64) (block int64, isOmitted bool, err error) {
	// The densest block is the first that a silent limit would cut.
	if len(rows.blocks) > 0 {
		if isWrong, err := g.prover.hasWrongRows(ctx, state, sinks, rows.densestBlock); err != nil || isWrong {
			return rows.densestBlock, isWrong, err
		}
	}

	candidates, isExhaustive := listAllEmptyBlocks(rows, g.exhaustiveBlocksLeft)
	if isExhaustive {
		g.exhaustiveBlocksLeft -= int64(len(candidates))
	} else {
		candidates = rankEmptyBlocks(rows)
	}
	test := newBloomTest(g.prover, sinks, rows)
	for callsLeft := max(countCallsLeft(), minGapCheckCalls); len(candidates) > 0; callsLeft = countCallsLeft() {
		batchSize := int64(len(candidates))
		if !isExhaustive { // A block costs its header, and perhaps its receipts.
			batchSize = min(batchSize, callsLeft/2)
		}
		if batchSize < min(minGapCheckCalls/2, int64(len(candidates))) {
			break
		}
		if block, isOmitted, err = test.findOmission(ctx, candidates[:batchSize]); err != nil || isOmitted {
			return block, isOmitted, err
		}
		candidates = candidates[batchSize:]
	}
	return 0, false, nil
}

// hasWrongRows reports whether the receipts of one block of history contradict its stored rows.
func (p *Prover) hasWrongRows(ctx context.Context, state *store.State, sinks []sink.Sink, block int64) (bool, error) {
	result, err := p.Prove(ctx, state, Request{singleBlock(block), sinks}, false)
	if err != nil {
		return false, err
	}
	result.IgnoreUnprovedRemovals()
	return result.HasDifferences(), nil
}

// listAllEmptyBlocks returns the blocks in which some sink has no rows, if there are at most maxCount.
func listAllEmptyBlocks(rows rowSummary, maxCount int64) (blocks []int64, ok bool) {
	for _, blocksWithRows := range rows.blocksBySink {
		if rows.span.Len()-int64(len(blocksWithRows)) > maxCount {
			return nil, false
		}
		for _, run := range listEmptyRuns(rows.span, blocksWithRows) {
			blocks = append(blocks, run.Numbers()...)
		}
	}
	slices.Sort(blocks)
	blocks = slices.Compact(blocks)
	return blocks, int64(len(blocks)) <= maxCount
}

// rankEmptyBlocks samples each run of empty blocks, and returns the most surprising first.
// A run scores the negative log-likelihood of its first blocks, given how many of its
// neighbors are empty. A block's scores for each sink and for all sinks together add up.
func rankEmptyBlocks(rows rowSummary) []int64 {
	scores := map[int64]float64{}
	for _, blocksWithRows := range append(slices.Clip(rows.blocksBySink), rows.blocks) {
		for _, run := range listEmptyRuns(rows.span, blocksWithRows) {
			neighborhood := rows.span.Within(chain.Span{First: run.First - neighborhoodSize, Last: run.Last + neighborhoodSize})
			neighborCount := neighborhood.Len() - run.Len()
			emptyCount := neighborCount - countBlocksIn(blocksWithRows, neighborhood)
			score := -math.Log(float64(emptyCount+1)/float64(neighborCount+2)) * float64(min(run.Len(), maxScoredRunLength))
			for _, block := range sampleBlocks(run, samplesPerRun) {
				if block == run.First || block == run.Last {
					scores[block] += score
				} else {
					scores[block] += score / 2
				}
			}
		}
	}
	return slices.SortedFunc(maps.Keys(scores), func(a, b int64) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b)) })
}

func countBlocksIn(sortedBlocks []int64, span chain.Span) int64 {
	first, _ := slices.BinarySearch(sortedBlocks, span.First)
	end, _ := slices.BinarySearch(sortedBlocks, span.Last+1)
	return int64(end - first)
}

// bloomTest looks for rows in blocks that gave none.
type bloomTest struct {
	prover        *Prover
	sinks         []sink.Sink
	rows          rowSummary
	filtersBySink []chain.Filters
}

func newBloomTest(prover *Prover, sinks []sink.Sink, rows rowSummary) bloomTest {
	test := bloomTest{prover: prover, sinks: sinks, rows: rows}
	for i := range sinks {
		test.filtersBySink = append(test.filtersBySink, prover.GetNeed(sinks[i:i+1]).Logs)
	}
	return test
}

func (t bloomTest) findOmission(ctx context.Context, blocks []int64) (block int64, isOmitted bool, err error) {
	logs, err := t.prover.Fetcher.FindLogs(ctx, blocks, t.prover.GetNeed(t.sinks).Logs, func(h *chain.Header) bool {
		return t.anyEmptySink(h.Number, func(i int) bool { return t.prover.Fetcher.MayMatch(h, t.filtersBySink[i]) })
	})
	if err != nil {
		return 0, false, &FetchError{err}
	}
	for _, block := range blocks {
		batch := &chain.Batch{Span: singleBlock(block), Logs: chain.LogsIn(logs, singleBlock(block))}
		hasRows := func(i int) bool {
			return slices.ContainsFunc(t.sinks[i].Encode(batch).Rows, func(rows *table.Rows) bool { return rows.Len() > 0 })
		}
		if len(batch.Logs) > 0 && t.anyEmptySink(block, hasRows) {
			return block, true, nil
		}
	}
	return 0, false, nil
}

// anyEmptySink reports whether predicate holds for a sink that has no rows in block.
func (t bloomTest) anyEmptySink(block int64, predicate func(sinkIndex int) bool) bool {
	for i, blocksWithRows := range t.rows.blocksBySink {
		if _, hasRows := slices.BinarySearch(blocksWithRows, block); !hasRows && predicate(i) {
			return true
		}
	}
	return false
}
