package fetch

import "sluice/internal/chain"

// RangeSize is an adaptive number of blocks per request.
type RangeSize int64

// Adapt returns the size for a batch of targetWeight, given that blockCount blocks
// had weight. Growth is limited, since an empty range says little about the next.
func (s RangeSize) Adapt(blockCount int64, weight, targetWeight int) RangeSize {
	const maxGrowth = 8
	fitting := float64(blockCount) * float64(targetWeight) / float64(max(weight, 1))
	return RangeSize(max(1, min(fitting, float64(max(int64(s), blockCount*maxGrowth)))))
}

// BytesPerLog is the memory that one unit of weight takes.
const BytesPerLog = 256

// EstimateWeight returns the size of a batch in logs, or what takes as much memory.
func EstimateWeight(b *chain.Batch) int {
	weight := len(b.Logs) + len(b.Transactions) + len(b.Receipts)
	for i := range b.Logs {
		weight += len(b.Logs[i].Data) / BytesPerLog
	}
	for _, block := range b.Blocks {
		weight += 2 + len(block.Traces)
		for i := range block.Transactions {
			weight += 2 + len(block.Transactions[i].Input)/BytesPerLog
		}
	}
	return weight
}
