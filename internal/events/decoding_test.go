package events

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/chain"
)

const helloHash = "0x1c8aff950685c2ed4bc3174f3472287b56d9517b9c948127319a09a7a36deac8"

var allOnes = strings.Repeat("ff", 32)

func tokenAndNFT() *chain.Batch {
	return numbered(emit(transferCanonical, "1 2", "5"), emit(transferCanonical, "1 2 7", ""))
}

func TestA1AnotherTopicCountAtAnyAddressIsUnmatched(t *testing.T) {
	db := index(t, anywhere(contract(transfer)), tokenAndNFT())
	db.expect("select chain_id, block_number, log_index, extract(epoch from block_time)::bigint, hex(address), value from c_transfer",
		"1|100|0|1700000000|"+addressA+"|5")
	db.expect("select from _undecoded")
	db.expectUnmatched(1)
}

func TestA1AnotherTopicCountAtAListedAddressPointsAtIndexed(t *testing.T) {
	db := index(t, contract(transfer), tokenAndNFT())
	db.expect("select log_index, table_name, cardinality(topics), reason from _undecoded",
		"1|c_transfer|4|the log has 3 indexed parameters but the signature has 2; check which are marked `indexed`")
	db.expectUnmatched(0)
}

func TestA1AnotherEventOfTheContractTakesTheOtherTopicCount(t *testing.T) {
	nft := options("Transfer(address indexed from, address indexed to, uint256 indexed id)", "table: nft")
	db := index(t, contract(transfer, nft), tokenAndNFT())
	db.expect("select value, id from c_transfer, nft", "5|7")
	db.expect("select from _undecoded")
}

func TestA2EachContractHasItsOwnLayout(t *testing.T) {
	fromB := emit("Moved(uint256,uint256)", "1", "2")
	fromB.Address = common.HexToAddress(addressB)
	db := index(t, contract("Moved(uint256 indexed a, uint256 b)")+
		"  d: {address: "+addressB+", start: 0, events: ['Moved(uint256 x, uint256 indexed y)']}",
		numbered(emit("Moved(uint256,uint256)", "1", "2"), fromB))
	db.expect("select a, b from c_moved", "1|2")
	db.expect("select x, y from d_moved", "2|1")
}

func TestA3OverloadsFillTwoTables(t *testing.T) {
	file := abiFile(t, "Paid(uint256 amount)\nPaid(uint256 amount, address indexed payee)")
	db := index(t, contract("Paid(uint256)", options("Paid(uint256,address)", "table: paid_to"))+"    abi: "+file,
		numbered(emit("Paid(uint256)", "", "1"), emit("Paid(uint256,address)", "b", "2")))
	db.expect("select amount from c_paid", "1")
	db.expect("select amount, hex(payee) from paid_to", "2|"+addressB)
}

func TestA4UnnamedAndRepeatedParameters(t *testing.T) {
	db := index(t, contract("E(uint8,uint16)", "F(uint8 v,uint8 v)", "G(uint8 v,uint8 v,uint8 v_2,(uint8,uint8 k,uint8 k) t)"), numbered(
		emit("E(uint8,uint16)", "", "1 12c"), emit("F(uint8,uint8)", "", "1 2"), emit("G(uint8,uint8,uint8,(uint8,uint8,uint8))", "", "1 2 3 4 5 6")))
	db.expect("select arg0, arg1 from c_e", "1|300")
	db.expect("select v, v_2 from c_f", "1|2")
	db.expect("select v, v_3, v_2, t from c_g", `1|2|3|{"k": 5, "k_2": 6, "arg0": 4}`)
}

func TestA5InterleavedParametersKeepTheirOrder(t *testing.T) {
	db := index(t, contract("E(uint256 a, address indexed b, uint256 c)"), numbered(emit("E(uint256,address,uint256)", "b", "1 3")))
	db.expect("select a, hex(b), c from c_e", "1|"+addressB+"|3")
	db.expect("select string_agg(attname, ' ' order by attnum) from pg_attribute where attrelid = 'c_e'::regclass and attnum > 0",
		"chain_id block_number log_index block_time tx_hash address a b c")
}

func TestA6KeywordsAsNames(t *testing.T) {
	const canonical = "Order(address,address,uint256,bool)"
	db := index(t, contract(options("Order(address from, address to, uint256 limit, bool end)", "table: order")),
		numbered(emit(canonical, "", "a b a 1"), emit(canonical, "", "a b 9 1"), emit(canonical, "", "a b 1 0")))
	db.expect(`select "limit" from "order" where "end" and "from" = unhex('`+addressA+`') order by "limit"`, "9", "10")
}

func TestA7LongNamesStayDistinct(t *testing.T) {
	long := strings.Repeat("a", 63)
	params := "(address " + long + "One, address " + long + "Two)"
	entry := contract(long+"One"+params, long+"Two"+params)
	db := index(t, entry, numbered(emit(long+"One(address,address)", "", "a b"), emit(long+"Two(address,address)", "", "b a")))
	for i, want := range []string{addressA + "|" + addressB, addressB + "|" + addressA} {
		table := sinksOf(t, entry)[i].Spec().Tables[0]
		db.expect(fmt.Sprintf("select hex(%s), hex(%s) from %s", table.Columns[6].Name, table.Columns[7].Name, table.Name), want)
		db.expect("select count(*) from pg_indexes where tablename::text = '"+table.Name+"'", "4")
	}
	db.expect("select count(distinct table_name) from _status", "2")
}

func TestA8CollidingNames(t *testing.T) {
	db := index(t, contract("E(uint256 tokenId, uint256 tokenID, uint256 token_id, uint256 blockNumber, uint256 xmin)", "F(uint8 gasUsed)"),
		numbered(emit("E(uint256,uint256,uint256,uint256,uint256)", "", "1 2 3 4 5"), emit("F(uint8)", "", "6")))
	db.expect("select token_id, token_id_2, token_id_3, arg_block_number, arg_xmin, block_number from c_e", "1|2|3|4|5|100")
	db.expect("select arg_gas_used from c_f", "6")
}

func TestA9IndexedStringsAndTuplesAreHashes(t *testing.T) {
	db := index(t, contract("Named(string indexed s)", "E((uint8,uint8) indexed t)"),
		numbered(emit("Named(string)", helloHash, ""), emit("E((uint8,uint8))", allOnes, "")))
	db.expect("select hex(s), hex(t) from c_named, c_e", helloHash+"|0x"+allOnes)
}

func TestA10NestedTupleArrays(t *testing.T) {
	db := index(t, contract("Batch((address to,(uint8 k,bytes v)[] parts)[] items)", "Big((uint64 n) t)"), numbered(
		emit("Batch((address,(uint8,bytes)[])[])", "", "20 2 40 a0  a 40 0  b 40 1 20 1 40 1 ff<"),
		emit("Big((uint64))", "", "20000000000001")))
	db.expect("select items from c_batch", `[{"to": "`+addressA+`", "parts": []}, {"to": "`+addressB+`", "parts": [{"k": 1, "v": "0xff"}]}]`)
	db.expect("select t from c_big", `{"n": "9007199254740993"}`)
}

func TestA11AnonymousEventsGoByAddressAndShape(t *testing.T) {
	db := index(t, contract("Note(bytes4 indexed sig, address indexed who) anonymous", "Named(address indexed who)"),
		numbered(emit("", "12345678< b", ""), emit("", "", ""), emit("Named(address)", "a", "")))
	db.expect("select hex(sig), hex(who) from c_note", "0x12345678|"+addressB)
	db.expect("select hex(who) from c_named", addressA)
	db.expect("select from _undecoded")
	db.expectUnmatched(1)
}

func TestA12DirtyPaddingIsKeptRaw(t *testing.T) {
	const canonical = "E(address,uint8,bool,int8,bytes1)"
	db := index(t, contract("E(address indexed a, uint8 b, bool c, int8 d, bytes1 e)"), numbered(
		emit(canonical, strings.Repeat("ff", 12)+addressA[2:], "0 0 0 0"), emit(canonical, "a", "100 0 0 0"), emit(canonical, "a", "0 2 0 0"),
		emit(canonical, "a", "0 0 80 0"), emit(canonical, "a", "0 0 0 0101<"), emit(canonical, "a", "ff 1 7f 01<")))
	db.expect("select b, c, d, hex(e) from c_e", "255|t|127|0x01")
	db.expect("select replace(reason, ': the value does not fit its type', '') from _undecoded order by log_index",
		"parameter 1 (address indexed a)", "parameter 2 (uint8 b)", "parameter 3 (bool c)", "parameter 4 (int8 d)", "parameter 5 (bytes1 e)")
}

func TestA13UnpaddedLastValue(t *testing.T) {
	l := emit("E(string)", "", "20 3")
	l.Data = append(l.Data, "abc"...)
	index(t, contract("E(string s)"), numbered(l)).expect("select s from c_e", "abc")
}

func TestA14ShortDataAndAbsurdLengths(t *testing.T) {
	const n = 2000
	overlapping := fmt.Sprintf("20 %x %s %x %s", n, strings.Repeat(fmt.Sprintf("%x ", 32*n), n), n, strings.Repeat("1 ", n))
	db := index(t, contract("E(uint256 a,uint256 b)", "F(bytes b)", "G(uint256[][])"), numbered(
		emit("E(uint256,uint256)", "", "1"), emit("F(bytes)", "", "20 80<"), emit("G(uint256[][])", "", overlapping),
		emit("E(uint256,uint256)", "", "1 2")))
	db.expect("select a, b from c_e", "1|2")
	db.expect("select from c_f union all select from c_g")
	db.expect("select length(data), reason from _undecoded order by log_index",
		"32|parameter 2 (uint256 b): the data ends too soon",
		"64|parameter 1 (bytes b): an offset or a length points outside the data",
		"128096|parameter 1 (uint256[][]): its offsets point at the same data again and again")
}

func TestA15NULInAString(t *testing.T) {
	db := index(t, contract("E(string s)", "F((string s) t)"),
		numbered(emit("E(string)", "", "20 3 610062<"), emit("F((string))", "", "20 20 3 610062<")))
	db.expect("select s, t ->> 's' from c_e, c_f", "a\uFFFDb|a\uFFFDb")
}

func TestA16InvalidUTF8AndZeroBytes(t *testing.T) {
	db := index(t, contract("E(string s, bytes b)"), numbered(emit("E(string,bytes)", "", "40 80 3 fffe41< 3 005c00<")))
	db.expect("select s, hex(b) from c_e", "\uFFFD\uFFFDA|0x005c00")
}

func TestA17SignedAndLargeIntegers(t *testing.T) {
	const canonical = "E(int256,int24,uint64,uint256[])"
	db := index(t, contract("E(int256 a, int24 b, uint64 c, uint256[] d)"), numbered(
		emit(canonical, "", "80< "+allOnes+" ffffffffffffffff 80 1 20000000000001"), emit(canonical, "", "0 0 9 80 0")))
	db.expect("select a, b, c, d from c_e order by c", "0|0|9|{}",
		"-57896044618658097711785492504343953926634992332820282019728792003956564819968|-1|18446744073709551615|{9007199254740993}")
}

func TestA18SeveralABIsForOneProxy(t *testing.T) {
	before, after := abiFile(t, "Set(uint256 v)"), abiFile(t, "Set(uint256 renamed)\nSet(uint256 v, address by)")
	old, current := emit("Set(uint256)", "", "1"), emit("Set(uint256,address)", "", "2 b")
	old.BlockNumber = 50
	db := index(t, fmt.Sprintf("  c: {address: %s, start: 0, abi: ['%s', '%s']}", addressA, before, after),
		numbered(old, emit("Upgraded(address)", "b", ""), current))
	db.expect("select block_number, v from c_set", "50|1")
	db.expect(fmt.Sprintf("select v, hex(by) from c_set_%x", current.Topics[0][:4]), "2|"+addressB)
}

func TestB40NULInAName(t *testing.T) {
	db := index(t, contract("Named(string name)"), numbered(emit("Named(string)", "", "20 6 546f006b656e<")))
	db.expect("select name from c_named", "To\uFFFDken")
}

func TestB42HugeLogIndex(t *testing.T) {
	l := emit(transferCanonical, "1 2", "5")
	l.Index = 0xffffffe2
	index(t, contract(transfer), &chain.Batch{Logs: []chain.Log{l}}).expect("select log_index from c_transfer", "4294967266")
}

func TestB43LargestAmount(t *testing.T) {
	index(t, contract(transfer), numbered(emit(transferCanonical, "1 2", allOnes))).expect("select value from c_transfer",
		"115792089237316195423570985008687907853269984665640564039457584007913129639935")
}

func TestP3LongValueInAnIndexedColumn(t *testing.T) {
	l, random := emit("E(string)", "", "20 2710"), rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		l.Data = append(l.Data, byte('!'+random.IntN(90)))
	}
	db := index(t, contract(options("E(string s)", "index: [s]")), numbered(l))
	db.expect("select length(s) from c_e", "10000")
	db.expect("select count(*) from pg_indexes where tablename = 'c_e' and indexdef like '%hash (s)'", "1")
}

func TestR10FurtherLogsAtOnePositionAreKeptRaw(t *testing.T) {
	at := func(block, index int64, value string) chain.Log {
		l := emit(transferCanonical, "1 2", value)
		l.BlockNumber, l.Index = block, index
		return l
	}
	db := index(t, contract(transfer), &chain.Batch{Logs: []chain.Log{at(10, 41, "1"), at(11, 41, "2"), at(12, 0, "3"), at(12, 0, "4"), at(12, 0, "5")}})
	db.expect("select value from c_transfer order by 1", "1", "2", "3")
	db.expect("select block_number, get_byte(data, 31) from _undecoded where reason like '%same block number%' order by 2", "12|4", "12|5")
}
