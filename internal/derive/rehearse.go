package derive

import (
	"context"
	"errors"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"sluice/internal/store"
)

// ErrNotRehearsed means that a select gives no rows yet, or takes too long.
var ErrNotRehearsed = errors.New("not tried on stored rows")

// Rehearse evaluates the select on the stored rows, to find an error that only a row can cause.
func (r Rollup) Rehearse(ctx context.Context, tx pgx.Tx, known *store.Registration) error {
	s, err := examine(ctx, tx, r.Derived, known)
	if err != nil { // as when this run would create a table that it reads
		return ErrNotRehearsed
	}
	if _, err := tx.Exec(ctx, "set local statement_timeout = '15s'"); err != nil {
		return err
	}
	var rowCount int64 // Casting whole rows to text evaluates every column.
	err = tx.QueryRow(ctx, "select count(_row::text) from ("+s.sql+") _row").Scan(&rowCount)
	pgErr, isFailure := errors.AsType[*pgconn.PgError](err)
	switch {
	case isFailure && pgErr.Code == pgerrcode.QueryCanceled, err == nil && rowCount == 0:
		return ErrNotRehearsed
	case isFailure:
		return r.Select.Errorf("the select of %s fails on stored rows: %s", r.Name, pgErr.Message)
	}
	return err
}
