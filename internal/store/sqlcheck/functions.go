package sqlcheck

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
)

// A function that is declared immutable can still read a table. A body that is stored
// as text has no recorded dependencies, so it is searched for the names that it uses,
// outside its comments. A comma can precede a table only after `from`.
// Built-in functions that are merely stable mostly depend on the time zone, which is fixed.
const mutableFunctionQuery = `
	with recursive functions as not materialized (
		select oid, proname, pronamespace, provolatile, pronargs, prorettype,
		       regexp_replace(prosrc, $$('[^']*'|"[^"]*")|--[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/$$, '\1 ', 'g') as body
		from pg_proc),
	calls (caller, oid) as (
		select oid, oid from pg_proc where oid = any ($1)
		union
		select caller, callee.oid from calls c join functions p on p.oid = c.oid, lateral (
			select refobjid from pg_depend where classid = 'pg_proc'::regclass and objid = p.oid and refclassid = classid
			union all
			select q.oid from regexp_matches(p.body, '(\w+)"?\s*\(', 'g') m join pg_proc q on q.proname in (m[1], lower(m[1]))
			where q.pronamespace <> 'pg_catalog'::regnamespace or q.provolatile = 'v' or q.proname = 'now') callee (oid)
		where p.pronamespace <> 'pg_catalog'::regnamespace)
	select caller::regproc::text from calls c join functions p on p.oid = c.oid
	where case when pronamespace = 'pg_catalog'::regnamespace then provolatile <> 'i' and (
			proname ~ '^(pg_|has_|to_reg)|_to_xml|^ts_(stat|rewrite)$'
			or $2 and (provolatile = 'v' or proname ~ '^(current_|txid_)' or proname = 'age' and pronargs = 1
			           or pronargs = 0 and prorettype not in ('jsonb'::regtype, 'json'::regtype)))
		else provolatile <> 'i' and caller = p.oid
			or exists (select from pg_depend where classid = 'pg_proc'::regclass and objid = p.oid and refclassid = 'pg_class'::regclass)
			or body ~* '\mexecute\M'
			or exists (
				select from regexp_matches(substring(body from '(?i)\m(?:from|table)\M.*'),
					'(?:\m(?:from|join|table|only)\s+|,\s*)(?:[\w"]+\s*\.)?"?(\w+)', 'gi') m
				join pg_class on relname in (m[1], lower(m[1])) and relkind in ('r', 'v', 'm', 'p', 'f')
				where body ~* '\m(select|perform|table)\M' and relnamespace <> 'information_schema'::regnamespace)
		end
	order by 1 limit 1`

// FindMutableFunction names a function whose result can change while its arguments
// do not, or returns "".
func (q *Query) FindMutableFunction(ctx context.Context, tx pgx.Tx) (string, error) {
	return findMutableFunction(ctx, tx, q.nodes, true)
}

// FindMutableFunctionInView is FindMutableFunction, except that an output column may
// use the clock: that does not change which rows the view has.
func (q *Query) FindMutableFunctionInView(ctx context.Context, tx pgx.Tx) (string, error) {
	// The stored view only casts the columns of the user's select, which is its last range table entry.
	entries := q.getRoot().fields["rtable"]
	isOutput := map[*node]bool{}
	for _, n := range listOutputNodes(entries[len(entries)-1].getChild("subquery")) {
		isOutput[n] = true
	}
	if name, err := findMutableFunction(ctx, tx, q.nodes, false); name != "" || err != nil {
		return name, err
	}
	return findMutableFunction(ctx, tx, slices.DeleteFunc(slices.Clone(q.nodes), func(n *node) bool { return isOutput[n] }), true)
}

// listOutputNodes returns the nodes of the output columns that cannot change the row count of query.
func listOutputNodes(query *node) (nodes []*node) {
	if query.hasItems("setOperations") {
		for _, arm := range query.fields["rtable"] {
			nodes = append(nodes, listOutputNodes(arm.getChild("subquery"))...)
		}
	}
	for _, target := range query.fields["targetList"] {
		descendants := target.listDescendants()
		returnsSet := func(n *node) bool { return n.getText("funcretset") == "true" || n.getText("opretset") == "true" }
		if query.getText("hasTargetSRFs") != "true" || !slices.ContainsFunc(descendants, returnsSet) {
			nodes = append(nodes, descendants...)
		}
	}
	return nodes
}

func findMutableFunction(ctx context.Context, tx pgx.Tx, nodes []*node, includeClock bool) (string, error) {
	if includeClock && slices.ContainsFunc(nodes, func(n *node) bool { return n.token == "SQLVALUEFUNCTION" }) {
		return "the clock or the session", nil
	}
	oids := listOIDs(nodes, "funcid", "opfuncid")
	if len(oids) == 0 {
		return "", nil
	}
	var name string
	err := tx.QueryRow(ctx, mutableFunctionQuery, oids, includeClock).Scan(&name)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", nil
	}
	return name + "()", err
}
