package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/convert"
	"sluice/internal/sink"
	"sluice/internal/table"
)

// Recall adds to children those that the stored rows of an origin name, through a block.
func (s *Store) Recall(ctx context.Context, chainID int64, origin sink.Origin, through int64, children *sink.Children) error {
	address, args := Quote(origin.Column), []any{chainID, through}
	if origin.Path != nil {
		address, args = s.sql("$schema.unhex(")+address+" #>> $3)", append(args, origin.Path)
	}
	query := fmt.Sprintf("select %s, block_number from %s where chain_id = $1 and block_number <= $2", address, s.Qualified(origin.Table))
	var child chain.Address
	var block int64
	rows, _ := s.pool.Query(ctx, query, args...)
	_, err := pgx.ForEachRow(rows, []any{&child, &block}, func() error {
		children.Add(child, block)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the contracts that %s names: %w", origin.Table, err)
	}
	return nil
}

// ListAdmittedChildren returns the children whose logs from before their announcement a table has.
func (s *Store) ListAdmittedChildren(ctx context.Context, chainID int64, tableName string) ([]chain.Address, error) {
	rows, _ := s.pool.Query(ctx, s.sql("select address from $schema._admitted_children where chain_id = $1 and table_name = $2"), chainID, tableName)
	return pgx.CollectRows(rows, pgx.RowTo[chain.Address])
}

// BuildAdmission returns the step that adds addresses to a table's admitted children.
func (s *Store) BuildAdmission(chainID int64, tableName string, addresses []chain.Address) Step {
	const insert = "insert into %s (chain_id, table_name, address) select $1, %s, unnest(%s) on conflict do nothing"
	return Step{Entry: tableName, SQL: fmt.Sprintf(insert, s.Qualified("_admitted_children"), literal(tableName), formatAddressArray(addresses)), Args: []int64{chainID}}
}

// BuildRevocation returns the step that removes addresses from a table's admitted children.
func (s *Store) BuildRevocation(chainID int64, tableName string, addresses []chain.Address) Step {
	const remove = "delete from %s where chain_id = $1 and table_name = %s and address = any (%s)"
	return Step{Entry: tableName, SQL: fmt.Sprintf(remove, s.Qualified("_admitted_children"), literal(tableName), formatAddressArray(addresses)), Args: []int64{chainID}}
}

// FindFirstLogs returns the address and block of the first stored log, decoded or not, of each of addresses.
func (s *Store) FindFirstLogs(ctx context.Context, chainID int64, c *Cursor, addresses []chain.Address) ([]chain.Log, error) {
	selects := convert.Each(c.allTables(), func(t *table.Table) string {
		return "select address, block_number from " + s.rowsOf(t, chainID, c, c.Span)
	})
	const query = "select address, min(block_number) from (%s) logs where address = any (%s) group by address"
	rows, _ := s.pool.Query(ctx, fmt.Sprintf(query, strings.Join(selects, " union all "), formatAddressArray(addresses)), pgx.QueryExecModeExec)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (l chain.Log, err error) {
		err = row.Scan(&l.Address, &l.BlockNumber)
		return l, err
	})
}

func formatAddressArray(addresses []chain.Address) string {
	elements := convert.Each(addresses, func(address chain.Address) string { return fmt.Sprintf(`"\\x%x"`, address[:]) })
	return literal("{"+strings.Join(elements, ",")+"}") + "::bytea[]"
}
