package verify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/internal/chain"
	"sluice/internal/proof"
	"sluice/internal/rpc"
	"sluice/internal/sink"
	"sluice/internal/store"
)

const (
	// A step makes about minStepCalls calls, or more under a large budget, so that it
	// neither delays the head's calls nor exceeds a provider's rate.
	minStepCalls   = 48
	maxStepsPerDay = 10_000
	maxStepBlocks  = 256
	// refusalPause follows a quota error or a refusal.
	refusalPause = time.Hour
)

// SelectUnproved returns the blocks of c that the background proof has yet to prove.
func (p *Prover) SelectUnproved(c *store.Cursor) chain.Spans {
	if p.Fetcher.Rules().ReceiptsRoot == proof.Absent {
		return nil
	}
	return c.Filled().Without(c.Proved...).Without(c.Unprovable...).Without(c.Unproved...)
}

// BackgroundStep is one step of stage 4.
type BackgroundStep struct {
	Request Request
	Result  *Result // nil if the step failed
	Err     error   // why it failed

	unprovedSpan  chain.Span // the range that Request begins
	reservedCalls int64
	callCount     int64
	time          time.Time
}

// PlanBackgroundStep returns the next blocks to prove, or nil if there are none or the
// budget allows none at now.
func (p *Prover) PlanBackgroundStep(state *store.State, sinks []sink.Sink, now time.Time) *BackgroundStep {
	budget := state.Trust.ProofBudget
	callsLeft := budget.MaxCallsPerDay - budget.CountCallsToday(now)
	if callsLeft <= 0 || now.Before(budget.PausedUntil) {
		return nil
	}
	request := FindNextRequest(state, sinks, func(_ *sink.Spec, c *store.Cursor) chain.Spans {
		return p.SelectUnproved(c).Without(c.Unverified...).Without(c.Provisional...)
	})
	if len(request.Sinks) == 0 {
		return nil
	}
	step := &BackgroundStep{Request: request, unprovedSpan: request.Span, time: now}
	stepCalls := min(max(minStepCalls, budget.MaxCallsPerDay/maxStepsPerDay), callsLeft/2)
	step.reservedCalls = min(2*stepCalls+1, callsLeft)
	step.Request.Span = request.Span.Take(min(max(1, int64(float64(stepCalls)/budget.EstimateCallsPerBlock())), maxStepBlocks))
	return step
}

// ReserveCalls counts the step's calls in advance, so that a crash does not lose them.
func (s *BackgroundStep) ReserveCalls(state *store.State) {
	state.Trust.ProofBudget.AddCalls(s.time, s.reservedCalls)
}

// RunBackgroundStep takes the state that step was planned from. It sets step's Result or
// Err, and returns only errors of the database.
func (p *Prover) RunBackgroundStep(ctx context.Context, state *store.State, step *BackgroundStep) error {
	budget := state.Trust.ProofBudget
	ctx, usage, cancel := rpc.LimitUsage(ctx, budget.MaxCallsPerDay-budget.CountCallsToday(step.time))
	defer cancel()
	result, err := p.Prove(ctx, state, step.Request, false)
	step.callCount = usage.CallCount()
	_, isFetchError := errors.AsType[*FetchError](err)
	switch cause := context.Cause(ctx); {
	case err == nil:
		result.IgnoreUnprovedRemovals()
		step.Result = result
	case errors.Is(cause, rpc.ErrCallLimit), errors.Is(cause, rpc.ErrQuota):
		step.Err = cause
	case isFetchError:
		step.Err = err
	default:
		return err
	}
	return nil
}

// ListFaults names the endpoints that confirmed the rows which the step has refuted.
func (s *BackgroundStep) ListFaults(state *store.State, policy *Policy) []Fault {
	if s.Result == nil || !s.Result.HasDifferences() {
		return nil
	}
	block := s.Result.ListDifferingBlocks()[0]
	cause := fmt.Sprintf("the stored rows of block %d are not those of its receipts", block)
	if faults := blameRecordedEndpoints(state, s.Request.Sinks, block, cause); len(faults) > 0 {
		return faults
	}
	return policy.BlameAllEndpoints(cause)
}

// RecordCost updates the budget, whether the step succeeded or not.
func (s *BackgroundStep) RecordCost(state *store.State) {
	budget := &state.Trust.ProofBudget
	budget.AddCalls(s.time, s.callCount-s.reservedCalls)
	switch {
	case s.Err == nil:
		budget.TotalCallCount += s.callCount
		budget.TotalBlockCount += s.Request.Span.Len()
	case errors.Is(s.Err, rpc.ErrCallLimit):
		budget.PausedUntil = s.time.UTC().Truncate(24 * time.Hour).Add(24 * time.Hour)
	case errors.Is(s.Err, rpc.ErrPruned):
		SkipPrunedHistory(state, Request{s.unprovedSpan, s.Request.Sinks})
	case errors.Is(s.Err, rpc.ErrQuota), errors.Is(s.Err, rpc.ErrUnsupported), rpc.Stops(s.Err):
		budget.PausedUntil = s.time.UTC().Truncate(time.Second).Add(refusalPause)
	}
}

// SkipPrunedHistory marks the lower half of a verified range as unprovable, after the
// node has reported its first block as pruned. Repeating that finds a block that the
// node has in a logarithmic number of steps.
func SkipPrunedHistory(state *store.State, request Request) {
	skipped := request.Span.Take((request.Span.Len() + 1) / 2)
	for _, s := range request.Sinks {
		c := getCursor(state, s)
		c.Provisional = c.Provisional.Without(skipped)
		c.Unprovable = c.Unprovable.With(skipped.Within(c.Span))
	}
}
