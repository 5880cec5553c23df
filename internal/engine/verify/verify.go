// Package verify compares stored rows with the chain, and repairs those that differ.
//
// New blocks are proved by their receipts root. History is verified in four stages:
// a second read, index probes, a gap check, and a background proof. Every difference
// is settled by the receipts root, and the endpoint that was wrong is distrusted.
//
// The package reads the node and the database. It returns its results as changes
// to a store.State, which the caller commits.
package verify

import (
	"sluice/internal/chain"
	"sluice/internal/fetch"
	"sluice/internal/sink"
	"sluice/internal/store"
)

// Request names stored rows: those of Sinks in Span.
type Request struct {
	Span  chain.Span
	Sinks []sink.Sink
}

// A RangeSelector returns the blocks of a sink's cursor that some work applies to.
type RangeSelector func(*sink.Spec, *store.Cursor) chain.Spans

// FindNextRequest returns the lowest selected range, as far as it is selected for
// the same sinks. The request has no sinks if nothing is selected.
func FindNextRequest(state *store.State, sinks []sink.Sink, selectRanges RangeSelector) Request {
	request := Request{Span: chain.Span{First: chain.Forever, Last: chain.Forever}}
	for _, s := range sinks {
		spans := selectRanges(s.Spec(), getCursor(state, s))
		if len(spans) == 0 {
			continue
		}
		switch span := spans[0]; {
		case span.First < request.Span.First:
			span.Last = min(span.Last, request.Span.First-1)
			request = Request{span, []sink.Sink{s}}
		case span.First == request.Span.First:
			request.Span.Last = min(request.Span.Last, span.Last)
			request.Sinks = append(request.Sinks, s)
		default:
			request.Span.Last = min(request.Span.Last, span.First-1)
		}
	}
	return request
}

// FetchError means that the node did not give the evidence that was requested.
type FetchError struct{ error }

func (e *FetchError) Unwrap() error { return e.error }

// Prover compares stored rows with the strongest evidence that the chain and the node have.
// It is safe for concurrent use.
type Prover struct {
	Fetcher *fetch.Fetcher
	Store   *store.Store
	// GetNeed returns what must be fetched for sinks, with their known children.
	GetNeed func(sinks []sink.Sink) sink.Need
}

// findReferenceBlock returns the lowest checkpoint at or above block, or else the highest.
func findReferenceBlock(state *store.State, block int64) chain.Ref {
	if above := state.Checkpoints.From(block); len(above) > 0 {
		return above[0]
	}
	tip, _ := state.Checkpoints.Tip()
	return tip
}

func getCursor(state *store.State, s sink.Sink) *store.Cursor { return state.Cursor(s.Spec().Name) }

func singleBlock(number int64) chain.Span { return chain.Span{First: number, Last: number} }
