package sqlcheck

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Template is a query that can be evaluated as it was at a past block.
type Template struct {
	SQL    string           `json:"sql"` // reads Tables as _source_0, _source_1, ...
	Tables []TableReference `json:"tables"`
}

// BuildQuery returns a select that sees one chain's rows through lastBlock. chainID and lastBlock are SQL.
func (t *Template) BuildQuery(schema, chainID, lastBlock string) string {
	ctes := make([]string, len(t.Tables))
	for i, source := range t.Tables {
		ctes[i] = fmt.Sprintf("_source_%d as not materialized (select * from %s where chain_id = %s and %s <= %s)",
			i, pgx.Identifier{schema, source.Name}.Sanitize(), chainID, pgx.Identifier{source.BlockColumn}.Sanitize(), lastBlock)
	}
	return fmt.Sprintf("with %s select * from (%s) _bounded", strings.Join(ctes, ", "), t.SQL)
}

// LoadTemplate inlines the views that the query reads.
func (q *Query) LoadTemplate(ctx context.Context, tx pgx.Tx) (*Template, error) {
	builder := templateBuilder{Query: q, definitions: map[uint32]string{}}
	var searchPath string
	if err := tx.QueryRow(ctx, "select current_setting('search_path')").Scan(&searchPath); err != nil {
		return nil, err
	}
	// With an empty search_path, PostgreSQL prints every relation with its schema.
	const setSearchPath = "select set_config('search_path', $1, true)"
	var batch pgx.Batch
	batch.Queue(setSearchPath, "")
	batch.Queue("select oid, pg_get_viewdef(oid) from unnest($1::oid[]) oid", slices.Collect(maps.Keys(q.trees))).Query(func(rows pgx.Rows) error {
		var oid uint32
		var definition string
		_, err := pgx.ForEachRow(rows, []any{&oid, &definition}, func() error {
			builder.definitions[oid] = strings.TrimSuffix(definition, ";")
			return nil
		})
		return err
	})
	batch.Queue(setSearchPath, searchPath)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, err
	}
	sql := builder.expandView(q.oid)
	return &Template{sql, builder.tables}, nil
}

type templateBuilder struct {
	*Query
	definitions map[uint32]string // by view
	tables      []TableReference
}

const identifierPattern = `(?:[a-z_][a-z0-9_$]*|"(?:[^"]|"")*")`

// A match is a string, a type, a name or a schema-qualified name with its alias. Keywords are in upper case.
var printedNames = regexp.MustCompile(strings.ReplaceAll(`'(?:[^']|'')*'|::NAME\.NAME|(NAME\.NAME)(\(| NAME)?|NAME`, "NAME", identifierPattern))

func (b *templateBuilder) expandView(oid uint32) string {
	return printedNames.ReplaceAllStringFunc(b.definitions[oid], func(text string) string {
		match := printedNames.FindStringSubmatch(text)
		for relationOID, r := range b.relations {
			if r.qualifiedName != match[1] || match[2] == "(" {
				continue
			}
			alias := match[2]
			if alias == "" {
				alias = " " + pgx.Identifier{r.name}.Sanitize()
			}
			if b.trees[relationOID] != nil {
				return "(" + b.expandView(relationOID) + ")" + alias
			} else if r.source != nil {
				return b.addTable(TableReference{r.name, r.source.BlockColumn()}) + alias
			}
		}
		return text
	})
}

func (b *templateBuilder) addTable(t TableReference) (cteName string) {
	if !slices.Contains(b.tables, t) {
		b.tables = append(b.tables, t)
	}
	return fmt.Sprint("_source_", slices.Index(b.tables, t))
}
