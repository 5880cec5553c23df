package sqlcheck

import "slices"

// Construct is SQL whose output rows do not each follow from a fixed set of input rows.
type Construct struct {
	Name        string
	Alternative string // what a rollup can use instead
	isUsedBy    func(*node) bool
}

// The values of op in a set operation.
const unionOperation = 1

var constructs = []Construct{
	{"an aggregate or `group by`", "select one row for each event, and leave grouping to `key` and `merge`", func(n *node) bool {
		return n.getText("hasAggs") == "true" || n.hasItems("groupClause") || n.hasItems("groupingSets") || n.hasItems("havingQual")
	}},
	{"a window function", "use it in a view", func(n *node) bool { return n.getText("hasWindowFuncs") == "true" }},
	{"`distinct`", "rows are made distinct by the key", func(n *node) bool { return n.hasItems("distinctClause") }},
	{"`limit` or `offset`", "for the newest or oldest value, merge with `last` or `first`", func(n *node) bool {
		return n.hasItems("limitCount") || n.hasItems("limitOffset")
	}},
	{"`union`, `intersect` or `except`", "only `union all` keeps every row", func(n *node) bool {
		return n.token == "SETOPERATIONSTMT" && (n.getInt("op") != unionOperation || n.getText("all") != "true")
	}},
	{"a recursive query", "use it in a view", func(n *node) bool { return n.getText("hasRecursive") == "true" }},
	{"`tablesample`", "remove it", func(n *node) bool { return n.token == "TABLESAMPLECLAUSE" }},
}

// FindConstruct returns a construct that prevents evaluating the query one block range at a time, or nil.
func (q *Query) FindConstruct() *Construct {
	for _, construct := range constructs {
		if slices.ContainsFunc(q.nodes, construct.isUsedBy) {
			return &construct
		}
	}
	return nil
}

// HasJoin reports whether the query has a join or a subquery in an expression.
func (q *Query) HasJoin() bool {
	return slices.ContainsFunc(q.nodes, func(n *node) bool {
		return n.token == "JOINEXPR" || n.token == "SUBLINK" || len(n.fields["fromlist"]) > 1
	})
}

// HasCTE reports whether the query has a `with` clause.
func (q *Query) HasCTE() bool {
	return slices.ContainsFunc(q.nodes, func(n *node) bool { return n.hasItems("cteList") })
}

// IsCorrelated reports whether a subquery refers to a row of an outer query.
func (q *Query) IsCorrelated() bool {
	return slices.ContainsFunc(q.nodes, func(n *node) bool { return n.getInt("varlevelsup") > 0 })
}
