package config

import "regexp"

// Relation ties each row of a table to one row of another, as a foreign key does.
// A server may have no config of the tables, so their names are judged when it meets them.
type Relation struct {
	Table, Name string // Name is the field that gives the row of Target
	Target      string
	Reverse     string // the field of Target that lists the rows of Table; empty for the default
	// Columns of Table equal TargetColumns. So does chain_id, where both have it, unless AnyChain.
	Columns, TargetColumns []string
	AnyChain               bool
}

func readRelations(n *node) (relations []Relation) {
	if n == nil {
		return nil
	}
	for _, from := range n.pairs() {
		for _, f := range from.value.pairs() {
			relations = append(relations, readRelation(from.key.raw, f))
		}
	}
	return relations
}

func readRelation(from string, f field) Relation {
	r := Relation{Table: from, Name: fieldName(f.key, f.key.raw)}
	_, o := f.entry("table", "columns", "reverse", "chain")
	r.Target = o.require("table", "the table that the field leads to").word()
	columns := o.require("columns", "each column of this table with the one that it equals, such as {token0: address}")
	for _, pair := range columns.pairs() {
		r.Columns, r.TargetColumns = append(r.Columns, pair.key.raw), append(r.TargetColumns, pair.value.word())
	}
	if r.Columns == nil {
		columns.fail("columns is empty; give at least one pair, such as {token0: address}")
	}
	if n := o.get("reverse"); n != nil {
		r.Reverse = fieldName(n, n.word())
	}
	if n := o.get("chain"); n != nil {
		r.AnyChain = oneOf[string](n, "chain of a relation", "same", "any") == "any"
	}
	return r
}

var graphQLName = regexp.MustCompile(`^[A-Za-z]\w{0,199}$`)

func fieldName(n *node, name string) string {
	if !graphQLName.MatchString(name) {
		n.fail("the name %s is for a GraphQL field, so it must start with a letter, and go on with at most 199 letters, digits and _", n.quoted())
	}
	return name
}
