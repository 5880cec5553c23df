package engine

import (
	"context"
	"errors"
	"time"

	"sluice/internal/config"
	"sluice/internal/pause"
	"sluice/internal/rpc"
	"sluice/internal/store"
)

const (
	// The background proof rests for this many times a step's duration, up to maxBackgroundDelay.
	backgroundDelayRatio = 9
	maxBackgroundDelay   = time.Second
	backgroundErrorDelay = 10 * time.Second
)

// proveInBackground is stage 4. It polls, since its budget is renewed by the clock.
func (a *attempt) proveInBackground(ctx context.Context) error {
	if a.Once || a.Chain.Verify != config.VerifyAuto {
		return nil
	}
	for delay := maxBackgroundDelay; pause.For(ctx, delay); {
		var err error
		if delay, err = a.runBackgroundStep(ctx, a.state.get()); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// runBackgroundStep returns the delay before the next step.
func (a *attempt) runBackgroundStep(ctx context.Context, state *store.State) (time.Duration, error) {
	startTime := time.Now()
	if a.unwinding.Load() || a.yieldsToBackfill(state) || a.hasPendingHistory(state) {
		return maxBackgroundDelay, nil
	}
	step := a.prover.PlanBackgroundStep(state, a.Sinks, startTime)
	if step == nil {
		return maxBackgroundDelay, nil
	}
	err := a.commit(ctx, func(state *store.State, _ *store.Writes) error {
		step.ReserveCalls(state)
		return nil
	})
	if err != nil {
		return 0, err
	}
	if err := a.prover.RunBackgroundStep(ctx, state, step); err != nil {
		return 0, err
	}
	if step.Result != nil {
		if err := checkBranch(state, step.Result); err != nil {
			return 0, err
		}
		a.metrics.countCheck(step.Result.HasDifferences())
	}
	err = a.commitVerification(ctx, step.ListFaults(state, a.policy), func(state *store.State, writes *store.Writes) bool {
		step.RecordCost(state)
		return step.Result != nil && step.Result.Repair(state, writes)
	})
	if err != nil || step.Err == nil || errors.Is(step.Err, rpc.ErrCallLimit) {
		return min(backgroundDelayRatio*time.Since(startTime), maxBackgroundDelay), err
	}
	a.Log.Warn("the background proof has failed, and will be resumed later", "from_block", step.Request.Span.First, "cause", a.metrics.countFetchError(step.Err))
	return backgroundErrorDelay, nil
}

// hasPendingHistory reports whether `verified` is waiting for blocks that are not new.
func (a *attempt) hasPendingHistory(state *store.State) bool {
	for _, s := range a.Sinks {
		if c := state.Cursor(s.Spec().Name); c.Verified() < min(c.Indexed(), a.historyEnd(state)) {
			return true
		}
	}
	return false
}
