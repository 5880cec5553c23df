package graphql

import (
	_ "embed"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
	"github.com/vektah/gqlparser/v2/validator"

	"sluice/internal/config"
	"sluice/internal/convert"
	"sluice/internal/query"
	"sluice/internal/store"
	"sluice/internal/table"
)

//go:embed common.graphql
var common string

// A schema is the GraphQL schema of some tables, and what its fields mean.
type schema struct {
	*ast.Schema
	tables    []*store.Served // guarded by the Service
	sources   map[*ast.FieldDefinition]*source
	misfits   []error          // of the config's relations
	leftOut   map[string]error // their causes, by the fields that they would have made
	documents *lru.Cache[string, *ast.QueryDocument]
}

// An entity is a table, with its types.
type entity struct {
	*store.Served        // whose progress is out of date
	singular, plural     string
	object, page, filter *ast.Definition // the object's first fields are the columns
	fieldNames           namespace
	tests                map[string]test // by field of the filter
}

// A source is a field that reads a table.
type source struct {
	*entity
	many bool
	// Of a relation: the parent's columns that equal these of the table.
	parent   *entity
	from, to []string
}

func (s *schema) describes(tables []*store.Served) bool {
	return slices.EqualFunc(s.tables, tables, func(a, b *store.Served) bool {
		return a == b || reflect.DeepEqual(a.Table, b.Table) && reflect.DeepEqual(a.Origins, b.Origins)
	})
}

func newSchema(tables []*store.Served, relations []config.Relation) (*schema, error) {
	document, err := parser.ParseSchemas(validator.Prelude, &ast.Source{Input: common})
	if err != nil {
		return nil, err
	}
	document.Directives = slices.DeleteFunc(document.Directives, func(d *ast.DirectiveDefinition) bool { return d.Name == "defer" })
	s := &schema{tables: tables, sources: map[*ast.FieldDefinition]*source{}, leftOut: map[string]error{}}
	if s.documents, err = lru.New[string, *ast.QueryDocument](cachedDocuments); err != nil {
		return nil, err
	}
	root, typeNames := document.Definitions.ForName("Query"), namespace{"Mutation": true, "Subscription": true}
	for _, definition := range document.Definitions {
		typeNames[definition.Name] = true
	}
	entities := nameEntities(tables, typeNames)
	for _, e := range entities {
		e.define(typeNames)
		document.Definitions = append(document.Definitions, e.object, e.page, e.filter)
		s.addField(root, e.plural, "A page of "+e.Name+".", &source{entity: e, many: true})
		if arguments := e.keyArguments(); arguments != nil {
			s.addField(root, e.singular, "One row of "+e.Name+".", &source{entity: e}).Arguments = arguments
		}
	}
	s.relate(entities, relations)
	if s.Schema, err = validator.ValidateSchemaDocument(document); err != nil {
		return nil, fmt.Errorf("make the GraphQL schema: %w", err)
	}
	return s, nil
}

// nameEntities gives each table its own name before any gets one that is made from it.
func nameEntities(tables []*store.Served, typeNames namespace) []*entity {
	rootNames := namespace{}
	own := rootNames.claimAll(convert.Each(tables, func(t *store.Served) string { return t.Name }))
	entities := make([]*entity, len(tables))
	for i, t := range tables {
		e := &entity{Served: t, fieldNames: namespace{}}
		if e.singular, e.plural = inflect(camel(t.Name)); e.plural == camel(t.Name) {
			e.singular, e.plural = rootNames.claim(e.singular), own[i]
		} else {
			e.singular, e.plural = own[i], rootNames.claim(e.plural)
		}
		e.object = &ast.Definition{Kind: ast.Object, Name: typeNames.claim(capital(e.singular)), Description: "A row of " + t.Name + "."}
		if t.Comment != "" {
			e.object.Description += " " + t.Comment
		}
		entities[i] = e
	}
	return entities
}

func (e *entity) define(typeNames namespace) {
	for i, name := range e.fieldNames.claimAll(e.ColumnNames()) {
		c := e.Columns[i]
		t := e.typeOf(c)
		t.NonNull = !c.Nullable
		e.object.Fields = append(e.object.Fields, &ast.FieldDefinition{Name: name, Description: c.Comment, Type: t})
	}
	e.page = &ast.Definition{Kind: ast.Object, Name: typeNames.claim(e.object.Name + "Page"), Fields: ast.FieldList{
		{Name: "items", Type: ast.NonNullListType(required(e.object.Name), nil)},
		{Name: "pageInfo", Type: required("PageInfo")},
		{Name: "totalCount", Type: required("Int"), Description: "How many rows match, on all pages. It has to visit each of them."},
	}}
	e.defineFilter(typeNames.claim(e.object.Name + "Filter"))
}

var scalars = map[table.Type]string{
	table.Boolean: "Boolean", table.Integer: "Int", table.Number: "Long", table.Bigint: "BigInt", table.Numeric: "BigInt",
	table.Bytes: "Hex", table.Text: "String", table.Time: "Time", table.JSON: "JSON",
}

func getScalarName(c table.Column) string {
	if c.Fractional {
		return "BigDecimal"
	}
	return scalars[c.Type]
}

func (e *entity) typeOf(c table.Column) *ast.Type {
	t := optional(getScalarName(c))
	if !c.Array {
		return t
	}
	t.NonNull = !e.Derived() && !e.ByHandler // SQL and Go can put a null in an array.
	return listOf(t)
}

func optional(name string) *ast.Type { return ast.NamedType(name, nil) }

func required(name string) *ast.Type { return ast.NonNullNamedType(name, nil) }

func listOf(t *ast.Type) *ast.Type { return ast.ListType(t, nil) }

func (s *schema) addField(to *ast.Definition, name, description string, from *source) *ast.FieldDefinition {
	f := &ast.FieldDefinition{Name: name, Description: description, Type: optional(from.object.Name)}
	if from.many {
		f.Type, f.Arguments = required(from.page.Name), from.pageArguments()
	}
	to.Fields, s.sources[f] = append(to.Fields, f), from
	return f
}

func (e *entity) pageArguments() ast.ArgumentDefinitionList {
	arguments := ast.ArgumentDefinitionList{
		{Name: "where", Type: optional(e.filter.Name)},
		{Name: "orderBy", Type: optional("String"), Description: "The name of a field. The default is chain order, or a view's key."},
		{Name: "orderDirection", Type: optional("String"), Description: `"asc" or "desc".`, DefaultValue: &ast.Value{Kind: ast.StringValue, Raw: "asc"}},
		{Name: "limit", Type: optional("Int"), Description: fmt.Sprintf("At most %d.", maxLimit),
			DefaultValue: &ast.Value{Kind: ast.IntValue, Raw: strconv.Itoa(defaultLimit)}},
		{Name: "after", Type: optional("String"), Description: "The endCursor of the page before."},
		{Name: "before", Type: optional("String"), Description: "The startCursor of the page after."},
		{Name: "offset", Type: optional("Int"), Description: fmt.Sprintf("Rows to pass over, at most %d. Cursors have no such limit.", maxOffset)},
	}
	if e.Derived() {
		return arguments
	}
	return append(arguments, &ast.ArgumentDefinition{Name: "finalized", Type: optional("Boolean"), Description: "Only rows that are final and checked."})
}

// key names the columns that tell one row from the rest.
func (e *entity) key() []string {
	if e.Unique != nil {
		return e.Unique
	}
	return e.Key
}

// mayOmit reports whether a row can be asked for without a part of the key. That
// of a view starts with its position, whether or not the config's has it.
func (e *entity) mayOmit(column string) bool {
	return column == "chain_id" || e.View != nil && e.InChainOrder() && (column == "block_number" || column == "log_index")
}

// keyArguments is nil if a part of the key cannot be asked for.
func (e *entity) keyArguments() (arguments ast.ArgumentDefinitionList) {
	for _, name := range e.key() {
		i := e.position(name)
		c := e.Columns[i]
		if query.Ops(c) == nil {
			return nil
		}
		argument := &ast.ArgumentDefinition{Name: e.object.Fields[i].Name, Type: e.typeOf(c)}
		if e.mayOmit(name) {
			argument.Description = "Needed only where rows would not be told apart without it."
		} else {
			argument.Type.NonNull = !c.Nullable
		}
		arguments = append(arguments, argument)
	}
	return arguments
}

// position is -1 if there is no such column.
func (e *entity) position(column string) int {
	return slices.IndexFunc(e.Columns, func(c table.Column) bool { return c.Name == column })
}

// columnOf is the position of the column that a field shows, or -1.
func (e *entity) columnOf(field string) int {
	return slices.IndexFunc(e.object.Fields[:len(e.Columns)], func(f *ast.FieldDefinition) bool { return f.Name == field })
}
