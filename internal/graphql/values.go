package graphql

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-faster/jx"
	"github.com/vektah/gqlparser/v2/ast"

	"sluice/internal/convert"
	"sluice/internal/query"
)

// values holds arguments or variables, coerced: each fits its type, has a list
// wherever that has one, and has no variable in it. One that is not given is absent.
type values map[string]*ast.Value

// text is empty for a null too.
func (v values) text(name string) string {
	if isNull(v[name]) {
		return ""
	}
	return v[name].Raw
}

func isNull(v *ast.Value) bool { return v == nil || v.Kind == ast.NullValue }

var null = &ast.Value{Kind: ast.NullValue, Raw: "null"}

func (p *plan) setVariables(definitions ast.VariableDefinitionList, encoded []byte) (err error) {
	given := null
	if len(encoded) > 0 {
		given, err = decodeValue(jx.DecodeBytes(encoded), 0, new(maxVariableValues))
	}
	switch {
	case errors.Is(err, errTooMuch):
		return refuse(codeLimit, nil, "the variables are nested over %d deep, or have over %d values; split the request", maxBrackets, maxVariableValues)
	case err != nil || given.Kind != ast.ObjectValue && given.Kind != ast.NullValue:
		return refuse(codeBadInput, nil, `the variables must be a JSON object, such as {"limit": 10}`)
	}
	p.variables = values{}
	for _, d := range definitions {
		if p.variables[d.Variable], err = p.coerce(cmp.Or(given.Children.ForName(d.Variable), d.DefaultValue), d.Type); err != nil {
			return refuse(codeBadInput, d.Position, "$%s%v", d.Variable, err)
		}
	}
	return nil
}

var errTooMuch = errors.New("too deep or too many")

// decodeValue reads JSON as the literal that says the same. A number keeps all its digits.
func decodeValue(d *jx.Decoder, depth int, room *int) (v *ast.Value, err error) {
	if *room--; depth > maxBrackets || *room < 0 {
		return nil, errTooMuch
	}
	v = &ast.Value{}
	addChild := func(d *jx.Decoder, name string) error {
		child, err := decodeValue(d, depth+1, room)
		v.Children = append(v.Children, &ast.ChildValue{Name: name, Value: child})
		return err
	}
	switch d.Next() {
	case jx.Object:
		v.Kind, err = ast.ObjectValue, d.Obj(addChild)
	case jx.Array:
		v.Kind, err = ast.ListValue, d.Arr(func(d *jx.Decoder) error { return addChild(d, "") })
	case jx.String:
		v.Kind = ast.StringValue
		v.Raw, err = d.Str()
	case jx.Bool:
		flag, err := d.Bool()
		return &ast.Value{Kind: ast.BooleanValue, Raw: strconv.FormatBool(flag)}, err
	case jx.Number:
		number, err := d.Num()
		return &ast.Value{Kind: ast.IntValue, Raw: string(number)}, err // Its reader judges a fraction.
	default:
		return null, d.Null()
	}
	return v, err
}

func (p *plan) arguments(definitions ast.ArgumentDefinitionList, given ast.ArgumentList) (values, error) {
	all := values{}
	for _, argument := range given {
		v := argument.Value
		if v.Kind == ast.EnumValue && (argument.Name == "orderBy" || argument.Name == "orderDirection") {
			v = &ast.Value{Kind: ast.StringValue, Raw: v.Raw} // as subgraphs have them
		}
		var err error
		switch all[argument.Name], err = p.coerce(v, definitions.ForName(argument.Name).Type); {
		case errors.Is(err, errTooMuch):
			return nil, refuse(codeLimit, argument.Position, "with its variables filled in, the operation has over %d values; use them less often", maxFilledIn)
		case err != nil:
			return nil, refuse(codeBadInput, argument.Position, "%s%v", argument.Name, err)
		}
	}
	return all, nil
}

// coerce returns nil for a value that is not given. An error's text follows the value's name.
func (p *plan) coerce(v *ast.Value, t *ast.Type) (*ast.Value, error) {
	isVariable := v != nil && v.Kind == ast.Variable
	if isVariable {
		v = p.variables[v.Raw]
		p.filledIn.value(cmp.Or(v, null))
	}
	switch {
	case p.filledIn.size > maxFilledIn:
		return nil, errTooMuch
	case isNull(v) && t.NonNull:
		return nil, fmt.Errorf(" is missing or null; give a value of type %s", t)
	case isNull(v) || isVariable:
		return v, nil
	case t.Elem != nil:
		return p.coerceList(v, t.Elem)
	}
	switch definition := p.schema.Types[t.NamedType]; {
	case definition.Kind == ast.InputObject && v.Kind == ast.ObjectValue:
		return p.coerceObject(v, definition)
	case definition.Kind == ast.InputObject || !fitsScalar(v, t.NamedType):
		return nil, fmt.Errorf(" is %.80s; give a value of type %s", v.String(), t.NamedType)
	}
	return v, nil
}

func (p *plan) coerceList(v *ast.Value, element *ast.Type) (*ast.Value, error) {
	items := v.Children
	if v.Kind != ast.ListValue {
		items = ast.ChildValueList{{Value: v}}
	}
	list := &ast.Value{Kind: ast.ListValue}
	for i, item := range items {
		coerced, err := p.coerce(item.Value, element)
		if err != nil {
			return nil, fmt.Errorf("[%d]%w", i, err)
		}
		list.Children = append(list.Children, &ast.ChildValue{Value: cmp.Or(coerced, null)})
	}
	return list, nil
}

// coerceObject is for filters, none of whose fields is required or has a default.
func (p *plan) coerceObject(v *ast.Value, definition *ast.Definition) (*ast.Value, error) {
	object := &ast.Value{Kind: ast.ObjectValue}
	for _, child := range v.Children {
		known := definition.Fields.ForName(child.Name)
		if known == nil {
			names := convert.Each(definition.Fields, func(f *ast.FieldDefinition) string { return f.Name })
			return nil, fmt.Errorf(" has no field %.80q; %s", child.Name, query.Suggest(child.Name, names))
		}
		coerced, err := p.coerce(child.Value, known.Type)
		if err != nil {
			return nil, fmt.Errorf(".%s%w", child.Name, err)
		}
		if coerced != nil {
			object.Children = append(object.Children, &ast.ChildValue{Name: child.Name, Value: coerced})
		}
	}
	return object, nil
}

// fitsScalar leaves the spelling of a column's value to the query.
func fitsScalar(v *ast.Value, scalar string) bool {
	isText, isNumber := v.Kind == ast.StringValue || v.Kind == ast.BlockValue, v.Kind == ast.IntValue || v.Kind == ast.FloatValue
	switch scalar {
	case "Boolean":
		return v.Kind == ast.BooleanValue
	case "Int":
		_, err := strconv.ParseInt(v.Raw, 10, 32)
		return isNumber && err == nil
	case "Long", "BigInt", "BigDecimal":
		return isText || isNumber
	}
	return isText
}
