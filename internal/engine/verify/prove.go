package verify

import (
	"context"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/fetch"
	"sluice/internal/sink"
	"sluice/internal/store"
)

// Result is evidence, and how the stored rows compare with it.
type Result struct {
	Evidence    *fetch.Result
	sinks       []sink.Sink
	comparisons []store.Comparison // one for each sink
	isComplete  bool               // a hash shows that Evidence omits no log
}

// Prove compares the requested rows with their blocks' receipts. isRecent marks blocks
// near the head, whose receipts a node may not have yet.
func (p *Prover) Prove(ctx context.Context, state *store.State, request Request, isRecent bool) (*Result, error) {
	first, err := p.proveWithSuspects(ctx, state, request, isRecent, nil)
	if err != nil {
		return nil, err
	}
	suspects := first.ListDifferingBlocks()
	hasNoLogs := func(block int64) bool { return len(chain.LogsIn(first.Evidence.Logs, singleBlock(block))) == 0 }
	if len(suspects) == 0 || first.isComplete && !slices.ContainsFunc(suspects, hasNoLogs) {
		return first, nil
	}
	// A bloom can hide a log, and evidence that is not proved can itself omit one.
	// So the blocks that differ are read again, whatever their bloom.
	second, err := p.proveWithSuspects(ctx, state, request, isRecent, suspects)
	if err != nil || second.isComplete {
		return second, err
	}
	second.Evidence.Logs, _ = chain.SortLogs(append(second.Evidence.Logs, first.Evidence.Logs...))
	return p.compareRows(ctx, state, request.Sinks, second.Evidence, false)
}

func (p *Prover) proveWithSuspects(ctx context.Context, state *store.State, request Request, isRecent bool, suspects []int64) (*Result, error) {
	order := fetch.Order{Span: request.Span, Need: p.GetNeed(request.Sinks), Recent: isRecent, Ahead: findReferenceBlock(state, request.Span.Last)}
	evidence, err := p.Fetcher.Prove(ctx, order, suspects)
	if err != nil {
		return nil, &FetchError{err}
	}
	return p.compareRows(ctx, state, request.Sinks, evidence, false)
}

// compareRows encodes evidence and compares it with the stored rows. With hasOnlyLogs,
// it ignores the columns that need a header, a transaction or a receipt.
func (p *Prover) compareRows(ctx context.Context, state *store.State, sinks []sink.Sink, evidence *fetch.Result, hasOnlyLogs bool) (*Result, error) {
	lacksTimes := hasOnlyLogs && slices.ContainsFunc(evidence.Logs, func(l chain.Log) bool { return l.Time == 0 })
	expectations := make([]store.Expectation, len(sinks))
	for i, s := range sinks {
		expectations[i] = store.Expectation{Cursor: getCursor(state, s), Rows: s.Encode(evidence.Batch).Rows}
		if hasOnlyLogs {
			expectations[i].IgnoredColumns = listDetailColumns(s.Spec())
		}
		if lacksTimes {
			expectations[i].IgnoredColumns = append(expectations[i].IgnoredColumns, "block_time")
		}
	}
	comparisons, err := p.Store.Compare(ctx, state.ChainID, evidence.Span, expectations)
	if err != nil {
		return nil, err
	}
	result := &Result{evidence, sinks, comparisons, evidence.Standing == fetch.Proved && !p.Fetcher.Rules().HasSystemLogs()}
	// Rows that have left a retention window meanwhile are not missing.
	if slices.ContainsFunc(sinks, func(s sink.Sink) bool { return s.Spec().Keep > 0 }) && result.HasDifferences() {
		current, err := p.Store.Load(ctx, state.ChainID)
		if err != nil {
			return nil, err
		}
		result.ignoreExpiredBlocks(current)
	}
	return result, nil
}

// listDetailColumns returns the columns that come from a log's transaction or receipt.
// Only those are nullable, since a system log has neither.
func listDetailColumns(spec *sink.Spec) (names []string) {
	for _, column := range spec.Tables[0].Columns {
		if spec.Need.Detailed() && column.Nullable {
			names = append(names, column.Name)
		}
	}
	return names
}

func (r *Result) ignoreExpiredBlocks(state *store.State) {
	for i, s := range r.sinks {
		c := getCursor(state, s)
		r.ignoreDifferences(i, func(block int64) bool { return c == nil || !c.Contains(block) })
	}
}

// IgnoreUnprovedRemovals keeps stored rows that the evidence lacks, unless a hash
// shows the evidence to be complete. A node omits logs far more often than it invents them.
func (r *Result) IgnoreUnprovedRemovals() {
	for i, c := range r.comparisons {
		r.ignoreDifferences(i, func(block int64) bool {
			return !r.isComplete && c.ExpectedRowCounts[block] < c.StoredRowCounts[block]
		})
	}
}

func (r *Result) ignoreDifferences(sinkIndex int, isIgnored func(block int64) bool) {
	c := &r.comparisons[sinkIndex]
	c.Differences = slices.DeleteFunc(c.Differences, func(d store.Difference) bool { return isIgnored(d.Block) })
}

// ListDifferences returns the tables and blocks that differ.
func (r *Result) ListDifferences() (differences []store.Difference) {
	for _, c := range r.comparisons {
		differences = append(differences, c.Differences...)
	}
	return differences
}

// HasDifferences reports whether any stored row differs.
func (r *Result) HasDifferences() bool {
	return slices.ContainsFunc(r.comparisons, func(c store.Comparison) bool { return len(c.Differences) > 0 })
}

// ListDifferingBlocks returns the blocks that differ, ascending.
func (r *Result) ListDifferingBlocks() (blocks []int64) {
	for _, d := range r.ListDifferences() {
		blocks = append(blocks, d.Block)
	}
	slices.Sort(blocks)
	return slices.Compact(blocks)
}
