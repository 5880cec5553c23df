// Package blocks keeps whole blocks: their headers, transactions, raw logs and traces.
package blocks

import (
	"encoding/json"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/sink"
	"sluice/internal/table"
)

// name is that of the cursor, and of the owner of rows in table.Undecoded.
const name = "blocks"

type blockSink struct {
	spec    sink.Spec
	include config.Blocks
}

// New returns the sink for one chain's blocks.
func New(c config.Blocks) sink.Sink {
	spec := sink.Spec{
		Name: name, Entry: c.Entry, ChainID: c.ChainID, Start: c.Start, End: c.End, Keep: c.Keep,
		Tables:     []*table.Table{blocksTable},
		Definition: definition(c),
		Need:       sink.Need{Blocks: true, Receipts: c.Receipts, Traces: c.Traces},
	}
	// Chains that include different parts share these tables and their foreign
	// keys, so whatever refers to transactions needs that table, even empty.
	if c.Transactions || c.Logs || c.Traces {
		spec.Tables = append(spec.Tables, transactionsTable)
	}
	if c.Logs {
		spec.Tables = append(spec.Tables, logsTable)
		spec.Need.Logs = chain.Filters{{}}
	}
	if c.Traces {
		spec.Tables = append(spec.Tables, tracesTable)
	}
	return &blockSink{spec, c}
}

func definition(c config.Blocks) json.RawMessage {
	// Booleans always marshal, and a map's keys come out sorted.
	text, _ := json.Marshal(map[string]bool{"transactions": c.Transactions, "logs": c.Logs, "receipts": c.Receipts, "traces": c.Traces})
	return text
}

func (s *blockSink) Spec() *sink.Spec { return &s.spec }

func (s *blockSink) Encode(batch *chain.Batch) sink.Output {
	rows := []*table.Rows{s.blocks(batch.Blocks)}
	if s.include.Transactions {
		rows = append(rows, s.transactions(batch.Blocks))
	}
	var clashes *table.Rows
	if s.include.Logs {
		clashes = table.NewRows(table.Undecoded, 0)
		rows = append(rows, s.logs(batch, clashes))
	}
	if s.include.Traces {
		rows = append(rows, s.traces(batch.Blocks))
	}
	if clashes != nil && clashes.Len() > 0 {
		rows = append(rows, clashes)
	}
	return sink.Output{Rows: rows}
}
