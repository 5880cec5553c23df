package sqlcheck

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// MaxCutLength is in characters of up to 4 bytes, so several fit the 2,704 bytes of a B-tree entry.
const MaxCutLength = 100

// CanBeLong reports whether the sender of a log can choose the length of an output column.
func (q *Query) CanBeLong(columnIndex int) bool {
	return lengthTracer{Query: q}.isLongOutput(q.getRoot(), columnIndex+1, nil)
}

// A lengthTracer traces values back to the columns that they are made from.
type lengthTracer struct {
	*Query
	takesElement bool // whether only one element of an array is taken at a time
}

var fixedSizeTypes = []uint32{
	pgtype.BoolOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID,
	pgtype.TimestamptzOID, pgtype.TimestampOID, pgtype.DateOID,
}

// isLongOutput takes a 1-based index, or 0 for the whole row. scopes are the enclosing queries.
func (l lengthTracer) isLongOutput(query *node, index int, scopes []*node) bool {
	scopes = append(slices.Clip(scopes), query)
	if !query.hasItems("setOperations") {
		return index == 0 || l.isLongExpression(query.getItem("targetList", index), scopes)
	}
	return slices.ContainsFunc(query.fields["rtable"], func(arm *node) bool {
		return arm.getInt("rtekind") == subqueryEntry && l.isLongOutput(arm.getChild("subquery"), index, scopes)
	})
}

// isLongExpression is true if any operand can be long, unless the expression shortens it.
func (l lengthTracer) isLongExpression(n *node, scopes []*node) bool {
	for _, field := range []string{"vartype", "funcresulttype", "opresulttype", "resulttype"} {
		if slices.Contains(fixedSizeTypes, n.getOID(field)) {
			return false
		}
	}
	switch {
	case n.token == "VAR":
		return l.isLongVariable(n, scopes[:len(scopes)-n.getInt("varlevelsup")])
	case n.token == "QUERY":
		return l.isLongOutput(n, 1, scopes)
	case n.token == "SUBSCRIPTINGREF" && !n.hasItems("reflowerindexpr"), l.functions[n.getOID("funcid")] == "unnest":
		l.takesElement = true
	case l.isShortening(n):
		return false
	}
	for field, operands := range n.fields {
		isSelector := n.token == "CASEEXPR" && field == "arg" || n.token == "CASEWHEN" && field == "expr"
		if !isSelector && slices.ContainsFunc(operands, func(operand *node) bool { return l.isLongExpression(operand, scopes) }) {
			return true
		}
	}
	return false
}

func (l lengthTracer) isLongVariable(variable *node, scopes []*node) bool {
	entry, index := scopes[len(scopes)-1].getItem("rtable", variable.getInt("varno")), variable.getInt("varattno")
	switch entry.getInt("rtekind") {
	case relationEntry:
		column, ok := l.getSourceColumn(entry, index)
		column.Array = column.Array && !l.takesElement
		return !ok || !column.Bounded()
	case subqueryEntry:
		return l.isLongOutput(entry.getChild("subquery"), index, scopes)
	case joinEntry:
		return index == 0 || l.isLongExpression(entry.getItem("joinaliasvars", index), scopes)
	case cteEntry:
		scopes = scopes[:len(scopes)-entry.getInt("ctelevelsup")]
		return l.isLongOutput(findCTE(scopes[len(scopes)-1], entry).getChild("ctequery"), index, scopes)
	}
	return l.isLongExpression(entry, scopes)
}

// isShortening reports whether a call is a hash, or a cut to a small constant length.
func (l lengthTracer) isShortening(call *node) bool {
	isShortLength := func(argumentIndex int) bool {
		length, ok := parseIntegerConstant(call.getItem("args", argumentIndex))
		return ok && 0 <= length && length <= MaxCutLength
	}
	switch l.functions[call.getOID("funcid")] {
	case "md5", "sha224", "sha256", "sha384", "sha512":
		return true
	case "left", "right":
		return isShortLength(2)
	case "substr", "substring":
		return isShortLength(3)
	}
	return false
}
