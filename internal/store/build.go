package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"sluice/internal/table"
)

// A table below this size is indexed in less time than a writer would notice.
const smallTableBytes = 2 << 20

// ErrNotYet means that a build must wait for another table to catch up.
var ErrNotYet = errors.New("waiting for another table")

// Unbuilt is a table whose indexes and foreign keys are not all there.
type Unbuilt struct {
	Table    *table.Table
	CaughtUp bool // on every chain; until then, indexes would only slow the load
}

// Unbuilt lists the configured tables that are not built. A rollup that has stopped
// is served, so it counts as caught up; its successor does not replace it.
func (s *Store) Unbuilt(ctx context.Context) ([]Unbuilt, error) {
	const query = `
		select t.description, bool_and(c.caught_up or stopped)
		from $schema._tables t join $schema._cursors c on t.name = any (c.tables),
		     lateral (select c.kind = 'rollup' and c.progress ? 'problem') problem (stopped)
		where c.configured and not t.built and not t.replaced
		group by t.name having not (t.description ? 'replaces' and bool_or(stopped)) order by t.name`
	rows, _ := s.pool.Query(ctx, s.sql(query))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Unbuilt])
}

// Build makes t's indexes and foreign keys those of its description, mending any
// that a crash cut short. If live, the table is being written to, and a build
// that would hold up the writer is done the slower, concurrent way.
func (s *Store) Build(ctx context.Context, t *table.Table, live bool) error {
	if t.Replaces != "" { // It gets its indexes under its final name.
		return s.swapIn(ctx)
	}
	const inspect = `
		select pg_relation_size($1::text::regclass),
		       exists (select from pg_stat_progress_create_index
		               where relid = $1::text::regclass and datname = current_database())`
	var size int64
	var busy bool
	if err := s.pool.QueryRow(ctx, inspect, s.Qualified(t.Name)).Scan(&size, &busy); err != nil {
		return err
	}
	if busy { // A killed process's build goes on in the server, and may yet succeed.
		return errors.New("an earlier build of one of its indexes is still running")
	}
	if err := s.buildIndexes(ctx, t, live && size > smallTableBytes); err != nil {
		return err
	}
	if err := s.buildForeignKeys(ctx, t); err != nil {
		return err
	}
	if _, err := s.pool.Exec(ctx, "analyze "+s.Qualified(t.Name)); err != nil {
		return err
	}
	_, err := s.pool.Exec(ctx, s.sql("update $schema._tables set built = true where name = $1 and description = $2"), t.Name, t)
	return err
}

func (s *Store) buildIndexes(ctx context.Context, t *table.Table, concurrently bool) error {
	const query = `
		select c.relname, i.indisvalid from pg_index i join pg_class c on c.oid = i.indexrelid
		where i.indrelid = $1::text::regclass and c.relname ~ $2`
	valid, err := s.validity(ctx, query, t)
	if err != nil {
		return err
	}
	drop := func(name string) error {
		_, err := s.pool.Exec(ctx, "drop index concurrently if exists "+s.Qualified(name))
		return err
	}
	for _, index := range indexesOf(t) {
		isValid, exists := valid[index.name]
		delete(valid, index.name)
		if isValid {
			continue
		}
		if exists {
			if err := drop(index.name); err != nil {
				return err
			}
		}
		what := s.indexOn(t, index)
		if concurrently {
			_, err = s.pool.Exec(ctx, "create index concurrently "+what)
		} else {
			err = s.execBriefly(ctx, "create index "+what)
		}
		if err != nil {
			return fmt.Errorf("create index %s: %w", index.name, err)
		}
	}
	for unwanted := range valid {
		if err := drop(unwanted); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) buildForeignKeys(ctx context.Context, t *table.Table) error {
	const query = `
		select conname, convalidated from pg_constraint
		where conrelid = $1::text::regclass and contype = 'f' and conname ~ $2`
	valid, err := s.validity(ctx, query, t)
	if err != nil {
		return err
	}
	alter := "alter table " + s.Qualified(t.Name)
	for _, key := range s.foreignKeysOf(t) {
		isValid, exists := valid[key.name]
		if !exists {
			// Adding it unchecked takes an instant, and checking it then blocks no one.
			err = s.execBriefly(ctx, fmt.Sprintf("%s add constraint %s %s not valid", alter, Quote(key.name), key.definition))
		}
		if !isValid && err == nil {
			_, err = s.pool.Exec(ctx, alter+" validate constraint "+Quote(key.name))
		}
		if err != nil {
			return fmt.Errorf("add foreign key %s: %w", key.name, err)
		}
	}
	return nil
}

// validity maps the names of t's deferred objects of one kind to whether each is usable.
func (s *Store) validity(ctx context.Context, query string, t *table.Table) (map[string]bool, error) {
	valid := map[string]bool{}
	var name string
	var ok bool
	rows, _ := s.pool.Query(ctx, query, s.Qualified(t.Name), deferredNamePattern)
	_, err := pgx.ForEachRow(rows, []any{&name, &ok}, func() error {
		valid[name] = ok
		return nil
	})
	return valid, err
}

// execBriefly runs DDL that gives up rather than have writers queue behind its
// wait for a lock. The timeout is below deadlock_timeout, so the writer never loses.
func (s *Store) execBriefly(ctx context.Context, ddl string) error {
	_, err := s.pool.Exec(ctx, "set local lock_timeout = '200ms'; "+ddl)
	return err
}

// Vacuum lets the room of a cursor's deleted rows be used again. It takes no
// lock that a writer or a reader would wait for.
func (s *Store) Vacuum(ctx context.Context, c *Cursor) error {
	return s.maintain(ctx, "vacuum (skip_locked, truncate false)", c)
}

// Analyze renews the statistics of a cursor's tables.
func (s *Store) Analyze(ctx context.Context, c *Cursor) error { return s.maintain(ctx, "analyze", c) }

func (s *Store) maintain(ctx context.Context, command string, c *Cursor) error {
	var names []string
	for _, name := range c.TableNames() {
		names = append(names, s.Qualified(name))
	}
	_, err := s.pool.Exec(ctx, command+" "+strings.Join(names, ", "))
	return err
}
