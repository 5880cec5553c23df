package api

import (
	"net/http"
	"testing"

	"sluice/internal/table"
)

func blockTable(name string, key []string, columns ...table.Column) *table.Table {
	t := &table.Table{Name: name, Key: append([]string{"chain_id"}, key...)}
	for _, name := range t.Key {
		t.Columns = append(t.Columns, table.Column{Name: name, Type: table.Number})
	}
	t.Columns = append(t.Columns, columns...)
	return t
}

func binary(name string, size int) table.Column {
	return table.Column{Name: name, Type: table.Bytes, Size: size, Nullable: true}
}

var (
	blocksTable       = blockTable("blocks", []string{"number"}, binary("hash", 32), binary("parent_hash", 32))
	transactionsTable = blockTable("transactions", []string{"block_number", "tx_index"}, binary("hash", 32), binary("from", 20), binary("to", 20))
	logsTable         = blockTable("logs", []string{"block_number", "log_index"},
		table.Column{Name: "tx_index", Type: table.Number, Nullable: true}, binary("address", 20), binary("topic0", 32))

	storedBlocks = []record{
		{"chain_id": 1.0, "number": 7.0, "hash": hash(7), "parent_hash": hash(6)},
		{"chain_id": 1.0, "number": 16.0, "hash": hash(16), "parent_hash": hash(15)},
		{"chain_id": 10.0, "number": 7.0, "hash": hash(107), "parent_hash": hash(106)},
	}
	storedTransactions = []record{
		{"chain_id": 1.0, "block_number": 7.0, "tx_index": 0.0, "hash": hash(70), "from": address(1), "to": address(1)},
		{"chain_id": 1.0, "block_number": 7.0, "tx_index": 1.0, "hash": hash(71), "from": address(2), "to": nil},
		{"chain_id": 1.0, "block_number": 16.0, "tx_index": 0.0, "hash": hash(160), "from": address(2), "to": address(1)},
		{"chain_id": 10.0, "block_number": 7.0, "tx_index": 0.0, "hash": hash(1070), "from": address(3), "to": address(3)},
	}
	storedLogs = []record{
		{"chain_id": 1.0, "block_number": 7.0, "log_index": 0.0, "tx_index": 0.0, "address": address(1), "topic0": hash(1)},
		{"chain_id": 1.0, "block_number": 7.0, "log_index": 1.0, "tx_index": 0.0, "address": address(2), "topic0": nil},
		{"chain_id": 1.0, "block_number": 7.0, "log_index": 2.0, "tx_index": nil, "address": address(1), "topic0": nil},
	}
)

func servingBlocks(t *testing.T) *fixture {
	f := serving(t, blocksTable, 1, 10)
	f.add(transactionsTable, 1, 10)
	f.add(logsTable, 1)
	f.insert(blocksTable, storedBlocks...)
	f.insert(transactionsTable, storedTransactions...)
	f.insert(logsTable, storedLogs...)
	return f
}

func TestBlockRoutes(t *testing.T) {
	f := servingBlocks(t)
	for id, want := range map[string]int{"7?chain=1": 0, "7?chain=optimism": 2, "0x10?chain=1": 1, "latest?chain=mainnet": 1, hash(107): 2} {
		same(t, id, get[record](f, "/v1/blocks/"+id), storedBlocks[want])
	}
	for i, wantLogs := range []any{[]any{storedLogs[0], storedLogs[1]}, []any{}, []any{}, nil} {
		got := get[record](f, "/v1/transactions/"+storedTransactions[i]["hash"].(string))
		same(t, "logs", got["logs"], wantLogs)
		delete(got, "logs")
		same(t, "transaction", got, storedTransactions[i])
	}

	holder := "/v1/addresses/" + address(1)
	first := get[page](f, holder+"/events?limit=1")
	same(t, "events", append(first.Data, get[page](f, holder+"/events?cursor="+first.Cursor).Data...), []record{storedLogs[0], storedLogs[2]})
	same(t, "transactions", get[page](f, holder+"/transactions").Data, []record{storedTransactions[2], storedTransactions[0]})

	f.refuses(request("/v1/blocks/latest"), http.StatusBadRequest, "?chain=mainnet")
	f.refuses(request("/v1/blocks/soon?chain=1"), http.StatusBadRequest, "whole number")
	f.refuses(request("/v1/blocks/8?chain=1"), http.StatusNotFound, "8 is not among the stored blocks")
	f.refuses(request("/v1/transactions/"+hash(70)+"?chain=10"), http.StatusNotFound, "stored transactions")
	f.refuses(request("/v1/addresses/0x12/events"), http.StatusBadRequest, "40 hex digits")
}

func TestBlockRoutesSayWhatToConfigure(t *testing.T) {
	f := serving(t, event("transactions", binary("hash", 32)), 1) // a contract's, that only shares the name
	for _, target := range []string{"/v1/blocks/latest", "/v1/transactions/" + hash(1), "/v1/addresses/" + address(1) + "/events"} {
		f.refuses(request(target), http.StatusNotFound, "add `blocks: {")
	}
}
