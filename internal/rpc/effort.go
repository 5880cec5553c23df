package rpc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"sluice/internal/pause"
)

const (
	firstBackoff = 20 * time.Millisecond
	maxBackoff   = 2 * time.Second
	firstBench   = 500 * time.Millisecond
)

// A job says how to choose an endpoint for some work.
type job struct {
	feature string // what an endpoint may lack: a method, as a rule
	urgent  bool
	blind   bool  // nothing in the answer would give another chain away
	reach   int64 // endpoints last seen below this block go last
	span    int64 // those that take far fewer blocks at once are worth less
	avoid   string
	prefer  string
}

// An effort is the bounded series of tries at one job.
type effort struct {
	job
	client  *Client
	records []*record
}

// A record is how a job has fared at one endpoint since it last made progress.
type record struct {
	*endpoint
	last     *fault
	failures int
	alike    int // of those, the latest of one kind
	excused  int // of those, accidents
	served   int // the endpoint's count of answers, at the last failure
	running  int
	backoff  backoff.ExponentialBackOff
}

func (c *Client) begin(j job) *effort {
	e := &effort{job: j, client: c}
	for _, ep := range c.endpoints {
		r := &record{endpoint: ep, backoff: backoff.ExponentialBackOff{
			InitialInterval: firstBackoff, MaxInterval: maxBackoff, Multiplier: 2, RandomizationFactor: 0.3,
		}}
		if r.last = ep.lacks(j.feature); r.last != nil {
			r.failures, r.alike = fewTries, fewTries
		}
		e.records = append(e.records, r)
	}
	return e
}

// progress forgives the endpoint its failures.
func (r *record) progress() {
	r.last, r.failures, r.alike, r.excused = nil, 0, 0, 0
	r.backoff.Reset()
}

// settled reports whether the endpoint has failed in one way often enough to be believed.
func (r *record) settled() bool {
	return r.last != nil && r.alike >= cmp.Or(verdicts[r.last.kind].tries, allTries)
}

func (r *record) spent() bool { return r.settled() || r.failures-r.excused >= allTries }

// pick returns the best endpoint that is worth another try, or nil.
func (e *effort) pick() (best *record) {
	var bestRank []int64
	for _, r := range e.records {
		if rank := e.rank(r); !r.spent() && (best == nil || slices.Compare(rank, bestRank) < 0) {
			best, bestRank = r, rank
		}
	}
	return best
}

// rank orders endpoints by each of its terms in turn; lower is better.
func (e *effort) rank(r *record) []int64 {
	s := r.standing()
	requests := 1 + (e.span-1)/r.span.get()
	wait := r.pacer.delay() + time.Duration(s.inFlight+1)*max(s.roundTrip, time.Millisecond)
	return []int64{
		int64(r.failures+r.running) + allTries*oneIf(e.blind && s.impostor) + fewTries*oneIf(s.isDistrusted),
		oneIf(r.name != e.prefer), oneIf(r.name == e.avoid), oneIf(s.benched()),
		oneIf(s.head > 0 && s.head < e.reach), int64(wait) * max(1, min(requests, 1000)),
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// failed notes a failure, and returns an error when it is time to give up.
func (e *effort) failed(r *record, f *fault) error {
	e.client.log.Debug("RPC call failed", "endpoint", r.name, "call", e.feature, "outcome", f.kind, "error", f.text)
	if r.last == nil || r.last.kind != f.kind {
		r.alike = 0
	}
	// Failing now one way and now another, while others are served, is bad luck and no outage.
	served := r.standing().served
	if r.last != nil && r.alike == 0 && served > r.served && r.excused < 3*allTries {
		r.excused++
		r.backoff.Reset()
	}
	r.served = served
	r.last, r.failures, r.alike = f, r.failures+1, r.alike+1

	switch f.kind {
	case unreachable, transient, invalid, unexplained, pruned:
		r.bench(firstBench)
	case wrongChain, refused:
		r.bench(maxBench)
	case noMethod, noAddress:
		if r.settled() {
			r.setLacks(e.feature, f)
		}
	case missing, otherBranch:
		if r.settled() { // The others have had their turns, and the caller has better things to do than wait.
			return f.kind.explain(e.tried())
		}
	}
	return nil
}

// verdict is the error once no endpoint is left. Only what every endpoint has
// said all along makes it more than "come back later".
func (e *effort) verdict() error {
	var k kind
	for _, r := range e.records {
		if !r.settled() || verdicts[r.last.kind].err == nil {
			return transient.explain(e.tried())
		}
		if k == "" || k.stops() {
			k = r.last.kind
		}
	}
	return k.explain(e.tried())
}

func (e *effort) tried() string {
	var tried []string
	for _, r := range e.records {
		if r.last != nil {
			tried = append(tried, fmt.Sprintf("%s, tried %d times: %s", r.name, r.failures, r.last.text))
		}
	}
	return fmt.Sprintf("%s failed at %s", e.feature, strings.Join(tried, "; at "))
}

// An attempt does a job, or part of it, at one endpoint. It must leave shared
// state alone, since a stalled attempt gets a rival.
type attempt[T any] func(context.Context, *try) (T, *fault)

// persist repeats an attempt until it succeeds or the effort is spent.
func persist[T any](ctx context.Context, e *effort, do attempt[T]) (T, error) {
	var none T
	for {
		r := e.pick()
		if r == nil {
			return none, e.verdict()
		}
		if r.failures > 0 && !r.last.shrinks() {
			if !pause.For(ctx, max(r.backoff.NextBackOff(), r.last.alone)) {
				return none, ctx.Err()
			}
		}
		result := race(ctx, e, r, do)
		if result.fault == nil {
			result.at.progress()
			return result.value, nil
		}
		if err := ctx.Err(); err != nil {
			return none, err
		}
		if err := e.failed(result.at, result.fault); err != nil {
			return none, err
		}
	}
}

// shrinks reports whether the next request is smaller, so that it need not wait.
func (f *fault) shrinks() bool {
	return f.kind == wideSpan || f.kind == manyResults || f.kind == longList || f.kind == largeBatch
}
