package api

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/query"
	"sluice/internal/table"
)

const (
	defaultLimit  = 100
	maxLimit      = 1000
	maxQueryBytes = 48 << 10 // room for query.MaxValues hashes
)

// controls are the parameters that are not filters. A column with such a name
// is filtered with an explicit operator.
var controls = []string{"limit", "order", "cursor", "count", "finalized", "chain"}

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

// parseParams reads a query string strictly: to skip a part would widen the answer.
func parseParams(raw string) (url.Values, error) {
	if len(raw) > maxQueryBytes {
		return nil, refuse(http.StatusRequestURITooLong, "the query string is over %d bytes; split it over several requests", maxQueryBytes)
	}
	params, err := url.ParseQuery(raw)
	if err != nil {
		return nil, badRequest("the query string is malformed (%v); percent-encode its names and values", err)
	}
	return params, nil
}

// parseQuery adds what a query string asks of t to a route's own query.
func parseQuery(raw string, t *table.Table, q query.Query) (query.Query, error) {
	params, err := parseParams(raw)
	if err != nil {
		return q, err
	}
	q.Limit = defaultLimit
	for _, name := range slices.Sorted(maps.Keys(params)) {
		values := params[name]
		switch {
		case !slices.Contains(controls, name):
			err = addFilter(&q, t, name, values)
		case len(values) > 1:
			err = badRequest("%s is given %d times; give it once", name, len(values))
		default:
			err = setControl(&q, t, name, values[0])
			if has(t, name) && err != nil {
				err = badRequest("%v; to filter by the column of that name, use %s.eq", err, name)
			}
		}
		if err != nil {
			return q, err
		}
	}
	return q, nil
}

// splitOperator reads a filter's name. A column's own name may have dots, and
// means that column unless it can be read as another with an operator.
func splitOperator(t *table.Table, name string) (columns string, op query.Op) {
	before, after, ok := strings.CutLast(name, ".")
	if !ok {
		return name, query.Eq
	}
	columns, op = before, query.Op(after)
	if c, ok := t.Column(columns); has(t, name) && (!ok || !slices.Contains(query.Ops(c), op)) {
		return name, query.Eq
	}
	return columns, op
}

func has(t *table.Table, column string) bool {
	_, ok := t.Column(column)
	return ok
}

func addFilter(q *query.Query, t *table.Table, name string, values []string) error {
	if !has(t, name) && !strings.ContainsAny(name, ".,") {
		// It may as well be a misspelt control.
		return badRequest("table %s has no column %.80q; %s", t.Name, name, query.Suggest(name, append(t.ColumnNames(), controls...)))
	}
	names, op := splitOperator(t, name)
	columns := []string{names}
	if !has(t, names) {
		columns = strings.Split(names, ",")
	}
	q.Where = append(q.Where, query.Filter{Columns: columns, Op: op, Values: values})
	return nil
}

func setControl(q *query.Query, t *table.Table, name, value string) (err error) {
	switch name {
	case "limit":
		if q.Limit, err = strconv.Atoi(value); err != nil || q.Limit < 1 || q.Limit > maxLimit {
			return badRequest("limit is %.80q; write a number from 1 to %d", value, maxLimit)
		}
	case "order":
		column, descending := strings.CutPrefix(value, "-")
		if has(t, value) && !has(t, column) { // The minus is part of its name.
			column, descending = value, false
		}
		if q.Order, q.Ascending = column, !descending; column == "" {
			return badRequest("order is empty; write a column, with - before it to descend")
		}
	case "cursor":
		q.Cursor = value
	case "chain":
		q.Chain = value
	case "count":
		q.Count, err = parseFlag(name, value)
	case "finalized":
		q.Finalized, err = parseFlag(name, value)
	}
	return err
}

func parseFlag(name, value string) (bool, error) {
	flag, err := strconv.ParseBool(value)
	if err != nil {
		return false, badRequest("%s is %.80q; write true or false", name, value)
	}
	return flag, nil
}

// soleParam reads the query string of a route that takes one optional parameter.
func soleParam(r *http.Request, name string) (value string, given bool, err error) {
	params, err := parseParams(r.URL.RawQuery)
	for other, values := range params {
		if other != name || len(values) > 1 {
			return "", false, badRequest("%.80q is not expected; this route takes only %s, once", other, name)
		}
	}
	return params.Get(name), params.Has(name), err
}
