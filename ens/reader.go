package ens

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"sluice"
	"sluice/ens/index"
)

// A reading answers for a record or a claim while that has the same unknown_at.
// Its slot is zero for a claim, and its value is null if the resolver gave none.
const readingsTable = `
	create table if not exists ens_readings (
		resolver   bytea,
		node       bytea,
		slot       bytea,
		unknown_at bytea,
		value      bytea,
		read_at    timestamptz not null default now(),
		primary key (resolver, node, slot, unknown_at)
	);
	create index if not exists ens_readings_claims on ens_readings (read_at) where slot = ` + index.ZeroHashSQL

const (
	readsPerStep = 1000
	// A claim can change with no log, so the oldest are read again at each new block: one multicall's worth.
	rereadsPerBlock = 100
	// A rebuild can add rows behind a sweep.
	sweepLife = time.Hour
)

// A question is a value that has to be asked of a resolver.
type question struct {
	Block      int64 // of the row that wants it
	Resolver   sluice.Address
	Node, Slot sluice.Hash
	UnknownAt  sluice.Hash
	Key        []byte
}

// A sweep follows a table in chain order, for unknown values that have no reading.
type sweep struct {
	rows string // a select with the fields of a question
	next int64  // the first block that may have any
}

type textKey struct {
	Node sluice.Hash
	Key  []byte
}

// A reader fills ens_readings, once the index has caught up.
type reader struct {
	chainID int64
	trusted string // the deployment's resolvers, as an SQL array
	text    *sluice.Function[textKey, []byte]
	name    *sluice.Function[sluice.Hash, []byte]

	sweeps []*sweep
	began  time.Time
	epoch  int64
	done   sluice.Progress
}

func newReader(ix *index.Index) *reader {
	var trusted []string
	for _, resolver := range ix.Deployment.Resolvers {
		trusted = append(trusted, fmt.Sprintf(`'\x%x'`, resolver[:]))
	}
	return &reader{
		chainID: ix.Deployment.ChainID,
		trusted: "array[" + strings.Join(trusted, ", ") + "]::bytea[]",
		text:    sluice.NewFunction[textKey, []byte](ix.Handler, "text(bytes32 node, string key) returns (string)"),
		name:    sluice.NewFunction[sluice.Hash, []byte](ix.Handler, "name(bytes32 node) returns (string)"),
	}
}

func (r *reader) step(ctx context.Context, job *sluice.Job) (more bool, err error) {
	if job.First {
		r.began, r.done = time.Time{}, sluice.Progress{}
	}
	if !job.CaughtUp || job.Progress == r.done {
		return false, nil
	}
	if job.Epoch != r.epoch || time.Since(r.began) > sweepLife { // A reorg brings older rows back.
		r.epoch, r.began, r.sweeps = job.Epoch, time.Now(), []*sweep{
			{rows: "select block_number, resolver, reverse_node as node, " + index.ZeroHashSQL + " as slot, unknown_at, null::bytea, chain_id from ens_primary_names"},
			// Any contract can log a text of any name, and must not cost a call for it.
			{rows: `select block_number, resolver, node, slot, unknown_at, key, chain_id from ens_records r where resolver = any (` + r.trusted + `)
				or exists (select from ens_domains d where (d.node, d.chain_id) = (r.node, r.chain_id) and r.resolver in (d.registry_resolver, d.v2_resolver))`},
		}
	}
	for _, s := range r.sweeps {
		if more, err := r.advance(ctx, job, s); more || err != nil {
			return more, err
		}
	}
	if err := r.reread(ctx, job); err != nil {
		return false, err
	}
	r.done = job.Progress
	return false, nil
}

func (r *reader) advance(ctx context.Context, job *sluice.Job, s *sweep) (more bool, err error) {
	const unread = `
		select block_number, resolver, node, slot, unknown_at, key
		from (%s) t (block_number, resolver, node, slot, unknown_at, key, chain_id)
		where chain_id = $1 and block_number between $2 and $3 and unknown_at is not null and not exists (
			select from ens_readings r where (r.resolver, r.node, r.slot, r.unknown_at) = (t.resolver, t.node, t.slot, t.unknown_at))
		order by block_number limit $4`
	asked, err := r.read(ctx, job, fmt.Sprintf(unread, s.rows), r.chainID, s.next, job.Block, readsPerStep)
	if err != nil {
		return false, err
	}
	if len(asked) < readsPerStep {
		s.next = job.Block + 1
		return false, nil
	}
	s.next = asked[len(asked)-1].Block
	return true, nil
}

// reread also forgets the readings that it finds no claim for.
func (r *reader) reread(ctx context.Context, job *sluice.Job) error {
	const oldest = `
		with oldest as (
			select resolver, node, slot, unknown_at, exists (
				select from ens_primary_names c
				where (c.reverse_node, c.chain_id, c.resolver, c.unknown_at) = (r.node, $1, r.resolver, r.unknown_at)) as wanted
			from ens_readings r where slot = ` + index.ZeroHashSQL + ` order by read_at limit $2
		), forgotten as (
			delete from ens_readings r using oldest o
			where not o.wanted and (r.resolver, r.node, r.slot, r.unknown_at) = (o.resolver, o.node, o.slot, o.unknown_at)
		)
		select 0, resolver, node, slot, unknown_at, null::bytea from oldest where wanted`
	_, err := r.read(ctx, job, oldest, r.chainID, rereadsPerBlock)
	return err
}

// read asks the questions that a query gives, and stores the answers.
func (r *reader) read(ctx context.Context, job *sluice.Job, query string, args ...any) (questions []question, err error) {
	err = job.Transact(ctx, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, query, args...)
		questions, err = pgx.CollectRows(rows, pgx.RowToStructByPos[question])
		return err
	})
	if err != nil || len(questions) == 0 {
		return nil, err
	}
	calls := make([]sluice.Call, len(questions))
	for i, q := range questions {
		if calls[i], err = r.call(q); err != nil {
			return nil, err
		}
	}
	answers, err := job.Call(ctx, calls)
	if err != nil {
		return nil, err
	}
	const store = `
		insert into ens_readings values ($1, $2, $3, $4, $5)
		on conflict (resolver, node, slot, unknown_at) do update set value = $5, read_at = now()`
	var batch pgx.Batch
	for i, q := range questions {
		value, err := r.text.Unpack(answers[i]) // Both functions return a string.
		switch isClaim := q.Slot == (sluice.Hash{}); {
		case err == nil && value == nil, len(value) > index.MaxText && isClaim:
			value = []byte{}
		case len(value) > index.MaxText:
			value = nil
		}
		batch.Queue(store, q.Resolver[:], q.Node[:], q.Slot[:], q.UnknownAt[:], value)
	}
	return questions, job.Transact(ctx, func(tx pgx.Tx) error { return tx.SendBatch(ctx, &batch).Close() })
}

func (r *reader) call(q question) (call sluice.Call, err error) {
	if call.To = q.Resolver; q.Slot == (sluice.Hash{}) {
		call.Data, err = r.name.Pack(q.Node)
	} else {
		call.Data, err = r.text.Pack(textKey{q.Node, q.Key})
	}
	return call, err
}
