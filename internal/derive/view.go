package derive

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"sluice/internal/config"
	"sluice/internal/store"
	"sluice/internal/table"
)

// View is any select, served like a table.
type View config.View

// Derive orders the view as the chain is if it has the columns for that, and
// otherwise by its key.
func (v View) Derive(ctx context.Context, tx pgx.Tx, known *store.Registration) (*store.Derived, error) {
	s, err := examine(ctx, tx, v.Derived, known)
	if err != nil {
		return nil, err
	}
	t := &table.Table{Name: v.Name, Route: v.Route, Comment: "a view", Columns: s.columns, View: &table.View{SQL: s.sql, Reads: s.reads}}
	for _, name := range positionColumns {
		if c, _ := t.Column(name); c.Type != table.Number {
			break
		}
		t.Key = append(t.Key, name)
	}
	if len(t.Key) < 2 || len(s.reads) == 0 {
		t.Key = nil
	}
	for _, word := range v.Key {
		c, err := s.column(s.columns, word)
		switch {
		case err != nil:
			return nil, err
		case !c.Bounded():
			return nil, word.Errorf("a view's key cannot hold JSON or an array; choose another column than %q", c.Name)
		case !slices.Contains(t.Key, c.Name):
			t.Key = append(t.Key, c.Name)
		}
	}
	return &store.Derived{Tables: []*table.Table{t}}, s.inheritIndexes(ctx, tx, t, known)
}

// inheritIndexes describes, under the view's names, the ordered indexes of the
// table that its block_number comes straight from. They give the view's order too.
func (s *selection) inheritIndexes(ctx context.Context, tx pgx.Tx, view *table.Table, known *store.Registration) error {
	described, err := tx.Conn().PgConn().Prepare(ctx, "", s.Select.Text, nil)
	block := slices.Index(view.ColumnNames(), "block_number")
	if err != nil || block < 0 || !view.InChainOrder() {
		return err
	}
	origin := described.Fields[block].TableOID
	var name string
	const query = "select coalesce((select name from _tables where relation = $1::oid), '')"
	if err := tx.QueryRow(ctx, query, origin).Scan(&name); err != nil || known.Table(name) == nil {
		return err
	}
	source, renamed := known.Table(name), map[string]string{}
	for _, field := range described.Fields {
		if at := int(field.TableAttributeNumber) - 1; field.TableOID == origin && 0 <= at && at < len(source.Columns) {
			renamed[source.Columns[at].Name] = field.Name
		}
	}
	for _, index := range source.Indexes {
		var columns []string
		for _, column := range index.Columns {
			columns = append(columns, renamed[column])
		}
		if index.Ordered && !slices.Contains(columns, "") {
			view.Indexes = append(view.Indexes, table.Index{Columns: columns, Ordered: true})
		}
	}
	return nil
}
