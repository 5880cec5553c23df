package devchain

import (
	"fmt"
	"time"

	"golang.org/x/time/rate"
)

// The profiles.
const (
	Local  = "local"  // a node of one's own
	Hosted = "hosted" // a rate-limited provider, some way off
)

// Limits is the behaviour of one kind of provider. Zero means no limit.
type Limits struct {
	Latency        time.Duration // of every request
	CallsPerSecond int           // also the burst; a batch is admitted or refused whole
	MaxBatch       int
	MaxResults     int // this and the next two apply to eth_getLogs
	MaxBlocks      uint64
	MaxAddresses   int
}

func (c Config) limits() (Limits, error) {
	switch {
	case c.Profile == "":
		return c.Limits, nil
	case c.Limits != Limits{}:
		return Limits{}, fmt.Errorf("both profile %q and limits are given: keep one", c.Profile)
	case c.Profile == Local:
		return Limits{MaxResults: 20_000}, nil
	case c.Profile == Hosted:
		return Limits{
			Latency: 40 * time.Millisecond, CallsPerSecond: 100, MaxBatch: 100,
			MaxResults: 10_000, MaxBlocks: 10_000, MaxAddresses: 1_000,
		}, nil
	}
	return Limits{}, fmt.Errorf("unknown profile %q: use %s or %s", c.Profile, Local, Hosted)
}

func (l Limits) limiter() *rate.Limiter {
	if l.CallsPerSecond == 0 {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(rate.Limit(l.CallsPerSecond), l.CallsPerSecond)
}

func exceeds[T int | uint64](n, limit T) bool { return limit > 0 && n > limit }
