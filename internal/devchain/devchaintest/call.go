package devchaintest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
)

// Call is one JSON-RPC call.
type Call struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params,omitempty"`
}

// Reply is a result or an error. The zero Reply is the result null.
type Reply struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  *Error          `json:"error,omitempty"`
}

// Error is a JSON-RPC error object.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

// An Interceptor replies to a call; next gives the node's own reply.
type Interceptor func(call Call, next func() Reply) Reply

// Intercept applies f to every call over HTTP from now on, in batches too. It
// may run concurrently. Nil removes it.
//
// Each use of next reaches the node as a request of its own, so while f is set
// the node's latency, rate and faults apply by the call, and no batch limit does.
func (c *Chain) Intercept(f Interceptor) { c.onCall.Store(&f) }

// Ask returns the node's own reply to any call, so that an Interceptor can
// answer a question other than the one put.
func (c *Chain) Ask(call Call) Reply { return c.ask(context.Background(), call) }

func (c *Chain) ask(ctx context.Context, call Call) (reply Reply) {
	body, err := json.Marshal(call)
	if err == nil {
		recorder := httptest.NewRecorder()
		c.ServeHTTP(recorder, httptest.NewRequestWithContext(ctx, http.MethodPost, "/", bytes.NewReader(body)))
		err = json.Unmarshal(recorder.Body.Bytes(), &reply)
	}
	if err != nil {
		return Reply{Error: &Error{Code: -32603, Message: err.Error()}}
	}
	return reply
}

type request struct {
	ID json.RawMessage `json:"id"`
	Call
}

type response struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Reply
}

func (c *Chain) serveCalls(w http.ResponseWriter, r *http.Request) {
	intercept := *c.onCall.Load()
	if intercept == nil || r.Method != http.MethodPost {
		c.ServeHTTP(w, r)
		return
	}
	requests, batch, err := readRequests(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	responses := make([]response, len(requests))
	for i, q := range requests {
		reply := intercept(q.Call, func() Reply { return c.ask(r.Context(), q.Call) })
		if reply.Error == nil && len(reply.Result) == 0 {
			reply.Result = json.RawMessage("null")
		}
		responses[i] = response{"2.0", q.ID, reply}
	}
	var answer any = responses
	if !batch {
		answer = responses[0]
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(answer); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func readRequests(r io.Reader) (requests []request, batch bool, err error) {
	var body json.RawMessage
	if err := json.NewDecoder(r).Decode(&body); err != nil {
		return nil, false, err
	}
	if batch = body[0] == '['; batch {
		err = json.Unmarshal(body, &requests)
	} else {
		requests = make([]request, 1)
		err = json.Unmarshal(body, &requests[0])
	}
	return requests, batch, err
}
