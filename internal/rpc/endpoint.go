package rpc

import (
	"cmp"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"sluice/internal/config"
)

// What an endpoint is taken to allow until it says otherwise.
const (
	maxSpan    = 1_000_000
	maxResults = 10_000
	maxList    = 1_000 // addresses, or values of one topic
	maxBatch   = 100

	// maxBulkCalls in flight also bound the calls that finding a rate wastes.
	maxBulkCalls = 128
)

const (
	firstPatience = 2 * time.Second // before a method's latency is known
	leastPatience = 300 * time.Millisecond
	maxBench      = 30 * time.Second
	lackMemory    = time.Minute // a load balancer's next node may have the method
)

// An endpoint is one URL and what has been learned of it.
type endpoint struct {
	name      string
	transport transport
	scrubber  scrubber
	meters    *meters
	pacer     *pacer
	bulk      *semaphore.Weighted

	span, results, list, batch *limit

	mu      sync.Mutex
	state   standing
	slowest map[string]time.Duration // by method, fading with each answer
	lacking map[string]lack          // by feature
}

// standing is what endpoints are compared by.
type standing struct {
	served       int           // requests
	impostor     bool          // its last chain id was wrong
	isDistrusted bool          // it has failed verification
	roundTrip    time.Duration // about the quickest of late
	inFlight     int
	head         int64
	failures     int // in a row
	benchedUntil time.Time
	history      history
}

// benched endpoints are used only when no other will do.
func (s standing) benched() bool { return time.Now().Before(s.benchedUntil) }

type lack struct {
	fault *fault
	until time.Time
}

func newEndpoint(name string, c config.Endpoint, m *meters) *endpoint {
	return &endpoint{
		name: name, transport: newTransport(c), scrubber: newScrubber(c), meters: m,
		pacer: newPacer(c.Rate), bulk: semaphore.NewWeighted(maxBulkCalls),
		span: newLimit(maxSpan), results: newLimit(maxResults), list: newLimit(maxList), batch: newLimit(maxBatch),
		slowest: map[string]time.Duration{}, lacking: map[string]lack{},
	}
}

func (e *endpoint) standing() standing {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.state
}

func (e *endpoint) update(change func(*standing)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(&e.state)
}

// room is how many calls fit in one request.
func (e *endpoint) room() int {
	if rate := e.pacer.configured; rate > 0 {
		return int(min(float64(e.batch.get()), max(2, rate)))
	}
	return int(e.batch.get())
}

// share is how many calls to send with a guard when they need not go together.
func (e *endpoint) share(most int) int {
	if room := e.pacer.room(e.room()); room > 1 {
		return min(most, room-1)
	}
	return most
}

// answeredIn records a request that was served.
func (e *endpoint) answeredIn(method string, took time.Duration) {
	e.meters.latency.WithLabelValues(e.name, method).Observe(took.Seconds())
	e.mu.Lock()
	defer e.mu.Unlock()
	e.slowest[method] = max(1, took, e.slowest[method]*9/10)
	e.state.roundTrip = min(took, cmp.Or(e.state.roundTrip*101/100, took))
	e.state.served, e.state.failures = e.state.served+1, 0
}

func (e *endpoint) hasServed(method string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.slowest[method] > 0
}

// patience is how long a request may take before it counts as stalled.
func (e *endpoint) patience(method string) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	return max(leastPatience, cmp.Or(3*e.slowest[method], firstPatience))
}

// bench puts the endpoint behind the others, for longer with each failure in a row.
func (e *endpoint) bench(least time.Duration) {
	e.update(func(s *standing) {
		s.failures++
		s.benchedUntil = time.Now().Add(min(least<<min(s.failures-1, 8), maxBench))
	})
}

// lacks returns the endpoint's recent word that it has no such feature, or nil.
func (e *endpoint) lacks(feature string) *fault {
	e.mu.Lock()
	defer e.mu.Unlock()
	if l := e.lacking[feature]; time.Now().Before(l.until) {
		return l.fault
	}
	return nil
}

func (e *endpoint) setLacks(feature string, f *fault) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lacking[feature] = lack{f, time.Now().Add(lackMemory)}
}
