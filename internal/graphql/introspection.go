package graphql

import (
	"maps"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

func (w *writer) describeSchema(f *field) {
	w.object(f, func(f *field) {
		switch f.Name {
		case "types":
			writeList(w, f, sortedKeys(w.schema.Types), func(f *field, name string) { w.describeNamed(f, w.schema.Types[name]) })
		case "queryType":
			w.describeNamed(f, w.schema.Query)
		case "directives":
			writeList(w, f, sortedKeys(w.schema.Directives), func(f *field, name string) { w.describeDirective(f, w.schema.Directives[name]) })
		default:
			w.Null()
		}
	})
}

func (w *writer) describeType(f *field, t *ast.Type) {
	kind, within := "LIST", t.Elem
	if t.NonNull {
		kind, within = "NON_NULL", &ast.Type{NamedType: t.NamedType, Elem: t.Elem}
	} else if within == nil {
		w.describeNamed(f, w.schema.Types[t.NamedType])
		return
	}
	w.object(f, func(f *field) {
		switch f.Name {
		case "kind":
			w.Str(kind)
		case "ofType":
			w.describeType(f, within)
		default:
			w.Null()
		}
	})
}

func (w *writer) describeNamed(f *field, d *ast.Definition) {
	if d == nil {
		w.Null()
		return
	}
	w.object(f, func(f *field) {
		switch {
		case f.Name == "kind":
			w.Str(string(d.Kind))
		case f.Name == "fields" && d.Kind == ast.Object:
			own := slices.DeleteFunc(slices.Clone(d.Fields), func(f *ast.FieldDefinition) bool { return strings.HasPrefix(f.Name, "__") })
			writeList(w, f, own, w.describeField)
		case f.Name == "interfaces" && d.Kind == ast.Object:
			w.RawStr("[]")
		case f.Name == "inputFields" && d.Kind == ast.InputObject:
			writeList(w, f, d.Fields, w.describeField)
		case f.Name == "isOneOf" && d.Kind == ast.InputObject:
			w.False()
		case f.Name == "enumValues" && d.Kind == ast.Enum:
			writeList(w, f, d.EnumValues, func(f *field, v *ast.EnumValueDefinition) {
				w.object(f, func(f *field) { w.describeCommon(f, v.Name, v.Description, nil) })
			})
		default:
			w.describeCommon(f, d.Name, d.Description, nil)
		}
	})
}

// describeField serves for an input value too.
func (w *writer) describeField(f *field, d *ast.FieldDefinition) {
	w.object(f, func(f *field) {
		switch {
		case f.Name == "type":
			w.describeType(f, d.Type)
		case f.Name == "defaultValue" && d.DefaultValue != nil:
			w.StrEscape(d.DefaultValue.String())
		default:
			w.describeCommon(f, d.Name, d.Description, d.Arguments)
		}
	})
}

func (w *writer) describeDirective(f *field, d *ast.DirectiveDefinition) {
	w.object(f, func(f *field) {
		switch f.Name {
		case "isRepeatable":
			w.Bool(d.IsRepeatable)
		case "locations":
			writeList(w, f, d.Locations, func(_ *field, l ast.DirectiveLocation) { w.Str(string(l)) })
		default:
			w.describeCommon(f, d.Name, d.Description, d.Arguments)
		}
	})
}

// describeCommon writes the fields that several kinds of thing have. Nothing is deprecated.
func (w *writer) describeCommon(f *field, name, description string, arguments ast.ArgumentDefinitionList) {
	switch f.Name {
	case "name":
		w.Str(name)
	case "description":
		w.text(description)
	case "isDeprecated":
		w.False()
	case "args":
		writeList(w, f, arguments, func(f *field, a *ast.ArgumentDefinition) {
			w.describeField(f, &ast.FieldDefinition{Name: a.Name, Description: a.Description, Type: a.Type, DefaultValue: a.DefaultValue})
		})
	default:
		w.Null()
	}
}
