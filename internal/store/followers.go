package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"uuid"

	"sluice/internal/chain"
	"sluice/internal/spelling"
)

// FeedSpec is a feed that a config asks for.
type FeedSpec struct {
	Name, Table string
	Finalized   bool
	// Errorf returns an error at the place in the config that names Table.
	Errorf func(format string, args ...any) error
}

// addFeeds makes the configured feeds the wanted ones.
func (r *revision) addFeeds(ctx context.Context, specs []FeedSpec) error {
	before, err := r.names(ctx, "select name from $schema._feeds where configured order by name")
	if err != nil {
		return err
	}
	names := []string{}
	for _, spec := range specs {
		if names = append(names, spec.Name); !slices.Contains(before, spec.Name) {
			r.note("feed %s: send %s", spec.Name, spec.Table)
			// A writer may be about to expire rows by what it read before this feed was there.
			err = r.exec(ctx, "update $schema._chains set step = step + 1")
		}
		if err := errors.Join(err, r.addFeed(ctx, spec)); err != nil {
			return err
		}
	}
	for _, name := range before {
		if !slices.Contains(names, name) {
			r.note("feed %s: stop sending it; its position stays until `sluice drop %[1]s`", name)
		}
	}
	return r.exec(ctx, "update $schema._feeds set configured = false, problem = '' where configured and name <> all ($1)", names)
}

func (r *revision) addFeed(ctx context.Context, spec FeedSpec) error {
	if r.Table(spec.Table) == nil {
		tables := slices.Sorted(maps.Keys(r.owners))
		if nearest := spelling.Nearest(spec.Table, tables); nearest != "" {
			return spec.Errorf("feed %s names no table of this config; did you mean %q", spec.Name, nearest)
		}
		return spec.Errorf("feed %s names no table of this config; the choices are %q", spec.Name, tables)
	}
	for _, c := range r.chains {
		if slices.ContainsFunc(c.after.Cursors, func(c Cursor) bool { return c.Entry == spec.Name || c.Name == spec.Name }) {
			return spec.Errorf("feed %s has the name of a stored entry or table, so `sluice drop` could not tell them apart; rename it", spec.Name)
		}
	}
	why, err := r.unfit(ctx, r.tx, spec.Table, spec.Finalized)
	switch {
	case errors.Is(err, ErrNoTable): // It awaits a swap, and is examined when it is read.
	case err != nil:
		return err
	case why != "":
		return spec.Errorf("feed %s cannot send %s: %s", spec.Name, spec.Table, why)
	}
	const put = `
		insert into $schema._feeds (name, table_name, finalized, configured) values ($1, $2, $3, true)
		on conflict (name) do update set finalized = $3, configured = true returning table_name`
	stored, err := r.names(ctx, put, spec.Name, spec.Table, spec.Finalized)
	if err == nil && stored[0] != spec.Table {
		return &ConflictError{Drop: spec.Name, Message: "feed " + spec.Name + " has a position in " + stored[0] +
			"; undo the edit, or run `sluice drop " + spec.Name + "` to send " + spec.Table + " from its start"}
	} else if err != nil {
		return err
	}
	if err := r.checkKeyColumns(ctx, spec); err != nil {
		return err
	}
	return r.noteRescans(ctx, spec)
}

// checkKeyColumns refuses an edit after which a finalized feed could not recognise the rows
// that it has sent, and notes one that changes their idempotency keys.
func (r *revision) checkKeyColumns(ctx context.Context, spec FeedSpec) error {
	if !spec.Finalized {
		return nil
	}
	const query = `
		select unnest(key_columns) from (
			select key_columns from $schema._feed_deliveries where feed = $1 order by chain_id desc, first_block desc, version desc limit 1) newest`
	columns, err := r.names(ctx, query, spec.Name)
	for _, name := range columns {
		if _, ok := r.Table(spec.Table).Column(name); !ok {
			return &ConflictError{Drop: spec.Name, Message: DescribeMissingKeyColumns(spec.Name, spec.Table, columns)}
		}
	}
	if current := ListKeyColumns(r.Table(spec.Table)); len(columns) > 0 && !slices.Equal(columns, current) {
		r.note("feed %s: make idempotency keys from %s, not %s; after `sluice drop %[1]s` or a restore, rows that it has sent would come again under new keys",
			spec.Name, strings.Join(current, ", "), strings.Join(columns, ", "))
	}
	return err
}

// DescribeMissingKeyColumns words the error for a table that has lost one of a feed's keyColumns.
func DescribeMissingKeyColumns(feed, table string, keyColumns []string) string {
	return fmt.Sprintf("feed %s has sent rows whose idempotency keys are made from the columns %s, and %s no longer has them all; "+
		"select them again, or run `sluice drop %[1]s` to send every row again under a new key", feed, strings.Join(keyColumns, ", "), table)
}

// noteRescans says what a feed will send of the blocks that it has already passed.
func (r *revision) noteRescans(ctx context.Context, spec FeedSpec) error {
	source, err := r.source(ctx, r.tx, spec.Table)
	if errors.Is(err, ErrNoTable) { // a new view that awaits a swap
		return nil
	} else if err != nil {
		return err
	}
	feeds, err := r.feeds(ctx, r.tx, "name = $1", spec.Name)
	if err != nil {
		return err
	}
	const awaitsSwap = `
		with ` + sourceParts + ` select bool_or(replaced or name = $1 and coalesce(description -> 'view' <> $2, false)) from parts`
	var willBeRecreated bool
	if err := r.tx.QueryRow(ctx, r.sql(awaitsSwap), spec.Table, r.Table(spec.Table).View).Scan(&willBeRecreated); err != nil {
		return err
	}
	f := &feeds[0]
	if willBeRecreated {
		f.Position.Made = uuid.Nil()
	}
	for _, c := range r.sortedChains() {
		extent, isOnChain := source.Extents[c.after.ChainID]
		if !isOnChain || !f.begun(c.after.ChainID) {
			continue
		}
		m, replaced, err := r.findPending(ctx, r.tx, f, source, c.after.ChainID)
		if err != nil {
			return err
		}
		blocks := chain.Span{First: max(min(replaced.Edit, replaced.Repair), extent.Start()), Last: m.Reach() - 1}
		switch {
		case blocks.Empty():
		case !f.Finalized:
			r.note("feed %s on %s: compare %s with what it has sent; from the first that differs, send an unwind and every row again", f.Name, c.after.Name, blocks)
		case blocks.First < m.UnrecordedBefore:
			r.note("feed %s on %s: send the rows of %s again with the ids that they had, and no unwind; "+
				"to send only the new rows, run the unedited config once first", f.Name, c.after.Name, blocks)
		default:
			r.note("feed %s on %s: send the rows of %s that it has not sent yet, out of order and with no unwind", f.Name, c.after.Name, blocks)
		}
	}
	return nil
}

// dropFeed forgets the feed with a name, and reports whether there was one.
func (r *revision) dropFeed(ctx context.Context, name string) (found bool, err error) {
	running, err := r.names(ctx, "select name from $schema._leases l where name = $1 and not "+leaseLapsed, FeedLease(name))
	if err != nil {
		return false, err
	} else if len(running) > 0 {
		return false, conflict("feed %s is being sent; stop `sluice run`, or restart it without that feed, then drop it", name)
	}
	gone, err := r.names(ctx, "delete from $schema._feeds where name = $1 returning name", name)
	return len(gone) > 0, err
}

// rewritten finds, for each table, the block from which the edits have changed its
// rows, and sees to an unwind wherever a follower may have passed that.
func (r *revision) rewritten(ctx context.Context, c *revisedChain, began *State) (map[string]int64, error) {
	// A view goes on without a table that has ended, or was not on the chain.
	viewed, err := r.names(ctx, "select jsonb_array_elements_text(description -> 'view' -> 'reads') from $schema._tables where jsonb_typeof(description -> 'view' -> 'reads') = 'array'")
	tables := map[string]int64{}
	for i := range c.after.Cursors {
		now := &c.after.Cursors[i]
		old := began.Cursor(now.Name)
		resumes := old == nil || !old.Configured && now.Configured || old.Indexed() >= old.End && now.End > old.End
		for _, name := range now.TableNames() {
			if old != nil && now.Indexed() < old.Indexed() || resumes && slices.Contains(viewed, name) {
				tables[name] = now.Indexed() + 1
				if resumes || now.Kind == Fetched && now.End < old.End {
					c.unwind(tables[name])
				}
			}
		}
	}
	return tables, err
}

// rescanPrunedViews makes the finalized feeds of views whose tables lose rows rescan, as if
// those views were recreated. Otherwise a later repair would take the missing rows for false ones.
func (r *revision) rescanPrunedViews(ctx context.Context, began map[int64]*State) error {
	var prunedTables []string
	for id, state := range began {
		for _, old := range state.Cursors {
			now := r.chains[id].after.Cursor(old.Name)
			if old.Kind == Fetched && !old.Empty() && now != nil && !now.Contains(old.First) {
				prunedTables = append(prunedTables, old.TableNames()...)
			}
		}
	}
	const update = `
		update $schema._feeds set position = position - 'made', version = version + 1
		where finalized and table_name in (select name from $schema._tables where description -> 'view' -> 'reads' ?| $1)`
	return r.exec(ctx, update, prunedTables)
}

// saveEdits is save that also records which tables its unwinds are about, so that
// an edit to one entry does not have the followers of another start over.
func (r *revision) saveEdits(ctx context.Context, began map[int64]*State) (err error) {
	touched := map[int64]map[string]int64{}
	for id, state := range began {
		if touched[id], err = r.rewritten(ctx, r.chains[id], state); err != nil {
			return err
		}
	}
	if err = r.rescanPrunedViews(ctx, began); err == nil {
		err = r.save(ctx)
	}
	for id, state := range began {
		if err == nil && r.chains[id].after.Epoch > state.Epoch {
			err = r.exec(ctx, "update $schema._unwinds set tables = $3 where chain_id = $1 and epoch > $2", id, state.Epoch, touched[id])
		}
	}
	return err
}
