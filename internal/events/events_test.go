package events

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/google/go-cmp/cmp"
	"github.com/holiman/uint256"

	"sluice/internal/chain"
	"sluice/internal/config"
)

func TestWhere(t *testing.T) {
	const event, canonical = "E(address indexed who, string indexed tag, int8 n, string note)", "E(address,string,int8,string)"
	batch := numbered(
		emit(canonical, "a "+helloHash, "1 40 2 6869<"), emit(canonical, "a 0", allOnes+" 40 0"),
		emit(canonical, "b "+helloHash, "1 40 0"), emit(canonical, "b 0", "2 40 2 6869<"))
	cases := []struct{ where, asked, stored string }{
		{"{who: " + addressA + "}", "01", "01"},
		{"{tag: hello}", "02", "02"},
		{"{n: [-1, 2]}", "0123", "13"},
		{"{note: hi}", "0123", "03"},
		{"{who: " + addressB + ", n: 1}", "23", "2"},
		{"[{who: " + addressA + ", note: ''}, {tag: hello, n: 1}]", "012", "012"},
		{"[{who: " + addressA + ", n: 2}, {note: ''}]", "0123", "12"},
	}
	var events []string
	for i, tc := range cases {
		events = append(events, options(event, "where: "+tc.where, fmt.Sprint("table: t", i), "with: tx_from"))
	}
	db := index(t, contract(events...), batch)
	for i, s := range sinksOf(t, contract(events...)) {
		db.expect(fmt.Sprint("select string_agg(log_index::text, '' order by log_index) from t", i), cases[i].stored)
		var asked, detailed string
		for _, l := range batch.Logs {
			if s.Spec().Need.Logs.Matches(&l) {
				asked += fmt.Sprint(l.Index)
			}
			if s.Spec().Need.Transaction(&l) {
				detailed += fmt.Sprint(l.Index)
			}
		}
		if asked != cases[i].asked || detailed != cases[i].stored {
			t.Errorf("%v: asks for the logs %s and the transactions of %s", cases[i], asked, detailed)
		}
	}
}

func TestWithColumns(t *testing.T) {
	batch := numbered(emit("E()", "", ""), emit("E()", "", ""), emit("E()", "", ""))
	call, creation, system := &batch.Logs[0], &batch.Logs[1], &batch.Logs[2]
	call.BlockHash, creation.TxIndex, system.TxHash = chain.Hash{0xbb}, 1, chain.Hash{}
	a, b := common.HexToAddress(addressA), common.HexToAddress(addressB)
	batch.Transactions = map[chain.TxPlace]*chain.Transaction{
		call.Tx():     {From: a, To: chain.Some(b), Value: *uint256.NewInt(7), Input: []byte{0xab}, GasPrice: chain.Some(*uint256.NewInt(99))},
		creation.Tx(): {From: b, GasPrice: chain.Some(*uint256.NewInt(4))},
	}
	batch.Receipts = map[chain.TxPlace]*chain.Receipt{
		call.Tx():     {From: chain.Some(a), To: chain.Some(b), GasUsed: 21000, EffectiveGasPrice: chain.Some(*uint256.NewInt(3))},
		creation.Tx(): {From: chain.Some(b), GasUsed: 53000},
	}
	db := index(t, contract(
		options("E()", "with: [block_hash, tx_index, tx_from, tx_to, tx_value, tx_input, gas_used, gas_price]"),
		options("E()", "table: by_receipt", "with: [tx_from, tx_to, gas_used]")), batch)
	db.expect("select get_byte(block_hash, 0), tx_index, hex(tx_from), hex(tx_to), tx_value, hex(tx_input), gas_used, gas_price from c_e order by log_index",
		"187|0|"+addressA+"|"+addressB+"|7|0xab|21000|3", "0|1|"+addressB+"||0|0x|53000|4", "0|||||||")
	db.expect("select hex(tx_from), hex(tx_to) from by_receipt order by log_index", addressA+"|"+addressB, addressB+"|", "|")
}

func TestWithFetchesOnlyWhatItNeeds(t *testing.T) {
	for with, want := range map[string]struct{ transaction, receipt bool }{
		"[block_hash, tx_index]":     {},
		"[tx_from, tx_to]":           {transaction: true},
		"[tx_from, tx_to, gas_used]": {receipt: true},
		"[gas_price]":                {receipt: true},
		"[tx_input, gas_used]":       {true, true},
	} {
		need := sinksOf(t, contract(options("E()", "with: "+with)))[0].Spec().Need
		if (need.Transaction != nil) != want.transaction || (need.Receipt != nil) != want.receipt {
			t.Errorf("%s: want %+v", with, want)
		}
	}
}

func TestIndexes(t *testing.T) {
	const event = "E(uint8 indexed id, address who, address[] all, uint256 amount)"
	for entry, want := range map[string]string{
		contract(event):                       "[{[id] true} {[who] true} {[tx_hash] false}]",
		anywhere(contract(event)):             "[{[id] true} {[who] true} {[address] true} {[tx_hash] false}]",
		contract(options(event, "index: []")): "[]",
		contract(options(event, "index: [amount, [who, block_time], all]")): "[{[amount] true} {[who block_time] true} {[all] false}]",
	} {
		if got := fmt.Sprint(sinksOf(t, entry)[0].Spec().Tables[0].Indexes); got != want {
			t.Errorf("%s: got %s, want %s", entry, got, want)
		}
	}
}

func TestDefinitionChangesExactlyWhenRowsWould(t *testing.T) {
	base := strings.Replace(contract(options("E(uint256 indexed a, (bool x) b)", "where: {a: [1, 2]}", "with: [tx_to, tx_from]")),
		addressA, "["+addressA+", "+addressB+"]", 1)
	definition := func(entry string) string { return string(sinksOf(t, entry)[0].Spec().Definition) }
	for _, tc := range []struct {
		old, new string
		changes  bool
	}{
		{"E(uint256", "event E(uint", false},
		{"{a: [1, 2]}", "[{a: 0x2}, {a: [1, 1]}]", false},
		{"tx_to, tx_from", "tx_from, tx_to", false},
		{"[" + addressA, "[" + addressB + ", " + strings.ToUpper(addressA), false},
		{"start: 0", "keep: 9", false},
		{"with:", "route: /e, index: [], with:", false},
		{"E(", "F(", true},
		{"uint256", "uint128", true},
		{" indexed", "", true},
		{") b", ") c", true},
		{"bool x", "bool y", true},
		{"[1, 2]", "[1]", true},
		{"tx_to, ", "", true},
		{", " + addressB, "", true},
	} {
		if changes := definition(strings.Replace(base, tc.old, tc.new, 1)) != definition(base); changes != tc.changes {
			t.Errorf("%q to %q: changes is %t", tc.old, tc.new, changes)
		}
	}
}

func TestChainsShareATable(t *testing.T) {
	sinks := Sinks(must(config.Parse([]byte(`
chains: {one: {id: 1, rpc: 'http://one.invalid'}, two: {id: 2, rpc: 'http://two.invalid'}}
contracts:
  token: {address: any, chains: {one: {start: 5}, two: {keep: 9}}, events: ['E()']}`), "sluice.yaml")))
	var got []string
	for _, s := range sinks {
		spec := s.Spec()
		got = append(got, fmt.Sprint(spec.Name, " ", spec.Entry, " ", spec.ChainID, spec.Start, spec.Keep, spec.Tables[0] == sinks[0].Spec().Tables[0]))
	}
	if diff := cmp.Diff([]string{"token_e token 1 5 0 true", "token_e token 2 -1 9 true"}, got); diff != "" {
		t.Error(diff)
	}
}

func transfers(n int) *chain.Batch {
	random := rand.New(rand.NewPCG(1, 1))
	logs := make([]chain.Log, n)
	for i := range logs {
		logs[i] = emit(transferCanonical, fmt.Sprintf("%x %x", random.Uint64(), random.Uint64()), fmt.Sprintf("%x%x", random.Uint32(), random.Uint64()))
	}
	return numbered(logs...)
}

func TestABatchTakesAFewAllocationsAndLittleSpareRoom(t *testing.T) {
	s, batch := sinksOf(t, contract(options(transfer, "with: block_hash")))[0], transfers(10_000)
	var encoded []byte
	if allocations := testing.AllocsPerRun(2, func() { encoded = s.Encode(batch).Rows[0].Encoded() }); allocations > 12 {
		t.Errorf("got %v allocations", allocations)
	}
	if cap(encoded) > len(encoded)*11/10 {
		t.Errorf("%d bytes of rows are in a buffer of %d", len(encoded), cap(encoded))
	}
}

func BenchmarkEncodeTransfers(b *testing.B) {
	batch := transfers(10_000)
	for name, event := range map[string]string{"own logs": transfer, "another event's logs": "Approval(address indexed, address indexed, uint256)"} {
		s := sinksOf(b, contract(event))[0]
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.Encode(batch)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch.Logs)), "ns/log")
		})
	}
}
