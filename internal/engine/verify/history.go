package verify

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/fetch"
	"sluice/internal/rpc"
	"sluice/internal/sink"
	"sluice/internal/store"
)

// callsPerRequest is the budget of stages 1 to 3 for each request of the second read:
// three times the two calls that a request of the first read costs.
const callsPerRequest = 6

// Priority orders the history that awaits stages 1 to 3; the lowest value goes first.
type Priority int

// The priorities.
const (
	LiveTable          Priority = iota // a table at the head that is mostly verified, as after downtime
	Backfill                           // any other unverified history
	ProvisionalHistory                 // it does not hold back `verified`
)

// FindNextHistory returns the blocks to take through stages 1 to 3 next, if there are any.
func FindNextHistory(state *store.State, sinks []sink.Sink) (request Request, priority Priority) {
	for priority = range ProvisionalHistory + 1 {
		request = FindNextRequest(state, sinks, func(spec *sink.Spec, c *store.Cursor) chain.Spans {
			isLive := c.CaughtUp && c.Unverified.Len() < c.Len()/2
			switch {
			case spec.Need.Blocks, priority == LiveTable && !isLive:
				return nil
			case priority == ProvisionalHistory:
				return c.Provisional
			}
			return c.Unverified
		})
		if len(request.Sinks) > 0 {
			break
		}
	}
	return request, priority
}

// History runs stages 1 to 3. It adapts to the chain from step to step, so one
// goroutine uses it at a time.
type History struct {
	prover *Prover
	reader secondReader
	index  indexProber
	gaps   gapChecker
}

// NewHistory returns a History that reads through client.
func NewHistory(prover *Prover, client *rpc.Client, log *slog.Logger) *History {
	return &History{
		prover: prover,
		reader: secondReader{prover: prover, client: client, rangeSize: initialRangeSize, comparisonSlots: make(chan struct{}, maxConcurrentComparisons)},
		index:  indexProber{fetcher: prover.Fetcher, client: client, log: log, rangeSize: 1},
		gaps:   gapChecker{prover: prover, exhaustiveBlocksLeft: maxExhaustiveBlocks},
	}
}

// ListChecks names the stages that are in force, for status. It is safe for concurrent use.
func (h *History) ListChecks() []string {
	if h.index.isRefused() {
		return []string{"second_read", "gap_check"}
	}
	return []string{"second_read", "index_probe", "gap_check"}
}

// Report is the outcome of one step.
type Report struct {
	request  Request
	reads    []secondRead // ascending; each has passed stages 1 to 3
	suspects chain.Spans  // the blocks that only a proof can settle
	Faults   []Fault
}

// HasDifferences reports whether the step found a contradiction.
func (r *Report) HasDifferences() bool { return len(r.suspects) > 0 || len(r.Faults) > 0 }

// RunStep verifies as much of request as maxRequestCount second reads cover.
// historyEnd is the last block that is not new.
func (h *History) RunStep(ctx context.Context, state *store.State, request Request, historyEnd int64, maxRequestCount int) (*Report, error) {
	ctx, usage := rpc.TrackUsage(ctx)
	reads, err := h.reader.readRanges(ctx, state, request, maxRequestCount)
	if err != nil {
		return nil, err
	}
	report := &Report{request: request}
	if err := h.settleDifferences(ctx, state, reads, report); err != nil || report.HasDifferences() {
		return report, err
	}

	rows := summarizeRows(reads, len(request.Sinks))
	isHistoryStart := getCursor(state, request.Sinks[0]).First == request.Span.First
	if filters := h.prover.GetNeed(request.Sinks).Logs; len(filters) > 0 {
		windows := planIndexProbes(rows, isHistoryStart, historyEnd, len(reads))
		windows = append(planLongestReadProbe(reads, rows), windows...)
		if report.Faults, err = h.index.probeWindows(ctx, state, windows, reads, filters); err != nil || report.HasDifferences() {
			return report, err
		}
	}

	countCallsLeft := func() int64 { return int64(callsPerRequest*len(reads)) - usage.CallCount() }
	block, isOmitted, err := h.gaps.findOmission(ctx, state, request.Sinks, rows, countCallsLeft)
	if err != nil {
		return nil, err
	}
	if isOmitted {
		cause := fmt.Sprintf("eth_getLogs omits logs of block %d that its receipts have", block)
		report.suspects = chain.Spans{singleBlock(block)}
		report.Faults = append(blameRecordedEndpoints(state, request.Sinks, block, cause), Fault{findRead(reads, block).endpoint, cause})
		return report, nil
	}
	report.reads = reads
	return report, nil
}

// settleDifferences proves one block of each read that differs from the stored rows,
// to identify the endpoint that was wrong. The other blocks are left to the repair.
func (h *History) settleDifferences(ctx context.Context, state *store.State, reads []secondRead, report *Report) error {
	sinks := report.request.Sinks
	hasDifferences := func(cursorName string) bool {
		i := slices.IndexFunc(sinks, func(s sink.Sink) bool { return s.Spec().Name == cursorName })
		return i >= 0 && slices.ContainsFunc(reads, func(read secondRead) bool { return len(read.comparisons[i].Differences) > 0 })
	}
	for _, read := range reads {
		if len(read.differingBlocks) == 0 {
			continue
		}
		report.suspects = report.suspects.With(chain.Span{First: read.differingBlocks[0], Last: slices.Max(read.differingBlocks)})
		for i, comparison := range read.comparisons {
			// A child's rows differ through no fault of their endpoint if its announcement is missing.
			if len(comparison.Differences) == 0 || slices.ContainsFunc(sinks[i].Spec().Sources(), hasDifferences) {
				continue
			}
			faults, err := h.attributeDifference(ctx, state, sinks[i], comparison.Differences[0].Block, read.endpoint)
			if err != nil {
				return err
			}
			report.Faults = append(report.Faults, faults...)
			break
		}
	}
	return nil
}

func (h *History) attributeDifference(ctx context.Context, state *store.State, s sink.Sink, block int64, reader string) ([]Fault, error) {
	cause := fmt.Sprintf("the logs that eth_getLogs gave for block %d are not those of its receipts", block)
	isWrong, err := h.prover.hasWrongRows(ctx, state, []sink.Sink{s}, block)
	if isWrong {
		return blameRecordedEndpoints(state, []sink.Sink{s}, block, cause), nil
	}
	return []Fault{{reader, cause}}, err
}

// blameRecordedEndpoints returns a fault for each endpoint that the stored rows of block came from.
func blameRecordedEndpoints(state *store.State, sinks []sink.Sink, block int64, cause string) (faults []Fault) {
	for _, s := range sinks {
		if name, _, _ := getCursor(state, s).FindEndpoint(block); name != store.UnknownEndpoint {
			faults = append(faults, Fault{name, cause})
		}
	}
	return faults
}

// Apply records the verification levels. Call it after Policy.Distrust has had the faults.
func (r *Report) Apply(state *store.State) {
	for _, s := range r.request.Sinks {
		c := getCursor(state, s)
		for _, span := range c.Filled().Intersect(r.suspects) {
			SetLevel(c, span, fetch.Unproved)
		}
		for _, read := range r.reads {
			for _, span := range slices.Concat(c.Unverified.Within(read.span), c.Provisional.Within(read.span)) {
				recordSecondRead(c, span, read.endpoint, state.Trust.Distrusted)
			}
		}
	}
}

func recordSecondRead(c *store.Cursor, span chain.Span, reader string, distrusted []string) {
	if slices.Contains(distrusted, reader) { // No trusted endpoint responded.
		SetLevel(c, span, fetch.Unproved)
		return
	}
	var confirmedTwice chain.Spans
	for name, spans := range c.Endpoints {
		if name != reader && name != store.UnknownEndpoint && !slices.Contains(distrusted, name) {
			confirmedTwice = append(confirmedTwice, spans.Within(span)...)
		}
	}
	SetLevel(c, span, fetch.Checked)
	c.SetEndpoint(span, reader)
	for _, confirmed := range confirmedTwice {
		c.RemoveEndpoint(confirmed)
	}
}
