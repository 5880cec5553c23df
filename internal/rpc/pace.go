package rpc

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"sluice/internal/pause"
)

const (
	defaultPause = time.Second      // after a refusal that names no wait
	maxPause     = 10 * time.Minute // whatever it names
	maxQueueing  = 30 * time.Second // a longer pause fails calls, so that the reason is reported

	urgentCredit = time.Second            // how far ahead of the pace calls at the head may run
	catchUp      = 100 * time.Millisecond // how much unused time may be made up for

	firstGuess    = 100.0 // calls a second; too high costs one more refusal, too low costs minutes
	slowestPace   = 1.0
	smallBatch    = 8
	maxPeriod     = 2 * time.Minute // refusals further apart say nothing of the rate
	maxHorizon    = 90 * time.Second
	minHorizon    = 15 * time.Second
	fairRun       = 25 // requests between refusals, which show that the pace is about right
	maxStrikes    = 3
	recentSeconds = 4
)

// A pacer keeps calls to an endpoint within its rate.
//
// An endpoint's allowance is spent at each refusal, so the calls accepted
// between two of them give its rate. The pace starts just under that and
// creeps up, slowly at first, until the next refusal measures it again.
type pacer struct {
	configured float64       // calls a second; 0 if none
	turn       chan struct{} // bulk requests queue here, so only one is ever ahead of an urgent one

	mu     sync.Mutex
	paid   time.Time // when the calls sent so far are paid for
	paused time.Time // until

	learned  float64       // 0 while the endpoint is not known to have a rate
	horizon  time.Duration // the pace doubles this long after since
	since    time.Time     // the refusal that began this period
	accepted float64       // calls since then
	requests int           // and the requests that they came in
	recent   float64       // calls accepted in about recentSeconds before recentAt
	recentAt time.Time
	refusal  time.Time // one to learn from after the pause, when the answers in flight are in
	strikes  int       // periods in a row that were short of a fair run

	unpaced  time.Time     // until then only the refused wait, since going slower did not stop refusals
	leniency time.Duration // how long that lasted the last time
}

func newPacer(configured float64) *pacer {
	return &pacer{configured: configured, turn: make(chan struct{}, 1)}
}

// rate is the pace in calls a second, which may be infinite.
func (p *pacer) rate(now time.Time) float64 {
	rate := math.Inf(1)
	if p.learned > 0 {
		rate = p.learned * (0.97 + math.Pow(float64(now.Sub(p.since))/float64(p.horizon), 4))
	}
	if p.configured > 0 {
		rate = min(rate, p.configured)
	}
	return rate
}

// room is how many calls may go in one request: few enough that a refusal
// wastes little, and enough that the guard is a small share.
func (p *pacer) room(most int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	rate := p.rate(time.Now())
	return int(min(float64(most), max(2, rate/4, min(rate, smallBatch))))
}

// delay is how long a bulk request would wait now.
func (p *pacer) delay() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(0, time.Until(p.paid), time.Until(p.paused))
}

// wait returns when n calls may be sent. If they are divisible and the pace has
// fallen far meanwhile, it turns them back, since they would be refused.
func (p *pacer) wait(ctx context.Context, n int, urgent, divisible bool) error {
	if !urgent {
		select {
		case p.turn <- struct{}{}:
			defer func() { <-p.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for booked := false; ; {
		if divisible && !booked && 3*p.room(n) < 2*n {
			return faultf(outgrown, "too many calls for the pace")
		}
		var wait time.Duration
		if wait, booked = p.book(n, urgent, booked); wait <= 0 {
			return nil
		}
		if !booked && wait > maxQueueing {
			return faultf(rateLimited, "asked for no more calls for %s", wait.Round(time.Second))
		}
		if !pause.For(ctx, wait) {
			return ctx.Err()
		}
	}
}

// book pays for n calls unless that is done, and says how long they must wait.
// A pause cancels a booking, or all who waited it out would go at once.
func (p *pacer) book(n int, urgent, booked bool) (time.Duration, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Before(p.paused) {
		return p.paused.Sub(now), false
	}
	if booked {
		return 0, true
	}
	if !p.refusal.IsZero() {
		p.learn()
	}
	if earliest := now.Add(-catchUp); p.paid.Before(earliest) {
		p.paid = earliest
	}
	wait := p.paid.Sub(now)
	p.paid = p.paid.Add(time.Duration(float64(n) / p.rate(now) * float64(time.Second)))
	if urgent {
		wait -= urgentCredit
	}
	return wait, true
}

// record counts the calls of a request sent at the given time, and pauses if
// any were refused for their rate.
func (p *pacer) record(sent time.Time, accepted int, refusal *fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.accepted += float64(accepted)
	p.requests += min(accepted, 1)
	p.recent = p.recent*math.Exp(-now.Sub(p.recentAt).Seconds()/recentSeconds) + float64(accepted)
	p.recentAt = now
	if refusal == nil {
		return
	}
	pause := min(cmp.Or(max(refusal.wait, 0), defaultPause), maxPause)
	if now.Before(p.unpaced) && pause <= maxBackoff {
		refusal.alone = pause
		return
	}
	if until := now.Add(pause); until.After(p.paused) {
		p.paused = until
	}
	if p.refusal.IsZero() && sent.After(p.since) {
		p.refusal = now
	}
}

// learn sets the pace from the period that a refusal ended. Some refusals come
// at any pace, so it slows down in steps, and if that does not help, stops trying
// for a while.
func (p *pacer) learn() {
	at, period := p.refusal, p.refusal.Sub(p.since)
	p.refusal = time.Time{}
	// Both understate the rate: the allowance may have gone unused, and holds a second's calls.
	measured := max(p.accepted/period.Seconds(), p.recent/(recentSeconds+1), slowestPace)
	switch {
	case p.requests > 0 && p.requests < fairRun && p.strikes == maxStrikes:
		p.leniency = min(max(2*p.leniency, time.Minute), maxPause)
		p.learned, p.strikes, p.unpaced = 0, 0, at.Add(p.leniency)
	case p.learned == 0 || period > maxPeriod:
		p.learned, p.strikes = max(p.recent, firstGuess), 0
		period = 0
	case p.requests >= fairRun:
		p.learned, p.strikes = max(measured, min(p.learned, 0.8*p.rate(at))), 0
	case p.requests == 0:
		p.learned = max(p.learned/2, min(p.learned, smallBatch)) // One request may be more than the allowance.
	case p.strikes+1 < maxStrikes:
		p.learned, p.strikes = max(measured, p.learned/2), p.strikes+1
	default:
		p.learned, p.strikes = measured, p.strikes+1
	}
	p.horizon = min(max(6*period, minHorizon), maxHorizon) // A short period is weak evidence.
	p.since, p.accepted, p.requests = at, 0, 0
}
