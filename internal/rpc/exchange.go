package rpc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-faster/jx"

	"sluice/internal/wire"
)

const (
	requestTimeout = time.Minute
	maxHedgeGap    = 8 * time.Second
)

// A try is one attempt at a job, on one endpoint.
type try struct {
	*endpoint
	urgent    bool   // goes ahead of a backfill's requests
	divisible bool   // its calls need not go together
	oneBlock  bool   // may be answered at great length
	modest    bool   // asks for the logs of one block, in lists of a length that has worked
	failures  int    // of the job at this endpoint, in a row
	hedges    int    // tries that stalled before this one
	stalled   func() // called, if not nil, when a request is overdue
}

// An ask is a call that gives a T. Tries can share it, unless it has a sieve, which holds results.
type ask[T any] struct {
	method, params string
	read           func(*jx.Decoder) (T, error)
	sieve          *wire.Sieve // which read draws on, if it reads logs
	nullable       bool
	reverted       func(data []byte) T // nil if a revert gives the zero T
}

type outcome[T any] struct {
	value T
	fault *fault
}

// exchange sends the asks in as few requests as the endpoint allows. The guard,
// if any, leads each of them, and a request whose guard fails counts for nothing.
func exchange[T any](ctx context.Context, t *try, guard *call, asks []ask[T]) []outcome[T] {
	outcomes := make([]outcome[T], len(asks))
	calls := make([]*call, len(asks))
	for i, a := range asks {
		calls[i] = &call{method: a.method, params: a.params, sieve: a.sieve, nullable: a.nullable, read: func(d *jx.Decoder) (err error) {
			outcomes[i].value, err = a.read(d)
			return err
		}}
	}

	var spoiled *fault
	room := t.room()
	if guard != nil && room == 1 { // With no batches, the guard can only go ahead.
		spoiled, guard = t.sendGuarded(ctx, guard, nil), nil
	} else if guard != nil {
		room--
	}
	for request := range slices.Chunk(calls, room) {
		if spoiled == nil {
			spoiled = t.sendGuarded(ctx, guard, request)
		}
		if spoiled != nil {
			failAll(request, spoiled)
		}
	}
	for i, c := range calls {
		if outcomes[i].fault = c.fault; c.halt != nil && asks[i].reverted != nil {
			outcomes[i].value = asks[i].reverted(revertData(c.halt.data))
		}
	}
	return outcomes
}

// sendGuarded returns the fault, if any, that spoils the whole request.
func (t *try) sendGuarded(ctx context.Context, guard *call, calls []*call) *fault {
	if guard == nil {
		return t.send(ctx, calls)
	}
	fresh := *guard
	f := cmp.Or(t.send(ctx, append([]*call{&fresh}, calls...)), fresh.fault)
	if f == nil || f.kind == wrongChain {
		t.update(func(s *standing) { s.impostor = f != nil })
	}
	return f
}

// send makes one request and leaves each call with a result or a fault. It
// returns the fault that they all share, if they do.
func (t *try) send(ctx context.Context, calls []*call) *fault {
	t.update(func(s *standing) { s.inFlight++ })
	defer t.update(func(s *standing) { s.inFlight-- })
	if !t.urgent && t.hedges == 0 { // A hedge must not queue behind what it relieves.
		if t.bulk.Acquire(ctx, int64(len(calls))) == nil {
			defer t.bulk.Release(int64(len(calls)))
		}
	}
	err := cmp.Or(ctx.Err(), t.pacer.wait(ctx, len(calls), t.urgent, t.divisible))
	if err == nil {
		err = reserveCalls(ctx, len(calls))
	}
	if err != nil {
		failAll(calls, t.failure(err))
		return calls[0].fault
	}

	sent := time.Now()
	took := t.transmit(ctx, calls)
	t.count(calls)
	t.tally(sent, calls)
	reportQuotaErrors(ctx, calls)
	if f := sharedFault(calls); f != nil {
		t.doubtBatch(int64(len(calls)), f)
		return f
	}
	t.answeredIn(calls[len(calls)-1].method, took)
	if i := slices.IndexFunc(calls, func(c *call) bool { return c.fault != nil && c.fault.kind == largeBatch }); i >= 0 {
		t.batch.suspect(int64(len(calls)), int64(max(2, i))) // Only the first i fitted in the answer.
	} else {
		t.batch.accept(int64(len(calls)))
	}
	return nil
}

func (t *try) transmit(ctx context.Context, calls []*call) (took time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	limit := int64(maxAnswerBytes)
	if t.oneBlock {
		limit = maxBlockBytes
	}

	last := calls[len(calls)-1] // The first may be a guard.
	answer := newBody(limit, last.sieve)
	defer answer.release()

	began, inTime := time.Now(), t.watch(last.method)
	envelope, err := t.transport.roundTrip(ctx, encode(calls), answer.read)
	took = time.Since(began)
	inTime()

	if err != nil {
		failAll(calls, t.failure(cmp.Or(ctx.Err(), err)))
	} else {
		(&reply{envelope: envelope, scrubber: t.scrubber, calls: calls}).parse(answer.text.Bytes())
	}
	return took
}

// watch reports a stall unless the function that it returns is called in time.
func (t *try) watch(method string) (inTime func() bool) {
	if t.stalled == nil {
		return func() bool { return true }
	}
	patience := t.patience(method)
	return time.AfterFunc(max(patience, min(patience<<min(t.hedges, 8), maxHedgeGap)), t.stalled).Stop
}

// failure describes a request that got no answer.
func (t *try) failure(err error) *fault {
	if f, ok := errors.AsType[*fault](err); ok {
		return f
	}
	switch {
	case errors.Is(err, context.Canceled):
		return faultf(abandoned, "cancelled")
	case errors.Is(err, context.DeadlineExceeded):
		return faultf(transient, "no answer in time")
	default:
		return faultf(unreachable, "%s", t.scrubber.clean(err.Error()))
	}
}

// tally tells the pacer what the endpoint took and what it refused.
func (t *try) tally(sent time.Time, calls []*call) {
	var refusal *fault
	accepted := 0
	for _, c := range calls {
		if c.fault != nil && (c.fault.kind == rateLimited || c.fault.wait > 0) {
			refusal = c.fault
		} else if c.answered {
			accepted++
		}
	}
	if refusal == nil && t.tooSoon(calls) {
		refusal = calls[0].fault
	}
	t.pacer.record(sent, accepted, refusal)
}

// tooSoon recognises a rate in unknown words: a job fails again, and whole, in a
// request with nothing about it that could be too large.
func (t *try) tooSoon(calls []*call) bool {
	return t.failures > 0 && int64(len(calls)) <= t.batch.largestAccepted() &&
		!slices.ContainsFunc(calls, func(c *call) bool {
			return c.fault == nil || c.fault.kind != unexplained || c.method == getLogs && !t.modest
		})
}

// sharedFault returns the fault of a request of which the endpoint served nothing.
func sharedFault(calls []*call) *fault {
	first := calls[0].fault
	for _, c := range calls {
		if c.fault == nil || c.fault.kind != first.kind || c.fault.kind == missing || c.fault.kind == otherBranch {
			return nil
		}
	}
	first.whole = true
	return first
}

// doubtBatch learns from a request of n calls that failed whole. Giving up
// batches parts calls from their guard, so it takes the most evidence.
func (t *try) doubtBatch(n int64, f *fault) {
	if n == 1 {
		return
	}
	batches := t.batch.largestAccepted() > 1
	if f.kind == noMethod && !batches {
		f.kind = unexplained // It may be the batch that has no "method".
	}
	least := int64(2)
	if f.kind != unexplained && f.kind != rateLimited && t.failures < allTries/2 {
		least = smallBatch // In an outage, many small requests fare worse than one.
	}
	if !batches && (t.failures >= allTries/2 || f.kind == unexplained && t.failures >= fewTries) {
		least = 1
	}
	switch {
	case f.kind == largeBatch:
		t.batch.refuse(n, f.limit)
	case n <= t.batch.largestAccepted() && t.failures < quickTries:
		// This size has worked, so the fault is likely elsewhere.
	case f.kind == unexplained, t.suspicious(f), f.kind == rateLimited && t.failures > 0:
		t.batch.suspect(n, max(least, n/2))
	}
}

// suspicious reports whether a failure that names no limit has come often
// enough that the size of the request may be its cause.
func (t *try) suspicious(f *fault) bool {
	return f.kind == unexplained && t.failures > 0 || (f.kind == transient || f.kind == invalid) && t.failures > 1
}
