package store

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"uuid"

	"github.com/jackc/pgerrcode"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// Role says what kind of process serves a queue.
type Role string

// The roles.
const (
	Hired    Role = "worker"
	InEngine Role = "engine's worker"
)

func (q *Queue) leasePrefix(role Role) string {
	return fmt.Sprintf("%s for chain %d: ", role, q.chainID)
}

// Prepare creates or upgrades the queue's tables. It fails with ErrLeaseTaken
// while another worker is doing so.
func (q *Queue) Prepare(ctx context.Context) error {
	if err := q.store.CheckFormat(ctx); err != nil {
		return err
	}
	err := q.store.NewLease("queue").Hold(ctx, q.migrate)
	if sqlState(err) == pgerrcode.InsufficientPrivilege {
		return conflict("%v; workers need the role of the instance, and the schema %s: have an administrator create it for that role", err, q.schema)
	}
	return err
}

func (q *Queue) migrate(ctx context.Context) error {
	const inspect = `
		with gone as (delete from $schema._leases l where name like '%worker for chain %' and ` + leaseLapsed + `)
		select to_regnamespace($1) is not null, to_regclass($1 || '.parcels') is not null`
	var hasSchema, hasParcels bool
	if err := q.store.pool.QueryRow(ctx, q.sql(inspect), q.schema).Scan(&hasSchema, &hasParcels); err != nil {
		return err
	}
	if !hasSchema {
		if _, err := q.store.pool.Exec(ctx, q.sql("create schema $queue")); err != nil {
			return err
		}
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(q.store.pool), &rivermigrate.Config{Schema: q.schema, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil || hasParcels {
		return err
	}
	const create = `
		create unlogged table $queue.parcels (
			job_id     bigint primary key references $queue.river_job on delete cascade,
			last_block bigint      not null,
			at         timestamptz not null default now(),
			parcel     bytea       not null
		);
		alter table $queue.parcels alter parcel set storage external -- It is compressed already.`
	_, err = q.store.pool.Exec(ctx, q.sql(create))
	return err
}

// A Filler fills an order, from its first block through last.
type Filler func(ctx context.Context, order json.RawMessage) (parcel []byte, last int64, err error)

// Work fills up to slots orders at once, until ctx ends or the database is lost.
// It holds a lease meanwhile, by which an engine sees at once that it has gone.
func (q *Queue) Work(ctx context.Context, role Role, slots int, fill Filler) error {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[Order]) error {
		return q.work(ctx, job, fill)
	}))
	name := q.leasePrefix(role) + uuid.New().String()
	client, err := q.client(river.Config{
		ID: name, Workers: workers, Queues: map[string]river.QueueConfig{q.name(): {MaxWorkers: slots}},
		FetchCooldown: 5 * time.Millisecond, FetchPollInterval: 200 * time.Millisecond,
		// The engine posts again what is overdue, and deletes what is done.
		JobTimeout: -1, LeaderElectionDisabled: true,
	})
	if err != nil {
		return err
	}
	return q.store.NewLease(name).Hold(ctx, func(ctx context.Context) error {
		if err := client.Start(ctx); err != nil {
			return queueError(err)
		}
		<-client.Stopped()
		return ctx.Err()
	})
}

// work passes over an order whose engine has gone, and may have been of another version.
func (q *Queue) work(ctx context.Context, job *river.Job[Order], fill Filler) error {
	const isWanted = "select exists (select from $schema._leases l where name = $1 and holder = $2 and not " + leaseLapsed + ")"
	var wanted bool
	if err := q.store.pool.QueryRow(ctx, q.sql(isWanted), ChainLease(q.chainID), job.Args.Holder).Scan(&wanted); err != nil || !wanted {
		return err
	}
	parcel, last, err := fill(ctx, job.Args.Content)
	if err != nil {
		return err
	}
	// This fails if the order has been withdrawn.
	return q.exec(ctx, "insert into $queue.parcels (job_id, last_block, parcel) values ($1, $2, $3)", job.ID, last, parcel)
}
