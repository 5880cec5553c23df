package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Statement runs one query by itself, which spares the round trips of a transaction.
func (s *Store) Statement(ctx context.Context, query string, args ...any) pgx.Row {
	return s.pool.QueryRow(ctx, query, args...)
}

// Transact runs fn with the schema on the search path, and commits unless it fails.
func (s *Store) Transact(ctx context.Context, level pgx.TxIsoLevel, fn func(pgx.Tx) error) error {
	begin := fmt.Sprintf("begin isolation level %s; set local search_path = %s; set local timezone = 'UTC'; set local jit = off", level, s.searchPath())
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{BeginQuery: begin}, fn)
}
