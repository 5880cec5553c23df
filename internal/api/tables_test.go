package api

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"sluice/internal/table"
)

func TestA6ColumnsNamedLikeKeywordsAndControls(t *testing.T) {
	orders := event("order",
		table.Column{Name: "from", Type: table.Bytes, Size: 20}, table.Column{Name: "limit", Type: table.Numeric},
		table.Column{Name: "end", Type: table.Boolean}, table.Column{Name: "order", Type: table.Integer})
	row := func(block int, limit string, end bool) record {
		return at(1, block, 0, record{"from": address(0xab), "limit": limit, "end": end, "order": float64(block)})
	}
	f, rows := serving(t, orders, 1), []record{row(1, "10", true), row(2, "2", true), row(3, "1", false)}
	f.insert(orders, rows...)
	for params, want := range map[string][]record{
		"limit.eq=2":           {rows[1]},
		"limit=2":              {rows[2], rows[1]},
		"order.eq=1":           {rows[0]},
		"end=true&order=limit": {rows[1], rows[0]},
		"order=-limit&from=" + strings.ToUpper(address(0xab)): rows,
	} {
		same(t, params, get[page](f, "/v1/tables/order?"+params).Data, want)
	}
	f.refuses(request("/v1/tables/order?limit=5000"), http.StatusBadRequest, "use limit.eq")
}

func TestA17SignedAndVeryLargeIntegers(t *testing.T) {
	const least = "-57896044618658097711785492504343953926634992332820282019728792003956564819968"
	numbers := event("numbers", table.Column{Name: "n", Type: table.Numeric},
		table.Column{Name: "tick", Type: table.Integer}, table.Column{Name: "ids", Type: table.Numeric, Array: true})
	var rows []record
	for i, n := range []string{least, "-1", "9", "18446744073709551614", "18446744073709551615"} {
		rows = append(rows, at(1, i*3%5, 0, record{"n": n, "tick": -1.0, "ids": []any{"9007199254740993"}}))
	}
	f := serving(t, numbers, 1)
	f.insert(numbers, rows...)
	for params, want := range map[string][]record{
		"order=n&tick=-1&ids=9007199254740993": rows,
		"ids=9007199254740992":                 {},
		"n=" + least:                           rows[:1],
		"n.gt=18446744073709551614":            rows[4:],
		"n=0xffffffffffffffff":                 rows[4:],
	} {
		same(t, params, get[page](f, "/v1/tables/numbers?"+params).Data, want)
	}
}

var badQueries = map[string]string{
	"form=" + address(1):                    `did you mean "from"`,
	"limt=5":                                `did you mean "limit"`,
	"smal.gt=1":                             `did you mean "small"`,
	"zzzzzzzz=1":                            `the choices are ["chain_id"`,
	"order=-blok_number":                    `did you mean "block_number"`,
	"order=-":                               "order is empty",
	"small.like=1":                          `no operator "like"`,
	"ids.gt=1":                              "[eq ne]",
	"tuple$=1":                              "holds JSON",
	"from,small=1":                          "different types",
	"from,to.ne=" + address(1):              "only the operator eq",
	"from=0x1234":                           "40 hex digits",
	"data=0x123":                            "even number",
	"memo=a%00b":                            "without NUL",
	"memo=%ff":                              "UTF-8",
	"small=2147483648":                      "to 2147483647",
	"big=9223372036854775808":               "to 9223372036854775807",
	"limit.eq=1e18":                         "such as 15 or 1.5",
	"limit.eq=" + strings.Repeat("9", 2000): "1000 digits",
	"end=maybe":                             "true or false",
	"block_time.gt=0000-01-01T00:00:00Z":    "a time such as",
	"limit=0":                               "from 1 to 1000",
	"limit=1001":                            "from 1 to 1000",
	"limit=1&limit=2":                       "give it once",
	"count=yes":                             "true or false",
	"chain=mainet":                          `did you mean "mainnet"`,
	"cursor=abc":                            "not one that was given out",
	"small=%zz":                             "malformed",
	"small=1;end=true":                      "malformed",
	strings.Repeat("small=1&", 501):         "more than 500 values",
}

func TestBadRequestsSayWhatIsWrong(t *testing.T) {
	f := serving(t, mixed, 1)
	for params, words := range badQueries {
		f.refuses(request("/v1/tables/mixed?"+params), http.StatusBadRequest, words)
	}
	for target, words := range map[string]string{
		"/v1/tables/mixd":   `did you mean "mixed"`,
		"/v1/tables/_meta":  "no table",
		"/v1/tables/%00%ff": "no table",
		"/things/%00":       "no route",
	} {
		f.refuses(request(target), http.StatusNotFound, words)
	}
	f.refuses(request("/things/all?memo="+strings.Repeat("x", maxQueryBytes)), http.StatusRequestURITooLong, "split it")
}

func FuzzQueryStringsNeverFailTheServer(f *testing.F) {
	for params := range badQueries {
		f.Add(params)
	}
	f.Add("from,to=" + address(1) + "&order=-memo&count=1&block_time.lt=2024-05-01T12:00:00+02:00&memo.gte=%27&ids.ne=0x9")
	f.Add("chain_id=2&chain_id=1&block_time.gte=1970-01-01&block_time.lt=9999-12-31T23:59:59.9999999Z&order=tuple$")
	db := serving(f, mixed, 1, 10)
	db.insert(mixed, mixedRecords(rand.New(rand.NewPCG(1, 0)), []int64{1, 10})...)
	must(f, db.store.Build(f.Context(), mixed, false))
	f.Fuzz(func(t *testing.T, params string) {
		r := request("/things/all")
		r.URL.RawQuery = params
		if w := db.do(r); w.Code >= http.StatusInternalServerError || !json.Valid(w.Body.Bytes()) {
			t.Fatalf("status %d: %s", w.Code, w.Body)
		}
	})
}
