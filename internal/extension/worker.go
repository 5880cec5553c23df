package extension

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/pause"
	"sluice/internal/store"
)

const (
	idlePause    = 250 * time.Millisecond
	longestPause = 30 * time.Second
	onceTries    = 5 // failures in a row that end a run that is to finish
)

// Worker runs one job.
type Worker struct {
	Work
	Database *Database
	ChainID  int64
	Node     Node
	Log      *slog.Logger

	last Job
}

// Run takes steps while it holds the job's lease, until ctx ends. With once it
// returns when there is no more to do, or when the job keeps failing.
func (w *Worker) Run(ctx context.Context, once bool) error {
	lease := w.Database.store.NewLease("job " + w.Name)
	pauses, failures := backoff.NewExponentialBackOff(), 0
	pauses.MaxInterval = longestPause
	for {
		err := lease.Hold(ctx, func(ctx context.Context) error {
			for w.last = (Job{First: true}); ; {
				more, err := w.step(ctx)
				if once && errors.Is(err, errForked) { // The index has stopped, so no unwind will come.
					return fmt.Errorf("%w; run again to follow it", err)
				} else if err != nil && !errors.Is(err, errReorg) && !errors.Is(err, errForked) {
					return err
				}
				pauses.Reset()
				if failures = 0; more {
					continue
				}
				if once && err == nil || !pause.For(ctx, idlePause) {
					return nil
				}
			}
		})
		wait := time.Second
		switch {
		case err == nil || ctx.Err() != nil:
			return nil
		case errors.Is(err, store.ErrLeaseTaken):
			if once { // The holder sees to it.
				return nil
			}
		default:
			if failures++; once && failures == onceTries {
				return fmt.Errorf("job %s: %w", w.Name, err)
			}
			w.Log.Warn("a job failed, and will be started again", "cause", err)
			wait = pauses.NextBackOff()
		}
		pause.For(ctx, wait)
	}
}

func (w *Worker) step(ctx context.Context) (more bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	job := Job{First: w.last.First, Log: w.Log, worker: w, Time: w.last.Time, hash: w.last.hash}
	var tip chain.Ref
	err = w.Database.store.Transact(ctx, pgx.RepeatableRead, func(tx pgx.Tx) (err error) {
		if job.Progress, err = w.progress(ctx, tx); err != nil || job.Progress == w.last.Progress && w.last.worker != nil {
			return err
		}
		const query = "select number, hash from _checkpoints where chain_id = $1 and number >= $2 order by number limit 1"
		return tx.QueryRow(ctx, query, w.ChainID, job.Block).Scan(&tip.Number, &tip.Hash)
	})
	if job.Block < 0 || errors.Is(err, pgx.ErrNoRows) {
		return false, nil // Nothing is indexed yet.
	}
	if err == nil && tip.Hash != (chain.Hash{}) {
		err = w.locate(ctx, &job, tip)
	}
	if err != nil {
		return false, err
	}
	more, err = w.Step(ctx, &job)
	w.last, w.last.First = job, job.First && err != nil
	return more, err
}

func (w *Worker) progress(ctx context.Context, tx pgx.Tx) (Progress, error) {
	all, err := w.Database.enter(ctx, tx, w.Handler)
	return all[w.Handler.Name()], err
}

var errForked = errors.New("the node is on another branch than the tables")

// locate finds the job's block on the branch that has the checkpoint.
func (w *Worker) locate(ctx context.Context, job *Job, checkpoint chain.Ref) error {
	numbers := []int64{checkpoint.Number}
	if job.Block != checkpoint.Number {
		numbers = append(numbers, job.Block)
	}
	headers, err := w.Node.View(ctx, nil, numbers)
	if err != nil {
		return err
	} else if headers[0].Ref() != checkpoint {
		return fmt.Errorf("block %d has been replaced: %w", checkpoint.Number, errForked)
	}
	block := headers[len(headers)-1]
	job.hash, job.Time = block.Hash, time.Unix(block.Time, 0).UTC()
	return nil
}
