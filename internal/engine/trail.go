package engine

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"

	"sluice/internal/pause"
	"sluice/internal/proof"
	"sluice/internal/store"
)

// With Once, a proof that has failed for this long ends the run.
const proofPatience = 30 * time.Second

// nodeError means that the node did not give what some trailing work needs.
type nodeError struct{ error }

func (e *nodeError) Unwrap() error { return e.error }

// trail does work that follows behind the commits. It calls step until that
// finds none, and again when there may be more. A node that fails it holds back
// that work, and never the head.
func (a *attempt) trail(ctx context.Context, step func(context.Context, *store.State) (busy bool, err error)) error {
	pace := backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 3, RandomizationFactor: 0.3, MaxInterval: 5 * time.Second}
	for sound := time.Now(); ctx.Err() == nil; {
		state, changed := a.state.watch()
		_, moved := a.head.watch()
		var busy bool
		var err error
		if !a.unwinding.Load() {
			busy, err = step(ctx, state)
		}
		if _, ofNode := errors.AsType[*nodeError](err); ofNode && !stops(err) && ctx.Err() == nil {
			if a.Once && errors.Is(err, proof.ErrMismatch) && time.Since(sound) > proofPatience {
				return failsChecks(err)
			}
			if time.Since(sound) > reportAfter {
				a.Log.Warn("the node keeps failing a check or a call, which will be tried again", "cause", err)
			}
			pause.For(ctx, pace.NextBackOff())
			continue
		} else if err != nil {
			return err
		}
		if !busy {
			select {
			case <-ctx.Done():
			case <-changed:
			case <-moved:
			}
		}
		pace.Reset()
		sound = time.Now()
	}
	return ctx.Err()
}
