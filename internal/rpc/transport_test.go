package rpc

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/go-faster/jx"
	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/convert"
	"sluice/internal/devchain"
)

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func socketURL(url string) string { return strings.Replace(url, "http", "ws", 1) }

func TestASocketMayBeTheOnlyEndpoint(t *testing.T) {
	node := busyNode(devchain.Limits{MaxBatch: 10, MaxResults: 20}, 100, 2)
	must(0, node.SetFaults(map[devchain.Fault]float64{devchain.DropSocket: 0.1, devchain.ShuffleBatch: 0.5}))
	c := dial(t, config.Endpoint{URL: socketURL(serve(t, node))})
	expectHeaders(t, c, node)
	expectLogs(t, backfill(t, c, node, everything, 100, 0), node, 1, 100)
}

// TestAGzipBombIsCutOff also shows that compressed answers are asked for and read.
func TestAGzipBombIsCutOff(t *testing.T) {
	node := busyNode(devchain.Limits{}, 4, 2)
	c := dial(t, config.Endpoint{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept-Encoding") != "gzip" {
			t.Error("gzip is not accepted")
		}
		calls, _ := peek(r)
		w.Header().Set("Content-Encoding", "gzip")
		packed := must(gzip.NewWriterLevel(w, gzip.BestSpeed))
		defer packed.Close()
		if blocks, _ := calls[len(calls)-1].query(); blocks > 2 {
			for padding, err := bytes.Repeat([]byte(" "), 1<<20), error(nil); err == nil; {
				_, err = packed.Write(padding)
			}
			return
		}
		plain := httptest.NewRecorder()
		node.ServeHTTP(plain, r)
		_, _ = plain.Body.WriteTo(packed)
	}))})
	expectLogs(t, must(c.Logs(t.Context(), wholeChain(node, everything))).Logs, node, 1, 2)
}

func TestM2SecretsNeverShow(t *testing.T) {
	echo := func(r *http.Request) string {
		return fmt.Sprintf("\x1b[2J%s %s %s", r.RequestURI, r.Header, strings.Repeat("long ", 2000))
	}
	for name, server := range map[string]http.HandlerFunc{
		"drops the connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"echoes in a page":     func(w http.ResponseWriter, r *http.Request) { http.Error(w, echo(r), http.StatusNotFound) },
		"echoes in an error": func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprintf(w, `{"error":{"code":1,"message":"no PW1 here","data":%q}}`, echo(r)[4:])
		},
		"redirects": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/elsewhere" {
				t.Error("a redirect was followed")
			}
			http.Redirect(w, r, "/elsewhere?"+r.URL.RawQuery, http.StatusTemporaryRedirect)
		},
	} {
		for _, scheme := range []string{"http", "ws"} {
			t.Run(name+" over "+scheme, func(t *testing.T) {
				var out bytes.Buffer
				url := strings.Replace(serve(t, server), "http://", scheme+"://u:PW1@", 1) + "/v2/KEY2?apikey=KEY3"
				metrics := prometheus.NewRegistry()
				c := New(config.Chain{ID: 1, Endpoints: []config.Endpoint{{URL: url, Headers: map[string]string{"X-Key": "Bearer KEY4"}}}},
					slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug})), metrics)
				defer c.Close()
				ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
				defer cancel()
				_ = c.Follow(ctx, chain.Latest, nil, func(error) {})
				text := c.Probe(t.Context())[0].Err.Error()
				if len(text) > 400 || strings.ContainsFunc(text, unicode.IsControl) {
					t.Errorf("unfit to show: %q", text)
				}
				text += out.String() + fmt.Sprint(must(metrics.Gather()))
				for _, secret := range []string{"PW1", "KEY2", "KEY3", "KEY4", "dTpQVzE"} {
					if strings.Contains(text, secret) {
						t.Errorf("%s shows in %s", secret, text)
					}
				}
			})
		}
	}
}

func TestM2Labels(t *testing.T) {
	var endpoints []config.Endpoint
	for _, url := range []string{"https://s3cr3t-key.eth.example.com/x", "wss://example.com", "http://127.0.0.1:8545", "http://[::1]:1/k", "http://node:8545"} {
		endpoints = append(endpoints, config.Endpoint{URL: url})
	}
	c := dial(t, endpoints...) // None is contacted.
	if got, want := fmt.Sprint(convert.Each(c.endpoints, func(e *endpoint) string { return e.name })), "[example.com example.com#2 127.0.0.1:8545 [::1]:1 node:8545]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := c.endpoints[0].scrubber.clean("lookup s3cr3t-key.eth.example.com: no such host"); got != "lookup ***.example.com: no such host" {
		t.Error(got)
	}
}

func TestChainsShareARegistryAndHeadersAreSent(t *testing.T) {
	node, metrics := newNode(devchain.Limits{}, 7), prometheus.NewRegistry()
	var keyed atomic.Int32
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keyed.Add(int32(oneIf(r.Header.Get("X-Key") == "k")))
		node.ServeHTTP(w, r)
	}))
	for _, name := range []string{"a", "b"} {
		c := New(config.Chain{Name: name, ID: 1, Endpoints: []config.Endpoint{{URL: url, Headers: map[string]string{"x-key": "k"}}}}, quiet, metrics)
		if p := c.Probe(t.Context())[0]; p.Err != nil || p.Head != 7 {
			t.Errorf("probe: %+v", p)
		}
		c.Close()
	}
	if calls := must(metrics.Gather())[0]; calls.GetName() != "sluice_rpc_calls_total" || len(calls.GetMetric()) != 4 || keyed.Load() != 4 {
		t.Errorf("%d requests had the key; metrics: %v", keyed.Load(), calls)
	}
}

func TestAnswersAreMatchedByID(t *testing.T) {
	for body, want := range map[string]string{
		`[{"id":2,"result":"b"},{"id":1,"result":"a"}]`:                          "a b",
		`[{"result":"b","id":"2"},{"error":null,"result":"a","id":1}]`:           "a b",
		"\uFEFF" + `[{"id":1,"result":"a"},{"id":2,"result":null}]`:              "a unavailable",
		`[{"id":1,"result":"a"},{"id":1,"result":"b"},{"id":3,"result":"c"}]`:    "a unexplained",
		`[{"id":1,"result":"a"},{"id":2}]`:                                       "a unexplained",
		`[{"id":1,"result":"a"},{"id":2,"result":"b","error":"internal error"}]`: "a transient",
		`[{"id":1,"error":{"code":-32600,"message":"batch too large"}}]`:         "batch_limit batch_limit",
		`[{"id":1,"result":"a"},{"id":2,"result":"b"}`:                           "invalid invalid",
		`<html>`: "invalid invalid",
	} {
		if got := strings.Join(parseTwo([]byte(body), http.StatusOK), " "); got != want {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

var someScrubber = newScrubber(config.Endpoint{URL: "http://example.com/topsecret"})

// parseTwo gives, for each of two calls, its text result or its kind of fault.
func parseTwo(body []byte, status int) []string {
	got := []string{"null", "null"}
	calls := convert.Each(indexes(2), func(i int) *call {
		return &call{read: func(d *jx.Decoder) (err error) {
			got[i], err = d.Str()
			return err
		}}
	})
	(&reply{status: status, scrubber: someScrubber, calls: calls}).parse(body)
	for i, c := range calls {
		if c.fault == nil && !c.answered || c.fault != nil && strings.Contains(c.fault.text, "topsecret") {
			panic(fmt.Sprintf("call %d is left with %v", i, c.fault))
		} else if c.fault != nil {
			got[i] = string(c.fault.kind)
		}
	}
	return got
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`[{"id":2,"result":"b"},{"result":"a","id":1}]`), true)
	f.Add([]byte(`{"id":null,"error":{"code":1,"message":"range 9-1 at /topsecret","data":{"try_again_in":"2s"}}}`), false)
	f.Add([]byte(`{"params":{"result":{"number":"0x1"}}}`), true)
	f.Fuzz(func(t *testing.T, body []byte, ok bool) {
		notification(body)
		parseTwo(body, http.StatusBadRequest-200*int(oneIf(ok)))
	})
}
