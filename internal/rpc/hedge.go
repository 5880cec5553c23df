package rpc

import (
	"context"
	"sync"
)

type finish[T any] struct {
	outcome[T]
	at *record
}

// race runs an attempt, and one more each time the latest stalls. The first
// to end decides, except that a stalled attempt outlasts its rivals' failures
// until there have been a few.
func race[T any](ctx context.Context, e *effort, first *record, do attempt[T]) finish[T] {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	finished, stalled := make(chan finish[T], allTries), make(chan *record, allTries)
	started, running := 0, 0
	start := func(r *record) {
		t := &try{endpoint: r.endpoint, urgent: e.urgent, failures: r.failures - r.excused, hedges: started}
		t.stalled = sync.OnceFunc(func() { stalled <- r })
		started, running, r.running = started+1, running+1, r.running+1
		wg.Go(func() {
			value, f := do(ctx, t)
			finished <- finish[T]{outcome[T]{value, f}, r}
		})
	}
	defer func() {
		for _, r := range e.records {
			r.running = 0
		}
	}()

	start(first)
	for {
		select {
		case r := <-stalled:
			r.bench(firstBench)
			if started < allTries {
				start(e.pick())
			}
		case result := <-finished:
			if running--; result.fault == nil || running == 0 || started >= quickTries {
				return result
			}
			start(e.pick())
		}
	}
}
