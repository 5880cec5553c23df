package graphql

import (
	"fmt"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"

	"sluice/internal/convert"
	"sluice/internal/query"
	"sluice/internal/table"
)

// A test is what a field of a filter asks: a query.Filter that lacks only its values.
type test struct {
	query.Filter
	takesNull bool
}

// A suffix makes a test of a column.
type suffix struct {
	name string
	test
	takes *ast.Type
}

// suffixesOf lists the tests that a column takes.
func suffixesOf(c table.Column) (all []suffix) {
	one, equal := optional(getScalarName(c)), query.Filter{Op: query.Eq}
	bothWays := func(name string, t test, takes *ast.Type) {
		negated := t
		negated.Not = true
		all = append(all, suffix{name, t, takes}, suffix{"_not" + name, negated, takes})
	}
	switch {
	case c.Type == table.JSON:
		return nil
	case c.Array:
		bothWays("", test{query.Filter{Match: query.Match{Kind: query.Elements}}, true}, listOf(one))
		bothWays("_has", test{Filter: equal}, one)
		return all
	}
	bothWays("", test{equal, true}, one)
	bothWays("_in", test{Filter: equal}, listOf(one))
	if c.Type == table.Boolean {
		return all
	}
	for _, op := range []query.Op{query.Gt, query.Gte, query.Lt, query.Lte} {
		all = append(all, suffix{"_" + string(op), test{Op: op}, one})
	}
	for _, pattern := range patterns {
		if c.Type == table.Text || c.Type == table.Bytes && !pattern.match.AnyCase {
			bothWays(pattern.name, test{Match: pattern.match}, optional("String"))
		}
	}
	return all
}

var patterns = []struct {
	name  string
	match query.Match
}{
	{"_contains", query.Match{Kind: query.Contains}},
	{"_starts_with", query.Match{Kind: query.StartsWith}},
	{"_ends_with", query.Match{Kind: query.EndsWith}},
	{"_contains_nocase", query.Match{Kind: query.Contains, AnyCase: true}},
	{"_starts_with_nocase", query.Match{Kind: query.StartsWith, AnyCase: true}},
	{"_ends_with_nocase", query.Match{Kind: query.EndsWith, AnyCase: true}},
}

func (e *entity) defineFilter(name string) {
	e.filter = &ast.Definition{Kind: ast.InputObject, Name: name, Description: "All of its fields must hold.", Fields: ast.FieldList{
		{Name: "AND", Type: listOf(optional(name)), Description: "All of these must hold."},
		{Name: "OR", Type: listOf(optional(name)), Description: "One of these must hold."},
	}}
	e.tests = map[string]test{}
	for i, c := range e.Columns {
		for _, s := range suffixesOf(c) {
			field := e.object.Fields[i].Name + s.name
			s.Columns = []string{c.Name}
			e.filter.Fields, e.tests[field] = append(e.filter.Fields, &ast.FieldDefinition{Name: field, Type: s.takes}), s.test
		}
	}
}

// filters reads a coerced value of the entity's filter type.
func (e *entity) filters(where *ast.Value) (all []query.Filter, err error) {
	if isNull(where) {
		return nil, nil
	}
	for _, part := range where.Children {
		t, isTest := e.tests[part.Name]
		// To pass over a null would widen the answer.
		if isNull(part.Value) && !t.takesNull || slices.ContainsFunc(part.Value.Children, func(item *ast.ChildValue) bool { return isNull(item.Value) }) {
			return nil, fmt.Errorf("%s cannot take null; give it a value, or leave it out", part.Name)
		}
		if isTest {
			all = append(all, t.of(part.Value))
			continue
		}
		members := make([][]query.Filter, len(part.Value.Children))
		for i, member := range part.Value.Children {
			if members[i], err = e.filters(member.Value); err != nil {
				return nil, err
			}
		}
		if part.Name == "AND" {
			all = append(all, slices.Concat(members...)...)
		} else {
			all = append(all, query.Filter{Any: members})
		}
	}
	return all, nil
}

func (t test) of(v *ast.Value) query.Filter {
	f := t.Filter
	switch {
	case isNull(v):
		f.Op, f.Match = "", query.Match{Kind: query.Null}
	case v.Kind != ast.ListValue:
		f.Values = []string{v.Raw}
	case len(v.Children) == 0 && f.Op == query.Eq:
		f.Any = [][]query.Filter{} // one of nothing
	default:
		f.Values = convert.Each(v.Children, func(item *ast.ChildValue) string { return item.Value.Raw })
	}
	return f
}
