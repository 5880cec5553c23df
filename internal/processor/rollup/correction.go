package rollup

import (
	"fmt"
	"strings"

	"sluice/internal/config"
	"sluice/internal/store"
	"sluice/internal/table"
)

// correctionStatement evaluates the select for some earlier rows before and after the step,
// and applies the difference. A key is recomputed from all its rows only if the difference
// does not determine its new value, as when the row that held its minimum is removed.
const correctionStatement = `
	with previous as materialized ({previous}),
	current as materialized ({current}),
	added as materialized ({added}),
	removed as materialized ({removed}),
	changed as materialized (select {unique} from added union select {unique} from removed),
	old as materialized ({lookup}),
	combined as materialized (
		select {combination}, {key}, {storedID} as _ctid, coalesce({isStale}, false) as _is_stale
		from (select 'old' as _part, * from old
		      union all select 'added', null, * from added
		      union all select 'removed', null, * from removed) parts
		group by {unique}),
	stale as materialized (select * from combined where _is_stale),
	recomputed as materialized (select *, {key} from ({recomputed}) s),
	deleted as (
		delete from {table} where ctid = any (array(
			select _ctid from stale where not exists (select from recomputed where recomputed._key = stale._key)))),
	recorded as (
		insert into {corrections} select {tableName}, $1::bigint, $3::bigint where exists (select from changed)
		on conflict (table_name, chain_id) do update set last_block = excluded.last_block)
	{journal}
	{upsert}`

// buildCorrection takes a filter for the select's rows that may have changed.
func (s statements) buildCorrection(filter string, isJournalled, isBulk bool) string {
	columns := store.Quote(s.table.ColumnNames()...)
	var journal string
	if isJournalled {
		versions := fmt.Sprintf("(select false as _was_absent, %s from old union all select true, %[1]s from combined where _ctid is null) s", columns)
		journal = ", journalled as (" + s.buildJournalInsert(versions) + ")"
	}
	position := fmt.Sprintf("(greatest(%s, %s))", s.buildPart("old", positionArray), s.buildPart("added", positionArray))
	results := fmt.Sprintf("(select %s from combined where not _is_stale union all select %[1]s from recomputed) results", columns)
	return strings.NewReplacer(
		"{previous}", s.buildSelect("$2::bigint - 1", filter),
		"{current}", s.buildSelect("$3::bigint", filter),
		"{added}", s.buildGroups("table current except all table previous"),
		"{removed}", s.buildGroups("table previous except all table current"),
		"{unique}", store.Quote(s.table.Unique...),
		"{lookup}", s.buildLookup("changed"),
		"{combination}", s.buildColumns(position+"[1]", position+"[2]", s.buildCombination),
		"{key}", s.buildKey(),
		"{storedID}", s.buildPart("old", "ctid"),
		"{isStale}", s.buildStaleCondition(),
		"{recomputed}", s.buildGroups(s.buildStaleRows(isBulk)),
		"{table}", s.db.Qualified(s.table.Name),
		"{corrections}", s.db.Qualified("_corrections"),
		"{tableName}", "'"+s.table.Name+"'", // The config allows no quote in a name.
		"{journal}", journal,
		"{upsert}", s.buildUpsert(results, func(name string, _ config.Merger) string { return "excluded." + name }),
	).Replace(correctionStatement)
}

const positionArray = "array[block_number, log_index]"

// buildPart gives a key's value in one part, or null.
func (s statements) buildPart(part, value string) string {
	return fmt.Sprintf("%s(%s) filter (where _part = '%s')", s.db.Qualified("_first"), value, part)
}

func (s statements) buildCombination(c table.Column, merger config.Merger) string {
	name := store.Quote(c.Name)
	value := fmt.Sprintf(mergeFormats[merger], s.buildPart("old", name), s.buildPart("added", name))
	if merger == config.Sum {
		return fmt.Sprintf("%s - coalesce(%s, 0)", value, s.buildPart("removed", name))
	}
	return value
}

// buildStaleCondition is true of a key whose combination may be wrong.
func (s statements) buildStaleCondition() string {
	// If the newest row is removed and not replaced, the key may have no rows left.
	conditions := []string{fmt.Sprintf("%s >= %s and coalesce(%s < %[1]s, true)",
		s.buildPart("removed", positionArray), s.buildPart("old", positionArray), s.buildPart("added", positionArray))}
	for _, c := range s.table.Columns {
		name := store.Quote(c.Name)
		old, added, removed := s.buildPart("old", name), s.buildPart("added", name), s.buildPart("removed", name)
		switch merger, isMerged := s.definition.Merge[c.Name]; {
		case !isMerged:
		case merger == config.Sum: // A sum of 0 may have only nulls left, and NaN cannot be subtracted.
			conditions = append(conditions, fmt.Sprintf("%s is not null and %s is null and %[1]s = %[3]s or (%[4]s)::numeric = 'NaN' and %[1]s is not null",
				removed, added, old, s.buildCombination(c, merger)))
		case merger == config.Min:
			conditions = append(conditions, removed+" <= "+old)
		case merger == config.Max:
			conditions = append(conditions, removed+" >= "+old)
		default: // The table does not store the position of a first or last value.
			conditions = append(conditions, fmt.Sprintf("%s is not null and coalesce(%s, %s) is not null", old, added, removed))
		}
	}
	return strings.Join(conditions, " or ")
}

// buildStaleRows gives the select's rows before the step's blocks, for the stale keys.
func (s statements) buildStaleRows(isBulk bool) string {
	conditions := []string{"block_number < $2::bigint", "exists (select from stale)"}
	for _, name := range s.table.Unique {
		// These can use the sources' indexes, but each takes time in proportion to the key count.
		if c, _ := s.table.Column(name); !isBulk && !c.Array && name != "chain_id" {
			conditions = append(conditions, fmt.Sprintf(
				"(%s = any (array(select %[1]s from stale)) or %[1]s is null and exists (select from stale where %[1]s is null))", store.Quote(name)))
		}
	}
	return fmt.Sprintf("select * from (select *, %s from (%s) s) s where _key in (select _key from stale)",
		s.buildKey(), s.buildSelect("$3::bigint", strings.Join(conditions, " and ")))
}
