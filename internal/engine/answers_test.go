package engine_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/store"
)

type object = map[string]any

func blockOf(log object) int { return int(must(hexutil.DecodeUint64(log["blockNumber"].(string)))) }

// editLogs changes every answer to eth_getLogs; query is the call's filter.
func editLogs(edit func(query object, logs []object) []object) devchaintest.Interceptor {
	return func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		reply := next()
		var params, logs []object
		if call.Method == "eth_getLogs" && json.Unmarshal(call.Params, &params) == nil && json.Unmarshal(reply.Result, &logs) == nil {
			reply.Result = must(json.Marshal(append([]object{}, edit(params[0], logs)...)))
		}
		return reply
	}
}

func eachLog(edit func(object)) devchaintest.Interceptor {
	return editLogs(func(_ object, logs []object) []object {
		for _, l := range logs {
			edit(l)
		}
		return logs
	})
}

func without(logs []object, first, last int) []object {
	return slices.DeleteFunc(logs, func(l object) bool { return first <= blockOf(l) && blockOf(l) <= last })
}

// These hold in history and at the head alike.
func TestOddAnswers(t *testing.T) {
	t.Parallel()
	for name, interceptor := range map[string]func() devchaintest.Interceptor{
		"R4 logs out of order": func() devchaintest.Interceptor {
			return editLogs(func(_ object, logs []object) []object { slices.Reverse(logs); return logs })
		},
		"B31 logs sent twice": func() devchaintest.Interceptor {
			return editLogs(func(_ object, logs []object) []object { return append(logs, logs...) })
		},
		"R8 timestamps of zero": func() devchaintest.Interceptor {
			return eachLog(func(l object) { l["blockTimestamp"] = "0x0" })
		},
		"no timestamps": func() devchaintest.Interceptor {
			return eachLog(func(l object) { delete(l, "blockTimestamp") })
		},
		"R4 logs from another fork than their header": func() devchaintest.Interceptor {
			var lies atomic.Int64
			return eachLog(func(l object) {
				if blockOf(l) == 100 && lies.Add(1) <= 2 {
					l["blockHash"], l["data"] = common.Hash{1}, common.Hash{31: 66}
				}
			})
		},
		"B35 the middle of a range left out": func() devchaintest.Interceptor {
			return editLogs(func(query object, logs []object) []object {
				if query["fromBlock"] == query["toBlock"] {
					return logs
				}
				return without(without(logs, 10, 11), 102, 103)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 99)
			must(w.Append([]devchain.Log{transfer(1), transfer(2), transfer(3)}))
			must(w.Append(transfers(101, 4)...))
			w.intercept(interceptor())
			w.once()
			w.isExact()
		})
	}
}

func TestB35RangeWithAHoleAtTheHead(t *testing.T) {
	w := scripted(t, 104)
	w.intercept(editLogs(func(query object, logs []object) []object {
		if query["fromBlock"] == query["toBlock"] {
			return logs
		}
		return without(logs, 102, 103)
	}))
	w.once()
	w.isExact()
	w.holds("select reason from sluice._unwinds") // caught before the commit
}

// R5, B33 and B34: the headers are there, and the logs are not yet.
func TestR5B33B34LogsLagBehindHeaders(t *testing.T) {
	t.Parallel()
	outOfRange := func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_getLogs" {
			return devchaintest.Reply{Error: &devchaintest.Error{Code: -32019, Message: "block is out of range"}}
		}
		return next()
	}
	cut := func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if strings.Contains(call.Method, "Receipt") {
			return devchaintest.Reply{}
		}
		return omitBlocks(104, 105)(call, next)
	}
	for name, lag := range map[string]devchaintest.Interceptor{"with an error": outOfRange, "silently": cut} {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 103)
			w.intercept(nil)
			w.start()
			w.settles()
			var asked atomic.Int64
			w.Intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
				if call.Method == "eth_getLogs" {
					asked.Add(1)
				}
				return lag(call, next)
			})
			must(w.Append(transfers(104, 2)...))
			w.await("the logs are asked for again and again", func() bool { return asked.Load() >= 8 })
			if indexed := w.status().Indexed; indexed != 103 {
				t.Fatalf("indexed is %d before blocks 104 and 105 could be read", indexed)
			}
			w.Intercept(nil)
			w.settles()
		})
	}
}

func TestR7LogOutsideTheBloom(t *testing.T) {
	w := scripted(t, 10)
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		reply := next()
		var header object
		if strings.HasPrefix(call.Method, "eth_getBlockBy") && json.Unmarshal(reply.Result, &header) == nil && header != nil {
			header["logsBloom"] = hexutil.Bytes(make([]byte, 256))
			reply.Result = must(json.Marshal(header))
		}
		return reply
	})
	w.start()
	w.settles()
	must(w.Append(transfers(11, 1)...))
	w.settles()
	w.holds("select reason from sluice._unwinds")
}

func TestR9ZeroAndRepeatedTransactionHashes(t *testing.T) {
	w := scripted(t, 8)
	w.options = "verify: basic"
	w.entries = strings.Replace(tokenEntry, "- "+transferEvent, "- event: "+transferEvent+"\n        with: [gas_used]", 1)
	shared := w.Logs(7, 7)[0].TxHash
	edit := eachLog(func(l object) {
		if hash, odd := map[int]common.Hash{5: {}, 6: {}, 8: shared}[blockOf(l)]; odd {
			l["transactionHash"] = hash
		}
	})
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_getTransactionReceipt" {
			if strings.Contains(string(call.Params), common.Hash{}.Hex()) {
				t.Error("asked for the receipt of the zero hash")
			}
			return devchaintest.Reply{}
		}
		return edit(call, next)
	})
	w.once()
	w.holds(`select format('%s %s', block_number, sluice.hex(tx_hash)) from sluice.token_transfer where block_number >= 5 order by 1`,
		"5 "+common.Hash{}.Hex(), "6 "+common.Hash{}.Hex(), "7 "+shared.Hex(), "8 "+shared.Hex())
	w.holds("select block_number::text from sluice.token_transfer where gas_used is null and block_number < 8 order by 1", "5", "6")
}

func TestR10B42OddLogIndexes(t *testing.T) {
	w := scripted(t, 11)
	must(w.Append([]devchain.Log{transfer(120), transfer(121)}, []devchain.Log{transfer(13)}))
	w.options = "verify: basic"
	w.intercept(eachLog(func(l object) {
		if index, odd := map[int]string{10: "0x29", 11: "0x29", 12: "0x0", 13: "0xffffffe2"}[blockOf(l)]; odd {
			l["logIndex"] = index
		}
	}))
	w.once()
	w.holds("select format('%s/%s: %s', block_number, log_index, value) from sluice.token_transfer where block_number >= 10 order by 1",
		"10/41: 10", "11/41: 11", "12/0: 120", "13/4294967266: 13")
	w.holds("select format('%s/%s: %s', block_number, log_index, get_byte(data, 31)) from sluice._undecoded", "12/0: 121")
}

func TestB36HashReorgedDuringARequest(t *testing.T) {
	w := scripted(t, 100)
	w.intercept(nil)
	w.start()
	w.settles()
	var lost atomic.Value
	w.Intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_getLogs" && lost.CompareAndSwap(nil, w.Info().HeadHash.Hex()) {
			must(w.Replace(1, transfers(9000, 2)...))
		}
		if hash, _ := lost.Load().(string); hash != "" && strings.Contains(string(call.Params), hash) {
			return devchaintest.Reply{Error: &devchaintest.Error{Code: -32000, Message: "unknown block"}}
		}
		return next()
	})
	must(w.Append(transfers(101, 1)...))
	w.until("the new branch is stored", func(c store.ChainStatus) bool { return c.Indexed == 102 })
	w.settles()
}

func TestB38GapInAnnouncements(t *testing.T) {
	w := scripted(t, 100)
	w.rpc = w.URL // A poller hears only of the last of the thirty.
	w.start()
	w.settles()
	must(w.Append(transfers(101, 30)...))
	w.settles()
}

func TestB41B44TwoEventsAndALongEmptyStretch(t *testing.T) {
	w := scripted(t, 1)
	updated := devchain.Log{Address: devchain.Token, Topics: []common.Hash{crypto.Keccak256Hash([]byte("MetadataUpdated()"))}}
	must(w.Append(empty(500)...))
	must(w.Append([]devchain.Log{updated, transfer(2)}))
	w.entries += "      - MetadataUpdated()\n"
	w.once()
	w.holds("select block_number::text from sluice.token_transfer order by 1", "1", "502")
	w.holds("select block_number::text from sluice.token_metadata_updated", "502")
}

func TestP2R6OneBlockWithThousandsOfEvents(t *testing.T) {
	t.Parallel()
	w := newWorld(t, devchain.Config{Workload: devchain.Scripted, EmptyBlocks: 6, Limits: devchain.Limits{MaxResults: 10_000}})
	must(w.Append(slices.Concat(transfers(1, 12_000)...)))
	must(w.Append(empty(100)...))
	w.once()
	w.isExact()
	w.holds("select count(distinct xmin::text)::text from sluice.token_transfer", "1")
}

func TestB28B29UnannouncedLimits(t *testing.T) {
	t.Parallel()
	for _, limits := range []devchain.Limits{{MaxBlocks: 7}, {MaxResults: 300}, {MaxBatch: 3}} {
		t.Run(fmt.Sprintf("%+v", limits), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, devchain.Config{Workload: devchain.Dense, Scale: 0.005, Limits: limits})
			w.rpc = w.URL
			w.once()
			w.isExact()
		})
	}
}
