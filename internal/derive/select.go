// Package derive keeps tables that SQL defines: rollups, calls and views.
//
// PostgreSQL itself parses each select and says what it reads and gives, so
// what is checked here is what will run.
package derive

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"sluice/internal/config"
	"sluice/internal/store"
	"sluice/internal/store/sqlcheck"
	"sluice/internal/table"
)

// trial names the view by which a select is examined.
const trial = "_trial"

// A selection is a select as the database understands it.
type selection struct {
	config.Derived
	columns []table.Column
	sql     string // gives each column as the type that describes it
	query   *sqlcheck.Query
	reads   []string // sluice's tables and views, directly or not
}

const createTrialView = "create view " + trial + " as "

// withTrialView runs inspect while the view trial has query as its definition.
func withTrialView(ctx context.Context, tx pgx.Tx, query string, inspect func() error) error {
	savepoint, err := tx.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = savepoint.Rollback(ctx) }()
	if _, err := tx.Conn().PgConn().ExecParams(ctx, createTrialView+query, nil, nil, nil, nil).Close(); err != nil {
		return err
	}
	return inspect()
}

// examine reads what the catalog says about an entry's select.
func examine(ctx context.Context, tx pgx.Tx, entry config.Derived, known *store.Registration) (*selection, error) {
	s := &selection{Derived: entry}
	err := withTrialView(ctx, tx, entry.Select.Text, func() (err error) {
		if s.query, err = known.LoadQuery(ctx, tx, trial); err != nil {
			return err
		}
		s.reads = s.query.ListSources()
		return s.findColumns(ctx, tx)
	})
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Severity == "ERROR" && s.query == nil {
		return nil, entry.Select.ErrorAt(int(pgErr.Position)-1-len(createTrialView), "in the select of %s: %s",
			entry.Name, strings.TrimSpace(pgErr.Message+". "+pgErr.Hint))
	}
	return s, err
}

// checkSources refuses a select whose result could change while its indexed tables do not.
func (s *selection) checkSources(ctx context.Context, tx pgx.Tx, known *store.Registration) error {
	refuseSource := func(source, reason string) error {
		return s.Select.Errorf("the select of %s reads %s, %s; it can read only tables of events, blocks and calls "+
			"that keep all their rows, so join the rest in a view", s.Name, source, reason)
	}
	if others := s.query.ListOtherRelations(); len(others) > 0 {
		return refuseSource(others[0], "which is not one of those that the config indexes before it")
	}
	for _, name := range s.reads {
		if reason := known.Changing[name]; reason != "" {
			return refuseSource(name, reason)
		}
	}
	if len(s.reads) == 0 {
		return s.Select.Errorf("the select of %s reads no indexed table", s.Name)
	}
	function, err := s.query.FindMutableFunction(ctx, tx)
	if err == nil && function == "" {
		function, err = s.findRelativeTime(ctx, tx)
	}
	if err != nil || function == "" {
		return err
	}
	return s.Select.Errorf("the select of %s uses %s, whose result can change from one run to the next; "+
		"use only immutable functions that read no table, and block_time for the time", s.Name, function)
}

var relativeTimeLiteral = regexp.MustCompile(`(?i)'[\d\s:.+-]*(?:now|today|tomorrow|yesterday)\b[^']*'`)

// findRelativeTime returns a literal such as 'today' that PostgreSQL parses as a time, or "".
// The parse tree has only the resulting constant, so the select is parsed again with an invalid time in its place.
func (s *selection) findRelativeTime(ctx context.Context, tx pgx.Tx) (string, error) {
	text := s.Select.Text
	for _, match := range relativeTimeLiteral.FindAllStringIndex(text, -1) {
		err := withTrialView(ctx, tx, text[:match[0]]+"'invalid'"+text[match[1]:], func() error { return nil })
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); !ok && err != nil {
			return "", err
		} else if ok && pgErr.Code == pgerrcode.InvalidDatetimeFormat {
			return text[match[0]:match[1]], nil
		}
	}
	return "", nil
}

// columnTypes has the types that are stored as they are, or by a cast that loses nothing.
var columnTypes = map[uint32]table.Type{
	pgtype.BoolOID: table.Boolean, pgtype.Int2OID: table.Integer, pgtype.Int4OID: table.Integer, pgtype.Int8OID: table.Bigint,
	pgtype.NumericOID: table.Numeric, pgtype.Float4OID: table.Numeric, pgtype.Float8OID: table.Numeric,
	pgtype.ByteaOID: table.Bytes, pgtype.JSONOID: table.JSON, pgtype.JSONBOID: table.JSON,
	pgtype.TimestamptzOID: table.Time, pgtype.TimestampOID: table.Time, pgtype.DateOID: table.Time,
}

var positionColumns = []string{"chain_id", "block_number", "log_index"}

// findColumns describes each column. One of any other type is shown as its text.
func (s *selection) findColumns(ctx context.Context, tx pgx.Tx) error {
	const query = `
		select a.attname, case when t.typcategory = 'A' then t.typelem else t.oid end, t.typcategory = 'A'
		from pg_attribute a join pg_type t on t.oid = a.atttypid
		where a.attrelid = $1::text::regclass and a.attnum > 0 order by a.attnum`
	var casts []string
	var name string
	var oid uint32
	var array bool
	rows, _ := tx.Query(ctx, query, trial)
	_, err := pgx.ForEachRow(rows, []any{&name, &oid, &array}, func() error {
		c := table.Column{Name: name, Type: table.Text, Array: array, Nullable: true}
		if t, ok := columnTypes[oid]; ok {
			c.Type = t
		}
		value := store.Quote(name)
		if c.Array && (c.Type == table.JSON || c.Type == table.Time) {
			c.Type, c.Array, value = table.JSON, false, "to_jsonb("+value+")"
		} else if oid == pgtype.TimestampOID || oid == pgtype.DateOID {
			value += "::timestamp at time zone 'UTC'" // whatever the reader's zone is
		}
		c.Short = !c.Array && c.Type != table.JSON
		if slices.Contains(positionColumns, name) && !c.Array && (c.Type == table.Bigint || c.Type == table.Integer) {
			c.Type = table.Number
		}
		s.query.RefineColumn(&c, len(s.columns))
		s.columns, casts = append(s.columns, c), append(casts, fmt.Sprintf("(%s)::%s as %s", value, c.SQLType(), store.Quote(name)))
		return nil
	})
	// The newline ends a comment on the select's last line.
	s.sql = fmt.Sprintf("select %s from (%s\n) selected", strings.Join(casts, ", "), s.Select.Text)
	return err
}

// column finds one that the config names.
func (s *selection) column(columns []table.Column, name config.Word) (table.Column, error) {
	t := table.Table{Columns: columns}
	c, ok := t.Column(name.Text)
	if !ok {
		return c, name.Errorf("%s has no column %q; it has %s", s.Name, name.Text, strings.Join(t.ColumnNames(), ", "))
	}
	return c, nil
}

// require fails unless the select has these columns of the given type.
func (s *selection) require(kind table.Type, why string, names ...string) error {
	for _, name := range names {
		if c, _ := (&table.Table{Columns: s.columns}).Column(name); c.Type != kind || c.Array {
			return s.Select.Errorf("the select of %s must give a column %s of type %s, %s", s.Name, name, table.Column{Type: kind}.SQLType(), why)
		}
	}
	return nil
}

// addIndexes gives t the entry's indexes, after the one for chain order.
func (s *selection) addIndexes(t *table.Table) error {
	t.Indexes = []table.Index{{Columns: t.Key}}
	for _, words := range s.Indexes {
		index := table.Index{Ordered: true}
		for _, word := range words {
			c, err := s.column(t.Columns, word)
			if err != nil {
				return err
			}
			if !c.Bounded() && len(words) > 1 {
				return word.Errorf("values of the column %q can be too long for an index of several columns; index it alone", c.Name)
			}
			index.Columns, index.Ordered = append(index.Columns, c.Name), c.Bounded()
		}
		if len(words) > 0 {
			t.Indexes = append(t.Indexes, index)
		}
	}
	return nil
}

var layoutOrQuoted = regexp.MustCompile(`(?:\s|--.*)+|'[^']*'|"[^"]*"`)

// identity is the same for selects that differ only in spacing and comments.
func (s *selection) identity() string {
	if strings.ContainsAny(s.Select.Text, `$\`) || strings.Contains(s.Select.Text, "/*") { // other ways to quote
		return s.Select.Text
	}
	return strings.TrimSpace(layoutOrQuoted.ReplaceAllStringFunc(s.Select.Text, func(token string) string {
		if token[0] == '\'' || token[0] == '"' {
			return token
		}
		return " "
	}))
}
