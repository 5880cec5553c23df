// Package spare keeps large slices for their next use.
//
// A backfill collects garbage many times a second, and each time would empty a
// sync.Pool. Fresh slices would then be most of its garbage, and of its page faults.
package spare

// Slices is a bounded set of slices that are not in use.
type Slices[T any] struct {
	free           chan []T
	least, longest int
}

// New returns a set of up to n slices, each with room for least to longest elements.
func New[T any](n, least, longest int) *Slices[T] {
	return &Slices[T]{make(chan []T, n), least, longest}
}

// Take returns an empty slice, with whatever room it has, or nil.
func (s *Slices[T]) Take() []T {
	select {
	case slice := <-s.free:
		return slice[:0]
	default:
		return nil
	}
}

// Give offers a slice that nothing refers to any more.
func (s *Slices[T]) Give(slice []T) {
	if s.least <= cap(slice) && cap(slice) <= s.longest {
		select {
		case s.free <- slice:
		default:
		}
	}
}
