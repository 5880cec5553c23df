package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Droppable returns the names that Drop takes.
func (s *Store) Droppable(ctx context.Context) (names []string, err error) {
	err = s.Read(ctx, func(snapshot *Snapshot) error {
		rows, _ := snapshot.Query(ctx, s.sql("select unnest(array[entry, name]) from $schema._cursors union select name from $schema._feeds order by 1"))
		names, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	return names, err
}
