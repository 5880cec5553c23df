package devchaintest

import (
	"io"
	"net/http"
)

// An HTTPInterceptor answers a request itself, or calls next to let it through.
type HTTPInterceptor func(w http.ResponseWriter, r *http.Request, next func())

// InterceptHTTP applies f to every request from now on, WebSocket handshakes
// included. It may run concurrently. Nil removes it.
func (c *Chain) InterceptHTTP(f HTTPInterceptor) { c.onRequest.Store(&f) }

// Fail answers every request with status and body.
func Fail(status int, body string) HTTPInterceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ func()) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body) // the client may have left
	}
}

// Hang answers nothing, until the client gives up or the test ends.
func Hang(_ http.ResponseWriter, r *http.Request, _ func()) {
	_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice a client leaving
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// Drop closes the connection without an answer.
func Drop(http.ResponseWriter, *http.Request, func()) { panic(http.ErrAbortHandler) }

func (c *Chain) serveRequest(w http.ResponseWriter, r *http.Request) {
	if intercept := *c.onRequest.Load(); intercept != nil {
		intercept(w, r, func() { c.serveCalls(w, r) })
		return
	}
	c.serveCalls(w, r)
}
