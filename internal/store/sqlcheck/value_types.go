package sqlcheck

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"sluice/internal/table"
)

// A valueType is what holds for every value of an expression, or every element
// if it is an array, beyond its SQL type. The zero value claims nothing.
type valueType struct {
	size     int  // in bytes, if it is fixed
	integral bool // whether it is always a whole number
	null     bool // whether it is always null, which fits any other valueType
}

// union returns what holds for the values of both types.
func (a valueType) union(b valueType) valueType {
	switch {
	case a.null:
		return b
	case b.null:
		return a
	case a.size != b.size:
		a.size = 0
	}
	return valueType{size: a.size, integral: a.integral && b.integral}
}

// RefineColumn sets Size on a bytea output column whose length is fixed, and
// Fractional on a numeric one that is not provably a whole number.
func (q *Query) RefineColumn(c *table.Column, columnIndex int) {
	switch c.Type {
	case table.Bytes:
		c.Size = typeInferrer{q}.inferOutput(q.getRoot(), columnIndex+1, nil).size
	case table.Numeric:
		c.Fractional = !typeInferrer{q}.inferOutput(q.getRoot(), columnIndex+1, nil).integral
	}
}

// A typeInferrer traces a parsed query's outputs back to the columns that they come from.
type typeInferrer struct{ *Query }

// inferOutput describes a query's ith column. Scopes are the queries around it.
func (t typeInferrer) inferOutput(query *node, i int, scopes []*node) valueType {
	scopes = append(slices.Clip(scopes), query)
	if len(query.fields["setOperations"]) == 0 {
		return t.inferExpression(query.getItem("targetList", i).getChild("expr"), scopes)
	}
	result := valueType{null: true}
	for _, branch := range query.fields["rtable"] {
		if branch.getInt("rtekind") == subqueryEntry {
			result = result.union(t.inferOutput(branch.getChild("subquery"), i, scopes))
		}
	}
	return result
}

func (t typeInferrer) inferUnion(expressions []*node, scopes []*node) valueType {
	result := valueType{null: true}
	for _, n := range expressions {
		result = result.union(t.inferExpression(n, scopes))
	}
	return result
}

func (t typeInferrer) inferExpression(n *node, scopes []*node) valueType {
	if hasIntegerType(n) {
		return valueType{integral: true}
	}
	switch n.token {
	case "VAR":
		return t.inferVariable(n, scopes[:len(scopes)-n.getInt("varlevelsup")])
	case "CONST":
		return inferConstant(n)
	case "SUBLINK":
		return t.inferOutput(n.getChild("subselect"), 1, scopes)
	case "FUNCEXPR", "OPEXPR", "AGGREF", "WINDOWFUNC":
		return t.inferCall(n, scopes)
	case "COALESCEEXPR", "MINMAXEXPR":
		return t.inferUnion(n.fields["args"], scopes)
	case "CASEEXPR":
		return t.inferUnion(slices.Concat(n.fields["args"], n.fields["defresult"]), scopes)
	case "ARRAYEXPR":
		return t.inferUnion(n.fields["elements"], scopes)
	}
	if field, ok := passedThrough[n.token]; ok {
		return t.inferExpression(n.getChild(field), scopes)
	}
	return valueType{}
}

// passedThrough has, for each kind of node, the field whose first item gives its value.
var passedThrough = map[string]string{
	"TARGETENTRY": "expr", "CASEWHEN": "result", "NULLIFEXPR": "args", "RELABELTYPE": "arg", "SUBSCRIPTINGREF": "refexpr",
}

// hasIntegerType reports whether n's SQL type is an integer, or a numeric with a scale of 0.
func hasIntegerType(n *node) bool {
	for _, field := range []string{"vartype", "consttype", "funcresulttype", "opresulttype", "resulttype", "aggtype", "wintype"} {
		switch n.getInt(field) {
		case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Int2ArrayOID, pgtype.Int4ArrayOID, pgtype.Int8ArrayOID:
			return true
		case pgtype.NumericOID:
			return hasZeroScale(n.getInt("vartypmod"))
		}
	}
	return false
}

// hasZeroScale reads a numeric's type modifier, which is (precision << 16 | scale) + 4, or -1.
func hasZeroScale(modifier int) bool { return modifier > 0 && modifier&0xffff == 4 }

func (t typeInferrer) inferVariable(v *node, scopes []*node) valueType {
	from, i := scopes[len(scopes)-1].getItem("rtable", v.getInt("varno")), v.getInt("varattno")
	switch from.getInt("rtekind") {
	case relationEntry:
		if c, ok := t.getSourceColumn(from, i); ok {
			return valueType{size: c.Size, integral: c.Type == table.Numeric && !c.Fractional}
		}
	case subqueryEntry:
		return t.inferOutput(from.getChild("subquery"), i, scopes)
	case joinEntry:
		return t.inferExpression(from.getItem("joinaliasvars", i), scopes)
	case groupEntry:
		return t.inferExpression(from.getItem("groupexprs", i), scopes)
	case functionEntry:
		if !slices.ContainsFunc(from.fields["functions"], func(f *node) bool { return f.getInt("funccolcount") != 1 }) {
			return t.inferExpression(from.getItem("functions", i).getChild("funcexpr"), scopes)
		}
	case valuesEntry: // The parser gives all rows as one list.
		var column []*node
		columnCount, values := len(from.getChild("eref").fields["colnames"]), from.fields["values_lists"]
		for at := i - 1; 0 <= at && at < len(values); at += columnCount {
			column = append(column, values[at])
		}
		return t.inferUnion(column, scopes)
	case cteEntry:
		scopes = scopes[:len(scopes)-from.getInt("ctelevelsup")]
		if cte := findCTE(scopes[len(scopes)-1], from); cte.getText("cterecursive") != "true" {
			return t.inferOutput(cte.getChild("ctequery"), i, scopes)
		}
	}
	return valueType{}
}

func (t typeInferrer) inferCall(call *node, scopes []*node) valueType {
	arguments := slices.DeleteFunc(slices.Clone(call.fields["args"]), func(n *node) bool { return n.getText("resjunk") == "true" })
	if len(arguments) == 0 {
		return valueType{}
	}
	switch name := t.functions[call.getOID("funcid")+call.getOID("opfuncid")+call.getOID("aggfnoid")+call.getOID("winfnoid")]; name {
	case "min", "max", "any_value", "array_agg", "unnest", "first_value", "last_value", "nth_value":
		return t.inferExpression(arguments[0], scopes)
	case "lag", "lead": // The third argument is the default.
		return t.inferUnion(slices.Concat(arguments[:1], arguments[min(2, len(arguments)):]), scopes)
	case "sum", "abs", "mod", "sign", "numeric_add", "numeric_sub", "numeric_mul", "numeric_mod", "numeric_uminus", "numeric_uplus":
		return valueType{integral: t.inferUnion(arguments, scopes).integral}
	case "div", "floor", "ceil", "ceiling":
		return valueType{integral: true}
	case "round", "trunc":
		digits := readConstant(call.getItem("args", 2))
		return valueType{integral: len(arguments) == 1 || len(digits) >= 4 && int32(binary.LittleEndian.Uint32(digits)) <= 0}
	case "numeric": // a cast, whose second argument is the type modifier
		if modifier := readConstant(call.getItem("args", 2)); len(modifier) >= 4 {
			return valueType{integral: hasZeroScale(int(binary.LittleEndian.Uint32(modifier)))}
		}
		return valueType{integral: t.inferExpression(arguments[0], scopes).integral}
	case "sha224", "sha256", "sha384", "sha512":
		bits, _ := strconv.Atoi(strings.TrimPrefix(name, "sha"))
		return valueType{size: bits / 8}
	case "unhex":
		if text := readConstant(arguments[0]); len(text) > lengthHeaderSize {
			return valueType{size: len(strings.TrimPrefix(strings.ToLower(string(text[lengthHeaderSize:])), "0x")) / 2}
		}
	}
	return valueType{}
}

// lengthHeaderSize is the size of the prefix of a variable-length constant.
const lengthHeaderSize = 4

func inferConstant(n *node) valueType {
	value := readConstant(n)
	switch {
	case n.getText("constisnull") == "true":
		return valueType{null: true}
	case n.getInt("consttype") == pgtype.ByteaOID:
		return valueType{size: len(value) - lengthHeaderSize}
	case n.getInt("consttype") == pgtype.NumericOID:
		// The first word has the flag of the short format, and a scale of 0.
		const formatAndScale, shortWithZeroScale = 0xdf80, 0x8000
		return valueType{integral: binary.LittleEndian.Uint16(value[lengthHeaderSize:])&formatAndScale == shortWithZeroScale}
	}
	return valueType{}
}

// readConstant returns the bytes of a constant, which is stored as LENGTH [ BYTE ... ], or nil.
func readConstant(n *node) (value []byte) {
	if items := n.fields["constvalue"]; len(items) > 3 {
		for _, item := range items[2 : len(items)-1] {
			number, _ := strconv.Atoi(item.token)
			value = append(value, byte(number))
		}
	}
	return value
}
