package chain

import (
	"cmp"
	"slices"
)

// Branch is some of the blocks of one branch, ascending: each is an ancestor of the next.
type Branch []Ref

func (b Branch) search(number int64) (int, bool) {
	return slices.BinarySearchFunc(b, number, func(r Ref, n int64) int { return cmp.Compare(r.Number, n) })
}

// At returns the block at a height, if b has it.
func (b Branch) At(number int64) (Ref, bool) {
	if i, found := b.search(number); found {
		return b[i], true
	}
	return Ref{}, false
}

// Through returns the blocks at or below number.
func (b Branch) Through(number int64) Branch {
	i, _ := b.search(number + 1)
	return b[:i]
}

// From returns the blocks at or above number.
func (b Branch) From(number int64) Branch {
	i, _ := b.search(number)
	return b[i:]
}

// Tip returns the highest block, if there is any.
func (b Branch) Tip() (Ref, bool) {
	if len(b) == 0 {
		return Ref{Number: -1}, false
	}
	return b[len(b)-1], true
}

// Contradicts reports whether b has another block at the height of block.
func (b Branch) Contradicts(block Ref) bool {
	own, found := b.At(block.Number)
	return found && own != block
}

// Add inserts block, in place, unless b has one at that height.
func (b *Branch) Add(block Ref) {
	if i, found := b.search(block.Number); !found {
		*b = slices.Insert(*b, i, block)
	}
}

// Thinned returns b, in place, with its blocks below floor ever further apart.
// That leaves few of them, yet one is always not much deeper than any fork.
func (b Branch) Thinned(floor int64) Branch {
	thinned := b[:0]
	for i, block := range b {
		if len(thinned) > 0 && i+1 < len(b) {
			below, above := thinned[len(thinned)-1].Number, b[i+1].Number
			if above-below <= (floor-above)/2 {
				continue
			}
		}
		thinned = append(thinned, block)
	}
	return thinned
}
