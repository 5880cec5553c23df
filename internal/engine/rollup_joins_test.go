package engine_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/feed/feedtest"
	"sluice/internal/store"
)

func newPayment(from, to, value int) devchain.Log {
	return devchain.Log{Address: devchain.Token, Topics: []common.Hash{transferTopic, word(from), word(to)}, Data: word(value).Bytes()}
}

// mineAndWait appends one block, so that each block is a step of its own.
func (w *world) mineAndWait(logs ...devchain.Log) {
	w.t.Helper()
	must(w.Append(logs))
	w.waitUntilIndexed()
}

// waitUntilIndexed waits until the stored branch is the node's, and every table that has not stopped is at its head.
func (w *world) waitUntilIndexed() {
	w.t.Helper()
	head := w.Blocks(w.Info().Head, w.Info().Head)[0]
	query := fmt.Sprintf(`select table_name from sluice._status where problem is null and (indexed <> %d or not ready
		or not exists (select from sluice._checkpoints where hash = '\x%x'))`, head.Number, head.Hash)
	w.eventually(func() string { return w.differs(nil, query) })
}

func formatRollup(name, query, key, merge string) string {
	return fmt.Sprintf("  %s: {select: %q, key: [%s], merge: {%s}}\n", name, query, key, merge)
}

const (
	positionOfT = "select t.chain_id, t.block_number, t.log_index, "
	// Account 1 lends to account n, and account n repays.
	openLoans     = positionOfT + `t.value as total from token_transfer t left join token_transfer r on (r.chain_id, r."from") = (t.chain_id, t."to") where r."from" is null and get_byte(t."from", 19) = 1`
	chainedTotals = positionOfT + `t.value as total from token_transfer t join token_transfer u on u."from" = t."to"`
)

func TestLateRowOfAnOuterJoinIsSubtracted(t *testing.T) {
	w := scripted(t, 0)
	w.entries += "rollups:\n" + formatRollup("open_loans", openLoans, "", "total: sum")
	w.start()
	for borrower := range 10 {
		w.mineAndWait(newPayment(1, 10+borrower, 100))
	}
	for borrower := range 9 {
		w.mineAndWait(newPayment(10+borrower, 2, 100))
	}
	w.holds("select total::text from sluice.open_loans", "100")

	w.mineAndWait(newPayment(19, 2, 100))
	w.holds("select total::text from sluice.open_loans")
	must(w.Replace(3, empty(4)...))
	w.waitUntilIndexed()
	w.holds("select total::text from sluice.open_loans", "300")
}

func TestLateRowOfAnInnerJoinIsMerged(t *testing.T) {
	w := scripted(t, 0)
	w.entries += "rollups:\n" + formatRollup("chained", chainedTotals, "", "total: sum")
	w.start()
	for i := range 12 {
		w.mineAndWait(newPayment(1+i%2, 2-i%2, 5))
	}
	w.holds("select total::text from sluice.chained", "360")
}

func TestLateRowOfOneUnionArmInASubqueryIsSubtracted(t *testing.T) {
	// Both arms share the scan of u, and a row of u needs to match only one of them.
	const parties = `token_transfer u, lateral (select u."from" union all select u."to") parties (account) where u.value = 1`
	const loans = positionOfT + "value as total from token_transfer t where value > 1 and "
	w := scripted(t, 0)
	w.entries += "rollups:\n" +
		formatRollup("by_exists", loans+"not exists (select from "+parties+` and account = t."to")`, "", "total: sum") +
		formatRollup("by_in", loans+`"to" not in (select account from `+parties+")", "", "total: sum")
	w.start()
	w.mineAndWait(newPayment(1, 10, 100), newPayment(1, 11, 20), newPayment(1, 12, 3))
	w.mineAndWait(newPayment(10, 2, 1))
	w.mineAndWait(newPayment(2, 11, 1))
	w.holds("select concat_ws(' ', e.total, i.total) from sluice.by_exists e, sluice.by_in i", "3 3")
}

// checkRollupRefusals registers each select. An empty reason means that it must be accepted.
func (w *world) checkRollupRefusals(reasonsByQuery map[string]string) {
	w.t.Helper()
	for query, reason := range reasonsByQuery {
		w.entries = tokenEntry + "rollups:\n" + formatRollup("r", query, "", "total: sum")
		if err := w.register(false); (err == nil) != (reason == "") || err != nil && !strings.Contains(err.Error(), reason) {
			w.t.Errorf("%s: got %v; expected the refusal %q", query, err, reason)
		}
	}
}

func TestRollupWithARelativeTimeLiteralIsRefused(t *testing.T) {
	const query = positionOfT + "value as total from token_transfer t where "
	scripted(t, 0).checkRollupRefusals(map[string]string{
		query + "block_time > 'yesterday'":                           "'yesterday'",
		query + "block_time > timestamptz 'NOW' - interval '1 day'":  "'NOW'",
		query + "block_time > 'today 12:00'::timestamp":              "'today 12:00'",
		query + "block_time > '2020-01-01' and value::text <> 'now'": "",
	})
}

func TestJoinRollupThatCannotBeEvaluatedAtAPastBlockIsRefused(t *testing.T) {
	scripted(t, 0).checkRollupRefusals(map[string]string{
		chainedTotals + " and u.ctid <> t.ctid": "ctid",
		chainedTotals + " for share":            "FOR SHARE",
	})
}

func TestFunctionBodyIsSearchedForTablesOnlyWhereItCanReadThem(t *testing.T) {
	w := scripted(t, 0)
	w.exec(`create table decimals (digit_count int);
		create function scale_amount(decimals int) returns numeric language sql immutable as 'select power(10, decimals)';
		create function get_unit(n int) returns numeric language plpgsql immutable as $$
			begin -- Don't execute a select from decimals.
			return 10 ^ n; /* or table decimals */ end $$;
		create function read_after_comment(n int) returns int language sql immutable as 'select digit_count from /* one row */ decimals';
		create function read_after_string(n int) returns int language sql immutable as $$ select length('--') + digit_count from decimals $$;
		create function read_after_comma(n int) returns int language sql immutable as 'select digit_count from abs(n), decimals'`)
	const query = positionOfT + "%s(2) as total from token_transfer t"
	w.checkRollupRefusals(map[string]string{
		fmt.Sprintf(query, "scale_amount"):       "",
		fmt.Sprintf(query, "get_unit"):           "",
		fmt.Sprintf(query, "read_after_comment"): "read_after_comment()",
		fmt.Sprintf(query, "read_after_string"):  "read_after_string()",
		fmt.Sprintf(query, "read_after_comma"):   "read_after_comma()",
	})
}

func TestRollupWithARewrittenPositionIsRefused(t *testing.T) {
	w := scripted(t, 0)
	for query, reason := range map[string]string{
		"select chain_id, block_number / 10 * 10 as block_number, log_index, value as total from token_transfer":                         "block_number",
		"select chain_id, block_number + 1 as block_number, log_index, value as total from token_transfer":                               "block_number",
		"select chain_id, log_index as block_number, log_index, value as total from token_transfer":                                      "block_number",
		positionOfT + "value as total from token_transfer t union all select 1, 0, 0, 5":                                                 "block_number",
		positionOfT + `u.value as total from token_transfer t right join token_transfer u on u."from" = t."to"`:                          "outer join",
		"select chain_id + 1 as chain_id, block_number, log_index, value as total from token_transfer":                                   "chain_id",
		"select 77777 as chain_id, block_number, log_index, value as total from token_transfer":                                          "chain_id",
		"with w as (select chain_id, block_number - 1 as block_number, log_index, value as total from token_transfer) select * from w t": "block_number",
	} {
		w.entries = tokenEntry + "rollups:\n" + formatRollup("r", query, "", "total: sum")
		if err := w.register(false); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v; expected an error that names %q", query, err, reason)
		}
	}
}

func TestJoinAcrossChainsIsRefused(t *testing.T) {
	w := scripted(t, 0)
	const entries = "  second: {id: 17000, rpc: 'http://127.0.0.1:1'}\ncontracts:\n  token: {chains: [dev, second], address: any, start: 1, events: [%q]}\nrollups:\n%s"
	w.entries = fmt.Sprintf(entries, transferEvent, formatRollup("r", chainedTotals, "", "total: sum"))
	wantError(t, w.register(false), "another chain", "chain_id")
	w.entries = fmt.Sprintf(entries, transferEvent, formatRollup("r", chainedTotals+" and u.chain_id = t.chain_id", "", "total: sum"))
	if err := w.register(false); err != nil {
		t.Error(err)
	}
}

func TestImmutableFunctionThatReadsATableIsRefused(t *testing.T) {
	w := scripted(t, 0)
	w.exec(`create table prices (price numeric);
		create function get_price() returns numeric language plpgsql immutable as 'begin return (select max(price) from prices); end';
		create function get_indirect_price() returns numeric language sql immutable as 'select get_price()';
		create function get_parsed_price() returns numeric language sql immutable return (select max(price) from prices);
		create function get_constant_price() returns numeric language sql immutable as 'select extract(year from date ''2000-01-01'')'`)
	const query = positionOfT + "value * %s() as total from token_transfer t"
	for _, function := range []string{"get_price", "get_indirect_price", "get_parsed_price"} {
		w.entries = tokenEntry + "rollups:\n" + formatRollup("r", fmt.Sprintf(query, function), "", "total: sum")
		wantError(t, w.register(false), function+"()")
	}
	w.entries = tokenEntry + "rollups:\n" + formatRollup("r", fmt.Sprintf(query, "get_constant_price"), "", "total: sum")
	if err := w.register(false); err != nil {
		t.Error(err)
	}
}

func TestComputedLogIndexDoesNotCorruptThePosition(t *testing.T) {
	w := scripted(t, 3)
	w.entries += "rollups:\n" + formatRollup("r", "select chain_id, block_number, log_index - 1 as log_index, value as total from token_transfer", "", "total: sum")
	w.once()
	w.holds("select concat_ws(' ', total, block_number, log_index) from sluice.r", "6 3 -1")
}

func TestLateRowOfCallsIsMerged(t *testing.T) {
	w := scripted(t, 0)
	// The token is first called for a transfer of 3, so the earlier transfers gain their match late.
	w.entries += `calls:
  tokens: {select: "select chain_id, block_number, address from token_transfer where value = 3", functions: ["symbol() returns (string)"]}
rollups:
` + formatRollup("r", positionOfT+"value as total from token_transfer t join tokens using (chain_id, address)", "", "total: sum")
	w.start()
	for value := 1; value <= 4; value++ {
		w.mineAndWait(transfer(value))
	}
	w.holds("select total::text from sluice.r", "10")
}

func TestRollupCanTakeItsPositionFromBlocks(t *testing.T) {
	w := scripted(t, 1)
	const query = `select b.chain_id, number as block_number, 0 as log_index, value as total
		from blocks b left join token_transfer on token_transfer.block_number = number + 1`
	w.entries += "blocks: {start: 1}\nrollups:\n" + formatRollup("next_values", query, "block_number", "total: sum")
	w.start()
	w.waitUntilIndexed()
	w.mineAndWait(transfer(20))
	w.mineAndWait(transfer(30))
	w.holds("select concat_ws(' ', block_number, total) from sluice.next_values order by block_number", "1 20", "2 30", "3")
}

func TestCallsThatCouldMissAKeyAreRefused(t *testing.T) {
	w := scripted(t, 0)
	const join = `select t.chain_id, t.block_number, t."to" as address from token_transfer t join token_transfer u on u."from" = t."to"`
	for query, reason := range map[string]string{
		join: "a later block",
		"select chain_id, block_number / 10 * 10 as block_number, address from token_transfer":          "block_number",
		join + " and u.block_number <= t.block_number":                                                  "",
		"select chain_id, min(block_number) as block_number, address from token_transfer group by 1, 3": "",
	} {
		w.exec("drop schema if exists sluice cascade")
		w.entries = tokenEntry + fmt.Sprintf("calls:\n  tokens: {select: %q, functions: ['symbol() returns (string)']}\n", query)
		if err := w.register(false); (err == nil) != (reason == "") || err != nil && !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v; expected the refusal %q", query, err, reason)
		}
	}
}

func TestLateRowsAreFoundThroughIndexes(t *testing.T) {
	const blockCount, logsPerBlock, headBlockCount = 100, 50, 5
	w := scripted(t, 0)
	history := make([][]devchain.Log, blockCount)
	for i := range blockCount * logsPerBlock {
		history[i/logsPerBlock] = append(history[i/logsPerBlock], newPayment(i<<8+1, i<<8+2, 100))
	}
	must(w.Append(history...))
	w.options = "verify: basic"
	w.entries += "rollups:\n" + formatRollup("open_loans", openLoans, "", "total: sum") + formatRollup("chained", chainedTotals, "", "total: sum") +
		formatRollup("unspent", positionOfT+`"to", value as total from token_transfer t where not exists (select from token_transfer u where u."from" = t."to")`, "to", "total: last") +
		formatRollup("either", positionOfT+`u.value as total from token_transfer t join token_transfer u on u."from" = t."to" or u."to" = t."to"`, "", "total: max")
	// A backend reports its counts before it leaves pg_stat_activity.
	getReadRowCount := func(running *instance) (count int) {
		running.stop()
		w.eventually(func() string {
			return w.differs(nil, "select pid::text from pg_stat_activity where datname = current_database() and application_name = 'sluice'")
		})
		must(0, w.sql.QueryRow(t.Context(), `select (seq_tup_read + (select sum(idx_tup_read) from pg_stat_user_indexes i where i.relid = t.relid))::bigint
			from pg_stat_user_tables t where relname = 'token_transfer'`).Scan(&count))
		return count
	}
	running := w.start()
	w.waitUntilIndexed()
	before := getReadRowCount(running)

	running = w.start()
	for i := range headBlockCount {
		w.mineAndWait(newPayment((i*777)<<8+2, i<<8+3, 100))
	}
	if count := getReadRowCount(running) - before; count > blockCount*logsPerBlock/4 {
		t.Errorf("%d head blocks read %d rows of a table of %d", headBlockCount, count, blockCount*logsPerBlock)
	}
	w.holds("select concat_ws(' ', o.total, c.total) from sluice.open_loans o, sluice.chained c", "499500 500")
}

func TestJoinRollupOfAnEarlierReleaseIsRebuilt(t *testing.T) {
	w := scripted(t, 0)
	must(w.Append([]devchain.Log{newPayment(1, 2, 5)}, []devchain.Log{newPayment(2, 1, 7)}))
	w.entries += balancesEntry + formatRollup("chained", chainedTotals, "", "total: sum")
	w.once()
	// Format 4 stored only these keys, and missed the late row.
	w.exec(`update sluice.chained set total = 7;
		update sluice._cursors set definition = jsonb_strip_nulls(jsonb_build_object(
			'select', definition -> 'select', 'merge', definition -> 'merge', 'joins', definition -> 'joins')) where kind = 'rollup'`)
	const balancesOID = "select 'sluice.balances'::regclass::oid::text"
	oid := must(w.strings(balancesOID))
	w.once()
	w.eventually(func() string { return w.differs([]string{"12"}, "select total::text from sluice.chained") })
	w.holds(balancesOID, oid...)
}

func TestPollOfARollupIsStaleAfterALateRow(t *testing.T) {
	w := scripted(t, 0)
	w.entries += "rollups:\n" + formatRollup("open_loans", strings.Replace(openLoans, "t.value", `t."to", t.value`, 1), "to", "total: sum")
	w.start()
	w.mineAndWait(newPayment(1, 10, 100))
	handler, target := w.streamAfter("open_loans", "order=block_number")
	poll := func() int {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, strings.Replace(target, "/stream?", "?order=block_number&", 1), nil))
		return response.Code
	}
	w.mineAndWait(newPayment(1, 11, 100))
	if status := poll(); status != http.StatusOK {
		t.Errorf("after a new row: status %d; expected 200", status)
	}
	w.mineAndWait(newPayment(10, 2, 100))
	if status := poll(); status != http.StatusConflict {
		t.Errorf("after a late row has deleted a row that was polled: status %d; expected 409", status)
	}
}

// inverseRollups has a rollup that fails on a transfer of 0, and one that does not.
var inverseRollups = "rollups:\n" +
	formatRollup("inverses", positionOfT+"(1000000 / value)::bigint as total from token_transfer t", "", "total: sum") +
	formatRollup("totals", positionOfT+"value as total from token_transfer t", "", "total: sum") +
	"views:\n  inverse_view: {select: table inverses, key: [chain_id]}\n"

const problemRows = `select concat_ws(' ', table_name, indexed, ready, substring(problem from 'block \d+'), substring(problem from 'division by zero'))
	from sluice._status order by table_name collate "C"`

func TestFailingRollupStopsOnlyItsDependentsUntilAReorgRemovesTheCause(t *testing.T) {
	w := scripted(t, 2)
	w.entries += inverseRollups
	running := w.start()
	w.waitUntilIndexed()
	must(w.Append([]devchain.Log{transfer(0)}, []devchain.Log{transfer(4)}))
	w.eventually(func() string {
		select {
		case <-running.ended:
			t.Fatalf("the engine stopped: %v", running.err)
		default:
		}
		return w.differs([]string{
			"inverse_view 2 f block 3 division by zero", "inverses 2 f block 3 division by zero", "token_transfer 4 t", "totals 4 t",
		}, problemRows)
	})
	w.holds("select concat_ws(' ', i.total, t.total) from sluice.inverses i, sluice.totals t", "1500000 7")

	must(w.Replace(2, []devchain.Log{transfer(4)}, nil, nil))
	w.eventually(func() string {
		return w.differs([]string{"inverse_view 5 t", "inverses 5 t", "token_transfer 5 t", "totals 5 t"}, problemRows)
	})
	w.holds("select total::text from sluice.inverses", "1750000")
}

func TestFailingRollupNamesItsBlockWithinALongStep(t *testing.T) {
	w := scripted(t, 136)
	must(w.Append(transfers(0, 400)...))
	w.entries += inverseRollups
	w.once()
	w.eventually(func() string {
		return w.differs([]string{"inverses 136 block 137", "totals 536"},
			`select concat_ws(' ', table_name, indexed, substring(problem from 'block \d+')) from sluice._status where table_name in ('inverses', 'totals') order by 1`)
	})
	w.holds("select total::text from sluice.inverses", must(w.strings("select sum(round(1000000.0 / n))::text from generate_series(1, 136) n"))...)
}

func TestFailingEditOfARollupLeavesTheOldTable(t *testing.T) {
	w := scripted(t, 5)
	const query = positionOfT + "%s as total from token_transfer t"
	w.entries = tokenEntry + "rollups:\n" + formatRollup("r", fmt.Sprintf(query, "value"), "", "total: sum")
	w.once()
	w.entries = tokenEntry + "rollups:\n" + formatRollup("r", fmt.Sprintf(query, "1 / (value - 2)"), "", "total: sum")
	w.start()
	expected := []string{"r 5 f block 2 division by zero", "token_transfer 5 t"}
	w.eventually(func() string { return w.differs(expected, problemRows) })
	w.holds("select total::text from sluice.r", "15")

	// This reorg does not reach the failing block.
	must(w.Replace(1, empty(2)...))
	w.waitUntilIndexed()
	w.holds(problemRows, "r 4 f block 2 division by zero", "token_transfer 6 t")
}

func TestChangedRollupCanGainAChain(t *testing.T) {
	w := scripted(t, 2)
	second := devchaintest.Start(t, devchain.Config{Workload: devchain.Scripted, ChainID: 17000})
	must(second.Append(transfers(10, 2)...))
	const entries = "  second: {id: 17000, rpc: %q}\ncontracts:\n  token: {chains: [%s], address: any, start: 1, events: [%q]}\nrollups:\n%s"
	const query = positionOfT + "value as total from token_transfer t"
	w.entries = tokenEntry + "rollups:\n" + formatRollup("r", query, "", "total: sum")
	w.once()
	w.entries = fmt.Sprintf(entries, second.URL, "dev, second", transferEvent, formatRollup("r", query, "", "total: max"))
	w.start()
	w.eventually(func() string {
		return w.differs([]string{"2", "11"}, "select total::text from sluice.r order by chain_id")
	})
}

func TestFeedOnAViewStopsAtARowThatJoinsALaterBlock(t *testing.T) {
	for name, query := range map[string]string{
		"inner join":  positionOfT + `t.tx_hash, t.value from token_transfer t join token_transfer u on u."from" = t."to"`,
		"nested view": positionOfT + `t.tx_hash, u.value from token_transfer t left join payments u on u."from" = t."to" and 'sluice.token_transfer x' <> ''`,
		"not exists":  positionOfT + `t.tx_hash, t.value from token_transfer t where not exists (select from token_transfer u where u."from" = t."to")`,
	} {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 0)
			hook := feedtest.Webhook(t, 1<<20)
			w.entries += fmt.Sprintf("views:\n  payments: {select: table token_transfer, key: [log_index]}\n  pairs: {select: %q, key: [log_index]}\nfeeds: {sent: {table: pairs, %s}}\n", query, hook.Config)
			w.start()
			w.mineAndWait(newPayment(1, 2, 5))
			w.mineAndWait(newPayment(3, 1, 6)) // joins block 1, which is earlier
			if feed := w.waitUntilFeedSettles(); feed.Problem != "" {
				t.Fatalf("a join to an earlier block stopped the feed: %s", feed.Problem)
			}
			w.mineAndWait(newPayment(2, 4, 7)) // changes the view's rows of block 1
			if feed := w.waitUntilFeedSettles(); !strings.Contains(feed.Problem, "block_number=1") {
				t.Errorf("the feed's problem is %q; expected it to name block_number=1", feed.Problem)
			}
		})
	}
}

func TestFeedOnAViewStopsAtAChangeThatAReorgCouldRestore(t *testing.T) {
	const query = positionOfT + `t.tx_hash, t.value from token_transfer t where t.value = 5 and not exists (
		select from token_transfer u where u."from" = t."to" and not exists (select from token_transfer v where v."from" = u."to"))`
	w := scripted(t, 0)
	// Block 2 removes the row of block 1, and block 3 adds it again. The feed reads all three at once.
	must(w.Append([]devchain.Log{newPayment(1, 2, 5)}, []devchain.Log{newPayment(2, 3, 6)}, []devchain.Log{newPayment(3, 4, 7)}))
	w.once()
	w.entries += fmt.Sprintf("views:\n  settled: {select: %q, key: [log_index]}\nfeeds: {sent: {table: settled, %s}}\n", query, feedtest.Webhook(t, 1<<20).Config)
	w.start()
	w.waitUntilFeedSettles()
	must(w.Replace(1, empty(2)...))
	w.waitUntilIndexed()
	w.holds("select value::text from sluice.settled")
	if feed := w.waitUntilFeedSettles(); !strings.Contains(feed.Problem, "block_number=1") {
		t.Errorf("the feed's problem is %q; expected it to name block_number=1", feed.Problem)
	}
}

// waitUntilFeedSettles waits until the only feed has no lag or has stopped.
func (w *world) waitUntilFeedSettles() (feed store.FeedStatus) {
	w.t.Helper()
	w.await("the feed has no lag or has stopped", func() bool {
		feeds := must(w.db.Feeds(w.t.Context()))
		if len(feeds) == 0 {
			return false
		}
		feed = feeds[0]
		return feed.Problem != "" || w.differs([]string{fmt.Sprint(w.head() + 1)}, "select position #>> '{marks, 0, next}' from sluice._feeds") == ""
	})
	return feed
}
