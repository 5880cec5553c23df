package api

import (
	"net/http"
	"net/netip"
	"sync"

	"golang.org/x/sync/semaphore"
)

// shares keeps one client from having all of something that lasts.
type shares struct {
	of   string // its key under `api`
	most int    // for one client; zero for no limit

	mu   sync.Mutex
	held map[holder]int
}

// A holder is a key, or an address where there are no keys.
type holder struct {
	key     *key
	address netip.Addr
}

func newShares(of string, total int) *shares {
	return &shares{of: of, most: (total + 1) / 2, held: map[holder]int{}}
}

// add reports whether h's count has changed, which it does not past its share.
func (s *shares) add(h holder, change int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[h]+change > s.most {
		return false
	}
	if s.held[h] += change; s.held[h] == 0 {
		delete(s.held, h)
	}
	return true
}

// ration refuses a request while its client has its share under way. A client on
// loopback without a key has no limit: it is the operator, or a proxy that hides many.
func (s *server) ration(all *shares, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := holder{key: s.findKey(secretOf(r))}
		if h.key == nil {
			h.address = s.clients.identity(r)
		}
		if all.most > 0 && !h.address.IsLoopback() {
			if !all.add(h, 1) {
				w.Header().Set("Retry-After", "1")
				s.fail(w, r, refuse(http.StatusTooManyRequests,
					"one client may have half of `api.%s` under way, which is %d; wait for one of yours to end", all.of, all.most))
				return
			}
			defer all.add(h, -1)
		}
		next.ServeHTTP(w, r)
	})
}

// capStreams refuses a stream while as many are open as there may be.
func (s *server) capStreams(next http.Handler) http.Handler {
	if s.Access.Streams == 0 {
		return next
	}
	open, rationed := semaphore.NewWeighted(int64(s.Access.Streams)), s.ration(s.streamShares, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !open.TryAcquire(1) {
			s.fail(w, r, refuse(http.StatusServiceUnavailable, "as many streams are open as `api.streams` allows; try again later"))
			return
		}
		defer open.Release(1)
		rationed.ServeHTTP(w, r)
	})
}
