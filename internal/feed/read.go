// Package feed gives a table to those who follow it: streams and feeds.
//
// From a position, one reader gives rows and unwinds in each chain's order. A
// follower that stores each row under its key, and on an unwind drops the rows
// from its block on, has exactly the table. Where that cannot be promised, the
// reader refuses and says why.
//
// A feed also records the rows that it has sent. After an edit or a repair it
// compares them with the table, so a finalized feed sends only the new ones,
// out of order, and unwinds only for a row that was false.
package feed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/internal/chain"
	"sluice/internal/query"
	"sluice/internal/store"
)

// A selection is the part of a table that is followed.
type selection struct {
	Table     string
	OneChain  bool // only that of the position's mark; otherwise all, as they come
	Finalized bool
	Where     []query.Filter
}

// A subject is a table that can be followed, as one snapshot sees it.
type subject struct {
	*store.Served
	source   *store.Source
	renderer *query.Renderer
}

func examine(ctx context.Context, snapshot *store.Snapshot, t *store.Served, finalized bool) (*subject, error) {
	if why, err := snapshot.Unfit(ctx, t, finalized); err != nil {
		return nil, err
	} else if why != "" {
		return nil, fmt.Errorf("%w: %s cannot be followed: %s", query.ErrInvalid, t.Name, why)
	}
	source, err := snapshot.Source(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	return &subject{t, source, query.NewRenderer(t.Table)}, nil
}

// A message is a row, or if that is nil, an unwind. It is valid only while it is being written.
type message struct {
	*subject
	row   query.Row
	key   idempotencyKey // of a feed's row
	mark  *store.Mark    // of its chain, in after
	after store.Position // once it has been given
}

// appendData adds the message's data as JSON.
func (m *message) appendData(dst []byte) []byte {
	if m.row == nil {
		return fmt.Appendf(dst, `{"chain_id":%d,"from_block":%d}`, m.mark.ChainID, m.mark.GetUnwindBlock())
	}
	return m.renderer.Append(dst, m.row)
}

// A batch is the messages of one read, as the follower's writer encoded them.
type batch struct {
	*subject
	// from is the position that was asked for, taken back by the unwinds that it is owed.
	from, to store.Position
	text     []byte
	ends     []int     // of each message in text
	behind   int64     // the most blocks that are left on a chain
	covered  int64     // the most blocks that were read on one
	recorder *recorder // nil for a stream
}

// messages returns the text of the messages from i up to j.
func (b *batch) messages(i, j int) []byte {
	if i == 0 {
		return b.text[:b.ends[j-1]]
	}
	return b.text[b.ends[i-1]:b.ends[j-1]]
}

// A reading asks for one batch, of so many rows and about so many bytes at most.
type reading struct {
	selection
	feed        string // empty for a stream
	rows, bytes int
	blocks      stride
	write       func(dst []byte, m *message) []byte
}

// read gives what follows a position, in one snapshot.
func (r reading) read(ctx context.Context, db *store.Store, from store.Position) (b *batch, err error) {
	ctx, cancel := context.WithTimeout(ctx, store.ReadTimeout)
	defer cancel()
	err = db.Answer(ctx, func(snapshot *store.Snapshot) error {
		t, err := snapshot.Table(ctx, r.Table)
		if err != nil {
			return fmt.Errorf("table %s: %w", r.Table, err)
		}
		b = &batch{}
		if b.subject, err = examine(ctx, snapshot, t, r.Finalized); err != nil {
			return err
		}
		settle := b.settleStream
		if r.feed != "" {
			settle, b.recorder = b.settleFeed, newRecorder(t.Table)
		}
		if b.from, err = settle(ctx, snapshot, from, r.selection); err != nil {
			return err
		}
		return r.fill(ctx, snapshot, b)
	})
	return b, err
}

func (r reading) fill(ctx context.Context, snapshot *store.Snapshot, b *batch) error {
	b.to = b.from.Clone()
	m := message{subject: b.subject, after: b.to}
	give := func(row query.Row, keys *keyHasher) bool {
		if m.row = row; row != nil && b.recorder != nil {
			m.key = b.recorder.recordSent(m.mark.ChainID, row, keys)
		}
		b.text = r.write(b.text, &m)
		b.ends = append(b.ends, len(b.text))
		return len(b.text) < r.bytes
	}
	for i := range b.to.Marks {
		if m.mark = &b.to.Marks[i]; m.mark.Owed {
			m.mark.Owed = false
			give(nil, nil)
		}
	}

	left := func(c store.Coverage) int64 { return c.Through(r.Finalized) + 1 - b.to.On(c.ChainID).Next }
	chains := slices.DeleteFunc(slices.Clone(b.Chains), func(c store.Coverage) bool { return b.to.On(c.ChainID) == nil || left(c) <= 0 })
	// A chain that is at its head does not wait for one with history to give.
	slices.SortFunc(chains, func(a, b store.Coverage) int { return cmp.Compare(left(a), left(b)) })
	for _, c := range chains {
		if m.mark = b.to.On(c.ChainID); len(b.ends) < r.rows && len(b.text) < r.bytes {
			first, part := max(m.mark.Next, b.source.Extents[c.ChainID].First), c
			part.Indexed = min(c.Through(r.Finalized), first+int64(r.blocks)-1)
			q := query.Query{Where: r.Where, Limit: r.rows - len(b.ends)}
			var err error
			if m.mark.Rescanning {
				err = r.rescan(ctx, snapshot, b, part, m.mark, give)
			} else {
				err = q.Tail(ctx, snapshot, b.Served, part, m.mark, func(row query.Row) bool { return give(row, nil) })
			}
			if err != nil {
				return err
			}
			b.covered = max(b.covered, m.mark.Next-first)
		}
		b.behind = max(b.behind, left(c))
	}
	return nil
}

// A stride bounds the blocks of a read. Without one, a sparse filter or a view's
// join could take longer over history than any query may.
type stride int64

const firstStride stride = 1024

// next follows a read that gave b, or failed with nil.
func (s stride) next(b *batch, took time.Duration) stride {
	switch {
	case b == nil || took > store.ReadTimeout/5:
		return max(1, s/8)
	case b.behind > 0:
		return stride(4 * min(max(1, b.covered), chain.Forever/8))
	}
	return s
}
