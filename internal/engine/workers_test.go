package engine_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/engine"
	"sluice/internal/localpg/pgtest"
	"sluice/internal/store"
)

// A hand is a worker with a node of its own, which has the world's chain.
type hand struct {
	*instance
	node *devchaintest.Chain
}

// hire returns once the worker takes orders. prepare may set up its node and its options.
func (w *world) hire(c devchain.Config, prepare func(*devchaintest.Chain, *engine.Options)) hand {
	w.t.Helper()
	node := devchaintest.Start(w.t, c)
	w.rpc = node.URL
	db, wanted, engines := w.assemble(w.config(), false)
	w.rpc = w.URL
	must(db.Register(w.t.Context(), wanted))
	options := engines[0].Options
	if prepare != nil {
		prepare(node, &options)
	}
	queue := db.Queue(options.Chain.ID)
	count := func() int {
		workers, _, err := queue.Workers(w.t.Context())
		return must(workers, err)
	}
	before := count()
	ctx, cancel := context.WithCancel(w.t.Context())
	in := &instance{cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(in.ended)
		in.err = engine.NewWorker(options).Run(ctx)
	}()
	w.t.Cleanup(in.stop)
	w.yieldTo(hand{in, node})
	w.await("the worker is there", func() bool { return count() > before })
	return hand{in, node}
}

// yieldTo has the world's own node keep back logs and receipts until the worker has
// begun an order or stopped, so that the engine cannot fill every order itself.
func (w *world) yieldTo(h hand) {
	begun, begin := context.WithCancel(w.t.Context())
	h.node.InterceptHTTP(func(_ http.ResponseWriter, _ *http.Request, next func()) {
		begin()
		next()
	})
	w.InterceptHTTP(func(_ http.ResponseWriter, r *http.Request, next func()) {
		body, _ := io.ReadAll(r.Body) // The node refuses one that is cut short.
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte("eth_getLogs")) || bytes.Contains(body, []byte("eth_getBlockReceipts")) {
			select {
			case <-begun.Done():
			case <-h.ended:
			}
		}
		next()
	})
}

// slowed is a world whose own node is too far off to do all the work before a worker does any.
func slowed(t *testing.T, c devchain.Config) *world {
	t.Parallel()
	c.Limits.Latency = 30 * time.Millisecond
	return newWorld(t, c)
}

var undated = devchain.Config{Workload: devchain.Dense, Seed: 1, Scale: 0.03, OmitLogTimestamps: true}

func (h hand) hasCalled(t *testing.T, method string) {
	t.Helper()
	if calls := h.node.Stats(false).Calls; calls[method] == 0 {
		t.Errorf("the worker never called %s: %v", method, calls)
	}
}

func TestWorkersGiveTheRowsThatTheEngineAloneDoes(t *testing.T) {
	pairs := fmt.Sprintf(`contracts:
  factory: {address: %s, start: 1, events: ["PairCreated(address indexed token0, address indexed token1, address pair, uint256 ordinal)"]}
  pair:
    factory: {contract: factory, event: PairCreated, field: pair}
    events: ["Swap(address indexed sender, uint256 amount0In, uint256 amount1In, uint256 amount0Out, uint256 amount1Out, address indexed to)"]
`, devchain.Factory)
	detailed := fmt.Sprintf(`contracts:
  token:
    address: %s
    start: 1
    events: [{event: "Approval(address indexed owner, address indexed spender, uint256 value)", with: [tx_from, gas_used]}]
`, devchain.Token)
	for _, tc := range []struct {
		name, options, entries, method string
		chain                          devchain.Config
		tables                         []string
	}{
		{"logs without times", "", tokenEntry, "eth_getBlockByHash", undated, []string{"token_transfer"}},
		{"proved history", "verify: full", tokenEntry, "eth_getBlockReceipts", undated, []string{"token_transfer"}},
		{"transactions and receipts", "", detailed, "eth_getLogs", undated, []string{"token_approval"}},
		{"a factory", "", pairs, "eth_getLogs", devchain.Config{Workload: devchain.Factories, Seed: 1, Scale: 0.03}, []string{"factory_pair_created", "pair_swap"}},
		{
			"whole blocks", "", "blocks: {start: 1, include: [transactions, logs, receipts]}\n", "eth_getBlockReceipts",
			devchain.Config{Workload: devchain.Dense, Seed: 1, Scale: 0.01}, []string{"blocks", "transactions", "logs"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			shared, alone := slowed(t, tc.chain), newWorld(t, tc.chain)
			shared.options, shared.entries, alone.options, alone.entries = tc.options, tc.entries, tc.options, tc.entries
			worker := shared.hire(tc.chain, func(_ *devchaintest.Chain, o *engine.Options) { o.Chain.Verify = "basic" })
			shared.once()
			alone.once()
			worker.hasCalled(t, tc.method)
			for _, table := range tc.tables {
				rows := fmt.Sprintf("select r::text from sluice.%s r order by 1", table)
				want := must(alone.strings(rows))
				if shared.holds(rows, want...); len(want) == 0 {
					t.Errorf("%s is empty", table)
				}
			}
			shared.holds("select count(*)::text from sluice_queue.parcels", "0")
			shared.holds("select reason from sluice._unwinds") // Nothing was left to a repair.
		})
	}
}

func TestWorkerJoinsABackfillAndLeavesIt(t *testing.T) {
	w := slowed(t, undated)
	var open atomic.Bool
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		for call.Method == "eth_getBlockByHash" && !open.Load() && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		return next()
	})
	w.start()
	w.await("the engine is fetching", func() bool { return w.Stats(false).Calls["eth_getLogs"] > 0 })
	worker := w.hire(undated, nil)
	w.await("the worker is fetching", func() bool { return worker.node.Stats(false).Calls["eth_getBlockByHash"] > 0 })
	worker.stop()
	w.eventually(func() string { return w.differs(nil, "drop schema sluice_queue cascade") }) // It can lose a deadlock.
	open.Store(true)
	w.settles()
}

func TestOrdersOfAStuckWorkerGoToOthers(t *testing.T) {
	w := slowed(t, undated)
	var asked atomic.Bool
	w.hire(undated, func(node *devchaintest.Chain, _ *engine.Options) {
		node.Intercept(func(_ devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
			asked.Store(true)
			<-t.Context().Done()
			return next()
		})
	})
	w.start()
	if w.settles(); !asked.Load() {
		t.Error("the worker took no order")
	}
}

func TestWorkerWhoseNodeOmitsLogsIsDistrustedAlone(t *testing.T) {
	w := slowed(t, undated)
	worker := w.hire(undated, func(node *devchaintest.Chain, _ *engine.Options) {
		if err := node.SetFaults(map[devchain.Fault]float64{devchain.DropOneLog: 1}); err != nil {
			t.Fatal(err)
		}
	})
	w.start()
	w.settles()
	if got := w.status().Distrusted; len(got) != 1 || !strings.HasSuffix(worker.node.URL, got[0]) {
		t.Errorf("%v are distrusted; want the worker's %s", got, worker.node.URL)
	}
}

func TestWorkerWithoutReceiptsLeavesItsProofsToTheInstance(t *testing.T) {
	w := slowed(t, undated)
	w.options = "verify: full"
	worker := w.hire(undated, func(node *devchaintest.Chain, _ *engine.Options) {
		node.Intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
			if strings.Contains(call.Method, "Receipt") {
				return devchaintest.Reply{Error: &devchaintest.Error{Code: -32601, Message: "the method does not exist"}}
			}
			return next()
		})
	})
	w.once()
	worker.hasCalled(t, "eth_getLogs")
	w.holds("select proved::text from sluice._status", fmt.Sprintf(`[{"to": %d, "from": 1}]`, w.head()))
}

func TestWorkerPassesOverTheOrdersOfAnInstanceThatHasGone(t *testing.T) {
	w := slowed(t, undated)
	w.hire(undated, nil)
	gone, order := w.db.NewLease(store.ChainLease(1)), store.Order{Content: json.RawMessage(`{"Version": "v0.0.1"}`)}
	must(w.db.Queue(1).Post(t.Context(), gone, []store.Order{order}))
	w.eventually(func() string {
		return w.differs([]string{"completed"}, "select state::text from sluice_queue.river_job")
	})
	w.once()
	w.isExact()
	w.holds("select state::text from sluice_queue.river_job")
}

func TestWorkerOnAnotherBranchStoresNothing(t *testing.T) {
	w, other := slowed(t, undated), undated
	other.Seed++
	worker := w.hire(other, nil)
	w.once()
	w.isExact()
	worker.hasCalled(t, "eth_getLogs")
	w.holds("select reason from sluice._unwinds")
}

func TestWorkerThatCannotFillOrdersStopsAndSaysWhy(t *testing.T) {
	for want, prepare := range map[string]func(*devchaintest.Chain, *engine.Options){
		"give both the same version": func(_ *devchaintest.Chain, o *engine.Options) { o.Version = "v0.0.1" },
		"with the current config":    func(_ *devchaintest.Chain, o *engine.Options) { o.Sinks = nil },
	} {
		t.Run(want, func(t *testing.T) {
			w := slowed(t, undated)
			w.entries = strings.Replace(tokenEntry, transferEvent, fmt.Sprintf("{event: %q, with: [tx_from], where: {value: [1]}}", transferEvent), 1)
			worker := w.hire(undated, prepare)
			w.once()
			wantError(t, w.wait(worker.instance), want)
		})
	}
}

func TestWorkersBehindAPooler(t *testing.T) {
	t.Parallel()
	far := undated
	far.Limits.Latency = 30 * time.Millisecond
	w := newWorldAt(t, far, pgtest.Bouncer(t, pgtest.URL(t)))
	worker := w.hire(undated, nil)
	w.once()
	w.isExact()
	worker.hasCalled(t, "eth_getBlockByHash")
}
