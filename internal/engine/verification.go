package engine

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"sluice/internal/chain"
	"sluice/internal/engine/verify"
	"sluice/internal/fetch"
	"sluice/internal/pause"
	"sluice/internal/rpc"
	"sluice/internal/sink"
	"sluice/internal/store"
)

const (
	// A step of stages 1 to 3 makes this many second reads, or fewer beside a backfill.
	requestsPerStep, requestsPerThrottledStep = 32, 4
	// maxProofBlocks bounds the headers that one step of a required proof holds.
	maxProofBlocks = 2048
	// Beside a backfill, those steps take about one part in throttleRatio of the time.
	throttleRatio        = 30
	minThrottleDelay     = 3 * time.Second
	throttlePollInterval = 10 * time.Millisecond
)

// activeBackfillCount counts the lanes of all chains that are not at the head.
var activeBackfillCount atomic.Int64

// proveNewBlocks runs behind the commits, so that the head never waits for receipts.
func (a *attempt) proveNewBlocks(ctx context.Context) error {
	rangeSize := fetch.RangeSize(firstBlockStride)
	return a.trail(ctx, func(ctx context.Context, state *store.State) (bool, error) {
		return a.provePending(ctx, state, chain.Span{First: a.historyEnd(state) + 1, Last: chain.Forever}, &rangeSize)
	})
}

// verifyHistory proves the history that requires it, and runs stages 1 to 3 on the rest.
func (a *attempt) verifyHistory(ctx context.Context) error {
	nextStepTime := time.Now().Add(minThrottleDelay)
	return a.trail(ctx, func(ctx context.Context, state *store.State) (bool, error) {
		isBusy, err := a.provePending(ctx, state, chain.Span{Last: a.historyEnd(state)}, &a.historyProofSize)
		if !isBusy {
			isBusy, err = a.runHistoryStep(ctx, state, &nextStepTime)
		}
		if errors.Is(err, rpc.ErrPruned) && !a.Once { // The rows are stored, so only their verification has to wait.
			err = &nodeError{errors.New("stored blocks cannot be checked: " + err.Error())}
		}
		return isBusy, err
	})
}

// provePending proves the lowest blocks within bounds that require it, and repairs their rows.
func (a *attempt) provePending(ctx context.Context, state *store.State, bounds chain.Span, rangeSize *fetch.RangeSize) (isBusy bool, err error) {
	request := verify.FindNextRequest(state, a.Sinks, func(spec *sink.Spec, c *store.Cursor) chain.Spans {
		if spec.Need.Blocks && len(c.Unverified) > 0 { // A second read of whole blocks costs as much as their proof.
			return c.Unverified.Within(bounds)
		}
		return c.Unproved.Within(bounds)
	})
	if len(request.Sinks) == 0 {
		return false, nil
	}
	request.Span = request.Span.Take(min(int64(*rangeSize), maxProofBlocks))
	result, err := a.proveRows(ctx, state, request, request.Span.Last > a.historyEnd(state))
	if err != nil {
		return true, err
	}
	*rangeSize = rangeSize.Adapt(request.Span.Len(), fetch.EstimateWeight(result.Evidence.Batch), a.Client.Limits().Logs)
	result.IgnoreUnprovedRemovals()
	a.metrics.countCheck(result.HasDifferences())
	return true, a.commitVerification(ctx, nil, result.Repair)
}

// proveRows returns a forkError if the evidence is of another branch than the stored rows.
func (e *Engine) proveRows(ctx context.Context, state *store.State, request verify.Request, isRecent bool) (*verify.Result, error) {
	result, err := e.prover.Prove(ctx, state, request, isRecent)
	if err != nil {
		return nil, e.metrics.countFetchError(err)
	}
	return result, checkBranch(state, result)
}

func checkBranch(state *store.State, result *verify.Result) error {
	for _, h := range result.Evidence.Headers {
		if state.Checkpoints.Contradicts(h.Ref()) {
			return &forkError{h.Number}
		}
	}
	return nil
}

// runHistoryStep takes the blocks that are due next through stages 1 to 3.
func (a *attempt) runHistoryStep(ctx context.Context, state *store.State, nextStepTime *time.Time) (isBusy bool, err error) {
	request, priority := verify.FindNextHistory(state, a.Sinks)
	if len(request.Sinks) == 0 {
		return false, nil
	}
	requestCount := requestsPerStep
	if priority != verify.LiveTable && a.yieldsToBackfill(state) {
		requestCount = requestsPerThrottledStep
		if time.Now().Before(*nextStepTime) {
			pause.For(ctx, throttlePollInterval)
			return true, nil
		}
	}

	startTime := time.Now()
	report, err := a.history.RunStep(ctx, state, request, a.historyEnd(state), requestCount)
	if requestCount == requestsPerThrottledStep {
		*nextStepTime = time.Now().Add(max(minThrottleDelay, throttleRatio*time.Since(startTime)))
	}
	if priority == verify.ProvisionalHistory && errors.Is(err, rpc.ErrPruned) {
		a.Log.Warn("the node has pruned stored history, which therefore keeps its earlier verification", "from_block", request.Span.First)
		return true, a.commit(ctx, func(state *store.State, _ *store.Writes) error {
			verify.SkipPrunedHistory(state, request)
			return nil
		})
	} else if err != nil {
		return true, a.metrics.countFetchError(err)
	}
	a.metrics.countCheck(report.HasDifferences())
	return true, a.commitVerification(ctx, report.Faults, func(state *store.State, _ *store.Writes) bool {
		report.Apply(state)
		return false
	})
}

// yieldsToBackfill reports whether rows are being loaded in bulk. Verification then competes
// for the node and the processors, so it waits, unless the cursors cannot record more sources.
func (a *attempt) yieldsToBackfill(state *store.State) bool {
	cursors := a.kept(state)
	isCatchingUp := func(c *store.Cursor) bool {
		return (c.Kind == store.Rollup || c.Kind == store.Handler) && c.Problem == "" && a.ahead(state, c).Len() > followDistance
	}
	isNearEndpointLimit := func(c *store.Cursor) bool { return c.CountEndpointRanges() > store.MaxEndpointRanges/2 }
	return (activeBackfillCount.Load() > 0 || slices.ContainsFunc(cursors, isCatchingUp)) && !slices.ContainsFunc(cursors, isNearEndpointLimit)
}

// commitVerification distrusts the endpoints of faults and applies a result, in one transaction.
func (a *attempt) commitVerification(ctx context.Context, faults []verify.Fault, apply func(*store.State, *store.Writes) (needsReload bool)) error {
	var newFaults []verify.Fault
	var needsReload bool
	err := a.commit(ctx, func(state *store.State, writes *store.Writes) error {
		newFaults = a.policy.Distrust(state, faults)
		// A faulty response may have added children to the sets in memory.
		needsReload = apply(state, writes) || len(newFaults) > 0
		a.outdated = needsReload
		return nil
	})
	if err != nil {
		return err
	}
	for _, fault := range newFaults {
		message := "an endpoint has failed a check, so the other endpoints verify its rows again"
		if a.policy.RequiresProof(a.state.get()) {
			message = "an endpoint has failed a check, so every block is proved, stored ones included; a further endpoint in rpc would make that unnecessary"
		}
		a.Log.Warn(message, "endpoint", fault.Endpoint, "cause", fault.Cause)
	}
	if needsReload {
		a.steps.Add(1) // This is progress, so the next attempt starts with no backoff.
		return errOutdated
	}
	return nil
}

// distrustIfRefuted handles a block of history that does not match its own hashes.
// Its parts may come from several endpoints, so all are distrusted.
func (a *attempt) distrustIfRefuted(ctx context.Context, order fetch.Order, err error) error {
	if !errors.Is(err, fetch.ErrRefuted) || order.Recent || a.policy.RequiresProof(a.state.get()) {
		return err
	}
	commitErr := a.commitVerification(ctx, a.policy.BlameAllEndpoints(err.Error()), func(*store.State, *store.Writes) bool { return false })
	if errors.Is(commitErr, errOutdated) {
		return err
	}
	return errors.Join(err, commitErr)
}

// updateTrust recomputes what status reports of verification.
func (a *attempt) updateTrust(state *store.State) {
	hasWholeBlocks := slices.ContainsFunc(a.Sinks, func(s sink.Sink) bool { return s.Spec().Need.Blocks })
	trust := &state.Trust
	trust.Checks = append([]string{"answers", "parent_links"}, a.fetcher.Checks(hasWholeBlocks)...)
	trust.ProofBudget.RemainingBlocks = 0
	if trust.ProofBudget.MaxCallsPerDay != a.Chain.MaxProofCallsPerDay {
		trust.ProofBudget.MaxCallsPerDay, trust.ProofBudget.PausedUntil = a.Chain.MaxProofCallsPerDay, time.Time{}
	}
	if a.Chain.Verify == basic {
		return
	}
	trust.Rules = a.fetcher.Rules()
	if a.policy.RequiresProof(state) {
		trust.Checks = append(trust.Checks, "all_history")
		return
	}
	trust.Checks = append(trust.Checks, a.history.ListChecks()...)
	for _, s := range a.Sinks {
		trust.ProofBudget.RemainingBlocks = max(trust.ProofBudget.RemainingBlocks, a.prover.SelectUnproved(state.Cursor(s.Spec().Name)).Len())
	}
}
