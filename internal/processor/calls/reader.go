// Package calls fills the tables of `calls` entries with the results of eth_call.
//
// A row is read at the head, and all its values are from its read_block_number.
// It is read again if that block is orphaned, or while it has a null that is not final.
package calls

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"sluice/internal/abi"
	"sluice/internal/chain"
	"sluice/internal/rpc"
	"sluice/internal/store"
	"sluice/internal/table"
)

// ReadBlockColumn is the last column of a calls table.
const ReadBlockColumn = "read_block_number"

// maxBatchRows bounds a Batch, apart from the rows of its last block.
const maxBatchRows = 2000

// Definition is stored with the cursor, so changing its JSON form needs a migration.
type Definition struct {
	Select    string     `json:"select"`
	Functions []Function `json:"functions"`
}

// Function is a function to call, and the column of each of its arguments.
type Function struct {
	Signature string   `json:"signature"`
	Arguments []string `json:"arguments"`
}

// Reader reads the rows of one calls table on one chain.
type Reader struct {
	db         *store.Store
	client     *rpc.Client
	chainID    int64
	table      *table.Table
	definition Definition
	functions  []*abi.Function
}

// NewReader returns the Reader of a cursor whose kind is store.Calls.
func NewReader(db *store.Store, client *rpc.Client, chainID int64, cursor *store.Cursor) (*Reader, error) {
	r := &Reader{db: db, client: client, chainID: chainID, table: cursor.Tables[0]}
	if err := json.Unmarshal(cursor.Definition, &r.definition); err != nil {
		return nil, err
	}
	for _, function := range r.definition.Functions {
		parsed, err := abi.ParseFunction(function.Signature)
		if err != nil {
			return nil, err
		}
		r.functions = append(r.functions, parsed)
	}
	return r, nil
}

// Batch is the rows whose keys first appear in a range of blocks.
type Batch struct {
	Blocks chain.Span

	reader *Reader
	rows   []row
}

// SelectNewKeys returns the Batch of a prefix of blocks, with no results yet. A row of the
// select that has a null, or an address that is not 20 bytes long, is skipped.
func (r *Reader) SelectNewKeys(ctx context.Context, blocks chain.Span) (*Batch, error) {
	const query = `
		select %[1]s, min(block_number)%[2]s from %[3]s s
		where chain_id = %[4]d and block_number between %[5]d and %[6]d and length(address) = 20 and (%[1]s) is not null
		  and not exists (select from %[7]s t where (%[8]s) = (%[9]s) offset 0)
		group by %[1]s order by min(block_number) fetch first %[10]d rows with ties`
	columns := r.table.ColumnNames()[:len(r.table.Key)-1]
	rows, err := r.queryRows(ctx, fmt.Sprintf(query, store.Quote(columns...), r.formatArgumentTexts(), r.db.Qualified(r.table.Select),
		r.chainID, blocks.First, blocks.Last, r.db.Qualified(r.table.Name), qualifyColumns("t", columns), qualifyColumns("s", columns), maxBatchRows))
	if err != nil {
		return nil, fmt.Errorf("the select of %s: %w", r.table.Name, err)
	}
	if len(rows) >= maxBatchRows {
		blocks.Last = rows[len(rows)-1].getBlockNumber()
	}
	return &Batch{Blocks: blocks, reader: r, rows: rows}, nil
}

// Read makes the batch's calls at head, and returns the writes that store its rows.
func (b *Batch) Read(ctx context.Context, head chain.Ref) (writes store.Writes, err error) {
	rows, err := b.reader.readRows(ctx, b.rows, head)
	if err == nil {
		b.reader.insertRows(&writes, rows, head)
	}
	return writes, err
}

// readRows returns copies of rows with the results of all their calls at head.
func (r *Reader) readRows(ctx context.Context, rows []row, head chain.Ref) ([]row, error) {
	const rereadCount = 1 // Rechecks follow.
	var calls []rpc.Call
	for _, row := range rows {
		for _, calldata := range row.calldata {
			if calldata != nil {
				calls = append(calls, rpc.Call{To: row.getAddress(), Data: calldata})
			}
		}
	}
	results, err := r.client.ConfirmCalls(ctx, head, calls, rereadCount)
	if err != nil {
		return nil, err
	}
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i].outputs = make([][]byte, len(r.functions))
		for j, calldata := range rows[i].calldata {
			var result []byte
			if calldata != nil {
				result, results = results[0], results[1:]
			}
			rows[i].outputs[j] = encodeOutputs(r.functions[j], result)
		}
	}
	return rows, nil
}

// insertRows adds rows that were read at head to writes, and schedules their rechecks.
func (r *Reader) insertRows(writes *store.Writes, rows []row, head chain.Ref) {
	if len(rows) == 0 {
		return
	}
	encoded := table.NewRows(r.table, 0)
	for _, row := range rows {
		encoded.Begin()
		for _, value := range row.key {
			encoded.Bytes(value)
		}
		for outputs := slices.Concat(row.outputs...); len(outputs) > 0; {
			var value []byte
			value, outputs = table.NextValue(outputs)
			writeNullable(encoded, value)
		}
		encoded.Int64(head.Number)
	}
	writes.Rows = append(writes.Rows, encoded)
	writes.Steps = append(writes.Steps, r.scheduleRechecks(rows, head)...)
}

// selectStoredRows returns the rows in blocks that meet an SQL condition, in block order.
func (r *Reader) selectStoredRows(ctx context.Context, blocks chain.Span, condition string) ([]row, error) {
	const query = "select %s%s, %s from %s where chain_id = %d and block_number between %d and %d and (%s) order by block_number"
	keyColumns := r.table.ColumnNames()[:len(r.table.Key)]
	return r.queryRows(ctx, fmt.Sprintf(query, store.Quote(keyColumns...), r.formatArgumentTexts(), store.Quote(r.listOutputColumns()...),
		r.db.Qualified(r.table.Name), r.chainID, blocks.First, blocks.Last, condition))
}

// queryRows runs a query that returns the key columns, each argument as text, and optionally the outputs.
func (r *Reader) queryRows(ctx context.Context, query string) (rows []row, err error) {
	err = r.db.Scratch(ctx, func(tx pgx.Tx) error {
		result := tx.Conn().PgConn().ExecParams(ctx, query, nil, nil, nil, []int16{pgx.BinaryFormatCode})
		for result.NextRow() {
			rows = append(rows, r.decodeRow(result.Values()))
		}
		_, err := result.Close()
		return err
	})
	return rows, err
}

func (r *Reader) decodeRow(values [][]byte) (decoded row) {
	arguments, keyLength := r.listArgumentColumns(), len(r.table.Key)
	for _, value := range values[:keyLength] {
		decoded.key = append(decoded.key, slices.Clone(value))
	}
	argumentTexts, outputValues := values[keyLength:], values[keyLength+len(arguments):]
	for i, function := range r.functions {
		var texts []string
		for _, name := range r.definition.Functions[i].Arguments {
			texts = append(texts, string(argumentTexts[slices.Index(arguments, name)]))
		}
		calldata, err := function.Pack(texts)
		if err != nil {
			calldata = nil
		}
		decoded.calldata = append(decoded.calldata, calldata)
		if len(outputValues) > 0 {
			var outputs table.Rows
			for _, value := range outputValues[:len(function.Outputs)] {
				writeNullable(&outputs, value)
			}
			decoded.outputs, outputValues = append(decoded.outputs, outputs.Encoded()), outputValues[len(function.Outputs):]
		}
	}
	return decoded
}

func (r *Reader) listArgumentColumns() []string { return r.table.ColumnNames()[2 : len(r.table.Key)-1] }

func (r *Reader) listOutputColumns() []string {
	return r.table.ColumnNames()[len(r.table.Key) : len(r.table.Columns)-1]
}

// formatArgumentTexts returns a select list, with a leading comma, of each argument as text.
func (r *Reader) formatArgumentTexts() string {
	var list strings.Builder
	for _, name := range r.listArgumentColumns() {
		if column, _ := r.table.Column(name); column.Type == table.Bytes {
			fmt.Fprintf(&list, ", %s(%s)", r.db.Qualified("hex"), store.Quote(name))
		} else {
			fmt.Fprintf(&list, ", %s::text", store.Quote(name))
		}
	}
	return list.String()
}

func qualifyColumns(alias string, columns []string) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = alias + "." + store.Quote(column)
	}
	return strings.Join(names, ", ")
}
