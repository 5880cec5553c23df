package sqlcheck

import (
	"cmp"
	"maps"
	"slices"
)

// A scan is one mention of a table that sluice maintains.
type scan struct{ *Source }

// A guard is a condition that a row of its scans must meet to affect the output.
type guard struct {
	condition
	scans []*scan
	// otherSide is set for a full join, whose condition holds only between a row of
	// scans and a row of otherSide.
	otherSide []*scan
}

// A branch is the lineage of a relation's rows, for one choice of arm in each `union all`.
type branch struct {
	scans   []*scan
	guards  []guard
	columns []term
}

// withGuards returns b with conditions that apply to scans.
func (b branch) withGuards(conditions []condition, scans, otherSide []*scan) branch {
	b.guards = slices.Clip(b.guards)
	for _, c := range conditions {
		b.guards = append(b.guards, guard{c, scans, otherSide})
	}
	return b
}

// cloneScans returns b's scans and guards, with each of those scans replaced by a new one of the same table.
func (b branch) cloneScans() branch {
	replacements := scanReplacements{}
	for _, s := range b.scans {
		replacements[s] = &scan{s.Source}
	}
	clone := branch{scans: replacements.replaceScans(b.scans)}
	for _, g := range b.guards {
		clone.guards = append(clone.guards, guard{
			replacements.replaceInCondition(g.condition), replacements.replaceScans(g.scans), replacements.replaceScans(g.otherSide),
		})
	}
	return clone
}

// scanReplacements leaves a scan that has no entry unchanged.
type scanReplacements map[*scan]*scan

func (r scanReplacements) replaceScans(scans []*scan) (replaced []*scan) {
	for _, s := range scans {
		replaced = append(replaced, cmp.Or(r[s], s))
	}
	return replaced
}

func (r scanReplacements) replaceInCondition(c condition) condition {
	c.left.scan, c.right.scan = cmp.Or(r[c.left.scan], c.left.scan), cmp.Or(r[c.right.scan], c.right.scan)
	c.alternatives = slices.Clone(c.alternatives)
	for i, conjunction := range c.alternatives {
		c.alternatives[i] = nil
		for _, operand := range conjunction {
			c.alternatives[i] = append(c.alternatives[i], r.replaceInCondition(operand))
		}
	}
	return c
}

func joinBranches(left, right branch) branch {
	return branch{scans: slices.Concat(left.scans, right.scans), guards: slices.Concat(left.guards, right.guards)}
}

// A scope resolves the references of one query level.
type scope struct {
	query      *node
	parent     *scope
	entries    map[int][]term // columns by range table index
	parameters []term         // the columns of the subquery that an `in` tests
}

func (s *scope) getAncestor(levels int) *scope {
	for range levels {
		s = s.parent
	}
	return s
}

func (s *scope) getColumn(variable *node) term {
	return getTerm(s.getAncestor(variable.getInt("varlevelsup")).entries[variable.getInt("varno")], variable.getInt("varattno"))
}

func (s *scope) withEntry(index int, columns []term) *scope {
	next := &scope{query: s.query, parent: s.parent, entries: map[int][]term{}}
	maps.Copy(next.entries, s.entries)
	next.entries[index] = columns
	return next
}

// withOuterSide marks the entries that s has gained since start as nullable.
func (s *scope) withOuterSide(start, end *scope, side int) *scope {
	for index := range end.entries {
		if _, existed := start.entries[index]; !existed {
			columns := slices.Clone(s.entries[index])
			for i := range columns {
				columns[i].outerSides, columns[i].isGreatest = append(slices.Clip(columns[i].outerSides), side), false
			}
			s = s.withEntry(index, columns)
		}
	}
	return s
}

// A fromItem is a branch of a `from` clause, with the scope that has its entries.
type fromItem struct {
	branch
	scope *scope
}

// maxScanCount bounds the branches, whose number is exponential in joined unions.
const maxScanCount = 20_000

// A tracer computes lineage.
type tracer struct {
	*Query
	scanCount, outerJoinCount int
}

// The values of jointype and subLinkType.
const (
	leftJoin  = 1
	fullJoin  = 2
	rightJoin = 3

	anySubLink = 2
)

func (t *tracer) traceQuery(query *node, parent *scope) (branches []branch) {
	s := &scope{query: query, parent: parent}
	if query.hasItems("setOperations") {
		for _, arm := range query.fields["rtable"] {
			if arm.getInt("rtekind") == subqueryEntry {
				branches = append(branches, t.traceQuery(arm.getChild("subquery"), s)...)
			}
		}
		return branches
	}
	from := query.getChild("jointree")
	items := []fromItem{{scope: s}}
	for _, next := range from.fields["fromlist"] {
		var joined []fromItem
		for _, left := range items {
			for _, right := range t.traceFromItem(next, left.scope) {
				joined = append(joined, fromItem{joinBranches(left.branch, right.branch), right.scope})
			}
		}
		items = joined
	}
	for _, item := range items {
		b := joinBranches(item.branch, t.traceSubLinks(slices.Concat(from.fields["quals"], query.fields["targetList"]), item.scope))
		b = b.withGuards(t.traceConditions(from.getChild("quals"), item.scope), b.scans, nil)
		for _, target := range query.fields["targetList"] {
			b.columns = append(b.columns, t.traceExpression(target.getChild("expr"), item.scope))
		}
		branches = append(branches, b)
	}
	return branches
}

func (t *tracer) traceFromItem(n *node, s *scope) (items []fromItem) {
	index := n.getInt("rtindex")
	if n.token != "JOINEXPR" {
		for _, b := range t.traceEntry(s.query.getItem("rtable", index), s) {
			items = append(items, fromItem{b, s.withEntry(index, b.columns)})
		}
		return items
	}
	for _, left := range t.traceFromItem(n.getChild("larg"), s) {
		for _, right := range t.traceFromItem(n.getChild("rarg"), left.scope) {
			item := t.traceJoin(n, s, left, right)
			var columns []term
			for _, alias := range s.query.getItem("rtable", index).fields["joinaliasvars"] {
				columns = append(columns, t.traceExpression(alias, item.scope))
			}
			items = append(items, fromItem{item.branch, item.scope.withEntry(index, columns)})
		}
	}
	return items
}

// traceJoin leaves the rows of a preserved side unguarded: they reach the output whatever the condition says.
func (t *tracer) traceJoin(join *node, start *scope, left, right fromItem) fromItem {
	s := right.scope
	conditions, subLinks := t.traceConditions(join.getChild("quals"), s), t.traceSubLinks(join.fields["quals"], s)
	b := joinBranches(joinBranches(left.branch, right.branch), subLinks)
	t.outerJoinCount++
	leftSide, rightSide := -t.outerJoinCount, t.outerJoinCount
	switch join.getInt("jointype") {
	case leftJoin:
		return fromItem{b.withGuards(conditions, slices.Concat(right.scans, subLinks.scans), nil), s.withOuterSide(left.scope, s, rightSide)}
	case rightJoin:
		return fromItem{b.withGuards(conditions, slices.Concat(left.scans, subLinks.scans), nil), s.withOuterSide(start, left.scope, leftSide)}
	case fullJoin:
		if len(right.scans) > 0 {
			b = b.withGuards(conditions, left.scans, right.scans)
		}
		return fromItem{b, s.withOuterSide(left.scope, s, rightSide).withOuterSide(start, left.scope, leftSide)}
	}
	return fromItem{b.withGuards(conditions, b.scans, nil), s}
}

func (t *tracer) traceEntry(entry *node, s *scope) []branch {
	if t.scanCount++; t.scanCount > maxScanCount {
		return nil
	}
	switch oid := entry.getOID("relid"); entry.getInt("rtekind") {
	case relationEntry:
		if view := t.trees[oid]; view != nil {
			return t.traceQuery(view, nil)
		}
		source := t.relations[oid].source
		if source == nil {
			return []branch{{}}
		}
		b := branch{scans: []*scan{{source}}}
		for _, column := range source.Columns {
			b.columns = append(b.columns, term{scan: b.scans[0], column: column.Name})
		}
		return []branch{b}
	case subqueryEntry:
		return t.traceQuery(entry.getChild("subquery"), s)
	case cteEntry:
		owner := s.getAncestor(entry.getInt("ctelevelsup"))
		return t.traceQuery(findCTE(owner.query, entry).getChild("ctequery"), owner)
	}
	return []branch{t.traceSubLinks([]*node{entry}, s)} // a function or `values`
}

func findCTE(query, entry *node) *node {
	for _, cte := range query.fields["cteList"] {
		if cte.getText("ctename") == entry.getText("ctename") {
			return cte
		}
	}
	return &node{}
}

// traceSubLinks returns the scans of the subqueries in expressions.
func (t *tracer) traceSubLinks(expressions []*node, s *scope) (all branch) {
	for _, n := range expressions {
		if n.token != "SUBLINK" {
			all = joinBranches(all, t.traceSubLinks(n.listChildren(), s))
			continue
		}
		all = joinBranches(all, t.traceSubLinks(n.fields["testexpr"], s))
		for _, b := range t.traceQuery(n.getChild("subselect"), s) {
			if n.getInt("subLinkType") == anySubLink {
				testScope := *s
				testScope.parameters = b.columns
				// A comparison with null changes the result of `in` from false to null.
				conditions := slices.DeleteFunc(t.traceConditions(n.getChild("testexpr"), &testScope), func(c condition) bool {
					return c.left.isNullable() || c.right.isNullable()
				})
				b = b.withGuards(conditions, b.scans, nil)
			}
			// Branches can share a scan, whose row needs to meet the guards of only one of them.
			all = joinBranches(all, b.cloneScans())
		}
	}
	return all
}
