package calls

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/rpc"
	"sluice/internal/store"
)

// Recheck is a range of a table's rows that is due to be read again.
type Recheck struct {
	Table string

	id     int64
	blocks chain.Span
	// readBlock is the block to check for a reorg; nil if the rows' nulls are to be checked.
	readBlock *chain.Ref
	rows      []row
	// isOrphaned is set if a checkpoint contradicts readBlock, so that the node need not be asked.
	isOrphaned bool
}

// FindDueRecheck returns the next Recheck of a chain, or nil. A read block is due when it
// contradicts a checkpoint, or is at or below finalBlock.
func FindDueRecheck(ctx context.Context, db *store.Store, chainID, head, finalBlock int64) (*Recheck, error) {
	return findRecheck(ctx, db, chainID, head, finalBlock, false)
}

// HasPendingRecheck reports whether a Recheck is due, or a null has not had its first.
func HasPendingRecheck(ctx context.Context, db *store.Store, chainID, head, finalBlock int64) (bool, error) {
	recheck, err := findRecheck(ctx, db, chainID, head, finalBlock, true)
	return recheck != nil, err
}

func findRecheck(ctx context.Context, db *store.Store, chainID, head, finalBlock int64, includeFirst bool) (*Recheck, error) {
	const query = `
		select table_name, id, first_block, last_block, read_block, read_hash from (
			select table_name, id, first_block, last_block, read_block, read_hash from %s r
			where chain_id = $1 and (read_block <= $3 or exists (
				select from %s where chain_id = $1 and number = r.read_block and hash <> r.read_hash))
			union all
			select table_name, id, first_block, last_block, 0, null from %s
			where chain_id = $1 and (due_at <= now() or due_block <= $2 or $4 and not rechecked)) due
		where table_name in (select name from %s where chain_id = $1 and configured)
		order by read_hash is null, first_block limit 1`
	var recheck Recheck
	var readBlock int64
	var readHash []byte
	err := db.Statement(ctx, fmt.Sprintf(query, db.Qualified("_call_reads"), db.Qualified("_checkpoints"), db.Qualified("_null_calls"), db.Qualified("_cursors")),
		chainID, head, finalBlock, includeFirst).Scan(&recheck.Table, &recheck.id, &recheck.blocks.First, &recheck.blocks.Last, &readBlock, &readHash)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("find the calls to read again: %w", err)
	case readHash != nil:
		recheck.readBlock = &chain.Ref{Number: readBlock, Hash: chain.Hash(readHash)}
	}
	return &recheck, nil
}

// scheduleRechecks returns the steps that record rows as read at head.
func (r *Reader) scheduleRechecks(rows []row, head chain.Ref) []store.Step {
	const insertRead = `
		insert into %s (chain_id, table_name, first_block, last_block, read_block, read_hash)
		values ($1, %s, $2, $3, $4, decode('%x', 'hex'))`
	const insertNulls = `
		insert into %s (chain_id, table_name, first_block, last_block, first_read_block, due_block)
		values ($1, %s, $2, $3, $4::bigint, $4::bigint + 1)`
	newInsert := func(sql string, rows []row) store.Step {
		blocks := getBlockRange(rows)
		return r.newStep(sql, r.chainID, blocks.First, blocks.Last, head.Number)
	}
	name := "'" + strings.ReplaceAll(r.table.Name, "'", "''") + "'"
	steps := []store.Step{newInsert(fmt.Sprintf(insertRead, r.db.Qualified("_call_reads"), name, head.Hash[:]), rows)}
	if nullRows := slices.DeleteFunc(slices.Clone(rows), func(row row) bool { return row.listNullCalls() == nil }); len(nullRows) > 0 {
		steps = append(steps, newInsert(fmt.Sprintf(insertNulls, r.db.Qualified("_null_calls"), name), nullRows))
	}
	return steps
}

func (r *Reader) newStep(sql string, args ...int64) store.Step {
	return store.Step{Entry: r.table.Name, SQL: sql, Args: args}
}

// LoadRows selects the stored rows that recheck is about.
func (r *Reader) LoadRows(ctx context.Context, recheck *Recheck, checkpoints chain.Branch) (err error) {
	condition := fmt.Sprintf("num_nulls(%s) > 0", store.Quote(r.listOutputColumns()...))
	if recheck.readBlock != nil {
		if checkpoint, _ := checkpoints.At(recheck.readBlock.Number); checkpoint == *recheck.readBlock {
			return nil
		}
		recheck.isOrphaned = checkpoints.Contradicts(*recheck.readBlock)
		condition = fmt.Sprintf("%s = %d", ReadBlockColumn, recheck.readBlock.Number)
	}
	recheck.rows, err = r.selectStoredRows(ctx, recheck.blocks, condition)
	return err
}

// Correction is the result of a Recheck.
type Correction struct {
	Writes store.Writes
	// FirstBlock is the lowest block_number of a row that Writes replaces, or chain.Forever.
	FirstBlock int64
}

// RunRecheck reads the loaded rows of recheck again at head.
func (r *Reader) RunRecheck(ctx context.Context, recheck *Recheck, head chain.Ref) (*Correction, error) {
	var rows []row
	var err error
	correction := &Correction{FirstBlock: chain.Forever}
	if recheck.readBlock == nil {
		rows, err = r.rereadNulls(ctx, recheck.rows, head)
		correction.Writes.Steps = r.rescheduleNulls(recheck, len(recheck.rows) == len(rows), head)
	} else {
		rows, err = r.rereadOrphaned(ctx, recheck, head)
		correction.Writes.Steps = []store.Step{r.newStep(fmt.Sprintf("delete from %s where id = $1", r.db.Qualified("_call_reads")), recheck.id)}
	}
	if err != nil || len(rows) == 0 {
		return correction, err
	}
	removal := store.Removal{Table: r.table}
	for _, row := range rows {
		removal.Keys = append(removal.Keys, row.encodeUniqueKey())
	}
	correction.Writes.Removals, correction.FirstBlock = []store.Removal{removal}, rows[0].getBlockNumber()
	r.insertRows(&correction.Writes, rows, head)
	return correction, nil
}

// rereadOrphaned returns the rows whose values have changed, if their read block is not canonical.
func (r *Reader) rereadOrphaned(ctx context.Context, recheck *Recheck, head chain.Ref) ([]row, error) {
	if len(recheck.rows) > 0 && !recheck.isOrphaned {
		headers, err := r.client.View(ctx, nil, []int64{recheck.readBlock.Number})
		if err != nil || headers[0].Ref() == *recheck.readBlock {
			return nil, err
		}
	}
	return r.readReplacements(ctx, recheck.rows, head, func(stored, current row) bool {
		return !slices.EqualFunc(stored.outputs, current.outputs, bytes.Equal)
	})
}

// rereadNulls returns the rows that have a value for a null at head, and have lost none.
func (r *Reader) rereadNulls(ctx context.Context, rows []row, head chain.Ref) ([]row, error) {
	var calls []rpc.Call
	for _, row := range rows {
		for _, i := range row.listNullCalls() {
			calls = append(calls, rpc.Call{To: row.getAddress(), Data: row.calldata[i]})
		}
	}
	results, err := r.client.RereadCalls(ctx, head, calls)
	if err != nil {
		return nil, err
	}
	var candidates []row
	for _, row := range rows {
		hasNewValue := false
		for _, i := range row.listNullCalls() {
			hasNewValue = hasNewValue || !isNull(encodeOutputs(r.functions[i], results[0]))
			results = results[1:]
		}
		if hasNewValue {
			candidates = append(candidates, row)
		}
	}
	return r.readReplacements(ctx, candidates, head, func(stored, current row) bool {
		storedNulls, currentNulls := stored.listNullCalls(), current.listNullCalls()
		return len(currentNulls) < len(storedNulls) && !slices.ContainsFunc(currentNulls, func(i int) bool { return !slices.Contains(storedNulls, i) })
	})
}

// readReplacements reads whole rows, so that each has the values of one block, and returns those that shouldReplace accepts.
func (r *Reader) readReplacements(ctx context.Context, stored []row, head chain.Ref, shouldReplace func(stored, current row) bool) (replacements []row, err error) {
	current, err := r.readRows(ctx, stored, head)
	for i, row := range current {
		if shouldReplace(stored[i], row) {
			replacements = append(replacements, row)
		}
	}
	return replacements, err
}

// rescheduleNulls returns the steps that make a recheck's nulls final if they are a day old,
// and otherwise due at four times their age, in time or in blocks.
func (r *Reader) rescheduleNulls(recheck *Recheck, allReplaced bool, head chain.Ref) []store.Step {
	const finalize = "delete from %s where id = $1 and (%t or first_read_at <= now() - interval '1 day')"
	const postpone = `
		update %s set rechecked = true, due_block = $2::bigint + greatest(1, 3 * ($2::bigint - first_read_block)),
			due_at = least(first_read_at + interval '1 day', now() + greatest(interval '1 second', 3 * (now() - first_read_at)))
		where id = $1`
	nullCalls := r.db.Qualified("_null_calls")
	return []store.Step{
		r.newStep(fmt.Sprintf(finalize, nullCalls, allReplaced), recheck.id),
		r.newStep(fmt.Sprintf(postpone, nullCalls), recheck.id, head.Number),
	}
}
