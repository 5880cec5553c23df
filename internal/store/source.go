package store

import (
	"context"
	"errors"

	"uuid"

	"github.com/jackc/pgx/v5"
)

// Source is what a follower must know of a table, beyond its description.
type Source struct {
	Made    uuid.UUID        // another once it has been made anew
	Tables  []string         // itself, and all that it reads if it is a view
	Extents map[int64]Extent // by chain
}

// Extent says where a Source begins on one chain. A block is -1 if there is none.
type Extent struct {
	First  int64 `json:"first"`  // the lowest first block of its tables
	Window int64 `json:"window"` // the highest of those that have `keep`
	Floor  int64 `json:"floor"`  // the highest `start` of those, below which nothing is kept for a feed
	// Rim is where a window would begin, had it not moved back for a reorg or a feed.
	// The blocks below are about to expire again, and are no reason for an unwind.
	Rim int64 `json:"rim"`
}

// Start is the block from which no row is missing.
func (e Extent) Start() int64 { return max(0, e.First, e.Window) }

// Source describes the table with a name.
func (s *Snapshot) Source(ctx context.Context, name string) (*Source, error) {
	return s.store.source(ctx, s, name)
}

// sourceParts names as parts the table $1, and all that it reads if it is a view.
const sourceParts = `parts as (
	select p.* from $schema._tables t join $schema._tables p on p.name = t.name or t.description -> 'view' -> 'reads' ? p.name
	where t.name = $1)`

func (s *Store) source(ctx context.Context, db querier, name string) (*Source, error) {
	const query = `
		with ` + sourceParts + `,
		extents as (
			select chain_id, min((progress -> 'from')::bigint) as first,
			       coalesce(max((progress -> 'from')::bigint) filter (where keep > 0), -1) as window,
			       coalesce(max(start_block) filter (where keep > 0), -1) as floor,
			       coalesce(max((progress -> 'peak')::bigint - keep + 1) filter (where keep > 0), -1) as rim
			from $schema._cursors where configured and tables && array(select name from parts) group by chain_id)
		select made, array(select name from parts), (select json_object_agg(chain_id, extents) from extents)
		from parts where name = $1`
	var source Source
	err := db.QueryRow(ctx, s.sql(query), name).Scan(&source.Made, &source.Tables, &source.Extents)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, ErrNoTable
	}
	return &source, err
}

// Revision is another after each commit to a chain, and each change to which tables there are.
func (s *Store) Revision(ctx context.Context) (revision string, err error) {
	const query = "select concat((select sum(step + timeline) from $schema._chains), ' ', (select sum(relation::oid::bigint) from $schema._tables))"
	ctx, cancel := context.WithTimeout(ctx, ReadTimeout)
	defer cancel()
	err = s.pool.QueryRow(ctx, s.sql(query)).Scan(&revision)
	return revision, err
}
