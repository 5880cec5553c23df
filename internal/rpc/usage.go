package rpc

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
)

// The causes with which the context of LimitUsage is cancelled.
var (
	ErrCallLimit = errors.New("the call limit is reached")
	ErrQuota     = errors.New("the provider's quota is exhausted")
)

// Usage counts the calls that are sent under one context, including guards and retries.
type Usage struct {
	callCount    atomic.Int64
	maxCallCount int64
	cancel       context.CancelCauseFunc
}

type usageKey struct{}

// TrackUsage returns a context whose calls are counted.
func TrackUsage(ctx context.Context) (context.Context, *Usage) {
	usage := &Usage{maxCallCount: math.MaxInt64, cancel: func(error) {}}
	return context.WithValue(ctx, usageKey{}, usage), usage
}

// LimitUsage is TrackUsage for optional work. The context is cancelled instead of
// exceeding maxCallCount, and at the first quota error.
func LimitUsage(ctx context.Context, maxCallCount int64) (context.Context, *Usage, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	usage := &Usage{maxCallCount: maxCallCount, cancel: cancel}
	return context.WithValue(ctx, usageKey{}, usage), usage, func() { cancel(nil) }
}

// CallCount returns the number of calls sent so far.
func (u *Usage) CallCount() int64 { return u.callCount.Load() }

// reserveCalls adds callCount to the context's Usage, if it has one.
func reserveCalls(ctx context.Context, callCount int) error {
	if usage, ok := ctx.Value(usageKey{}).(*Usage); ok && usage.callCount.Add(int64(callCount)) > usage.maxCallCount {
		usage.callCount.Add(-int64(callCount))
		usage.cancel(ErrCallLimit)
	}
	return ctx.Err()
}

// reportQuotaErrors cancels a context of LimitUsage if a call failed for its quota.
func reportQuotaErrors(ctx context.Context, calls []*call) {
	for _, c := range calls {
		if c.fault == nil || !c.fault.isQuota {
			continue
		}
		if usage, ok := ctx.Value(usageKey{}).(*Usage); ok {
			usage.cancel(ErrQuota)
		}
	}
}
