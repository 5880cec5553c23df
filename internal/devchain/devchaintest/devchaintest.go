// Package devchaintest serves a devchain for the length of a test, and lets the
// test stand between the node and its client to play an odd provider.
package devchaintest

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/internal/devchain"
)

// Chain is a node on a free local port.
type Chain struct {
	*devchain.Node
	URL   string // http://…
	WSURL string // the same port, as ws://…

	onRequest atomic.Pointer[HTTPInterceptor]
	onCall    atomic.Pointer[Interceptor]
}

// Start serves the chain of config until the test ends.
func Start(t testing.TB, config devchain.Config) *Chain {
	t.Helper()
	node, err := devchain.New(config)
	if err != nil {
		t.Fatalf("start devchain: %v", err)
	}
	c := &Chain{Node: node}
	c.Intercept(nil)
	c.InterceptHTTP(nil)

	// Ending this context frees hung requests and sockets, but only after the
	// cleanups of whatever the test starts later, which may still need the node.
	ctx, release := context.WithCancel(context.WithoutCancel(t.Context()))
	server := httptest.NewUnstartedServer(http.HandlerFunc(c.serveRequest))
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Start()
	t.Cleanup(func() {
		release()
		server.Close()
	})
	c.URL, c.WSURL = server.URL, strings.Replace(server.URL, "http", "ws", 1)
	return c
}
