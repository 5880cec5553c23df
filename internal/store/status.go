package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
)

// Status is the progress of all that is configured. A block is -1 until there is one.
type Status struct {
	Chains  []ChainStatus                 `json:"chains"`
	Tables  []TableStatus                 `json:"tables"`
	Figures map[string]map[string]float64 `json:"figures,omitempty" doc:"What has been counted beside each handler, such as the share of ENS labels that are unknown."`

	ReplicaAge *float64 `json:"replica_age_seconds,omitempty" doc:"Only on a replica: how long ago the last commit that it has replayed was made."`
}

// ChainStatus is the progress of one chain.
type ChainStatus struct {
	Name       string      `json:"name"`
	ID         int64       `json:"id"`
	Head       int64       `json:"head" doc:"The newest block heard of, by the tag that the chain follows."`
	Finalized  int64       `json:"finalized"`
	Indexed    int64       `json:"indexed" doc:"The block through which every table is filled."`
	Verified   int64       `json:"verified" doc:"The block through which the checks in force are done."`
	Unverified int64       `json:"unverified" doc:"How many blocks the checks are behind the tables."`
	Checks     []string    `json:"checks" doc:"The checks in force."`
	Proved     chain.Spans `json:"proved" doc:"Where every table is proved complete by the chain's own hashes."`
	Distrusted []string    `json:"distrusted,omitempty" doc:"Endpoints that have failed a check."`
	Problem    string      `json:"problem,omitempty" doc:"Why the chain is not advancing."`

	ProvedFraction  float64                `json:"proved_fraction" doc:"The lowest proved_fraction of the chain's tables."`
	BackgroundProof *BackgroundProofStatus `json:"background_proof,omitempty" doc:"Absent when no block remains for the background proof."`
}

// TableStatus is the progress of one table on one chain.
type TableStatus struct {
	Name     string      `json:"name"`
	ChainID  int64       `json:"chain_id"`
	First    int64       `json:"first_block"`
	End      *int64      `json:"end_block,omitempty"`
	Indexed  int64       `json:"indexed"`
	Verified int64       `json:"verified"`
	Ready    bool        `json:"ready" doc:"Caught up, with its indexes built."`
	Proved   chain.Spans `json:"proved"`
	Fetched  bool        `json:"fetched" doc:"Whether it is filled from the node. Any other is made from stored rows, and has no first block or proof of its own."`
	Problem  string      `json:"problem,omitempty" doc:"The error that stopped the table, or a table that it is derived from."`

	ProvedFraction float64 `json:"proved_fraction" doc:"The share of its stored blocks that is proved, from 0 to 1; at most that of its factory or its inputs."`
}

// Ready reports whether every table is.
func (s *Status) Ready() bool {
	return !slices.ContainsFunc(s.Tables, func(t TableStatus) bool { return !t.Ready })
}

// Status reads the progress of all that is configured.
func (s *Store) Status(ctx context.Context) (status *Status, err error) {
	status = &Status{}
	err = s.Answer(ctx, func(snapshot *Snapshot) error {
		status, err = snapshot.Status(ctx)
		return err
	})
	return status, err
}

// Status reads the progress as the snapshot sees it.
func (s *Snapshot) Status(ctx context.Context) (_ *Status, err error) {
	const tableQuery = `
		select table_name, chain_id, first_block, end_block, indexed, verified, ready, proved,
		       exists (select from $schema._cursors where kind = 'fetched' and table_name = any (tables)), coalesce(problem, ''), proved_fraction
		from $schema._status order by table_name, chain_id`
	const chainQuery = `
		select name, chain_id, head, finalized, trust, problem from $schema._chains
		where chain_id in (select chain_id from $schema._status) order by chain_id`
	const figuresQuery = `
		select json_object_agg(handler, figures), case when pg_is_in_recovery() then greatest(0,
			round(extract(epoch from now() - coalesce(pg_last_xact_replay_timestamp(), pg_postmaster_start_time())), 1)) end
		from (
			select handler, json_object_agg(name, value) as figures from $schema._figures
			where handler in (select name from $schema._progress) group by handler) counted`
	var status Status
	rows, _ := s.Query(ctx, s.store.sql(tableQuery))
	if status.Tables, err = pgx.CollectRows(rows, pgx.RowToStructByPos[TableStatus]); err != nil {
		return &status, s.store.explainMissing(err)
	}
	rows, _ = s.Query(ctx, s.store.sql(chainQuery))
	status.Chains, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (c ChainStatus, err error) {
		var trust Trust
		err = row.Scan(&c.Name, &c.ID, &c.Head, &c.Finalized, &trust, &c.Problem)
		c.Checks, c.Distrusted = append([]string{}, trust.Checks...), trust.Distrusted
		c.BackgroundProof = trust.ProofBudget.GetStatus(time.Now())
		c.summarise(status.Tables)
		return c, err
	})
	if err == nil {
		err = s.QueryRow(ctx, s.store.sql(figuresQuery)).Scan(&status.Figures, &status.ReplicaAge)
	}
	return &status, err
}

// summarise takes the chain's progress from that of its slowest table. One that
// has reached its end holds nothing back, and has nothing to prove outside its blocks.
func (c *ChainStatus) summarise(tables []TableStatus) {
	c.Indexed, c.Verified = chain.Forever, chain.Forever
	var provedFractions []float64
	covered := chain.Span{First: chain.Forever, Last: -1}
	proved := chain.Spans{{First: 0, Last: chain.Forever}}
	for _, t := range tables {
		if t.ChainID != c.ID {
			continue
		}
		end := *cmp.Or(t.End, new(chain.Forever))
		if t.Indexed >= max(t.First, 0) {
			provedFractions = append(provedFractions, t.ProvedFraction)
		}
		if t.Indexed < end {
			c.Indexed = min(c.Indexed, t.Indexed)
		}
		if t.Verified < end {
			c.Verified = min(c.Verified, t.Verified)
		}
		if covered.Last = max(covered.Last, t.Indexed); t.Fetched {
			covered.First = min(covered.First, t.First)
			proved = proved.Intersect(t.Proved.With(chain.Span{Last: t.First - 1}).With(chain.Span{First: end + 1, Last: chain.Forever}))
		}
	}
	c.Indexed, c.Verified = min(c.Indexed, covered.Last), min(c.Verified, covered.Last)
	if len(provedFractions) > 0 {
		c.ProvedFraction = slices.Min(provedFractions)
	}
	c.Unverified = c.Indexed - c.Verified
	c.Proved = append(chain.Spans{}, proved.Within(covered)...)
}
