package engine_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sluice/internal/chain"
	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/engine"
	"sluice/internal/store"
)

var silentFaults = []devchain.Fault{devchain.DropLogs, devchain.DropOneLog, devchain.LaggingReplica}

func TestOmissionsInHistoryAreMended(t *testing.T) {
	t.Parallel()
	for _, fault := range silentFaults {
		for options, rate := range map[string]float64{"verify: auto": 0.3, "verify: full": 0.05} {
			t.Run(fmt.Sprintf("%s/%s", fault, options), func(t *testing.T) {
				w := dense(t, 0.02)
				w.options = options
				w.faults(map[devchain.Fault]float64{fault: rate})
				w.once()
				w.isExact()
			})
		}
	}
}

func TestOmissionsAtTheHeadAreMended(t *testing.T) {
	t.Parallel()
	for _, fault := range silentFaults {
		t.Run(string(fault), func(t *testing.T) {
			w := dense(t, 0.001)
			w.start()
			w.settles()
			w.faults(map[devchain.Fault]float64{fault: 0.3})
			for range 15 {
				must(w.Mine(1))
				w.until("the block is verified", w.verifiedToHead)
				w.isExact()
			}
		})
	}
}

// Asking twice cannot show this one: only a proof does.
func TestNodeThatAlwaysLeavesOutTheSameLogsIsDistrusted(t *testing.T) {
	w := dense(t, 0.01)
	w.intercept(editLogs(func(_ object, logs []object) []object {
		return slices.DeleteFunc(logs, func(l object) bool { return strings.ContainsAny(l["logIndex"].(string), "12345") })
	}))
	w.once()
	w.isExact()
	status := w.status()
	if len(status.Distrusted) != 1 || !slices.Contains(status.Checks, "all_history") {
		t.Errorf("status is %+v; want the endpoint distrusted", status)
	}
	if diff := cmp.Diff(chain.Spans{{First: 1, Last: w.head()}}, status.Proved); diff != "" {
		t.Errorf("proved ranges: %s", diff)
	}
}

func TestOnceVerifiesHistoryAndProvesOnlyNewBlocks(t *testing.T) {
	w := scripted(t, 500)
	w.entries += balancesEntry // which has nothing of its own to prove
	w.once()
	status := w.status()
	if len(status.Distrusted) != 0 || status.Verified != 500 || !slices.Equal(status.Proved, chain.Spans{{First: 437, Last: 500}}) {
		t.Errorf("status is %+v; want all verified, and the 64 blocks above finality proved", status)
	}

	w.options = "verify: full"
	w.once()
	if proved := w.status().Proved; !slices.Equal(proved, chain.Spans{{First: 1, Last: 500}}) {
		t.Errorf("after verify became full, %v is proved", proved)
	}
}

func TestSlowReceiptsHoldBackVerifiedAndNotTheHead(t *testing.T) {
	w := scripted(t, 100)
	w.intercept(nil)
	w.start()
	w.settles()
	release := make(chan struct{})
	w.Intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_getBlockReceipts" {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return next()
	})
	for i := range 3 {
		must(w.Append(transfers(101+i, 1)...))
		w.until("the block is stored", func(c store.ChainStatus) bool { return c.Indexed == w.head() })
	}
	if status := w.status(); status.Verified != 100 || status.Unverified != 3 {
		t.Errorf("status is %+v; want the checks 3 blocks behind", status)
	}
	close(release)
	w.settles()
}

func TestWithoutReceiptsTheBloomRemains(t *testing.T) {
	w := dense(t, 0.001)
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if strings.Contains(call.Method, "Receipt") {
			return devchaintest.Reply{Error: &devchaintest.Error{Code: -32601, Message: "Method not found"}}
		}
		return next()
	})
	must(w.Mine(10))
	w.faults(map[devchain.Fault]float64{devchain.DropLogs: 0.3})
	w.once()
	w.isExact()
	if status := w.status(); slices.Contains(status.Checks, "receipts_root") || len(status.Proved.Within(chain.Span{First: w.head(), Last: w.head()})) > 0 {
		t.Errorf("status is %+v; nothing was proved by receipts", status)
	}
}

func TestWrongReceiptsNeverLowerTheChecks(t *testing.T) {
	w := scripted(t, 10)
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		reply := next()
		var receipts []object
		if call.Method == "eth_getBlockReceipts" && json.Unmarshal(reply.Result, &receipts) == nil {
			receipts[0]["logs"] = []object{}
			reply.Result = must(json.Marshal(receipts))
		}
		return reply
	})
	w.start()
	w.await("receipts are asked for again and again", func() bool { return w.Stats(false).Calls["eth_getBlockReceipts"] > 16 })
	w.isExact()
	if status := w.status(); status.Verified != 0 || !slices.Contains(status.Checks, "receipts_root") {
		t.Errorf("status is %+v; want nothing verified, and the check in force", status)
	}
	w.Intercept(nil)
	w.settles()
}

func TestRulesOfAnUnknownChainAreLearned(t *testing.T) {
	t.Parallel()
	w := newWorld(t, devchain.Config{Workload: devchain.Dense, Scale: 0.001, ChainID: 987654})
	must(w.Mine(5))
	w.once()
	w.holds("select trust -> 'rules' ->> 'receipts_root' from sluice._chains", "holds")
}

func (w *world) verify(repair bool) (differences []store.Difference) {
	w.t.Helper()
	_, _, engines := w.assemble(w.config(), false)
	err := engines[0].Verify(w.t.Context(), engine.Verification{
		Span: chain.Span{Last: chain.Forever}, Repair: repair,
		Report: func(v engine.Verified) { differences = append(differences, v.Differences...) },
	})
	if err != nil {
		w.t.Fatal(err)
	}
	return differences
}

func TestVerifyNamesAndRepairsWhatWasEditedByHand(t *testing.T) {
	t.Parallel()
	const copyTo = `
		insert into sluice.token_transfer
		select chain_id, %d, 7, block_time, tx_hash, address, "from", "to", value from sluice.token_transfer limit 1`
	for name, tc := range map[string]struct {
		edit  string
		block int64
	}{
		"deleted":                 {"delete from sluice.token_transfer where block_number = 17", 17},
		"changed":                 {"update sluice.token_transfer set value = value + 1 where block_number = 18", 18},
		"redated":                 {"update sluice.token_transfer set block_time = now() where block_number = 19", 19},
		"added":                   {fmt.Sprintf(copyTo, 20), 20},
		"added in an empty block": {fmt.Sprintf(copyTo, 105), 105},
		"added past the head":     {fmt.Sprintf(copyTo, 5000), 5000},
	} {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 100)
			must(w.Append(empty(10)...))
			w.start() // Repairs work beside a running instance.
			w.settles()
			w.exec(tc.edit)
			want := []store.Difference{{Table: "token_transfer", Block: tc.block}}
			for i, repair := range []bool{false, true} {
				if diff := cmp.Diff(want, w.verify(repair)); diff != "" {
					t.Fatalf("pass %d: %s", i, diff)
				}
			}
			w.isExact()
			if left := w.verify(false); len(left) > 0 {
				t.Errorf("after the repair: %v", left)
			}
			must(w.Append(transfers(111, 1)...))
			w.settles()
		})
	}
}
