package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// queueDelete goes through the tables backwards, and so never needs a cascade:
// foreign keys are not there during a backfill.
func (s *Store) queueDelete(batch *pgx.Batch, chainID int64, d Delete) {
	for _, t := range slices.Backward(d.Cursor.allTables()) {
		isRollup := d.Cursor.Kind == Rollup && t.Journal != ""
		if isRollup {
			s.queueRollupRestore(batch, chainID, t, d.Span.First)
		}
		batch.Queue("delete from " + s.rowsOf(t, chainID, d.Cursor, d.Span))
		if t.Journal == "" || isRollup {
			continue
		}
		// Of a key's old rows, one at most was in place just before the span.
		const restore = `
			with undone as (delete from %s where chain_id = $1 and _replaced_at >= $2 returning *)
			insert into %s (%s) select %[3]s from undone where block_number < $2`
		batch.Queue(fmt.Sprintf(restore, s.Qualified(t.Journal), s.Qualified(t.Name), Quote(t.ColumnNames()...)), chainID, d.Span.First)
	}
}

// queueRollupRestore gives each key its oldest version that was replaced at or after firstBlock.
// A late row changes a key without moving its position, so a delete by block would not find it.
// That delete follows, and removes the other keys that did not exist before firstBlock.
func (s *Store) queueRollupRestore(batch *pgx.Batch, chainID int64, t *table.Table, firstBlock int64) {
	const restore = `
		with undone as (delete from %[1]s where chain_id = $1 and _replaced_at >= $2 returning *),
		oldest as (select distinct on (%[4]s) * from undone order by %[4]s, _replaced_at),
		deleted as (delete from %[2]s where ctid = any (array(
			select found.ctid from oldest k, lateral (select ctid from %[2]s old where %[5]s offset 0) found where _was_absent)))
		insert into %[2]s (%[3]s) select %[3]s from oldest where not _was_absent
		on conflict (%[4]s) do update set (%[3]s) = row(excluded.*)`
	batch.Queue(fmt.Sprintf(restore, s.Qualified(t.Journal), s.Qualified(t.Name), Quote(t.ColumnNames()...), Quote(t.Unique...),
		FormatKeyMatch(t, "old", "k")), chainID, firstBlock)
}

// FormatKeyMatch compares the Unique columns of two aliases, with nulls as equal, in a form that can use an index.
func FormatKeyMatch(t *table.Table, left, right string) string {
	matches := make([]string, len(t.Unique))
	for i, name := range t.Unique {
		matches[i] = fmt.Sprintf("(%[1]s.%[3]s = %[2]s.%[3]s or %[1]s.%[3]s is null and %[2]s.%[3]s is null)", left, right, Quote(name))
	}
	return strings.Join(matches, " and ")
}

func (c *Cursor) allTables() []*table.Table { return append(slices.Clip(c.Tables), table.Undecoded) }

// rowsOf returns the SQL, from the table's name on, that picks a cursor's rows
// in span. It has no parameters, so that COPY can use it too.
func (s *Store) rowsOf(t *table.Table, chainID int64, c *Cursor, span chain.Span) string {
	rows := fmt.Sprintf("%s where chain_id = %d and %s between %d and %d",
		s.Qualified(t.Name), chainID, Quote(t.BlockColumn()), span.First, span.Last)
	if t == table.Undecoded {
		rows += " and table_name = " + literal(c.Name)
	}
	return rows
}
