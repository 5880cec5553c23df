// Package store is sluice's side of PostgreSQL.
//
// Rows and cursors commit together, so after a crash or a reorg a chain's tables
// describe one branch, up to their cursors and no further. Nothing rests on the
// state of a connection, so a pooler in transaction mode works.
package store

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const connectTimeout = 5 * time.Second

// Store is one schema of one database.
type Store struct {
	pool    *pgxpool.Pool
	schema  string
	catalog atomic.Pointer[catalog] // the last that was read

	readHistory HistoryReader
}

// Open prepares a pool of up to size connections. It does not connect yet.
func Open(url, schema string, size int32) (*Store, error) { return open(url, schema, size, nil) }

func open(url, schema string, size int32, tracer pgx.QueryTracer) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own message can quote the password.
		return nil, conflict("the database is not a PostgreSQL URL; write it as " +
			"postgres://user:password@host:5432/name, with special characters percent-encoded")
	}
	config.MaxConns, config.ConnConfig.Tracer = size, tracer
	// Named prepared statements would not survive a pooler.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "sluice"
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	return &Store{pool: pool, schema: schema}, nil
}

// Close ends every connection.
func (s *Store) Close() { s.pool.Close() }

// Reconnect drops every connection, since after a failover they may lead to a
// server that is no longer the primary.
func (s *Store) Reconnect() { s.pool.Reset() }

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// GetSchema returns the schema's name, unquoted.
func (s *Store) GetSchema() string { return s.schema }

// Qualified returns the quoted name of a table in the schema.
func (s *Store) Qualified(name string) string { return pgx.Identifier{s.schema, name}.Sanitize() }

// sql fills in the schema, in a query that is a constant.
func (s *Store) sql(query string) string {
	return strings.ReplaceAll(query, "$schema", Quote(s.schema))
}

// Quote gives names as a list of SQL identifiers.
func Quote(names ...string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = pgx.Identifier{name}.Sanitize()
	}
	return strings.Join(quoted, ", ")
}

// lockKey is the key of the advisory lock that goes with a name in this schema.
func (s *Store) lockKey(name string) int64 {
	h := fnv.New64a()
	fmt.Fprintf(h, "sluice/%s/%s", s.schema, name)
	return int64(h.Sum64())
}

// Whatever the server's default, each statement must see what the last holder of a lock wrote.
var readCommitted = pgx.TxOptions{IsoLevel: pgx.ReadCommitted}

// ConflictError means that the config asks for something that the database, as
// it stands, cannot give. Its message names the fix.
type ConflictError struct {
	Message string
	Drop    string // what to drop to resolve it, if that would
}

func (e *ConflictError) Error() string { return e.Message }

func conflict(format string, args ...any) error {
	return &ConflictError{Message: fmt.Sprintf(format, args...)}
}

// needsDrop is a conflict that dropping the named entry or table would resolve.
func needsDrop(name, format string, args ...any) error {
	return &ConflictError{
		Message: fmt.Sprintf(format, args...) + fmt.Sprintf(", or run `sluice drop %s` to delete its rows and index them afresh", name),
		Drop:    name,
	}
}

// Stops reports whether err is one that a person must fix, as opposed to an
// outage, a failover or a full disk, which pass.
func Stops(err error) bool {
	if _, ok := errors.AsType[*ConflictError](err); ok {
		return true
	}
	code := sqlState(err)
	return pgerrcode.IsInvalidAuthorizationSpecification(code) || pgerrcode.IsInvalidCatalogName(code) ||
		pgerrcode.IsSyntaxErrororAccessRuleViolation(code) || pgerrcode.IsInvalidSchemaName(code) ||
		pgerrcode.IsDataException(code) || pgerrcode.IsIntegrityConstraintViolation(code) ||
		pgerrcode.IsProgramLimitExceeded(code) || pgerrcode.IsCardinalityViolation(code) || code == pgerrcode.DependentObjectsStillExist
}

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// Direct lends fn a connection for the user's own SQL.
func (s *Store) Direct(ctx context.Context, fn func(*pgconn.PgConn) error) error {
	return s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return fn(conn.Conn().PgConn()) })
}

// Scratch runs fn, with the schema on the search path, in a transaction that is
// then rolled back.
func (s *Store) Scratch(ctx context.Context, fn func(pgx.Tx) error) error {
	tx, err := s.pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	const settings = "select set_config('search_path', $1, true), set_config('timezone', 'UTC', true), set_config('jit', 'off', true)"
	if _, err := tx.Exec(ctx, settings, s.searchPath()); err != nil {
		return err
	}
	return fn(tx)
}

// searchPath has public too, for the user's own tables and functions.
func (s *Store) searchPath() string { return Quote(s.schema, "public") }
