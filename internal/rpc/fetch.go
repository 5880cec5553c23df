package rpc

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// How many calls go in a request, by the size of their answers.
const (
	lightCalls = 31 // headers and single transactions
	heavyCalls = 10 // whole blocks, and their receipts or logs

	urgentCalls = 8 // more than this is a backfill's work
)

// fetch gets the answer to every ask, in concurrent requests of up to size calls.
func fetch[T any](ctx context.Context, c *Client, j job, guard *call, size int, asks []ask[T]) ([]T, error) {
	return fetchWith(ctx, c, j, size, asks, newGuardedSend[T](guard))
}

// A sendFunc returns the outcomes of a prefix of asks at one endpoint, or a fault if none succeeded.
type sendFunc[T any] func(ctx context.Context, t *try, asks []ask[T]) ([]outcome[T], *fault)

func newGuardedSend[T any](guard *call) sendFunc[T] {
	return func(ctx context.Context, t *try, asks []ask[T]) ([]outcome[T], *fault) {
		return someOf(ctx, t, guard, asks)
	}
}

// fetchWith is fetch with send making each request.
func fetchWith[T any](ctx context.Context, c *Client, j job, size int, asks []ask[T], send sendFunc[T]) ([]T, error) {
	values := make([]T, len(asks))
	j.urgent = len(asks) <= urgentCalls
	if len(asks) > 0 && j.feature == "" {
		j.feature = asks[0].method
	}
	// Parts as large as a request leave no remainder to be sent with a guard of its own.
	size = c.working()[0].share(size)
	err := each(ctx, c.Limits().Requests, (len(asks)+size-1)/size, func(ctx context.Context, i int) error {
		first, end := i*size, min((i+1)*size, len(asks))
		return fetchPart(ctx, c.begin(j), send, asks[first:end], values[first:end])
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

// each runs do for 0 to n-1, until one fails.
func each(ctx context.Context, atOnce, n int, do func(context.Context, int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// fetchPart fills values, asking again only for what has failed.
func fetchPart[T any](ctx context.Context, e *effort, send sendFunc[T], asks []ask[T], values []T) error {
	pending := indexes(len(asks))
	for len(pending) > 0 {
		outcomes, err := persist(ctx, e, func(ctx context.Context, t *try) ([]outcome[T], *fault) {
			return send(ctx, t, pickOut(asks, pending))
		})
		if err != nil {
			return err
		}
		pending = collect(pending, outcomes, values)
	}
	return nil
}

// someOf answers a prefix of the asks, and fails only if it can answer none.
func someOf[T any](ctx context.Context, t *try, guard *call, asks []ask[T]) ([]outcome[T], *fault) {
	for {
		asks = asks[:t.share(len(asks))]
		t.divisible, t.oneBlock = true, len(asks) == 1
		outcomes := exchange(ctx, t, guard, asks)
		if slices.ContainsFunc(outcomes, func(o outcome[T]) bool { return o.fault == nil }) {
			return outcomes, nil
		}
		switch f := outcomes[0].fault; {
		case f.kind == manyResults && len(asks) > 1:
			asks = asks[:len(asks)/2]
		case f.kind != outgrown:
			return nil, t.forMethod(asks[0].method, f)
		}
	}
}

// forMethod takes an optional method as missing if a plan leaves it out, or if
// the endpoint has never served it and keeps declining it in words of its own.
func (t *try) forMethod(method string, f *fault) *fault {
	declined := f.kind == refused || f.kind == unexplained && f.spoken && t.failures > fewTries && !t.hasServed(method)
	if declined && (method == getBlockReceipts || method == getReceipt || method == debugTrace || method == parityTrace) {
		return &fault{kind: noMethod, text: f.text}
	}
	return f
}

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func pickOut[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = all[index]
	}
	return picked
}

// collect stores the outcomes of a prefix of pending, and returns what is still pending.
func collect[T any](pending []int, outcomes []outcome[T], values []T) (rest []int) {
	for i, index := range pending {
		if i < len(outcomes) && outcomes[i].fault == nil {
			values[index] = outcomes[i].value
		} else {
			rest = append(rest, index)
		}
	}
	return rest
}
