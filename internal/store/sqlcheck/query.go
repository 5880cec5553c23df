// Package sqlcheck analyses users' SQL.
//
// PostgreSQL parses each select into a view. This package reads the stored parse
// tree, so what it checks is what will run.
package sqlcheck

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"sluice/internal/table"
)

// Source is a table or view that sluice maintains.
type Source struct {
	*table.Table
	ChainIDs []int64 // the chains that it may have rows of
}

// Query is the parse tree of a view, and of every view that it reads.
type Query struct {
	Schema    string // of the tables that sluice maintains
	oid       uint32
	trees     map[uint32]*node // by view
	nodes     []*node          // of all trees
	relations map[uint32]relation
	operators map[uint32]string // names of built-in operators
	functions map[uint32]string // names of built-in functions, and of unhex
}

type relation struct {
	name          string
	qualifiedName string  // as PostgreSQL prints it
	source        *Source // nil unless sluice maintains it
}

// LoadQuery reads the view with a quoted name. sources has schema's tables by name.
func LoadQuery(ctx context.Context, tx pgx.Tx, view, schema string, sources map[string]*Source) (*Query, error) {
	const treeQuery = `
		with recursive views (oid) as (
			select $1::text::regclass::oid
			union
			select c.oid from views v join pg_rewrite r on r.ev_class = v.oid and r.ev_type = '1'
			join pg_depend d on d.objid = r.oid and d.classid = 'pg_rewrite'::regclass and d.refclassid = 'pg_class'::regclass
			join pg_class c on c.oid = d.refobjid and c.relkind = 'v')
		select $1::text::regclass::oid, v.oid, ev_action::text from views v join pg_rewrite on ev_class = v.oid and ev_type = '1'`
	q := &Query{
		Schema: schema, trees: map[uint32]*node{}, relations: map[uint32]relation{}, operators: map[uint32]string{}, functions: map[uint32]string{},
	}
	var oid uint32
	var tree string
	rows, _ := tx.Query(ctx, treeQuery, view)
	_, err := pgx.ForEachRow(rows, []any{&q.oid, &oid, &tree}, func() error {
		q.trees[oid] = parseNodes(tree)[0]
		q.nodes = append(q.nodes, q.trees[oid].listDescendants()...)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the definition of view %s: %w", view, err)
	}
	return q, q.loadNames(ctx, tx, sources)
}

func (q *Query) loadNames(ctx context.Context, tx pgx.Tx, sources map[string]*Source) error {
	const query = `
		select 'relation', c.oid, relname::text, format('%I.%I', nspname, relname), nspname = $1
		from pg_class c join pg_namespace n on n.oid = relnamespace where c.oid = any ($2)
		union all
		select 'operator', oid, oprname::text, '', false from pg_operator where oid = any ($3) and oprnamespace = 'pg_catalog'::regnamespace
		union all
		select 'function', p.oid, proname::text, '', false from pg_proc p join pg_namespace n on n.oid = pronamespace
		where p.oid = any ($4) and (nspname = 'pg_catalog' or nspname = $1 and proname = 'unhex')`
	var oid uint32
	var kind, name, qualifiedName string
	var isInSchema bool
	rows, _ := tx.Query(ctx, query, q.Schema, listOIDs(q.nodes, "relid"), listOIDs(q.nodes, "opno", "opnos"),
		listOIDs(q.nodes, "funcid", "opfuncid", "aggfnoid", "winfnoid"))
	_, err := pgx.ForEachRow(rows, []any{&kind, &oid, &name, &qualifiedName, &isInSchema}, func() error {
		switch {
		case kind == "operator":
			q.operators[oid] = name
		case kind == "function":
			q.functions[oid] = name
		case isInSchema:
			q.relations[oid] = relation{name, qualifiedName, sources[name]}
		default:
			q.relations[oid] = relation{name, qualifiedName, nil}
		}
		return nil
	})
	return err
}

// getSourceColumn takes a relation's range table entry and a 1-based index.
func (q *Query) getSourceColumn(entry *node, index int) (column table.Column, ok bool) {
	source := q.relations[entry.getOID("relid")].source
	if source == nil || index < 1 || index > len(source.Columns) {
		return column, false
	}
	return source.Columns[index-1], true
}

func (q *Query) getRoot() *node { return q.trees[q.oid] }

// listOIDs returns the distinct values of some fields, in ascending order.
func listOIDs(nodes []*node, fields ...string) []uint32 {
	oids := map[uint32]bool{}
	for _, n := range nodes {
		for _, field := range fields {
			for _, item := range n.fields[field] {
				if oid := item.parseOID(); oid != 0 {
					oids[oid] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(oids))
}

// ListSources names sluice's tables and views that the query reads, directly or not.
func (q *Query) ListSources() (names []string) {
	for oid, r := range q.relations {
		if r.source != nil && oid != q.oid {
			names = append(names, r.name)
		}
	}
	slices.Sort(names)
	return names
}

// ListOtherRelations names the relations that the query reads directly and sluice does not maintain.
func (q *Query) ListOtherRelations() (names []string) {
	for _, oid := range listOIDs(q.getRoot().listDescendants(), "relid") {
		if r := q.relations[oid]; r.source == nil && oid != q.oid {
			names = append(names, r.name)
		}
	}
	slices.Sort(names)
	return names
}
