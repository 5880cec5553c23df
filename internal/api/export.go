package api

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"sluice/internal/export"
	"sluice/internal/query"
	"sluice/internal/store"
)

// An Export is a file of the rows that a page's parameters select, on all of its pages.
type Export struct {
	Table  string // its name; empty to go by Route
	Route  string
	Params url.Values
	Format *export.Format
	// Begin is told of the table, as of the export's moment, and says where the file goes.
	Begin func(*store.Served) io.Writer
}

// Run writes the file. After an error, what was written is not a whole one.
func (e Export) Run(ctx context.Context, db *store.Store) (rows int64, err error) {
	var limit time.Duration
	if deadline, ok := ctx.Deadline(); ok {
		limit = time.Until(deadline) + time.Second // for when this process is not there to cancel it
	}
	err = target{e.Table, e.Route, e.Params.Get("cursor")}.in(ctx, db, func(snapshot *store.Snapshot, t *store.Served) error {
		q, err := e.query(t)
		if err != nil {
			return err
		}
		if err := snapshot.Prolong(ctx, limit); err != nil {
			return err
		}
		if rows, err = e.Format.Write(ctx, e.Begin(t), snapshot, t, q); rows > 0 {
			return backoff.Permanent(err) // What has been written cannot be taken back.
		}
		return err
	})
	return rows, err
}

func (e Export) query(t *store.Served) (query.Query, error) {
	params, limit := url.Values{}, export.All
	for name, values := range e.Params {
		switch n, err := strconv.Atoi(values[0]); {
		case name == "count":
			return query.Query{}, badRequest("an export has no count; leave it out, or ask for a page")
		case name != "limit":
			params[name] = values
		case err != nil || n < 1 || len(values) > 1:
			return query.Query{}, badRequest("limit is %.80q; write one number above 0, or leave it out for all rows", strings.Join(values, ","))
		default:
			limit = min(n, limit)
		}
	}
	q, err := parseQuery(params.Encode(), t.Table, query.Query{})
	q.Limit = limit
	return q, err
}

// Progress says whether t has caught up, and through which block of each chain it is filled.
func Progress(t *store.Served) (ready bool, indexed string) {
	ready = true
	blocks := make([]string, len(t.Chains))
	for i, c := range t.Chains {
		ready, blocks[i] = ready && c.Ready, fmt.Sprint(c.Chain, "=", c.Indexed)
	}
	return ready, strings.Join(blocks, ", ")
}
