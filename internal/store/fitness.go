package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"sluice/internal/store/sqlcheck"
	"sluice/internal/table"
)

// Unfit says why rows and unwinds in chain order would not add up to a table, or
// with finalized why a row of a final block might not be final. It is empty if they would.
func (s *Snapshot) Unfit(ctx context.Context, t *Served, finalized bool) (reason string, err error) {
	if !t.Derived() {
		return "", nil
	}
	return s.store.unfit(ctx, s, t.Name, finalized)
}

// A sourcePart is a table, or one that a view reads.
type sourcePart struct {
	Table        *table.Table
	ChainIDs     []int64
	IsConfigured bool
}

func (s *Store) loadSourceParts(ctx context.Context, tx pgx.Tx, name string) ([]sourcePart, error) {
	const query = `
		with ` + sourceParts + `
		select description, array(select chain_id from $schema._cursors where parts.name = any (tables) order by 1),
		       exists (select from $schema._cursors where parts.name = any (tables) and configured)
		from parts order by name <> $1, name`
	rows, _ := tx.Query(ctx, s.sql(query), name)
	parts, err := pgx.CollectRows(rows, pgx.RowToStructByPos[sourcePart])
	if err == nil && len(parts) == 0 {
		return nil, ErrNoTable
	}
	return parts, err
}

// loadViewQuery takes a view, followed by the tables that it reads.
func (s *Store) loadViewQuery(ctx context.Context, tx pgx.Tx, parts []sourcePart) (*sqlcheck.Query, error) {
	sources := map[string]*sqlcheck.Source{}
	for _, part := range parts {
		sources[part.Table.Name] = &sqlcheck.Source{Table: part.Table, ChainIDs: part.ChainIDs}
	}
	return sqlcheck.LoadQuery(ctx, tx, s.Qualified(parts[0].Table.Name), s.schema, sources)
}

const backwardCondition = "joined.block_number <= event.block_number"

const notFinalSuffix = ", so a final block's row can have values that are not final; leave out finalized, or use it on the events"

func (s *Store) unfit(ctx context.Context, tx pgx.Tx, name string, finalized bool) (reason string, err error) {
	parts, err := s.loadSourceParts(ctx, tx, name)
	if err != nil {
		return "", err
	}
	t := parts[0].Table
	updatedIndex := slices.IndexFunc(parts, func(p sourcePart) bool { return p.Table.Journal != "" })
	callsIndex := slices.IndexFunc(parts, func(p sourcePart) bool { return p.Table.Select != "" })
	isNumber := func(name string) bool { column, _ := t.Column(name); return column.Type == table.Number }
	switch {
	case updatedIndex == 0:
		return "its rows are updated in place, and no unwind could bring their old values back; follow the events that it is made from", nil
	case updatedIndex > 0:
		return "it reads " + parts[updatedIndex].Table.Name + ", whose rows are updated in place; follow a view of events alone", nil
	case !slices.ContainsFunc(parts, func(p sourcePart) bool { return p.IsConfigured }) || !t.InChainOrder() || !isNumber(t.Key[0]) || !isNumber(t.Key[1]):
		return "its rows have no place in a chain; select the chain_id and block_number of an indexed table", nil
	case finalized && callsIndex >= 0:
		return "the calls of " + parts[callsIndex].Table.Name + " are made at the head" + notFinalSuffix, nil
	case t.View == nil:
		return "", nil
	}
	query, err := s.loadViewQuery(ctx, tx, parts)
	if err != nil {
		return "", err
	}
	return findViewRefusal(ctx, tx, query, finalized)
}

func findViewRefusal(ctx context.Context, tx pgx.Tx, query *sqlcheck.Query, finalized bool) (reason string, err error) {
	if construct := query.FindConstruct(); construct != nil {
		return "its select, or a view that it reads, has " + construct.Name +
			", so a later block could change a row that has been sent; select one row for each event", nil
	}
	if function, err := query.FindMutableFunctionInView(ctx, tx); err != nil {
		return "", err
	} else if function != "" {
		return "its select uses " + function + ", whose result can change after a row has been sent; " +
			"use only immutable functions that read no table", nil
	}
	analysis, sqlErr := query.Analyze()
	switch {
	case sqlErr != nil:
		return "its select " + sqlErr.Error(), nil //nolint:nilerr // The error is the reason.
	case finalized && len(analysis.Dependencies) > 0:
		return "its select can join a row to one of a later block" + notFinalSuffix +
			", or add `" + backwardCondition + "` to the join", nil
	}
	return "", nil
}
