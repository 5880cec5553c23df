package query_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"sluice/internal/api"
	"sluice/internal/config"
	"sluice/internal/query"
)

// BenchmarkPage times whole requests for 100 rows out of a million.
func BenchmarkPage(b *testing.B) {
	handler := api.New(api.Options{Store: query.Crowded(b, 1_000_000, 1)})
	for _, bench := range []struct{ name, params string }{
		{"newest", ""},
		{"steady holder", "from=" + query.Steady},
		{"steady holder, oldest blocks", "block_number.lt=20&from=" + query.Steady},
		{"quiet holder", "to=" + query.Quiet},
		{"rare holder", "from=" + query.Rare},
		{"either side", "from,to=" + query.Steady + "&from,to=" + query.Quiet},
		{"by value", "order=-value"},
	} {
		b.Run(bench.name, requests(handler, "/v1/tables/transfers?"+bench.params))
	}
}

// BenchmarkGraphQL times whole requests for the same rows, and for ten more under each.
func BenchmarkGraphQL(b *testing.B) {
	handler := api.New(api.Options{Store: query.Crowded(b, 1_000_000, 1), Relations: []config.Relation{
		{Table: "transfers", Name: "cause", Reverse: "onward", Target: "transfers", Columns: []string{"from"}, TargetColumns: []string{"to"}}}})
	const fields = "chainId blockNumber logIndex blockTime txHash from to value kind"
	for name, items := range map[string]string{"page": fields, "nested": "to onward(limit: 10) { items { " + fields + " } }"} {
		document := `{ transfers(where: {from: "` + query.Steady + `"}, orderDirection: "desc", limit: 100) { items { ` + items + ` } pageInfo { endCursor } } }`
		b.Run(name, requests(handler, "/graphql?query="+url.QueryEscape(document)))
	}
}

// BenchmarkDerivedPage times whole requests to a rollup and a view of 100,000 rows.
func BenchmarkDerivedPage(b *testing.B) {
	handler := api.New(api.Options{Store: query.Lending(b, 100_000)})
	b.Run("rollup by key", requests(handler, "/v1/tables/states?id=77"))
	b.Run("rollup by balance", requests(handler, "/v1/tables/states?order=-balance"))
	b.Run("view by borrower", requests(handler, "/v1/tables/loans?limit=10&debtor="+query.Quiet))
}

func requests(handler http.Handler, target string) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
			if w.Code != http.StatusOK || !bytes.HasPrefix(w.Body.Bytes(), []byte(`{"data"`)) {
				b.Fatal(w.Body)
			}
		}
	}
}
