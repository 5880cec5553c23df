package query

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"sluice/internal/store"
)

// ErrNoRoom means that the rows of a Listing are larger than was allowed.
var ErrNoRoom = errors.New("the rows are too large")

// Listing asks for a page whose rows are kept, and from which a walk can go on either way.
type Listing struct {
	Query
	Backward  bool     // the page ends at Cursor
	Offset    int      // rows to pass over first
	Columns   []string // those that are wanted; any other may come as null
	CountOnly bool
	Link      *Link
}

// List is the answer to a Listing.
type List struct {
	Rows                 []Row
	Count                int64
	HasPrevious, HasNext bool

	plan   *plan
	walked []Row // in the order of the walk, with those passed over
}

// Read gives a List for each parent of the Link, or just one without it. It takes
// the bytes that it keeps from room.
func (l Listing) Read(ctx context.Context, s *store.Snapshot, t *store.Served, room *int) ([]List, error) {
	l.Limit += l.Offset
	p, err := newPlan(t, l.Query)
	if err != nil {
		return nil, err
	}
	p.backward, p.Ascending, p.wanted = l.Backward, p.Ascending != l.Backward, append([]string{}, l.Columns...)
	lists := make([]List, 1)
	if l.Link != nil {
		lists, err = make([]List, len(l.Link.Parents)), p.follow(l.Link)
	}
	if err != nil || len(lists) == 0 {
		return nil, err
	}
	if err = p.checkCorrections(ctx, s); err == nil {
		err = p.resume(ctx, s)
	}
	if err == nil && l.Count {
		err = p.fill(ctx, s, p.countStatement(), lists, func(list *List, row Row) error {
			list.Count = row.Int64(0)
			return nil
		})
	}
	if err == nil && !l.CountOnly {
		err = p.fill(ctx, s, p.pageStatement(), lists, func(list *List, row Row) error { return p.keep(list, row, room) })
	}
	for i := range lists {
		lists[i].finish(p, l.Offset)
	}
	return lists, p.blame(err)
}

// fill hands take each row of a statement, with the list that it is for.
func (p *plan) fill(ctx context.Context, s *store.Snapshot, st *statement, lists []List, take func(*List, Row) error) error {
	var failed error
	rows := st.exec(ctx, s)
	for failed == nil && rows.NextRow() {
		row, list := Row(rows.Values()), &lists[0]
		if last := len(row) - 1; p.link != nil {
			row, list = row[:last], &lists[row.Int64(last)-1]
		}
		failed = take(list, row)
	}
	_, err := rows.Close()
	return cmp.Or(failed, err)
}

func (p *plan) keep(list *List, row Row, room *int) error {
	if n := len(list.walked); n > 0 && p.table.View != nil {
		before := make(Row, len(p.sortAt))
		for i, column := range p.sortAt {
			before[i] = list.walked[n-1][column]
		}
		if err := p.checkKey(row, before); err != nil {
			return err
		}
	}
	if list.HasNext = len(list.walked) == p.Limit; list.HasNext {
		return nil
	}
	const sliceHeader = 24
	if *room -= row.size() + sliceHeader*len(row); *room < 0 {
		return ErrNoRoom
	}
	list.walked = append(list.walked, row.clone())
	return nil
}

func (l *List) finish(p *plan, offset int) {
	l.plan, l.Rows, l.HasPrevious = p, l.walked[min(offset, len(l.walked)):], p.Cursor != "" || offset > 0
	if p.backward {
		l.Rows, l.HasPrevious, l.HasNext = slices.Clone(l.Rows), l.HasNext, l.HasPrevious
		slices.Reverse(l.Rows)
	}
}

// Start is the cursor before the first row. It is empty if there is none.
func (l *List) Start() string { return l.edge(true) }

// End is the cursor after the last row. It is empty if there is none.
func (l *List) End() string { return l.edge(false) }

func (l *List) edge(before bool) string {
	if len(l.Rows) == 0 {
		return ""
	}
	p, walked := *l.plan, l.walked
	if p.at = p.at.clone(); before != p.backward { // the edge that the walk came in by
		walked = walked[:len(walked)-len(l.Rows)+1]
	}
	last := len(walked) - 1
	for _, row := range walked[:last] {
		p.advance(row)
	}
	p.moveTo(walked[last], before)
	return p.encodeCursor()
}
