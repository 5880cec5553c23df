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

	"sluice"
	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/feed/feedtest"
)

const (
	decimalsSelector = "0x313ce567"
	tokensEntry      = `calls:
  tokens:
    select: select chain_id, block_number, address from token_transfer
    functions: ["decimals() returns (uint8)"]
`
	decimalsQuery = "select coalesce(decimals::text, 'null') from sluice.tokens"
)

var (
	emptyReply  = devchaintest.Reply{Result: json.RawMessage(`"0x"`)}
	revertReply = devchaintest.Reply{Error: &devchaintest.Error{Code: 3, Message: "execution reverted"}}
	nullReplies = map[string]devchaintest.Reply{
		"empty result": emptyReply,
		"revert":       revertReply,
		"out of gas":   {Error: &devchaintest.Error{Code: -32000, Message: "out of gas"}},
	}
)

func encodeReply(data []byte) devchaintest.Reply {
	return devchaintest.Reply{Result: must(json.Marshal(hexutil.Bytes(data)))}
}

func encodeUintReply(value int) devchaintest.Reply { return encodeReply(word(value).Bytes()) }

// interceptSelector makes getReply answer every eth_call of a function.
func (w *world) interceptSelector(selector string, getReply func(devchaintest.Call) devchaintest.Reply) {
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_call" && strings.Contains(string(call.Params), `"`+selector) {
			return getReply(call)
		}
		return next()
	})
}

func (w *world) setDecimalsReply(reply devchaintest.Reply) {
	w.interceptSelector(decimalsSelector, func(devchaintest.Call) devchaintest.Reply { return reply })
}

// failDecimalsOnce gives firstReply to the first call of decimals(), and 18 to the others.
func (w *world) failDecimalsOnce(firstReply devchaintest.Reply) {
	var callCount atomic.Int64
	w.interceptSelector(decimalsSelector, func(devchaintest.Call) devchaintest.Reply {
		return pick(callCount.Add(1) == 1, firstReply, encodeUintReply(18))
	})
}

// failCallsByBlockHash gives reply to every eth_call that names its block by an EIP-1898 object.
func (w *world) failCallsByBlockHash(reply devchaintest.Reply) {
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_call" && strings.Contains(string(call.Params), "blockHash") {
			return reply
		}
		return next()
	})
}

func (w *world) waitForRows(query string, expected ...string) {
	w.t.Helper()
	w.eventually(func() string { return w.differs(expected, query) })
}

func TestTransientNullIsNeverStored(t *testing.T) {
	t.Parallel()
	for name, reply := range nullReplies {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 3)
			w.entries += tokensEntry
			w.failDecimalsOnce(reply)
			w.once()
			w.holds(decimalsQuery, "18")
			w.holds("select reason from sluice._unwinds")
		})
	}
}

func TestStoredNullIsCorrectedWithItsDependents(t *testing.T) {
	t.Parallel()
	const dependentEntries = `  scaled:
    select: select chain_id, block_number, address from tokens where decimals = 18
    functions: ["symbol() returns (string)"]
rollups:
  totals:
    select: select t.chain_id, t.block_number, log_index, decimals, value as total from token_transfer t join tokens using (chain_id, address)
    key: [decimals]
    merge: {total: sum}
`
	const query = "select concat_ws(' ', decimals, total, (select symbol from sluice.scaled)) from sluice.totals"
	for name, restarts := range map[string]bool{"while running": false, "after a restart": true} {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 100)
			w.entries += tokensEntry + dependentEntries
			w.setDecimalsReply(revertReply)
			if restarts {
				w.once()
				w.holds(query, "5050")
				w.setDecimalsReply(encodeUintReply(18))
				w.once()
				w.holds(query, "18 5050 USDC")
			} else {
				w.start()
				w.waitForRows(query, "5050")
				w.setDecimalsReply(encodeUintReply(18))
				w.waitForRows(query, "18 5050 USDC")
			}
			// Feeds and streams resend a table's rows from the block of its unwind.
			w.holds("select tables ->> 'tokens' from sluice._unwinds", "1")
		})
	}
}

func TestNullIsFinalOnceConfirmedADayLater(t *testing.T) {
	w := scripted(t, 3)
	w.entries += tokensEntry
	w.setDecimalsReply(revertReply)
	w.once()
	w.exec("update sluice._null_calls set first_read_at = first_read_at - interval '1 day'")
	w.once()
	w.setDecimalsReply(encodeUintReply(18))
	w.once()
	w.holds(decimalsQuery, "null")
}

func TestCallsStopWhileTheEndpointFailsTheProbe(t *testing.T) {
	t.Parallel()
	for name, reply := range nullReplies {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 3)
			w.entries += tokensEntry
			w.failCallsByBlockHash(reply)
			wantError(t, w.wait(w.launch(w.config(), true)), "identity precompile", "EIP-1898")
			w.holds(decimalsQuery)

			const problemQuery = "select table_name from sluice._status where problem like '%identity precompile%'"
			w.start()
			must(w.Append(transfers(4, 2)...))
			w.settlesOn("token_transfer", 1, 5)
			w.waitForRows(problemQuery, "tokens")
			w.Intercept(nil)
			w.waitForRows(decimalsQuery, "6")
			w.holds(problemQuery)
		})
	}
}

func TestCallsRowHasTheBlockThatItWasReadAt(t *testing.T) {
	w := scripted(t, 70)
	w.entries += tokensEntry
	w.once()
	w.holds("select format('%s %s', block_number, read_block_number) from sluice.tokens", "1 70")
}

func TestRowReadAtAnOrphanedBlockIsReadAgain(t *testing.T) {
	w := scripted(t, 5)
	w.entries += tokensEntry
	orphanedHash := w.Blocks(5, 5)[0].Hash.Hex()
	w.interceptSelector(decimalsSelector, func(call devchaintest.Call) devchaintest.Reply {
		return encodeUintReply(pick(strings.Contains(string(call.Params), orphanedHash), 7, 18))
	})
	const query = "select format('%s %s', decimals, read_block_number) from sluice.tokens"
	w.once()
	w.holds(query, "7 5")
	must(w.Replace(1, transfers(10, 2)...))
	w.once()
	w.holds(query, "18 6")
}

func TestZeroPaddedBytes32IsReadAsText(t *testing.T) {
	w := scripted(t, 1)
	w.entries += strings.Replace(tokensEntry, "decimals() returns (uint8)", "symbol() returns (string)", 1)
	w.interceptSelector("0x95d89b41", func(devchaintest.Call) devchaintest.Reply {
		return encodeReply(common.RightPadBytes([]byte("UNI-V1"), 4096))
	})
	w.once()
	w.holds("select coalesce(symbol, 'null') from sluice.tokens", "UNI-V1")
}

const handlerDecimalsQuery = "select text from sluice.results"

// newDecimalsHandler lists the result of decimals() for each transfer.
func newDecimalsHandler(version int) *sluice.Handler {
	type result struct{ Text string }
	h := sluice.NewHandler("reader", version)
	results, decimals := sluice.NewList[result](h, "results"), sluice.NewFunction[struct{}, uint8](h, "decimals() returns (uint8)")
	sluice.On(h.At(1, devchain.Token), transferEvent, func(c *sluice.Context, _ transferred) error {
		value, err := decimals.Call(c, c.Address, struct{}{})
		results.Append(c, result{pick(err == nil, fmt.Sprint(value), "null")})
		return nil
	})
	return h
}

func TestHandlerNeverSeesATransientNull(t *testing.T) {
	t.Parallel()
	for name, reply := range nullReplies {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 1)
			w.handle(newDecimalsHandler(1))
			w.failDecimalsOnce(reply)
			w.once()
			w.holds(handlerDecimalsQuery, "18")
		})
	}
}

func TestHandlerStopsWhileTheEndpointFailsTheProbe(t *testing.T) {
	w := scripted(t, 1)
	w.handle(newDecimalsHandler(1))
	w.failCallsByBlockHash(emptyReply)
	wantError(t, w.wait(w.launch(w.config(), true)), "identity precompile")
	w.holds(handlerDecimalsQuery)

	const problemQuery = "select table_name from sluice._status where problem like '%identity precompile%'"
	w.start()
	w.waitForRows(problemQuery, "results")
	w.Intercept(nil)
	w.waitForRows(handlerDecimalsQuery, "6")
	w.holds(problemQuery)
}

func TestReplayConfirmsCachedNullsOfAnOlderFormat(t *testing.T) {
	w := scripted(t, 1)
	w.handle(newDecimalsHandler(1))
	w.setDecimalsReply(revertReply)
	w.once()
	w.setDecimalsReply(encodeUintReply(18))
	w.handle(newDecimalsHandler(2))
	w.once()
	w.holds(handlerDecimalsQuery, "null")

	w.exec("update sluice._answers set confirmed = default")
	w.setDecimalsReply(devchaintest.Reply{Error: &devchaintest.Error{Code: -32000, Message: "missing trie node"}})
	w.handle(newDecimalsHandler(3))
	w.once()
	w.holds(handlerDecimalsQuery, "null")

	w.setDecimalsReply(encodeUintReply(18))
	w.handle(newDecimalsHandler(4))
	w.once()
	w.holds(handlerDecimalsQuery, "18")
}

func TestFeedResendsACorrectedRow(t *testing.T) {
	w := scripted(t, 3)
	hook := feedtest.Webhook(t, 1<<20)
	w.entries += tokensEntry + "feeds: {sent: {table: tokens, finalized: false, " + hook.Config + "}}\n"
	w.setDecimalsReply(revertReply)
	w.start()
	w.await("the null row is delivered", func() bool { return len(hook.Rows()) == 1 })
	w.setDecimalsReply(encodeUintReply(18))
	w.awaitFollower(hook, 1, 1)
}

func TestCallsSelectWhoseKeysDependOnLaterBlocksIsRefused(t *testing.T) {
	w := scripted(t, 0)
	const plain = "select chain_id, block_number, address from token_transfer"
	const grouped = "select chain_id, min(block_number) as block_number, address from token_transfer group by 1, 3"
	for query, expectedReason := range map[string]string{
		grouped + " having count(*) > 5":                                                                                  "having",
		"select * from (" + grouped + ") g":                                                                               "aggregate",
		strings.Replace(grouped, "min(", "max(", 1):                                                                       "aggregate",
		strings.Replace(grouped, "block_number)", "block_number - 5)", 1):                                                 "unchanged block number",
		plain + " order by value desc limit 10":                                                                           "limit",
		plain + " except " + plain + " where value = 0":                                                                   "except",
		"select distinct chain_id, block_number - 5 as block_number, address from token_transfer":                         "unchanged block number",
		"select distinct on (address) chain_id, block_number, address from token_transfer order by address, value":        "distinct on",
		"select chain_id, block_number, address from (select *, count(*) over () as n from token_transfer) t where n > 5": "window",
		strings.Replace(plain, "select", "select distinct", 1):                                                            "",
		plain + " group by 1, 2, 3":                                                                                       "",
		plain + " union " + plain:                                                                                         "",
		plain + " t where 5 < (select count(*) from token_transfer u where u.chain_id = t.chain_id and u.block_number <= t.block_number)": "",
	} {
		w.exec("drop schema if exists sluice cascade")
		w.entries = tokenEntry + strings.Replace(tokensEntry, plain, query, 1)
		if err := w.register(false); (err == nil) != (expectedReason == "") || err != nil && !strings.Contains(err.Error(), expectedReason) {
			t.Errorf("%s: got %v; expected the refusal %q", query, err, expectedReason)
		}
	}
}

func TestRevertDataReturnedAsAResultIsNull(t *testing.T) {
	t.Parallel()
	for name, data := range map[string][]byte{
		"Error": slices.Concat(common.FromHex("0x08c379a0"), word(32).Bytes(), word(2).Bytes(), common.RightPadBytes([]byte("no"), 32)),
		"Panic": slices.Concat(common.FromHex("0x4e487b71"), word(0x12).Bytes()),
	} {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 1)
			w.entries += strings.Replace(tokensEntry, "uint8", "uint256", 1)
			w.setDecimalsReply(encodeReply(data))
			w.once()
			w.holds(decimalsQuery, "null")
		})
	}
}

func TestHandlerNeverSeesATransientTruncatedResult(t *testing.T) {
	w := scripted(t, 1)
	w.handle(newDecimalsHandler(1))
	w.failDecimalsOnce(encodeReply([]byte{0}))
	w.once()
	w.holds(handlerDecimalsQuery, "18")
}
