package fetch

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"sluice/internal/chain"
	"sluice/internal/rpc"
)

// headerCache holds the headers last seen, one for each height.
type headerCache [512]atomic.Pointer[chain.Header]

func (c *headerCache) slot(number int64) *atomic.Pointer[chain.Header] {
	return &c[uint64(number)%uint64(len(c))]
}

// ancestors returns, ascending, the cached headers that lead by their parents
// from tip down to block first at the lowest.
func (c *headerCache) ancestors(tip chain.Ref, first int64) []*chain.Header {
	var found []*chain.Header
	for tip.Number >= first {
		h := c.slot(tip.Number).Load()
		if h == nil || h.Ref() != tip {
			break
		}
		found, tip = append(found, h), h.Parent()
	}
	slices.Reverse(found)
	return found
}

// Remember keeps a header, so that it need not be asked for. It may be of any
// branch: it is only ever found by its hash.
func (f *Fetcher) Remember(h *chain.Header) { f.headers.slot(h.Number).Store(h) }

// Descends reports whether tip is known to be block or one of its descendants.
func (f *Fetcher) Descends(tip, block chain.Ref) bool {
	between := f.headers.ancestors(tip, block.Number+1)
	return tip == block || len(between) > 0 && between[0].Parent() == block
}

// known returns the last headers of the order's span, as far as they are cached.
func (f *Fetcher) known(o Order) []*chain.Header {
	known := f.headers.ancestors(o.Ahead, o.Span.First)
	return slices.DeleteFunc(known, func(h *chain.Header) bool { return h.Number > o.Span.Last })
}

// linkedHeaders returns the headers of span, of which known are the last.
func (f *Fetcher) linkedHeaders(ctx context.Context, span chain.Span, known []*chain.Header) ([]*chain.Header, error) {
	missing := span.Take(span.Len() - int64(len(known)))
	if missing.Empty() {
		return known, nil
	}
	headers, err := f.client.Headers(ctx, missing.Numbers())
	if err != nil {
		return nil, err
	}
	headers = append(headers, known...)
	return headers, checkParents(headers)
}

func checkParents(headers []*chain.Header) error {
	for i := 1; i < len(headers); i++ {
		if headers[i].Parent() != headers[i-1].Ref() {
			return fmt.Errorf("%w: block %d is not the parent of the next", rpc.ErrOtherBranch, headers[i-1].Number)
		}
	}
	return nil
}
