package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/store/sqlcheck"
)

// LateRow is a row of a view that a later block has added, changed or removed.
type LateRow struct {
	BlockNumber int64
	Key         string // as column=value pairs
}

// FindLateRow looks for a row of the view t that a block after its own has affected,
// where either of those blocks is within blocks. It returns nil if there is none.
func (s *Snapshot) FindLateRow(ctx context.Context, t *Served, coverage Coverage, blocks chain.Span) (*LateRow, error) {
	parts, err := s.store.loadSourceParts(ctx, s, t.Name)
	if err != nil {
		return nil, err
	}
	query, err := s.store.loadViewQuery(ctx, s, parts)
	if err != nil {
		return nil, err
	}
	analysis, err := query.Analyze()
	if err != nil || len(analysis.Dependencies) == 0 {
		return nil, err
	}
	inRange := sqlcheck.Probe{
		Schema: s.store.schema, ChainID: coverage.ChainID,
		AnchorBlocks: blocks, LateBlocks: chain.Span{First: blocks.First + 1, Last: chain.Forever},
	}
	beforeRange := inRange
	beforeRange.AnchorBlocks, beforeRange.LateBlocks = chain.Span{Last: blocks.First - 1}, blocks
	rows, _ := s.Query(ctx, fmt.Sprintf("select block_number from (%s union %s) candidates (block_number, log_index) order by 1",
		inRange.BuildQuery(analysis.Dependencies), beforeRange.BuildQuery(analysis.Dependencies)), pgx.QueryExecModeExec)
	candidateBlocks, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil || len(candidateBlocks) == 0 {
		return nil, err
	}
	template, err := query.LoadTemplate(ctx, s)
	if err != nil {
		return nil, err
	}
	// Each candidate block's rows now are compared with what they were when that block was the head,
	// and at each of blocks that a reorg can make the head again: a later block may have reverted a change.
	const differenceQuery = `
		select candidate._block, (select string_agg(name || '=' || coalesce(to_jsonb(difference) ->> name, 'null'), ', ') from unnest($3::text[]) name)
		from unnest($2::bigint[]) candidate (_block),
		     lateral (select _block union all select generate_series(greatest(_block + 1, $4::bigint), $5::bigint)) past (_head), lateral (
			with previous as (select %[1]s from (%[2]s) s where chain_id = $1 and block_number = candidate._block),
			     current as (select %[1]s from %[3]s where chain_id = $1 and block_number = candidate._block)
			(table current except all table previous) union all (table previous except all table current)) difference
		limit 1`
	var row LateRow
	err = s.QueryRow(ctx, fmt.Sprintf(differenceQuery, Quote(t.ColumnNames()...), template.BuildQuery(s.store.schema, "$1", "past._head"), t.Relation),
		pgx.QueryExecModeDescribeExec, coverage.ChainID, candidateBlocks, t.Key,
		max(blocks.First, coverage.Finalized), blocks.Last).Scan(&row.BlockNumber, &row.Key)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("check view %s for rows that later blocks change, which `%s` in its joins would avoid: %w", t.Name, backwardCondition, err)
	}
	return &row, nil
}
