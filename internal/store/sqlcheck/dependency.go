package sqlcheck

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
)

// Dependency is a necessary condition for a row of Tables[1] to affect an output row
// whose anchor is in Tables[0]. It uses only stored columns, so their indexes serve it.
type Dependency struct {
	Tables    []TableReference `json:"tables"`
	Condition string           `json:"condition"` // SQL in which Tables are t0, t1, ...
	// HasEquality is true if equalities connect the first two tables.
	HasEquality bool `json:"has_equality,omitempty"`
}

// TableReference names a table in sluice's schema.
type TableReference struct {
	Name        string `json:"name"`
	BlockColumn string `json:"block_column"`
}

// Probe selects the anchors that a late row may affect.
type Probe struct {
	Schema                   string
	ChainID                  int64
	AnchorBlocks, LateBlocks chain.Span
	WithLogIndex             bool // if false, log_index is 0
}

// Over this many blocks, a join could return a row for each pair of many matching rows.
const maxJoinedBlockCount = 64

// BuildQuery returns a select of distinct (block_number, log_index).
func (p Probe) BuildQuery(dependencies []Dependency) string {
	queries := make([]string, len(dependencies))
	for i, d := range dependencies {
		var tables, filters []string
		for j, t := range d.Tables {
			tables = append(tables, fmt.Sprintf("%s t%d", pgx.Identifier{p.Schema, t.Name}.Sanitize(), j))
			filters = append(filters, fmt.Sprintf("t%d.chain_id = %d", j, p.ChainID))
		}
		anchorBlock, lateBlock, logIndex := formatColumn(0, d.Tables[0].BlockColumn), formatColumn(1, d.Tables[1].BlockColumn), "0::bigint"
		if p.WithLogIndex {
			logIndex = "t0.log_index"
		}
		filters[0] += fmt.Sprintf(" and %s between %d and %d", anchorBlock, p.AnchorBlocks.First, p.AnchorBlocks.Last)
		filters = append(filters, fmt.Sprintf("%s between %d and %d", lateBlock, p.LateBlocks.First, p.LateBlocks.Last), d.Condition)
		if p.AnchorBlocks.Last >= p.LateBlocks.First {
			filters = append(filters, anchorBlock+" < "+lateBlock)
		}
		// Only a join lets the planner start from either table.
		format := "select distinct %s, %s from %s, %s where %s and %s"
		if !d.HasEquality || min(p.AnchorBlocks.Len(), p.LateBlocks.Len()) > maxJoinedBlockCount {
			format = "select distinct %s, %s from %s where %[5]s and exists (select from %[4]s where %[6]s)"
		}
		queries[i] = fmt.Sprintf(format, anchorBlock, logIndex, tables[0], strings.Join(tables[1:], ", "), filters[0], strings.Join(filters[1:], " and "))
	}
	return strings.Join(queries, " union ")
}
