package engine_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/feed/feedtest"
)

// formatEarlyChildEntries returns a factory at address 8 that starts at block 100, and children that start at block 0.
func formatEarlyChildEntries(childSettings string) string {
	return fmt.Sprintf(`contracts:
  factory: {address: %s, start: 100, events: [%[2]q]}
  child: {factory: {contract: factory, event: Created, field: child}, start: 0, events: [%[3]q, %[2]q]%[4]s}
`, address(8), createdEvent, transferEvent, childSettings)
}

const childTotalEntry = `rollups:
  totals: {select: "select chain_id, block_number, log_index, value as total from child_transfer", key: [], merge: {total: sum}}
`

// newEarlyChildWorld returns a chain of 400 blocks on which addresses 10 and 11 have
// emitted values 1 to 4, and only 10 has been announced.
func newEarlyChildWorld(t *testing.T) *world {
	w := scripted(t, 0)
	w.entries = formatEarlyChildEntries("")
	must(w.Append([]devchain.Log{emitted(address(10), 1)}, []devchain.Log{emitted(address(11), 2), emitted(address(12), 1000)}))
	must(w.Append(empty(148)...))
	must(w.Append([]devchain.Log{emitted(address(10), 3)}, []devchain.Log{created(address(8), address(10))}))
	must(w.Append(empty(247)...))
	must(w.Append([]devchain.Log{emitted(address(11), 4)}))
	return w
}

func (w *world) announceChild(child int) {
	must(w.Append([]devchain.Log{created(address(8), address(child))}))
}

func TestChildThatStartsBeforeItsFactoryGetsItsEarlierLogs(t *testing.T) {
	w := newEarlyChildWorld(t)
	w.entries += childTotalEntry
	w.once()
	w.holds(childValues, "1", "3")
	w.holds("select reason from sluice._unwinds")

	w.announceChild(11)
	w.once()
	w.holds(childValues, "1", "2", "3", "4")
	w.holds("select total::text from sluice.totals", "10")
	if differences := w.verify(false); len(differences) > 0 {
		t.Errorf("verify reports %v; expected no differences", differences)
	}
	if distrusted := w.status().Distrusted; len(distrusted) > 0 {
		t.Errorf("distrusted endpoints = %v; expected none", distrusted)
	}
}

func TestChildWithNoEarlierLogsCausesNoUnwind(t *testing.T) {
	w := newEarlyChildWorld(t)
	w.start()
	w.settlesOnValues("1", "3")
	must(w.Append([]devchain.Log{created(address(8), address(13)), emitted(address(13), 5)}))
	w.settlesOnValues("1", "3", "5")
	w.holds("select reason from sluice._unwinds")
}

func TestChildTableIsIncompleteUntilEarlierLogsAreStored(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		settings string
		expected []string
	}{
		"following the head": {"", []string{"1", "2", "3", "4"}},
		"past its end":       {", end: 300", []string{"1", "2", "3"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newEarlyChildWorld(t)
			w.entries = formatEarlyChildEntries(tc.settings)
			var isBlocked atomic.Bool
			release := make(chan struct{})
			w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
				params := strings.ToLower(string(call.Params))
				if call.Method == "eth_getLogs" && strings.Contains(params, `"fromblock":"0x0"`) && strings.Contains(params, strings.ToLower(address(11).Hex())) {
					isBlocked.Store(true)
					select {
					case <-release:
					case <-t.Context().Done():
					}
				}
				return next()
			})
			w.start()
			w.settlesOnValues("1", "3")
			w.announceChild(11)
			w.await("the earlier logs are requested", isBlocked.Load)
			w.waitForRows("select verified::text from sluice._status where table_name = 'factory_created'", "401")
			w.holds("select (indexed < coalesce(end_block, head))::text from sluice._status where table_name = 'child_transfer'", "true")
			close(release)
			w.until("the head is verified", w.verifiedToHead)
			w.holds(childValues, tc.expected...)
		})
	}
}

func TestReorgOfAnAnnouncementRemovesTheEarlierLogs(t *testing.T) {
	w := newEarlyChildWorld(t)
	w.entries += childTotalEntry
	w.start()
	w.settlesOnValues("1", "3")
	w.announceChild(11)
	w.settlesOnValues("1", "2", "3", "4")
	must(w.Replace(1, empty(2)...))
	w.settlesOnValues("1", "3")
	w.holds("select total::text from sluice.totals", "4")
	w.announceChild(11)
	w.settlesOnValues("1", "2", "3", "4")
}

func TestEarlierLogsOfAChildAnnounceGrandchildren(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		settings string
		expected []string
	}{
		"default start":  {"", []string{"6"}},
		"explicit start": {", start: 0", []string{"5", "6"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 0)
			w.entries = formatEarlyChildEntries("") +
				fmt.Sprintf("  grandchild: {factory: {contract: child, event: Created, field: child}, events: [%q]%s}\n", transferEvent, tc.settings)
			must(w.Append([]devchain.Log{emitted(address(20), 5)}, []devchain.Log{created(address(10), address(20))}, []devchain.Log{emitted(address(20), 6)}))
			must(w.Append(empty(300)...))
			const query = "select value::text from sluice.grandchild_transfer order by block_number"
			w.once()
			w.holds(query)
			w.announceChild(10)
			w.once()
			w.holds(query, tc.expected...)
			must(w.Replace(1, empty(2)...))
			w.once()
			w.holds(query)
		})
	}
}

func TestEditOfStartAddsAndRemovesEarlierLogs(t *testing.T) {
	w := newEarlyChildWorld(t)
	earlyEntries := w.entries
	w.entries = strings.Replace(earlyEntries, " start: 0,", "", 1)
	w.once()
	w.holds(childValues)
	w.entries = earlyEntries
	w.once()
	w.holds(childValues, "1", "3")
	w.entries = strings.Replace(earlyEntries, "start: 100", "start: 0", 1)
	w.once()
	w.holds(childValues)
}

func TestEarlierLogThatOneResponseOmitsIsStored(t *testing.T) {
	w := newEarlyChildWorld(t)
	w.once()
	w.announceChild(11)
	var hasOmitted atomic.Bool
	w.intercept(editLogs(func(_ object, logs []object) []object {
		if len(logs) > 0 && blockOf(logs[0]) == 2 && !hasOmitted.Swap(true) {
			return logs[1:]
		}
		return logs
	}))
	w.once()
	w.holds(childValues, "1", "2", "3", "4")
}

func TestFinalizedFeedSendsEarlierLogsOnce(t *testing.T) {
	w := newEarlyChildWorld(t)
	hook := feedtest.Webhook(t, 1<<20)
	w.options = "finality: 12"
	w.entries += "feeds: {sent: {table: child_transfer, finalized: true, " + hook.Config + "}}\n"
	w.start()
	w.awaitFollower(hook, 2, 0)
	w.announceChild(11)
	must(w.Append(empty(20)...))
	w.awaitFollower(hook, 4, 0)
	if distrusted := w.status().Distrusted; len(distrusted) > 0 {
		t.Errorf("distrusted endpoints = %v; expected none", distrusted)
	}
}

func TestEarlierLogsThatTheLogIndexLacksAreStored(t *testing.T) {
	t.Parallel()
	for name, firstOmitted := range map[string]int{"with a known child's log": 0, "with no known child's log": 2} {
		t.Run(name, func(t *testing.T) {
			w := newEarlyChildWorld(t)
			w.intercept(omitBlocks(firstOmitted, 50))
			w.once()
			w.holds(childValues, "1", "3")
			w.announceChild(11)
			w.once()
			w.holds(childValues, "1", "2", "3", "4")
		})
	}
}
