package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"sluice/internal/store"
)

// A Node is where an instance is, and the key with which the proxy asks for its status.
type Node struct {
	url *url.URL
	key string
}

// ParseNode reads http(s)://[KEY@]host[:port][/path]. A URL without a key takes
// usualKey. An error does not repeat the text.
func ParseNode(text, usualKey string) (Node, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery+u.Fragment != "" || strings.Contains(u.Path, "@") {
		return Node{}, errors.New("is not a URL such as http://10.0.0.1:8080 or https://KEY@node.example.com, with any / in the key written %2F")
	}
	password, _ := u.User.Password()
	key := cmp.Or(password, u.User.Username(), strings.TrimSpace(usualKey))
	return Node{&url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: strings.TrimRight(u.Path, "/")}, key}, nil
}

// String gives the URL without its key.
func (n Node) String() string { return n.url.String() }

// aim addresses a request to the node. A node at a domain name may share its
// address with other sites, so it is asked by that name. Any other sees the host
// that the client asked for, and can refuse one that is not its own.
func (n Node) aim(r *http.Request) {
	asked, name := r.Host, n.url.Hostname()
	(&httputil.ProxyRequest{Out: r}).SetURL(n.url)
	if _, err := netip.ParseAddr(name); err == nil || !strings.Contains(name, ".") {
		r.Host = asked
	}
}

// A node is a Node and what is known of it.
type node struct {
	Node
	number string       // from 1, in the order given; clients are told no more
	busy   atomic.Int64 // requests that wait for its answer

	heard    time.Time // when it last gave its status
	failure  string    // why it has not since, if it has been asked
	status   store.Status
	ready    time.Time // when it was last seen to be; zero once it has lost ground
	trails   map[int64]*trail
	database string    // the id in its cursors, once one has been seen
	identify time.Time // when to look for that again

	verdict
	// These end with the first failed probe, with a verdict that it is not
	// usable, and once it has been silent for forgetAfter.
	answering, inUse, present term
}

func newFleet(nodes []Node, maxLag time.Duration) fleet {
	f := fleet{maxLag: maxLag}
	for i, n := range nodes {
		f.nodes = append(f.nodes, &node{Node: n, number: strconv.Itoa(i + 1)})
	}
	return f
}

// source is the same for nodes that serve one database, since they are one witness.
func (n *node) source() string { return cmp.Or(n.database, n.number) }

// observe takes in a node's status.
func (n *node) observe(status store.Status, now time.Time) {
	ready := len(status.Tables) > 0 && status.Ready()
	trails := make(map[int64]*trail, len(status.Chains))
	for _, c := range status.Chains {
		t := cmp.Or(n.trails[c.ID], &trail{})
		if len(t.steps) == 0 || c.Indexed < t.block() {
			n.ready = time.Time{}
		}
		t.observe(c.Indexed, ready, now)
		t.troubled = c.Problem != ""
		trails[c.ID] = t
	}
	if ready {
		n.ready = now
	}
	n.heard, n.failure, n.status, n.trails = now, "", status, trails
}

// A term is a context that lasts while a condition holds, and is made anew when it holds again.
type term struct {
	ctx context.Context
	end context.CancelFunc
}

func (t *term) set(holds bool) {
	if t.ctx == nil || holds && t.ctx.Err() != nil {
		t.ctx, t.end = context.WithCancel(context.Background())
	}
	if !holds {
		t.end()
	}
}
