package extension

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5"

	"sluice/internal/store"
)

// Database is the configured database. Its transactions have sluice's schema on the search path.
type Database struct {
	Log *slog.Logger // for a command's progress

	store  *store.Store
	schema string // quoted
}

// NewDatabase wraps the store of a schema.
func NewDatabase(db *store.Store, schema string) *Database {
	return &Database{store: db, schema: store.Quote(schema)}
}

// Transact runs fn in a read-committed transaction, and commits unless it fails.
func (d *Database) Transact(ctx context.Context, fn func(pgx.Tx) error) error {
	return d.store.Transact(ctx, pgx.ReadCommitted, fn)
}

// Install runs the SQL that extensions have added.
func Install(ctx context.Context, d *Database, all []*Additions) error {
	for _, added := range all {
		for _, statements := range added.SQL {
			if err := d.Transact(ctx, func(tx pgx.Tx) error { return install(ctx, tx, d.schema, statements) }); err != nil {
				return fmt.Errorf("make the tables of %s: %w", added.Key, err)
			}
		}
	}
	return nil
}

// InstallIn runs the extension's SQL in tx, which has the schema on its search path.
func (a *Additions) InstallIn(ctx context.Context, tx pgx.Tx, schema string) error {
	for _, statements := range a.SQL {
		if err := install(ctx, tx, store.Quote(schema), statements); err != nil {
			return fmt.Errorf("create the tables of %s: %w", a.Key, err)
		}
	}
	return nil
}

func install(ctx context.Context, tx pgx.Tx, quotedSchema, statements string) error {
	// "if not exists" does not see what another instance is making.
	if _, err := tx.Exec(ctx, "select pg_advisory_xact_lock(hashtextextended('sluice extensions ' || $1, 0))", quotedSchema); err != nil {
		return err
	}
	var exists bool
	if err := tx.QueryRow(ctx, "select to_regnamespace($1) is not null", quotedSchema).Scan(&exists); err != nil {
		return err
	}
	if !exists { // A command may come before the first run.
		statements = "create schema if not exists " + quotedSchema + ";" + statements
	}
	_, err := tx.Exec(ctx, statements)
	return err
}
