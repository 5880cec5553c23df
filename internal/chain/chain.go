// Package chain holds what a chain is made of, as plain data with no I/O.
//
// Block numbers and positions are int64, like their columns, so that "the
// block before 0" and "64 blocks below block 10" need no special case.
package chain

import (
	"fmt"
	"math"

	"github.com/ethereum/go-ethereum/common"
)

type (
	// Address names an account or a contract.
	Address = common.Address
	// Hash names a block or a transaction, or is a log's topic.
	Hash = common.Hash
)

// Forever is the last block of a span that has no end.
const Forever int64 = math.MaxInt64 - 1

// Ref names one block of one branch.
type Ref struct {
	Number int64
	Hash   Hash
}

// Span is the blocks from First to Last, both included.
type Span struct {
	First int64 `json:"from"`
	Last  int64 `json:"to"`
}

// Len counts the blocks.
func (s Span) Len() int64 { return max(0, s.Last-s.First+1) }

// Empty reports whether s has no block.
func (s Span) Empty() bool { return s.Last < s.First }

// Contains reports whether block is in s.
func (s Span) Contains(block int64) bool { return s.First <= block && block <= s.Last }

// Within returns the part of s that lies in other.
func (s Span) Within(other Span) Span {
	return Span{max(s.First, other.First), min(s.Last, other.Last)}
}

// Take returns the first n blocks of s, or all of a shorter one.
func (s Span) Take(n int64) Span { return Span{s.First, s.First + min(n, s.Len()) - 1} }

// After returns the part of s above block.
func (s Span) After(block int64) Span { return Span{max(s.First, block+1), s.Last} }

// Numbers lists the blocks.
func (s Span) Numbers() []int64 {
	numbers := make([]int64, s.Len())
	for i := range numbers {
		numbers[i] = s.First + int64(i)
	}
	return numbers
}

func (s Span) String() string {
	if s.First == s.Last {
		return fmt.Sprintf("block %d", s.First)
	}
	return fmt.Sprintf("blocks %d to %d", s.First, s.Last)
}

// Tag names a block by its standing.
type Tag string

// The tags that a chain can be followed by.
const (
	Latest    Tag = "latest"
	Safe      Tag = "safe"
	Finalized Tag = "finalized"
)
