package chain_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/google/go-cmp/cmp"

	"sluice/internal/chain"
)

func span(first, last int64) chain.Span { return chain.Span{First: first, Last: last} }

func TestSpan(t *testing.T) {
	for name, tc := range map[string]struct {
		got  chain.Span
		want []int64
	}{
		"both ends count":         {span(3, 5), []int64{3, 4, 5}},
		"take from an open span":  {span(3, chain.Forever).Take(2), []int64{3, 4}},
		"take more than there is": {span(3, 4).Take(9), []int64{3, 4}},
		"after a block inside":    {span(3, 5).After(4), []int64{5}},
		"after a block below":     {span(3, 4).After(-1), []int64{3, 4}},
		"an overlap":              {span(3, 9).Within(span(8, 20)), []int64{8, 9}},
		"no overlap":              {span(3, 5).Within(span(8, 20)), nil},
	} {
		if !slices.Equal(tc.got.Numbers(), tc.want) || tc.got.Empty() != (tc.want == nil) {
			t.Errorf("%s: got %v, want %v", name, tc.got, tc.want)
		}
	}
}

func TestR10SortLogs(t *testing.T) {
	a, b, c := chain.Log{BlockNumber: 10, Index: 41}, chain.Log{BlockNumber: 11, Index: 41}, chain.Log{BlockNumber: 11, Index: 41, Data: []byte{1}}
	for name, tc := range map[string]struct {
		given, want []chain.Log
		clash       bool
	}{
		"one index in two blocks is normal":   {[]chain.Log{b, a}, []chain.Log{a, b}, false},
		"an exact repeat is dropped":          {[]chain.Log{a, b, a}, []chain.Log{a, b}, false},
		"different logs stay, in a set order": {[]chain.Log{c, b, a, c}, []chain.Log{a, b, c}, true},
	} {
		if got, clash := chain.SortLogs(tc.given); !cmp.Equal(got, tc.want) || clash != tc.clash {
			t.Errorf("%s: got %v, %t", name, got, clash)
		}
	}
}

func TestBatchWithin(t *testing.T) {
	batch := chain.Batch{Span: span(1, 4)}
	for _, number := range batch.Span.Numbers() {
		batch.Blocks = append(batch.Blocks, &chain.Block{Header: &chain.Header{Number: number}})
		batch.Logs = append(batch.Logs, chain.Log{BlockNumber: number}, chain.Log{BlockNumber: number, Index: 1})
	}
	want := &chain.Batch{Span: span(3, 4), Blocks: batch.Blocks[2:], Logs: batch.Logs[4:]}
	if diff := cmp.Diff(want, batch.Within(span(3, chain.Forever))); diff != "" {
		t.Error(diff)
	}
	if part := batch.Within(span(4, 2)); len(part.Logs)+len(part.Blocks) > 0 {
		t.Errorf("an empty span gave %+v", part)
	}
}

func TestBlockFindsTransactionsByIndex(t *testing.T) {
	b := chain.Block{Transactions: []chain.Transaction{{Index: 0}, {Index: 1}, {Index: 163}}}
	for index, want := range map[int64]*chain.Transaction{1: &b.Transactions[1], 163: &b.Transactions[2], 2: nil, -1: nil} {
		if got := b.Transaction(index); got != want {
			t.Errorf("index %d: got %v", index, got)
		}
	}
}

func randomValues[T any](random *rand.Rand, value func() T) (values []T) {
	for range random.IntN(2) * random.IntN(9) {
		values = append(values, value())
	}
	return values
}

// selects is the rule of eth_getLogs, put plainly.
func selects(f chain.Filter, l *types.Log) bool {
	for i, topics := range f.Topics {
		if len(topics) > 0 && (i >= len(l.Topics) || !slices.Contains(topics, l.Topics[i])) {
			return false
		}
	}
	return len(f.Addresses) == 0 || slices.Contains(f.Addresses, l.Address)
}

func TestFiltersNeverLoseALog(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	address := func() chain.Address { return chain.Address{byte(random.IntN(7))} }
	topic := func() chain.Hash { return chain.Hash{byte(random.IntN(7))} }
	for range 5000 {
		reference := &types.Log{Address: address(), Topics: []chain.Hash{topic(), topic(), topic()}[:random.IntN(4)]}
		l := chain.Log{Address: reference.Address, TopicCount: uint8(len(reference.Topics))}
		copy(l.Topics[:], reference.Topics)
		var filters chain.Filters
		want := false
		for range 1 + random.IntN(3) {
			f := chain.Filter{Addresses: randomValues(random, address), Topics: [4][]chain.Hash{randomValues(random, topic), nil, randomValues(random, topic)}}
			want, filters = want || selects(f, reference), append(filters, f.Normal())
		}
		bloom := types.CreateBloom(&types.Receipt{Logs: []*types.Log{reference}})
		if filters.Matches(&l) != want || want && (!filters.Merged().Matches(&l) || !filters.MayMatch(&bloom)) {
			t.Fatalf("%v on %+v: want %t", filters, reference, want)
		}
	}
}
