package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"sluice/internal/pause"
	"sluice/internal/store"
)

const (
	builderInterval = 100 * time.Millisecond
	builderRetry    = time.Second
)

// Build gives each table its indexes and foreign keys once it has caught up,
// one at a time across all instances, and returns when every table has them.
// live says that engines may be writing meanwhile.
func Build(ctx context.Context, db *store.Store, live bool, log *slog.Logger) error {
	lease := db.NewLease(store.BuilderLease)
	for ctx.Err() == nil {
		unbuilt, err := db.Unbuilt(ctx)
		if err == nil && len(unbuilt) == 0 {
			return nil
		}
		due := slices.DeleteFunc(unbuilt, func(u store.Unbuilt) bool { return !u.CaughtUp })
		if len(due) > 0 {
			err = lease.Hold(ctx, func(ctx context.Context) error { return buildAll(ctx, db, due, live, log) })
		}
		switch {
		case ctx.Err() != nil:
		case store.Stops(err):
			return err
		case err != nil && !errors.Is(err, store.ErrLeaseTaken) && !errors.Is(err, store.ErrNotYet):
			log.Warn("indexes cannot be built yet", "cause", err)
			pause.For(ctx, builderRetry)
		case err != nil || len(due) == 0:
			pause.For(ctx, builderInterval)
		}
	}
	return nil
}

func buildAll(ctx context.Context, db *store.Store, due []store.Unbuilt, live bool, log *slog.Logger) error {
	var failures []error
	var waiting error // kept apart, or it would pass for the cause of the others
	for _, u := range due {
		began := time.Now()
		err := db.Build(ctx, u.Table, live)
		if err == nil && u.Table.Replaces == "" {
			log.Info("ready", "table", u.Table.Name, "indexes_took", time.Since(began).Round(time.Millisecond))
		}
		if errors.Is(err, store.ErrNotYet) {
			waiting = err
		} else {
			failures = append(failures, err)
		}
	}
	return cmp.Or(errors.Join(failures...), waiting)
}
