package rpc

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-faster/jx"

	"sluice/internal/chain"
	"sluice/internal/devchain"
	"sluice/internal/sharedtest"
	"sluice/internal/wire"
)

func TestAMissingTag(t *testing.T) {
	for name, edit := range map[string]func(*answer){
		"null":          func(a *answer) { a.Result = nil },
		"not found":     func(a *answer) { a.fail(-32000, "finalized block not found") },
		"a parse error": func(a *answer) { a.fail(-32602, "hex string without 0x prefix") },
	} {
		bubble(t, name, func(t *testing.T) {
			var has atomic.Bool
			c := connect(editing(newNode(devchain.Limits{}, 100), func(q request, a *answer) {
				if q.Method == getBlockByNumber && string(q.Params[0]) == `"finalized"` && !has.Load() {
					edit(a)
				}
			}))
			began := time.Now()
			_, err := c.Head(t.Context(), chain.Finalized)
			_, viewErr := c.View(t.Context(), []chain.Tag{chain.Latest, chain.Finalized}, nil)
			if !errors.Is(err, ErrUnsupported) || !errors.Is(viewErr, ErrUnsupported) || time.Since(began) > time.Second {
				t.Errorf("after %s: %v, and %v", time.Since(began), err, viewErr)
			}
			if has.Store(true); must(c.Head(t.Context(), chain.Finalized)).Number != 36 {
				t.Error("finalized is not 64 below the head")
			}
			has.Store(false)
			if _, err := c.Head(t.Context(), chain.Finalized); !errors.Is(err, ErrUnavailable) {
				t.Errorf("once it has been served: %v", err)
			}
		})
	}
}

func TestR12NullRoundsStopTheChain(t *testing.T) {
	for name, edit := range map[string]func(*answer){
		"an error":           func(a *answer) { a.fail(12, "requested epoch was a null round (51)") },
		"the previous block": func(a *answer) { set(a.Result, "number", "0x32") },
	} {
		bubble(t, name, func(t *testing.T) {
			_, err := connect(editing(newNode(devchain.Limits{}, 60), func(q request, a *answer) {
				if q.Method == getBlockByNumber && string(q.Params[0]) == `"0x33"` {
					edit(a)
				}
			})).Headers(t.Context(), []int64{50, 51, 52})
			if !Stops(err) || !strings.Contains(err.Error(), "unsupported") {
				t.Error(err)
			}
		})
	}
}

func TestReceipts(t *testing.T) {
	short := func(node http.Handler) http.Handler {
		return editing(node, func(q request, a *answer) {
			if q.Method == getBlockReceipts {
				a.Result = a.Result.([]any)[:2]
			}
		})
	}
	for name, tc := range map[string]struct {
		id   int64
		wrap func(http.Handler) http.Handler
		want int // 0 for an error
	}{
		"by block":               {1, func(h http.Handler) http.Handler { return h }, 3},
		"one by one":             {1, func(h http.Handler) http.Handler { return without(h, getBlockReceipts) }, 3},
		"one is left out":        {1, short, 0},
		"a state sync is absent": {137, short, 2},
	} {
		bubble(t, name, func(t *testing.T) {
			node := busyNode(devchain.Limits{}, 1, 3)
			c := connect(tc.wrap(node))
			blocks := must(c.Blocks(t.Context(), []int64{0, 1}))
			c.id = tc.id
			receipts, err := c.Receipts(t.Context(), []*chain.Header{blocks[0].Header, blocks[1].Header})
			if (err != nil) != (tc.want == 0) || err == nil && (len(receipts[0]) != 0 || len(receipts[1]) != tc.want) {
				t.Fatalf("got %v, %v", receipts, err)
			}
			for i := range tc.want {
				if want := node.Blocks(1, 1)[0].Transactions[i].Hash; receipts[1][i].TxHash != want || blocks[1].Transactions[i].Hash != want {
					t.Errorf("transaction %d is not %s", i, want)
				}
			}
		})
	}
}

func TestR9TransactionsOfLogs(t *testing.T) {
	byHash := func(edit func(*answer)) func(http.Handler) http.Handler {
		return func(node http.Handler) http.Handler {
			return editing(node, func(q request, a *answer) {
				if strings.HasPrefix(q.Method, "eth_getTransaction") && a.Result != nil {
					edit(a)
				}
			})
		}
	}
	for name, tc := range map[string]struct {
		wrap   func(http.Handler) http.Handler
		blocks int // calls for a block's receipts
	}{
		"a lone transaction is asked for by hash": {byHash(func(*answer) {}), 2},
		"its hash gives null":                     {byHash(func(a *answer) { a.Result = nil }), 3},
		"its hash gives another block's":          {byHash(func(a *answer) { set(a.Result, "blockHash", chain.Hash{1}) }), 3},
		"there are no receipts by block":          {func(h http.Handler) http.Handler { return without(h, getBlockReceipts) }, 4},
	} {
		bubble(t, name, func(t *testing.T) {
			node := busyNode(devchain.Limits{}, 4, 3)
			c := connect(tc.wrap(node))
			logs := backfill(t, c, node, everything, 4, 0)
			logs[6].TxHash, logs[9].TxHash = chain.Hash{}, chain.Hash{9} // a system log, and a hash that no block lists
			real := []*chain.Log{&logs[1], &logs[3], &logs[5]}
			asked := append([]*chain.Log{&logs[6], &logs[9]}, real...)
			txs, receipts := must(c.TransactionsOf(t.Context(), asked)), must(c.ReceiptsOf(t.Context(), asked))
			if calls := node.Stats(false).Calls[getBlockReceipts]; len(txs) != 3 || len(receipts) != 3 || calls != tc.blocks {
				t.Fatalf("%d transactions and %d receipts, with %d calls by block", len(txs), len(receipts), calls)
			}
			for _, l := range real {
				if tx, r := txs[l.Tx()], receipts[l.Tx()]; tx.Hash != l.TxHash || tx.BlockHash != l.BlockHash || r.TxHash != l.TxHash || r.BlockHash != l.BlockHash {
					t.Errorf("%v has the wrong transaction", l.Tx())
				}
			}
		})
	}
}

func TestTraces(t *testing.T) {
	const frame = `{"result":{"type":"CALL","from":"0x0000000000000000000000000000000000000001"}}`
	for name, tc := range map[string]struct {
		method, result string
		want           error
		traces         int
	}{
		"callTracer":        {debugTrace, "[" + frame + "," + frame + "]", nil, 2},
		"one is left out":   {debugTrace, "[" + frame + "]", nil, 0},
		"of another branch": {debugTrace, `[{"txHash":"` + topic.Hex() + `",` + frame[1:] + "," + frame + "]", ErrOtherBranch, 0},
		"trace_block": {parityTrace, `[
			{"type":"call","transactionPosition":0,"traceAddress":[],"action":{"callType":"call","from":"0x0000000000000000000000000000000000000001"}},
			{"type":"call","transactionPosition":1,"traceAddress":[],"action":{"callType":"call","from":"0x0000000000000000000000000000000000000001"}}]`, nil, 2},
		"neither": {"", "", ErrUnsupported, 0},
	} {
		bubble(t, name, func(t *testing.T) {
			c := connect(editing(busyNode(devchain.Limits{}, 1, 2), func(q request, a *answer) {
				if q.Method == tc.method {
					a.Error, a.Result = nil, json.RawMessage(tc.result)
				}
			}))
			traces, err := c.Traces(t.Context(), must(c.Headers(t.Context(), []int64{0, 1})))
			if (err == nil) != (tc.traces > 0) || tc.want != nil && !errors.Is(err, tc.want) || err == nil && len(traces[1]) != tc.traces {
				t.Errorf("got %v, %v", traces, err)
			}
		})
	}
}

func TestRecordedBlocksPassTheChecks(t *testing.T) {
	open := func(dir, name string) *jx.Decoder {
		packed, err := os.ReadFile(filepath.Join(dir, name+".json.gz"))
		if err != nil {
			return nil
		}
		return jx.DecodeBytes(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed))))))
	}
	for _, file := range must(filepath.Glob(filepath.Join(sharedtest.Path(t, "chaindata"), "*", "*", "block.json.gz"))) {
		dir, c := filepath.Dir(file), &Client{}
		if strings.Contains(dir, "polygon-truncated") {
			continue // Its blocks were cut on purpose.
		} else if strings.Contains(dir, "polygon") {
			c.id = 137
		}
		h := must(wire.Block(open(dir, "block"))).Header
		if d := open(dir, "receipts"); d != nil {
			if _, err := c.blockReceipts(h).read(d); err != nil {
				t.Errorf("%s: %v", dir, err)
			}
		}
		for name, read := range map[string]func(*jx.Decoder) ([]chain.Trace, error){"traces": wire.CallTraces, "traces-parity": wire.ParityTraces} {
			if d := open(dir, name); d != nil {
				if f := c.checkTraces(h, must(read(d))); f != nil {
					t.Errorf("%s: %s: %v", dir, name, f)
				}
			}
		}
	}
}

func TestHeadersOfAnOrphan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := newNode(devchain.Limits{}, 5)
		orphan := tip(node)
		must(node.Reorg(1, 1))
		if got := must(connect(node).HeadersOf(t.Context(), []chain.Ref{orphan, tip(node)})); got[0].Ref() != orphan || got[1].Ref() != tip(node) {
			t.Errorf("got %v and %v", got[0].Ref(), got[1].Ref())
		}
	})
}
