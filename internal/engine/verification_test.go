package engine_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"

	"sluice/internal/chain"
	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/engine"
	"sluice/internal/store"
)

func isProved(c store.ChainStatus) bool { return c.ProvedFraction == 1 }

// addEndpoint adds a second node with the same generated chain to the config.
func (w *world) addEndpoint() *devchaintest.Chain {
	info := w.Info()
	node := devchaintest.Start(w.t, devchain.Config{Workload: info.Workload, Seed: info.Seed, Scale: info.Scale})
	w.rpc = fmt.Sprintf("[%s, %s]", w.URL, node.URL)
	return node
}

func TestOnlyTheFaultyEndpointIsDistrusted(t *testing.T) {
	t.Parallel()
	for name, interceptor := range map[string]devchaintest.Interceptor{
		"missing range": omitBlocks(100, 700),
		"missing log":   omitLogs(345, hasTopic(transferTopic.Hex())),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkload(t, devchain.Dense, 0.05)
			w.intercept(interceptor)
			// The healthy node serves no logs during the backfill, so the faulty one's rows are stored.
			w.addEndpoint().Intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
				if call.Method == "eth_getLogs" && w.differs([]string{"true"}, "select (indexed > 1000)::text from sluice._status") != "" {
					return devchaintest.Reply{Error: &devchaintest.Error{Code: -32000, Message: "header not found"}}
				}
				return next()
			})
			w.once()
			w.assertChecksums()
			status := w.status()
			if len(status.Distrusted) != 1 || !strings.HasSuffix(w.URL, status.Distrusted[0]) {
				t.Errorf("distrusted = %v; expected only %s", status.Distrusted, w.URL)
			}
			if slices.Contains(status.Checks, "all_history") || status.ProvedFraction == 1 {
				t.Errorf("status = %+v; expected the other endpoint to make a complete proof unnecessary", status)
			}
		})
	}
}

func hasTopic(topic string) func(log object) bool {
	return func(l object) bool { return l["topics"].([]any)[0] == topic }
}

func TestHealthyNodeIsVerifiedWithinThreeTimesTheFirstReadsCalls(t *testing.T) {
	t.Parallel()
	for workload, scale := range map[string]float64{devchain.Factories: 0.4, devchain.Sparse: 0.5} {
		t.Run(workload, func(t *testing.T) {
			t.Parallel()
			countCalls := func(mode string) int {
				w := newWorld(t, devchain.Config{Workload: workload, Seed: 1, Scale: scale, Limits: devchain.Limits{MaxBlocks: 10_000}})
				w.entries = pick(workload == devchain.Factories, pairEntries, strings.Replace(tokenEntry, "start: 1", fmt.Sprint("start: ", w.Info().FirstEventBlock), 1))
				w.options = "verify: " + mode
				total := w.count(func(devchaintest.Call, devchaintest.Reply) int { return 1 })
				w.once()
				if distrusted := w.status().Distrusted; len(distrusted) > 0 {
					t.Errorf("distrusted = %v; expected none", distrusted)
				}
				return total()
			}
			if firstRead, all := countCalls("basic"), countCalls("auto"); all-firstRead > 3*firstRead {
				t.Errorf("the first read made %d distinct calls and verification %d; expected at most three times as many", firstRead, all-firstRead)
			}
		})
	}
}

func TestBackgroundProofKeepsItsDailyLimitAcrossRestarts(t *testing.T) {
	w := scripted(t, 1000)
	w.once()
	if proof := w.status().BackgroundProof; proof == nil || proof.RemainingBlocks != 936 || proof.CallsToday != 0 {
		t.Fatalf("after --once, background_proof = %+v; expected 936 remaining blocks and no calls", proof)
	}

	const limit = 200
	w.options = fmt.Sprint("max_proof_calls_per_day: ", limit)
	countReceiptCalls := w.count(func(call devchaintest.Call, _ devchaintest.Reply) int {
		return pick(call.Method == "eth_getBlockReceipts", 1, 0)
	})
	running := w.start()
	w.until("the day's calls are made", func(c store.ChainStatus) bool {
		return c.BackgroundProof.PausedUntil != nil || c.BackgroundProof.CallsToday == limit && c.BackgroundProof.RemainingBlocks < 936
	})
	running.stop()
	running = w.start()
	must(w.Append(empty(1)...))
	w.settles()
	running.stop()
	status := w.status()
	provedCount := 936 - status.BackgroundProof.RemainingBlocks
	if provedCount == 0 || status.BackgroundProof.CallsToday > limit || 2*countReceiptCalls() > limit {
		t.Errorf("%d receipt calls gave %+v; expected progress within %d calls", countReceiptCalls(), status.BackgroundProof, limit)
	}
	if expected := float64(provedCount+65) / 1001; status.ProvedFraction != expected {
		t.Errorf("proved_fraction = %g; expected %g", status.ProvedFraction, expected)
	}
	if days := *status.BackgroundProof.EstimatedDays; days < 8 || days > 11 {
		t.Errorf("estimated_days = %d; expected about 9, at two calls a block", days)
	}

	w.exec(`update sluice._chains set trust = jsonb_set(trust #- '{proof_budget,paused_until}', '{proof_budget,day}', '"2000-01-01"')`)
	running = w.start()
	w.until("the next day's calls are made", func(c store.ChainStatus) bool { return c.ProvedFraction > status.ProvedFraction })
	running.stop()

	w.options = "max_proof_calls_per_day: 10_000_000"
	w.start()
	w.until("every block is proved", isProved)
}

func TestBackgroundProofPausesOnAQuotaError(t *testing.T) {
	w := scripted(t, 300)
	w.once()
	var refusalCount atomic.Int64
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_getBlockReceipts" {
			refusalCount.Add(1)
			return devchaintest.Reply{Error: &devchaintest.Error{Code: -32005, Message: "daily request count exceeded, request rate limited"}}
		}
		return next()
	})
	w.start()
	w.until("the proof pauses", func(c store.ChainStatus) bool { return c.BackgroundProof.PausedUntil != nil })
	if status := w.status(); status.Problem != "" || status.Verified != 300 || refusalCount.Load() > 64 {
		t.Errorf("after %d refusals, status = %+v; expected one step's calls, and no effect on the chain", refusalCount.Load(), status)
	}
}

func TestChildIsNeverMoreProvedThanItsFactory(t *testing.T) {
	w := scripted(t, 0)
	w.entries = factoryEntries(1) + "rollups:\n  total: {select: 'select chain_id, block_number, log_index, value from child_transfer', key: [], merge: {value: sum}}\n"
	child := address(10)
	must(w.Append([]devchain.Log{created(address(8), child), created(address(8), address(11))}))
	must(w.Append(slices.Repeat([][]devchain.Log{{emitted(child, 1), emitted(address(11), 1), emitted(address(11), 1)}}, 200)...))
	w.intercept(omitLogs(1, hasLogIndex(0))) // Only a proof of block 1 can show this.
	w.once()
	w.holds("select count(*)::text from sluice.child_transfer", "400")
	const proofs = "select concat_ws(' ', table_name, proved, round(proved_fraction::numeric, 2)) from sluice._status order by 1"
	w.holds(proofs, "child_transfer [] 0.00", `factory_created [{"to": 201, "from": 138}] 0.32`, "total [] 0.00")

	_, _, engines := w.assemble(w.config(), false)
	var differences []store.Difference
	must(0, engines[0].Verify(t.Context(), engine.Verification{
		Span:   chain.Span{First: 150, Last: chain.Forever},
		Report: func(v engine.Verified) { differences = append(differences, v.Differences...) },
	}))
	if !slices.Contains(differences, store.Difference{Table: "factory_created", Block: 1}) {
		t.Errorf("verify from block 150 found %v; expected the factory's block 1", differences)
	}

	w.start()
	w.until("every block is proved", isProved)
	w.holds("select count(*)::text from sluice.child_transfer", "600")
	w.eventually(func() string { return w.differs([]string{"600"}, "select value::text from sluice.total") })
}

func TestZeroBloomThatNoHashCoversProvesNothing(t *testing.T) {
	w := scripted(t, 200)
	omit := omitBlocks(50, 50)
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		return editHeaders(func(header object) { header["logsBloom"] = hexutil.Encode(make([]byte, 256)) })(call, func() devchaintest.Reply { return omit(call, next) })
	})
	w.once()
	w.isExact()
}

func editHeaders(edit func(header object)) devchaintest.Interceptor {
	return func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		reply := next()
		var header object
		if strings.HasPrefix(call.Method, "eth_getBlockBy") && json.Unmarshal(reply.Result, &header) == nil && header != nil {
			edit(header)
			reply.Result = must(json.Marshal(header))
		}
		return reply
	}
}

func TestTimestampsInSmallerUnitsAreStoredAsSeconds(t *testing.T) {
	t.Parallel()
	for unit, factor := range map[string]uint64{"milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9} {
		t.Run(unit, func(t *testing.T) {
			w := scripted(t, 100)
			convert := func(key string) func(object) {
				return func(o object) { o[key] = hexutil.EncodeUint64(hexutil.MustDecodeUint64(o[key].(string))*factor + 999) }
			}
			w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
				return editHeaders(convert("timestamp"))(call, func() devchaintest.Reply { return eachLog(convert("blockTimestamp"))(call, next) })
			})
			w.once()
			w.isExact()
		})
	}
}

func TestHistoryThatTheNodeNoLongerHasIsNeverDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, devchain.Config{Workload: devchain.Scripted, ChainID: 314}) // This chain has no hashes to prove by.
	must(w.Append(transfers(1, 200)...))
	w.options = "verify: basic"
	w.once()
	w.options = "verify: auto"
	w.intercept(omitBlocks(0, 100))
	w.once()
	w.isExact()
	if status := w.status(); status.ProvedFraction != 0 || status.BackgroundProof != nil {
		t.Errorf("status = %+v; expected nothing proved, and no background proof", status)
	}
}

func TestLiveTableIsVerifiedWhileAnotherTablesHistoryCannotBe(t *testing.T) {
	w := scripted(t, 2000)
	w.entries = strings.Replace(tokenEntry, "start: 1", "start: 1000", 1)
	w.once()
	must(w.Append(transfers(2001, 200)...))

	w.entries += fmt.Sprintf("  other: {address: %s, start: 1, events: [%q]}\n", address(1), transferEvent)
	var readCount atomic.Int64
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		isFromFirstBlock := call.Method == "eth_getLogs" && strings.Contains(string(call.Params), `"fromBlock":"0x1"`)
		if isFromFirstBlock && readCount.Add(1) > 1 || strings.Contains(string(call.Params), `"fromBlock":"0x81"`) {
			<-t.Context().Done()
		}
		return next()
	})
	w.start()
	w.eventually(func() string {
		return w.differs([]string{"2200"}, "select verified::text from sluice._status where table_name = 'token_transfer'")
	})
}

func TestNoTableIsReadyWhileTheHeadIsBelowEveryStart(t *testing.T) {
	w := scripted(t, 10)
	w.entries = strings.Replace(tokenEntry, "start: 1", "start: 50", 1)
	w.once()
	w.holds("select ready::text from sluice._status", "false")
	must(w.Append(empty(40)...))
	w.once()
	w.holds("select ready::text from sluice._status", "true")
}

func TestIndexProbeFindsFaultsThatDependOnTheQuery(t *testing.T) {
	t.Parallel()
	for name, omitsAll := range map[string]func(query object) bool{
		"long ranges": func(query object) bool {
			return query["fromBlock"] != nil && hexutil.MustDecodeUint64(query["toBlock"].(string))-hexutil.MustDecodeUint64(query["fromBlock"].(string)) > 1000
		},
		"topic queries": func(query object) bool { return query["topics"] != nil && query["blockHash"] == nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 0)
			blocks := empty(9000)
			for i := 0; i < len(blocks); i += 20 {
				blocks[i] = []devchain.Log{emitted(address(1), i)}
			}
			blocks[5555] = []devchain.Log{transfer(2)}
			must(w.Append(blocks...))
			w.intercept(editLogs(func(query object, logs []object) []object { return pick(omitsAll(query), nil, logs) }))
			w.once()
			w.isExact()
		})
	}
}

func TestEndpointThatServesOnlyTheConfiguredContractIsVerifiedWithoutProbes(t *testing.T) {
	w := scripted(t, 0)
	must(w.Append([]devchain.Log{emitted(address(1), 1)}))
	must(w.Append(transfers(2, 100)...))
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_getLogs" && strings.Contains(string(call.Params), "address") && !strings.Contains(string(call.Params), strings.ToLower(devchain.Token.Hex())) {
			return devchaintest.Reply{Error: &devchaintest.Error{Code: -32000, Message: "contract address is not whitelisted"}}
		}
		return next()
	})
	w.once()
	w.isExact()
	if checks := w.status().Checks; slices.Contains(checks, "index_probe") || !slices.Contains(checks, "gap_check") {
		t.Errorf("checks = %v; expected the gap check and no index probe", checks)
	}
}

func TestAddedEndpointReadsWhatOnlyOneHasConfirmed(t *testing.T) {
	w := newWorkload(t, devchain.Dense, 0.01)
	firstTransfer := w.Logs(77, 77)[slices.IndexFunc(w.Logs(77, 77), func(l types.Log) bool { return l.Address == devchain.Token && l.Topics[0] == transferTopic })]
	w.intercept(omitLogs(77, hasLogIndex(uint64(firstTransfer.Index))))
	w.once()
	w.holds("select count(*)::text from sluice.token_transfer", fmt.Sprint(len(w.sent(1, w.head()))-1))
	w.addEndpoint()
	w.once()
	w.isExact()
}

func TestDistrustFollowsTheURLWhenEndpointsOfOneDomainAreReordered(t *testing.T) {
	w := scripted(t, 200)
	w.intercept(omitBlocks(50, 50))
	w.rpc = w.URL + "/faulty"
	w.once()
	name := strings.TrimPrefix(w.URL, "http://")
	w.holds("select jsonb_array_elements_text(trust -> 'distrusted') from sluice._chains", name)
	w.rpc = fmt.Sprintf("[%s/healthy, %[1]s/faulty]", w.URL)
	w.once()
	w.holds("select jsonb_array_elements_text(trust -> 'distrusted') from sluice._chains", name+"#2")
}

func TestBackgroundProofCountsTheCallsOfAnInterruptedStep(t *testing.T) {
	w := scripted(t, 300)
	w.once()
	var isReceiptRequested atomic.Bool
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_getBlockReceipts" {
			isReceiptRequested.Store(true)
			<-t.Context().Done()
		}
		return next()
	})
	running := w.start()
	w.await("the step has read its headers", isReceiptRequested.Load)
	running.stop()
	if callCount := w.status().BackgroundProof.CallsToday; callCount < 32 {
		t.Errorf("calls_today = %d; expected at least the step's 32 headers", callCount)
	}
}
