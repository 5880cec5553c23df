package ens

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"sluice"
)

const clockTable = `
	create table if not exists ens_clock (
		chain_id     bigint primary key,
		epoch        bigint not null,
		block_number bigint not null,
		block_time   timestamptz not null
	) with (fillfactor = 10)`

// moment is the block that an answer is true of.
type moment struct {
	Block     int64 `json:"block"`
	Timestamp int64 `json:"timestamp" doc:"The block's time, by which names expire."`
}

// A clock knows the time of the last indexed block. No event marks an expiry, so
// that of the last event will not do.
type clock struct {
	chainID int64
	noted   sluice.Progress      // the job's alone
	known   atomic.Pointer[tick] // spares most requests a query
}

type tick struct {
	at   stamp
	now  moment
	read time.Time
}

// A local chain that starts over can come to the same block at another time.
const tickLife = time.Second

// note stores the time, for servers that have no node.
func (c *clock) note(ctx context.Context, job *sluice.Job) (more bool, err error) {
	if job.Progress == c.noted && !job.First {
		return false, nil
	}
	err = job.Transact(ctx, func(tx pgx.Tx) error {
		const note = `
			insert into ens_clock values ($1, $2, $3, $4)
			on conflict (chain_id) do update set epoch = $2, block_number = $3, block_time = $4`
		_, err := tx.Exec(ctx, note, c.chainID, job.Epoch, job.Block, job.Time)
		return err
	})
	if err == nil {
		c.noted = job.Progress
	}
	return false, err
}

// clockFunction gives the last indexed block whose time is stored. If that is not the
// very last, no event lies between them, so the tables are the same at both.
const clockFunction = `
	create or replace function ens_get_clock(chain bigint, out block bigint, out now_seconds bigint)
	language plpgsql stable set search_path from current as $$
	begin
		select coalesce(block_number, -1), coalesce(extract(epoch from block_time)::bigint, 0) into block, now_seconds
		from _progress p left join lateral (
			select block_number, block_time from ens_clock c where c.chain_id = chain and block_number <= p.block and c.epoch = p.epoch
			union all
			(select block_number, block_time from ens_events where chain_id = chain and block_number <= p.block order by block_number desc limit 1)
		) timed on true
		where p.chain_id = chain and p.name = 'ens' order by block_number desc limit 1;
	end $$`

// read guesses until r has been fetched.
func (c *clock) read(r *rows) (now moment) {
	known := c.known.Load()
	if known != nil {
		if now = known.now; time.Since(known.read) < tickLife && (r.at == nil || *r.at == known.at) {
			return now
		}
	}
	if f := r.get(clockRow); f != nil {
		if now = (moment{f.integer(), f.integer()}); now.Block == r.at.block {
			c.known.Store(&tick{*r.at, now, time.Now()})
		}
	}
	return now
}
