package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"sluice/internal/store/sqlcheck"
	"sluice/internal/table"
)

// Registration is what applying a layout came to.
type Registration struct {
	Changes []string
	Tables  []*table.Table // all that the layout has
	// Changing says, of each table that does not only grow, why not.
	Changing map[string]string

	schemaName string
	chains     map[int64]*revisedChain
}

// LoadQuery reads a view that may read the layout's tables.
func (r *Registration) LoadQuery(ctx context.Context, tx pgx.Tx, view string) (*sqlcheck.Query, error) {
	sources := map[string]*sqlcheck.Source{}
	for _, t := range r.Tables {
		source := &sqlcheck.Source{Table: t}
		// A chain that has left the config keeps its cursor, and its rows.
		for _, c := range r.sortedChains() {
			if slices.ContainsFunc(c.after.Cursors, func(c Cursor) bool {
				return slices.ContainsFunc(c.Tables, func(stored *table.Table) bool { return stored.Name == t.Name || stored.Replaces == t.Name })
			}) {
				source.ChainIDs = append(source.ChainIDs, c.after.ChainID)
			}
		}
		sources[t.Name] = source
	}
	return sqlcheck.LoadQuery(ctx, tx, view, r.schemaName, sources)
}

// Table finds one of the layout's tables, or returns nil.
func (r *Registration) Table(name string) *table.Table {
	if i := slices.IndexFunc(r.Tables, func(t *table.Table) bool { return t.Name == name }); i >= 0 {
		return r.Tables[i]
	}
	return nil
}

// A revision changes which tables and cursors there are. It has the schema and
// every chain to itself, in one transaction.
type revision struct {
	*Store
	Registration
	tx     pgx.Tx
	owners map[string]string // the entries of Tables
	prune  bool
	lz4    bool // see prefersLZ4
	// grants holds, by table or view, the statements that give back its rights
	// once it has been made anew.
	grants map[string][]string
}

type revisedChain struct {
	before, after *State
	writes        Writes
	wanted        map[string]bool  // cursors that the layout has
	widened       map[string]int64 // cursors that have gained a gap, and where it begins
}

var errDryRun = errors.New("dry run")

// revise commits change, or with dryRun rolls it back.
func (s *Store) revise(ctx context.Context, dryRun bool, change func(*revision) error) error {
	err := s.alter(ctx, func(tx pgx.Tx) error {
		if err := s.migrate(ctx, tx); err != nil {
			return err
		}
		r := &revision{Store: s, tx: tx, grants: map[string][]string{}}
		r.schemaName, r.chains = s.schema, map[int64]*revisedChain{}
		r.Changing, r.owners = map[string]string{}, map[string]string{}
		if err := tx.QueryRow(ctx, prefersLZ4).Scan(&r.lz4); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, s.sql("select chain_id from $schema._chains order by chain_id"))
		ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
		for i := 0; err == nil && i < len(ids); i++ {
			err = r.loadChain(ctx, ids[i])
		}
		if err != nil {
			return err
		}
		if err := r.recordFeedHistories(ctx, dryRun); err != nil {
			return err
		}
		if err := change(r); err != nil || !dryRun {
			return err
		}
		return errDryRun
	})
	if errors.Is(err, errDryRun) {
		return nil
	}
	return err
}

func (r *revision) loadChain(ctx context.Context, id int64) error {
	if err := r.lock(ctx, r.tx, ChainLease(id)); err != nil {
		return err
	}
	state, err := r.load(ctx, r.tx, id)
	if err == nil {
		r.chains[id] = &revisedChain{before: state, after: state.Clone(), wanted: map[string]bool{}, widened: map[string]int64{}}
	}
	return err
}

func (r *Registration) sortedChains() []*revisedChain {
	var chains []*revisedChain
	for _, id := range slices.Sorted(maps.Keys(r.chains)) {
		chains = append(chains, r.chains[id])
	}
	return chains
}

// save writes the chains that have changed. The others' writers are not disturbed.
func (r *revision) save(ctx context.Context) error {
	for _, c := range r.sortedChains() {
		if !reflect.DeepEqual(c.before, c.after) {
			if err := r.write(ctx, r.tx, &pgx.Batch{}, c.before, c.after, c.writes); err != nil {
				return err
			}
			c.before, c.writes = c.after.Clone(), Writes{}
		}
	}
	return nil
}

func (r *revision) note(format string, args ...any) {
	if change := fmt.Sprintf(format, args...); !slices.Contains(r.Changes, change) {
		r.Changes = append(r.Changes, change)
	}
}

// exec runs a query that is a constant.
func (r *revision) exec(ctx context.Context, query string, args ...any) error {
	_, err := r.tx.Exec(ctx, r.sql(query), args...)
	return err
}

// ddl runs a statement that was put together from quoted names. The extended
// protocol makes sure that it is only one, even if a user's select is part of it.
func (r *revision) ddl(ctx context.Context, statements ...string) error {
	if len(statements) == 0 {
		return nil
	}
	var batch pgconn.Batch
	for _, statement := range statements {
		batch.ExecParams(statement, nil, nil, nil, nil)
	}
	return r.tx.Conn().PgConn().ExecBatch(ctx, &batch).Close()
}
