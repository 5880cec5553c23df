package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/engine/verify"
	"sluice/internal/fetch"
	"sluice/internal/processor/rollup"
	"sluice/internal/sink"
	"sluice/internal/store"
)

const (
	verifyConcurrency = 4
	verifyTries       = 8
)

// Verification asks for stored rows to be set against the chain.
type Verification struct {
	Span   chain.Span
	Repair bool
	// Report is called, one call at a time, as each span is done.
	Report func(Verified)
}

// Verified is the outcome for one span.
type Verified struct {
	Span        chain.Span
	Proved      bool // by the chain's hashes, and not only by asking again
	Differences []store.Difference
	Total       int64 // blocks in the whole verification
}

// Verify checks every stored row in a span. It needs no lease, so it can run
// beside the instance that is indexing.
func (e *Engine) Verify(ctx context.Context, v Verification) error {
	if e.Chain.Verify != basic {
		e.Chain.Verify = full
	}
	state, err := e.load(ctx)
	if err == nil {
		err = e.recall(ctx, state)
	}
	if err != nil {
		return err
	}
	selectRanges := func(c *store.Cursor) chain.Spans { return listRangesToVerify(state, c, v.Span) }
	var all chain.Spans
	for _, s := range e.Sinks {
		for _, span := range selectRanges(state.Cursor(s.Spec().Name)) {
			all = all.With(span)
		}
	}

	var mu sync.Mutex // guards size and Report
	size := fetch.RangeSize(firstBlockStride)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(verifyConcurrency)
	for rest := (chain.Span{Last: chain.Forever}); groupCtx.Err() == nil; {
		in := verify.FindNextRequest(state, e.Sinks, func(_ *sink.Spec, c *store.Cursor) chain.Spans { return selectRanges(c).Within(rest) })
		if len(in.Sinks) == 0 {
			break
		}
		mu.Lock()
		in.Span = in.Span.Take(min(int64(size), maxHeaders))
		mu.Unlock()
		rest = rest.After(in.Span.Last)
		group.Go(func() error {
			found, err := e.verifySpan(groupCtx, in, v.Repair)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			size = size.Adapt(in.Span.Len(), fetch.EstimateWeight(found.Evidence.Batch), e.Client.Limits().Logs)
			v.Report(Verified{in.Span, found.Evidence.Standing == fetch.Proved, found.ListDifferences(), all.Len()})
			return nil
		})
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	if err := e.verifyOutside(ctx, v, all.Len()); err != nil {
		return err
	}
	return e.verifyRollups(ctx, state, v, all.Len())
}

// listRangesToVerify returns the stored blocks of c in span. A factory adds its earlier
// blocks that are not proved, since its children's rows in span depend on those.
func listRangesToVerify(state *store.State, c *store.Cursor, span chain.Span) chain.Spans {
	ranges := c.Filled().Within(span)
	if slices.ContainsFunc(state.Dependents(c.Name), func(d *store.Cursor) bool { return d.Kind == store.Fetched }) {
		for _, earlier := range c.Filled().Within(chain.Span{Last: span.First - 1}).Without(c.Proved...) {
			ranges = ranges.With(earlier)
		}
	}
	return ranges
}

// verifySpan tries again when the node fails, or a reorg is handled meanwhile.
func (e *Engine) verifySpan(ctx context.Context, in verify.Request, repair bool) (*verify.Result, error) {
	found, err := backoff.Retry(ctx, func() (*verify.Result, error) {
		state, err := e.load(ctx)
		var found *verify.Result
		if err == nil {
			found, err = e.proveRows(ctx, state, in, in.Span.Last > state.Finalized)
		}
		if err == nil && found.HasDifferences() {
			err = e.settle(ctx, state, found, repair)
		}
		if _, forked := errors.AsType[*forkError](err); forked {
			err = fmt.Errorf("%w, so the chain has reorganised; `sluice run` mends that", err)
		}
		if stops(err) {
			err = backoff.Permanent(err)
		}
		return found, err
	}, backoff.WithMaxTries(verifyTries))
	return found, backoff.LastError(err)
}

// settle makes sure that no unwind explains the differences, and repairs them if asked.
func (e *Engine) settle(ctx context.Context, before *store.State, found *verify.Result, repair bool) error {
	check := func(now *store.State) (writes store.Writes, err error) {
		if slices.ContainsFunc(before.Checkpoints.From(found.Evidence.Span.Last)[:1], now.Checkpoints.Contradicts) {
			return writes, store.ErrOvertaken
		}
		found.Repair(now, &writes)
		return writes, nil
	}
	if repair {
		return e.Store.Amend(ctx, e.Chain.ID, check)
	}
	now, err := e.load(ctx)
	if err == nil {
		_, err = check(now)
	}
	return err
}

// verifyOutside looks for rows in blocks that no cursor covers.
func (e *Engine) verifyOutside(ctx context.Context, v Verification, total int64) error {
	strays, err := e.Store.Strays(ctx, e.Chain.ID, v.Span)
	if err != nil || len(strays) == 0 {
		return err
	}
	v.Report(Verified{Span: chain.Span{Last: -1}, Proved: true, Differences: strays, Total: total})
	if !v.Repair {
		return nil
	}
	return e.Store.Amend(ctx, e.Chain.ID, func(state *store.State) (writes store.Writes, err error) {
		writes.Unwinds = []store.Unwind{{First: strays[0].Block, Reason: repair}}
		for _, stray := range strays {
			writes.Unwinds[0].Concern(stray.Block, stray.Table)
		}
		for i := range state.Cursors {
			c := &state.Cursors[i]
			for _, span := range (chain.Spans{v.Span}).Without(c.Span) {
				writes.Deletes = append(writes.Deletes, store.Delete{Cursor: c, Span: span})
			}
		}
		return writes, nil
	})
}

// verifyRollups sets each against its sources. To repair one is to empty it, for
// the engine to build again.
func (e *Engine) verifyRollups(ctx context.Context, state *store.State, v Verification, total int64) error {
	for _, c := range e.kept(state) {
		if c.Kind != store.Rollup {
			continue
		}
		differences, err := rollup.Compare(ctx, e.Store, e.Chain.ID, c, v.Span)
		if err == nil && len(differences) > 0 {
			v.Report(Verified{Span: chain.Span{Last: -1}, Differences: differences, Total: total})
			if v.Repair {
				err = e.Store.Amend(ctx, e.Chain.ID, func(now *store.State) (writes store.Writes, err error) {
					writes.Unwinds = []store.Unwind{{First: differences[0].Block, Reason: repair}}
					writes.Unwinds[0].Concern(differences[0].Block, c.TableNames()...)
					if c := now.Cursor(c.Name); c != nil {
						c.Rewind(-1, &writes)
					}
					return writes, nil
				})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
