package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// Difference names a block whose stored rows are not those that the chain gives.
type Difference struct {
	Table string
	Block int64
}

// An Expectation is the rows that a cursor's tables should have.
type Expectation struct {
	Cursor         *Cursor
	Rows           []*table.Rows
	IgnoredColumns []string
}

// Comparison is the result for one Expectation.
type Comparison struct {
	Differences []Difference
	// The row counts are by block, and omit blocks with no rows.
	StoredRowCounts, ExpectedRowCounts map[int64]int
}

// Compare compares the stored rows in span with each expectation, in one round trip.
func (s *Store) Compare(ctx context.Context, chainID int64, span chain.Span, expected []Expectation) ([]Comparison, error) {
	var commands []string
	for _, e := range expected {
		for _, t := range e.Cursor.allTables() {
			commands = append(commands, fmt.Sprintf("copy (select %s from %s) to stdout (format binary)",
				Quote(t.ColumnNames()...), s.rowsOf(t, chainID, e.Cursor, span)))
		}
	}
	var stored copiedOut
	err := s.Direct(ctx, func(conn *pgconn.PgConn) error {
		_, err := conn.CopyTo(ctx, &stored, strings.Join(commands, "; "))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the rows of %s: %w", span, err)
	}

	comparisons := make([]Comparison, len(expected))
	for i, e := range expected {
		comparison := Comparison{StoredRowCounts: map[int64]int{}, ExpectedRowCounts: map[int64]int{}}
		for _, t := range e.Cursor.allTables() {
			storedDigests, expectedDigests := table.Digests{}, table.Digests{}
			storedDigests.Add(t, stored.outputs[0], e.IgnoredColumns)
			stored.outputs = stored.outputs[1:]
			for _, rows := range e.Rows {
				if rows.Table.Name == t.Name {
					expectedDigests.Add(t, rows.Encoded(), e.IgnoredColumns)
				}
			}
			for _, block := range storedDigests.Differing(expectedDigests) {
				comparison.Differences = append(comparison.Differences, Difference{t.Name, block})
			}
			addRowCounts(comparison.StoredRowCounts, storedDigests)
			addRowCounts(comparison.ExpectedRowCounts, expectedDigests)
		}
		comparisons[i] = comparison
	}
	return comparisons, nil
}

func addRowCounts(rowCounts map[int64]int, digests table.Digests) {
	for block, digest := range digests {
		rowCounts[block] += digest.RowCount
	}
}

// Strays lists, by block, the rows within span that lie outside their cursors.
func (s *Store) Strays(ctx context.Context, chainID int64, span chain.Span) (strays []Difference, err error) {
	err = s.Read(ctx, func(snapshot *Snapshot) error {
		state, err := s.load(ctx, snapshot, chainID)
		if err != nil {
			return err
		}
		var batch pgx.Batch
		for _, c := range state.Cursors {
			for _, t := range c.allTables() {
				for _, outside := range (chain.Spans{span}).Without(c.Span) {
					query := fmt.Sprintf("select distinct %s, %s from %s", literal(t.Name), Quote(t.BlockColumn()), s.rowsOf(t, chainID, &c, outside))
					batch.Queue(query).Query(func(rows pgx.Rows) (err error) {
						strays, err = pgx.AppendRows(strays, rows, pgx.RowToStructByPos[Difference])
						return err
					})
				}
			}
		}
		return snapshot.SendBatch(ctx, &batch).Close()
	})
	slices.SortStableFunc(strays, func(a, b Difference) int { return cmp.Compare(a.Block, b.Block) })
	return strays, err
}
