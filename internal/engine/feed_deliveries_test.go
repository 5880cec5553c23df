package engine_test

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sluice/internal/devchain"
	"sluice/internal/feed"
	"sluice/internal/feed/feedtest"
	"sluice/internal/store"
)

// A feedScenario has a finalized feed and an ordinary one of the same table. Blocks 1 to 20
// each have a transfer of the token, of the block's number, and one of address(7), of 100 more.
type feedScenario struct {
	*world
	finalized, ordinary *feedtest.Consumer
}

func newFeedScenario(t *testing.T) *feedScenario {
	s := &feedScenario{scripted(t, 0), feedtest.Webhook(t, 1<<20), feedtest.Webhook(t, 1<<20)}
	s.options = "finality: 2"
	for block := 1; block <= 20; block++ {
		must(s.Append([]devchain.Log{emitted(address(7), 100+block), transfer(block)}))
	}
	must(s.Append(empty(2)...))
	return s
}

func (s *feedScenario) configure(entries, table string) {
	s.entries = entries + fmt.Sprintf("feeds:\n  final: {table: %s, finalized: true, batch: 1, %s}\n  ordinary: {table: %[1]s, batch: 1, %[3]s}\n",
		table, s.finalized.Config, s.ordinary.Config)
}

func (s *feedScenario) runUntilDelivered() {
	s.t.Helper()
	defer s.start().stop()
	s.until("the head is verified", func(c store.ChainStatus) bool { return s.verifiedToHead(c) && c.Finalized == s.head()-2 })
	if err := feed.Drain(s.t.Context(), s.db); err != nil {
		s.t.Fatal(err)
	}
}

func (s *feedScenario) plan() (*store.Registration, error) {
	db, layout, _ := s.assemble(s.config(), false)
	return db.Plan(s.t.Context(), layout)
}

type transferFilter func(value int64) bool

func isOfToken(value int64) bool { return value < 100 }

func isAnyTransfer(int64) bool { return true }

// listChainTransfers gives, from the chain alone, the rows that a consumer should have.
func (w *world) listChainTransfers(matches transferFilter) (rows []string) {
	for _, l := range w.Logs(1, uint64(w.head())) {
		if value := new(big.Int).SetBytes(l.Data); l.Topics[0] == transferTopic && matches(value.Int64()) {
			rows = append(rows, fmt.Sprintf("%d %d %d %s %s", w.Info().ChainID, l.BlockNumber, l.Index, l.TxHash.Hex(), value))
		}
	}
	return rows
}

func (s *feedScenario) assertActedOnce(matches transferFilter) {
	s.t.Helper()
	if diff := cmp.Diff(s.listChainTransfers(matches), s.finalized.ListActions()); diff != "" || s.finalized.Unwinds() > 0 {
		s.t.Fatalf("the finalized feed sent %d unwinds; actions (-expected +actual):\n%s", s.finalized.Unwinds(), diff)
	}
}

func (s *feedScenario) assertMirrored(matches transferFilter, expectedUnwinds int) {
	s.t.Helper()
	if diff := cmp.Diff(s.listChainTransfers(matches), s.ordinary.Rows()); diff != "" || s.ordinary.Unwinds() != expectedUnwinds {
		s.t.Fatalf("the ordinary feed sent %d unwinds, expected %d; rows (-expected +actual):\n%s", s.ordinary.Unwinds(), expectedUnwinds, diff)
	}
}

var bothAddressesEntry = strings.Replace(tokenEntry, devchain.Token.Hex(), fmt.Sprintf("[%s, %s]", devchain.Token, address(7)), 1)

func formatViewEntry(query, key string) string {
	return tokenEntry + fmt.Sprintf("views: {deposits: {select: %q, key: [%s]}}\n", query, key)
}

func TestAnEditSendsAFinalizedFeedOnlyTheRowsThatItAdds(t *testing.T) {
	const columns = "select chain_id, block_number, log_index, tx_hash, value"
	filterView := func(condition string) string {
		return formatViewEntry("select * from token_transfer where "+condition, "log_index")
	}
	filterEvent := func(values string) string {
		return strings.Replace(tokenEntry, transferEvent, fmt.Sprintf("{event: %q, where: {from: [%s]}}", transferEvent, values), 1)
	}
	isSmall := func(value int64) bool { return value <= 10 }
	for _, tc := range []struct {
		name, table, before, after string
		// What the finalized feed's consumer has acted on in the end, and what the table has then.
		acted, stored transferFilter
		// The unwinds that the ordinary feed sends.
		expectedUnwinds int
	}{
		{"another address", "token_transfer", tokenEntry, bothAddressesEntry, isAnyTransfer, isAnyTransfer, 1},
		{"an earlier start", "token_transfer", tokenPlaced("start: 11"), tokenEntry, isOfToken, isOfToken, 1},
		{"a where value with no rows", "token_transfer", filterEvent(address(1).Hex()), filterEvent(address(1).Hex() + ", " + address(5).Hex()), isOfToken, isOfToken, 0},
		{"a where value with rows", "token_transfer", filterEvent(address(5).Hex()), filterEvent(address(5).Hex() + ", " + address(1).Hex()), isOfToken, isOfToken, 1},
		{"a column of the view", "deposits", formatViewEntry(columns+" from token_transfer", "log_index"),
			formatViewEntry(columns+", address from token_transfer", "log_index"), isOfToken, isOfToken, 1},
		{"another key of the view", "deposits", formatViewEntry(columns+" from token_transfer", "log_index"),
			formatViewEntry(columns+" from token_transfer", "value"), isOfToken, isOfToken, 1},
		{"an equivalent view", "deposits", filterView("value > 0"), filterView("value >= 1"), isOfToken, isOfToken, 0},
		{"a wider filter", "deposits", filterView("value % 2 = 0"), filterView("true"), isOfToken, isOfToken, 1},
		{"a narrower filter", "deposits", filterView("true"), filterView("value <= 10"), isOfToken, isSmall, 1},
		{"a disjoint filter", "deposits", filterView("value > 10"), filterView("value <= 10"), isOfToken, isSmall, 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := newFeedScenario(t)
			s.configure(tc.before, tc.table)
			s.runUntilDelivered()

			s.configure(tc.after, tc.table)
			changes := strings.Join(must(s.plan()).Changes, "\n")
			s.runUntilDelivered()
			s.assertActedOnce(tc.acted)
			s.assertMirrored(tc.stored, tc.expectedUnwinds)
			if !strings.Contains(changes, "feed final on dev: send the rows of blocks") || !strings.Contains(changes, "feed ordinary on dev: compare blocks") {
				t.Errorf("the plan does not say what the feeds will send:\n%s", changes)
			}
			if repeats := s.finalized.CountMessages() - len(s.finalized.ListActions()); repeats > 0 {
				t.Errorf("the finalized feed repeated %d messages", repeats)
			}
		})
	}
}

func TestReindexingATableSendsNoMessage(t *testing.T) {
	s := newFeedScenario(t)
	s.configure(tokenEntry, "token_transfer")
	s.runUntilDelivered()
	messageCount := s.finalized.CountMessages() + s.ordinary.CountMessages()
	must(s.db.Drop(t.Context(), "token", false))
	s.runUntilDelivered()
	s.assertActedOnce(isOfToken)
	s.assertMirrored(isOfToken, 0)
	if actual := s.finalized.CountMessages() + s.ordinary.CountMessages(); actual != messageCount {
		t.Errorf("the feeds have sent %d messages, expected %d", actual, messageCount)
	}
}

func TestAFinalizedFeedSendsTheRowsOfAFactorysNewChildren(t *testing.T) {
	s := &feedScenario{scripted(t, 0), feedtest.Webhook(t, 1<<20), feedtest.Webhook(t, 1<<20)}
	s.options = "finality: 2"
	must(s.Append([]devchain.Log{created(address(8), address(21))}, []devchain.Log{created(address(9), address(22))},
		[]devchain.Log{emitted(address(22), 1), emitted(address(21), 2)}, []devchain.Log{emitted(address(22), 3)}, nil, nil))
	for _, start := range []int{2, 1} {
		s.configure(factoryEntries(start), "child_transfer")
		s.runUntilDelivered()
	}
	s.assertActedOnce(isAnyTransfer)
	s.assertMirrored(isAnyTransfer, 1)
}

// corruptBeforeDelivery indexes the chain, and changes the rows before any feed has read them.
func (s *feedScenario) corruptBeforeDelivery(statement, entries, table string) {
	s.onceWith(entries)
	s.exec(statement)
	s.configure(entries, table)
	s.runUntilDelivered()
}

func TestARepairThatAddsRowsDoesNotUnwindAFinalizedFeed(t *testing.T) {
	s := newFeedScenario(t)
	s.corruptBeforeDelivery("delete from sluice.token_transfer where value in (3, 104, 17)", bothAddressesEntry, "token_transfer")
	s.verify(true)
	s.runUntilDelivered()
	s.assertActedOnce(isAnyTransfer)
	s.assertMirrored(isAnyTransfer, 1)
}

func TestARepairUnwindsAFinalizedFeedFromTheFirstFalseRow(t *testing.T) {
	for name, statement := range map[string]string{
		"a wrong value":     "update sluice.token_transfer set value = 99 where block_number = 15",
		"a row with no log": `insert into sluice.token_transfer select chain_id, block_number, 7, block_time, tx_hash, address, "from", "to", value from sluice.token_transfer where block_number = 15`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newFeedScenario(t)
			s.corruptBeforeDelivery(statement+"; delete from sluice.token_transfer where block_number = 3",
				formatViewEntry("select * from token_transfer where value <> 5", "log_index"), "deposits")
			// Rows that an edit has changed or excluded are no false rows.
			s.configure(formatViewEntry("select *, 1 as extra from token_transfer where value <> 8", "log_index"), "deposits")
			s.runUntilDelivered()
			s.verify(true)
			s.runUntilDelivered()
			expected := s.listChainTransfers(isOfToken)
			if diff := cmp.Diff(expected, s.finalized.ListValidRows()); diff != "" || s.finalized.Unwinds() != 1 {
				t.Fatalf("%d unwinds; rows (-expected +actual):\n%s", s.finalized.Unwinds(), diff)
			}
			if diff := cmp.Diff(expected[:14], s.finalized.ListActions()[:14]); diff != "" {
				t.Errorf("actions before block 15 (-expected +actual):\n%s", diff)
			}
		})
	}
}

func TestARepairDoesNotUnwindRowsThatAUsersTableExcludes(t *testing.T) {
	s := newFeedScenario(t)
	s.exec("create table public.allowed as select generate_series(1, 20) as value")
	s.corruptBeforeDelivery("delete from sluice.token_transfer where block_number = 3",
		formatViewEntry("select * from token_transfer join public.allowed using (value)", "log_index"), "deposits")
	s.exec("delete from public.allowed where value = 9")
	s.verify(true)
	s.runUntilDelivered()
	s.assertActedOnce(isOfToken)
}

func TestACrashWhileAnEditsRowsAreSentRepeatsAndMissesNone(t *testing.T) {
	s := newFeedScenario(t)
	s.configure(tokenEntry, "token_transfer")
	s.runUntilDelivered()
	s.configure(bothAddressesEntry, "token_transfer")
	s.finalized.LoseAnswers(true)
	running := s.start()
	s.await("a row has come and is not acknowledged", func() bool { return len(s.finalized.ListActions()) > 20 })
	running.stop()
	s.finalized.LoseAnswers(false)
	s.runUntilDelivered()
	s.assertActedOnce(isAnyTransfer)
	if actual := len(s.finalized.Rows()); actual != 40 {
		t.Errorf("%d rows have come with distinct ids, expected 40", actual)
	}
}

func TestAViewCannotLoseAColumnOfAFinalizedFeedsKeys(t *testing.T) {
	s := newFeedScenario(t)
	s.configure(formatViewEntry("select * from token_transfer", "log_index"), "deposits")
	s.runUntilDelivered()
	s.configure(formatViewEntry("select chain_id, block_number, log_index, value from token_transfer", "log_index"), "deposits")
	_, err := s.plan()
	wantError(t, err, "tx_hash", "sluice drop final")
}

func TestConsumersEndWithTheTableAfterAFailoverLosesReorganisedBlocks(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		t.Run(fmt.Sprint("restarts=", restarts), func(t *testing.T) {
			w, cluster := onOwnServer(t)
			s := &feedScenario{w, feedtest.Webhook(t, 1<<20), feedtest.Webhook(t, 1<<20)}
			s.options = "finality: 5"
			s.configure(tokenPlaced("start: 881"), "token_transfer")
			isIndexed := func(value int64) bool { return value >= 881 }
			running := s.start()
			s.awaitFollower(s.ordinary, 20, 0)
			handler, target := s.streamAfter("token_transfer", "order=block_number&block_number.lt=0")
			stream := feedtest.Stream(t, handler, target)
			cluster.Snapshot()
			for i := range 3 {
				must(s.Append(transfers(901+i, 1)...))
				s.awaitFollower(s.ordinary, 21+i, 0)
			}
			s.awaitFollower(stream, 23, 0)
			s.awaitFollower(s.finalized, 18, 0)

			cluster.Kill()
			if restarts {
				running.stop()
			}
			must(s.Replace(3, transfers(1001, 4)...))
			cluster.Restore()
			if restarts {
				s.start()
			}
			expected := s.listChainTransfers(isIndexed)
			for _, consumer := range []*feedtest.Consumer{s.ordinary, stream} {
				s.eventually(func() string { return cmp.Diff(expected, consumer.Rows()) })
			}
			s.await("block 899 is final", func() bool { return slices.Contains(s.finalized.ListActions(), expected[18]) })
			s.assertActedOnce(func(value int64) bool { return isIndexed(value) && value <= 899 })
		})
	}
}

func TestAReorgOfAnAnnouncementDoesNotUnwindAChildsFinalLogs(t *testing.T) {
	s := &feedScenario{scripted(t, 0), feedtest.Webhook(t, 1<<20), feedtest.Webhook(t, 1<<20)}
	s.options = "finality: 2"
	must(s.Append([]devchain.Log{emitted(address(22), 1)}, []devchain.Log{created(address(8), address(21))},
		[]devchain.Log{emitted(address(21), 2)}, nil, nil, []devchain.Log{created(address(8), address(22))}))
	s.configure(strings.Replace(factoryEntries(2), "  child:\n", "  child:\n    start: 1\n", 1), "child_transfer")
	s.runUntilDelivered()
	must(s.Replace(1, empty(2)...))
	s.runUntilDelivered()
	s.assertActedOnce(isAnyTransfer)
	s.assertMirrored(func(value int64) bool { return value == 2 }, 2) // of the announcement's block, and of the child's log
}

func TestARestartWithAnUnrelatedEditSendsNoUnwind(t *testing.T) {
	s := newFeedScenario(t)
	for i, entries := range []string{tokenEntry, tokenEntry + countEntry, tokenEntry + countEntry} {
		s.configure(entries, "token_transfer")
		must(s.Append([]devchain.Log{transfer(21 + i)}))
		s.runUntilDelivered()
	}
	s.assertMirrored(isOfToken, 0)
}

func TestARepairDoesNotUnwindRowsThatWerePrunedFromAUnion(t *testing.T) {
	formatEntries := func(start int) string {
		return tokenEntry + fmt.Sprintf("  other: {address: %q, start: %d, events: [%q]}\n", address(7), start, transferEvent) +
			"views: {deposits: {select: select * from token_transfer union all select * from other_transfer, key: [log_index]}}\n"
	}
	s := newFeedScenario(t)
	s.corruptBeforeDelivery("delete from sluice.token_transfer where block_number = 3", formatEntries(1), "deposits")
	s.configure(formatEntries(11), "deposits")
	if err := s.register(true); err != nil {
		t.Fatal(err)
	}
	s.runUntilDelivered()
	s.assertMirrored(func(value int64) bool { return value != 3 }, 0)
	s.verify(true)
	s.runUntilDelivered()
	s.assertActedOnce(isAnyTransfer)
}

func TestAnUnacknowledgedRowKeepsItsKeyThroughAnEditOfTheKeyColumns(t *testing.T) {
	s := newFeedScenario(t)
	for i, key := range []string{"log_index", "value"} {
		s.configure(formatViewEntry("select * from token_transfer", key), "deposits")
		changes := strings.Join(must(s.plan()).Changes, "\n")
		if strings.Contains(changes, "feed final: make idempotency keys from") != (i > 0) {
			t.Errorf("the plan must mention the key columns only if they change; with key %s it is:\n%s", key, changes)
		}
		s.finalized.LoseAnswers(true)
		running, messageCount := s.start(), s.finalized.CountMessages()
		s.await("a row has come and is not acknowledged", func() bool { return s.finalized.CountMessages() > messageCount })
		running.stop()
	}
	s.finalized.LoseAnswers(false)
	s.runUntilDelivered()
	s.assertActedOnce(isOfToken)
}

func TestANewFeedOfACallsTableStartsWithNoUnwind(t *testing.T) {
	s := newFeedScenario(t)
	s.entries = tokenEntry + fmt.Sprintf(`calls: {tokens: {select: "select chain_id, block_number, address from token_transfer", functions: ["symbol() returns (string)"]}}
feeds: {ordinary: {table: tokens, %s}}
`, s.ordinary.Config)
	for range 2 {
		must(s.Append([]devchain.Log{transfer(21)}))
		s.runUntilDelivered()
	}
	if unwindCount, rows := s.ordinary.Unwinds(), s.ordinary.Rows(); unwindCount > 0 || len(rows) != 1 {
		t.Errorf("the feed sent %d unwinds and the rows %q, expected no unwind and one row", unwindCount, rows)
	}
}

func TestARepairDoesNotUnwindRowsWhoseJoinedRowHasExpired(t *testing.T) {
	s := newFeedScenario(t)
	s.corruptBeforeDelivery("delete from sluice.token_transfer where block_number = 12",
		tokenEntry+fmt.Sprintf("  other: {address: %q, start: 1, keep: 25, events: [%q]}\n", address(7), transferEvent)+
			"views: {deposits: {key: [log_index], select: select t.* from token_transfer t join other_transfer o"+
			" on o.chain_id = t.chain_id and o.block_number <= t.block_number and o.value = 101}}\n", "deposits")
	must(s.Append(empty(10)...))
	s.runUntilDelivered()
	s.holds("select count(*)::text from sluice.deposits", "0")
	s.verify(true)
	s.runUntilDelivered()
	s.assertActedOnce(func(value int64) bool { return isOfToken(value) && value != 12 })
}

func TestARepairUnwindsAFalseRowOfAViewWithAStableFunction(t *testing.T) {
	s := newFeedScenario(t)
	s.corruptBeforeDelivery("update sluice.token_transfer set value = 99 where block_number = 15",
		formatViewEntry("select *, date_trunc('day', block_time) as day from token_transfer", "log_index"), "deposits")
	s.verify(true)
	s.runUntilDelivered()
	if diff := cmp.Diff(s.listChainTransfers(isOfToken), s.finalized.ListValidRows()); diff != "" {
		t.Errorf("rows (-expected +actual):\n%s", diff)
	}
}
