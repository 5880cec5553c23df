package feed

import (
	"encoding/binary"
	"encoding/hex"
	"testing"

	"sluice/internal/query"
	"sluice/internal/store"
	"sluice/internal/table"
)

// Each expected key is from: printf INPUT | sha256sum | cut -c1-32
func TestIdempotencyKeysFollowTheirDefinition(t *testing.T) {
	encode := func(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
	describe := func(name string, view *table.View, key []string, hashColumn string) *table.Table {
		return &table.Table{Name: name, View: view, Key: append([]string{"chain_id", "block_number"}, key...), Columns: []table.Column{
			{Name: "chain_id", Type: table.Number}, {Name: "block_number", Type: table.Number}, {Name: "log_index", Type: table.Number},
			{Name: hashColumn, Type: table.Bytes}, {Name: "side", Type: table.Text}, {Name: "memo", Type: table.Text},
		}}
	}
	row := query.Row{encode(1), encode(123), encode(4), {0xab, 0xcd}, []byte("in"), nil}
	for _, tc := range []struct {
		input    string
		table    *table.Table
		expected string
	}{
		{`event\x001\x00123\x004\x000xabcd`, describe("event", nil, []string{"log_index"}, "tx_hash"), "80a329280d15acf78484a7d95ebb9f51"},
		{`blocks\x001\x00123\x000xabcd`, describe("blocks", nil, nil, "hash"), "0403f70812f7d9555e40f2fe7aea49a3"},
		{`view\x001\x00123\x00\xff\x00in\x000xabcd`, describe("view", &table.View{}, []string{"tx_hash", "side", "memo"}, "tx_hash"), "0434659fb4f1fde32d55b05444a035ae"},
		{`view\x001\x00123\x004`, describe("view", &table.View{}, []string{"log_index"}, "hash"), "1985845fa7aeaf4e4ad47415fcb16478"},
	} {
		key := newKeyHasher(tc.table, store.ListKeyColumns(tc.table)).computeKey(row)
		if actual := hex.EncodeToString(key[:]); actual != tc.expected {
			t.Errorf("the key of %s is %s, expected %s", tc.input, actual, tc.expected)
		}
	}
}
