package sqlcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A joinPath has conditions that must hold for a row of one scan to affect an output
// row that has its anchor in another.
type joinPath struct {
	scans      []*scan // the anchor, the other scan, then those that the conditions need
	conditions []condition
}

// newJoinPath adds guards until none applies. A comparison is false for a null,
// so each scan that it names has a row, and that scan's guards apply too.
func newJoinPath(b branch, anchor, other *scan) *joinPath {
	p := &joinPath{scans: []*scan{anchor, other}}
	applies := func(g guard) bool {
		if g.otherSide != nil {
			return slices.Contains(g.scans, anchor) && slices.Contains(g.otherSide, other) ||
				slices.Contains(g.scans, other) && slices.Contains(g.otherSide, anchor)
		}
		return slices.ContainsFunc(g.scans, p.hasScan)
	}
	for remaining := slices.Clone(b.guards); ; {
		index := slices.IndexFunc(remaining, applies)
		if index < 0 {
			return p
		}
		c := remaining[index].condition
		p.conditions, remaining = append(p.conditions, c), slices.Delete(remaining, index, index+1)
		for _, s := range []*scan{c.left.scan, c.right.scan} {
			if s != nil && !p.hasScan(s) {
				p.scans = append(p.scans, s)
			}
		}
	}
}

func (p *joinPath) hasScan(s *scan) bool { return slices.Contains(p.scans, s) }

// isReachable reports whether conditions lead from the other scan to the anchor, where
// isEdge says whether a comparison leads from its left scan to its right one. A
// disjunction must lead there by each of its alternatives.
func (p *joinPath) isReachable(conditions []condition, isEdge func(condition) bool) bool {
	reached := []*scan{p.scans[1]}
	for i := 0; i < len(reached); i++ {
		for _, c := range conditions {
			edges := []condition{c}
			if c.operator == "=" {
				edges = append(edges, condition{left: c.right, operator: "=", right: c.left})
			}
			for _, edge := range edges {
				if edge.left.scan == reached[i] && !slices.Contains(reached, edge.right.scan) && isEdge(edge) {
					reached = append(reached, edge.right.scan)
				}
			}
		}
	}
	comparisons := slices.DeleteFunc(slices.Clone(conditions), func(c condition) bool { return c.alternatives != nil })
	return slices.Contains(reached, p.scans[0]) || slices.ContainsFunc(conditions, func(c condition) bool {
		return c.alternatives != nil && !slices.ContainsFunc(c.alternatives, func(alternative []condition) bool {
			return !p.isReachable(slices.Concat(comparisons, alternative), isEdge)
		})
	})
}

func isChainEquality(c condition) bool {
	return c.operator == "=" && c.left.isColumn("chain_id") && c.right.isColumn("chain_id")
}

func (p *joinPath) isWithinChain() bool {
	chainIDs := p.scans[0].ChainIDs
	return len(chainIDs) == 1 && slices.Equal(chainIDs, p.scans[1].ChainIDs) || p.isReachable(p.conditions, isChainEquality)
}

// isBackward reports whether the other scan's block can be no later than the anchor's.
func (p *joinPath) isBackward() bool {
	return p.isReachable(p.conditions, func(c condition) bool {
		return c.left.isBlockNumber() && c.right.isBlockNumber() && c.right.offset <= c.left.offset
	})
}

// buildDependency leaves out the scans that do not connect the first two.
func (p *joinPath) buildDependency() Dependency {
	p.conditions = slices.DeleteFunc(p.conditions, isChainEquality) // A probe is for one chain.
	for {
		index := slices.IndexFunc(p.scans[2:], func(s *scan) bool { return p.countNeighbors(s) < 2 })
		if index < 0 {
			break
		}
		p.scans = slices.Delete(p.scans, index+2, index+3)
	}
	d := Dependency{
		Condition:   p.formatConjunction(p.conditions),
		HasEquality: p.isReachable(p.conditions, func(c condition) bool { return c.operator == "=" && p.hasScan(c.right.scan) }),
	}
	for _, s := range p.scans {
		d.Tables = append(d.Tables, TableReference{s.Name, s.BlockColumn()})
	}
	return d
}

func (p *joinPath) countNeighbors(s *scan) int {
	neighbors := map[*scan]bool{}
	for _, c := range p.conditions {
		if c.left.scan == s && p.hasScan(c.right.scan) || c.right.scan == s && p.hasScan(c.left.scan) {
			neighbors[c.left.scan], neighbors[c.right.scan] = true, true
		}
	}
	delete(neighbors, s)
	return len(neighbors)
}

// formatConjunction leaves out comparisons with scans that are not on the path.
func (p *joinPath) formatConjunction(conditions []condition) string {
	var operands []string
	for _, c := range conditions {
		var alternatives []string
		for _, alternative := range c.alternatives {
			alternatives = append(alternatives, p.formatConjunction(alternative))
		}
		if alternatives != nil {
			operands = append(operands, "("+strings.Join(alternatives, " or ")+")")
		} else if p.hasScan(c.left.scan) && p.hasScan(c.right.scan) {
			operands = append(operands, p.formatColumn(c.left)+" "+c.operator+" "+p.formatColumn(c.right))
		}
	}
	if operands == nil {
		return "true"
	}
	return strings.Join(operands, " and ")
}

func (p *joinPath) formatColumn(t term) string {
	column := formatColumn(slices.Index(p.scans, t.scan), t.column)
	if t.offset != 0 {
		return fmt.Sprintf("%s + (%d)", column, t.offset)
	}
	return column
}

func formatColumn(tableIndex int, name string) string {
	return fmt.Sprintf("t%d.%s", tableIndex, pgx.Identifier{name}.Sanitize())
}
