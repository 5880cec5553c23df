package query

import (
	"cmp"
	"context"

	"sluice/internal/store"
)

// Page is what is known of a page apart from its rows.
type Page struct {
	HasMore bool
	// Cursor continues the walk. It is empty only at the end of a descending one.
	Cursor string
	Count  int64            // of all that match, on any page; only if asked for
	Chains []store.Coverage // those that were read
}

// Run reads a page, and hands each row to take, which must not keep it. If take
// returns false, the page ends with that row.
func (q Query) Run(ctx context.Context, s *store.Snapshot, t *store.Served, take func(Row) bool) (Page, error) {
	p, err := newPlan(t, q)
	if err != nil {
		return Page{}, err
	}
	page, err := p.read(ctx, s, take)
	return page, p.blame(err)
}

func (p *plan) read(ctx context.Context, s *store.Snapshot, take func(Row) bool) (Page, error) {
	page := Page{Chains: p.chains}
	if err := p.checkCorrections(ctx, s); err != nil {
		return page, err
	}
	if err := p.resume(ctx, s); err != nil {
		return page, err
	}
	if p.Count {
		result := p.countStatement().exec(ctx, s).Read()
		if result.Err != nil {
			return page, result.Err
		}
		page.Count = Row(result.Rows[0]).Int64(0)
	}
	var last Row
	var repeated error
	rows := p.pageStatement().exec(ctx, s)
	for taken, open := 0, true; rows.NextRow(); taken++ {
		repeated = p.checkKey(rows.Values(), last)
		if page.HasMore = !open || taken == p.Limit; page.HasMore || repeated != nil {
			break
		}
		last = p.advance(rows.Values())
		open = take(rows.Values())
	}
	if _, err := rows.Close(); err != nil || repeated != nil {
		return page, cmp.Or(err, repeated)
	}
	if page.HasMore || p.Ascending {
		page.Cursor = p.encodeCursor()
	}
	return page, nil
}
