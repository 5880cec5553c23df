package blocks

import "sluice/internal/table"

func required(name string, t table.Type) table.Column { return table.Column{Name: name, Type: t} }
func hash(name string) table.Column                   { return table.Column{Name: name, Type: table.Bytes, Size: 32} }
func address(name string) table.Column                { return table.Column{Name: name, Type: table.Bytes, Size: 20} }

func nullable(c table.Column) table.Column {
	c.Nullable = true
	return c
}

func optional(name string, t table.Type) table.Column { return nullable(required(name, t)) }

var (
	chainID     = required("chain_id", table.Number)
	blockNumber = required("block_number", table.Number)
	blockTime   = required("block_time", table.Time)
	txIndex     = required("tx_index", table.Number)

	blockKey       = []string{"chain_id", "number"}
	transactionKey = []string{"chain_id", "block_number", "tx_index"}

	toBlock       = table.Reference{Columns: []string{"chain_id", "block_number"}, Table: "blocks", Key: blockKey}
	toTransaction = table.Reference{Columns: transactionKey, Table: "transactions", Key: transactionKey}
)

var blocksTable = &table.Table{
	Name:    "blocks",
	Comment: "Canonical blocks",
	Columns: []table.Column{
		chainID, required("number", table.Number), hash("hash"), hash("parent_hash"), blockTime,
		required("tx_count", table.Integer),
		nullable(address("miner")),
		optional("gas_limit", table.Numeric),
		optional("gas_used", table.Numeric),
		optional("base_fee_per_gas", table.Numeric),
		optional("blob_gas_used", table.Numeric),
		optional("size", table.Number),
		nullable(hash("state_root")), nullable(hash("transactions_root")), nullable(hash("receipts_root")),
		required("extra_data", table.Bytes),
	},
	Key:     blockKey,
	Indexes: []table.Index{{Columns: []string{"hash"}}},
}

var transactionsTable = &table.Table{
	Name:    "transactions",
	Comment: "Transactions of canonical blocks",
	Columns: []table.Column{
		chainID, blockNumber, txIndex, blockTime, hash("hash"),
		required("type", table.Integer),
		address("from"), nullable(address("to")),
		required("value", table.Numeric),
		optional("nonce", table.Numeric),
		required("gas", table.Numeric),
		optional("gas_price", table.Numeric),
		optional("max_fee_per_gas", table.Numeric),
		optional("max_priority_fee_per_gas", table.Numeric),
		required("input", table.Bytes),
		// From the receipt.
		optional("status", table.Integer),
		optional("gas_used", table.Bigint),
		optional("effective_gas_price", table.Numeric),
		nullable(address("contract_address")),
	},
	Key: transactionKey,
	Indexes: []table.Index{
		{Columns: []string{"hash"}},
		{Columns: []string{"from"}, Ordered: true},
		{Columns: []string{"to"}, Ordered: true},
	},
	References: []table.Reference{toBlock},
}

var logsTable = &table.Table{
	Name:    "logs",
	Comment: "Raw logs of canonical blocks",
	Columns: []table.Column{
		chainID, blockNumber, required("log_index", table.Number), nullable(txIndex), blockTime, hash("tx_hash"), address("address"),
		nullable(hash("topic0")), nullable(hash("topic1")), nullable(hash("topic2")), nullable(hash("topic3")),
		required("data", table.Bytes),
	},
	Key:        []string{"chain_id", "block_number", "log_index"},
	Indexes:    []table.Index{{Columns: []string{"address"}, Ordered: true}, {Columns: transactionKey}},
	References: []table.Reference{toBlock, toTransaction},
}

var tracesTable = &table.Table{
	Name:    "traces",
	Comment: "Calls made within transactions",
	Columns: []table.Column{
		chainID, blockNumber, txIndex, required("trace_index", table.Number), blockTime,
		required("depth", table.Integer),
		required("type", table.Text),
		address("from"), nullable(address("to")),
		optional("value", table.Numeric),
		optional("gas", table.Numeric),
		optional("gas_used", table.Numeric),
		required("input", table.Bytes),
		required("output", table.Bytes),
		optional("error", table.Text),
		required("reverted", table.Boolean),
	},
	Key:        []string{"chain_id", "block_number", "tx_index", "trace_index"},
	References: []table.Reference{toBlock, toTransaction},
}
