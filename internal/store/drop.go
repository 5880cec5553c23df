package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"sluice/internal/chain"
)

// Drop removes what a config entry has stored, or one of its events if name is
// that event's table, and all that is made from it. It returns the tables' names.
// A feed has stored only its position. With dryRun it removes nothing.
func (s *Store) Drop(ctx context.Context, name string, dryRun bool) (tables []string, err error) {
	err = s.revise(ctx, dryRun, func(r *revision) error {
		before, err := r.names(ctx, "select name from $schema._tables where not description ? 'replaces' order by name")
		var isFeed bool
		if err == nil {
			isFeed, err = r.dropFeed(ctx, name)
		}
		if err == nil && !isFeed {
			err = r.dropEntry(ctx, name)
		}
		if err != nil {
			return err
		}
		after, err := r.names(ctx, "select name from $schema._tables")
		tables = slices.DeleteFunc(before, func(name string) bool { return slices.Contains(after, name) })
		if isFeed {
			tables = []string{"the position of feed " + name}
		}
		return err
	})
	return tables, err
}

func (r *revision) dropEntry(ctx context.Context, name string) error {
	var doomed, entries []string
	for _, c := range r.sortedChains() {
		for _, cursor := range c.after.Cursors {
			entries = append(entries, cursor.Entry)
			if cursor.Entry == name || cursor.Name == name {
				doomed = append(doomed, cursor.Name)
			}
		}
	}
	if doomed == nil {
		slices.Sort(entries)
		return conflict("nothing is stored under the name %q; the stored entries are: %s (a view goes when it leaves the config)", name, strings.Join(slices.Compact(entries), ", "))
	}
	running, err := r.names(ctx, "select name from $schema._cursors where configured and name = any ($1) and "+chainIsLive, doomed)
	if err != nil {
		return err
	}
	if len(running) > 0 {
		return conflict("%s is being indexed; stop `sluice run`, or restart it without that entry, then drop it", name)
	}
	for _, cursor := range doomed {
		if err := r.dropCursors(ctx, cursor); err != nil {
			return err
		}
	}
	for _, c := range r.chains {
		if len(c.after.Cursors) == 0 { // With no rows left, any branch will do.
			c.after.Checkpoints, c.after.Head, c.after.Finalized, c.after.Problem = nil, -1, -1, ""
		}
	}
	return r.save(ctx)
}

// dropCursors removes the cursors with a name from every chain, with their
// tables, after those that are made from them.
func (r *revision) dropCursors(ctx context.Context, name string) error {
	var gone []*Cursor
	for _, c := range r.sortedChains() {
		for len(c.after.Dependents(name)) > 0 {
			if err := r.dropCursors(ctx, c.after.Dependents(name)[0].Name); err != nil {
				return err
			}
		}
		if cursor := c.after.Cursor(name); cursor != nil {
			gone = append(gone, new(*cursor))
			c.after.Cursors = slices.DeleteFunc(c.after.Cursors, func(c Cursor) bool { return c.Name == name })
			c.writes.Deletes = append(c.writes.Deletes, Delete{&Cursor{Name: name}, chain.Span{Last: chain.Forever}})
		}
	}
	for _, cursor := range gone {
		for _, t := range slices.Backward(cursor.Tables) {
			if err := r.dropRelation(ctx, t.Name); err != nil {
				return err
			}
		}
	}
	return r.save(ctx)
}

func explainDependents(name string, err error) error {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == pgerrcode.DependentObjectsStillExist {
		return conflict("%s has to go or be made anew, but %s; remove that first", name, strings.ReplaceAll(pgErr.Detail, "\n", ", "))
	}
	return fmt.Errorf("drop %s: %w", name, err)
}
