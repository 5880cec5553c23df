package rpc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math/big"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/devchain"
)

var (
	quiet      = slog.New(slog.DiscardHandler)
	everything = chain.Filters{{}}
	topic      = chain.Hash{0xee}
)

// bubble runs a subtest on a simulated clock.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func address(i int) chain.Address { return common.BigToAddress(big.NewInt(int64(i + 1))) }

func newNode(limits devchain.Limits, emptyBlocks uint64) *devchain.Node {
	return must(devchain.New(devchain.Config{Workload: devchain.Scripted, EmptyBlocks: emptyBlocks, Limits: limits}))
}

// busyNode has blocks of perBlock logs each, from that many addresses.
func busyNode(limits devchain.Limits, blocks, perBlock int) *devchain.Node {
	node := newNode(limits, 0)
	for b := range blocks {
		var logs []devchain.Log
		for i := range perBlock {
			logs = append(logs, devchain.Log{Address: address(i), Topics: []chain.Hash{topic}, Data: []byte{byte(b), byte(i)}})
		}
		must(node.Append(logs))
	}
	return node
}

func tip(node *devchain.Node) chain.Ref {
	return chain.Ref{Number: int64(node.Info().Head), Hash: node.Info().HeadHash}
}

func refOf(node *devchain.Node, number int64) chain.Ref {
	return chain.Ref{Number: number, Hash: node.Blocks(uint64(number), uint64(number))[0].Hash}
}

func wholeChain(node *devchain.Node, filters chain.Filters) Query {
	return Query{Filters: filters, Span: chain.Span{First: 1, Last: tip(node).Number}, Witness: tip(node)}
}

// inMemory serves requests without a socket, so that a simulated clock can run.
type inMemory struct{ http.Handler }

func (m inMemory) RoundTrip(r *http.Request) (resp *http.Response, err error) {
	defer func() {
		if p := recover(); p == http.ErrAbortHandler { //nolint:errorlint // It is compared as net/http does.
			resp, err = nil, io.ErrUnexpectedEOF
		} else if p != nil {
			panic(p)
		}
	}()
	w := httptest.NewRecorder()
	if m.ServeHTTP(w, r); r.Context().Err() != nil {
		return nil, r.Context().Err()
	}
	return w.Result(), nil
}

// connect returns a client of chain 1 whose endpoints are named a.test, b.test and so on.
func connect(servers ...http.Handler) *Client {
	cfg := config.Chain{Name: "test", ID: 1}
	for i := range servers {
		cfg.Endpoints = append(cfg.Endpoints, config.Endpoint{URL: fmt.Sprintf("http://%c.test", 'a'+i)})
	}
	c := New(cfg, quiet, nil)
	for i, server := range servers {
		c.endpoints[i].transport.(*webTransport).client.Transport = inMemory{server}
	}
	return c
}

func dial(t *testing.T, endpoints ...config.Endpoint) *Client {
	c := New(config.Chain{Name: "test", ID: 1, Endpoints: endpoints}, quiet, nil)
	t.Cleanup(c.Close)
	return c
}

type request struct {
	ID     json.RawMessage
	Method string
	Params []json.RawMessage
}

// query returns the number of blocks and of addresses that an eth_getLogs call names.
func (q request) query() (blocks, addresses int) {
	if q.Method != getLogs {
		return 0, 0
	}
	var f struct {
		FromBlock, ToBlock hexutil.Uint64
		Address            []string
	}
	must(0, json.Unmarshal(q.Params[0], &f))
	return int(f.ToBlock-f.FromBlock) + 1, len(f.Address)
}

// peek reads a request's calls and leaves its body to be read again.
func peek(r *http.Request) (calls []request, batch bool) {
	body := must(io.ReadAll(r.Body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	if batch = body[0] == '['; !batch {
		body = fmt.Appendf(nil, "[%s]", body)
	}
	must(0, json.Unmarshal(body, &calls))
	return calls, batch
}

// An answer is a JSON-RPC response. It is written with its id first, but its result after its error.
type answer struct {
	ID     json.RawMessage `json:"id"`
	Error  any             `json:"error,omitempty"`
	Result any             `json:"result"`
}

func (a *answer) fail(code int, message string) {
	a.Result, a.Error = nil, map[string]any{"code": code, "message": message}
}

// editing changes the node's answer to each call.
func editing(node http.Handler, edit func(request, *answer)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		calls, batch := peek(r)
		recorded := httptest.NewRecorder()
		node.ServeHTTP(recorded, r)
		body := recorded.Body.Bytes()
		if len(body) == 0 {
			return
		} else if body[0] != '[' {
			body = fmt.Appendf(nil, "[%s]", body)
		}
		var answers []answer
		must(0, json.Unmarshal(body, &answers))
		for i := range answers {
			edit(calls[i], &answers[i])
		}
		w.WriteHeader(recorded.Code)
		if batch && len(answers) == len(calls) {
			_ = json.NewEncoder(w).Encode(answers)
		} else {
			_ = json.NewEncoder(w).Encode(answers[0])
		}
	}
}

// editingLogs changes the answers to eth_getLogs.
func editingLogs(node http.Handler, edit func([]any) []any) http.HandlerFunc {
	return editing(node, func(q request, a *answer) {
		if logs, ok := a.Result.([]any); ok && q.Method == getLogs {
			a.Result = edit(logs)
		}
	})
}

func set(object any, key string, value any) { object.(map[string]any)[key] = value }

// refusing answers a whole request with status and body whenever when says so.
func refusing(node http.Handler, status int, body string, when func(calls []request, batch bool) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !when(peek(r)) {
			node.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func always([]request, bool) bool { return true }

func rpcError(code int, message string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, message)
}

func without(node http.Handler, method string) http.HandlerFunc {
	return editing(node, func(q request, a *answer) {
		if q.Method == method {
			a.fail(-32601, "no such thing")
		}
	})
}

var hang = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })

// backfill reads the whole chain as the engine would, in steps of at most the
// given span, coming back up to patience times.
func backfill(t *testing.T, c *Client, node *devchain.Node, filters chain.Filters, step int64, patience int) (logs []chain.Log) {
	t.Helper()
	for q := wholeChain(node, filters); !q.Span.Empty(); {
		part := q
		part.Span = q.Span.Take(min(step, c.Limits().Span))
		got, err := c.Logs(t.Context(), part)
		if err != nil {
			if patience--; patience < 0 || Stops(err) {
				t.Fatalf("%s: %v", part.Span, err)
			}
			continue
		}
		if got.Span.First != q.Span.First || got.Span.Empty() || got.Span.Last > part.Span.Last {
			t.Fatalf("%s is no prefix of %s", got.Span, part.Span)
		}
		logs, q.Span = append(logs, got.Logs...), q.Span.After(got.Span.Last)
	}
	return logs
}

// expectLogs compares logs with the node's own record of the span.
func expectLogs(t *testing.T, got []chain.Log, node *devchain.Node, first, last int64) {
	t.Helper()
	var want []chain.Log
	for _, l := range node.Logs(uint64(first), uint64(last)) {
		w := chain.Log{
			Data: l.Data, BlockNumber: int64(l.BlockNumber), Index: int64(l.Index), TxIndex: int64(l.TxIndex), Time: int64(l.BlockTimestamp),
			BlockHash: l.BlockHash, TxHash: l.TxHash, Address: l.Address, TopicCount: uint8(len(l.Topics)),
		}
		copy(w.Topics[:], l.Topics)
		want = append(want, w)
	}
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("got %d logs, want %d", len(got), len(want))
	}
	for i := range want {
		if fmt.Sprint(got[i]) != fmt.Sprint(want[i]) {
			t.Fatalf("log %d (-want +got):\n%s", i, cmp.Diff(want[i], got[i], cmpopts.EquateEmpty()))
		}
	}
}

func expectHeaders(t *testing.T, c *Client, node *devchain.Node) {
	t.Helper()
	headers, err := c.Headers(t.Context(), wholeChain(node, nil).Span.Numbers())
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range node.Blocks(1, node.Info().Head) {
		if headers[i].Hash != want.Hash {
			t.Fatalf("block %d is %s, want %s", want.Number, headers[i].Hash, want.Hash)
		}
	}
}
