package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"sluice/internal/chain"
)

// RollupUpdate takes a rollup through Blocks, in the transaction that moves its cursor there.
type RollupUpdate struct {
	Cursor string
	Blocks chain.Span
	// ProcessRange is called for Blocks, or for consecutive parts of it.
	ProcessRange func(context.Context, *Pipeline, chain.Span) error
	// OnStop is called with the cursor's Problem if the select fails.
	OnStop func(problem string)
}

// errRollupFailed means that a commit was rolled back for the error of a rollup's select.
var errRollupFailed = errors.New("a rollup failed, so the commit will be repeated with each rollup isolated")

// asSelectError returns the error if a select and its input rows cause it, and nil if a retry could succeed.
func asSelectError(err error) *pgconn.PgError {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || pgErr.SeverityUnlocalized != "ERROR" {
		return nil
	}
	code := pgErr.Code
	if pgerrcode.IsConnectionException(code) || pgerrcode.IsOperatorIntervention(code) || pgerrcode.IsInsufficientResources(code) ||
		pgerrcode.IsTransactionRollback(code) || pgerrcode.IsInvalidTransactionState(code) || pgerrcode.IsSystemError(code) ||
		code == pgerrcode.LockNotAvailable {
		return nil
	}
	return pgErr
}

func (s *Store) updateRollups(ctx context.Context, tx pgx.Tx, state *State, writes Writes) error {
	if !writes.isolateRollups {
		return runUpdates(ctx, tx, writes.Steps, writes.Rollups)
	}
	if err := runUpdates(ctx, tx, writes.Steps, nil); err != nil {
		return err
	}
	return s.runIsolatedUpdates(ctx, tx, state, writes.Rollups)
}

// runUpdates runs steps and updates with no savepoint, in one round trip unless an update needs a result.
func runUpdates(ctx context.Context, tx pgx.Tx, steps []Step, updates []RollupUpdate) (err error) {
	pipeline := &Pipeline{conn: tx.Conn().PgConn()}
	for _, step := range steps {
		pipeline.Queue(step.SQL, step.Args...)
	}
	for i := 0; err == nil && i < len(updates); i++ {
		err = updates[i].ProcessRange(ctx, pipeline, updates[i].Blocks)
	}
	if err == nil {
		_, err = pipeline.sendBatch(ctx)
	}
	if pgErr := asSelectError(err); pgErr != nil && len(updates) > 0 {
		// Not wrapped, since the error's class would stop the chain.
		return fmt.Errorf("%w: %s", errRollupFailed, pgErr.Message)
	}
	return err
}

// runIsolatedUpdates stops each rollup that fails before its failing block, and records that in state.
func (s *Store) runIsolatedUpdates(ctx context.Context, tx pgx.Tx, state *State, updates []RollupUpdate) error {
	written := state.Clone()
	for _, update := range updates {
		c := state.Cursor(update.Cursor)
		if c.Problem != "" {
			continue
		}
		block, failure, err := update.findFailingBlock(ctx, tx)
		if err != nil {
			return err
		}
		if failure != nil {
			c.Last, c.Floor, c.CaughtUp = block-1, min(c.Floor, block-1), false
			c.Problem = fmt.Sprintf("rollup %s failed at block %d: %s (SQLSTATE %s); correct its select and restart",
				c.Entry, block, strings.TrimSuffix(failure.Message, "."), failure.Code)
			update.OnStop(c.Problem)
		}
	}
	state.copySuccessorProblems()
	var batch pgx.Batch
	s.queueCursors(&batch, written, state)
	return tx.SendBatch(ctx, &batch).Close()
}

// findFailingBlock bisects, and keeps the writes of the blocks before the one that it returns.
func (u RollupUpdate) findFailingBlock(ctx context.Context, tx pgx.Tx) (block int64, failure *pgconn.PgError, err error) {
	for remaining, size := u.Blocks, u.Blocks.Len(); !remaining.Empty(); {
		blocks := remaining.Take(size)
		err := pgx.BeginFunc(ctx, tx, func(savepoint pgx.Tx) error {
			pipeline := &Pipeline{conn: savepoint.Conn().PgConn()}
			err := u.ProcessRange(ctx, pipeline, blocks)
			if err == nil {
				_, err = pipeline.sendBatch(ctx)
			}
			return err
		})
		switch failure := asSelectError(err); {
		case err == nil:
			remaining = remaining.After(blocks.Last)
		case failure == nil:
			return 0, nil, fmt.Errorf("update rollup %s: %w", u.Cursor, err)
		case blocks.Len() == 1:
			return blocks.First, failure, nil
		default:
			size = (blocks.Len() + 1) / 2
		}
	}
	return 0, nil, nil
}

// resumeRollups retries those that have stopped at a block that one of unwinds replaces.
func (s *State) resumeRollups(unwinds []Unwind) {
	for i := range s.Cursors {
		if c := &s.Cursors[i]; c.Kind == Rollup && slices.ContainsFunc(unwinds, func(u Unwind) bool { return u.First <= c.Last+1 }) {
			c.Problem = ""
		}
	}
	s.copySuccessorProblems()
}

// copySuccessorProblems gives a rollup the problem of its successor, which status does not list.
func (s *State) copySuccessorProblems() {
	for i := range s.Cursors {
		if c := &s.Cursors[i]; c.Kind == Rollup && c.Name == c.Entry {
			c.Problem = s.Current(c.Entry).Problem
		}
	}
}

// GetLastCorrection returns the last block in which a late row changed a rollup, or -1.
func (s *Snapshot) GetLastCorrection(ctx context.Context, tableName string, chainID int64) (block int64, err error) {
	const query = "select coalesce(max(last_block), -1) from $schema._corrections where table_name = $1 and chain_id = $2"
	err = s.QueryRow(ctx, s.store.sql(query), tableName, chainID).Scan(&block)
	return block, err
}

// ListProblems returns the distinct problems of the configured cursors.
func (s *Store) ListProblems(ctx context.Context) ([]string, error) {
	const query = `
		select distinct format('chain %s: %s', chain.name, progress ->> 'problem')
		from $schema._cursors join $schema._chains chain using (chain_id) where configured and progress ? 'problem' order by 1`
	rows, _ := s.pool.Query(ctx, s.sql(query))
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
