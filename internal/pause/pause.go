// Package pause waits, but no longer than its context lasts.
package pause

import (
	"context"
	"time"
)

// For reports false if ctx ends first.
func For(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
