package proxy

import (
	"slices"
	"time"
)

const (
	// maxStride is the most blocks by which a node believably moves, or leads, at once.
	maxStride = 10_000
	// longStill is how much longer than usual a node must stand still to lose
	// against one that was ahead of it all along.
	longStill = time.Minute
	// keptGaps is how many pauses between moves give a chain's pace.
	keptGaps = 9
)

// A trail is how one node has moved on one chain. It follows the indexed block,
// not the head: a head is only something that the node has heard.
type trail struct {
	steps    []step          // the recent ones, oldest first
	gaps     []time.Duration // between the latest moves
	advanced time.Time       // when it last moved forward by a believable stride
	troubled bool            // whether the node itself says that it is not advancing

	trailing bool      // whether even its last move left it lagging another node
	stalled  time.Time // when it was last seen to stand still as a former equal pulled away
}

type step struct {
	block int64
	at    time.Time
}

func (t *trail) last() step   { return t.steps[len(t.steps)-1] }
func (t *trail) block() int64 { return t.last().block }

func (t *trail) observe(block int64, ready bool, now time.Time) {
	block = max(block, 0) // so that no difference overflows
	if len(t.steps) > 0 {
		stride := block - t.block()
		if stride == 0 || stride < 0 && !ready { // A table that is being filled takes no block from the chain.
			return
		}
		if stride > 0 && stride <= maxStride {
			t.advanced = now
		}
		if ready { // A backfill says nothing of the chain's pace.
			t.gaps = append(t.gaps[max(0, len(t.gaps)+1-keptGaps):], now.Sub(t.last().at))
		}
	}
	t.steps = append(t.steps, step{block, now})
}

// forget drops the steps before the one that was current at a time.
func (t *trail) forget(before time.Time) {
	for len(t.steps) > 1 && !t.steps[1].at.After(before) {
		t.steps = t.steps[1:]
	}
}

// leads reports whether t had passed other by its oldest step, and still has.
// What a node has when it is first seen, it is taken to have had for long.
func (t *trail) leads(other *trail) bool { return min(t.steps[0].block, t.block()) > other.block() }

// doubts reports whether there is more to leader's lead than t having stopped.
func (t *trail) doubts(leader *trail) bool {
	return t.trailing || leader.block()-t.block() > maxStride
}

// stoppedBehind reports whether t has stood still for longer than its chain
// does, while leader has moved on. A node that follows the chain never has,
// whatever leader claims.
func (t *trail) stoppedBehind(leader *trail, now time.Time) bool {
	var patience time.Duration
	if len(t.gaps) > 0 {
		patience = 2 * slices.Sorted(slices.Values(t.gaps))[len(t.gaps)/2]
	}
	if t.doubts(leader) {
		patience += longStill
	}
	return leader.advanced.After(t.last().at) && now.Sub(t.last().at) > patience
}
