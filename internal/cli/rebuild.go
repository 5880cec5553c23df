package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/engine"
	"sluice/internal/pause"
	"sluice/internal/store"
)

const (
	resetInterval = 500 * time.Millisecond
	// A node may lag for a moment, so it must lack the stored blocks this often in a row.
	resetSightings = 3
)

// rebuild registers a layout, and deletes all that is in its way or not in it.
func (d *developer) rebuild(ctx context.Context, wanted *store.Layout) error {
	wanted.Prune = true
	for {
		changes, err := d.register(ctx, d.base.db, wanted)
		var doomed []string
		if conflict, ok := errors.AsType[*store.ConflictError](err); ok && conflict.Drop != "" {
			doomed, err = []string{conflict.Drop}, nil
		} else if err == nil {
			doomed, err = d.unconfigured(ctx)
		}
		if err != nil {
			return err
		}
		for _, change := range changes {
			if name, _, _ := strings.Cut(change, " "); !slices.Contains(doomed, name) {
				d.log.Info(change)
			}
		}
		if len(doomed) == 0 {
			return nil
		}
		// One at a time, since each takes with it what is made from it.
		if err := d.dropNow(ctx, doomed[0]); err != nil {
			return err
		}
	}
}

// unconfigured names what is stored but has left the config.
func (d *developer) unconfigured(ctx context.Context) (names []string, err error) {
	err = d.base.db.Scratch(ctx, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, "select name from _cursors where not configured order by name")
		names, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	return names, err
}

func (d *developer) dropChain(ctx context.Context, id int64) error {
	for {
		state, err := d.base.db.Load(ctx, id)
		if err != nil || len(state.Cursors) == 0 {
			return err
		}
		if err := d.dropNow(ctx, state.Cursors[0].Name); err != nil {
			return err
		}
	}
}

func (d *developer) dropNow(ctx context.Context, name string) error {
	tables, err := d.base.db.Drop(ctx, name, false)
	if err == nil {
		d.log.Info("dropped " + strings.Join(tables, ", "))
	}
	return err
}

// resetError means that a node no longer has the chain that was indexed.
type resetError struct{ chain config.Chain }

func (e *resetError) Error() string { return "chain " + e.chain.Name + " has started over" }

// awaitReset returns a resetError, or nil when ctx ends.
func awaitReset(ctx context.Context, e *engine.Engine) error {
	for sightings := 0; pause.For(ctx, resetInterval); {
		if !lacksStoredBlocks(ctx, e) {
			sightings = 0
		} else if sightings++; sightings == resetSightings {
			return &resetError{e.Chain}
		}
	}
	return nil
}

// lacksStoredBlocks reports whether the node's head is below the newest
// checkpoint, or it has another block at the oldest. Anything between is a
// reorg, and an outage is no evidence; the engine deals with both.
func lacksStoredBlocks(ctx context.Context, e *engine.Engine) bool {
	state, err := e.Store.Load(ctx, e.Chain.ID)
	if err != nil || len(state.Checkpoints) == 0 {
		return false
	}
	oldest, newest := state.Checkpoints[0], state.Checkpoints[len(state.Checkpoints)-1]
	head, err := e.Client.Head(ctx, chain.Latest)
	if err != nil || head.Number < newest.Number {
		return err == nil
	}
	headers, err := e.Client.View(ctx, nil, []int64{oldest.Number})
	return err == nil && headers[0].Ref() != oldest
}
