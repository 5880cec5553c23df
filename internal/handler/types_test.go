package handler_test

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	gethabi "github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/crypto"

	"sluice/internal/chain"
	"sluice/internal/handler"
)

type (
	status uint8
	label  string
	wei    big.Int
	moment time.Time
	order  struct {
		Maker     chain.Address
		AmountsIn []*big.Int
		Kind      status
		Note      string `sluice:"memo"`
	}
)

func (status) String() string        { return "a name, which is not what is stored" }
func (w wei) Equal(other wei) bool   { return (*big.Int)(&w).Cmp((*big.Int)(&other)) == 0 }
func (m moment) Equal(o moment) bool { return time.Time(m).Equal(time.Time(o)) }

var maxUint256, _ = new(big.Int).SetString(maxUint256Text, 10)

const maxUint256Text = "115792089237316195423570985008687907853269984665640564039457584007913129639935"

type cell[T any] struct {
	ID    int64
	Value T
}

// roundTrip declares a table of one value, and returns its test.
func roundTrip[T any](h *handler.Handler, n int64, value T, sql string) func(*testing.T, *world) {
	name := fmt.Sprint("t", n)
	cells := handler.NewTable[int64, cell[T]](h, name)
	var got cell[T]
	onTick(h, func(c *handler.Context, tick int64) error {
		if got, _ = cells.Get(c, 0); tick == 0 {
			cells.Put(c, cell[T]{0, value})
		}
		return nil
	})
	return func(t *testing.T, w *world) {
		equal(t, w.strings("select format('%s %s', pg_typeof(value), coalesce(value::text, 'is null')) from sluice."+name), []string{sql})
		equal(t, got.Value, value)
	}
}

func TestEveryTypeComesBackFromPostgreSQL(t *testing.T) {
	h, n := handler.New("types", 1), int64(0)
	next := func() int64 { n++; return n }
	noon := time.Date(2024, 2, 29, 12, 0, 0, 0, time.UTC)
	tests := []func(*testing.T, *world){
		roundTrip(h, next(), true, "boolean true"),
		roundTrip(h, next(), int8(-128), "integer -128"),
		roundTrip(h, next(), int32(math.MinInt32), "integer -2147483648"),
		roundTrip(h, next(), uint16(65535), "integer 65535"),
		roundTrip(h, next(), uint32(math.MaxUint32), "bigint 4294967295"),
		roundTrip(h, next(), int64(math.MinInt64), "bigint -9223372036854775808"),
		roundTrip(h, next(), uint64(math.MaxUint64), "numeric 18446744073709551615"),
		roundTrip(h, next(), *new(big.Int).Neg(maxUint256), "numeric -"+maxUint256Text),
		roundTrip(h, next(), big.NewInt(0), "numeric 0"),
		roundTrip(h, next(), (*big.Int)(nil), "numeric is null"),
		roundTrip(h, next(), "naïve '\\", "text naïve '\\"),
		roundTrip(h, next(), new(""), "text "),
		roundTrip(h, next(), []byte{0, 255}, `bytea \x00ff`),
		roundTrip(h, next(), []byte(nil), `bytea \x`),
		roundTrip(h, next(), [2]byte{1, 2}, `bytea \x0102`),
		roundTrip(h, next(), noon, "timestamp with time zone 2024-02-29 12:00:00+00"),
		roundTrip(h, next(), time.Time{}, "timestamp with time zone 0001-01-01 00:00:00+00"),
		roundTrip(h, next(), status(3), "integer 3"),
		roundTrip(h, next(), label("eth"), "text eth"),
		roundTrip(h, next(), wei(*big.NewInt(1e18)), "numeric 1000000000000000000"),
		roundTrip(h, next(), moment(noon), "timestamp with time zone 2024-02-29 12:00:00+00"),
		roundTrip(h, next(), []string{"a", ""}, `text[] {a,""}`),
		roundTrip(h, next(), []int64(nil), "bigint[] {}"),
		roundTrip(h, next(), []*big.Int{big.NewInt(-1), nil}, "numeric[] {-1,NULL}"),
		roundTrip(h, next(), [][]byte{{1}, {}}, `bytea[] {"\\x01","\\x"}`),
		roundTrip(h, next(), 1.5e30, "jsonb 1500000000000000000000000000000"),
		roundTrip(h, next(), [][2]int64{{1, math.MaxInt64}}, `jsonb [["1", "9223372036854775807"]]`),
		roundTrip(h, next(), []time.Time{noon}, `jsonb ["2024-02-29T12:00:00Z"]`),
		roundTrip(h, next(), map[[1]byte]big.Int{{7}: *maxUint256}, `jsonb {"0x07": "`+maxUint256Text+`"}`),
		roundTrip(h, next(), (*order)(nil), "jsonb is null"),
		roundTrip(h, next(), order{chain.Address{19: 1}, []*big.Int{maxUint256, nil}, 2, `\u0000`},
			`jsonb {"kind": 2, "memo": "\\u0000", "maker": "0x0000000000000000000000000000000000000001", "amounts_in": ["`+maxUint256Text+`", null]}`),
	}
	w := newWorld(t, h)
	w.succeed(ticks(1, 0))
	w.restart(false, roomy)
	w.succeed(ticks(2, 1))
	w.strings("set timezone to 'UTC'")
	for i, test := range tests {
		t.Run(fmt.Sprint(i+1), func(t *testing.T) { test(t, w) })
	}
}

func TestKeysAndEmbeddedStructsHaveAColumnForEachField(t *testing.T) {
	type key struct {
		Owner [1]byte
		Name  string
		Day   time.Time
		ID    uint64
	}
	type totals struct{ Count int32 }
	type row struct {
		Key key
		totals
		Text string
	}
	h := handler.New("shapes", 1)
	rows := handler.NewTable[key, row](h, "rows")
	onTick(h, func(c *handler.Context, n int64) error {
		r, _ := rows.Get(c, key{[1]byte{9}, "é", time.Unix(0, 0), uint64(n) * 10_000})
		r.Count, r.Text = r.Count+1, "a\x00\xff"
		rows.Put(c, r)
		return nil
	})
	w := newWorld(t, h)
	w.succeed(ticks(1, 1, 2))
	w.restart(false, roomy)
	w.succeed(ticks(2, 1))
	equal(t, w.strings("select concat_ws(' ', owner, name, extract(epoch from day)::int, id, count, text, block_number) from sluice.rows order by id"),
		[]string{`\x09 é 0 10000 2 a�� 2`, `\x09 é 0 20000 1 a�� 1`})
}

func TestAValueThatCannotBeStoredFailsItsEvent(t *testing.T) {
	type row struct {
		Key    string
		Text   string
		Number big.Int
		Time   time.Time
		Map    map[string]float64
	}
	var noise string // that does not compress
	for i := range int64(2000) {
		noise += crypto.Keccak256Hash(word(i).Bytes()).Hex()[2:]
	}
	largest := new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 2048), big.NewInt(1))
	cases := []struct {
		row
		says string
	}{
		{row{Key: noise[:1024], Text: noise, Number: *largest}, ""},
		{row{Key: noise[:1025]}, "at most 1024 bytes"},
		{row{Key: "a\x00"}, "no NUL"},
		{row{Key: "a\xff"}, "UTF-8"},
		{row{Number: *new(big.Int).Add(largest, largest)}, "this one has 2049"},
		{row{Time: time.Unix(1<<62, 0)}, "years 1 to 9999"},
		{row{Map: map[string]float64{"\x00": 0}}, "a map's key"},
		{row{Map: map[string]float64{"": math.NaN()}}, "NaN"},
	}
	h := handler.New("limits", 1)
	rows := handler.NewTable[string, row](h, "rows", handler.Index("text"), handler.Index("number", "key"))
	onTick(h, func(c *handler.Context, n int64) error {
		rows.Put(c, row{Key: "a�"})
		rows.Delete(c, "a\x00")
		if _, found := rows.Get(c, "a\xff"); found {
			return fmt.Errorf("one key poses as another")
		}
		rows.Put(c, cases[n].row)
		return nil
	})
	w := newWorld(t, h)
	w.strings("create index on sluice.rows (number, key, chain_id, block_number, log_index)")
	for i, tc := range cases {
		failure := w.step(ticks(int64(i), int64(i))).Failure
		if (failure == nil) != (tc.says == "") || failure != nil && !strings.Contains(failure.Error(), tc.says) {
			t.Errorf("case %d: got %v; want %q", i, failure, tc.says)
		}
	}
	equal(t, w.strings("select length(key)::text from sluice.rows order by 1"), []string{"1024", "2"})
}

func TestEventsAndAnswersFillTuplesArraysAndRawStrings(t *testing.T) {
	const params = "(address maker, uint256[] amountsIn, uint8 kind, string memo)[] orders, string name, int16[2] ticks"
	theirs := must(gethabi.JSON(strings.NewReader(`[{"type": "event", "name": "Filled", "inputs": [
		{"name": "orders", "type": "tuple[]", "components": [{"name": "maker", "type": "address"}, {"name": "amountsIn", "type": "uint256[]"},
			{"name": "kind", "type": "uint8"}, {"name": "memo", "type": "string"}]},
		{"name": "name", "type": "string"}, {"name": "ticks", "type": "int16[2]"}]}]`))).Events["Filled"]
	data := must(theirs.Inputs.Pack([]struct {
		Maker     chain.Address
		AmountsIn []*big.Int
		Kind      uint8
		Memo      string
	}{{chain.Address{1}, []*big.Int{maxUint256}, 7, "hi"}}, "\x00\xff", [2]int16{-1, 1}))

	type Named struct{ Name []byte }
	type filled struct {
		Named
		Orders []order
		Ticks  []int32
	}
	want := filled{Named{[]byte{0, 255}}, []order{{chain.Address{1}, []*big.Int{maxUint256}, 7, "hi"}}, []int32{-1, 1}}
	h := handler.New("tuples", 1)
	handler.NewList[Named](h, "unused")
	var got filled
	handler.On(h.Anywhere(0), "Filled("+params+")", func(_ *handler.Context, e filled) error { got = e; return nil })
	f := handler.NewFunction[status, filled](h, "last(uint8) returns ("+params+")")
	must(0, must(handler.NewTrial(h)).EmitLog(chain.Address{}, []chain.Hash{theirs.ID}, data))
	equal(t, got, want)
	equal(t, must(f.Unpack(data)), want)
	equal(t, must(f.Pack(3)), append(crypto.Keccak256([]byte("last(uint8)"))[:4], word(3).Bytes()...))
}

func TestAnIDMayBeTakenAsItsWord(t *testing.T) {
	id := handler.NewFunction[struct{}, chain.Hash](handler.New("ids", 1), "id() returns (uint256)")
	equal(t, must(id.Unpack(word(258).Bytes())), chain.Hash{30: 1, 31: 2})
}
