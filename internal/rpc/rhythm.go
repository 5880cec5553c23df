package rpc

import (
	"slices"
	"time"
)

const (
	idlePoll    = 1250 * time.Millisecond // between polls when no block is expected
	longestPoll = 4 * time.Second         // even when none is due, in case one is early
	quickPoll   = 50 * time.Millisecond
	// closeEnough is a wait too short to be worth another poll.
	closeEnough = 120 * time.Millisecond
	// jitter is how far from a steady beat blocks may arrive and still be on it.
	jitter      = 15 * time.Millisecond
	maxArrivals = 12
)

// An arrival says that a block became the head within a window of time.
// Times are those at which polls were sent, since any fixed moment.
type arrival struct {
	number        int64
	after, before time.Duration
}

// A rhythm is what polls have shown of when blocks arrive. It does no I/O.
type rhythm struct {
	started  bool
	head     int64
	changed  time.Duration // when head was first seen
	polled   time.Duration
	arrivals []arrival // oldest first
}

// saw returns the rhythm after a poll, sent at the given time, found head.
func (r rhythm) saw(at time.Duration, head int64) rhythm {
	if r.started && head > r.head {
		kept := r.arrivals[max(0, len(r.arrivals)-maxArrivals+1):]
		r.arrivals = append(slices.Clone(kept), arrival{head, r.polled, at})
	}
	// A lower head is a lagging node, unless it lasts.
	if !r.started || head > r.head {
		r.started, r.head, r.changed = true, head, at
	} else if head < r.head && at-r.changed > longestPoll {
		r.head, r.arrivals = head, nil
	}
	r.polled = at
	return r
}

// heard returns the rhythm after head was announced at the given time.
func (r rhythm) heard(at time.Duration, head int64) rhythm {
	r.polled = at - quickPoll
	return r.saw(at, head)
}

// next returns when to poll. It halves the window in which the next block is
// due until that is narrow, and backs off once the block is late.
func (r rhythm) next() time.Duration {
	from, to, beats := r.due()
	if beats == 0 {
		return r.polled + min(max((r.polled-r.changed)/2, 2*quickPoll), idlePoll)
	}
	if r.polled >= to {
		return r.polled + min(max(r.polled-to, quickPoll, (to-r.changed)/32), idlePoll)
	}
	at := to
	if from = max(from, r.polled); to-from > closeEnough {
		at = (from + to) / 2
	}
	longest := idlePoll
	if beats > 2 {
		longest = longestPoll
	}
	if gap := at - r.polled; gap > longest && (beats <= 2 || gap > longest+closeEnough) {
		return r.polled + longest
	}
	return max(at, r.polled+quickPoll)
}

// due returns the window in which the next block arrives if it keeps the beat,
// and how many of the latest gaps between blocks agree on that beat.
func (r rhythm) due() (from, to time.Duration, beats int) {
	n := len(r.arrivals)
	if n < 2 {
		return 0, 0, 0
	}
	shortest, longest := time.Duration(0), time.Duration(1<<40)
	for first := n - 2; first >= 0; first-- {
		low, high, a := shortest, longest, r.arrivals[first]
		for _, b := range r.arrivals[first+1:] {
			blocks := time.Duration(b.number - a.number)
			low, high = max(low, (b.after-a.before-jitter)/blocks), min(high, (b.before-a.after+jitter)/blocks)
		}
		if low > high {
			break
		}
		shortest, longest, beats = low, high, beats+1
	}
	last := r.arrivals[n-1]
	from, to = last.after+shortest, last.before+longest
	for _, a := range r.arrivals[n-1-beats:] {
		blocks := time.Duration(r.head + 1 - a.number)
		from, to = max(from, a.after+blocks*shortest), min(to, a.before+blocks*longest)
	}
	return from, to, beats
}
