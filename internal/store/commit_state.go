package store

import (
	"reflect"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
)

// keptUnwinds bounds the log of unwinds. A page cursor older than that is refused.
const keptUnwinds = 10_000

func (s *Store) queueCursors(batch *pgx.Batch, before, after *State) {
	const define = `
		insert into $schema._cursors (chain_id, name, entry, kind, tables, sources, configured, definition,
		                              start_block, end_block, keep, progress, indexed, verified)
		values ($1, $2, $3, $4, $5, $6, $7, $8, $9, nullif($10::bigint, $11::bigint), $12, '{}', -1, -1)`
	const move = `
		update $schema._cursors set progress = $3, indexed = $4, verified = $5, caught_up = $6
		where chain_id = $1 and name = $2`
	for i := range before.Cursors {
		if old := &before.Cursors[i]; !old.definedAs(after.Cursor(old.Name)) {
			batch.Queue(s.sql("delete from $schema._cursors where chain_id = $1 and name = $2"), after.ChainID, old.Name)
		}
	}
	for i := range after.Cursors {
		c := &after.Cursors[i]
		c.ProofSummary = after.summarizeProofs(c)
		old := before.Cursor(c.Name)
		if !c.definedAs(old) {
			old = nil
			batch.Queue(s.sql(define), after.ChainID, c.Name, c.Entry, c.Kind, c.TableNames(), c.Sources, c.Configured,
				c.Definition, c.Start, c.End, chain.Forever, c.Keep)
		}
		if old == nil || c.CaughtUp != old.CaughtUp || !reflect.DeepEqual(c.Progress, old.Progress) || after.Verified(c) != before.Verified(old) {
			batch.Queue(s.sql(move), after.ChainID, c.Name, c.Progress, c.Indexed(), after.Verified(c), c.CaughtUp)
		}
	}
}

// definedAs reports whether other, which may be nil, differs at most in its progress.
func (c *Cursor) definedAs(other *Cursor) bool {
	if other == nil {
		return false
	}
	same := *other
	same.Progress, same.CaughtUp = c.Progress, c.CaughtUp
	return reflect.DeepEqual(*c, same)
}

func (s *Store) queueCheckpoints(batch *pgx.Batch, chainID int64, before, after chain.Branch) {
	if gone, _ := missingFrom(after, before); len(gone) > 0 {
		const forget = "delete from $schema._checkpoints where chain_id = $1 and number = any ($2)"
		batch.Queue(s.sql(forget), chainID, gone)
	}
	if numbers, hashes := missingFrom(before, after); len(numbers) > 0 {
		const record = `
			insert into $schema._checkpoints (chain_id, number, hash)
			select $1, * from unnest($2::bigint[], $3::bytea[])`
		batch.Queue(s.sql(record), chainID, numbers, hashes)
	}
}

// missingFrom returns, as columns, those of blocks that branch lacks.
func missingFrom(branch, blocks chain.Branch) (numbers []int64, hashes [][]byte) {
	for _, block := range blocks {
		for len(branch) > 0 && branch[0].Number < block.Number {
			branch = branch[1:]
		}
		if len(branch) == 0 || branch[0] != block {
			numbers, hashes = append(numbers, block.Number), append(hashes, block.Hash.Bytes())
		}
	}
	return numbers, hashes
}

func (s *Store) queueUnwind(batch *pgx.Batch, chainID, epoch int64, unwind Unwind) {
	const record = "insert into $schema._unwinds (chain_id, epoch, first_block, reason, tables) values ($1, $2, $3, $4, $5)"
	batch.Queue(s.sql(record), chainID, epoch, unwind.First, unwind.Reason, unwind.Tables)
	batch.Queue(s.sql("delete from $schema._unwinds where chain_id = $1 and epoch <= $2"), chainID, epoch-keptUnwinds)
}
