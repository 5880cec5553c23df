package ledger

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/ethereum/go-ethereum/common"
)

// Set is a list of alternatives. An empty one allows everything.
type Set[T comparable] struct {
	items []T
	index map[T]struct{} // only for long lists
}

func NewSet[T comparable](items ...T) Set[T] {
	s := Set[T]{items: items}
	if len(items) > 4 {
		s.index = make(map[T]struct{}, len(items))
		for _, item := range items {
			s.index[item] = struct{}{}
		}
	}
	return s
}

func (s *Set[T]) Len() int { return len(s.items) }

func (s *Set[T]) allows(item T) bool {
	if s.index != nil {
		_, ok := s.index[item]
		return ok
	}
	return len(s.items) == 0 || slices.Contains(s.items, item)
}

// Filter selects logs as eth_getLogs does.
type Filter struct {
	Addresses Set[common.Address]
	Topics    []Set[common.Hash]
}

// Match is one selected log.
type Match struct {
	Block *Block
	Index int
}

func (m Match) Log() *Log    { return &m.Block.Logs()[m.Index] }
func (m Match) Data() []byte { return m.Block.Bytes(m.Log().Data) }

func (f *Filter) matches(l *Log) bool {
	// As in geth, even a wildcard position requires the log to have that topic.
	if len(f.Topics) > int(l.TopicCount) || !f.Addresses.allows(l.Address) {
		return false
	}
	for i := range f.Topics {
		if !f.Topics[i].allows(l.Topics[i]) {
			return false
		}
	}
	return true
}

// In yields the matching logs of one block.
func (f *Filter) In(b *Block) iter.Seq[Match] {
	return func(yield func(Match) bool) { f.scan(b, yield) }
}

func (f *Filter) scan(b *Block, yield func(Match) bool) bool {
	logs := b.Logs()
	for i := range logs {
		if f.matches(&logs[i]) && !yield(Match{b, i}) {
			return false
		}
	}
	return true
}

// Logs yields the matching logs of blocks from..to, in order, up to the head.
func (v View) Logs(f *Filter, from, to uint64) iter.Seq[Match] {
	to = min(to, v.Head)
	return func(yield func(Match) bool) {
		if from > to {
			return
		}
		for w, word := range v.candidates(f, from, to) {
			for ; word != 0; word &= word - 1 {
				n := from + uint64(w*64+bits.TrailingZeros64(word))
				if n > to || !f.scan(v.chain.canonical[n], yield) {
					return
				}
			}
		}
	}
}

// candidates returns a bitmap, starting at from, of the blocks worth scanning.
func (v View) candidates(f *Filter, from, to uint64) []uint64 {
	words := int((to-from)/64 + 1)
	if f.Addresses.Len() == 0 {
		return slices.Repeat([]uint64{^uint64(0)}, words)
	}
	bitmap := make([]uint64, words)
	for _, a := range f.Addresses.items {
		list := v.chain.byAddress[a]
		i, _ := slices.BinarySearch(list, uint32(from))
		for ; i < len(list) && uint64(list[i]) <= to; i++ {
			bit := uint64(list[i]) - from
			bitmap[bit/64] |= 1 << (bit % 64)
		}
	}
	return bitmap
}
