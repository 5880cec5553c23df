package engine_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/big"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"sluice/internal/config"
	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/engine"
	"sluice/internal/feed"
	"sluice/internal/layout"
	"sluice/internal/localpg/pgtest"
	"sluice/internal/rpc"
	"sluice/internal/store"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // Most of these tests wait. The command line still overrides it.
	pgtest.Main(m)
}

// patience is far longer than anything takes, and only ends a test that has failed.
const patience = 3 * time.Minute

const (
	transferEvent = "Transfer(address indexed from, address indexed to, uint256 value)"
	createdEvent  = "Created(address child)"
)

var (
	transferTopic = crypto.Keccak256Hash([]byte("Transfer(address,address,uint256)"))
	createdTopic  = crypto.Keccak256Hash([]byte("Created(address)"))
	tokenEntry    = fmt.Sprintf("contracts:\n  token:\n    address: %s\n    start: 1\n    events:\n      - %s\n", devchain.Token, transferEvent)
)

// A world is a chain, a database, and the real engine between them.
type world struct {
	*devchaintest.Chain
	t      *testing.T
	url    string
	sql    *pgxpool.Pool
	db     *store.Store
	logged transcript

	rpc     string // the chain's rpc setting
	options string // more settings of the chain, as "key: value" lines
	entries string
	program config.Program
}

func newWorld(t *testing.T, c devchain.Config) *world { return newWorldAt(t, c, pgtest.URL(t)) }

func newWorldAt(t *testing.T, c devchain.Config, url string) *world {
	t.Helper()
	w := &world{Chain: devchaintest.Start(t, c), t: t, url: url, entries: tokenEntry}
	w.rpc = w.WSURL
	poolConfig := must(pgxpool.ParseConfig(url))
	poolConfig.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	w.sql, w.db = must(pgxpool.NewWithConfig(t.Context(), poolConfig)), must(store.Open(url, "sluice", 2))
	t.Cleanup(w.sql.Close)
	t.Cleanup(w.db.Close)
	return w
}

// scripted returns a world whose chain has blocks 1 to n, each with one transfer of its number.
func scripted(t *testing.T, n int) *world {
	t.Parallel()
	w := newWorld(t, devchain.Config{Workload: devchain.Scripted})
	if n > 0 {
		must(w.Append(transfers(1, n)...))
	}
	return w
}

// dense returns a world with some thousands of events in blocks 1 to 20,000 × scale.
func dense(t *testing.T, scale float64) *world {
	t.Parallel()
	return newWorld(t, devchain.Config{Workload: devchain.Dense, Seed: 1, Scale: scale})
}

// intercept puts f between the engine and the node.
func (w *world) intercept(f devchaintest.Interceptor) {
	w.rpc = w.URL
	w.Intercept(f)
}

// count starts to add up what weigh makes of the node's answers. A call counts
// once however often it comes, since the client repeats any that is slow.
func (w *world) count(weigh func(devchaintest.Call, devchaintest.Reply) int) (total func() int) {
	var mu sync.Mutex
	weights := map[string]int{}
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		reply, key := next(), call.Method+string(call.Params)
		mu.Lock()
		defer mu.Unlock()
		weights[key] = max(weights[key], weigh(call, reply))
		return reply
	})
	return func() (sum int) {
		mu.Lock()
		defer mu.Unlock()
		for _, weight := range weights {
			sum += weight
		}
		return sum
	}
}

func logsSent(call devchaintest.Call, reply devchaintest.Reply) int {
	return pick(call.Method == "eth_getLogs", strings.Count(string(reply.Result), `"logIndex"`), 0)
}

func transfer(value int) devchain.Log {
	return devchain.Log{
		Address: devchain.Token,
		Topics:  []common.Hash{transferTopic, {31: 1}, {31: 2}},
		Data:    common.BigToHash(big.NewInt(int64(value))).Bytes(),
	}
}

func created(factory, child common.Address) devchain.Log {
	return devchain.Log{Address: factory, Topics: []common.Hash{createdTopic}, Data: common.BytesToHash(child[:]).Bytes()}
}

// transfers returns n blocks with a transfer each, of first, first+1 and so on.
func transfers(first, n int) [][]devchain.Log {
	blocks := make([][]devchain.Log, n)
	for i := range blocks {
		blocks[i] = []devchain.Log{transfer(first + i)}
	}
	return blocks
}

func empty(n int) [][]devchain.Log { return make([][]devchain.Log, n) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) config() *config.Config {
	w.t.Helper()
	options := strings.ReplaceAll("\n"+w.options, "\n", "\n    ")
	source := fmt.Sprintf("chains:\n  dev:\n    id: %d\n    rpc: %s%s\n%s", w.Info().ChainID, w.rpc, options, w.entries)
	cfg, err := w.program.Parse([]byte(source), filepath.Join(w.t.TempDir(), "sluice.yaml"))
	if err != nil {
		w.t.Fatalf("%v\n%s", err, source)
	}
	return cfg
}

// An instance is what one `sluice run` does.
type instance struct {
	engines []*engine.Engine
	cancel  context.CancelFunc
	ended   chan struct{}
	err     error
}

func (w *world) assemble(cfg *config.Config, once bool) (*store.Store, *store.Layout, []*engine.Engine) {
	log := slog.New(slog.NewTextHandler(io.MultiWriter(w.t.Output(), &w.logged), &slog.HandlerOptions{Level: slog.LevelDebug}))
	db, wanted := must(store.Open(w.url, "sluice", 8)), layout.Of(cfg)
	w.t.Cleanup(db.Close)
	wanted.Feeds = feed.Specs(cfg.Feeds)
	var engines []*engine.Engine
	for _, c := range cfg.Chains {
		client := rpc.New(c, log, nil)
		w.t.Cleanup(client.Close)
		engines = append(engines, engine.New(engine.Options{Chain: c, Sinks: wanted.On(c.ID), Store: db, Client: client, Log: log, Once: once}))
	}
	return db, wanted, engines
}

func (w *world) launch(cfg *config.Config, once bool) *instance {
	w.t.Helper()
	db, wanted, engines := w.assemble(cfg, once)
	if _, err := db.Register(w.t.Context(), wanted); err != nil {
		w.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(w.t.Context())
	in := &instance{engines: engines, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(in.ended)
		defer db.Close()
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return engine.Build(ctx, db, true, engines[0].Log) })
		group.Go(func() error { feed.Run(ctx, db, cfg.Feeds, engines[0].Log); return nil })
		for _, e := range engines {
			group.Go(func() error { return e.Run(ctx) })
		}
		in.err = group.Wait()
	}()
	w.t.Cleanup(in.stop)
	return in
}

func (w *world) start() *instance { return w.launch(w.config(), false) }

func (in *instance) stop() {
	in.cancel()
	<-in.ended
}

// wait returns the error that the instance ends with of its own accord.
func (w *world) wait(in *instance) error {
	w.t.Helper()
	select {
	case <-in.ended:
	case <-time.After(patience):
		w.t.Fatal("the engine did not end")
	}
	return in.err
}

// once is `sluice run --once`.
func (w *world) once() {
	w.t.Helper()
	if err := w.wait(w.launch(w.config(), true)); err != nil {
		w.t.Fatal(err)
	}
}

// eventually waits until fault returns nothing, and otherwise fails with what it last said.
func (w *world) eventually(fault func() string) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		said := fault()
		if said == "" {
			return
		}
		if time.Now().After(deadline) {
			w.t.Fatal(said[:min(len(said), 3000)])
		}
	}
}

// until waits for the chain's status to meet a condition.
func (w *world) until(what string, holds func(store.ChainStatus) bool) {
	w.t.Helper()
	w.eventually(func() string {
		status, err := w.db.Status(w.t.Context())
		if err != nil || !holds(status.Chains[0]) {
			return fmt.Sprintf("waiting until %s: %+v, %v", what, status, err)
		}
		return ""
	})
}

func (w *world) status() store.ChainStatus { return must(w.db.Status(w.t.Context())).Chains[0] }

func (w *world) head() int64 { return int64(w.Info().Head) }

// sent lists the token's transfers in a range of blocks, from the chain alone.
func (w *world) sent(first, last int64) []string {
	rows := []string{}
	for _, l := range w.Logs(uint64(first), uint64(max(last, 0))) {
		if l.Address == devchain.Token && len(l.Topics) == 3 && l.Topics[0] == transferTopic {
			rows = append(rows, fmt.Sprintf("%d/%d at %d in %x: %x to %x, %d",
				l.BlockNumber, l.Index, l.BlockTimestamp, l.TxHash, l.Topics[1][12:], l.Topics[2][12:], new(big.Int).SetBytes(l.Data)))
		}
	}
	return rows
}

const transferRows = `
	select format('%%s/%%s at %%s in %%s: %%s to %%s, %%s', block_number, log_index, extract(epoch from block_time)::bigint,
	              encode(tx_hash, 'hex'), encode("from", 'hex'), encode("to", 'hex'), value)
	from sluice.%s order by chain_id, block_number, log_index`

func (w *world) strings(query string, args ...any) ([]string, error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), 10*time.Second)
	defer cancel()
	rows, _ := w.sql.Query(ctx, query, args...)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// differs compares the rows of a query with want.
func (w *world) differs(want []string, query string) string {
	got, err := w.strings(query)
	if err != nil {
		return err.Error()
	}
	if strings.Join(want, "\n") == strings.Join(got, "\n") {
		return ""
	}
	return fmt.Sprintf("%d rows wanted and %d stored (-wanted +stored):\n%s", len(want), len(got), cmp.Diff(want[:min(len(want), 500)], got[:min(len(got), 500)]))
}

// holds checks the rows of a query now.
func (w *world) holds(query string, want ...string) {
	w.t.Helper()
	if diff := w.differs(want, query); diff != "" {
		w.t.Fatalf("%s\n%s", query, diff)
	}
}

// settlesOn waits until a table holds exactly the transfers of a range of blocks.
func (w *world) settlesOn(table string, first, last int64) {
	w.t.Helper()
	want := w.sent(first, last)
	w.eventually(func() string { return w.differs(want, fmt.Sprintf(transferRows, table)) })
}

// settles waits until the whole chain is stored and checked.
func (w *world) settles() {
	w.t.Helper()
	w.until("the head is verified", w.verifiedToHead)
	w.settlesOn("token_transfer", 1, w.head())
}

func (w *world) verifiedToHead(c store.ChainStatus) bool { return c.Verified == w.head() }

// isExact checks that the whole chain is stored already.
func (w *world) isExact() {
	w.t.Helper()
	w.holds(fmt.Sprintf(transferRows, "token_transfer"), w.sent(1, w.head())...)
}

func (w *world) exec(statement string) {
	w.t.Helper()
	if _, err := w.sql.Exec(w.t.Context(), statement); err != nil {
		w.t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got %v; want an error that says %q", err, word)
		}
	}
}

// ready waits until every table has caught up and has its indexes.
func (w *world) ready() {
	w.t.Helper()
	w.eventually(func() string { return w.differs(nil, "select table_name from sluice._status where not ready") })
}

// await waits for a condition that the database does not show.
func (w *world) await(what string, holds func() bool) {
	w.t.Helper()
	w.eventually(func() string {
		if holds() {
			return ""
		}
		return "waiting until " + what
	})
}

// note is a Note(bytes) of size bytes that do not compress.
func note(size int) devchain.Log {
	text := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text)
	return devchain.Log{
		Address: devchain.Token,
		Topics:  []common.Hash{crypto.Keccak256Hash([]byte("Note(bytes)"))},
		Data:    slices.Concat(common.Hash{31: 32}.Bytes(), common.BigToHash(big.NewInt(int64(size))).Bytes(), text),
	}
}

// transcript is all that the engine has logged.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(line)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func (w *world) awaitLog(words string) {
	w.t.Helper()
	w.await("the log says "+words, func() bool { return strings.Contains(w.logged.String(), words) })
}
