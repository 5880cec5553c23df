package sqlcheck

import (
	"fmt"
	"maps"
	"slices"
)

// The OIDs of min(bigint) and min(integer).
var minAggregateOIDs = []uint32{2131, 2132}

// AnalyzeKeys is Analyze for a query of which only the first block of each distinct row matters.
// That permits `distinct`, `union`, and `group by` with min(block_number).
func (q *Query) AnalyzeKeys() (*Analysis, error) {
	root, minAggregate := ungroupQuery(q.getRoot())
	// A subquery for each row may use any construct, since Analyze finds the blocks that it can reach.
	isExempt := map[*node]bool{minAggregate: true}
	for _, n := range q.nodes {
		if n.token == "SUBLINK" || n.getText("lateral") == "true" {
			for _, descendant := range n.listDescendants() {
				isExempt[descendant] = true
			}
		}
	}
	for _, n := range q.nodes {
		if name := findCrossRowConstruct(n); name != "" && !isExempt[n] {
			return nil, fmt.Errorf("has %s, so a later block could change the rows of an earlier one, and their calls would be missed; "+
				"remove it, since each address and arguments is read only once anyway", name)
		}
	}
	ungrouped := *q
	ungrouped.trees = maps.Clone(q.trees)
	ungrouped.trees[q.oid] = root
	return ungrouped.Analyze()
}

// findCrossRowConstruct names the construct by which n lets one row remove or alter another, or returns "".
func findCrossRowConstruct(n *node) string {
	switch {
	case n.hasItems("havingQual"):
		return "`having`"
	case n.token == "AGGREF" || n.hasItems("groupingSets"):
		return "an aggregate other than its own `min(block_number) as block_number`"
	case n.token == "WINDOWFUNC":
		return "a window function"
	case n.getText("hasDistinctOn") == "true":
		return "`distinct on`"
	case n.hasItems("limitCount") || n.hasItems("limitOffset"):
		return "`limit` or `offset`"
	case n.token == "SETOPERATIONSTMT" && n.getInt("op") != unionOperation:
		return "`intersect` or `except`"
	case n.getText("hasRecursive") == "true":
		return "a recursive query"
	case n.token == "TABLESAMPLECLAUSE":
		return "`tablesample`"
	}
	return ""
}

// ungroupQuery returns a copy of query whose outputs are those of its rows before grouping,
// and the min() that it has removed from block_number, if any.
func ungroupQuery(query *node) (ungrouped, minAggregate *node) {
	var targets []*node
	for _, target := range query.fields["targetList"] {
		expression := target.getChild("expr")
		entry := query.getItem("rtable", expression.getInt("varno"))
		switch {
		case target.getText("resname") == "block_number" && slices.Contains(minAggregateOIDs, expression.getOID("aggfnoid")):
			minAggregate, expression = expression, expression.getChild("args").getChild("expr")
		case entry.hasItems("groupexprs"): // From PostgreSQL 18, a grouped output refers to this entry.
			expression = entry.getItem("groupexprs", expression.getInt("varattno"))
		}
		targets = append(targets, target.withField("expr", expression))
	}
	return query.withField("targetList", targets...), minAggregate
}

// withField returns a shallow copy of n with items as the value of field.
func (n *node) withField(field string, items ...*node) *node {
	fields := maps.Clone(n.fields)
	fields[field] = items
	return &node{token: n.token, fields: fields}
}
