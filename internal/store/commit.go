package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// ErrOvertaken means that the state was changed since it was read.
var ErrOvertaken = errors.New("another writer has changed the chain's cursors")

// Writes are the changes to rows that go with a change of State, in this order.
type Writes struct {
	Unwinds  []Unwind
	Deletes  []Delete
	Removals []Removal
	Rows     []*table.Rows
	Steps    []Step
	Rollups  []RollupUpdate // which see Rows
	Expired  []Delete       // last, since they may be among Rows

	// Committing uses Rows up. Sent, if not nil, is told of the memory that each gives back.
	Sent func(bytes int)

	isolateRollups bool // see Lease.isolateRollups
}

// Step is a statement that maintains a derived table.
type Step struct {
	Entry string
	SQL   string
	Args  []int64
}

// Unwind tells readers that rows from First on may have been replaced.
type Unwind struct {
	First  int64
	Reason string
	Tables map[string]int64 // those that it concerns, each with its own first block; nil for all
}

// Concern narrows u to the tables that it is called with, each from its lowest block on.
func (u *Unwind) Concern(first int64, tables ...string) {
	if u.Tables == nil {
		u.Tables = map[string]int64{}
	}
	for _, name := range tables {
		if known, ok := u.Tables[name]; !ok || first < known {
			u.Tables[name] = first
		}
	}
}

// Delete removes a cursor's rows in a span of blocks.
type Delete struct {
	Cursor *Cursor
	Span   chain.Span
}

// Commit moves a chain from before to after, together with writes, if the lease
// is still held and before is still what is stored. It sets after's Step and Epoch,
// and stops in after the cursor of a rollup whose select fails.
func (l *Lease) Commit(ctx context.Context, before, after *State, writes Writes) error {
	writes.isolateRollups = l.isolateRollups
	err := pgx.BeginTxFunc(ctx, l.store.pool, readCommitted, func(tx pgx.Tx) error {
		var batch pgx.Batch
		// Compiling a statement takes longer than any of ours does.
		batch.Queue("select set_config('jit', 'off', true), pg_advisory_xact_lock($1)", l.store.lockKey(l.name))
		const held = "select from $schema._leases where name = $1 and holder = $2"
		batch.Queue(l.store.sql(held), l.name, l.holder).Exec(unlessFound(ErrLeaseTaken))
		return l.store.write(ctx, tx, &batch, before, after, writes)
	})
	l.isolateRollups = l.isolateRollups || errors.Is(err, errRollupFailed)
	return err
}

// Amend changes a chain without its lease. Whoever holds it finds itself
// overtaken, and plans again.
func (s *Store) Amend(ctx context.Context, chainID int64, change func(*State) (Writes, error)) error {
	return pgx.BeginTxFunc(ctx, s.pool, readCommitted, func(tx pgx.Tx) error {
		return s.amend(ctx, tx, chainID, change)
	})
}

func (s *Store) amend(ctx context.Context, tx pgx.Tx, chainID int64, change func(*State) (Writes, error)) error {
	if err := s.lock(ctx, tx, ChainLease(chainID)); err != nil {
		return err
	}
	before, err := s.load(ctx, tx, chainID)
	if err != nil {
		return err
	}
	after := before.Clone()
	writes, err := change(after)
	if err != nil {
		return err
	}
	return s.write(ctx, tx, &pgx.Batch{}, before, after, writes)
}

func unlessFound(err error) func(pgconn.CommandTag) error {
	return func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() == 0 {
			return err
		}
		return nil
	}
}

// write sends everything but the rows in one round trip, then the rows.
func (s *Store) write(ctx context.Context, tx pgx.Tx, batch *pgx.Batch, before, after *State, writes Writes) error {
	const update = `
		update $schema._chains set step = $3, epoch = $4, head = $5, finalized = $6, trust = $7, problem = $8, name = $9
		where chain_id = $1 and step = $2`
	after.resumeRollups(writes.Unwinds)
	after.Step, after.Epoch = before.Step+1, before.Epoch+int64(len(writes.Unwinds))
	batch.Queue(s.sql(update), after.ChainID, before.Step,
		after.Step, after.Epoch, after.Head, after.Finalized, after.Trust, after.Problem, after.Name).Exec(unlessFound(ErrOvertaken))
	s.queueCursors(batch, before, after)
	s.queueCheckpoints(batch, after.ChainID, before.Checkpoints, after.Checkpoints)
	for i, unwind := range writes.Unwinds {
		s.queueUnwind(batch, after.ChainID, before.Epoch+1+int64(i), unwind)
	}
	for _, d := range writes.Deletes {
		s.queueDelete(batch, after.ChainID, d)
	}
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("move the cursors: %w", err)
	}
	for _, removal := range writes.Removals {
		if err := s.remove(ctx, tx, after.ChainID, removal); err != nil {
			return err
		}
	}
	if err := s.copyRows(ctx, tx, writes.Rows, writes.Sent); err != nil {
		return err
	}
	if err := s.updateRollups(ctx, tx, after, writes); err != nil || len(writes.Expired) == 0 {
		return err
	}
	batch = &pgx.Batch{}
	for _, d := range writes.Expired {
		s.queueDelete(batch, after.ChainID, d)
	}
	return tx.SendBatch(ctx, batch).Close()
}
