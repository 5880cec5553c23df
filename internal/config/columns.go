package config

import (
	"slices"

	"sluice/internal/table"
)

var (
	commonColumns = []table.Column{
		{Name: "chain_id", Type: table.Number},
		{Name: "block_number", Type: table.Number},
		{Name: "log_index", Type: table.Number},
		{Name: "block_time", Type: table.Time},
		{Name: "tx_hash", Type: table.Bytes, Size: 32},
		{Name: "address", Type: table.Bytes, Size: 20, Comment: "the contract that emitted the event"},
	}
	optionalColumns = []table.Column{
		{Name: "block_hash", Type: table.Bytes, Size: 32},
		{Name: "tx_index", Type: table.Number, Nullable: true},
		{Name: "tx_from", Type: table.Bytes, Size: 20, Nullable: true},
		{Name: "tx_to", Type: table.Bytes, Size: 20, Nullable: true},
		{Name: "tx_value", Type: table.Numeric, Nullable: true},
		{Name: "tx_input", Type: table.Bytes, Nullable: true},
		{Name: "gas_used", Type: table.Number, Nullable: true},
		{Name: "gas_price", Type: table.Numeric, Nullable: true, Comment: "the price paid, in wei"},
	}
	// PostgreSQL has these in every table, and refuses them even in quotes.
	systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

	// The optional columns count even when unused, so that adding one renames no parameter.
	reservedColumns = slices.Concat(columnNames(commonColumns), columnNames(optionalColumns), systemColumns)
)

// Columns lists the table's columns: those of every event, then Params, then With.
func (e *Event) Columns() []table.Column { return slices.Concat(commonColumns, e.Params, e.With) }

func reservedColumn(name string) bool { return slices.Contains(reservedColumns, name) }

func columnNames(columns []table.Column) []string {
	return (&table.Table{Columns: columns}).ColumnNames()
}
