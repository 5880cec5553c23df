package verify

import (
	"math/rand/v2"
	"slices"
	"testing"

	"sluice/internal/chain"
)

// summarizeBlocks returns the summary of one sink that has rows in those of blocks that are in span.
func summarizeBlocks(span chain.Span, blocks []int64) rowSummary {
	blocks = slices.DeleteFunc(slices.Clone(blocks), func(block int64) bool { return !span.Contains(block) })
	return rowSummary{span: span, blocks: blocks, blocksBySink: [][]int64{blocks}}
}

func TestEveryLongMissingRangeContainsAProbeWhateverTheSteps(t *testing.T) {
	const historyEnd, missingLength = 100_000, 8704
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		missing := chain.Span{First: 1 + random.Int64N(historyEnd-missingLength), Last: chain.Forever}.Take(missingLength)
		var blocks []int64
		for block := int64(1); block <= historyEnd; block += 1 + random.Int64N(700) {
			if !missing.Contains(block) {
				blocks = append(blocks, block)
			}
		}
		var windows []chain.Span
		maxStepLength := []int64{300, 3000, historyEnd}[seed%3]
		for rest := (chain.Span{First: 1, Last: historyEnd}); !rest.Empty(); {
			step := rest.Take(1 + random.Int64N(maxStepLength))
			windows = append(windows, planIndexProbes(summarizeBlocks(step, blocks), step.First == 1, historyEnd, 1)...)
			rest = rest.After(step.Last)
		}
		if !slices.ContainsFunc(windows, func(w chain.Span) bool { return w.Len() == probeWindowSize && w.Within(missing) == w }) {
			t.Fatalf("seed %d: no window of %v is within %s", seed, windows, missing)
		}
	}
}

func TestEmptyBlockAmongDenseOnesRanksBeforeCommonGaps(t *testing.T) {
	const missingBlock = 7500
	random := rand.New(rand.NewPCG(1, 0))
	var blocks []int64
	for block := range int64(10_000) {
		isDense := 7000 <= block && block < 8000
		if block != missingBlock && (isDense || random.IntN(50) == 0) {
			blocks = append(blocks, block)
		}
	}
	if ranked := rankEmptyBlocks(summarizeBlocks(chain.Span{Last: 9999}, blocks)); !slices.Contains(ranked[:3], missingBlock) {
		t.Errorf("the ranking starts with %v; expected block %d, beside the two ends of the dense range", ranked[:3], missingBlock)
	}
}
