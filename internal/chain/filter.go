package chain

import (
	"bytes"
	"slices"

	"github.com/ethereum/go-ethereum/core/types"
)

// Filter selects logs as eth_getLogs does. An empty list allows any value, so
// the zero Filter selects every log. Each list is sorted; see Normal.
type Filter struct {
	Addresses []Address
	Topics    [4][]Hash
}

// Normal returns f with each list sorted and free of repeats.
func (f Filter) Normal() Filter {
	f.Addresses = slices.Compact(slices.SortedFunc(slices.Values(f.Addresses), Address.Cmp))
	for i, topics := range f.Topics {
		f.Topics[i] = slices.Compact(slices.SortedFunc(slices.Values(topics), Hash.Cmp))
	}
	return f
}

// Matches reports whether f selects l.
func (f *Filter) Matches(l *Log) bool {
	for i := range f.Topics {
		if len(f.Topics[i]) > 0 && (i >= int(l.TopicCount) || !allows(f.Topics[i], l.Topics[i], Hash.Cmp)) {
			return false
		}
	}
	return len(f.Addresses) == 0 || allows(f.Addresses, l.Address, Address.Cmp)
}

func allows[T comparable](sorted []T, value T, compare func(T, T) int) bool {
	if len(sorted) <= 4 {
		return slices.Contains(sorted, value)
	}
	_, found := slices.BinarySearchFunc(sorted, value, compare)
	return found
}

// MayMatch reports whether a block with this bloom can hold a log that f selects.
func (f *Filter) MayMatch(bloom *types.Bloom) bool {
	if *bloom == (types.Bloom{}) {
		return false
	}
	for _, topics := range f.Topics {
		if len(topics) > 0 && !slices.ContainsFunc(topics, func(t Hash) bool { return bloom.Test(t[:]) }) {
			return false
		}
	}
	return len(f.Addresses) == 0 || slices.ContainsFunc(f.Addresses, func(a Address) bool { return bloom.Test(a[:]) })
}

// Filters selects the logs that any of its members does.
type Filters []Filter

// Matches reports whether any filter selects l.
func (fs Filters) Matches(l *Log) bool {
	for i := range fs {
		if fs[i].Matches(l) {
			return true
		}
	}
	return false
}

// MayMatch reports whether any filter may match a block with this bloom.
func (fs Filters) MayMatch(bloom *types.Bloom) bool {
	return slices.ContainsFunc(fs, func(f Filter) bool { return f.MayMatch(bloom) })
}

// Merged returns fewer filters that select at least the same logs. Filters
// with the same conditions on their arguments become one, which at worst also
// selects one listed contract's logs of another's event. A filter on any
// address is never crossed with those, since that could select the whole chain.
func (fs Filters) Merged() Filters {
	var merged Filters
	groups := map[string]int{}
	for _, f := range fs {
		key := f.mergeKey()
		i, seen := groups[key]
		if !seen {
			i, groups[key] = len(merged), len(merged)
			merged = append(merged, Filter{Topics: [4][]Hash{nil, f.Topics[1], f.Topics[2], f.Topics[3]}})
		}
		merged[i].Addresses = append(merged[i].Addresses, f.Addresses...)
		merged[i].Topics[0] = append(merged[i].Topics[0], f.Topics[0]...)
	}
	if _, everything := groups[(&Filter{}).mergeKey()]; everything {
		return Filters{{}}
	}
	for i := range merged {
		merged[i] = merged[i].Normal()
	}
	return merged
}

func (f *Filter) mergeKey() string {
	key := bytes.NewBuffer([]byte{byte(min(len(f.Addresses), 1)), byte(min(len(f.Topics[0]), 1))})
	for _, topics := range f.Topics[1:] {
		for _, t := range topics {
			key.WriteByte(1)
			key.Write(t[:])
		}
		key.WriteByte(0)
	}
	return key.String()
}

// Without returns filters that select all the logs that fs does and others do
// not, and as few more as lists of values can say.
func (fs Filters) Without(others Filters) Filters {
	for _, other := range others {
		var rest Filters
		for _, f := range fs {
			rest = append(rest, f.without(other)...)
		}
		// Each step can split a filter in five, and calls cost more than logs.
		if len(rest) <= len(fs)+len(other.Topics) {
			fs = rest
		}
	}
	return fs
}

// without peels off, list by list, the values that other lacks.
func (f Filter) without(other Filter) (rest Filters) {
	whole := f
	peelable := peel(&f, &rest, &f.Addresses, other.Addresses, Address.Cmp)
	for i := range f.Topics {
		peelable = peelable && peel(&f, &rest, &f.Topics[i], other.Topics[i], Hash.Cmp)
	}
	if !peelable {
		return Filters{whole}
	}
	return rest
}

// peel adds to rest the part of f whose values in list are not among others, and
// leaves f with the part that is. It fails if f takes any value, or none of those.
func peel[T comparable](f *Filter, rest *Filters, list *[]T, others []T, compare func(T, T) int) bool {
	if len(others) == 0 {
		return true
	}
	var inside, outside []T
	for _, value := range *list {
		if allows(others, value, compare) {
			inside = append(inside, value)
		} else {
			outside = append(outside, value)
		}
	}
	if *list = outside; len(outside) > 0 {
		*rest = append(*rest, *f)
	}
	*list = inside
	return len(inside) > 0
}
