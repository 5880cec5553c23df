package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
)

// Remembers reports whether the log has every unwind since a past epoch. One
// that is still to come has been lost in a failover.
func (c Coverage) Remembers(epoch int64) bool {
	return c.Epoch-keptUnwinds <= epoch && epoch <= c.Epoch
}

// Fork is where a reader's timeline left the history that the database has.
type Fork struct {
	Epoch int64 // the reader's last that the database has too
	Block int64 // the first whose rows the reader may have from lost commits, or chain.Forever
}

// FindFork compares the timeline and the epoch that a reader has with the chain's current
// ones. A reorg that is lost can have replaced any block that was not final.
func (s *Snapshot) FindFork(ctx context.Context, now Coverage, timeline, epoch int64) (Fork, error) {
	fork := Fork{epoch, chain.Forever}
	if timeline >= now.Timeline {
		if epoch > now.Epoch { // Commits are lost, and none has started the next timeline yet.
			fork = Fork{now.Epoch, now.Finalized + 1}
		}
		return fork, nil
	}
	// A timeline that was lost altogether descends from the last one before it.
	const query = `
		select least(epoch, $3), 1 + case when epoch < $3 then least(finalized, last_block) else last_block end
		from $schema._timelines where chain_id = $1 and timeline <= $2 order by timeline desc limit 1`
	err := s.QueryRow(ctx, s.store.sql(query), now.ChainID, timeline, epoch).Scan(&fork.Epoch, &fork.Block)
	return fork, err
}

// ReplacedSince returns the lowest block in which any table's rows may have been
// replaced between a past epoch of a chain and its current one, or chain.Forever.
func (s *Snapshot) ReplacedSince(ctx context.Context, now Coverage, epoch int64) (block int64, err error) {
	switch {
	case epoch == now.Epoch:
		return chain.Forever, nil
	case !now.Remembers(epoch):
		return 0, nil
	}
	replaced, err := s.store.findReplacements(ctx, s, now.ChainID, epoch, nil, 0)
	return replaced.GetFirstBlock(), err
}

// Replacements has, for each reason, the lowest block in which rows may have been replaced, or chain.Forever.
type Replacements struct{ Reorg, Repair, Edit int64 }

// GetFirstBlock returns the lowest of any reason.
func (r Replacements) GetFirstBlock() int64 { return min(r.Reorg, r.Repair, r.Edit) }

// FindReplacements returns what has happened to the source's rows since a mark's epoch.
// It moves m.From with the table's beginning, and clears m.Recreated once that is accounted for.
func (s *Snapshot) FindReplacements(ctx context.Context, source *Source, m *Mark, currentEpoch int64) (Replacements, error) {
	return s.store.findSourceReplacements(ctx, s, source, m, currentEpoch)
}

func (s *Store) findSourceReplacements(ctx context.Context, db querier, source *Source, m *Mark, currentEpoch int64) (replaced Replacements, err error) {
	replaced, extent := Replacements{chain.Forever, chain.Forever, chain.Forever}, source.Extents[m.ChainID]
	if m.Epoch != currentEpoch {
		replaced, err = s.findReplacements(ctx, db, m.ChainID, m.Epoch, source.Tables, extent.First)
	}
	if m.Recreated && extent.First >= 0 {
		replaced.Edit, m.Recreated = min(replaced.Edit, max(0, extent.Window)), false
	}
	replaced.Edit = min(replaced.Edit, m.Fit(extent))
	return replaced, err
}

// findReplacements reads the log for some tables, or with nil for all. It takes an edit or a
// repair to concern only the blocks that are stored, which begin at firstStored. A reorg also
// concerns those that have left a window, which a follower may have. One that names its tables
// has replaced no block of theirs, only which children they cover, and so counts as an edit.
func (s *Store) findReplacements(ctx context.Context, db querier, chainID, epoch int64, tables []string, firstStored int64) (r Replacements, err error) {
	const query = `
		select coalesce(min(first) filter (where reason = 'reorg' and tables is null), $5),
		       coalesce(min(greatest(first, $4)) filter (where reason not in ('reorg', 'edit')), $5),
		       coalesce(min(greatest(first, $4)) filter (where reason = 'edit' or reason = 'reorg' and tables is not null), $5)
		from $schema._unwinds, lateral (
			select first_block where tables is null or $3::text[] is null
			union all
			select value::bigint from jsonb_each(tables) where key = any ($3)) touched (first)
		where chain_id = $1 and epoch > $2`
	err = db.QueryRow(ctx, s.sql(query), chainID, epoch, tables, firstStored, chain.Forever).Scan(&r.Reorg, &r.Repair, &r.Edit)
	return r, err
}

// PastUnwind is a time that a chain's rows were replaced.
type PastUnwind struct {
	Chain   string    `json:"chain"`
	ChainID int64     `json:"chain_id"`
	Epoch   int64     `json:"epoch" doc:"Its number among the chain's unwinds."`
	First   int64     `json:"from_block" doc:"The first block that was replaced."`
	Reason  string    `json:"reason" doc:"reorg; repair, after a failed check; or edit, of the config."`
	At      time.Time `json:"at"`
}

func (s *Snapshot) recentUnwinds(ctx context.Context, perChain int) ([]PastUnwind, error) {
	const query = `
		select c.name, c.chain_id, u.epoch, u.first_block, u.reason, u.at
		from $schema._chains c join $schema._unwinds u on u.chain_id = c.chain_id and u.epoch > c.epoch - $1
		where c.chain_id in (select chain_id from $schema._status)`
	rows, _ := s.Query(ctx, s.store.sql(query), perChain)
	unwinds, err := pgx.CollectRows(rows, pgx.RowToStructByPos[PastUnwind])
	for i := range unwinds {
		unwinds[i].At = unwinds[i].At.UTC()
	}
	return unwinds, s.store.explainMissing(err)
}
