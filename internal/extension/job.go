package extension

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/handler"
)

// Work is a background job as it was declared.
type Work struct {
	Name    string
	Handler *handler.Handler
	Step    func(context.Context, *Job) (more bool, err error)
}

// Call is a message to a contract.
type Call = chain.Call

// Node is what jobs need of a chain's endpoints.
type Node interface {
	View(ctx context.Context, tags []chain.Tag, numbers []int64) ([]*chain.Header, error)
	ConfirmCalls(ctx context.Context, at chain.Ref, calls []Call, rereadCount int) ([][]byte, error)
	Parties(ctx context.Context, hashes []chain.Hash) ([]*chain.Parties, error)
}

// Job is one step of a background job. It stands at the last block that its handler had indexed when it began.
type Job struct {
	Progress
	Time time.Time // of the block
	// First is set until a step has succeeded since the job was started or taken over.
	// What it remembers from before may be out of date.
	First bool
	Log   *slog.Logger

	hash   chain.Hash
	worker *Worker
}

// Call asks contracts as they stood after the job's block, in as few requests as
// the node allows. An answer is nil if its call reverted in two reads.
func (j *Job) Call(ctx context.Context, calls []Call) ([][]byte, error) {
	return j.worker.Node.ConfirmCalls(ctx, chain.Ref{Number: j.Block, Hash: j.hash}, calls, 1)
}

// Parties asks the node who transactions are between. It has nil for one that the node does not know.
func (j *Job) Parties(ctx context.Context, transactions []chain.Hash) ([]*chain.Parties, error) {
	return j.worker.Node.Parties(ctx, transactions)
}

// Report has status show figures under the name of the job's handler.
func (j *Job) Report(ctx context.Context, figures map[string]float64) error {
	const report = "insert into _figures values ($1, $2, $3) on conflict (handler, name) do update set value = $3"
	var batch pgx.Batch
	for name, value := range figures {
		batch.Queue(report, j.worker.Handler.Name(), name, value)
	}
	return j.Keep(ctx, func(tx pgx.Tx) error { return tx.SendBatch(ctx, &batch).Close() })
}

var errReorg = errors.New("the job's block has been replaced")

// Transact runs fn in a repeatable-read transaction, but fails if blocks have been replaced
// since the step began. So fn sees the branch that Call asks, perhaps with later blocks.
func (j *Job) Transact(ctx context.Context, fn func(pgx.Tx) error) error {
	return j.worker.Database.store.Transact(ctx, pgx.RepeatableRead, func(tx pgx.Tx) error {
		if now, err := j.worker.progress(ctx, tx); err != nil {
			return err
		} else if now.Epoch != j.Epoch {
			return errReorg
		}
		return fn(tx)
	})
}

// Keep runs fn in a transaction that no reorg fails, for what is true on any branch.
func (j *Job) Keep(ctx context.Context, fn func(pgx.Tx) error) error {
	return j.worker.Database.Transact(ctx, fn)
}
