package handler_test

import (
	"context"
	"math/big"
	"path/filepath"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/handler"
	"sluice/internal/layout"
	"sluice/internal/localpg/pgtest"
	"sluice/internal/store"
	"sluice/internal/table"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	sameNumber := cmp.Comparer(func(a, b big.Int) bool { return a.Cmp(&b) == 0 })
	if diff := cmp.Diff(want, got, sameNumber, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-wanted +got):\n%s", diff)
	}
}

func word(n int64) chain.Hash { return common.BigToHash(big.NewInt(n)) }

var tickTopic = crypto.Keccak256Hash([]byte("Tick(int64)"))

// onTick has each event carry one number, which is not negative.
func onTick(h *handler.Handler, handle func(c *handler.Context, n int64) error) {
	handler.On(h.Anywhere(0), "Tick(int64 n)", func(c *handler.Context, e struct{ N int64 }) error { return handle(c, e.N) })
}

// ticks are the logs of a block.
func ticks(block int64, numbers ...int64) (logs []chain.Log) {
	for i, n := range numbers {
		logs = append(logs, chain.Log{
			BlockNumber: block, BlockHash: word(block), Index: int64(i), Topics: [4]chain.Hash{tickTopic}, TopicCount: 1, Data: word(n).Bytes(),
		})
	}
	return logs
}

func upTo(n int64) (numbers []int64) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

// A world is a handler's tables in PostgreSQL, and a node that is a function.
type world struct {
	t       *testing.T
	handler *handler.Handler
	db      *store.Store
	sql     *pgx.Conn
	cursor  *store.Cursor
	runner  *handler.Runner

	node    func(handler.Call) []byte
	outage  error
	reads   int
	batches [][]handler.Call
}

const roomy = 1 << 30

func newWorld(t *testing.T, h *handler.Handler) *world {
	url := pgtest.URL(t)
	w := &world{t: t, handler: h, db: must(store.Open(url, "sluice", 2)), sql: must(pgx.Connect(t.Context(), url))}
	t.Cleanup(w.db.Close)
	t.Cleanup(func() { _ = w.sql.Close(context.Background()) })
	program := config.Program{Handlers: []*handler.Handler{h}}
	cfg := must(program.Parse([]byte("chains: {dev: {id: 1, rpc: 'http://unused.invalid'}}"), filepath.Join(t.TempDir(), "sluice.yaml")))
	must(w.db.Register(t.Context(), layout.Of(cfg)))
	must(0, w.db.Amend(t.Context(), 1, func(state *store.State) (store.Writes, error) {
		w.cursor = state.Current(h.Name())
		return store.Writes{}, nil
	}))
	w.restart(false, roomy)
	return w
}

func (w *world) restart(empty bool, cacheBytes int) {
	w.runner = handler.NewRunner(w.handler, w, 1, w.cursor.Name, w.cursor.Tables, empty, cacheBytes)
}

func (w *world) Rows(ctx context.Context, t *table.Table, keys []string) ([][]byte, error) {
	if w.reads++; w.outage != nil {
		return nil, w.outage
	}
	return w.db.RowsByKey(ctx, 1, t, keys)
}

func (w *world) Answers(_ context.Context, calls []handler.Call) (map[handler.Call][]byte, error) {
	w.batches = append(w.batches, calls)
	answers := map[handler.Call][]byte{}
	for _, c := range calls {
		answers[c] = w.node(c)
	}
	return answers, nil
}

func (w *world) write(writes store.Writes) {
	must(0, w.db.Amend(w.t.Context(), 1, func(*store.State) (store.Writes, error) { return writes, nil }))
}

func (w *world) commit(outcome *handler.Outcome) {
	writes := store.Writes{Rows: outcome.Rows}
	for i, keys := range outcome.Removed {
		writes.Removals = append(writes.Removals, store.Removal{Table: w.cursor.Tables[i], Keys: keys})
	}
	w.write(writes)
}

// step runs and commits final blocks.
func (w *world) step(logs []chain.Log) *handler.Outcome {
	outcome := must(w.runner.Step(w.t.Context(), logs, logs[len(logs)-1].BlockNumber, chain.Forever))
	w.commit(outcome)
	return outcome
}

// succeed is a step that must not fail.
func (w *world) succeed(logs []chain.Log) *handler.Outcome {
	w.t.Helper()
	outcome := w.step(logs)
	if outcome.Failure != nil {
		w.t.Fatal(outcome.Failure, outcome.Failure.Stack)
	}
	return outcome
}

func (w *world) strings(query string) []string {
	rows, _ := w.sql.Query(w.t.Context(), query)
	return must(pgx.CollectRows(rows, pgx.RowTo[string]))
}
