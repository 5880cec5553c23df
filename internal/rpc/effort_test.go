package rpc

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"sluice/internal/chain"
	"sluice/internal/devchain"
)

var latest = []chain.Tag{chain.Latest}

func TestB24B26B31B32EachFaultIsOutlasted(t *testing.T) {
	all := map[devchain.Fault]float64{}
	cases := map[string]map[devchain.Fault]float64{"all at once": all}
	for _, f := range []devchain.Fault{
		devchain.HTTP500, devchain.HTTP429, devchain.TruncatedBody, devchain.DropSocket, devchain.Stall, devchain.LaggingReplica,
		devchain.WrongChain, devchain.ShuffleBatch, devchain.RPCError, devchain.NullBlock, devchain.DuplicateLogs, devchain.ShuffleLogs,
	} {
		all[f], cases[string(f)] = 0.1, map[devchain.Fault]float64{f: 0.2}
	}
	for name, faults := range cases {
		bubble(t, name, func(t *testing.T) {
			node := busyNode(devchain.Limits{Latency: 10 * time.Millisecond}, 80, 2)
			must(0, node.SetFaults(faults))
			c, began := connect(node), time.Now()
			expectLogs(t, backfill(t, c, node, everything, 2, 1), node, 1, 80)
			for _, h := range must(c.View(t.Context(), nil, chain.Span{First: 1, Last: 40}.Numbers())) {
				if h.Ref() != refOf(node, h.Number) {
					t.Errorf("block %d is of another chain", h.Number)
				}
			}
			if len(node.Stats(false).Faults) == 0 || time.Since(began) > 2*time.Minute {
				t.Errorf("met %v in %s", node.Stats(false).Faults, time.Since(began))
			}
		})
	}
}

func TestOnlyWhatFailedIsAskedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := newNode(devchain.Limits{}, 20)
		var once sync.Once
		expectHeaders(t, connect(editing(node, func(q request, a *answer) {
			if q.Method == getBlockByNumber {
				once.Do(func() { a.Result = nil })
			}
		})), node)
		if calls := node.Stats(false).Calls; calls[getBlockByNumber] != 21 || calls["eth_chainId"] != 2 {
			t.Errorf("calls: %v", calls)
		}
	})
}

func TestB20B21B23Outage(t *testing.T) {
	for name, broken := range map[string]http.Handler{
		"errors": refusing(nil, 200, rpcError(-32603, "internal error"), always),
		"429":    refusing(nil, 429, "", always),
		"502":    refusing(nil, 502, "<html>", always),
		"silent": hang,
	} {
		bubble(t, name, func(t *testing.T) {
			node, over := busyNode(devchain.Limits{}, 40, 1), time.Now().Add(30*time.Second)
			var requests atomic.Int32
			c := connect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if time.Now().After(over) {
					node.ServeHTTP(w, r)
					return
				}
				requests.Add(1)
				broken.ServeHTTP(w, r)
			}))
			expectLogs(t, backfill(t, c, node, everything, 40, 10), node, 1, 40)
			if requests.Load() > 60 || time.Since(over) > 10*time.Second {
				t.Errorf("%d requests in the outage, and done %s after it", requests.Load(), time.Since(over))
			}
		})
	}
}

func TestFailover(t *testing.T) {
	other := must(devchain.New(devchain.Config{Workload: devchain.Scripted, ChainID: 5, EmptyBlocks: 99}))
	for name, broken := range map[string]http.Handler{
		"down":        refusing(nil, 502, "", always),
		"bad key":     refusing(nil, 401, "", always),
		"pruned":      refusing(nil, 200, rpcError(4444, "pruned history unavailable"), always),
		"spent quota": refusing(nil, 429, rpcError(1, "retry in 10m0s"), always),
		"silent":      hang,
		"wrong chain": other,
		"far behind":  newNode(devchain.Limits{}, 0),
	} {
		bubble(t, name, func(t *testing.T) {
			node := busyNode(devchain.Limits{}, 40, 1)
			c, began := connect(broken, node), time.Now()
			expectHeaders(t, c, node)
			expectLogs(t, backfill(t, c, node, everything, 4, 0), node, 1, 40)
			if time.Since(began) > 3*time.Second {
				t.Errorf("it took %s", time.Since(began))
			}
		})
	}
}

func TestEndpointsShareTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := devchain.Limits{Latency: 50 * time.Millisecond}
		a, b := newNode(limits, 600), newNode(limits, 600)
		c := connect(a, b)
		expectHeaders(t, c, a)
		if x, y := a.Stats(false).TotalCalls, b.Stats(false).TotalCalls; min(x, y) < 150 {
			t.Errorf("they took %d and %d calls", x, y)
		}
	})
}

func TestC5WhatStopsAChain(t *testing.T) {
	other := must(devchain.New(devchain.Config{Workload: devchain.Scripted, ChainID: 8453, EmptyBlocks: 3}))
	badKey, down := refusing(nil, 401, "", always), refusing(nil, 502, "", always)
	for name, tc := range map[string]struct {
		servers []http.Handler
		want    error
		words   string
	}{
		"a wrong chain":      {[]http.Handler{other, other}, ErrWrongChain, "serves chain 8453 but the config says 1; correct the chain's rpc or id"},
		"a bad key":          {[]http.Handler{badKey}, ErrRefused, "check the key"},
		"pruned history":     {[]http.Handler{refusing(nil, 200, rpcError(4444, "x"), always)}, ErrPruned, "full history"},
		"one may yet return": {[]http.Handler{badKey, down}, nil, "a.test, tried 12 times: HTTP 401; at b.test, tried 12 times: HTTP 502"},
	} {
		bubble(t, name, func(t *testing.T) {
			c := connect(tc.servers...)
			_, err := c.View(t.Context(), latest, nil)
			if err == nil || Stops(err) != (tc.want != nil) || tc.want != nil && !errors.Is(err, tc.want) || !strings.Contains(err.Error(), tc.words) {
				t.Errorf("got %v, want %v with %q", err, tc.want, tc.words)
			}
			if p := c.Probe(t.Context())[0]; !Stops(p.Err) || tc.want != nil && !errors.Is(p.Err, tc.want) {
				t.Errorf("the probe says %v", p.Err)
			}
		})
	}
}

func TestHedging(t *testing.T) {
	bubble(t, "a stalled request is repeated", func(t *testing.T) {
		node := newNode(devchain.Limits{Latency: 40 * time.Millisecond}, 1)
		var requests atomic.Int32
		c := connect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 2 {
				hang(w, r)
			}
			node.ServeHTTP(w, r)
		}))
		must(c.Head(t.Context(), chain.Latest))
		began := time.Now()
		if must(c.Head(t.Context(), chain.Latest)); time.Since(began) > 500*time.Millisecond {
			t.Errorf("it took %s", time.Since(began))
		}
	})
	bubble(t, "a slow endpoint is not asked twice", func(t *testing.T) {
		node := newNode(devchain.Limits{Latency: 5 * time.Second}, 1)
		c := connect(node)
		for range 20 {
			must(c.Head(t.Context(), chain.Latest))
		}
		if calls := node.Stats(false).TotalCalls; calls > 21 {
			t.Errorf("20 answers took %d calls", calls)
		}
	})
}

func TestAnEndpointThatTakesNoBatch(t *testing.T) {
	for name, refusal := range map[string]struct {
		status int
		body   string
	}{
		"says so":            {200, rpcError(-32600, "batch requests are not supported")},
		"cannot parse one":   {200, rpcError(-32700, "Parse error")},
		"finds no method":    {200, rpcError(-32601, "Method not found")},
		"gives a bare 400":   {400, "Bad Request"},
		"crashes":            {500, "Internal Server Error"},
		"gives an empty one": {200, "[]"},
	} {
		bubble(t, name, func(t *testing.T) {
			node := busyNode(devchain.Limits{}, 40, 1)
			c := connect(refusing(node, refusal.status, refusal.body, func(_ []request, batch bool) bool { return batch }))
			if got := must(c.View(t.Context(), []chain.Tag{chain.Finalized, chain.Latest}, []int64{1})); got[1].Ref() != tip(node) {
				t.Errorf("the head is %v", got[1].Ref())
			}
			expectHeaders(t, c, node)
			expectLogs(t, backfill(t, c, node, everything, 4, 0), node, 1, 40)
		})
	}
}
