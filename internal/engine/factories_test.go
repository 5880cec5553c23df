package engine_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
)

func factoryEntries(start int) string {
	return fmt.Sprintf(`contracts:
  factory: {address: [%s, %s], start: %d, events: [%q]}
  child:
    factory: {contract: factory, event: Created, field: child}
    events: [%q]
`, address(8), address(9), start, createdEvent, transferEvent)
}

func emitted(by common.Address, value int) devchain.Log {
	l := transfer(value)
	l.Address = by
	return l
}

const childValues = "select value::text from sluice.child_transfer order by block_number, log_index"

func (w *world) settlesOnValues(values ...string) {
	w.t.Helper()
	w.until("the head is verified", w.verifiedToHead)
	w.eventually(func() string { return w.differs(values, childValues) })
}

func TestF1F2ChildEmitsInItsCreationBlock(t *testing.T) {
	w := scripted(t, 0)
	w.entries = factoryEntries(1)
	birth := func(factory, child, value int) {
		must(w.Append(
			[]devchain.Log{emitted(address(child), 0)}, // before it is anyone's child
			[]devchain.Log{emitted(address(child), value), created(address(factory), address(child)), emitted(address(child), value+1)},
		))
	}
	birth(8, 10, 1)
	birth(7, 11, 0) // another factory's
	must(w.Append(empty(200)...))
	w.start()
	w.settlesOnValues("1", "2")
	birth(8, 12, 3)
	birth(9, 13, 5)
	w.settlesOnValues("1", "2", "3", "4", "5", "6")
	w.holds("select reason from sluice._unwinds") // none of it was left to a repair
	w.holds(`select count(*)::text from sluice.child_transfer c join sluice.factory_created f on c.address = f.child
		where c.xmin <> f.xmin`, "0")
}

func TestF3ReorgRemovesAChild(t *testing.T) {
	w := scripted(t, 19)
	w.entries = factoryEntries(1)
	c, d := address(10), address(11)
	must(w.Append([]devchain.Log{created(address(8), c)}, nil, []devchain.Log{emitted(c, 1)}))
	running := w.start()
	w.settlesOnValues("1")
	must(w.Replace(3, []devchain.Log{created(address(8), d)}, nil, []devchain.Log{emitted(c, 2), emitted(d, 3)}))
	w.settlesOnValues("3")
	running.stop()
	must(w.Append([]devchain.Log{emitted(c, 4), emitted(d, 5)}))
	w.start()
	w.settlesOnValues("3", "5")
}

func TestF4NoChildrenAndThenVeryMany(t *testing.T) {
	t.Parallel()
	for name, refusesTopics := range map[string]bool{"by topic": false, "where the node wants addresses": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, devchain.Config{Workload: devchain.Scripted, EmptyBlocks: 100, Limits: devchain.Limits{MaxAddresses: 1000}})
			w.entries = factoryEntries(1)
			var unnamed atomic.Int64
			w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
				var params []object
				if call.Method == "eth_getLogs" && json.Unmarshal(call.Params, &params) == nil && params[0]["address"] == nil && params[0]["topics"] != nil {
					if unnamed.Add(1); refusesTopics {
						return devchaintest.Reply{Error: &devchaintest.Error{Code: -32701, Message: "Please specify an address in your request"}}
					}
				}
				return next()
			})
			w.once()
			if unnamed.Load() > 0 {
				t.Error("with no children, logs were asked for with no address")
			}

			const blocks, each = 25, 100
			child := func(n int) common.Address { return common.BigToAddress(big.NewInt(int64(1000 + n))) }
			for b := range blocks {
				logs := []devchain.Log{emitted(address(5), 1_000_000)} // a stranger's
				for n := b * each; n < (b+1)*each; n++ {
					logs = append(logs, created(address(8), child(n)), emitted(child(n/2), 1))
				}
				must(w.Append(logs))
			}
			must(w.Append(empty(100)...))
			w.once()
			must(w.Append([]devchain.Log{emitted(child(0), 1), emitted(child(blocks*each-1), 1), emitted(child(blocks*each), 1)}))
			w.once()
			w.holds("select sum(value)::text from sluice.child_transfer", fmt.Sprint(blocks*each+2))
			if unnamed.Load() == 0 {
				t.Error("thousands of children were never asked for by topic")
			}
		})
	}
}

func TestF5ChildInATupleOrFromSeveralEvents(t *testing.T) {
	w := scripted(t, 0)
	w.entries = fmt.Sprintf(`contracts:
  factory:
    address: %s
    start: 1
    events: [%q, "Made(uint8 kind, (string name, (address token, address oracle) parts) p)"]
  child:
    factory: [{contract: factory, event: Made, field: p.parts.oracle}, {contract: factory, event: Created, field: child}]
    events: [%q]
`, address(8), createdEvent, transferEvent)
	made := func(token, oracle int) devchain.Log {
		words := []common.Hash{word(1), word(64), word(96), word(token), word(oracle), word(0)}
		var data []byte
		for _, w := range words {
			data = append(data, w[:]...)
		}
		return devchain.Log{Address: address(8), Topics: []common.Hash{crypto.Keccak256Hash([]byte("Made(uint8,(string,(address,address)))"))}, Data: data}
	}
	all := []devchain.Log{emitted(address(10), 1), emitted(address(11), 2), emitted(address(12), 3), emitted(address(13), 4)}
	must(w.Append(slices.Concat([]devchain.Log{made(10, 11), created(address(8), address(11)), made(10, 12)}, all)))
	w.once()
	must(w.Append(all)) // now they are known from the stored rows
	w.once()
	w.holds(childValues, "2", "3", "2", "3")
}

func TestC4FactoryStartsEarlier(t *testing.T) {
	w := scripted(t, 0)
	old, young := address(10), address(11)
	must(w.Append(empty(149)...))
	must(w.Append([]devchain.Log{created(address(8), old), emitted(old, 1)}))
	must(w.Append(empty(400)...))
	must(w.Append([]devchain.Log{created(address(8), young), emitted(old, 2), emitted(young, 3)}))
	must(w.Append(empty(100)...))
	w.entries = factoryEntries(500)
	w.once()
	w.holds(childValues, "3")
	w.entries = factoryEntries(100)
	w.once()
	w.holds(childValues, "1", "2", "3")
}

func TestChildThatTheNodeLeftOutIsFoundByTheProof(t *testing.T) {
	w := scripted(t, 0)
	w.entries = factoryEntries(1)
	must(w.Append([]devchain.Log{created(address(8), address(10)), created(address(8), address(11))}))
	must(w.Append([]devchain.Log{emitted(address(10), 1), emitted(address(11), 2)}))
	w.intercept(editLogs(func(_ object, logs []object) []object {
		return slices.DeleteFunc(logs, func(l object) bool { return blockOf(l) == 1 && strings.HasSuffix(l["data"].(string), "0b") })
	}))
	w.once()
	w.holds(childValues, "1", "2")
}
