package sqlcheck

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A node is part of a parse tree, which PostgreSQL stores as {KIND :field value ...}.
// A scalar value is a node with only a token.
type node struct {
	token  string
	fields map[string][]*node // a list is flattened into its items
}

// nodeParser consumes its input.
type nodeParser struct{ input string }

func parseNodes(tree string) []*node { return (&nodeParser{tree}).parseValue() }

// readToken returns "" at the end of the input. A backslash escapes the next byte.
func (p *nodeParser) readToken() string {
	input, end := strings.TrimLeft(p.input, " \n\t"), 0
	for end < len(input) && strings.IndexByte(" \n\t(){}", input[end]) < 0 {
		if input[end] == '\\' {
			end++
		}
		end++
	}
	end = min(max(end, 1), len(input))
	p.input = input[end:]
	return input[:end]
}

// skipByte consumes the next token's first byte if it is expected.
func (p *nodeParser) skipByte(expected string) (found bool) {
	p.input, found = strings.CutPrefix(strings.TrimLeft(p.input, " \n\t"), expected)
	return found
}

func (p *nodeParser) parseValue() (items []*node) {
	switch token := p.readToken(); token {
	case "<>", "":
	case "(":
		for !p.skipByte(")") && p.input != "" {
			items = append(items, p.parseValue()...)
		}
	case "{":
		n, field := &node{token: p.readToken(), fields: map[string][]*node{}}, ""
		for !p.skipByte("}") && p.input != "" {
			if p.skipByte(":") { // Otherwise the last field continues, as a constant's bytes do.
				field = p.readToken()
			}
			n.fields[field] = append(n.fields[field], p.parseValue()...)
		}
		items = append(items, n)
	default:
		items = append(items, &node{token: token})
	}
	return items
}

// getItem returns the item of a field at a 1-based index, or an empty node.
func (n *node) getItem(field string, index int) *node {
	if items := n.fields[field]; 0 < index && index <= len(items) {
		return items[index-1]
	}
	return &node{}
}

func (n *node) getChild(field string) *node { return n.getItem(field, 1) }

func (n *node) getText(field string) string { return n.getChild(field).token }

func (n *node) getInt(field string) int {
	value, _ := strconv.Atoi(n.getText(field))
	return value
}

func (n *node) getOID(field string) uint32 { return n.getChild(field).parseOID() }

func (n *node) parseOID() uint32 {
	oid, _ := strconv.ParseUint(n.token, 10, 32)
	return uint32(oid)
}

func (n *node) hasItems(field string) bool { return len(n.fields[field]) > 0 }

// listChildren has a fixed order, so that equal trees give equal analyses.
func (n *node) listChildren() (children []*node) {
	for _, field := range slices.Sorted(maps.Keys(n.fields)) {
		for _, child := range n.fields[field] {
			if child.fields != nil {
				children = append(children, child)
			}
		}
	}
	return children
}

// listDescendants includes n.
func (n *node) listDescendants() []*node {
	nodes := []*node{n}
	for i := 0; i < len(nodes); i++ {
		for _, items := range nodes[i].fields {
			for _, item := range items {
				if item.fields != nil {
					nodes = append(nodes, item)
				}
			}
		}
	}
	return nodes
}

// The values of rtekind in a range table entry.
const (
	relationEntry = 0
	subqueryEntry = 1
	joinEntry     = 2
	functionEntry = 3
	valuesEntry   = 5
	cteEntry      = 6
	groupEntry    = 9 // since PostgreSQL 18
)
