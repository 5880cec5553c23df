package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/fetch"
	"sluice/internal/pause"
	"sluice/internal/rpc"
	"sluice/internal/store"
)

const (
	// A worker whose order has failed waits this long before it takes another in its place.
	workerPause = time.Second
	// The first to start is setting up the queue, or the instance its schema.
	setUpPause     = 200 * time.Millisecond
	reportInterval = 10 * time.Second
)

// Worker fetches and checks one chain's history for whichever instance indexes it.
type Worker struct {
	Options
	concurrency int          // of orders
	refutations atomic.Int64 // in a row
	blocks      atomic.Int64 // fetched so far
	reports     rate.Sometimes

	mu       sync.Mutex
	fetchers map[config.Verify]*fetch.Fetcher
}

// NewWorker returns a Worker that has not started.
func NewWorker(o Options) *Worker {
	w := &Worker{Options: o, concurrency: o.Client.Limits().Requests, fetchers: map[config.Verify]*fetch.Fetcher{}}
	w.reports.Interval = reportInterval
	return w
}

// Run outlasts all but what a person must fix. When ctx ends it returns nil.
func (w *Worker) Run(ctx context.Context) error {
	queue := w.Store.Queue(w.Chain.ID)
	for said := ""; ; {
		err := queue.Prepare(ctx)
		if err == nil {
			w.Log.Info("ready for orders", "endpoints", w.Client.Endpoints())
			said, err = "", w.serve(ctx, queue)
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case stops(err):
			return fmt.Errorf("chain %s: %w", w.Chain.Name, err)
		case !errors.Is(err, store.ErrLeaseTaken) && err.Error() != said:
			said = err.Error()
			w.Log.Warn("waiting for the database", "cause", err)
		}
		pause.For(ctx, setUpPause)
	}
}

func (w *Worker) serve(ctx context.Context, queue *store.Queue) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err := queue.Work(ctx, store.Hired, w.concurrency, func(ctx context.Context, order json.RawMessage) ([]byte, int64, error) {
		parcel, last, err := w.fill(ctx, order)
		if errors.Is(err, fetch.ErrRefuted) && w.refutations.Add(1) >= refutationsToStop {
			err = failsChecks(err)
		}
		switch {
		case err == nil:
			w.refutations.Store(0)
		case errors.Is(err, rpc.ErrUnsupported):
			stop(fmt.Errorf("the instance's orders need more of an endpoint than this worker's gives; use another: %w", err))
		case stops(err):
			stop(err)
		case ctx.Err() == nil:
			w.Log.Warn("an order has failed, and goes back to the queue", "cause", err)
			pause.For(ctx, workerPause)
		}
		return parcel, last, err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (w *Worker) fill(ctx context.Context, content json.RawMessage) (packed []byte, last int64, err error) {
	c, err := w.accept(ctx, content)
	if err != nil {
		return nil, 0, err
	}
	fetcher := w.fetcherFor(c)
	result, err := fetcher.Fetch(ctx, c.Order)
	if err != nil {
		return nil, 0, err
	}
	w.fetched(result.Span)
	packed, err = fetcher.Parcel(result).Pack()
	return packed, result.Span.Last, err
}

func (w *Worker) fetched(span chain.Span) {
	blocks := w.blocks.Add(span.Len())
	w.reports.Do(func() { w.Log.Info("fetching", "block", span.Last, "blocks_fetched", blocks) })
}

func (w *Worker) fetcherFor(c commission) *fetch.Fetcher {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fetchers[c.Verify] == nil {
		checked := w.Chain
		checked.Verify = c.Verify
		w.fetchers[c.Verify] = fetch.New(w.Client, checked, c.Rules, w.Log)
	}
	return w.fetchers[c.Verify]
}
