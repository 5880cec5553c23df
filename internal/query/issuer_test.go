package query

import (
	"strings"
	"testing"

	"sluice/internal/store"
)

func FuzzIssuer(f *testing.F) {
	const database = "5b1f0c1e-7a52-4c1d-9d0e-3f6a8b2c4d5e"
	p, err := newPlan(&store.Served{Table: transfers, Chains: []store.Coverage{{ChainID: 1}}, DatabaseID: database}, Query{})
	must(f, err)
	cursor := p.encodeCursor()
	f.Add("limit=1&cursor=", "&count=true")
	f.Add(`{"query": "{ transfers(after: \u0022`, `\u0022) { value } }"}`)
	f.Add(strings.Repeat(issuerMark, 20), "")
	f.Fuzz(func(t *testing.T, before, after string) {
		if Issuer([]byte(before+cursor[:issuerSize])) != "" {
			t.Skip("there is an earlier cursor")
		}
		if got := Issuer([]byte(before + cursor + after)); got != database {
			t.Errorf("got %q", got)
		}
	})
}
