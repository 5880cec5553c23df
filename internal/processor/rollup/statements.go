package rollup

import (
	"encoding/json"
	"fmt"
	"strings"

	"sluice/internal/config"
	"sluice/internal/store"
	"sluice/internal/table"
)

// statements builds the SQL of a step. $1 is the chain, $2 the first block and $3 the last.
type statements struct {
	db         *store.Store
	table      *table.Table
	definition Definition
}

func newStatements(db *store.Store, c *store.Cursor) (statements, error) {
	s := statements{db: db, table: c.Tables[0]}
	return s, json.Unmarshal(c.Definition, &s.definition)
}

// buildSelect gives the select's rows that meet a condition, as they were at lastBlock.
// The condition filters the output, so a join still sees older rows.
func (s statements) buildSelect(lastBlock, condition string) string {
	relation := s.db.Qualified(s.table.Select)
	if s.definition.Template != nil {
		relation = "(" + s.definition.Template.BuildQuery(s.db.GetSchema(), "$1::bigint", lastBlock) + ")"
	}
	return fmt.Sprintf("select * from %s s where chain_id = $1::bigint and %s", relation, condition)
}

// buildDelta groups the step's rows.
func (s statements) buildDelta() string {
	rows := s.buildSelect("$3::bigint", "block_number between $2::bigint and $3::bigint")
	if s.definition.HasComputedLogIndex {
		return s.buildGroups(rows)
	}
	// One number is the cheapest form of a position to take the greatest of.
	const position = "max((block_number - $2::bigint) << 36 | log_index)"
	return s.buildGroupsWithPosition(rows, "$2::bigint + ("+position+" >> 36)", position+" & (1::bigint << 36) - 1")
}

// buildGroups turns rows of the select into rows of the table.
func (s statements) buildGroups(rows string) string {
	const position = "(max(array[block_number, log_index]))"
	return s.buildGroupsWithPosition(rows, position+"[1]", position+"[2]")
}

func (s statements) buildGroupsWithPosition(rows, blockNumber, logIndex string) string {
	return fmt.Sprintf("select %s from (%s) s group by %s", s.buildColumns(blockNumber, logIndex, s.buildAggregate), rows, qualifyColumns("s", s.table.Unique))
}

// buildColumns lists the table's columns, with buildValue for those that are merged.
func (s statements) buildColumns(blockNumber, logIndex string, buildValue func(table.Column, config.Merger) string) string {
	values := make([]string, len(s.table.Columns))
	for i, c := range s.table.Columns {
		value := store.Quote(c.Name)
		switch merger, isMerged := s.definition.Merge[c.Name]; {
		case isMerged:
			value = buildValue(c, merger)
		case c.Name == "block_number":
			value = blockNumber
		case c.Name == "log_index":
			value = logIndex
		}
		values[i] = value + " as " + store.Quote(c.Name)
	}
	return strings.Join(values, ", ")
}

// buildAggregate breaks a tie between rows of one event by their values, so that the
// result does not depend on the plan.
func (s statements) buildAggregate(c table.Column, merger config.Merger) string {
	order := map[config.Merger]string{
		config.First: "block_number, log_index, %[2]s", config.Last: "block_number desc, log_index desc, %[2]s desc",
		config.Min: "%[2]s", config.Max: "%[2]s desc",
	}[merger]
	hasMinMax := c.Type != table.Bytes && c.Type != table.Boolean && c.Type != table.JSON
	if merger == config.Sum || hasMinMax && (merger == config.Min || merger == config.Max) {
		return fmt.Sprintf("%s(%s)", merger, store.Quote(c.Name))
	}
	return fmt.Sprintf("%s(%[2]s order by "+order+")", s.db.Qualified("_first"), store.Quote(c.Name))
}

// mergeFormats combine a stored value with that of later rows.
var mergeFormats = map[config.Merger]string{
	config.Sum: "coalesce(%s + %s, %[1]s, %[2]s)", config.Min: "least(%s, %s)", config.Max: "greatest(%s, %s)",
	config.First: "coalesce(%s, %s)", config.Last: "coalesce(%[2]s, %[1]s)",
}

// buildMerge folds delta into the table.
func (s statements) buildMerge() string {
	return s.buildUpsert("delta", func(name string, merger config.Merger) string {
		return fmt.Sprintf(mergeFormats[merger], "stored."+name, "excluded."+name)
	})
}

// buildUpsert writes rows in the order of the table's index.
func (s statements) buildUpsert(rows string, buildValue func(name string, merger config.Merger) string) string {
	updates := []string{"block_number = excluded.block_number", "log_index = excluded.log_index"}
	for _, c := range s.table.Columns {
		if merger, isMerged := s.definition.Merge[c.Name]; isMerged {
			updates = append(updates, store.Quote(c.Name)+" = "+buildValue(store.Quote(c.Name), merger))
		}
	}
	return fmt.Sprintf("insert into %s as stored (%s) select %[2]s from %s order by %s on conflict (%[4]s) do update set %s",
		s.db.Qualified(s.table.Name), store.Quote(s.table.ColumnNames()...), rows, store.Quote(s.table.Unique...), strings.Join(updates, ", "))
}

// buildJournal saves the rows that delta is about to replace.
func (s statements) buildJournal() string {
	condition := "true"
	if len(s.definition.Dependencies) > 0 { // The correction may have saved the key for this block.
		condition = fmt.Sprintf("not exists (select from (select %s from %s where chain_id = $1::bigint and _replaced_at = $2::bigint) j where j._key = old._key)",
			s.buildKey(), s.db.Qualified(s.table.Journal))
	}
	return s.buildJournalInsert(fmt.Sprintf("(select *, false as _was_absent, %s from (%s) old) old where %s", s.buildKey(), s.buildLookup("delta"), condition))
}

func (s statements) buildJournalInsert(from string) string {
	return fmt.Sprintf("insert into %s (_replaced_at, _was_absent, %s) select $2::bigint, _was_absent, %[2]s from %s",
		s.db.Qualified(s.table.Journal), store.Quote(s.table.ColumnNames()...), from)
}

// buildKey gives the key as a record, whose nulls compare as equal.
func (s statements) buildKey() string { return "row(" + store.Quote(s.table.Unique...) + ") as _key" }

// buildLookup gives the table's rows, with their ctid, for the keys in a CTE. Only
// equality can use the index, so keys with a null are looked up apart, when there are any.
func (s statements) buildLookup(keys string) string {
	const lookup = `
		select old.* from %[1]s k, lateral (select ctid, * from %[2]s old where (%[3]s) = (%[4]s) offset 0) old
		union all
		select old.* from (select * from %[1]s k where not (%[4]s) is not null offset 0) k,
		       lateral (select ctid, * from %[2]s old where %[5]s offset 0) old`
	return fmt.Sprintf(lookup, keys, s.db.Qualified(s.table.Name),
		qualifyColumns("old", s.table.Unique), qualifyColumns("k", s.table.Unique), store.FormatKeyMatch(s.table, "old", "k"))
}

func qualifyColumns(alias string, columns []string) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = alias + "." + store.Quote(column)
	}
	return strings.Join(names, ", ")
}
