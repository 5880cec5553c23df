package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// Removal names rows of a table by their keys. A key is the encoded values of
// the table's Unique columns, without chain_id.
type Removal struct {
	Table *table.Table
	Keys  []string
}

// byKey returns SQL that gives what of each row with one of the keys, and its
// arguments. The lateral form has to use the index, however stale the statistics.
func (s *Store) byKey(t *table.Table, chainID int64, keys []string, what string) (query string, args [][]byte) {
	names := t.Unique[:len(t.Unique)-1]
	rests := make([][]byte, len(keys))
	for i, key := range keys {
		rests[i] = []byte(key)
	}
	var arrays, matches []string
	for i, name := range names {
		column, _ := t.Column(name)
		var array table.Rows
		mark := array.BeginArray(column.Type, len(keys))
		for k := range rests {
			var value []byte
			value, rests[k] = table.NextValue(rests[k])
			array.Bytes(value)
		}
		args = append(args, array.Encoded()[mark:])
		arrays = append(arrays, fmt.Sprintf("$%d::%s[]", i+1, column.SQLType()))
		matches = append(matches, fmt.Sprintf("t.%s = wanted.%[1]s", Quote(name)))
	}
	return fmt.Sprintf("select found.* from unnest(%s) wanted (%s), lateral (select %s from %s t where %s and chain_id = %d offset 0) found",
		strings.Join(arrays, ", "), Quote(names...), what, s.Qualified(t.Name), strings.Join(matches, " and "), chainID), args
}

var binaryFormat = []int16{pgx.BinaryFormatCode}

func (s *Store) remove(ctx context.Context, tx pgx.Tx, chainID int64, r Removal) error {
	if len(r.Keys) == 0 {
		return nil
	}
	places, args := s.byKey(r.Table, chainID, r.Keys, "ctid")
	statement := fmt.Sprintf("delete from %s where ctid = any (array(%s))", s.Qualified(r.Table.Name), places)
	if _, err := tx.Conn().PgConn().ExecParams(ctx, statement, args, nil, binaryFormat, nil).Close(); err != nil {
		return fmt.Errorf("write to table %s: %w", r.Table.Name, err)
	}
	return nil
}

// RowsByKey returns the rows that have these keys, in the form of Rows.Encoded.
func (s *Store) RowsByKey(ctx context.Context, chainID int64, t *table.Table, keys []string) (found [][]byte, err error) {
	query, args := s.byKey(t, chainID, keys, Quote(t.ColumnNames()...))
	row := table.NewRows(t, 0)
	err = s.each(ctx, query, args, func(values [][]byte) {
		row.Reset()
		row.Begin()
		for _, value := range values {
			if value == nil {
				row.Null()
			} else {
				row.Bytes(value)
			}
		}
		found = append(found, append([]byte(nil), row.Encoded()...))
	})
	return found, err
}

// Scan hands take the values of a cursor's rows in span, in chain order. It must not keep them.
func (s *Store) Scan(ctx context.Context, chainID int64, c *Cursor, span chain.Span, take func(values [][]byte)) error {
	t := c.Tables[0]
	return s.each(ctx, fmt.Sprintf("select %s from %s order by %s", Quote(t.ColumnNames()...), s.rowsOf(t, chainID, c, span), Quote(t.Key...)), nil, take)
}

// During a backfill the planner expects hardly any rows, and would sort all that follow to give the first.
var byIndex = pgx.TxOptions{BeginQuery: "begin read only; set local enable_sort = off; set local jit = off"}

func (s *Store) each(ctx context.Context, query string, args [][]byte, take func(values [][]byte)) error {
	return pgx.BeginTxFunc(ctx, s.pool, byIndex, func(tx pgx.Tx) error {
		rows := tx.Conn().PgConn().ExecParams(ctx, query, args, nil, binaryFormat, binaryFormat)
		for rows.NextRow() {
			take(rows.Values())
		}
		_, err := rows.Close()
		return err
	})
}
