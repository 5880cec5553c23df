package store

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/table"
)

// literal quotes text for the statements that take no parameters. The E form
// means the same whatever standard_conforming_strings is.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

// prefersLZ4 asks whether the server has LZ4, and no administrator has chosen
// a method. With PostgreSQL's own, compressing calldata is half of a COPY's work.
const prefersLZ4 = "select 'lz4' = any (enumvals) and source = 'default' from pg_settings where name = 'default_toast_compression'"

// creation leaves out indexes and foreign keys, which slow a backfill tenfold.
func (s *Store) creation(t *table.Table, lz4 bool) []string {
	name := s.Qualified(t.Name)
	if t.View != nil {
		return []string{fmt.Sprintf("create view %s as %s", name, t.View.SQL)}
	}
	var columns []string
	for _, c := range t.Columns {
		column := Quote(c.Name) + " " + c.SQLType()
		if lz4 && !c.Bounded() {
			column += " compression lz4"
		}
		if !c.Nullable {
			column += " not null"
		}
		columns = append(columns, column)
	}
	key, storage := fmt.Sprintf("primary key (%s)", Quote(t.Key...)), ""
	if t.Unique != nil {
		key = fmt.Sprintf("unique nulls not distinct (%s)", Quote(t.Unique...))
	}
	var journal []string
	if t.Journal != "" {
		storage = " with (fillfactor = 70)" // room for updates that touch no index
		journal = []string{
			fmt.Sprintf("create table %s (_replaced_at bigint not null, like %s including compression)", s.Qualified(t.Journal), name),
			fmt.Sprintf("create index on %s (chain_id, _replaced_at)", s.Qualified(t.Journal)),
		}
		if t.Select != "" { // marks a key that a late row has created
			journal = append(journal, fmt.Sprintf("alter table %s add _was_absent boolean not null default false", s.Qualified(t.Journal)))
		}
	}
	return append([]string{
		fmt.Sprintf("create table %s (%s, %s)%s", name, strings.Join(columns, ", "), key, storage),
		fmt.Sprintf("comment on table %s is %s", name, literal(t.Comment)),
	}, journal...)
}

// removal spares the table itself unless it is still the one that sluice created.
func (s *Store) removal(t *table.Table, ours bool) (statements []string) {
	switch {
	case ours && t.View != nil:
		statements = append(statements, "drop view "+s.Qualified(t.Name))
	case ours:
		statements = append(statements, "drop table "+s.Qualified(t.Name))
	}
	if t.Select != "" {
		statements = append(statements, "drop view if exists "+s.Qualified(t.Select))
	}
	if t.Journal != "" {
		statements = append(statements, "drop table if exists "+s.Qualified(t.Journal))
	}
	return statements
}

func (s *Store) indexOn(t *table.Table, index deferred) string {
	return fmt.Sprintf("%s on %s %s", Quote(index.name), s.Qualified(t.Name), index.definition)
}

// A deferred object is an index or a foreign key. Its name holds a digest of
// its definition, so an edit gives a new name, and ours are told from the user's.
type deferred struct{ name, definition string }

const deferredNamePattern = `^_.*_[0-9a-f]{8}$`

func newDeferred(t *table.Table, columns []string, definition string) deferred {
	digest := sha256.Sum256([]byte(t.Name + " " + definition))
	return deferred{table.Fit(fmt.Sprintf("_%s_%s_%x", t.Name, strings.Join(columns, "_"), digest[:4])), definition}
}

func indexesOf(t *table.Table) []deferred {
	var indexes []deferred
	for _, index := range t.Indexes {
		method, columns := "btree", slices.Clone(index.Columns)
		if first, _ := t.Column(columns[0]); !first.Bounded() {
			method = "hash"
		} else if index.Ordered {
			rest := slices.DeleteFunc(slices.Clone(t.Key), func(k string) bool { return slices.Contains(columns, k) })
			columns = append(columns, rest...)
		}
		indexes = append(indexes, newDeferred(t, index.Columns, fmt.Sprintf("using %s (%s)", method, Quote(columns...))))
	}
	return indexes
}

func (s *Store) foreignKeysOf(t *table.Table) []deferred {
	var keys []deferred
	for _, r := range t.References {
		keys = append(keys, newDeferred(t, []string{r.Table}, fmt.Sprintf("foreign key (%s) references %s (%s) on delete cascade",
			Quote(r.Columns...), s.Qualified(r.Table), Quote(r.Key...))))
	}
	return keys
}
