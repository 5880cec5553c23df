package store

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"sluice/internal/release"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// currentFormat is the highest number that prefixes a migration file. Files of one
// format run in the order of their names.
const currentFormat = 5

// ErrNotSetUp means that nothing has been indexed into the schema.
var ErrNotSetUp = errors.New("nothing has been indexed here yet; start `sluice run` first")

// alter runs fn in a transaction that has the schema's definitions to itself,
// with the schema on the search path.
func (s *Store) alter(ctx context.Context, fn func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.pool, readCommitted, func(tx pgx.Tx) error {
		const lock = `
			select set_config('search_path', $1, true),
			       set_config('idle_in_transaction_session_timeout', '5s', true),
			       set_config('timezone', 'UTC', true),
			       pg_advisory_xact_lock($2)`
		if _, err := tx.Exec(ctx, lock, s.searchPath(), s.lockKey("schema")); err != nil {
			return err
		}
		return fn(tx)
	})
}

// migrate brings the bookkeeping up to date within the caller's transaction, so
// that a refused config or a `check` leaves no trace.
func (s *Store) migrate(ctx context.Context, tx pgx.Tx) error {
	const inspect = `
		select to_regnamespace($1) is not null, to_regclass($2) is not null,
		       current_setting('server_version_num')::integer, current_setting('server_encoding')`
	var hasSchema, hasMeta bool
	var server, version int
	var encoding string
	err := tx.QueryRow(ctx, inspect, Quote(s.schema), s.Qualified("_meta")).Scan(&hasSchema, &hasMeta, &server, &encoding)
	switch {
	case err != nil:
		return err
	case server < 15_0000:
		return conflict("the database is PostgreSQL %d; sluice needs 15 or newer", server/1_0000)
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return conflict("the database's encoding is %s, which cannot hold every string; create one with encoding 'UTF8'", encoding)
	case hasMeta:
		version, err = s.version(ctx, tx)
	case !hasSchema: // IF NOT EXISTS would need the right to create one even where it does
		_, err = tx.Exec(ctx, s.sql("create schema $schema"))
	}
	if err != nil || version == currentFormat {
		return err
	}
	var scripts []string
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql")
	firstPending, _ := slices.BinarySearch(names, fmt.Sprintf("migrations/%03d", version+1))
	for _, name := range names[firstPending:] {
		script, err := migrationFiles.ReadFile(name)
		if err != nil {
			return err
		}
		scripts = append(scripts, string(script))
	}
	// The comment names the release that wrote the format, where an older one can read it.
	scripts = append(scripts, fmt.Sprintf("update _meta set version = %d; comment on table _meta is %s", currentFormat, literal("sluice "+release.Version())))
	if _, err := tx.Exec(ctx, strings.Join(scripts, ";\n")); err != nil {
		return fmt.Errorf("set up schema %q: %w", s.schema, err)
	}
	return nil
}

func (s *Store) version(ctx context.Context, db querier) (version int, err error) {
	const query = "select version, coalesce(obj_description(tableoid, 'pg_class'), '') from $schema._meta"
	var writer string
	err = db.QueryRow(ctx, s.sql(query)).Scan(&version, &writer)
	if version > currentFormat {
		return 0, conflict("schema %q has format %d, written by %q, and this sluice (%s) knows only up to %d; upgrade sluice",
			s.schema, version, cmp.Or(writer, "a newer sluice"), release.Version(), currentFormat)
	}
	return version, err
}

// RefuseNewer is for a command that can use an older schema, or none.
func (s *Store) RefuseNewer(ctx context.Context) error {
	_, err := s.version(ctx, s.pool)
	if errors.Is(s.explainMissing(err), ErrNotSetUp) || sqlState(err) == pgerrcode.InsufficientPrivilege {
		return nil
	}
	return err
}

// CheckFormat reports whether a command that does not migrate can use the schema.
func (s *Store) CheckFormat(ctx context.Context) error {
	version, err := s.version(ctx, s.pool)
	if err == nil && version < currentFormat {
		return conflict("schema %q has the older format %d; start `sluice run` once to upgrade it", s.schema, version)
	}
	return s.explainMissing(err)
}

// explainMissing turns the error for absent bookkeeping into ErrNotSetUp.
func (s *Store) explainMissing(err error) error {
	if code := sqlState(err); code == pgerrcode.UndefinedTable || code == pgerrcode.InvalidSchemaName {
		return fmt.Errorf("schema %q: %w", s.schema, ErrNotSetUp)
	}
	return err
}

// querier is a pool or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}
