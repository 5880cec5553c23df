package fetch

import "testing"

func TestRangeSizeAdaptsToTheWeightOfABatch(t *testing.T) {
	for _, tc := range []struct {
		name     string
		blocks   int64
		weight   int
		expected RangeSize
	}{
		{"a full response keeps the size", 100, 9000, 100},
		{"a dense range shrinks it", 100, 90_000, 10},
		{"an empty range grows it by a step", 100, 0, 800},
		{"a short remainder does not shrink it", 2, 10, 100},
		{"one block is the least", 1, 1_000_000, 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := RangeSize(100).Adapt(tc.blocks, tc.weight, 9000); got != tc.expected {
				t.Errorf("got %d; expected %d", got, tc.expected)
			}
		})
	}
}
