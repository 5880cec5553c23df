package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/proof"
)

// State is all that is known of one chain apart from its rows. A writer clones
// it, changes the clone, and commits the two; what differs is written.
type State struct {
	ChainID     int64
	Name        string
	Step        int64
	Epoch       int64
	Head        int64
	Finalized   int64
	Trust       Trust
	Problem     string // why the chain is not advancing, if it is not
	Cursors     []Cursor
	Checkpoints chain.Branch // that all the rows come from

	holds Holds // read only for a revision
}

// Trust says how the chain's answers are checked.
type Trust struct {
	Rules      proof.Rules `json:"rules"`
	Verify     string      `json:"verify"` // the mode that the cursors were checked under
	Checks     []string    `json:"checks"`
	Distrusted []string    `json:"distrusted"` // endpoints that failed a check
	Tagged     []string    `json:"tagged"`     // endpoints among which the finality tag has been seen
	Endpoints  []string    `json:"endpoints"`  // those that the cursors were checked with

	// EndpointDigests identifies each of Endpoints, whose name depends on its position in the config.
	EndpointDigests []string `json:"endpoint_digests"`

	ProofBudget ProofBudget `json:"proof_budget"`
}

// Cursor finds a cursor by name, or returns nil.
func (s *State) Cursor(name string) *Cursor {
	for i := range s.Cursors {
		if s.Cursors[i].Name == name {
			return &s.Cursors[i]
		}
	}
	return nil
}

// put adds a cursor, or replaces the one of its name.
func (s *State) put(c Cursor) *Cursor {
	if s.Cursor(c.Name) == nil {
		s.Cursors = append(s.Cursors, c)
	}
	*s.Cursor(c.Name) = c
	return s.Cursor(c.Name)
}

// Clone returns a copy whose fields, cursors and checkpoints can be assigned to.
func (s *State) Clone() *State {
	clone := *s
	clone.Cursors, clone.Checkpoints = slices.Clone(s.Cursors), slices.Clone(s.Checkpoints)
	return &clone
}

// Load reads a chain's state.
func (s *Store) Load(ctx context.Context, chainID int64) (state *State, err error) {
	err = s.Read(ctx, func(snapshot *Snapshot) error {
		state, err = s.load(ctx, snapshot, chainID)
		return err
	})
	return state, err
}

func (s *Store) load(ctx context.Context, tx pgx.Tx, chainID int64) (*State, error) {
	const chainQuery = `
		select name, step, epoch, head, finalized, trust, problem from $schema._chains where chain_id = $1`
	const cursorQuery = `
		select name, entry, kind, sources, configured, definition, start_block, coalesce(end_block, $2), keep,
		       progress, caught_up,
		       (select jsonb_agg(t.description order by array_position(c.tables, t.name))
		        from $schema._tables t where t.name = any (c.tables))
		from $schema._cursors c where chain_id = $1 order by name`
	const checkpointQuery = `
		select number, hash from $schema._checkpoints where chain_id = $1 order by number`

	state := &State{ChainID: chainID}
	var batch pgx.Batch
	batch.Queue(s.sql(chainQuery), chainID).QueryRow(func(row pgx.Row) error {
		err := row.Scan(&state.Name, &state.Step, &state.Epoch, &state.Head, &state.Finalized, &state.Trust, &state.Problem)
		if errors.Is(err, pgx.ErrNoRows) {
			return conflict("chain %d is not in schema %q; start `sluice run` to add it", chainID, s.schema)
		}
		return err
	})
	batch.Queue(s.sql(cursorQuery), chainID, chain.Forever).Query(func(rows pgx.Rows) (err error) {
		state.Cursors, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (c Cursor, err error) {
			err = row.Scan(&c.Name, &c.Entry, &c.Kind, &c.Sources, &c.Configured, &c.Definition, &c.Start, &c.End, &c.Keep,
				&c.Progress, &c.CaughtUp, &c.Tables)
			return c, err
		})
		return err
	})
	batch.Queue(s.sql(checkpointQuery), chainID).Query(func(rows pgx.Rows) (err error) {
		state.Checkpoints, err = pgx.CollectRows(rows, pgx.RowToStructByPos[chain.Ref])
		return err
	})
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("read the state of chain %d: %w", chainID, err)
	}
	return state, nil
}
