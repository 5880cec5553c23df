package derive

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/jackc/pgx/v5"

	"sluice/internal/abi"
	"sluice/internal/config"
	"sluice/internal/processor/calls"
	"sluice/internal/store"
	"sluice/internal/table"
)

// Calls is a table with one row for each address and arguments of its select.
type Calls config.Calls

// Derive describes the table: the chain, the address, the arguments, the block
// in which the select first gave those, the functions' outputs, and the block they were read at.
func (c Calls) Derive(ctx context.Context, tx pgx.Tx, known *store.Registration) (*store.Derived, error) {
	s, err := examine(ctx, tx, c.Derived, known)
	if err != nil {
		return nil, err
	}
	if err := s.checkSources(ctx, tx, known); err != nil {
		return nil, err
	}
	if err := s.require(table.Number, "to say when each address was met", "chain_id", "block_number"); err != nil {
		return nil, err
	}
	if err := s.require(table.Bytes, "for the contract to call", "address"); err != nil {
		return nil, err
	}
	if err := s.checkLateRows(); err != nil {
		return nil, err
	}
	arguments := slices.DeleteFunc(slices.Clone(s.columns), func(c table.Column) bool {
		return c.Name == "address" || slices.Contains(positionColumns, c.Name)
	})
	t := &table.Table{
		Name: c.Name, Route: c.Route, Comment: "contract calls, each read at the head",
		Columns: slices.Concat([]table.Column{{Name: "chain_id", Type: table.Number}, {Name: "address", Type: table.Bytes, Size: 20}}, arguments),
	}
	t.Key, t.Unique = slices.Insert(t.ColumnNames(), 1, "block_number"), slices.Concat(t.ColumnNames()[1:], []string{"chain_id"})
	t.Columns = append(t.Columns, table.Column{Name: "block_number", Type: table.Number, Comment: "where the select first gave it"})

	definition, used := calls.Definition{Select: s.identity()}, map[string]bool{}
	for _, f := range c.Functions {
		names, err := c.argumentsOf(f, arguments)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			used[name] = true
		}
		definition.Functions = append(definition.Functions, calls.Function{Signature: f.String(), Arguments: names})
		for _, output := range f.Columns() {
			if _, taken := t.Column(output.Name); taken {
				return nil, c.Select.Errorf("%s would have two columns named %q; rename the select's, or call %s in an entry of its own", c.Name, output.Name, f.Name)
			}
			t.Columns = append(t.Columns, output)
		}
	}
	if _, taken := t.Column(calls.ReadBlockColumn); taken {
		return nil, c.Select.Errorf("%s would have two columns named %q; rename the select's column or the function's output", c.Name, calls.ReadBlockColumn)
	}
	t.Columns = append(t.Columns, table.Column{Name: calls.ReadBlockColumn, Type: table.Number, Nullable: true, Comment: "the block whose state was read"})
	for _, argument := range arguments {
		if !used[argument.Name] || !argument.Bounded() {
			return nil, c.Select.Errorf("the column %q of %s is no function's argument; leave it out, or give an argument that name", argument.Name, c.Name)
		}
	}
	if err := s.addIndexes(t); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(definition)
	return &store.Derived{Kind: store.Calls, Name: t.Name, Tables: []*table.Table{t}, Select: s.sql, Reads: s.reads, Definition: encoded}, err
}

// checkLateRows refuses a select that could give a key for a block that has already been read.
func (s *selection) checkLateRows() error {
	analysis, err := s.query.AnalyzeKeys()
	if err != nil {
		return s.Select.Errorf("the select of %s %v", s.Name, err)
	}
	if len(analysis.Dependencies) > 0 {
		return s.Select.Errorf("the select of %s can join a row to one of a later block, and would then miss its address; "+
			"add `joined.block_number <= event.block_number` to the join, or select greatest() of both as block_number", s.Name)
	}
	return nil
}

// argumentsOf finds the column for each input: by its name, or if it has none, by its place.
func (c Calls) argumentsOf(f *abi.Function, columns []table.Column) (names []string, err error) {
	for i, input := range f.Inputs {
		at := slices.IndexFunc(columns, func(c table.Column) bool { return c.Name == input.Name || c.Name == abi.Snake(input.Name) })
		if input.Name == "" && i < len(columns) {
			at = i
		}
		if at < 0 {
			return nil, c.Select.Errorf("the select of %s has no column for the argument `%s` of %s", c.Name, input, f.Name)
		}
		names = append(names, columns[at].Name)
	}
	return names, nil
}
