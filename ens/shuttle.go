package ens

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// A statement costs as much as three rows do. So while this many are under way, small fetches wait and share the next.
	maxTrips    = 2
	smallFetch  = 8 // keys
	maxTripKeys = 256
	tripTimeout = 10 * time.Second
)

// A shuttle lets the requests of a busy server share statements. An idle one keeps none waiting.
type shuttle struct {
	mu       sync.Mutex
	underWay int
	boarding *trip
}

type trip struct {
	keys  [][]byte
	done  chan struct{} // once the rest is set
	found [][]byte
	err   error
}

type statement func(ctx context.Context, keys [][]byte) ([][]byte, error)

// fetch gives what run would for these keys alone. Each statement starts after its
// requests came, so none is given an older block than it would have had.
func (s *shuttle) fetch(ctx context.Context, keys [][]byte, run statement) ([][]byte, error) {
	if len(keys) > smallFetch || slices.ContainsFunc(keys, func(key []byte) bool { return rowKind(key[0]) == recordsRow }) {
		return run(ctx, keys)
	}
	t, first := s.board(ctx, keys, run)
	if t == nil {
		return run(ctx, keys)
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-t.done:
	}
	if t.err != nil {
		return nil, t.err
	}
	return slices.Concat(t.found[first:][:len(keys)], t.found[len(t.keys):]), nil
}

// board returns nil if the next trip is full.
func (s *shuttle) board(ctx context.Context, keys [][]byte, run statement) (t *trip, first int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.boarding == nil {
		s.boarding = &trip{done: make(chan struct{})}
	}
	if t, first = s.boarding, len(s.boarding.keys); first >= maxTripKeys {
		return nil, 0
	}
	if t.keys = append(t.keys, keys...); s.underWay < maxTrips {
		s.underWay, s.boarding = s.underWay+1, nil
		go s.ply(context.WithoutCancel(ctx), t, run)
	}
	return t, first
}

// ply makes trips until nobody is waiting.
func (s *shuttle) ply(ctx context.Context, t *trip, run statement) {
	for t != nil {
		ctx, cancel := context.WithTimeout(ctx, tripTimeout)
		t.found, t.err = run(ctx, t.keys)
		cancel()
		close(t.done)

		s.mu.Lock()
		if t, s.boarding = s.boarding, nil; t == nil {
			s.underWay--
		}
		s.mu.Unlock()
	}
}
