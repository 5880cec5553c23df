package devchain

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sluice/internal/devchain/render"
)

const maxRequestBytes = 64 << 20

// A call is one JSON-RPC request object.
type call struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params params          `json:"params"`
}

func (c *call) isControl() bool { return strings.HasPrefix(c.Method, "rig_") }

// A message is one HTTP request body or WebSocket message.
type message struct {
	calls []call
	batch bool
}

func parseMessage(data []byte) (m message, err error) {
	if m.batch = bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")); m.batch {
		err = json.Unmarshal(data, &m.calls)
	} else {
		m.calls = make([]call, 1)
		err = json.Unmarshal(data, &m.calls[0])
	}
	switch {
	case errors.As(err, new(*json.SyntaxError)):
		return message{}, &rpcError{Code: -32700, Message: "parse error"}
	case err != nil:
		return message{}, errInvalidRequest
	case len(m.calls) == 0:
		return message{}, &rpcError{Code: -32600, Message: "empty batch"}
	}
	return m, nil
}

// metered counts the calls that limits, faults and statistics apply to.
func (m message) metered() (n int) {
	for i := range m.calls {
		if !m.calls[i].isControl() {
			n++
		}
	}
	return n
}

// id is what an error about the whole message is addressed to.
func (m message) id() json.RawMessage {
	if m.batch || len(m.calls) == 0 {
		return nil
	}
	return m.calls[0].ID
}

type params []json.RawMessage

// into decodes positional parameters, of which the first few are required.
func (p params) into(required int, targets ...any) error {
	if len(p) < required {
		return invalidParams("missing value for required argument %d", len(p))
	}
	if len(p) > len(targets) {
		return invalidParams("too many arguments, want at most %d", len(targets))
	}
	for i, raw := range p {
		if err := json.Unmarshal(raw, targets[i]); err != nil {
			return invalidParams("invalid argument %d: %v", i, err)
		}
	}
	return nil
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data,omitempty"`
}

func (e *rpcError) Error() string { return e.Message }

var errInvalidRequest = &rpcError{Code: -32600, Message: "invalid request"}

func invalidParams(format string, args ...any) error {
	return &rpcError{Code: -32602, Message: fmt.Sprintf(format, args...)}
}

// A result writes a method's answer. It runs after the chain's lock is released,
// so a slow client never holds up a reorg.
type result func(*render.Writer)

func null(w *render.Writer) { w.Text("null") }

// value is the result for answers too small or rare to need a renderer.
func value(v any) (result, error) {
	data, err := json.Marshal(v)
	return func(w *render.Writer) { w.Bytes(data) }, err
}

func writeResponse(w *render.Writer, id json.RawMessage, answer result, err error) {
	w.Text(`{"jsonrpc":"2.0","id":`)
	if w.Bytes(id); len(id) == 0 {
		null(w)
	}
	if err == nil {
		w.Text(`,"result":`)
	} else {
		e := &rpcError{Code: -32000, Message: err.Error()}
		errors.As(err, &e)
		answer, _ = value(e) // errors hold only plain data
		w.Text(`,"error":`)
	}
	answer(w)
	w.Text("}")
}
