package engine

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v7"

	"sluice/internal/pause"
	"sluice/internal/store"
)

// What is part of following a chain counts as a problem once it has lasted this long.
const reportAfter = 5 * time.Second

// trouble paces a run of failures, which ends when a cursor moves.
type trouble struct {
	backoff backoff.ExponentialBackOff
	began   time.Time
	ended   time.Time // of the last wait
	steps   int64
}

// lasting is how long the run has gone on that a failure now is part of.
func (t *trouble) lasting(e *Engine) time.Duration {
	const ceiling, quiet = 2 * time.Second, 2 * time.Minute
	if steps := e.steps.Load(); steps != t.steps || time.Since(t.ended) > quiet {
		t.steps, t.began, t.ended = steps, time.Now(), time.Now()
		t.backoff = backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, Multiplier: 3, RandomizationFactor: 0.3, MaxInterval: ceiling}
	}
	return time.Since(t.began)
}

func (t *trouble) wait(ctx context.Context, e *Engine, err error) {
	level := slog.LevelDebug
	if t.lasting(e) >= reportAfter || !routine(err) {
		level = slog.LevelWarn
		e.report(ctx, err.Error(), time.Second) // The next failure reports it again.
	}
	delay := t.backoff.NextBackOff()
	e.Log.Log(ctx, level, "trying again", "in", delay.Round(time.Millisecond), "cause", err)
	pause.For(ctx, delay)
	t.ended = time.Now()
}

// report puts a problem where status finds it. If the database is the problem,
// there is nowhere to put it, and the log has to do.
func (e *Engine) report(ctx context.Context, problem string, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = e.Store.Amend(ctx, e.Chain.ID, func(state *store.State) (store.Writes, error) {
		state.Problem = problem
		return store.Writes{}, nil
	})
}
