package derive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"sluice/internal/config"
	"sluice/internal/processor/rollup"
	"sluice/internal/store"
	"sluice/internal/store/sqlcheck"
	"sluice/internal/table"
)

// Rollup is a table with one row for each key of its select.
type Rollup config.Rollup

// Derive checks that the rollup comes out the same however it is stepped through.
func (r Rollup) Derive(ctx context.Context, tx pgx.Tx, known *store.Registration) (*store.Derived, error) {
	s, err := examine(ctx, tx, r.Derived, known)
	if err != nil {
		return nil, err
	}
	if construct := s.query.FindConstruct(); construct != nil {
		return nil, s.Select.Errorf("the rows of %s would depend on when and in what steps it is run, since its select has %s; %s",
			s.Name, construct.Name, construct.Alternative)
	}
	if err := s.checkSources(ctx, tx, known); err != nil {
		return nil, err
	}
	if err := s.require(table.Number, "to say which event each row comes from", positionColumns...); err != nil {
		return nil, err
	}
	for i := range s.columns {
		if c := &s.columns[i]; c.Type == table.Text || c.Type == table.Bytes || c.Array {
			c.Short = !s.query.CanBeLong(i)
		}
	}
	t, merge, err := r.describe(s)
	if err != nil {
		return nil, err
	}
	definition, err := s.buildRollupDefinition(ctx, tx, known, merge)
	return &store.Derived{
		Kind: store.Rollup, Name: t.Name, Tables: []*table.Table{t},
		Select: s.sql, Reads: s.reads, Definition: definition, Correlated: s.query.IsCorrelated(),
	}, err
}

func (s *selection) buildRollupDefinition(ctx context.Context, tx pgx.Tx, known *store.Registration, merge map[string]config.Merger) ([]byte, error) {
	analysis, err := s.query.Analyze()
	if err != nil {
		return nil, s.Select.Errorf("the select of %s %v", s.Name, err)
	}
	definition := rollup.Definition{
		Select: s.identity(), Merge: merge, Joins: s.query.HasJoin(), HasComputedLogIndex: !analysis.HasSourceLogIndex,
		Dependencies: analysis.Dependencies, HasAnchorLogIndex: analysis.HasAnchorLogIndex && len(analysis.Dependencies) > 0,
	}
	// A filter does not reach into a materialized CTE, which would then evaluate later blocks too.
	if analysis.HasSeveralScans || s.query.HasCTE() {
		if definition.Template, err = s.loadTemplate(ctx, tx, known); err != nil {
			return nil, err
		}
	}
	return json.Marshal(definition)
}

// loadTemplate takes the select with its casts, as the rollup's view has it.
func (s *selection) loadTemplate(ctx context.Context, tx pgx.Tx, known *store.Registration) (template *sqlcheck.Template, err error) {
	err = withTrialView(ctx, tx, s.sql, func() error {
		query, err := known.LoadQuery(ctx, tx, trial)
		if err == nil {
			template, err = query.LoadTemplate(ctx, tx)
		}
		if err != nil {
			return err
		}
		// The template reads each table through a CTE, which has no system columns and cannot be locked.
		_, err = tx.Conn().PgConn().Prepare(ctx, "", template.BuildQuery(query.Schema, "0", "0"), nil)
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Severity == "ERROR" {
			return s.Select.Errorf("the select of %s cannot be evaluated as of a past block: %s; "+
				"use no system column and no locking clause", s.Name, pgErr.Message)
		}
		return err
	})
	return template, err
}

func (r Rollup) describe(s *selection) (*table.Table, map[string]config.Merger, error) {
	position := func(name string) table.Column { return table.Column{Name: name, Type: table.Number} }
	t := &table.Table{
		Name: r.Name, Route: r.Route, Comment: "a rollup; the position is that of each row's last change",
		Columns: []table.Column{position("chain_id")}, Key: slices.Clone(positionColumns),
	}
	for _, word := range r.Key {
		c, err := s.column(s.columns, word)
		switch {
		case err != nil:
			return nil, nil, err
		case c.Type == table.JSON:
			return nil, nil, word.Errorf("a key cannot hold JSON; take the field that you need out of %q", c.Name)
		case !c.Bounded():
			return nil, nil, word.Errorf("one log could make %q too long for a key, and so stop the rollup; select %s in its place", c.Name, shortened(c))
		case !slices.Contains(positionColumns, c.Name):
			t.Columns, t.Key = append(t.Columns, c), append(t.Key, c.Name)
		}
		if c.Name != "chain_id" {
			t.Unique = append(t.Unique, c.Name)
		}
	}
	// Last, so that the index serves a query that names no chain.
	t.Unique = append(t.Unique, "chain_id")

	merge := map[string]config.Merger{}
	for _, m := range r.Merge {
		c, err := s.column(s.columns, m.Column)
		switch {
		case err != nil:
			return nil, nil, err
		case slices.Contains(t.Key, c.Name):
			return nil, nil, m.Column.Errorf("%q is part of the key or of the position; select it again under another name, and merge that", c.Name)
		case m.By == config.Sum && (c.Array || !slices.Contains([]table.Type{table.Integer, table.Bigint, table.Numeric}, c.Type)):
			return nil, nil, m.Column.Errorf("%q has the type %s, which cannot be summed", c.Name, c.SQLType())
		}
		merge[c.Name] = m.By
	}
	for _, c := range s.columns {
		switch by, merged := merge[c.Name]; {
		case by == config.Sum && c.Type == table.Integer:
			c.Type = table.Bigint
		case by == config.Sum:
			c.Type = table.Numeric
		case slices.Contains(t.Key, c.Name):
			continue
		case !merged:
			return nil, nil, r.Select.Errorf("the column %q of %s is neither in its key nor merged; add it to one, or leave it out", c.Name, r.Name)
		}
		t.Columns = append(t.Columns, c)
	}
	t.Columns = append(t.Columns, position("block_number"), position("log_index"))
	return t, merge, s.addIndexes(t)
}

// shortened suggests expressions for a column that are Bounded.
func shortened(c table.Column) string {
	name := store.Quote(c.Name)
	switch {
	case c.Array:
		return fmt.Sprintf("one element, or each by unnest(%s),", name)
	case c.Type == table.Bytes:
		return fmt.Sprintf("sha256(%s) or substr(%[1]s, 1, %d)", name, sqlcheck.MaxCutLength)
	}
	return fmt.Sprintf("md5(%s) or left(%[1]s, %d)", name, sqlcheck.MaxCutLength)
}
