package sqlcheck

import (
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// A term is what is known about the value of an expression. The zero value knows nothing.
type term struct {
	scan   *scan // with column and offset: the value is scan.column + offset
	column string
	offset int64

	isConstant bool // the value is offset

	choices    []term // the value equals one of these
	isGreatest bool   // and is not less than any of them

	// outerSides identifies the sides of outer joins that can make the value null.
	// The two sides of a full join have opposite signs.
	outerSides []int
}

func (t term) isColumn(name string) bool { return t.scan != nil && t.column == name && t.offset == 0 }

func (t term) isBlockNumber() bool { return t.scan != nil && t.column == t.scan.BlockColumn() }

func (t term) isNullable() bool {
	switch {
	case len(t.outerSides) > 0:
		return true
	case t.scan != nil:
		column, _ := t.scan.Column(t.column)
		return column.Nullable
	}
	return !t.isConstant && t.choices == nil
}

// listChoices returns the terms of which t equals one.
func (t term) listChoices() (choices []term) {
	if t.choices == nil {
		return []term{t}
	}
	for _, choice := range t.choices {
		choices = append(choices, choice.listChoices()...)
	}
	return choices
}

// Enumerated values in the parse tree.
const (
	greatestOperation = 0 // op of MINMAXEXPR
	explicitCast      = 1 // funcformat
	implicitCast      = 2
)

var integerTypes = []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID}

func (t *tracer) traceExpression(n *node, s *scope) term {
	switch n.token {
	case "VAR":
		return s.getColumn(n)
	case "PARAM":
		return getTerm(s.parameters, n.getInt("paramid"))
	case "CONST":
		value, ok := parseIntegerConstant(n)
		return term{offset: value, isConstant: ok}
	case "FUNCEXPR":
		return t.traceCast(n, s)
	case "OPEXPR":
		sign := map[string]int64{"+": 1, "-": -1}[t.operators[n.getOID("opno")]]
		left, right := t.traceExpression(n.getItem("args", 1), s), t.traceExpression(n.getItem("args", 2), s)
		if sign != 0 && left.isBlockNumber() && right.isConstant && !right.isNullable() {
			left.offset += sign * right.offset
			return left
		}
	case "COALESCEEXPR", "MINMAXEXPR":
		choice := t.traceChoice(n.fields["args"], s)
		choice.isGreatest = n.token == "MINMAXEXPR" && n.getInt("op") == greatestOperation
		if hasNonNullTerm(choice.choices) { // These functions skip nulls.
			choice.outerSides = nil
		}
		return choice
	case "CASEEXPR":
		results := []*node{n.getChild("defresult")}
		for _, branch := range n.fields["args"] {
			results = append(results, branch.getChild("result"))
		}
		return t.traceChoice(results, s)
	}
	return term{}
}

// traceCast sees through a cast that keeps every integer's value.
func (t *tracer) traceCast(n *node, s *scope) term {
	format, argument := n.getInt("funcformat"), n.getChild("args")
	if format != explicitCast && format != implicitCast || len(n.fields["args"]) != 1 || !slices.Contains(integerTypes, n.getOID("funcresulttype")) {
		return term{}
	}
	value := t.traceExpression(argument, s)
	argumentType := slices.Index(integerTypes, argument.getOID("vartype"))
	isWidening := argumentType >= 0 && integerTypes[argumentType] != pgtype.NumericOID
	if isWidening || value.isConstant || value.isBlockNumber() || value.choices != nil {
		return value
	}
	return term{}
}

func (t *tracer) traceChoice(expressions []*node, s *scope) (choice term) {
	for _, expression := range expressions {
		value := t.traceExpression(expression, s)
		choice.choices, choice.outerSides = append(choice.choices, value), append(choice.outerSides, value.outerSides...)
	}
	return choice
}

// hasNonNullTerm reports whether outer joins leave at least one of terms as it is.
func hasNonNullTerm(terms []term) bool {
	return slices.ContainsFunc(terms, func(a term) bool {
		return len(a.outerSides) == 0 || len(a.outerSides) == 1 && slices.ContainsFunc(terms, func(b term) bool {
			return slices.Equal(b.outerSides, []int{-a.outerSides[0]})
		})
	})
}

func parseIntegerConstant(n *node) (value int64, ok bool) {
	switch bytes := readConstant(n); {
	case n.getOID("consttype") == pgtype.Int4OID && len(bytes) >= 4:
		return int64(int32(binary.LittleEndian.Uint32(bytes))), true //nolint:gosec // It is stored in two's complement.
	case n.getOID("consttype") == pgtype.Int8OID && len(bytes) >= 8:
		return int64(binary.LittleEndian.Uint64(bytes)), true //nolint:gosec // It is stored in two's complement.
	}
	return 0, false
}

func getTerm(terms []term, index int) term {
	if 0 < index && index <= len(terms) {
		return terms[index-1]
	}
	return term{}
}

// A condition is a comparison of two columns, or a disjunction. A list of conditions is
// a conjunction that the SQL implies: whatever is not understood is left out of it.
type condition struct {
	left, right  term
	operator     string // =, < or <=
	alternatives [][]condition
}

func newComparison(left term, operator string, right term) []condition {
	switch {
	case left.scan == nil || right.scan == nil:
	case operator == "=" || operator == "<" || operator == "<=":
		return []condition{{left: left, operator: operator, right: right}}
	case operator == ">":
		return newComparison(right, "<", left)
	case operator == ">=":
		return newComparison(right, "<=", left)
	}
	return nil
}

func newDisjunction(alternatives [][]condition) []condition {
	if len(alternatives) == 0 || slices.ContainsFunc(alternatives, func(conjunction []condition) bool { return len(conjunction) == 0 }) {
		return nil
	}
	return []condition{{alternatives: alternatives}}
}

func (t *tracer) traceConditions(n *node, s *scope) []condition {
	operator := t.operators[n.getOID("opno")]
	compare := func(left, right *node) []condition {
		return newComparison(t.traceExpression(left, s), operator, t.traceExpression(right, s))
	}
	var operands [][]condition
	switch {
	case n.token == "OPEXPR":
		return compare(n.getItem("args", 1), n.getItem("args", 2))
	case n.token == "ROWCOMPAREEXPR": // An order of rows implies the weak order of their first columns.
		operator = map[string]string{"<": "<=", "<=": "<=", ">": ">=", ">=": ">="}[t.operators[n.getItem("opnos", 2).parseOID()]]
		return compare(n.getChild("largs"), n.getChild("rargs"))
	case n.token == "SCALARARRAYOPEXPR" && n.getText("useOr") == "true":
		for _, element := range n.getItem("args", 2).fields["elements"] {
			operands = append(operands, compare(n.getItem("args", 1), element))
		}
	case n.token == "BOOLEXPR" && n.getText("boolop") != "not":
		for _, operand := range n.fields["args"] {
			operands = append(operands, t.traceConditions(operand, s))
		}
		if n.getText("boolop") == "and" {
			return slices.Concat(operands...)
		}
	}
	return newDisjunction(operands)
}
