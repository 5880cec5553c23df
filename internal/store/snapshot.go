package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
)

// ReadTimeout bounds each statement of a Snapshot, on the server's side too.
const ReadTimeout = 10 * time.Second

// Snapshot is a read-only transaction that sees one moment.
type Snapshot struct {
	pgx.Tx
	store   *Store
	catalog catalog // empty until a table is looked up
}

// Compiling a query takes longer than any page does.
var beginSnapshot = pgx.TxOptions{BeginQuery: fmt.Sprintf(`
	begin isolation level repeatable read, read only;
	set local jit = off;
	set local statement_timeout = %[1]d;
	set local idle_in_transaction_session_timeout = %[1]d`, ReadTimeout.Milliseconds())}

// Read runs fn on a snapshot. It works with a read-only role, and on a replica.
// If a table is swapped just as fn looks it up, fn runs again.
func (s *Store) Read(ctx context.Context, fn func(*Snapshot) error) error {
	read := func() error {
		return pgx.BeginTxFunc(ctx, s.pool, beginSnapshot, func(tx pgx.Tx) error { return fn(&Snapshot{Tx: tx, store: s}) })
	}
	if err := read(); !errors.Is(err, errReplaced) {
		return err
	}
	return read()
}

var errReplaced = errors.New("the table is not the one that its description is of")

// Prolong puts limit in the place of ReadTimeout. Zero is no limit.
func (s *Snapshot) Prolong(ctx context.Context, limit time.Duration) error {
	const settings = "set local statement_timeout = %[1]d; set local idle_in_transaction_session_timeout = %[1]d"
	_, err := s.Exec(ctx, fmt.Sprintf(settings, limit.Milliseconds()))
	return err
}

// A replica gets this long to reach a cursor, since most lag is shorter.
const lagPatience, lagInterval = time.Second, 50 * time.Millisecond

// Answer is Read for an fn that can be run again, as it is after a failure that a later
// snapshot may not meet. An error that fn wraps in backoff.Permanent is not tried again.
func (s *Store) Answer(ctx context.Context, fn func(*Snapshot) error) error {
	return persist(ctx, func() error { return s.Read(ctx, fn) })
}

func persist(ctx context.Context, read func() error) error {
	tries, began := 0, time.Now()
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := read()
		code := sqlState(err)
		// A replica has cancelled it, or its table has just been dropped.
		unlucky := pgerrcode.IsTransactionRollback(code) || code == pgerrcode.UndefinedTable || code == pgerrcode.UndefinedColumn
		if tries++; errors.Is(err, ErrBehind) && time.Since(began) < lagPatience || unlucky && tries == 1 {
			return struct{}{}, err
		}
		return struct{}{}, backoff.Permanent(err)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(lagInterval)))
	return explainCancelled(backoff.LastError(err))
}
