package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"uuid"

	"github.com/jackc/pgx/v5"
)

const (
	leaseTerm    = 6 * time.Second
	leaseRenewal = leaseTerm / 4
)

// ErrLeaseTaken means that another instance has the lease.
var ErrLeaseTaken = errors.New("another instance holds the lease")

// ChainLease names the right to index a chain.
func ChainLease(chainID int64) string { return fmt.Sprintf("chain %d", chainID) }

// BuilderLease names the right to build indexes.
const BuilderLease = "builder"

// Lease is one instance's claim to a job that only one may do at a time.
type Lease struct {
	store  *Store
	name   string
	holder uuid.UUID
	asked  bool // whether it may be next
	// isolateRollups gives each rollup a savepoint. That costs round trips and a
	// subtransaction, so it begins only once a rollup has failed a commit.
	isolateRollups bool
}

// NewLease returns a claim that is not yet held.
func (s *Store) NewLease(name string) *Lease { return &Lease{store: s, name: name, holder: uuid.New()} }

// leaseLapsed is true of a row of _leases, as l, whose holder has fallen silent
// or has lost its connection. The second spares a restart from waiting out the term.
const leaseLapsed = `(l.expires_at < clock_timestamp()
	or l.backend is not null and not exists (select from pg_stat_activity where pid = l.backend))`

// chainIsLive is true of a row with a chain_id if an instance is indexing that chain, or is next to.
const chainIsLive = `exists (select from $schema._leases l
	where l.name in ('chain ' || chain_id, 'next chain ' || chain_id) and not ` + leaseLapsed + `)`

// Hold takes the lease and keeps it while work runs. If it cannot be renewed in
// time, which is also how a frozen database shows, work's context ends. So it
// does once another instance has asked to be next.
func (l *Lease) Hold(ctx context.Context, work func(context.Context) error) error {
	// The lease has a connection of its own, which a busy pool cannot starve.
	conn, err := pgx.ConnectConfig(ctx, l.store.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer l.release(ctx, conn)
	if err := l.claim(ctx, conn); err != nil {
		return err
	}

	workCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	done := make(chan error, 1)
	go func() {
		err := l.store.evict(workCtx, l.name, l.holder)
		if err == nil {
			err = work(workCtx)
		}
		done <- err
	}()
	for renewals := time.Tick(leaseRenewal); ; {
		select {
		case err := <-done:
			return err
		case <-renewals:
			if err := l.claim(ctx, conn); err != nil {
				stop(err)
				return cmp.Or(err, <-done) // once the work has ended
			}
		}
	}
}

func (l *Lease) claim(ctx context.Context, conn *pgx.Conn) error {
	// Behind a pooler the client is told a made-up process id.
	const claim = `
		with granted as (delete from $schema._leases where name = 'next ' || $1 and holder = $2 and not exists (
			select from $schema._leases l where name = $1 and holder <> $2 and not ` + leaseLapsed + `))
		insert into $schema._leases as l (name, holder, expires_at, backend)
		select $1, $2, clock_timestamp() + $3, case when pg_backend_pid() = $4::bigint then pg_backend_pid() end
		where not exists (select from $schema._leases l where name = 'next ' || $1 and holder <> $2 and not ` + leaseLapsed + `)
		on conflict (name) do update
		set holder = excluded.holder, expires_at = excluded.expires_at, backend = excluded.backend
		where l.holder = $2 or ` + leaseLapsed
	ctx, cancel := context.WithTimeout(ctx, leaseTerm)
	defer cancel()
	tag, err := conn.Exec(ctx, l.store.sql(claim), l.name, l.holder, leaseTerm, conn.PgConn().PID())
	if err != nil {
		return fmt.Errorf("reach the database: %w", err)
	}
	if tag.RowsAffected() == 0 {
		return ErrLeaseTaken
	}
	return nil
}

// release lets a successor in at once. Where it fails, the lease lapses.
func (l *Lease) release(ctx context.Context, conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = conn.Exec(ctx, l.store.sql("delete from $schema._leases where name = $1 and holder = $2"), l.name, l.holder)
	_ = conn.Close(ctx)
}

// evict ends the backend that has a lease's lock, unless a live holder other
// than claimant has the lease. A client frozen in COPY outlasts every timeout
// of the server, so nothing else would free the lock.
func (s *Store) evict(ctx context.Context, name string, claimant uuid.UUID) error {
	const evict = `
		select pg_terminate_backend(pid) from pg_locks
		where locktype = 'advisory' and granted and objsubid = 1
		  and (classid::bigint << 32 | objid::bigint) = $1
		  and database = (select oid from pg_database where datname = current_database())
		  and exists (select from $schema._leases l where name = $2 and (holder = $3 or ` + leaseLapsed + `))`
	if _, err := s.pool.Exec(ctx, s.sql(evict), s.lockKey(name), name, claimant); err != nil {
		// Not a reason to stop: the lock may yet be freed.
		return fmt.Errorf("end the last writer's transaction (instances should share a role): %s", err.Error())
	}
	return nil
}

// lock takes a lease's lock for a writer that does not hold the lease. If the
// wait is long, the holder may be frozen.
func (s *Store) lock(ctx context.Context, tx pgx.Tx, name string) error {
	waiting, stop := context.WithCancel(ctx)
	var evicting sync.WaitGroup
	defer evicting.Wait()
	defer stop()
	evicting.Go(func() {
		for ticks := time.Tick(leaseRenewal); ; {
			select {
			case <-waiting.Done():
				return
			case <-ticks:
				_ = s.evict(waiting, name, uuid.Nil()) // If it cannot be done, there is only waiting.
			}
		}
	})
	// A replica would grant the lock. It refuses an id, before a user's select can get the blame.
	_, err := tx.Exec(ctx, "select pg_advisory_xact_lock($1), pg_current_xact_id()", s.lockKey(name))
	return ExplainReadOnly(err)
}
