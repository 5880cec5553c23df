package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sluice/internal/chain"
)

const (
	// shortList is a length of list that every known provider takes.
	shortList = 16
	// maxParts is how many calls one block is split into before its receipts are cheaper.
	maxParts = 32
)

// attempt asks for less and less until the endpoint has no complaint about size.
func (s search) attempt(ctx context.Context, t *try) (finding, *fault) {
	span := s.span.Take(t.span.get())
	list := min(int64(longestList(s.filters)), t.list.get())
	for overflows := 0; ; {
		logs, f := s.ask(ctx, t, span, list)
		if f != nil && f.kind == largeBatch && !f.whole {
			f.kind = manyResults // The batch was taken, but its answer grew too long.
		}
		one := span.Len() == 1
		switch {
		case f == nil:
			t.list.accept(max(1, list))
			if !s.byHash {
				t.span.accept(span.Len())
			}
			return s.check(t.name, span, logs)
		case f.kind == wideSpan && !one:
			t.span.refuse(span.Len(), cmp.Or(f.limit, f.fits))
			span = span.Take(t.span.get())
		case f.kind == longList && list > 1:
			t.list.refuse(list, f.limit)
			list = t.list.get()
		case f.kind == manyResults && !one:
			t.learnResults(f, overflows)
			span, overflows = span.Take(fewerBlocks(span.Len(), f.fits, overflows)), overflows+1
		case f.kind == manyResults && list > 1 && len(splitLists(s.filters, int(list/2))) <= maxParts:
			list /= 2
		case f.kind == manyResults:
			return finding{Endpoint: t.name, crowded: f}, nil
		case one && f.kind == unexplained && f.spoken && t.failures >= quickTries && list <= shortList:
			return s.crowdedOrOff(ctx, t, f)
		default:
			t.doubtSearch(span.Len(), list, f)
			return finding{}, f
		}
	}
}

// fewerBlocks takes a suggestion at first, and at least halves once that has failed.
func fewerBlocks(refused, suggested int64, overflows int) int64 {
	if suggested > 0 && suggested < refused && (overflows == 0 || suggested < refused/2) {
		return suggested
	}
	return refused / 2
}

func (t *try) learnResults(f *fault, overflows int) {
	switch n := t.results.get(); {
	case f.limit > 0 && f.limit < n:
		t.results.refuse(n, max(f.limit, t.results.largestAccepted()))
	case f.limit == 0 && overflows == 0:
		t.results.suspect(n, max(n/2, t.results.largestAccepted()))
	}
}

// doubtSearch shrinks whatever may be behind a failure that names no limit.
func (t *try) doubtSearch(span, list int64, f *fault) {
	// A plan's limit may be worded like a bad key.
	untried := (f.kind == unexplained || f.kind == refused) && span > t.span.largestAccepted()
	if !untried && !t.suspicious(f) {
		return
	}
	if span > 1 {
		next := span / 2
		if t.failures > 0 {
			next = span / 8
		}
		t.span.suspect(span, next)
	}
	if list > shortList && (list > t.list.largestAccepted() || span == 1) && t.failures > 0 {
		t.list.suspect(list, max(shortList, list/2))
	} else if span == 1 && list > 1 && f.kind == unexplained && list > t.list.largestAccepted() {
		t.list.suspect(list, list/2)
	}
}

// crowdedOrOff tells a block with too many logs from an endpoint that refuses
// every query, by asking for logs that cannot exist.
func (s search) crowdedOrOff(ctx context.Context, t *try, refusal *fault) (finding, *fault) {
	s.filters = chain.Filters{{Addresses: []chain.Address{{}}}}
	switch _, f := s.ask(ctx, t, s.span.Take(1), 1); {
	case f == nil:
		return finding{Endpoint: t.name, crowded: refusal}, nil
	case f.text == refusal.text && t.list.largestAccepted() == 0 && (!f.whole || s.byHash):
		return finding{}, faultf(noMethod, "it refuses even one block with no logs: %s", f.text)
	default:
		return finding{}, f
	}
}

// fromReceipts reads the first block of the span without eth_getLogs.
func (s search) fromReceipts(ctx context.Context, found finding) (finding, error) {
	span := s.span.Take(1)
	header, err := s.firstHeader(ctx)
	var receipts [][]chain.Receipt
	if err == nil {
		receipts, err = s.client.Receipts(ctx, []*chain.Header{header})
	}
	if errors.Is(err, ErrUnsupported) {
		return found, fmt.Errorf("%s has more logs than %s gives at once (%s), and its receipts are %w", span, found.Endpoint, found.crowded.text, err)
	} else if err != nil {
		return found, err
	}
	var logs []chain.Log
	for _, r := range receipts[0] {
		logs = append(logs, slices.DeleteFunc(r.Logs, func(l chain.Log) bool { return !s.filters.Matches(&l) })...)
	}
	s.witness = header.Ref()
	f := checkAsked(logs, &chain.Filter{}, span)
	if f == nil {
		found, f = s.check(found.Endpoint, span, logs)
	}
	if f != nil {
		return found, f.kind.explain(f.text)
	}
	return found, nil
}

func (s search) firstHeader(ctx context.Context) (*chain.Header, error) {
	var headers []*chain.Header
	var err error
	if s.byHash {
		headers, err = s.client.HeadersOf(ctx, []chain.Ref{s.witness})
	} else {
		headers, _, err = s.client.view(ctx, job{}, witnessGuard(s.witness), nil, []int64{s.span.First})
	}
	if err != nil {
		return nil, err
	}
	return headers[0], nil
}
