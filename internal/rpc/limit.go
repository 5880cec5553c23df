package rpc

import "sync"

const maxPatience = 256

// A limit is how much of something an endpoint takes in one call. One that the
// endpoint has named holds for good. One that is only suspected is tried again
// after some successes, and after twice as many each time it proves real.
type limit struct {
	mu       sync.Mutex
	value    int64
	ceiling  int64 // value never grows past it
	accepted int64 // the most that has worked

	failedAt  int64 // the last size suspected
	probing   bool  // value has grown since then
	successes int
	patience  int
}

func newLimit(ceiling int64) *limit { return &limit{value: ceiling, ceiling: ceiling, patience: 1} }

func (l *limit) get() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value
}

func (l *limit) largestAccepted() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.accepted
}

// refuse records that n was called too much. stated is believed only if below n.
func (l *limit) refuse(n, stated int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if stated <= 0 || stated >= n {
		stated = n / 2
		if l.accepted < n {
			stated = max(stated, l.accepted)
		}
	}
	l.ceiling = max(1, min(l.ceiling, stated))
	l.value = min(l.value, l.ceiling)
}

// suspect records that n failed for no clear reason, and goes down to next.
func (l *limit) suspect(n, next int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.probing {
		l.patience = min(2*l.patience, maxPatience)
	}
	l.value = max(1, min(l.value, next))
	l.failedAt, l.probing, l.successes = n, false, 0
}

// accept records that n worked.
func (l *limit) accept(n int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.accepted = max(l.accepted, n)
	if n > l.failedAt {
		l.patience, l.probing = 1, false
	}
	if l.value == l.ceiling || 2*n < l.value {
		return
	}
	if l.successes++; l.successes >= l.patience {
		l.value, l.successes = min(2*l.value, l.ceiling), 0
		l.probing = l.value >= l.failedAt
	}
}
