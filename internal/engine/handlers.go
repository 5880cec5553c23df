package engine

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/handler"
	"sluice/internal/store"
)

// A handler's step is over about this many logs. Larger ones write a busy row
// less often, and keep the head waiting for longer.
const handlerStepLogs = 120_000

// While history is still being fetched, a handler waits this long for a whole step.
const handlerStepWait = 3 * time.Second

// handlerCacheBytes bounds the rows that a handler keeps between steps.
const handlerCacheBytes = 192 << 20

// A reading is a handler's stored logs through block last.
type reading struct {
	logs        []chain.Log
	last, final int64
}

// runHandlers reads, handles and commits for each at once, on three consecutive steps.
func (a *attempt) runHandlers(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, h := range a.handlers {
		c := *a.state.get().Current(h.Name())
		runner := handler.NewRunner(h, &handlerWorld{attempt: a, handlerName: h.Name()}, a.Chain.ID, c.Name, c.Tables, c.Last < 0, handlerCacheBytes)
		readings, outcomes := make(chan reading), make(chan *handler.Outcome)
		group.Go(func() error { return a.readLogs(ctx, c, readings) })
		group.Go(func() error { return handle(ctx, runner, readings, outcomes) })
		group.Go(func() error { return a.flushHandler(ctx, h, outcomes) })
	}
	return group.Wait()
}

// readLogs moves its copy of the cursor ahead of the commits.
func (a *attempt) readLogs(ctx context.Context, c store.Cursor, readings chan<- reading) error {
	var logs, handed []chain.Log // The handler is done with one when it takes the other.
	var stepped time.Time
	var blocks int64 // that a whole step is likely to take
	return a.trail(ctx, func(ctx context.Context, state *store.State) (bool, error) {
		stored := a.ahead(state, &c)
		if stored.Empty() || stored.Len() < blocks && stored.Last < a.historyEnd(state) && time.Since(stepped) < handlerStepWait {
			return false, nil
		}
		span, err := a.Store.Horizon(ctx, state, &c, stored, handlerStepLogs)
		if err != nil {
			return true, err
		}
		logs, handed = handed[:0], logs
		err = a.Store.Scan(ctx, a.Chain.ID, state.Cursor(c.Sources[0]), span, func(values [][]byte) { logs = append(logs, handler.ReadLog(values)) })
		err = deliver(ctx, readings, reading{logs, span.Last, a.historyEnd(state)}, err)
		c.Last, stepped, blocks = span.Last, time.Now(), span.Len()*handlerStepLogs/int64(max(1, len(logs)))
		return true, err
	})
}

// handle returns once the handler has failed, and so takes no more logs.
func handle(ctx context.Context, runner *handler.Runner, readings <-chan reading, outcomes chan<- *handler.Outcome) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case r := <-readings:
			outcome, err := runner.Step(ctx, r.logs, r.last, r.final)
			if err := deliver(ctx, outcomes, outcome, err); err != nil || outcome.Failure != nil {
				return err
			}
		}
	}
}

func (a *attempt) flushHandler(ctx context.Context, h *handler.Handler, outcomes <-chan *handler.Outcome) error {
	for {
		var outcome *handler.Outcome
		select {
		case <-ctx.Done():
			return ctx.Err()
		case outcome = <-outcomes:
		}
		err := a.commit(ctx, func(state *store.State, writes *store.Writes) error {
			c := state.Current(h.Name())
			a.extendJournalled(state, writes, c, outcome.Last, outcome.Final)
			for i, keys := range outcome.Removed {
				writes.Removals = append(writes.Removals, store.Removal{Table: c.Tables[i], Keys: keys})
			}
			writes.Rows = append(writes.Rows, outcome.Rows...)
			setProblem(state, h.Name(), "")
			if outcome.Failure != nil {
				a.failures, c.CaughtUp = append(a.failures, outcome.Failure), false
				setProblem(state, h.Name(), outcome.Failure.Error()+"; fix its code and restart")
			}
			return nil
		})
		if err != nil {
			return err
		}
		if a.steps.Add(1); outcome.Failure != nil {
			a.Log.Error(outcome.Failure.Error() + "; fix its code and restart" + outcome.Failure.Stack)
			if a.Once {
				return &stopError{outcome.Failure.Error()}
			}
		}
	}
}

// handlerProblem names the handlers that have stopped. The caller holds writing.
func (a *attempt) handlerProblem() string {
	if len(a.failures) == 0 {
		return ""
	}
	return errors.Join(a.failures...).Error()
}
