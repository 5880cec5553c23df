package devchain

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"sluice/internal/devchain/render"
)

// ServeHTTP answers JSON-RPC over HTTP and WebSocket.
func (n *Node) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		n.serveSocket(rw, r)
		return
	}
	if r.Method != http.MethodPost {
		return // geth also answers a plain GET with an empty 200, for health checks
	}
	body, err := io.ReadAll(http.MaxBytesReader(rw, r.Body, maxRequestBytes))
	if err != nil {
		http.Error(rw, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	m, err := parseMessage(body)
	if m.metered() > 0 {
		n.stats.update(func(c *Stats) { c.HTTPRequests++ })
	}
	rw.Header().Set("Content-Type", "application/json")

	x := n.begin(r.Context(), m)
	switch {
	case err != nil:
	case r.Context().Err() != nil:
		return
	case x.injects(DropSocket):
		panic(http.ErrAbortHandler)
	case x.injects(HTTP500):
		http.Error(rw, "Internal Server Error", http.StatusInternalServerError)
		return
	case x.injects(HTTP429):
		err = errRateLimited
	default:
		err = x.admit()
	}

	switch {
	case err != nil:
		x.sendError(rw, err)
	case x.injects(TruncatedBody):
		x.sendTruncated(rw)
	default:
		x.send(rw, http.StatusOK, x.answer)
	}
}

// send gives a small body a Content-Length, and sends a large one in chunks.
func (x *exchange) send(rw http.ResponseWriter, status int, body result) {
	w := render.NewWriter(rw, x.timestamps())
	defer x.close(w)
	if body(w); !w.Streaming() {
		rw.Header().Set("Content-Length", strconv.Itoa(w.Len()))
		rw.WriteHeader(status)
	}
}

func (x *exchange) sendError(rw http.ResponseWriter, err error) {
	status := http.StatusOK
	if errors.Is(err, errRateLimited) {
		status = http.StatusTooManyRequests
		rw.Header().Set("Retry-After", "1")
		x.stats.update(func(c *Stats) { c.HTTP429++ })
	}
	x.send(rw, status, func(w *render.Writer) { writeResponse(w, x.id(), nil, err) })
}

// sendTruncated cuts the body short: half the time the connection breaks, and
// half the time the HTTP response is sound and only its JSON is not.
func (x *exchange) sendTruncated(rw http.ResponseWriter) {
	var whole bytes.Buffer
	w := render.NewWriter(&whole, x.timestamps())
	x.answer(w)
	w.Close()
	part := whole.Bytes()[:1+x.faults.intN(whole.Len()-1)]

	declared := len(part)
	if x.faults.intN(2) == 0 {
		declared = whole.Len() // net/http closes a connection that sent too little
	}
	rw.Header().Set("Content-Length", strconv.Itoa(declared))
	sent, _ := rw.Write(part)
	x.stats.update(func(c *Stats) { c.BytesSent += sent })
}
