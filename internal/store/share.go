package store

import (
	"context"
	"time"

	"uuid"

	"github.com/jackc/pgx/v5"
)

// An Instance holds all its chains under one id, so that others can count them.
//
// One with too few asks for a chain by the lease "next chain N". While that lasts
// no other can take or renew "chain N", so the holder lets go. An instance that is
// dead or stuck asks for nothing, and so no chain is given up for its sake.
type Instance struct {
	store *Store
	id    uuid.UUID
}

// NewInstance returns one that has no chain yet.
func (s *Store) NewInstance() *Instance { return &Instance{s, uuid.New()} }

// ChainLease returns a claim that is not yet held.
func (in *Instance) ChainLease(chainID int64) *Lease {
	return &Lease{store: in.store, name: ChainLease(chainID), holder: in.id}
}

// leaseIsDue has a row if the lease $1 is with an instance that has the most chains,
// and at least two more than $2. Each such move evens the shares, so moves end.
// A chain that has been asked for counts as moved.
const leaseIsDue = `
	with live as (select name, holder from $schema._leases l where not ` + leaseLapsed + `),
	shares as (
		select holder, count(*) as chains from live
		where name like 'next chain %' or name like 'chain %' and 'next ' || name not in (select name from live)
		group by holder)
	select from live join shares using (holder)
	where name = $1 and 'next ' || name not in (select name from live) and chains = (select max(chains) from shares)
	  and chains >= 2 + coalesce((select chains from shares where holder = $2), 0)`

// Due reports whether Ask would be granted now.
func (l *Lease) Due(ctx context.Context) (bool, error) {
	tag, err := l.store.pool.Exec(ctx, l.store.sql(leaseIsDue), l.name, l.holder)
	return tag.RowsAffected() > 0, err
}

// Ask has the holder of a chain give it up, if that evens the shares, and keeps it
// for this claim for one term.
func (l *Lease) Ask(ctx context.Context) (granted bool, err error) {
	const ask = `
		insert into $schema._leases (name, holder, expires_at)
		select 'next ' || $1, $2::uuid, clock_timestamp() + $3 where exists (` + leaseIsDue + `)
		on conflict (name) do update set holder = excluded.holder, expires_at = excluded.expires_at
		returning true`
	// The commit is sent with the rest, so a client that freezes keeps no lock.
	var batch pgx.Batch
	batch.Queue("begin isolation level read committed")
	batch.Queue("select pg_advisory_xact_lock($1)", l.store.lockKey("shares"))
	batch.Queue(l.store.sql(ask), l.name, l.holder, leaseTerm).Query(func(rows pgx.Rows) error {
		granted = rows.Next()
		return nil
	})
	batch.Queue("commit")
	l.asked = true
	err = l.store.pool.SendBatch(ctx, &batch).Close()
	return granted && err == nil, err
}

// Withdraw takes back what Ask was granted, even once ctx has ended. Where it fails, that lapses.
func (l *Lease) Withdraw(ctx context.Context) {
	if !l.asked {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = l.store.pool.Exec(ctx, l.store.sql("delete from $schema._leases where name = 'next ' || $1 and holder = $2"), l.name, l.holder)
}
