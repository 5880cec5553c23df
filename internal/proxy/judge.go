package proxy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sluice/internal/store"
)

// forgetAfter is how long a node that gives no status is still a last resort.
// It may only be busy: one query can take store.ReadTimeout.
const forgetAfter = store.ReadTimeout + 5*time.Second

type state string

const (
	serving  state = "serving"
	down     state = "down"
	notReady state = "not ready"
	unlike   state = "unlike"
	behind   state = "behind"
	ahead    state = "ahead"
)

type verdict struct {
	state  state
	reason string
	usable bool // serving, or down only of late and with nothing else against it
}

func against(s state, format string, args ...any) verdict {
	return verdict{state: s, reason: fmt.Sprintf(format, args...)}
}

// A fleet judges nodes by one another. It does no I/O.
//
// A node that has gone, or fills a table anew, remains a witness of the blocks that
// it had, so the last one left is not in sync merely because it is alone.
type fleet struct {
	nodes  []*node
	maxLag time.Duration
}

// judge gives every node its verdict.
func (f fleet) judge(now time.Time) {
	for _, n := range f.nodes {
		for _, t := range n.trails {
			t.forget(now.Add(-f.maxLag))
		}
	}
	usual := f.usualTables(now)
	for _, n := range f.nodes {
		n.verdict = f.weigh(n, usual, now)
	}
	for _, n := range f.nodes {
		for _, c := range n.status.Chains {
			if n.state == serving && f.isAhead(n, c.ID, now) {
				n.verdict = against(ahead, "it claims block %d of chain %d, which no other node bears out", c.Indexed, c.ID)
			}
		}
		if n.failure != "" {
			n.verdict = verdict{down, n.failure, n.usable && now.Sub(n.heard) < forgetAfter}
		}
	}
}

// isReady gives a node maxLag to take in a burst of blocks, during which it says that it is not.
func (f fleet) isReady(n *node, now time.Time) bool {
	return !n.ready.IsZero() && n.heard.Sub(n.ready) < f.maxLag && now.Sub(n.heard) < forgetAfter
}

// isLive reports whether a node can speak for how things are now.
func (f fleet) isLive(n *node, now time.Time) bool { return n.failure == "" && f.isReady(n, now) }

func (f fleet) weigh(n *node, usual []tableOnChain, now time.Time) verdict {
	found := verdict{state: serving, usable: true}
	for _, c := range n.status.Chains {
		if f.isBehind(n, c.ID, now) {
			found = against(behind, "it is still at block %d of chain %d", c.Indexed, c.ID)
		}
	}
	has := n.tables()
	for _, t := range usual {
		if !has[t] {
			found = against(unlike, "it lacks the table %.80q on chain %d, which most nodes have", t.name, t.chain)
		}
	}
	if !f.isReady(n, now) {
		found = against(notReady, "its tables are still catching up")
	}
	return found
}

// isBehind reports whether n lacks a block that others have had for maxLag. Two
// witnesses settle that. One may be lying, so n must also show signs of a stall.
func (f fleet) isBehind(n *node, chain int64, now time.Time) bool {
	t := n.trails[chain]
	var leader *trail
	witnesses, seconded := map[string]bool{}, false
	for _, other := range f.nodes {
		switch theirs := other.trails[chain]; {
		case theirs == nil:
		case theirs.leads(t):
			witnesses[other.source()] = true
			if leader == nil || theirs.block() > leader.block() {
				leader = theirs
			}
		case other.source() == n.source() || !f.isLive(other, now):
		// Honest nodes do not move in the same instant. But one that is only passing a stalled node does not bring it back.
		case theirs.block() == t.block(), n.usable && !t.leads(theirs):
			seconded = true
		}
	}
	if t.last().at.Equal(now) {
		t.trailing = leader != nil
	}
	switch {
	case leader == nil:
		t.stalled = time.Time{}
		return false
	case len(witnesses) > 1 || t.troubled:
		return true
	case seconded:
		return false
	case t.stoppedBehind(leader, now):
		if !t.doubts(leader) || !t.stalled.IsZero() {
			t.stalled = now
		}
		return true
	}
	// Moving again is not yet catching up. If it goes on for long, the leader may have lied.
	return !t.stalled.IsZero() && t.last().at.Sub(t.stalled) < longStill
}

// isAhead reports whether n leads all the others that serve, of two databases or
// more, for some other reason than that they have stopped.
func (f fleet) isAhead(n *node, chain int64, now time.Time) bool {
	t, witnesses := n.trails[chain], map[string]bool{}
	for _, other := range f.nodes {
		theirs := other.trails[chain]
		if theirs == nil || other.state != serving || other.failure != "" || other.source() == n.source() {
			continue
		}
		leads := t.leads(theirs) || t.block()-theirs.block() > maxStride
		if !leads || !theirs.doubts(t) || theirs.stoppedBehind(t, now) {
			return false
		}
		witnesses[other.source()] = true
	}
	return len(witnesses) > 1
}

type tableOnChain struct {
	name  string
	chain int64
}

func (n *node) tables() map[tableOnChain]bool {
	has := make(map[tableOnChain]bool, len(n.status.Tables))
	for _, t := range n.status.Tables {
		has[tableOnChain{t.Name, t.ChainID}] = true
	}
	return has
}

// usualTables lists those that more than half of the live nodes have.
func (f fleet) usualTables(now time.Time) (usual []tableOnChain) {
	live := slices.DeleteFunc(slices.Clone(f.nodes), func(n *node) bool { return !f.isLive(n, now) })
	holders := map[tableOnChain]int{}
	for _, n := range live {
		for t := range n.tables() {
			if holders[t]++; holders[t] == len(live)/2+1 {
				usual = append(usual, t)
			}
		}
	}
	slices.SortFunc(usual, func(a, b tableOnChain) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.chain, b.chain)) })
	return usual
}
