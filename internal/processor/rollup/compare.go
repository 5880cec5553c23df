package rollup

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/store"
)

// Compare evaluates a rollup's whole select, and compares the table with it. It
// names the blocks, within span, that are the positions of the rows that differ.
func Compare(ctx context.Context, db *store.Store, chainID int64, c *store.Cursor, span chain.Span) (differences []store.Difference, err error) {
	s, err := newStatements(db, c)
	if err != nil {
		return nil, err
	}
	query := fmt.Sprintf(`
		with expected as (%s), stored as (select %s from %s where chain_id = $1)
		select distinct $3::text, block_number
		from ((table expected except all table stored) union all (table stored except all table expected)) differences
		where block_number between $4 and $5 order by 2`,
		s.buildGroups(s.buildSelect("$2::bigint", "block_number <= $2::bigint")), store.Quote(s.table.ColumnNames()...), db.Qualified(s.table.Name))
	err = db.Scratch(ctx, func(tx pgx.Tx) error {
		var lastBlock int64 // as of this snapshot
		if err := tx.QueryRow(ctx, "select indexed from _cursors where chain_id = $1 and name = $2", chainID, c.Name).Scan(&lastBlock); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, query, chainID, lastBlock, s.table.Name, span.First, span.Last)
		differences, err = pgx.CollectRows(rows, pgx.RowToStructByPos[store.Difference])
		return err
	})
	return differences, err
}
