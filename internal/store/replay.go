package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"sluice/internal/convert"
	"sluice/internal/table"
)

// splitFingerprint separates a handler's definition into its declarations and its code fingerprint, which may be nil.
func splitFingerprint(definition json.RawMessage) (declarations map[string]json.RawMessage, fingerprint json.RawMessage) {
	_ = json.Unmarshal(definition, &declarations) // Every definition is an object.
	fingerprint = declarations["code"]
	delete(declarations, "code")
	return declarations, fingerprint
}

// adoptFingerprint gives a handler's stored cursors the definition of d, with no replay,
// if the only difference is that one of the two has no fingerprint.
func (r *revision) adoptFingerprint(d *Derived) {
	declarations, fingerprint := splitFingerprint(d.Definition)
	for _, c := range r.chains {
		if cursor := c.after.Current(d.Name); cursor != nil && cursor.Kind == Handler {
			storedDeclarations, storedFingerprint := splitFingerprint(cursor.Definition)
			if (fingerprint == nil) != (storedFingerprint == nil) && sameJSON(declarations, storedDeclarations) {
				cursor.Definition = d.Definition
			}
		}
	}
}

// isCodeReplay reports whether a cursor is the successor of a handler with the same version and declarations.
func isCodeReplay(state *State, successor *Cursor) bool {
	if successor.Kind != Handler || !successor.succeeds() {
		return false
	}
	old := state.Cursor(successor.Entry)
	oldDeclarations, _ := splitFingerprint(old.Definition)
	newDeclarations, _ := splitFingerprint(successor.Definition)
	return sameJSON(oldDeclarations, newDeclarations) && slices.EqualFunc(old.Tables, successor.Tables, func(oldTable, newTable *table.Table) bool {
		renamed := *newTable
		renamed.Name, renamed.Replaces, renamed.Journal = newTable.Replaces, "", oldTable.Journal
		return sameJSON(oldTable, &renamed)
	})
}

// An equalReplay is a code replay that has reproduced a handler's rows through lastBlock.
type equalReplay struct {
	entry      string
	definition string
	lastBlock  int64
}

func newEqualReplay(state *State, successor *Cursor) equalReplay {
	return equalReplay{successor.Entry, string(successor.Definition), state.Cursor(successor.Entry).Last}
}

// findEqualReplays scans whole tables, so it runs before the revision that blocks every writer.
func (s *Store) findEqualReplays(ctx context.Context) (replays []equalReplay, err error) {
	err = s.Scratch(ctx, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, s.sql("select distinct chain_id from $schema._cursors where kind = 'handler' and name <> entry"))
		chainIDs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
		if err != nil {
			return err
		}
		for _, chainID := range chainIDs {
			state, err := s.load(ctx, tx, chainID)
			if err != nil {
				return err
			}
			for _, successor := range state.Cursors {
				if !isCodeReplay(state, &successor) {
					continue
				}
				replay := newEqualReplay(state, &successor)
				isEqual, err := s.hasEqualRows(ctx, tx, &successor, replay.lastBlock)
				if err != nil {
					return err
				}
				if isEqual {
					replays = append(replays, replay)
				}
			}
		}
		return nil
	})
	return replays, err
}

// hasEqualRows compares a successor's rows through lastBlock with those that it replaces.
func (s *Store) hasEqualRows(ctx context.Context, tx pgx.Tx, successor *Cursor, lastBlock int64) (bool, error) {
	for _, t := range successor.Tables {
		selectRows := func(name string) string {
			return fmt.Sprintf("select %s from %s where block_number <= %d", Quote(t.ColumnNames()...), s.Qualified(name), lastBlock)
		}
		query := "select not exists (%[1]s except %[2]s)"
		if t.Unique == nil { // In an updated table, later blocks have replaced some of the old rows.
			query += " and not exists (%[2]s except %[1]s)"
		}
		var isEqual bool
		if err := tx.QueryRow(ctx, fmt.Sprintf(query, selectRows(t.Name), selectRows(t.Replaces))).Scan(&isEqual); err != nil || !isEqual {
			return false, err
		}
	}
	return true, nil
}

// finishReplays ends every code replay. One among equalReplays keeps the old tables, and with
// them their indexes, the user's own views, and the positions of pages and streams.
func (r *revision) finishReplays(ctx context.Context, equalReplays []equalReplay) error {
	for _, c := range r.sortedChains() {
		for _, successor := range slices.Clone(c.after.Cursors) {
			var err error
			switch {
			case !isCodeReplay(c.after, &successor):
			case slices.Contains(equalReplays, newEqualReplay(c.after, &successor)):
				err = r.mergeReplay(ctx, c, successor)
			default:
				err = r.succeed(ctx, successor)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// mergeReplay applies to the old tables what a successor has done past their last block, and drops it.
func (r *revision) mergeReplay(ctx context.Context, c *revisedChain, successor Cursor) error {
	old := c.after.Cursor(successor.Entry)
	if successor.Last < old.Last {
		return ErrNotYet
	}
	for i, t := range successor.Tables {
		if err := r.ddl(ctx, r.buildMerge(old.Tables[i], t, old.Last)...); err != nil {
			return fmt.Errorf("merge the replay of %s: %w", successor.Entry, err)
		}
	}
	// Dropping a cursor deletes the undecoded logs under its name, so the two exchange theirs first.
	const exchange = "update $schema._undecoded set table_name = case table_name when $1 then $2 else $1 end where table_name in ($1, $2)"
	if err := r.exec(ctx, exchange, old.Name, successor.Name); err != nil {
		return err
	}
	if err := r.exec(ctx, "update $schema._tables set replaced = false where name = any ($1)", old.TableNames()); err != nil {
		return err
	}
	old.Definition, old.Progress, old.CaughtUp = successor.Definition, successor.Progress, successor.CaughtUp
	return r.dropCursors(ctx, successor.Name)
}

// buildMerge returns the statements that make target, whose last block is lastBlock, equal to source.
func (s *Store) buildMerge(target, source *table.Table, lastBlock int64) []string {
	targetName, sourceName, columns := s.Qualified(target.Name), s.Qualified(source.Name), Quote(target.ColumnNames()...)
	insert := fmt.Sprintf("insert into %s (%s) select %[2]s from %s s where ", targetName, columns, sourceName)
	if target.Unique == nil {
		return []string{insert + fmt.Sprint("block_number > ", lastBlock)}
	}
	qualify := func(alias string, names []string) string {
		return strings.Join(convert.Each(names, func(name string) string { return alias + "." + Quote(name) }), ", ")
	}
	isSameRow := fmt.Sprintf("(%s) = (%s) and (%s) is not distinct from (%s)",
		qualify("t", target.Unique), qualify("s", target.Unique), qualify("t", target.ColumnNames()), qualify("s", target.ColumnNames()))
	return []string{
		fmt.Sprintf("delete from %s t where not exists (select from %s s where %s)", targetName, sourceName, isSameRow),
		insert + fmt.Sprintf("not exists (select from %s t where %s)", targetName, isSameRow),
		"delete from " + s.Qualified(target.Journal),
		fmt.Sprintf("insert into %s table %s", s.Qualified(target.Journal), s.Qualified(source.Journal)),
	}
}
