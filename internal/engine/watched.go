package engine

import "sync"

// watched is a value whose next change can be waited for.
type watched[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// watch returns the value, and a channel that closes when it is next set.
func (w *watched[T]) watch() (T, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.value, w.changed
}

func (w *watched[T]) get() T {
	value, _ := w.watch()
	return value
}

func (w *watched[T]) set(value T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.value = value; w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}
