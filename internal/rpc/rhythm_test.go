package rpc

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const ms = time.Millisecond

func gaps(n int, gap time.Duration) []time.Duration { return slices.Repeat([]time.Duration{gap}, n) }

// simulate polls, over a 40 ms round trip, a chain whose blocks are born after
// the gaps, each up to noise late. It returns each block's wait for the poll
// that finds it, and the polls made from the first block on.
func simulate(random *rand.Rand, gaps []time.Duration, noise time.Duration) (waits []time.Duration, polls int) {
	var births []time.Duration
	at := time.Duration(random.Int64N(int64(5 * time.Second)))
	for _, gap := range gaps {
		at += gap
		births = append(births, at+time.Duration(random.Int64N(int64(noise))))
	}
	var r rhythm
	for now := time.Duration(0); len(waits) < len(births); now = max(r.next(), now+40*ms) {
		for len(waits) < len(births) && births[len(waits)] <= now {
			waits = append(waits, now-births[len(waits)])
		}
		polls += int(oneIf(len(waits) > 0))
		r = r.saw(now, int64(len(waits)))
	}
	return waits, polls
}

func median(waits []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(waits))[len(waits)/2]
}

func TestPollsMeetBlocks(t *testing.T) {
	for _, tc := range []struct {
		name     string
		gaps     []time.Duration
		noise    time.Duration
		counted  int // the last blocks, whose waits count
		maxWait  time.Duration
		maxPolls float64
	}{
		{"the beat changes", append(gaps(8, time.Second), gaps(15, 2067*ms)...), 10 * ms, 15, 100 * ms, 2.5},
		{"two seconds", gaps(100, 2*time.Second), 10 * ms, 100, 100 * ms, 2},
		{"two seconds, unevenly", gaps(100, 2*time.Second), 300 * ms, 100, 400 * ms, 4},
		{"twelve seconds", gaps(100, 12*time.Second), 10 * ms, 100, 100 * ms, 5},
		{"twelve seconds, unevenly", gaps(100, 12*time.Second), 2 * time.Second, 100, time.Second, 8},
		{"a tenth of a second", gaps(500, 100*ms), 10 * ms, 400, 100 * ms, 2},
	} {
		t.Run(tc.name, func(t *testing.T) {
			const runs = 100
			var medians []time.Duration
			total := 0
			for seed := range uint64(runs) {
				waits, polls := simulate(rand.New(rand.NewPCG(seed, 0)), tc.gaps, tc.noise)
				medians, total = append(medians, median(waits[len(waits)-tc.counted:])), total+polls
			}
			slices.Sort(medians)
			polls := float64(total) / runs / float64(len(tc.gaps))
			t.Logf("median wait %s, %s in the 95th run of 100; %.2f polls a block", medians[runs/2], medians[94], polls)
			if medians[94] > tc.maxWait || polls > tc.maxPolls {
				t.Fail()
			}
		})
	}
}

func TestAnIdleChainIsPolledAboutOnceASecond(t *testing.T) {
	for _, blocks := range []int64{0, 1, 20} {
		var r rhythm
		for now := time.Duration(0); now < 2*time.Minute; now = r.next() {
			r = r.saw(now, min(blocks, int64(now/time.Second)))
			if gap := r.next() - now; now > 30*time.Second && (gap <= time.Second || gap > 1500*ms) {
				t.Fatalf("after %d blocks, polls at %s are %s apart", blocks, now, gap)
			}
		}
	}
}
