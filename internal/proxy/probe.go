package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"sluice/internal/pause"
	"sluice/internal/query"
	"sluice/internal/store"
)

const (
	probeInterval = 500 * time.Millisecond
	probeTimeout  = 2 * time.Second
	maxProbeBytes = 4 << 20

	// A node's database is looked for again after one of these, and whenever the node has been away.
	identifiedFor   = time.Minute
	unidentifiedFor = 5 * time.Second
)

// Survey asks every node for its status once.
func (p *Proxy) Survey(ctx context.Context) { p.check(ctx, p.fleet.nodes...) }

// Watch keeps asking until ctx ends. A node that hangs holds up no other.
func (p *Proxy) Watch(ctx context.Context) {
	var group sync.WaitGroup
	for _, n := range p.fleet.nodes {
		group.Go(func() {
			for pause.For(ctx, probeInterval) {
				p.check(ctx, n)
			}
		})
	}
	group.Wait()
}

// A finding is what one probe has learnt.
type finding struct {
	status   store.Status
	database string
	err      error
}

func (p *Proxy) check(ctx context.Context, nodes ...*node) {
	findings := make([]finding, len(nodes))
	var group sync.WaitGroup
	for i, n := range nodes {
		group.Go(func() { findings[i] = p.probe(ctx, n) })
	}
	if group.Wait(); ctx.Err() != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for i, n := range nodes {
		if found := findings[i]; found.err != nil {
			n.failure = found.err.Error()
		} else {
			n.database = cmp.Or(found.database, n.database)
			n.observe(found.status, now)
		}
	}
	p.review(now)
}

// review judges the nodes, and acts on the verdicts.
func (p *Proxy) review(now time.Time) {
	before := make([]state, len(p.fleet.nodes))
	for i, n := range p.fleet.nodes {
		before[i] = n.state
	}
	p.fleet.judge(now)
	for i, n := range p.fleet.nodes {
		n.answering.set(n.failure == "")
		n.inUse.set(n.usable)
		n.present.set(now.Sub(n.heard) < forgetAfter)
		p.metrics.describe(n)
		switch n.state {
		case before[i]:
		case serving:
			p.log.Info("a node is in service", "node", n.number, "host", n.url.Host)
		default:
			p.log.Warn("a node is out of service", "node", n.number, "host", n.url.Host, "state", n.state, "cause", n.reason)
		}
	}
}

// probe runs for one node at a time, so it owns n.identify.
func (p *Proxy) probe(ctx context.Context, n *node) (found finding) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if found.err = p.get(ctx, n, "/v1/status", &found.status); found.err == nil && found.status.Chains == nil {
		found.err = errNoSluice
	}
	switch {
	case found.err != nil || !found.status.Ready():
		n.identify = time.Time{}
	case time.Now().After(n.identify):
		n.identify = time.Now().Add(unidentifiedFor)
		if found.database = p.findDatabase(ctx, n, found.status.Tables); found.database != "" {
			n.identify = time.Now().Add(identifiedFor)
		}
	}
	return found
}

// findDatabase has the node issue a cursor. An ascending page always has one,
// and any other does if the table has two rows.
func (p *Proxy) findDatabase(ctx context.Context, n *node, tables []store.TableStatus) string {
	for _, parameters := range []string{"?limit=1&order=block_number", "?limit=1"} {
		for _, t := range tables {
			var page struct {
				Cursor string `json:"next_cursor"`
			}
			if p.get(ctx, n, "/v1/tables/"+url.PathEscape(t.Name)+parameters, &page) == nil && page.Cursor != "" {
				return query.Issuer([]byte(page.Cursor))
			}
		}
	}
	return ""
}

var errNoSluice = errors.New("its answer is not a sluice status; check its URL")

// get asks with the proxy's own key. Its errors repeat nothing that the node
// sent, since that could be the key.
func (p *Proxy) get(ctx context.Context, n *node, path string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.String()+path, nil)
	if err != nil {
		return err
	}
	if n.key != "" {
		request.Header.Set("Authorization", "Bearer "+n.key)
	}
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return explain(ctx, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxProbeBytes))
	switch code := response.StatusCode; {
	case err != nil:
		return explain(ctx, err)
	case code == http.StatusUnauthorized:
		return errors.New("it wants a key that the proxy lacks; put one of its `api.keys` in $SLUICE_PROXY_KEY")
	case code == http.StatusForbidden:
		return errors.New("it refuses the proxy; add the host in its URL to its `api.hosts`")
	case code != http.StatusOK:
		return fmt.Errorf("it answers %d %s when asked for its status", code, http.StatusText(code))
	case json.Unmarshal(body, answer) != nil:
		return errNoSluice
	}
	return nil
}

func explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("it gave no status within %s", probeTimeout)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("it cannot be reached: %w", failure.Err)
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("its certificate is not valid: %w", failure.Err)
	}
	return errors.New("it gave no HTTP answer; check its URL's scheme and port")
}
