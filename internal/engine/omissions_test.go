package engine_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
)

var omissionSeedCount = flag.Int("omission-seeds", 1, "how many seeds TestOnceIsExactUnderRandomOmissions runs for each case")

// eventTablesByWorkload maps each generated event to its table.
var eventTablesByWorkload = map[string]map[string]string{
	devchain.Dense:     {"Transfer": "token_transfer"},
	devchain.Sparse:    {"Transfer": "token_transfer"},
	devchain.Factories: {"PairCreated": "factory_pair_created", "Swap": "pair_swap"},
}

var pairEntries = fmt.Sprintf(`contracts:
  factory:
    address: %s
    start: 1
    events: ["PairCreated(address indexed token0, address indexed token1, address pair, uint256 ordinal)"]
  pair:
    factory: {contract: factory, event: PairCreated, field: pair}
    events: ["Swap(address indexed sender, uint256 amount0In, uint256 amount1In, uint256 amount0Out, uint256 amount1Out, address indexed to)"]
`, devchain.Factory)

// newWorkload starts a generated chain, with a config that indexes its events.
func newWorkload(t *testing.T, workload string, scale float64) *world {
	t.Parallel()
	w := newWorld(t, devchain.Config{Workload: workload, Seed: 1, Scale: scale})
	if workload == devchain.Factories {
		w.entries = pairEntries
	}
	return w
}

// assertChecksums compares the event tables with the generator's checksums.
func (w *world) assertChecksums() {
	w.t.Helper()
	expected := w.Expected(1, uint64(w.head())).Events
	for event, table := range eventTablesByWorkload[w.Info().Workload] {
		w.holds("select concat_ws(' ', count(*), sum(block_number * 1000 + log_index)) from sluice."+table,
			fmt.Sprintf("%d %s", expected[event].Count, strings.Trim(string(must(json.Marshal(&expected[event].SumPosition))), `"`)))
	}
}

// omitBlocks removes the logs of blocks first to last from every eth_getLogs response.
func omitBlocks(first, last int) devchaintest.Interceptor {
	return editLogs(func(_ object, logs []object) []object { return without(logs, first, last) })
}

func capLogCount(maxCount int) devchaintest.Interceptor {
	return editLogs(func(_ object, logs []object) []object { return logs[:min(len(logs), maxCount)] })
}

func TestOnceIsExactUnderPersistentOmissions(t *testing.T) {
	t.Parallel()
	const lastEventBlock = 400
	for _, workload := range []string{devchain.Dense, devchain.Factories} {
		for name, interceptor := range map[string]devchaintest.Interceptor{
			"range at the start":           omitBlocks(0, 300),
			"range in the middle":          omitBlocks(170, 200),
			"range at the end":             omitBlocks(lastEventBlock-5, lastEventBlock+1000),
			"one block":                    omitBlocks(333, 333),
			"cap at a round count":         capLogCount(1000),
			"cap at another count":         capLogCount(1777),
			"cap below the largest blocks": capLogCount(20),
		} {
			t.Run(workload+"/"+name, func(t *testing.T) {
				w := newWorkload(t, workload, lastEventBlock/20_000.0)
				w.intercept(interceptor)
				w.once()
				w.assertChecksums()
			})
		}
	}
}

func TestOnceIsExactUnderRandomOmissions(t *testing.T) {
	t.Parallel()
	for _, workload := range []string{devchain.Dense, devchain.Factories} {
		for _, fault := range []devchain.Fault{devchain.DropLogs, devchain.DropOneLog} {
			for _, probability := range []float64{0.001, 0.01, 0.03, 0.3} {
				for seed := range *omissionSeedCount {
					t.Run(fmt.Sprintf("%s/%s/%g/%d", workload, fault, probability, seed), func(t *testing.T) {
						// A low limit makes hundreds of requests, so that rare faults occur.
						t.Parallel()
						w := newWorld(t, devchain.Config{Workload: workload, Seed: 1, Scale: 0.02, Limits: devchain.Limits{MaxBlocks: 4}})
						w.entries = pick(workload == devchain.Factories, pairEntries, tokenEntry)
						w.faults(map[devchain.Fault]float64{fault: probability, devchain.FaultSeed: float64(seed)})
						w.once()
						w.assertChecksums()
					})
				}
			}
		}
	}
}

func TestOnceRestoresOneOmissionLateInALongHistory(t *testing.T) {
	w := newWorkload(t, devchain.Dense, 0.1)
	var isOmitted atomic.Bool
	w.intercept(editLogs(func(_ object, logs []object) []object {
		i := slices.IndexFunc(logs, func(l object) bool { return blockOf(l) == 1900 && l["topics"].([]any)[0] == transferTopic.Hex() })
		if i >= 0 && !isOmitted.Swap(true) {
			return slices.Delete(logs, i, i+1)
		}
		return logs
	}))
	w.once()
	w.assertChecksums()
	if !isOmitted.Load() {
		t.Error("no log was omitted")
	}
}

func TestOnceFindsAMissingRangeInSparseHistory(t *testing.T) {
	w := newWorkload(t, devchain.Sparse, 0.06)
	w.intercept(omitBlocks(14_001, 24_000))
	w.once()
	w.assertChecksums()
}

// The only row is in the middle of a long run of empty blocks, where no sample of the gap check falls.
func TestIndexProbeFindsAMissingRangeByOtherContractsLogs(t *testing.T) {
	w := scripted(t, 1)
	blocks := empty(13_000)
	for i := 0; i < len(blocks); i += 20 {
		blocks[i] = []devchain.Log{emitted(address(1), i)}
	}
	blocks[7777] = []devchain.Log{transfer(2)}
	must(w.Append(blocks...))
	w.intercept(omitBlocks(2000, 11_999))
	w.once()
	w.isExact()
}

func TestOnceIsExactWhenLogDensityRisesPastASilentCap(t *testing.T) {
	w := scripted(t, 0)
	for _, section := range []struct{ blockCount, logCount int }{{2000, 20}, {50, 500}, {100, 0}} {
		must(w.Append(slices.Repeat([][]devchain.Log{slices.Repeat([]devchain.Log{transfer(1)}, section.logCount)}, section.blockCount)...))
	}
	w.intercept(capLogCount(10_000))
	w.once()
	w.holds("select count(*)::text from sluice.token_transfer", "65000")
	w.holds("select reason from sluice._unwinds") // The capped response was split before its commit.
}

// A gateway sends the reference block of a batch to one backend, and eth_getLogs to another.
func TestOnceIsExactWhenOnlyTheLogsBackendLags(t *testing.T) {
	const backendHead = 380
	w := newWorkload(t, devchain.Dense, 0.02)
	w.intercept(editLogs(func(query object, logs []object) []object {
		if query["blockHash"] != nil {
			return logs
		}
		return without(logs, backendHead+1, int(w.head()))
	}))
	w.once()
	w.assertChecksums()
}

func TestResponseWithAnIncompleteStreamStatusIsRequestedAgain(t *testing.T) {
	w := newWorkload(t, devchain.Dense, 0.06)
	var isTruncated atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		recorder := httptest.NewRecorder()
		w.ServeHTTP(recorder, request)
		var responses []object
		if json.Unmarshal(recorder.Body.Bytes(), &responses) != nil {
			_, _ = out.Write(recorder.Body.Bytes())
			return
		}
		for _, response := range responses {
			logs, _ := response["result"].([]any)
			if len(logs) < 100 {
				continue
			}
			response["_streamStatus"] = "complete"
			if blockOf(logs[0].(object)) > 700 && !isTruncated.Swap(true) {
				response["result"], response["_streamStatus"] = logs[:len(logs)/2], "timeout"
			}
		}
		_ = json.NewEncoder(out).Encode(responses)
	}))
	t.Cleanup(server.Close)
	w.rpc = server.URL
	w.once()
	w.assertChecksums()
	w.holds("select reason from sluice._unwinds") // The partial response was never committed.
	if !isTruncated.Load() {
		t.Error("no response was truncated")
	}
}

// omitLogs removes the matching logs of one block from every eth_getLogs response.
func omitLogs(block int, matches func(log object) bool) devchaintest.Interceptor {
	return editLogs(func(_ object, logs []object) []object {
		return slices.DeleteFunc(logs, func(l object) bool { return blockOf(l) == block && matches(l) })
	})
}

func TestOnceRestoresAMissingAnnouncementAndItsChildsLogs(t *testing.T) {
	w := newWorkload(t, devchain.Factories, 0.05)
	w.intercept(omitLogs(5, func(l object) bool { return strings.EqualFold(l["address"].(string), devchain.Factory.Hex()) }))
	w.once()
	w.assertChecksums()
}

func hasLogIndex(index uint64) func(log object) bool {
	return func(l object) bool { return l["logIndex"] == hexutil.EncodeUint64(index) }
}

func TestBackgroundProofRestoresALogThatEveryReadOmits(t *testing.T) {
	w := scripted(t, 0)
	blocks := slices.Repeat([][]devchain.Log{{transfer(1), transfer(2), transfer(3)}}, 600)
	must(w.Append(blocks...))
	w.intercept(omitLogs(123, hasLogIndex(1)))
	w.start()
	w.settlesOn("token_transfer", 1, w.head())
}

func TestNewBlocksThatTheLogIndexLacksAreReadFromReceipts(t *testing.T) {
	w := scripted(t, 100)
	w.intercept(omitBlocks(20, 100))
	w.once()
	w.isExact()
}
