package chain

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func drawSpan(t *rapid.T) Span {
	return Span{rapid.Int64Range(0, 40).Draw(t, "first"), rapid.Int64Range(-1, 40).Draw(t, "last")}
}

func TestSpansAgreeWithASetOfNumbers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set Spans
		var model [41]bool
		for range 8 {
			span, operation := drawSpan(t), rapid.IntRange(0, 3).Draw(t, "operation")
			before := slices.Clone(set)
			next := []Spans{set.With(span), set.With(span), set.Without(span), set.Intersect(Spans{span})}[operation]
			if !slices.Equal(set, before) {
				t.Fatalf("the receiver changed from %v to %v", before, set)
			}
			set = next
			var want, got []int64
			for n := range model {
				in := span.Contains(int64(n))
				if model[n] = []bool{model[n] || in, model[n] || in, model[n] && !in, model[n] && in}[operation]; model[n] {
					want = append(want, int64(n))
				}
			}
			for i, s := range set {
				if got = append(got, s.Numbers()...); s.Empty() || i > 0 && s.First <= set[i-1].Last+1 {
					t.Fatalf("%v is not in its simplest form", set)
				}
			}
			if !slices.Equal(got, want) || set.Len() != int64(len(want)) {
				t.Fatalf("got %v; want %v", set, want)
			}
		}
	})
}

func TestThinnedBranchStaysSmallAndNearAnyFork(t *testing.T) {
	const head, finality = 100_000, 64
	var branch Branch
	for n := range int64(head + 1) {
		branch.Add(Ref{Number: n})
		branch = branch.Thinned(n - finality)
	}
	if len(branch) > 2*finality || len(branch.From(head-finality)) != finality+1 || branch[0].Number != 0 {
		t.Fatalf("kept %v", branch)
	}
	for fork := int64(0); fork < head; fork += 97 {
		if kept, _ := branch.Through(fork).Tip(); head-kept.Number > 2*(head-fork) {
			t.Fatalf("a fork at %d would be unwound to %d", fork, kept.Number)
		}
	}
}

func drawFilters(t *rapid.T) (filters Filters) {
	values := rapid.SliceOfN(rapid.ByteRange(0, 2), 0, 2)
	for range rapid.IntRange(1, 3).Draw(t, "filters") {
		var f Filter
		for _, v := range values.Draw(t, "addresses") {
			f.Addresses = append(f.Addresses, Address{v})
		}
		for i := range 2 {
			for _, v := range values.Draw(t, "topics") {
				f.Topics[i] = append(f.Topics[i], Hash{v})
			}
		}
		filters = append(filters, f.Normal())
	}
	return filters
}

func TestWithoutLosesNoNewLogAndAddsNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now, before := drawFilters(t), drawFilters(t)
		rest := now.Without(before)
		for n := range byte(64) {
			l := &Log{Address: Address{n % 4}, Topics: [4]Hash{{n / 4 % 4}, {n / 16}}, TopicCount: 2}
			if isNew := now.Matches(l) && !before.Matches(l); isNew && !rest.Matches(l) || rest.Matches(l) && !now.Matches(l) {
				t.Fatalf("%v without %v gave %v, which is wrong about %v", now, before, rest, l)
			}
		}
	})
}
