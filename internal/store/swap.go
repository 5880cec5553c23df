package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sluice/internal/table"
)

// swapIn puts the successors of changed rollups and handlers in their places, all at once,
// if they have all caught up. Views that waited for that are made then too.
func (s *Store) swapIn(ctx context.Context) error {
	// A revision holds up every writer, so it is not for finding out that it must wait.
	const behind = `
		select exists (select from $schema._tables t join $schema._cursors c on t.name = any (c.tables)
		               where t.description ? 'replaces' and c.configured and not c.caught_up
		                 and not (c.kind = 'rollup' and c.progress ? 'problem'))`
	var wait bool
	if err := s.pool.QueryRow(ctx, s.sql(behind)).Scan(&wait); err != nil || wait {
		return cmp.Or(err, ErrNotYet)
	}
	equalReplays, err := s.findEqualReplays(ctx)
	if err != nil {
		return err
	}
	return s.revise(ctx, false, func(r *revision) error {
		for _, c := range r.chains {
			// A rollup that has stopped is swapped in as it is, so that it blocks no other.
			if slices.ContainsFunc(c.after.Cursors, func(c Cursor) bool { return c.succeeds() && !c.CaughtUp && (c.Kind != Rollup || c.Problem == "") }) {
				return ErrNotYet
			}
		}
		// Readers that have the old table would have everyone queue behind us.
		if err := r.exec(ctx, "set local lock_timeout = '200ms'"); err != nil {
			return err
		}
		var views []*table.Table
		if err := r.tx.QueryRow(ctx, r.sql("select waiting_views from $schema._meta")).Scan(&views); err != nil {
			return err
		}
		if err := r.finishReplays(ctx, equalReplays); err != nil {
			return err
		}
		if _, err := r.swap(ctx); err != nil {
			return err
		}
		for _, view := range views {
			if err := r.addView(ctx, view); err != nil {
				return err
			}
		}
		return r.dropOtherViews(ctx, views)
	})
}

// swap reports whether there was any successor, apart from the replays that finishReplays handles.
func (r *revision) swap(ctx context.Context) (swapped bool, err error) {
	for _, c := range r.sortedChains() {
		for _, cursor := range slices.Clone(c.after.Cursors) {
			if cursor.succeeds() && !isCodeReplay(c.after, &cursor) {
				if err := r.succeed(ctx, cursor); err != nil {
					return false, err
				}
				swapped = true
			}
		}
	}
	return swapped, r.save(ctx)
}

func (c Cursor) succeeds() bool { return c.Configured && c.Name == successorOf(c.Entry) }

// succeed gives a successor, on every chain, the names of what it replaces.
func (r *revision) succeed(ctx context.Context, next Cursor) error {
	detached, err := r.detachDependents(ctx, next.Entry)
	if err != nil {
		return err
	}
	if err := r.dropCursors(ctx, next.Entry); err != nil {
		return err
	}
	// A cursor's own copy of a description is as old as the revision.
	const describe = "select description from $schema._tables where name = $1"
	var tables []*table.Table
	for _, name := range next.TableNames() {
		var t *table.Table
		if err := r.tx.QueryRow(ctx, r.sql(describe), name).Scan(&t); err != nil {
			return err
		}
		t.Name, t.Replaces, tables = t.Replaces, "", append(tables, t)
		rename := fmt.Sprintf("alter table %s rename to %s", r.Qualified(name), Quote(t.Name))
		if err := r.ddl(ctx, append([]string{rename}, r.grants[t.Name]...)...); err != nil {
			return err
		}
		if err := r.exec(ctx, "update $schema._tables set name = $2, description = $3 where name = $1", name, t.Name, t); err != nil {
			return err
		}
	}
	for _, c := range r.chains {
		if cursor := c.after.Cursor(next.Name); cursor != nil {
			cursor.Name, cursor.Tables = next.Entry, tables
		}
	}
	if err := r.reattachDependents(ctx, next.Entry, detached); err != nil {
		return err
	}
	return r.exec(ctx, "update $schema._undecoded set table_name = $2 where table_name = $1", next.Name, next.Entry)
}

// A detachedCursor is a rollup or calls that reads a handler's list, while that list is replaced.
type detachedCursor struct {
	chain   *revisedChain
	name    string
	sources []string
	query   string // of its select view
}

// detachDependents empties all that is derived from a cursor, and lets it be dropped without them.
func (r *revision) detachDependents(ctx context.Context, name string) (detached []detachedCursor, err error) {
	for _, c := range r.sortedChains() {
		dependents := c.after.Dependents(name)
		unwind := Unwind{Reason: "edit"}
		for _, cursor := range dependents {
			cursor.Rewind(-1, &c.writes)
			cursor.CaughtUp = false
			unwind.Concern(0, cursor.TableNames()...)
			if !slices.Contains(cursor.Sources, name) {
				continue
			}
			view, entry := r.Qualified(cursor.Tables[0].Select), detachedCursor{chain: c, name: cursor.Name, sources: cursor.Sources}
			if err := r.tx.QueryRow(ctx, "select pg_get_viewdef($1::text::regclass)", view).Scan(&entry.query); err != nil {
				return nil, err
			}
			if err := r.ddl(ctx, "drop view "+view); err != nil {
				return nil, err
			}
			cursor.Sources = nil
			detached = append(detached, entry)
		}
		if len(dependents) > 0 {
			c.writes.Unwinds = append(c.writes.Unwinds, unwind)
		}
	}
	return detached, r.save(ctx) // The writes point at cursors, which a drop moves.
}

func (r *revision) reattachDependents(ctx context.Context, name string, detached []detachedCursor) error {
	for _, entry := range detached {
		cursor := entry.chain.after.Cursor(entry.name)
		cursor.Sources = entry.sources
		if err := r.addSelect(ctx, cursor.Tables[0], entry.query); err != nil {
			return needsDrop(cursor.Entry, "the select of %s does not fit the new tables of %s (%v); undo the change", cursor.Entry, name, err)
		}
	}
	return nil
}
