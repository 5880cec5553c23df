package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"math"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"sluice/internal/config"
)

const keyHeader = "X-API-Key"

// A key is kept as a digest, so that comparing takes the same time whatever was sent.
type key struct {
	digest [sha256.Size]byte
	bucket *rate.Limiter // nil: no limit
}

func newKeys(configured []config.APIKey) []key {
	keys := make([]key, len(configured))
	for i, k := range configured {
		keys[i] = key{sha256.Sum256([]byte(k.Secret)), newBucket(k.Limit)}
	}
	return keys
}

func newBucket(limit config.Limit) *rate.Limiter {
	if limit.Rate == 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(limit.Rate), limit.Burst)
}

// restrict lets through the requests that may have data.
func (s *server) restrict(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.admit(w.Header(), r); err != nil {
			s.fail(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) admit(answer http.Header, r *http.Request) error {
	if len(s.keys) == 0 {
		if s.rebound(r) {
			return refuse(http.StatusForbidden,
				"a server without keys does not answer to the host %.100q; add it to `api.hosts`, or set `api.keys`", hostOf(r))
		}
		return spend(answer, s.clients.bucket(r))
	}
	secret := secretOf(r)
	if k := s.findKey(secret); k != nil {
		answer.Set("Cache-Control", "private") // A shared cache does not know that X-API-Key is a credential.
		return spend(answer, k.bucket)
	}
	if err := spend(answer, s.clients.bucket(r)); err != nil {
		return err
	}
	if answer.Set("WWW-Authenticate", "Bearer"); secret == "" {
		return refuse(http.StatusUnauthorized, "this route needs a key; send it as `Authorization: Bearer KEY` or `%s: KEY`", keyHeader)
	}
	return refuse(http.StatusUnauthorized, "the key is not one of this server's; ask whoever runs it for one")
}

func secretOf(r *http.Request) string {
	if secret := r.Header.Get(keyHeader); secret != "" {
		return secret
	}
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return ""
}

func (s *server) findKey(secret string) (found *key) {
	digest := sha256.Sum256([]byte(secret))
	for i := range s.keys {
		if subtle.ConstantTimeCompare(digest[:], s.keys[i].digest[:]) == 1 {
			found = &s.keys[i]
		}
	}
	return found
}

// spend takes one request from a bucket. One that is refused takes nothing.
func spend(answer http.Header, bucket *rate.Limiter) error {
	if bucket == nil || bucket.Allow() {
		return nil
	}
	seconds := max(1, math.Ceil((1-bucket.TokensAt(time.Now()))/float64(bucket.Limit())))
	answer.Set("Retry-After", strconv.FormatFloat(seconds, 'f', 0, 64))
	return refuse(http.StatusTooManyRequests, "the limit is %g requests a second; try again in %.0f s", float64(bucket.Limit()), seconds)
}

func hostOf(r *http.Request) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
}

// rebound reports whether a request may come from a web page whose owner has pointed
// its name at this machine. A browser would then let the page read the answer.
func (s *server) rebound(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if len(s.Access.Hosts) == 0 && (local == nil || !local.IP.IsLoopback()) {
		return false
	}
	host := hostOf(r)
	if _, err := netip.ParseAddr(host); err == nil {
		return false
	}
	unownable := !strings.Contains(host, ".") || strings.HasSuffix(host, ".localhost") || strings.HasSuffix(host, ".internal")
	return !unownable && !slices.Contains(s.Access.Hosts, host)
}
