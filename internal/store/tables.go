package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"sluice/internal/table"
)

// A record is what is known of the table or view with some name.
type record struct {
	description *table.Table // nil unless sluice created one
	exists      bool
	ours        bool
}

func (r *revision) record(ctx context.Context, name string) (found record, err error) {
	const query = `
		select description, to_regclass($2) is not null, coalesce(relation = to_regclass($2), false)
		from (select) one left join $schema._tables on name = $1`
	err = r.tx.QueryRow(ctx, r.sql(query), name, r.Qualified(name)).Scan(&found.description, &found.exists, &found.ours)
	return found, err
}

// claim returns the stored description for a name that an entry wants, if there is one.
func (r *revision) claim(ctx context.Context, name, entry string) (*table.Table, error) {
	found, err := r.record(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case found.exists && !found.ours:
		return nil, conflict("schema %q already has a table %s that sluice did not create; rename it, "+
			"or give entry %q another name or `table`, or the config another `schema`", r.schema, name, entry)
	case found.description != nil && !found.exists && found.description.View != nil: // It held no rows.
		return nil, r.dropRelation(ctx, name)
	case found.description != nil && !found.exists:
		return nil, needsDrop(name, "table %s was dropped or renamed by hand; restore it", name)
	}
	return found.description, nil
}

// addTable creates t, or brings its description up to date.
func (r *revision) addTable(ctx context.Context, t *table.Table, entry string) error {
	stored, err := r.claim(ctx, t.Name, entry)
	if err == nil && stored != nil && stored.View != nil {
		stored, err = nil, r.dropRelation(ctx, t.Name)
	}
	switch {
	case err != nil:
		return err
	case stored == nil:
		return r.create(ctx, t)
	case !sameShape(stored, t):
		return needsDrop(t.Name, "table %s is stored with other columns than entry %q now gives; undo the edit", t.Name, entry)
	case sameJSON(stored, t):
		return nil
	}
	reindex := !sameJSON(stored.Indexes, t.Indexes) || !sameJSON(stored.References, t.References)
	if reindex {
		r.note("%s: change its indexes", t.Name)
	}
	if stored.Route != t.Route {
		r.note("%s: change its route", t.Name)
	}
	return r.exec(ctx, "update $schema._tables set description = $2, built = built and not $3 where name = $1", t.Name, t, reindex)
}

// list adds t to the layout's tables, unless another entry has its name or route.
func (r *revision) list(t *table.Table, entry string) error {
	for _, other := range r.Tables {
		if owner := r.owners[other.Name]; other.Name == t.Name && owner == entry {
			return nil
		} else if other.Name == t.Name || t.Route != "" && other.Route == t.Route {
			return conflict("%s and %s both have the name or the route of table %s; rename one", owner, entry, t.Name)
		}
	}
	r.Tables, r.owners[t.Name] = append(r.Tables, t), entry
	return nil
}

func (r *revision) create(ctx context.Context, t *table.Table) error {
	description, err := json.Marshal(t)
	if err != nil {
		return err
	}
	remember := fmt.Sprintf("insert into %s (name, relation, description, built) values (%s, to_regclass(%s), %s, %t)",
		r.Qualified("_tables"), literal(t.Name), literal(r.Qualified(t.Name)), literal(string(description)), t.View != nil)
	if err := r.ddl(ctx, slices.Concat(r.creation(t, r.lz4), r.grants[t.Name], []string{remember})...); err != nil {
		return fmt.Errorf("create %s: %w", t.Name, err)
	}
	return nil
}

// dropRelation removes a table or a view of ours, and our views of it. There is
// no cascade, which would take the user's own views too.
func (r *revision) dropRelation(ctx context.Context, name string) error {
	found, err := r.record(ctx, name)
	if err != nil || found.description == nil {
		return err
	}
	readers, err := r.names(ctx, "select name from $schema._tables where description -> 'view' -> 'reads' ? $1", name)
	for i := 0; err == nil && i < len(readers); i++ {
		err = r.dropRelation(ctx, readers[i])
	}
	if err != nil {
		return err
	}
	const grants = `
		select format('grant %s on %s to %s', privilege_type, $1::text, coalesce(nullif(grantee, 0)::regrole::text, 'public'))
		from pg_class, aclexplode(relacl) where oid = to_regclass($1) and grantee <> relowner`
	if r.grants[name], err = r.names(ctx, grants, r.Qualified(name)); err != nil {
		return err
	}
	if err := r.ddl(ctx, r.removal(found.description, found.ours)...); err != nil {
		return explainDependents(name, err)
	}
	return r.exec(ctx, "delete from $schema._tables where name = $1", name)
}

func (r *revision) names(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, _ := r.tx.Query(ctx, r.sql(query), args...)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// sameShape reports whether rows of one table fit the other.
func sameShape(a, b *table.Table) bool {
	return slices.Equal(a.Key, b.Key) && slices.Equal(a.Unique, b.Unique) && slices.EqualFunc(a.Columns, b.Columns, func(x, y table.Column) bool {
		x.Comment, x.Fractional = y.Comment, y.Fractional
		if min(x.Size, y.Size) == 0 && x.Bounded() == y.Bounded() { // A size that is inferred changes neither rows nor indexes.
			x.Size = y.Size
		}
		return x == y
	})
}
