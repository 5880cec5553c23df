package engine

import (
	"context"

	"sluice/internal/chain"
	"sluice/internal/fetch"
	"sluice/internal/sink"
	"sluice/internal/table"
	"sluice/internal/wire"
)

// A piece is a span that has been fetched and encoded.
type piece struct {
	order fetch.Order
	jobs  []job
	marks []int // for each job, the children that the order covers

	span        chain.Span // the prefix of the order's that the node gave
	rows        []*table.Rows
	bytes       int
	weight      int
	calls       int
	parent      chain.Ref    // of the first block; Number is -1 if it is not known
	checkpoints chain.Branch // blocks of the piece that are worth remembering
	// result keeps its batch only while there are children to encode.
	result *fetch.Result
}

// fetchPiece also encodes, so that the commit has little left to do but write.
func (l *lane) fetchPiece(ctx context.Context, p *piece) error {
	result, err := l.fetcher.Fetch(ctx, p.order)
	if err != nil {
		return l.distrustIfRefuted(ctx, p.order, err)
	}
	l.encodePiece(p, result)
	return nil
}

func (l *lane) encodePiece(p *piece, result *fetch.Result) {
	p.result, p.span, p.weight, p.calls = result, result.Span, fetch.EstimateWeight(result.Batch), result.Calls
	p.parent, p.checkpoints = landmarks(p.result, p.order.Recent)
	finished, late := true, 0
	for i, j := range p.jobs {
		if children := j.sink.Spec().Children; children == nil {
			p.encode(j, l.metrics)
		} else {
			finished, late = false, max(late, lateWeight(children, p.marks[i]))
		}
	}
	if p.bytes, p.weight = p.rowBytes()+p.weight*fetch.BytesPerLog, p.weight+late; finished {
		p.finish()
	}
}

func (p *piece) finished() bool { return p.result.Batch == nil }

// finish lets go of all but the rows.
func (p *piece) finish() {
	if !p.finished() {
		wire.Recycle(p.result.Logs)
	}
	p.result, p.bytes = &fetch.Result{Standing: p.result.Standing, Endpoint: p.result.Endpoint}, p.rowBytes()
}

func (p *piece) rowBytes() int {
	bytes := 1 << 10 // so that empty pieces cannot pile up without bound
	for _, rows := range p.rows {
		bytes += cap(rows.Encoded())
	}
	return bytes
}

func (p *piece) encode(j job, m *metrics) {
	output := j.sink.Encode(p.result.Batch)
	m.unmatched.WithLabelValues(j.cursor).Add(float64(output.Unmatched))
	p.rows = append(p.rows, output.Rows...)
}

// needOf is the need of all the sinks together, and for each the children that
// it covers. Unless those are all known, their transactions are left for later.
func (e *Engine) needOf(sinks []sink.Sink, childrenKnown bool) (all sink.Need, marks []int) {
	for _, s := range sinks {
		need := s.Spec().Need
		logs, mark := e.logsOf(s, 0)
		all.Logs, marks = append(all.Logs, logs...), append(marks, mark)
		if childrenKnown || s.Spec().Children == nil {
			all.AddDetails(need)
		}
		all.Blocks, all.Receipts, all.Traces = all.Blocks || need.Blocks, all.Receipts || need.Receipts, all.Traces || need.Traces
	}
	all.Logs = all.Logs.Merged()
	return all, marks
}
