package store

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"sluice/internal/table"
)

// addViews makes the views as they will be once every successor is swapped in.
// While there is one, that is only a trial, and the views wait for the swap.
func (r *revision) addViews(ctx context.Context, derivations []Derivation) error {
	var views []*table.Table
	err := pgx.BeginFunc(ctx, r.tx, func(pgx.Tx) error {
		swapped, err := r.swap(ctx)
		if err != nil {
			return err
		}
		for _, derivation := range derivations {
			d, err := derivation.Derive(ctx, r.tx, &r.Registration)
			if err != nil {
				return err
			}
			if err := r.addView(ctx, d.Tables[0]); err != nil {
				return err
			}
			views = append(views, d.Tables[0])
		}
		if err := r.dropOtherViews(ctx, views); err != nil || !swapped {
			return err
		}
		return errDryRun
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return err
	}
	return r.exec(ctx, "update $schema._meta set waiting_views = $1 where waiting_views is distinct from $1", append([]*table.Table{}, views...))
}

func (r *revision) addView(ctx context.Context, view *table.Table) error {
	if err := r.list(view, view.Name); err != nil {
		return err
	}
	stored, err := r.claim(ctx, view.Name, view.Name)
	switch {
	case err != nil || sameJSON(stored, view):
		return err
	case stored != nil && stored.View == nil:
		return needsDrop(view.Name, "%s is a stored table, and now the name of a view; rename the view", view.Name)
	case stored != nil && sameJSON(stored.View, view.View) && sameShape(stored, view):
		if stored.Route != view.Route {
			r.note("%s: change its route", view.Name)
		}
		return r.exec(ctx, "update $schema._tables set description = $2 where name = $1", view.Name, view)
	}
	r.note("%s: create the view", view.Name)
	if err := r.dropRelation(ctx, view.Name); err != nil {
		return err
	}
	return r.create(ctx, view)
}

// dropOtherViews removes those that have left the config. They hold no rows.
func (r *revision) dropOtherViews(ctx context.Context, wanted []*table.Table) error {
	names, err := r.names(ctx, "select name from $schema._tables where description ? 'view' order by name")
	for _, name := range names {
		if err == nil && !slices.ContainsFunc(wanted, func(t *table.Table) bool { return t.Name == name }) {
			r.note("%s: remove the view", name)
			err = r.dropRelation(ctx, name)
		}
	}
	return err
}
