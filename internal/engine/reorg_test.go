package engine_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/store"
)

func TestReorgs(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name    string
		before  [][]devchain.Log // follows blocks 1 to 100
		options string
		depth   uint64
		after   [][]devchain.Log
	}{
		{name: "B12 the head block is replaced", depth: 1, after: transfers(9000, 1)},
		{name: "B13 the fork is shorter", depth: 6, after: transfers(9000, 3)},
		{name: "B14 events are removed", depth: 2, after: empty(2)},
		{name: "B15 events appear in blocks read as empty", before: empty(3), depth: 3, after: transfers(9000, 3)},
		{name: "B16 the fork is below finality", depth: 80, after: transfers(9000, 81)},
		{name: "R3 fifty blocks are replaced", depth: 50, after: transfers(9000, 55)},
		{name: "finality is a depth", options: "finality: 10", depth: 8, after: transfers(9000, 9)},
		{name: "checks are basic", options: "verify: basic", depth: 4, after: transfers(9000, 4)},
	} {
		for _, stopped := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/B17 while stopped %t", tc.name, stopped), func(t *testing.T) {
				w := scripted(t, 100)
				w.options = tc.options
				if tc.before != nil {
					must(w.Append(tc.before...))
				}
				running := w.start()
				w.settles()
				if stopped {
					running.stop()
				}
				must(w.Replace(tc.depth, tc.after...))
				if stopped {
					w.start()
				}
				w.settlesOn("token_transfer", 1, w.head())
				w.settles()
			})
		}
	}
}

func TestR1ReorgDeeperThanTheConfirmations(t *testing.T) {
	w := scripted(t, 100)
	w.options = "confirmations: 5"
	w.start()
	w.settlesOn("token_transfer", 1, 95)
	must(w.Replace(8, transfers(9000, 8)...))
	w.settlesOn("token_transfer", 1, 95)
}

func TestR2RowsBelowTheForkAreUntouched(t *testing.T) {
	w := scripted(t, 1000)
	w.start()
	w.settles()
	const versions = "select distinct xmin::text from sluice.token_transfer where block_number <= 1000 order by 1"
	before := must(w.strings(versions))
	must(w.Append(transfers(1001, 2)...))
	w.settles()
	must(w.Replace(2, transfers(9000, 2)...))
	w.settles()
	w.holds(versions, before...)
	w.holds("select format('%s from %s', reason, first_block) from sluice._unwinds", "reorg from 1001")
}

func TestB18ReorgDuringTheSearchForTheLast(t *testing.T) {
	w := scripted(t, 100)
	w.intercept(nil)
	w.start()
	w.settles()
	var second sync.Once
	w.Intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		reply := next()
		if strings.Contains(string(call.Params), `"0x60"`) {
			second.Do(func() { must(w.Replace(10, transfers(8000, 11)...)) })
		}
		return reply
	})
	must(w.Replace(4, transfers(7000, 4)...))
	w.until("the second fork is stored", func(c store.ChainStatus) bool { return c.Indexed == 101 })
	must(w.Replace(3, transfers(9000, 5)...))
	w.settles()
}

func TestB19ReorgWhileCatchingUp(t *testing.T) {
	w := scripted(t, 950)
	w.once()
	must(w.Append(transfers(951, 50)...))
	var reorg sync.Once
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		reply := next()
		if call.Method == "eth_getLogs" {
			reorg.Do(func() { must(w.Replace(61, transfers(9000, 62)...)) })
		}
		return reply
	})
	w.start()
	w.until("the new branch is stored", func(c store.ChainStatus) bool { return c.Indexed == 1001 })
	w.settles()
}

// A reader must never see the old branch's rows gone and the new one's not there.
func TestUnwindCommitsWithTheNewBranch(t *testing.T) {
	w := scripted(t, 100)
	w.start()
	w.settles()
	must(w.Replace(5, transfers(9000, 5)...))
	w.settles()
	w.holds(`select count(*)::text from sluice.token_transfer t, sluice._unwinds u where t.xmin = u.xmin`, "5")
}

func TestReorgReachesAnEntryThatLeftTheConfig(t *testing.T) {
	w := scripted(t, 100)
	both := tokenEntry + strings.TrimPrefix(strings.Replace(tokenEntry, "token:", "twin:", 1), "contracts:\n")
	w.entries = both
	w.once()
	w.entries = tokenEntry
	must(w.Replace(5, transfers(9000, 6)...))
	w.once()
	w.holds(fmt.Sprintf(transferRows, "twin_transfer"), w.sent(1, 95)...)
	w.entries = both
	w.once()
	w.holds(fmt.Sprintf(transferRows, "twin_transfer"), w.sent(1, 101)...)
}

func TestReorgBelowAnEnd(t *testing.T) {
	w := scripted(t, 100)
	w.entries = strings.Replace(tokenEntry, "start: 1", "start: 1\n    end: 98", 1)
	w.start()
	w.settlesOn("token_transfer", 1, 98)
	must(w.Replace(5, transfers(9000, 50)...))
	w.settlesOn("token_transfer", 1, 98)
}

func TestReorgBelowTheFirstBlock(t *testing.T) {
	w := scripted(t, 100)
	w.entries = strings.Replace(tokenEntry, "start: 1", "start: latest", 1)
	w.start()
	w.settlesOn("token_transfer", 100, 100)
	must(w.Replace(5, transfers(9000, 7)...))
	w.settlesOn("token_transfer", 100, 102)
}

func TestAnotherChainWithTheSameIDStopsAndDeletesNothing(t *testing.T) {
	w := scripted(t, 200)
	w.once()
	kept := w.sent(1, 200)
	must(w.Replace(200, transfers(9000, 201)...))
	wantError(t, w.wait(w.start()), "none of the stored blocks", "sluice drop")
	w.holds(fmt.Sprintf(transferRows, "token_transfer"), kept...)
	if problem := w.status().Problem; !strings.Contains(problem, "none of the stored blocks") {
		t.Errorf("status gives the problem as %q", problem)
	}
}

func TestB30HeadStepsBack(t *testing.T) {
	w := scripted(t, 100)
	w.rpc = w.URL
	w.start()
	w.settles()
	w.Stats(true)
	w.faults(map[devchain.Fault]float64{devchain.LaggingReplica: 1, devchain.LagBlocks: 4})
	w.await("the lower head is read", func() bool { return w.Stats(false).Faults[devchain.LaggingReplica] >= 2 })
	w.faults(nil)
	must(w.Append(transfers(101, 1)...))
	w.settles()
	w.holds("select reason from sluice._unwinds")
}

func (w *world) faults(faults map[devchain.Fault]float64) {
	w.t.Helper()
	if err := w.SetFaults(faults); err != nil {
		w.t.Fatal(err)
	}
}
