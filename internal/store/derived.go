package store

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"sluice/internal/table"
)

// A Derivation is an entry that is made from other tables. What a select comes
// to depends on those, so only the database can say.
type Derivation interface {
	// Derive examines the entry. The transaction has the schema on its search
	// path, and known has the tables and views that the layout has so far.
	Derive(ctx context.Context, tx pgx.Tx, known *Registration) (*Derived, error)
}

// Derived is what a Derivation comes to.
type Derived struct {
	Kind       Kind
	Name       string
	Tables     []*table.Table
	Select     string   // if any; kept as the view that its one table's Select will name
	Reads      []string // tables
	Definition json.RawMessage
	// Correlated says that the select looks rows up one by one, which without
	// their indexes would take time that grows with the square of a backfill.
	Correlated bool
}

// successorOf names the cursor or the table that is being built to replace another.
func successorOf(name string) string { return table.Fit("_next_" + name) }

// Current returns the cursor that is being advanced for a derived entry.
func (s *State) Current(entry string) *Cursor {
	if next := s.Cursor(successorOf(entry)); next != nil && next.Configured {
		return next
	}
	return s.Cursor(entry)
}

func (r *revision) addDerivation(ctx context.Context, derivation Derivation) error {
	d, err := derivation.Derive(ctx, r.tx, &r.Registration)
	if err != nil {
		return err
	}
	for _, t := range d.Tables {
		if err := r.list(t, d.Name); err != nil {
			return err
		}
		if d.Kind.journals() && t.Unique != nil {
			r.Changing[t.Name] = fmt.Sprintf("a %s, whose rows change", map[Kind]string{Rollup: "rollup", Handler: "handler's table"}[d.Kind])
		}
	}
	r.adoptFingerprint(d)
	cursors := r.cursorsOf(d)
	name, tables, err := r.destination(ctx, d, cursors)
	if err != nil {
		return err
	}
	for _, c := range r.sortedChains() {
		if wanted := cursors[c]; wanted != nil {
			wanted.Name, wanted.Tables = name, tables
			if err := r.addCursor(ctx, c, *wanted, nil); err != nil {
				return err
			}
			if d.Kind == Rollup { // Each start retries a rollup that has stopped, since a function of the user's may have been corrected.
				c.after.Cursor(name).Problem = ""
			}
		}
	}
	if d.Select == "" {
		return nil
	}
	if err := r.addSelect(ctx, tables[0], d.Select); err != nil || !d.Correlated {
		return err
	}
	return r.indexAtOnce(ctx, d.Reads)
}

// cursorsOf returns a cursor for each chain that has any of the tables that d reads.
func (r *revision) cursorsOf(d *Derived) map[*revisedChain]*Cursor {
	cursors := map[*revisedChain]*Cursor{}
	for _, c := range r.chains {
		wanted := &Cursor{Entry: d.Name, Kind: d.Kind, Configured: true, Definition: d.Definition, Start: -1}
		for _, source := range c.after.Cursors {
			if c.wanted[source.Name] && slices.ContainsFunc(source.Tables, func(t *table.Table) bool { return slices.Contains(d.Reads, t.Name) }) {
				wanted.Sources, wanted.End = append(wanted.Sources, source.Name), max(wanted.End, source.End)
			}
		}
		if slices.Sort(wanted.Sources); len(wanted.Sources) > 0 {
			cursors[c] = wanted
		}
	}
	return cursors
}

// destination returns the cursor and the tables that d is to fill: its own, or
// else successors, which are built beside them and then take their place.
func (r *revision) destination(ctx context.Context, d *Derived, cursors map[*revisedChain]*Cursor) (string, []*table.Table, error) {
	for _, t := range d.Tables {
		if _, err := r.claim(ctx, t.Name, d.Name); err != nil {
			return "", nil, err
		}
	}
	current, begun := r.anyCursor(d.Name), r.anyCursor(successorOf(d.Name))
	rebuild := d.Kind.journals() && current != nil && current.Kind == d.Kind && (begun != nil || !r.stillHolds(current, d, cursors))
	if begun != nil && (!rebuild || !r.stillHolds(begun, d, cursors)) {
		if err := r.dropCursors(ctx, begun.Name); err != nil {
			return "", nil, err
		}
		begun = nil
	}
	if !rebuild {
		return d.Name, r.attach(d, current, false), nil
	}
	r.note("%s: build it anew from stored rows, and swap it in once it has caught up", d.Name)
	// The old one stands still meanwhile: its sources may gain rows that it never
	// saw, its select may be what fails, and its code is gone.
	for _, c := range r.chains {
		if stored := c.after.Cursor(d.Name); stored != nil {
			stored.Configured, c.wanted[d.Name] = true, true
		}
	}
	err := r.exec(ctx, "update $schema._tables set replaced = true where name = any ($1)", current.TableNames())
	return successorOf(d.Name), r.attach(d, begun, true), err
}

// anyCursor returns a copy of the cursor with this name on some chain, or nil.
func (r *revision) anyCursor(name string) *Cursor {
	for _, c := range r.chains {
		if cursor := c.after.Cursor(name); cursor != nil {
			return new(*cursor)
		}
	}
	return nil
}

// stillHolds reports whether the rows of a cursor are, on every chain, those that d would give.
func (r *revision) stillHolds(cursor *Cursor, d *Derived, cursors map[*revisedChain]*Cursor) bool {
	for _, c := range r.chains {
		stored, wanted := c.after.Cursor(cursor.Name), cursors[c]
		if stored != nil && wanted != nil && (!sameJSON(stored.Definition, d.Definition) ||
			!slices.Equal(stored.Sources, wanted.Sources) || c.widenedFrom(stored) <= stored.Last) {
			return false
		}
	}
	return slices.EqualFunc(cursor.Tables, d.Tables, func(stored, wanted *table.Table) bool {
		return (stored.Name == wanted.Name || stored.Replaces == wanted.Name) && sameShape(stored, wanted)
	})
}

// attach returns d's tables as they are to be stored, with the names of the view
// and the journal that go with each. Those keep their names when a successor is
// swapped in, so no two tables may ever share them.
func (r *revision) attach(d *Derived, stored *Cursor, successors bool) []*table.Table {
	var steps int64
	for _, c := range r.chains {
		steps += c.before.Step
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%t %d %s", successors, steps, d.Definition))
	tables := make([]*table.Table, len(d.Tables))
	for i, wanted := range d.Tables {
		t := *wanted
		if d.Select != "" {
			t.Select = table.Fit(fmt.Sprintf("_select_%s_%x", t.Name, digest[:3]))
		}
		if d.Kind.journals() && t.Unique != nil {
			t.Journal = table.Fit(fmt.Sprintf("_journal_%s_%x", t.Name, digest[:3]))
		}
		if stored != nil && stored.Kind == d.Kind && i < len(stored.Tables) {
			t.Select, t.Journal = stored.Tables[i].Select, stored.Tables[i].Journal
		}
		if successors {
			t.Name, t.Replaces = successorOf(t.Name), t.Name
		}
		tables[i] = &t
	}
	return tables
}

func (r *revision) addSelect(ctx context.Context, t *table.Table, query string) error {
	found, err := r.record(ctx, t.Select)
	if err != nil || found.exists {
		return err
	}
	return r.ddl(ctx, fmt.Sprintf("create view %s as %s", r.Qualified(t.Select), query))
}

// indexAtOnce builds the indexes of those tables that are still empty.
func (r *revision) indexAtOnce(ctx context.Context, names []string) error {
	for _, name := range names {
		var empty bool
		if err := r.tx.QueryRow(ctx, "select pg_relation_size($1::text::regclass) = 0", r.Qualified(name)).Scan(&empty); err != nil {
			return err
		}
		if !empty {
			continue
		}
		for _, index := range indexesOf(r.Table(name)) {
			if err := r.ddl(ctx, "create index if not exists "+r.indexOn(r.Table(name), index)); err != nil {
				return err
			}
		}
	}
	return nil
}
