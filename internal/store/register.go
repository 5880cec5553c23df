package store

import (
	"context"
	"maps"
	"slices"

	"sluice/internal/sink"
)

// Layout is what a config asks to be stored.
type Layout struct {
	Chains map[int64]string // names by id
	Sinks  []sink.Sink      // each after its sources
	// Derivations are the entries that are made from tables, each after those that it may read.
	Derivations, Views []Derivation
	Feeds              []FeedSpec
	// Prune consents to deleting the rows outside a later start, an earlier end or a smaller keep.
	Prune bool
}

// On returns the sinks of one chain.
func (l *Layout) On(chainID int64) []sink.Sink {
	return slices.DeleteFunc(slices.Clone(l.Sinks), func(s sink.Sink) bool { return s.Spec().ChainID != chainID })
}

// Plan says what Register would do, by doing it and rolling back.
func (s *Store) Plan(ctx context.Context, layout *Layout) (*Registration, error) {
	return s.register(ctx, layout, true)
}

// Register makes the schema ready for layout, all at once or not at all. An
// edit that stored rows cannot meet is a ConflictError.
func (s *Store) Register(ctx context.Context, layout *Layout) (*Registration, error) {
	return s.register(ctx, layout, false)
}

func (s *Store) register(ctx context.Context, layout *Layout, dryRun bool) (*Registration, error) {
	var result Registration
	err := s.revise(ctx, dryRun, func(r *revision) error {
		if err := r.apply(ctx, layout); err != nil {
			return err
		}
		result = r.Registration
		return nil
	})
	return &result, err
}

func (r *revision) apply(ctx context.Context, layout *Layout) error {
	r.prune = layout.Prune
	began := map[int64]*State{}
	for id, c := range r.chains {
		holds, err := r.holds(ctx, r.tx, id)
		if err != nil {
			return err
		}
		began[id], c.after.holds, c.before.holds = c.before.Clone(), holds, holds
	}
	for _, id := range slices.Sorted(maps.Keys(layout.Chains)) {
		if err := r.addChain(ctx, id, layout.Chains[id]); err != nil {
			return err
		}
	}
	for _, s := range layout.Sinks {
		if err := r.addSink(ctx, s); err != nil {
			return err
		}
	}
	for _, d := range layout.Derivations {
		if err := r.addDerivation(ctx, d); err != nil {
			return err
		}
	}
	r.retireTheRest()
	if err := r.saveEdits(ctx, began); err != nil {
		return err
	}
	// What was caught up when the last instance stopped may be far behind by now.
	if err := r.exec(ctx, "update $schema._cursors set caught_up = false where caught_up and not "+chainIsLive); err != nil {
		return err
	}
	// A restart often follows a change of endpoint, which may have a value for a null.
	if err := r.exec(ctx, "update $schema._null_calls set due_at = now()"); err != nil {
		return err
	}
	if err := r.addViews(ctx, layout.Views); err != nil {
		return err
	}
	return r.addFeeds(ctx, layout.Feeds)
}

func (r *revision) addChain(ctx context.Context, id int64, name string) error {
	if r.chains[id] == nil {
		if err := r.exec(ctx, "insert into $schema._chains (chain_id, name) values ($1, $2)", id, name); err != nil {
			return err
		}
		if err := r.loadChain(ctx, id); err != nil {
			return err
		}
	}
	r.chains[id].after.Name = name
	return nil
}

func (r *revision) addSink(ctx context.Context, s sink.Sink) error {
	spec := s.Spec()
	wanted := Cursor{
		Name: spec.Name, Entry: spec.Entry, Kind: Fetched, Tables: spec.Tables, Sources: spec.Sources(),
		Configured: true, Definition: spec.Definition, Start: spec.Start, End: spec.End, Keep: spec.Keep,
	}
	for _, t := range spec.Tables {
		if err := r.list(t, spec.Entry); err != nil {
			return err
		}
		if spec.Keep > 0 {
			r.Changing[t.Name] = "which has `keep`, so its rows expire"
		}
	}
	widener, _ := s.(sink.Widener)
	return r.addCursor(ctx, r.chains[spec.ChainID], wanted, widener)
}

// addCursor makes a chain's cursor, and its tables, the wanted ones.
func (r *revision) addCursor(ctx context.Context, c *revisedChain, wanted Cursor, widener sink.Widener) error {
	err := r.edit(c, wanted, widener)
	for i := 0; err == nil && i < len(wanted.Tables); i++ {
		err = r.addTable(ctx, wanted.Tables[i], wanted.Entry)
	}
	c.wanted[wanted.Name] = true
	return err
}

// retireTheRest stops what has left the config. Its rows stay, but for those that
// its sources' new rows make stale: it may come back, and will not be told again.
func (r *revision) retireTheRest() {
	for _, c := range r.sortedChains() {
		for i := range c.after.Cursors {
			if cursor := &c.after.Cursors[i]; cursor.Configured && !c.wanted[cursor.Name] {
				r.note("%s on %s: stop indexing and serving it; its rows stay until `sluice drop %[1]s`", cursor.Name, c.after.Name)
				cursor.Configured, cursor.CaughtUp = false, false
			}
		}
		for _, name := range slices.Sorted(maps.Keys(c.widened)) {
			for _, cursor := range c.after.Dependents(name) {
				if !c.wanted[cursor.Name] && c.goOver(cursor, c.widenedFrom(cursor)) != nil {
					r.note("%s on %s: its sources gain rows, so it will go over those blocks again if it returns", cursor.Entry, c.after.Name)
				}
			}
		}
	}
}
