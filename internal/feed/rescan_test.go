package feed

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"sluice/internal/config"
	"sluice/internal/feed/feedtest"
	"sluice/internal/layout"
	"sluice/internal/localpg/pgtest"
	"sluice/internal/store"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// A feedFixture is a running feed of token_mint, whose rows the test commits itself.
type feedFixture struct {
	*testing.T
	db       *store.Store
	conn     *pgx.Conn
	consumer *feedtest.Consumer
}

func (f *feedFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func startFeed(t *testing.T, finalized bool) *feedFixture {
	f, url := &feedFixture{T: t, consumer: feedtest.Webhook(t, 1<<20)}, pgtest.URL(t)
	cfg, err := config.Parse(fmt.Appendf(nil, `
chains: {mainnet: {id: 1, rpc: "http://127.0.0.1:1"}}
contracts: {token: {address: any, start: 0, events: ["Mint(uint256 value)"]}}
feeds: {mints: {table: token_mint, finalized: %t, %s}}`, finalized, f.consumer.Config), filepath.Join(t.TempDir(), "sluice.yaml"))
	f.requireNoError(err)
	f.db, err = store.Open(url, "sluice", 4)
	f.requireNoError(err)
	f.conn, err = pgx.Connect(t.Context(), url)
	f.requireNoError(err)
	tables := layout.Of(cfg)
	tables.Feeds = Specs(cfg.Feeds)
	_, err = f.db.Register(t.Context(), tables)
	f.requireNoError(err)

	var running sync.WaitGroup
	running.Go(func() { Run(t.Context(), f.db, cfg.Feeds, slog.New(slog.NewTextHandler(t.Output(), nil))) })
	t.Cleanup(func() {
		running.Wait()
		f.db.Close()
		_ = f.conn.Close(context.Background())
	})
	return f
}

// commitAndDrain runs a statement in a commit that moves the table to lastBlock, and returns the table's rows.
func (f *feedFixture) commitAndDrain(lastBlock int64, statement string, unwinds ...store.Unwind) []string {
	f.Helper()
	f.requireNoError(f.db.Amend(f.Context(), 1, func(state *store.State) (store.Writes, error) {
		state.Head, state.Finalized, state.Cursors[0].Last = lastBlock, lastBlock, lastBlock
		return store.Writes{Unwinds: unwinds, Steps: []store.Step{{SQL: statement}}}, nil
	}))
	f.requireNoError(Drain(f.Context(), f.db))
	rows, _ := f.conn.Query(f.Context(), `select concat_ws(' ', chain_id, block_number, log_index, sluice.hex(tx_hash), value)
		from sluice.token_mint order by block_number, log_index`)
	stored, err := pgx.CollectRows(rows, pgx.RowTo[string])
	f.requireNoError(err)
	return stored
}

// The rows span several segments and reads, and block 100,000 has more of them than one read compares.
func TestARescanOfALargeTableSendsExactlyTheAddedRows(t *testing.T) {
	f := startFeed(t, true)
	for _, condition := range []string{"n % 7 > 1", "n % 7 = 1", "n % 7 = 0"} {
		expected := f.commitAndDrain(400_000, `insert into sluice.token_mint
			select 1, case when n > 12000 then 100000 else n * 33 end, n, now(), sha256(n::text::bytea), '', n
			from generate_series(0, 27000) n where `+condition, store.Unwind{Reason: "repair"})
		if actions := f.consumer.ListActions(); f.consumer.CountMessages() != len(expected) || !cmp.Equal(expected, actions) {
			t.Fatalf("after adding the rows with %s: %d messages and %d actions, expected %d", condition, f.consumer.CountMessages(), len(actions), len(expected))
		}
	}
}

func TestASenderRepeatsAnUnwindThatAFailoverHasLost(t *testing.T) {
	const insertBlocks = "insert into sluice.token_mint select 1, n, 0, now(), '', '', n from generate_series(%d, %d) n"
	f := startFeed(t, false)
	forEachTable := func(statement string) {
		_, err := f.conn.Exec(t.Context(), `set session_replication_role = replica; do $$ declare t text; begin
			foreach t in array '{_chains, _cursors, _unwinds, _feeds, _feed_deliveries, token_mint}'::text[] loop execute format('`+statement+`', t); end loop; end $$`)
		f.requireNoError(err)
	}
	f.commitAndDrain(3, fmt.Sprintf(insertBlocks, 1, 3))
	forEachTable("create table public.%1$I as table sluice.%1$I")
	f.commitAndDrain(3, "update sluice.token_mint set value = 99 where block_number >= 2", store.Unwind{First: 2, Reason: "reorg"})
	forEachTable("delete from sluice.%1$I; insert into sluice.%1$I table public.%1$I")

	// The chain has returned to the first branch, so this database never sees the reorg.
	if diff := cmp.Diff(f.commitAndDrain(4, fmt.Sprintf(insertBlocks, 4, 4)), f.consumer.Rows()); diff != "" {
		t.Errorf("rows (-table +consumer):\n%s", diff)
	}
}
