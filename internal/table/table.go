// Package table describes tables and encodes their rows.
//
// A sink describes each of its tables once. The description is stored, and
// DDL, unwinding and the API are all made from it.
package table

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Table is a stored description. Changing its JSON form needs a migration.
type Table struct {
	Name    string   `json:"name"`
	Comment string   `json:"comment,omitempty"` // for an event, its signature
	Route   string   `json:"route,omitempty"`   // a path of its own in the API
	Columns []Column `json:"columns"`
	// Key is unique, and is the order of the chain: it starts with chain_id and the
	// column that holds the block number. Only a view's may lack those; see InChainOrder.
	Key []string `json:"key"`
	// Unique, if set, is what rows are looked up and updated by, in place of a
	// primary key on Key. Its nulls count as equal.
	Unique  []string `json:"unique,omitempty"`
	Indexes []Index  `json:"indexes,omitempty"`
	// References are foreign keys, which cascade on delete.
	References []Reference `json:"references,omitempty"`

	// Select names the view that a derived table is made from. Journal names the
	// table that holds an updated table's recent old rows, each with the block that replaced it.
	Select  string `json:"select,omitempty"`
	Journal string `json:"journal,omitempty"`
	// Replaces names the table that this one is being built to take the place of.
	Replaces string `json:"replaces,omitempty"`
	View     *View  `json:"view,omitempty"` // set if this is a view and holds no rows
}

// View is the definition of a view.
type View struct {
	SQL   string   `json:"sql"`
	Reads []string `json:"reads"` // sluice's tables and views, directly or not
}

// InChainOrder reports whether Key starts with chain_id and a block number.
func (t *Table) InChainOrder() bool {
	return t.View == nil || len(t.Key) > 1 && t.Key[0] == "chain_id" && t.Key[1] == "block_number"
}

// Column is one column of a Table.
type Column struct {
	Name     string `json:"name"`
	Type     Type   `json:"type"`
	Array    bool   `json:"array,omitempty"`
	Nullable bool   `json:"nullable,omitempty"`
	Size     int    `json:"size,omitempty"`  // of Bytes values, where it is fixed
	Short    bool   `json:"short,omitempty"` // taken to fit an index, whatever its type
	Comment  string `json:"comment,omitempty"`
	// Fractional is set on a Numeric that a select computes, unless it is provably a whole number.
	Fractional bool `json:"fractional,omitempty"`
}

// Type says how a column is stored and shown.
type Type string

// The column types. JSON shows Integer and Number as numbers, and Bigint and
// Numeric, whose values can pass 2^53, as decimal strings.
const (
	Boolean Type = "boolean"
	Integer Type = "integer" // 32 bits
	Number  Type = "number"  // a bigint below 2^53: block numbers, positions, small parameters
	Bigint  Type = "bigint"
	Numeric Type = "numeric"
	Bytes   Type = "bytes"
	Text    Type = "text"
	Time    Type = "time"
	JSON    Type = "json"
)

var sqlTypes = map[Type]string{
	Boolean: "boolean", Integer: "integer", Number: "bigint", Bigint: "bigint", Numeric: "numeric",
	Bytes: "bytea", Text: "text", Time: "timestamptz", JSON: "jsonb",
}

// SQLType is the column's type in PostgreSQL.
func (c Column) SQLType() string {
	if c.Array {
		return sqlTypes[c.Type] + "[]"
	}
	return sqlTypes[c.Type]
}

// Bounded reports whether every value fits a B-tree entry.
func (c Column) Bounded() bool {
	return c.Short || !c.Array && c.Type != Text && c.Type != JSON && (c.Type != Bytes || c.Size > 0)
}

// Index is a secondary index. One on a single column that is not Bounded is a
// hash index; no other may have such a column.
type Index struct {
	Columns []string `json:"columns"`
	// Ordered appends the key, so that equal values come in chain order.
	Ordered bool `json:"ordered,omitempty"`
}

// Reference ties Columns to the key of another table.
type Reference struct {
	Columns []string `json:"columns"`
	Table   string   `json:"table"`
	Key     []string `json:"key"`
}

// JournalTable describes the table that Journal names.
func (t *Table) JournalTable() *Table {
	return &Table{Name: t.Journal, Columns: append([]Column{{Name: "_replaced_at", Type: Number}}, t.Columns...)}
}

// BlockColumn names the column that holds a row's block number.
func (t *Table) BlockColumn() string { return t.Key[1] }

// Column finds a column by name.
func (t *Table) Column(name string) (Column, bool) {
	i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
	if i < 0 {
		return Column{}, false
	}
	return t.Columns[i], true
}

// ColumnNames lists the columns in order.
func (t *Table) ColumnNames() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

// MaxName is the longest name in bytes. PostgreSQL cuts longer ones silently.
const MaxName = 63

// Fit returns name if it is short enough, and otherwise its start and a digest
// of the whole, so that long names stay distinct and the same on every run.
func Fit(name string) string {
	if len(name) <= MaxName {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s_%x", strings.ToValidUTF8(name[:MaxName-9], ""), digest[:4])
}

// Undecoded keeps the logs that matched an event but gave no row. All sinks
// share it; table_name says whose each row is.
var Undecoded = &Table{
	Name: "_undecoded",
	Columns: []Column{
		{Name: "chain_id", Type: Number},
		{Name: "block_number", Type: Number},
		{Name: "log_index", Type: Number},
		{Name: "table_name", Type: Text},
		{Name: "block_time", Type: Time},
		{Name: "tx_hash", Type: Bytes, Size: 32},
		{Name: "address", Type: Bytes, Size: 20},
		{Name: "topics", Type: Bytes, Size: 32, Array: true},
		{Name: "data", Type: Bytes},
		{Name: "reason", Type: Text},
	},
	Key: []string{"chain_id", "block_number", "log_index"}, // not unique here
}
