package rpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/devchain"
	"sluice/internal/sharedtest"
)

type providerError struct {
	Provider  string
	Status    int `json:"http_status"`
	Code      *int
	Message   string
	Data      json.RawMessage
	Meaning   string
	Suggested []int64 `json:"suggested_range"`
	MaxRange  int64   `json:"max_range"`
}

func (p providerError) body() string {
	if p.Code == nil {
		return p.Message
	}
	return string(must(json.Marshal(answer{Error: map[string]any{"code": p.Code, "message": p.Message, "data": p.Data}})))
}

func TestRecordedErrorsLeadToTheRightAction(t *testing.T) {
	for line := range bytes.Lines(must(os.ReadFile(sharedtest.Path(t, "provider-errors.jsonl")))) {
		var p providerError
		must(0, json.Unmarshal(line, &p))
		bubble(t, p.Provider+" "+p.Meaning, p.leadsToTheRightAction)
	}
}

func TestErrorsLeadToTheRightAction(t *testing.T) {
	for _, p := range []providerError{
		{Status: 400, Code: new(-1), Message: "Your plan allows a range of at most 2,500 blocks", Meaning: "range_too_wide", MaxRange: 2500},
		{Status: 200, Code: new(-1), Message: "bad params", Data: []byte(`"more than 500 logs; try [0x10, 0x1f]"`), Meaning: "too_many_results", Suggested: []int64{16, 31}},
		{Status: 500, Code: new(-1), Message: "batches of that size are not allowed", Meaning: "batch_too_large"},
		{Status: 429, Message: "<html>slow down</html>", Meaning: "rate_limited"},
		{Status: 502, Message: "<html>an API key may be out of range</html>", Meaning: "transient"},
		{Status: 401, Message: "who are you?", Meaning: "auth"},
		{Status: 200, Code: new(4444), Message: "gone", Meaning: "pruned"},
		{Status: 200, Code: new(-1), Message: "that block was not found", Meaning: "not_yet_available"},
		{Status: 200, Code: new(-1), Message: "method trace_block not found", Meaning: "unsupported_method"},
	} {
		bubble(t, p.Meaning, p.leadsToTheRightAction)
	}
}

func (p providerError) leadsToTheRightAction(t *testing.T) {
	node := busyNode(devchain.Limits{}, 12, 1)
	serve := func(when func([]request, bool) bool) *Client {
		return connect(refusing(node, p.Status, p.body(), when))
	}
	f := (&reply{status: p.Status, scrubber: connect(node).endpoints[0].scrubber}).faultOf(p.body())
	if p.MaxRange > 0 && f.limit != p.MaxRange || p.Suggested != nil && f.fits != p.Suggested[1]-p.Suggested[0]+1 {
		t.Errorf("%q states %d and suggests %d blocks", p.Message, f.limit, f.fits)
	}

	began := time.Now()
	switch p.Meaning {
	case "range_too_wide", "too_many_results":
		c := serve(func(calls []request, _ bool) bool { n, _ := calls[len(calls)-1].query(); return n > 3 })
		expectLogs(t, backfill(t, c, node, everything, 12, 0), node, 1, 12)
		if pinned := c.Limits().Span <= 3; time.Since(began) > 0 || pinned != (p.Meaning == "range_too_wide") {
			t.Errorf("%q: waited %s and learned %+v", p.Message, time.Since(began), c.Limits())
		}
	case "batch_too_large":
		expectHeaders(t, serve(func(calls []request, _ bool) bool { return len(calls) > 3 }), node)
		if time.Since(began) > 0 {
			t.Errorf("%q made it wait", p.Message)
		}
	case "rate_limited", "transient":
		var requests atomic.Int32
		c := serve(func([]request, bool) bool { return requests.Add(1) == 1 })
		got, err := c.Logs(t.Context(), wholeChain(node, everything))
		if strings.Contains(p.Message, "10m0s") { // Too long to wait for in silence.
			if err == nil || Stops(err) || requests.Load() > 1 {
				t.Fatalf("after %d requests: %v", requests.Load(), err)
			}
			time.Sleep(10 * time.Minute)
			got, err = c.Logs(t.Context(), wholeChain(node, everything))
		}
		paused := time.Since(began) >= time.Second
		if err != nil || len(got.Logs) != 12 || paused != (p.Meaning == "rate_limited") {
			t.Errorf("%q: %d logs after %s, %v", p.Message, len(got.Logs), time.Since(began), err)
		}
	default:
		want := map[string]error{"auth": ErrRefused, "pruned": ErrPruned, "not_yet_available": ErrUnavailable, "unsupported_method": ErrUnsupported}[p.Meaning]
		c := serve(always)
		if p.Status == http.StatusOK {
			c = connect(editing(node, func(q request, a *answer) {
				if q.Method == getLogs {
					a.fail(*p.Code, p.Message)
				}
			}))
		}
		c.endpoints[0].batch.accept(2) // It is known to take batches, as after a first View.
		if _, err := c.Logs(t.Context(), wholeChain(node, everything)); want == nil || !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", p.Message, err, want)
		}
	}
}

func (r *reply) faultOf(body string) *fault {
	r.calls = []*call{{}}
	r.parse([]byte(body))
	return r.calls[0].fault
}

func TestRetryAfter(t *testing.T) {
	for name, header := range map[string]func() string{
		"seconds": func() string { return "7" },
		"a date":  func() string { return time.Now().Add(7 * time.Second).UTC().Format(http.TimeFormat) },
	} {
		bubble(t, name, func(t *testing.T) {
			node, began := newNode(devchain.Limits{}, 3), time.Now()
			expectHeaders(t, connect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch waited := time.Since(began); {
				case waited == 0:
					w.Header().Set("Retry-After", header())
					w.WriteHeader(http.StatusServiceUnavailable)
				case waited != 7*time.Second:
					panic(fmt.Sprint("asked again after ", waited))
				default:
					node.ServeHTTP(w, r)
				}
			})), node)
		})
	}
}
