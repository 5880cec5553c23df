package rpc

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"sluice/internal/chain"
	"sluice/internal/config"
)

var overrideParameter = regexp.MustCompile(`,\{"0x0{40}":\{"code":"\w+"\}\}`)

func TestBatchedCallsEqualPlainCalls(t *testing.T) {
	node, callee := startMulticallNode(t)
	calls := []Call{{To: chain.Address{}, Data: []byte{1}}}
	for _, name := range []string{"getCounter", "increment", "increment", "getCounter", "getSender", "callZeroAddress"} {
		calls = append(calls, Call{To: callee.Address, Data: must(callee.ABI.Pack(name))})
	}
	expected := make([]hexutil.Bytes, len(calls))
	for i, call := range calls {
		node.Call(&expected[i], ethCall, json.RawMessage(messageOf(call)), "latest")
	}

	for name, tc := range map[string]struct {
		override     string // what the node receives in place of the parameter
		maxCallCount int
	}{
		"overrides are applied":  {"$0", 1},
		"overrides are ignored":  {"", len(calls)},
		"overrides are rejected": {",1", len(calls)},
	} {
		t.Run(name, func(t *testing.T) {
			var callCount atomic.Int64
			proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(node.URL)))
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body := overrideParameter.ReplaceAll(must(io.ReadAll(r.Body)), []byte(tc.override))
				callCount.Add(int64(bytes.Count(body, []byte(ethCall))))
				r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
				proxy.ServeHTTP(w, r)
			}))
			defer server.Close()
			c := dial(t, config.Endpoint{URL: server.URL})
			head := must(c.Head(t.Context(), chain.Latest)).Ref()
			for range 2 { // The first round learns what the node supports.
				c.endpoints[0].slowest[ethCall] = requestTimeout // A hedge would change callCount.
				callCount.Store(0)
				for i, result := range must(c.Calls(t.Context(), head, calls)) {
					if result == nil || !bytes.Equal(result, expected[i]) {
						t.Errorf("call %d returned %x; expected %s", i, result, expected[i])
					}
				}
			}
			if count := callCount.Load(); count > int64(tc.maxCallCount) {
				t.Errorf("sent %d calls; expected at most %d", count, tc.maxCallCount)
			}
		})
	}
}
