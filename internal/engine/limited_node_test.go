package engine_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
)

// blockAsked returns the tag or number of an eth_getBlockByNumber call.
func blockAsked(call devchaintest.Call) string {
	var params []json.RawMessage
	if call.Method != "eth_getBlockByNumber" || json.Unmarshal(call.Params, &params) != nil {
		return ""
	}
	return strings.Trim(string(params[0]), `"`)
}

func asksLogsFrom(call devchaintest.Call, block int) bool {
	return call.Method == "eth_getLogs" && strings.Contains(string(call.Params), fmt.Sprintf(`"fromBlock":"%#x"`, block))
}

// finalizedAt has the node answer the tag with a block, or with null while that is negative.
func (w *world) finalizedAt(block *atomic.Int64) {
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if blockAsked(call) != "finalized" {
			return next()
		}
		if block.Load() < 0 {
			return devchaintest.Reply{Result: json.RawMessage("null")}
		}
		call.Params = fmt.Appendf(nil, `["%#x",false]`, block.Load())
		return w.Ask(call)
	})
}

func TestAShallowReorgNeedsNoOldBlock(t *testing.T) {
	w := scripted(t, 1)
	w.options = "finality: 2"
	var oldest atomic.Int64
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if n, err := strconv.ParseInt(blockAsked(call), 0, 64); err == nil && n < oldest.Load() {
			return devchaintest.Reply{Result: json.RawMessage("null")}
		}
		return next()
	})
	for range 12 { // Each run leaves a checkpoint.
		w.once()
		must(w.Append(transfers(1, 30)...))
	}
	w.start()
	w.settles()
	oldest.Store(w.head() - 64)
	must(w.Replace(1, transfers(7, 2)...))
	w.eventually(func() string {
		return w.differs([]string{"362"}, "select max(block_number)::text from sluice.token_transfer")
	})
}

func TestFinalityStaysBackWhileItsTagIsMissingAtStart(t *testing.T) {
	w := scripted(t, 1000)
	var final atomic.Int64
	w.finalizedAt(&final)
	for _, answer := range []int64{100, -1} {
		final.Store(answer)
		w.once()
		if got := w.status().Finalized; got != 100 {
			t.Fatalf("finalized is %d, want 100", got)
		}
	}
}

func TestStalledFinalityKeepsTheCheckpointsBounded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, devchain.Config{Workload: devchain.Scripted, EmptyBlocks: 50_000})
	w.options = "verify: basic"
	must(w.Append(transfers(1, 2)...))
	w.finalizedAt(new(atomic.Int64))
	w.once()
	if fault := w.differs([]string{"true 2 0"}, `select format('%s %s %s', ((select count(*) from sluice._checkpoints) < 10100)::text,
		(select count(*) from sluice.token_transfer), (select finalized from sluice._chains))`); fault != "" {
		t.Fatal(fault)
	}
}

func TestAPrunedCheckDoesNotStopTheHead(t *testing.T) {
	w := scripted(t, 600)
	w.options = "verify: basic"
	w.once()
	w.options = ""
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if asksLogsFrom(call, 1) {
			return devchaintest.Reply{Error: &devchaintest.Error{Code: 4444, Message: "pruned history unavailable"}}
		}
		return next()
	})
	w.start()
	w.await("the warning", func() bool { return strings.Contains(w.logged.String(), "stored blocks cannot be checked") })
	must(w.Append(transfers(1, 1)...))
	w.eventually(func() string { return w.differs([]string{"601"}, "select count(*)::text from sluice.token_transfer") })
	if verified := w.status().Verified; verified > 0 {
		t.Errorf("verified is %d, though block 1 was never checked", verified)
	}
}

func TestAWidenedWindowKeepsNothingBelowIt(t *testing.T) {
	w := scripted(t, 400)
	w.entries = strings.Replace(tokenEntry, "start: 1", "keep: 20", 1)
	w.once()
	w.entries = strings.Replace(tokenEntry, "start: 1", "keep: 300", 1)
	var held atomic.Bool
	release := make(chan struct{})
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if asksLogsFrom(call, 101) {
			held.Store(true)
			<-release
		}
		return next()
	})
	w.start()
	w.await("the request for older blocks", held.Load)
	must(w.Append(transfers(1, 10)...))
	w.eventually(func() string {
		return w.differs([]string{"410"}, "select max(block_number)::text from sluice.token_transfer")
	})
	close(release)
	w.eventually(func() string {
		return w.differs([]string{"300 from 111"}, "select format('%s from %s', count(*), min(block_number)) from sluice.token_transfer")
	})
}

func TestAnInstanceWithMoreEntriesTakesOver(t *testing.T) {
	w := scripted(t, 50)
	older := w.start()
	w.settles()
	w.entries = tokenEntry + strings.Replace(strings.TrimPrefix(tokenEntry, "contracts:\n"), "token:", "other:", 1)
	w.start()
	must(w.Append(transfers(1, 1)...))
	if err := w.wait(older); err == nil || !strings.Contains(err.Error(), "current config") {
		t.Errorf("the older instance ended with %v", err)
	}
	w.eventually(func() string { return w.differs([]string{"51"}, "select count(*)::text from sluice.other_transfer") })
}
