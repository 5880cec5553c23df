// Package rpc reads one chain through any number of JSON-RPC endpoints.
//
// An answer is whole and has passed the checks that cost nothing, or it is an
// error: a failure is never mistaken for "nothing there". Each endpoint's
// limits are learned from its refusals, and failures are retried for a bounded
// time. No key from a URL or a header reaches an error, a log or a metric.
package rpc

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/convert"
)

// What a caller can do about a failure. Any other error means "come back later".
var (
	// ErrUnavailable is a block that is not there yet, or no longer: read the head again.
	ErrUnavailable = errors.New("not available")
	// ErrOtherBranch is an answer from another branch than the one asked about.
	ErrOtherBranch = errors.New("answered from another branch")
	// ErrUnsupported is a method, tag or kind of filter that no endpoint has.
	ErrUnsupported = errors.New("not supported")
	// ErrWrongChain is an endpoint whose chain id is not the configured one.
	ErrWrongChain = errors.New("wrong chain")
	// ErrPruned is history that no endpoint keeps.
	ErrPruned = errors.New("history is pruned")
	// ErrRefused is a key or a plan that does not allow the request.
	ErrRefused = errors.New("access refused")

	errNullRound = errors.New("the chain is unsupported")
)

// Stops reports whether a person must fix err, whose message then names the remedy.
func Stops(err error) bool {
	return errors.Is(err, ErrWrongChain) || errors.Is(err, ErrPruned) ||
		errors.Is(err, ErrRefused) || errors.Is(err, errNullRound)
}

// Client reads one chain. It is safe for concurrent use.
type Client struct {
	id        int64
	log       *slog.Logger
	endpoints []*endpoint
	seenTags  sync.Map // of chain.Tag: those that some endpoint has served

	multicall atomic.Pointer[bool] // whether the chain has Multicall3; nil until known
}

// New returns a client for c without contacting it. metrics may be nil, or
// shared with the clients of other chains.
func New(c config.Chain, log *slog.Logger, metrics prometheus.Registerer) *Client {
	client := &Client{id: c.ID, log: log}
	meters := newMeters(c.Name, metrics)
	repeats := map[string]int{}
	for _, e := range c.Endpoints {
		name := label(e.URL)
		if repeats[name]++; repeats[name] > 1 {
			name = fmt.Sprintf("%s#%d", name, repeats[name])
		}
		client.endpoints = append(client.endpoints, newEndpoint(name, e, meters))
	}
	return client
}

// Close drops the idle connections. Calls in flight end with their contexts.
func (c *Client) Close() {
	for _, e := range c.endpoints {
		e.transport.closeIdle()
	}
}

// Endpoints names the endpoints, without their secrets.
func (c *Client) Endpoints() []string {
	return convert.Each(c.endpoints, func(e *endpoint) string { return e.name })
}

// DigestEndpoint identifies an endpoint by its URL. The digest is too short to recover
// a key from, and leaves out the password.
func DigestEndpoint(e config.Endpoint) string {
	u, _ := url.Parse(e.URL) // The config has validated it.
	digest := sha256.Sum256([]byte(u.Host + u.RequestURI()))
	return hex.EncodeToString(digest[:3])
}

// SetDistrusted makes the named endpoints the last choice for every call.
func (c *Client) SetDistrusted(names []string) {
	for _, e := range c.endpoints {
		e.update(func(s *standing) { s.isDistrusted = slices.Contains(names, e.name) })
	}
}

// Probe is what one try at an endpoint showed.
type Probe struct {
	Endpoint string
	Head     int64
	Latency  time.Duration
	Err      error
}

const probeTimeout = 10 * time.Second

// Probe tries each endpoint once, in parallel.
func (c *Client) Probe(ctx context.Context) []Probe {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	probes := make([]Probe, len(c.endpoints))
	var wg sync.WaitGroup
	for i, e := range c.endpoints {
		wg.Go(func() { probes[i] = c.probe(ctx, e) })
	}
	wg.Wait()
	return probes
}

// probe sends no batch, so that it needs to know nothing of the endpoint.
func (c *Client) probe(ctx context.Context, e *endpoint) Probe {
	p, t, began := Probe{Endpoint: e.name}, &try{endpoint: e, urgent: true}, time.Now()
	failure := t.sendGuarded(ctx, c.chainGuard(), nil)
	p.Latency = time.Since(began)
	if failure == nil {
		head := exchange(ctx, t, nil, []ask[*chain.Header]{c.headerAt(chain.Latest)})[0]
		if failure = head.fault; failure == nil {
			p.Head = head.value.Number
		}
	}
	if failure != nil {
		p.Err = failure.kind.explain(fmt.Sprintf("%s: %s", e.name, failure.text))
	}
	return p
}

// Limits says how to size calls to Logs.
type Limits struct {
	Span     int64 // the most blocks worth asking for at once
	Logs     int   // the most logs worth expecting in one answer
	Requests int   // how many calls are worth having in flight
}

const (
	requestsPerEndpoint = 4
	latencyPerRequest   = 30 * time.Millisecond // each such wait on the wire is worth one more
	maxRequests         = 16
)

// Limits returns what has been learned so far of the most generous endpoint.
func (c *Client) Limits() (l Limits) {
	for _, e := range c.working() {
		l.Span = max(l.Span, e.span.get())
		l.Logs = max(l.Logs, 1, int(e.results.get()*9/10))
		l.Requests += requestsPerEndpoint + int(e.standing().roundTrip/latencyPerRequest)
	}
	l.Requests = min(l.Requests, maxRequests)
	return l
}

// working returns the endpoints that have not failed lately, or else all.
func (c *Client) working() (working []*endpoint) {
	for _, e := range c.endpoints {
		if s := e.standing(); s.served > 0 && !s.benched() && !s.impostor {
			working = append(working, e)
		}
	}
	if working == nil {
		return c.endpoints
	}
	return working
}

// highestHead is the highest block that a working endpoint last called its head.
func (c *Client) highestHead() (head int64) {
	for _, e := range c.working() {
		head = max(head, e.standing().head)
	}
	return head
}
