package feed

import (
	"context"
	"sync"
	"time"

	"sluice/internal/pause"
	"sluice/internal/store"
)

// A watcher tells when the database may have more to give. It asks, since a
// notification would pass neither a pooler nor replication.
type watcher struct {
	mu      sync.Mutex
	changed chan struct{}
}

// next returns a channel that closes after any later change. Take it before reading.
func (w *watcher) next() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.changed
}

func (w *watcher) announce() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// watch runs until ctx ends. That the database begins or ceases to fail is a
// change too: readers find out the cause for themselves.
func (w *watcher) watch(ctx context.Context, db *store.Store, interval time.Duration) {
	for last := "unknown"; ctx.Err() == nil; {
		revision, err := db.Revision(ctx)
		if revision != last {
			last = revision
			w.announce()
		}
		if err != nil {
			pause.For(ctx, retryInterval)
		}
		pause.For(ctx, interval)
	}
}
