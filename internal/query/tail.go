package query

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"

	"sluice/internal/chain"
	"sluice/internal/store"
)

// Marks checks that q is a walk in ascending chain order, and returns where it has
// got to on each of its chains. Whether an unwind has passed them is not looked at.
func (q Query) Marks(t *store.Served) ([]store.Mark, error) {
	q.Finalized, q.Ascending = false, true // Unlike a page, a follower can have the final rows of some views.
	p, err := newPlan(t, q)
	if err != nil {
		return nil, err
	}
	marks := make([]store.Mark, len(p.chains))
	for i, c := range p.chains {
		at := p.at.Chains[c.ChainID]
		if marks[i] = (store.Mark{ChainID: c.ChainID, Epoch: at.Epoch, Timeline: at.Timeline}); at.After != nil {
			pass(&marks[i], at.After)
		}
	}
	return marks, nil
}

// pass moves m beyond the row with a key.
func pass(m *store.Mark, key Row) {
	if m.Next, m.After = key.Int64(1), key[2:]; len(m.After) == 0 {
		m.Next, m.After = m.Next+1, nil
	}
}

// Tail hands take up to q.Limit rows of one chain that follow m, through the block
// that c says is indexed, and moves m past each first. Take must keep neither the
// row nor m.After. If it returns false, that row is the last. If none is left, m
// ends beyond the indexed block.
func (q Query) Tail(ctx context.Context, s *store.Snapshot, t *store.Served, c store.Coverage, m *store.Mark, take func(Row) bool) error {
	one := *t
	one.Chains = []store.Coverage{c}
	p, err := newPlan(&one, Query{Where: q.Where, Limit: q.Limit, Ascending: true})
	if err != nil {
		return err
	}
	firstBlock := m.Next
	number := func(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }
	at := p.at.Chains[c.ChainID]
	if at.After = (Row{number(c.ChainID), number(m.Next - 1)}); m.After != nil {
		at.After = append(Row{number(c.ChainID), number(m.Next)}, m.After...)
	}
	p.parts = one.Chains
	rows := p.pageStatement().exec(ctx, s)
	at.After = nil

	var last Row
	var repeated error
	var more bool
	for taken, open := 0, true; rows.NextRow(); taken++ {
		repeated = p.checkKey(rows.Values(), last)
		if more = !open || taken == q.Limit; more || repeated != nil {
			break
		}
		last = p.advance(rows.Values())
		pass(m, last)
		open = take(rows.Values())
	}
	if !more {
		m.Next, m.After = c.Indexed+1, nil
	}
	_, err = rows.Close()
	if err = cmp.Or(err, repeated); err == nil && t.View != nil {
		err = checkLateRows(ctx, s, t, c, chain.Span{First: firstBlock, Last: min(m.Next, c.Indexed)})
	}
	return p.blame(err)
}

// checkLateRows fails if a follower that is given the rows of blocks could end with other rows than the view's.
func checkLateRows(ctx context.Context, s *store.Snapshot, t *store.Served, coverage store.Coverage, blocks chain.Span) error {
	row, err := s.FindLateRow(ctx, t, coverage, blocks)
	if err != nil || row == nil {
		return err
	}
	return &ViewError{fmt.Sprintf("view %s cannot be followed: a later block changes its row with %s; "+
		"join only to rows at or before each row's own block, or select the later row's block_number", t.Name, row.Key),
		fmt.Errorf("found while reading %s", blocks)}
}
