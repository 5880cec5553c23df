package config

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func parseRelation(t *testing.T, entry string) (*Config, error) {
	const start = "chains: {main: {id: 1, rpc: 'http://127.0.0.1:1'}}\nblocks: {keep: 5}\nrelations:\n  swaps:\n    "
	return Parse([]byte(start+entry), filepath.Join(t.TempDir(), "sluice.yaml"))
}

func TestRelations(t *testing.T) {
	cfg, err := parseRelation(t, "pool: {table: pools, columns: {address: pool, fee: fee}, reverse: trades, chain: any}")
	if err != nil {
		t.Fatal(err)
	}
	want := []Relation{{Table: "swaps", Name: "pool", Target: "pools", Reverse: "trades",
		Columns: []string{"address", "fee"}, TargetColumns: []string{"pool", "fee"}, AnyChain: true}}
	if diff := cmp.Diff(want, cfg.Relations); diff != "" {
		t.Error(diff)
	}
	for entry, words := range map[string]string{
		"my-pool: {table: pools, columns: {a: b}}":              "for a GraphQL field",
		"pool: {table: pools, columns: {a: b}, reverse: __x}":   "for a GraphQL field",
		"pool: {columns: {a: b}}":                               "table is missing",
		"pool: {table: pools, columns: {}}":                     "at least one pair",
		"pool: {table: pools, columns: [a]}":                    "expected a map",
		"pool: {table: pools, columns: {a: b}, chain: mainnet}": "same, any",
	} {
		if _, err := parseRelation(t, entry); err == nil || !strings.Contains(err.Error(), ":5: ") || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want line 5 and %q", entry, err, words)
		}
	}
}
