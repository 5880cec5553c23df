package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"sluice/internal/config"
	"sluice/internal/derive"
	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/layout"
	"sluice/internal/store"
)

const balancesEntry = `rollups:
  balances:
    select: |
      select chain_id, block_number, log_index, "to" as holder, value as balance from token_transfer
      union all
      select chain_id, block_number, log_index, "from", -value from token_transfer
    key: [holder]
    merge: {balance: sum}
`

// balancesAgree sets the rollup against the chain's own tally.
func (w *world) balancesAgree() {
	w.t.Helper()
	tally := w.Expected(1, w.Info().Head).ERC20
	w.holds("select format('%s %s %s', count(*), count(*) filter (where balance <> 0), sum(abs(balance))) from sluice.balances",
		fmt.Sprint(tally.Accounts, " ", tally.NonZeroAccounts, " ", strings.Trim(string(must(json.Marshal(&tally.SumAbsBalance))), `"`)))
}

func TestRollupCommitsWithItsEventsAndIsUnwound(t *testing.T) {
	w := dense(t, 0.01)
	w.entries += balancesEntry
	w.start()
	w.settles()
	w.balancesAgree()
	for _, reorg := range [][2]uint64{{0, 6}, {3, 4}, {6, 2}, {400, 401}} {
		must(w.Reorg(reorg[0], reorg[1]))
		w.settles()
		w.ready()
		w.balancesAgree()
		if reorg[0] < 10 {
			w.holds(`select count(*)::text from sluice.balances b join sluice.token_transfer t using (block_number, log_index)
				where block_number = (select max(block_number) from sluice.token_transfer) and b.xmin <> t.xmin`, "0")
		}
	}
}

func TestAddingOrChangingARollupAsksTheNodeForNoOldBlock(t *testing.T) {
	w := dense(t, 0.01)
	w.once()
	w.Stats(true)
	const view = "views:\n  rich: {select: 'select chain_id, holder, %s from balances where balance > 0', key: [chain_id, holder]}\n"
	w.entries = tokenEntry + strings.Replace(balancesEntry, "balance: sum", "balance: max", 1) + fmt.Sprintf(view, "balance")
	w.once()
	w.exec("grant select on sluice.balances, sluice.rich to public")

	// Until the successor has caught up, the old table and its view answer.
	before := must(w.strings("select count(*)::text from sluice.rich"))
	w.entries = tokenEntry + strings.NewReplacer("value as balance", "value as balance, 1 as moves", "-value", "-value, 1", "sum}", "sum, moves: sum}").
		Replace(balancesEntry) + fmt.Sprintf(view, "moves")
	must(0, w.register(false))
	w.holds("select count(balance)::text from sluice.rich", before...)
	w.holds("select table_name from sluice._status where not ready and table_name <> 'token_transfer' order by 1", "balances", "rich")

	w.once()
	w.ready()
	w.balancesAgree()
	w.holds("select (min(moves) > 0)::text from sluice.rich", "true")
	w.holds("select (has_table_privilege('public', 'sluice.balances', 'select') and has_table_privilege('public', 'sluice.rich', 'select'))::text", "true")
	w.holds(`select count(*)::text from pg_class where relkind in ('r', 'v') and relname ~ '^_(next|select|journal)_'`, "2")
	if calls := w.Stats(false).Calls; calls["eth_getLogs"]+calls["eth_getBlockReceipts"] > 0 {
		t.Errorf("the node was asked %v", calls)
	}
}

func TestRepairReachesTheRollup(t *testing.T) {
	w := dense(t, 0.005)
	w.once()
	w.exec("delete from sluice.token_transfer where block_number = 50")
	w.entries += balancesEntry
	w.once()
	w.verify(true)
	w.once()
	w.balancesAgree()
}

func TestVerifyFindsARollupRowEditedByHand(t *testing.T) {
	w := scripted(t, 5)
	w.entries += balancesEntry
	w.once()
	if differences := w.verify(false); len(differences) > 0 {
		t.Fatalf("before the edit: %v", differences)
	}
	w.exec("update sluice.balances set balance = 0 where balance > 0")
	if differences := w.verify(true); !slices.Equal(differences, []store.Difference{{Table: "balances", Block: 5}}) {
		t.Fatalf("after the edit: %v", differences)
	}
	w.once()
	w.holds("select balance::text from sluice.balances b order by b.balance", "-15", "15")
}

func TestDropTakesWhatIsMadeFromTheEntry(t *testing.T) {
	w := scripted(t, 5)
	w.entries += balancesEntry + "views:\n  everyone: {select: table balances, key: [holder]}\n"
	w.once()
	w.exec("create view mine as table sluice.everyone")
	_, err := w.db.Drop(t.Context(), "token", false)
	wantError(t, err, "view mine depends on", "remove that first")
	w.exec("drop view mine")
	if tables := must(w.db.Drop(t.Context(), "token", false)); strings.Join(tables, " ") != "balances everyone token_transfer" {
		t.Errorf("dropped %v", tables)
	}
	w.holds(`select relname::text from pg_class where relnamespace = 'sluice'::regnamespace and relname ~ 'balances|token'`)
}

func rollupOf(query string) string {
	return "rollups:\n  r:\n    select: |\n      " + strings.ReplaceAll(query, "\n", "\n      ") + "\n    key: [address]\n    merge: {v: sum}\n"
}

func TestUnsoundRollupsAreRefusedWithTheReason(t *testing.T) {
	w := scripted(t, 0)
	w.exec("create table prices (price numeric); create function luck() returns int language sql stable return 4")
	const from = "select chain_id, block_number, log_index, address, %s as v from token_transfer t %s"
	for _, tc := range []struct{ value, rest, reason string }{
		{"sum(value)", "group by 1, 2, 3, 4", "an aggregate"},
		{"(select max(value) from token_transfer)", "", "an aggregate"},
		{"sum(value) over ()", "", "a window function"},
		{"(select distinct value from token_transfer u where u.tx_hash = t.tx_hash)", "", "`distinct`"},
		{"value", "limit 10", "`limit`"},
		{"value", "union select 1, 1, 1, '', 1", "only `union all`"},
		{"value", "except all select 1, 1, 1, '', 1", "only `union all`"},
		{"value", "tablesample system (50)", "`tablesample`"},
		{"value * random()", "", "random()"},
		{"value", "where block_time > now() - interval '1 day'", "now()"},
		{"value", "where block_time > current_date", "the clock"},
		{"luck()", "", "luck()"},
		{"value * price", ", prices", "reads prices"},
		{"value", "where exists (select from pg_class)", "reads pg_class"},
		{"value", "where exists (select from recent_transfer)", "has `keep`"},
		{"value", "where exists (select from balances)", "a rollup, whose rows change"},
		{"tx_hash", "", "cannot be summed"},
		{"value as w, value", "", `"w" of r is neither in its key nor merged`},
		{"value", "; drop table prices", "multiple commands"},
	} {
		w.entries = tokenEntry + fmt.Sprintf("  recent: {address: any, keep: 5, events: [%q]}\n", transferEvent) +
			balancesEntry + strings.TrimPrefix(rollupOf(fmt.Sprintf(from, tc.value, tc.rest)), "rollups:\n")
		err := w.register(false)
		if _, ok := errors.AsType[*config.Error](err); !ok || !strings.Contains(err.Error(), tc.reason) {
			t.Errorf("%s %s: got %v; want a config error that says %q", tc.value, tc.rest, err, tc.reason)
		}
	}

	w.entries = tokenEntry + rollupOf("select chain_id, block_number, log_index, address,\n  'é' || valeu as v\nfrom token_transfer")
	wantError(t, w.register(false), "sluice.yaml:16:", `column "valeu" does not exist`)
	w.holds("select nspname::text from pg_namespace where nspname = 'sluice'")
}

func TestRehearsalFindsASelectThatFailsOnStoredRows(t *testing.T) {
	w := scripted(t, 50)
	w.once()
	const query = "select chain_id, block_number, log_index, address, 1 / (value - %d) as v from token_transfer"
	for divisorOffset, isValid := range map[int]bool{51: true, 50: false} {
		w.entries = tokenEntry + rollupOf(fmt.Sprintf(query, divisorOffset))
		cfg := w.config()
		plan := must(w.db.Plan(t.Context(), layout.Of(cfg)))
		err := w.db.Scratch(t.Context(), func(tx pgx.Tx) error { return derive.Rollup(cfg.Rollups[0]).Rehearse(t.Context(), tx, plan) })
		if !isValid {
			wantError(t, err, "fails on stored rows", "division by zero")
		} else if err != nil {
			t.Error(err)
		}
	}
}

func TestRollupsUseUTCWhateverTheServerDoes(t *testing.T) {
	w := scripted(t, 3)
	w.exec(fmt.Sprintf("alter database %s set timezone = 'Asia/Kathmandu'", pgx.Identifier{w.sql.Config().ConnConfig.Database}.Sanitize()))
	w.entries += `rollups:
  daily: {select: "select chain_id, block_number, log_index, date_trunc('day', block_time) as day, 1 as n from token_transfer", key: [day], merge: {n: sum}}
`
	w.once()
	w.holds("select format('%s %s', extract(epoch from day)::bigint % 86400, n) from sluice.daily", "0 3")
}

func TestEditRestartsAFailedRollup(t *testing.T) {
	w := scripted(t, 2)
	const query = "select chain_id, block_number, log_index, address, 6 / %s as v from token_transfer"
	w.entries = tokenEntry + rollupOf(fmt.Sprintf(query, "(3 - value)"))
	w.once()
	must(w.Append(transfers(3, 1)...))
	w.once()
	w.holds("select problem from sluice._status where problem is not null",
		"rollup r failed at block 3: division by zero (SQLSTATE 22012); correct its select and restart")
	w.entries = tokenEntry + rollupOf(fmt.Sprintf(query, "nullif(3 - value, 0)"))
	w.once()
	w.eventually(func() string { return w.differs([]string{"9"}, "select v::integer::text from sluice.r") })
	w.holds("select problem from sluice._status where problem is not null or not ready")
}

func TestB39CallsAreReadOnceAndFailuresAreNull(t *testing.T) {
	w := dense(t, 0.001)
	w.entries = fmt.Sprintf(`contracts:
  token: {address: any, start: 1, events: [%q]}
calls:
  tokens:
    select: select chain_id, block_number, address from token_transfer
    functions: ["symbol() returns (string)", "decimals() returns (uint8)"]
rollups:
  volume:
    select: select t.chain_id, t.block_number, log_index, left(symbol, 32) as symbol, 1 as n from token_transfer t join tokens using (chain_id, address)
    key: [symbol]
    merge: {n: sum}
`, transferEvent)
	w.start()
	w.until("the head is verified", w.verifiedToHead)
	const token = "select format('%s %s %s', sluice.hex(address), symbol, decimals) from sluice.tokens where symbol is not null"
	w.holds(token, strings.ToLower(devchain.Token.Hex())+" USDC 6")
	for _, reorg := range [][2]uint64{{0, 3}, {2, 3}} {
		must(w.Reorg(reorg[0], reorg[1]))
		w.until("the head is verified", w.verifiedToHead)
	}
	w.holds("select format('%s %s', sluice.hex(address), block_number) from sluice.tokens order by 1",
		must(w.strings("select format('%s %s', sluice.hex(address), min(block_number)) from sluice.token_transfer group by address order by 1"))...)
	w.holds("select n::text from sluice.volume where symbol = 'USDC'", fmt.Sprint(len(w.sent(1, w.head()))))
}

func TestAJoinWaitsForItsSourcesToCatchUp(t *testing.T) {
	w := dense(t, 0.02)
	w.entries += balancesEntry + `  spenders:
    select: |
      select a.chain_id, a.block_number, a.log_index, a."to" as spender, t.value as moved
      from token_transfer a, token_transfer t where (a.chain_id, a.tx_hash) = (t.chain_id, t.tx_hash)
    key: [spender]
    merge: {moved: sum}
`
	must(0, w.register(false))
	w.exec(`create table early (name text);
		create function note() returns trigger language plpgsql as $$ begin
			insert into early select tg_table_name from sluice._cursors where name = 'token_transfer' and not caught_up; return null;
		end $$;
		create trigger note before insert on sluice.balances execute function note();
		create trigger note before insert on sluice.spenders execute function note()`)
	// One commit could otherwise end the history and bring the head too.
	passed := make(chan struct{})
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_getLogs" && strings.Contains(string(call.Params), fmt.Sprintf(`"toBlock":"%#x"`, w.head())) {
			select {
			case <-passed:
			case <-t.Context().Done():
			}
		}
		return next()
	})
	running := w.launch(w.config(), true)
	w.eventually(func() string { return w.differs([]string{"balances"}, "select distinct name from early") })
	close(passed)
	must(0, w.wait(running))
	w.holds("select distinct name from early", "balances")
	w.holds(`select (select sum(moved) from sluice.spenders) - sum(t.value) || ''
		from sluice.token_transfer a join sluice.token_transfer t using (tx_hash)`, "0")
}

func TestRollupThatTrailsABackfillIsExactAtItsOwnBlock(t *testing.T) {
	w := scripted(t, 1000)
	w.entries += `rollups:
  totals: {select: "select chain_id, block_number, log_index, value as total from token_transfer", key: [], merge: {total: sum}}
`
	passed := make(chan struct{})
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_getLogs" && strings.Contains(string(call.Params), `"fromBlock":"0x201"`) {
			select {
			case <-passed:
			case <-t.Context().Done():
			}
		}
		return next()
	})
	// Block n has a transfer of n.
	const isExact = `
		select (coalesce((select total from sluice.totals), 0) = n * (n + 1) / 2)::text
		from (select greatest(indexed, 0) from sluice._status where table_name = 'totals') s (n)`
	w.start()
	w.settlesOn("token_transfer", 1, 0x200)
	w.holds(isExact, "true")
	close(passed)
	w.settles()
	w.holds("select total::text from sluice.totals", "500500")
}
