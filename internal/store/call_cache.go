package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// CachedCall is the stored result of a handler's call.
type CachedCall struct {
	Result []byte // nil for a revert
	// NeedsConfirmation marks a null that a format before 5 stored after one read.
	NeedsConfirmation bool
}

// GetCachedCalls returns the results that are stored for keys, by index into keys.
func (s *Store) GetCachedCalls(ctx context.Context, keys [][]byte) (map[int]CachedCall, error) {
	const query = `
		select index - 1, answer, not confirmed and coalesce(answer, '') = ''
		from unnest($1::bytea[]) with ordinality keys (question, index) join $schema._answers using (question)`
	cached := map[int]CachedCall{}
	var index int
	var call CachedCall
	rows, _ := s.pool.Query(ctx, s.sql(query), keys)
	_, err := pgx.ForEachRow(rows, []any{&index, &call.Result, &call.NeedsConfirmation}, func() error {
		cached[index] = call
		return nil
	})
	return cached, err
}

// CacheCalls stores confirmed results. A key covers the block hash, so no reorg invalidates one.
func (s *Store) CacheCalls(ctx context.Context, keys, results [][]byte) error {
	const upsert = `
		insert into $schema._answers as stored (question, answer, confirmed) select *, true from unnest($1::bytea[], $2::bytea[])
		on conflict (question) do update set answer = excluded.answer, confirmed = true where not stored.confirmed`
	_, err := s.pool.Exec(ctx, s.sql(upsert), keys, results)
	return err
}
