package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"

	"uuid"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

// A Queue carries one chain's orders to workers, and their parcels back. Nothing
// in it needs to last: an order that is lost is posted again.
type Queue struct {
	store   *Store
	chainID int64
	schema  string
	poster  func() (*river.Client[pgx.Tx], error)
}

// riverSchema is what River takes as a name, less the room for our suffix.
var riverSchema = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,36}$`)

// Queue returns a chain's queue. It has a schema of its own, made by the first
// worker, since River's tables cannot take names that are set apart from the user's.
func (s *Store) Queue(chainID int64) *Queue {
	name := s.schema
	if !riverSchema.MatchString(name) {
		name = fmt.Sprintf("sluice_%x", uint64(s.lockKey("queue")))
	}
	q := &Queue{store: s, chainID: chainID, schema: name + "_queue"}
	q.poster = sync.OnceValues(func() (*river.Client[pgx.Tx], error) { return q.client(river.Config{}) })
	return q
}

// Order is a job whose content only engines and workers read.
type Order struct {
	Content json.RawMessage `json:"content"`
	Holder  uuid.UUID       `json:"holder"` // of the chain's lease; Post sets it
	Urgent  bool            `json:"-"`      // it goes ahead of the others
}

// Kind names the job to River.
func (Order) Kind() string { return "fetch" }

func (q *Queue) name() string { return fmt.Sprintf("chain_%d", q.chainID) }

func (q *Queue) sql(query string) string {
	return q.store.sql(strings.ReplaceAll(query, "$queue", Quote(q.schema)))
}

func (q *Queue) client(config river.Config) (*river.Client[pgx.Tx], error) {
	// An outage shows in the lease, and a failed order in the worker's own log.
	config.Schema, config.Logger = q.schema, slog.New(slog.DiscardHandler)
	config.PollOnly = true // LISTEN would not survive a pooler.
	return river.NewClient(riverpgxv5.New(q.store.pool), &config)
}

// Workers counts the live processes that serve the queue, apart from engines.
// There are none unless it exists.
func (q *Queue) Workers(ctx context.Context) (workers int, exists bool, err error) {
	const query = `
		select (select count(*) from $schema._leases l where there and starts_with(name, $1) and not ` + leaseLapsed + `), there
		from (select to_regclass($2 || '.parcels') is not null) queue (there)`
	err = q.store.pool.QueryRow(ctx, q.sql(query), q.leasePrefix(Hired), q.schema).Scan(&workers, &exists)
	return workers, exists, err
}

// ErrQueueGone means that the queue's schema has been dropped, which is no reason to stop.
var ErrQueueGone = errors.New("the workers' queue has been dropped")

func queueError(err error) error {
	if code := sqlState(err); code == pgerrcode.UndefinedTable || code == pgerrcode.InvalidSchemaName || code == pgerrcode.UndefinedObject {
		return ErrQueueGone
	} else if err != nil {
		return fmt.Errorf("use the workers' queue: %w", err)
	}
	return nil
}

func (q *Queue) exec(ctx context.Context, query string, args ...any) error {
	_, err := q.store.pool.Exec(ctx, q.sql(query), args...)
	return queueError(err)
}

// Post adds orders, each to be tried once, and returns their ids.
func (q *Queue) Post(ctx context.Context, by *Lease, orders []Order) ([]int64, error) {
	client, err := q.poster()
	if err != nil {
		return nil, err
	}
	jobs := make([]river.InsertManyParams, len(orders))
	for i, order := range orders {
		options := &river.InsertOpts{Queue: q.name(), MaxAttempts: 1, Priority: 2}
		if order.Holder = by.holder; order.Urgent {
			options.Priority = 1
		}
		jobs[i] = river.InsertManyParams{Args: order, InsertOpts: options}
	}
	inserted, err := client.InsertMany(ctx, jobs)
	if err != nil {
		return nil, queueError(err)
	}
	ids := make([]int64, len(inserted))
	for i, result := range inserted {
		ids[i] = result.Job.ID
	}
	return ids, nil
}

// Posting is how an order stands: waiting for a worker, running, or filled.
type Posting struct {
	ID      int64
	Waiting bool
	Took    time.Duration // so far, or until it was filled
	Bytes   int           // of its parcel; 0 until it is filled
	Last    int64         // the last block in its parcel
}

// Survey leaves out the orders that have failed, or whose worker has gone.
func (q *Queue) Survey(ctx context.Context, ids []int64) ([]Posting, error) {
	const query = `
		select j.id, j.state = 'available' and p.job_id is null, coalesce(coalesce(p.at, now()) - j.attempted_at, '0'),
		       coalesce(length(p.parcel), 0), coalesce(p.last_block, -1)
		from $queue.river_job j left join $queue.parcels p on p.job_id = j.id
		where j.id = any ($1) and (p.job_id is not null or j.state = 'available' or j.state = 'running' and exists (
			select from $schema._leases l where l.name = any (j.attempted_by) and not ` + leaseLapsed + `))`
	rows, _ := q.store.pool.Query(ctx, q.sql(query), ids)
	postings, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Posting])
	return postings, queueError(err)
}

// Parcel reads what an order was filled with.
func (q *Queue) Parcel(ctx context.Context, id int64) (parcel []byte, err error) {
	err = q.store.pool.QueryRow(ctx, q.sql("select parcel from $queue.parcels where job_id = $1"), id).Scan(&parcel)
	return parcel, queueError(err)
}

// Withdraw deletes orders, and their parcels.
func (q *Queue) Withdraw(ctx context.Context, ids []int64) error {
	return q.exec(ctx, "delete from $queue.river_job where id = any ($1)", ids)
}

// Clear withdraws every order, such as those of an engine that was killed.
func (q *Queue) Clear(ctx context.Context) error {
	return q.exec(ctx, "delete from $queue.river_job where queue = $1", q.name())
}

// Reclaim lets the room of withdrawn parcels be used again, sooner than autovacuum would.
func (q *Queue) Reclaim(ctx context.Context) error {
	return q.exec(ctx, "vacuum (skip_locked, truncate false) $queue.parcels, $queue.river_job")
}
