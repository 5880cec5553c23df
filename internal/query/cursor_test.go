package query

import (
	"errors"
	"reflect"
	"testing"

	"sluice/internal/store"
)

func FuzzOnlyIssuedCursorsPass(f *testing.F) {
	served := &store.Served{Table: transfers, Chains: []store.Coverage{{ChainID: 1, Epoch: 3}}, DatabaseID: "one", Secret: []byte("secret")}
	issuer, err := newPlan(served, Query{})
	must(f, err)
	number := func(n byte) []byte { return []byte{0, 0, 0, 0, 0, 0, 0, n} }
	issuer.advance(Row{number(1), number(7), number(2)})
	issued := issuer.encodeCursor()
	for _, seed := range []string{issued, issued[1:], issued + "A", "AAAAAAAAAAAAAAAAAAAAAG51bGw", "%", "e30"} {
		f.Add(seed)
	}
	for i := range issued {
		f.Add(issued[:i] + string(issued[i]^1) + issued[i+1:])
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := newPlan(served, Query{Cursor: text})
		switch {
		case err == nil && text != "" && !reflect.DeepEqual(p.at, issuer.at):
			t.Fatalf("accepted %+v", p.at)
		case err != nil && (text == issued || !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrStale)):
			t.Fatal(err)
		}
	})
}
