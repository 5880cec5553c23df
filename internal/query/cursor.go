package query

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"

	"sluice/internal/store"
)

// A cursor is where a walk has got to.
type cursor struct {
	Database string          `json:"d"`
	Relation uint32          `json:"r"`
	Table    string          `json:"n"`
	Order    string          `json:"o"`
	Chains   map[int64]*mark `json:"c"`
	Moment   int64           `json:"m,omitempty"` // of the page that gave it
	// The place is that in an order by column. If the column's value is too long
	// to carry, Digest stands for it.
	place
	Digest []byte `json:"h,omitempty"`
}

// A place is a gap between two rows, from which a walk can go either way.
type place struct {
	After  Row  `json:"a,omitempty"` // the sort values of the row that it follows; nil at the start
	Before bool `json:"s,omitempty"` // whether it comes just before that row instead
}

func (c cursor) clone() cursor {
	chains := make(map[int64]*mark, len(c.Chains))
	for id, m := range c.Chains {
		copied := *m
		copied.After, chains[id] = m.After.clone(), &copied
	}
	c.Chains, c.After = chains, c.After.clone()
	return c
}

// A mark is where a walk has got to on one chain.
type mark struct {
	Epoch    int64 `json:"e"`
	Timeline int64 `json:"l,omitempty"`
	// Block is the highest that the walk rests on, or -1: that of the last row in
	// chain order, and that of the newest row so far in an order by column.
	Block int64 `json:"b"`
	place       // in chain order
	// Top is the newest block when the walk began. It keeps new rows from turning
	// up among old ones, where a newest-first walk has yet to reach this chain.
	Top int64 `json:"t"`
	// Horizon is the first block that no page has seen, where rows change. The walk
	// rests on all before it, since an unwind can put a row back behind the cursor.
	Horizon int64 `json:"z,omitempty"`
}

const (
	signatureSize  = 16
	maxCarriedSize = 128 // bytes of a sort value

	startOver = "discard what the walk has given, and start again without the cursor"
)

// sign covers the column types too, since the cursor's values go to PostgreSQL as they are.
func (p *plan) sign(payload []byte) []byte {
	mac := hmac.New(sha256.New, p.table.Secret)
	mac.Write(payload)
	for _, c := range p.sort {
		mac.Write([]byte(c.SQLType()))
	}
	return mac.Sum(nil)[:signatureSize]
}

func (p *plan) order() string {
	column := p.Order
	if !p.byColumn {
		column = p.table.BlockColumn()
	}
	if p.listedAscending() {
		return column
	}
	return "-" + column
}

func digest(value []byte) []byte {
	sum := sha256.Sum256(value)
	return sum[:signatureSize]
}

func (p *plan) encodeCursor() string {
	c := p.at
	c.Moment = p.table.Moment
	// The key is what a value is recalled by.
	if c.Digest = nil; len(c.After) > 0 && len(c.After[0]) > maxCarriedSize && !slices.Contains(p.table.Key, p.Order) {
		c.Digest, c.After = digest(c.After[0]), append(Row{nil}, c.After[1:]...)
	}
	payload, _ := json.Marshal(c) // plain data always encodes
	return base64.RawURLEncoding.EncodeToString(append(p.sign(payload), payload...))
}

// openCursor returns what a cursor claims, and its bytes with the signature first. They are nil if it is none.
func openCursor(text string) (c cursor, raw []byte) {
	raw, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil || len(raw) < signatureSize || json.Unmarshal(raw[signatureSize:], &c) != nil {
		return cursor{}, nil
	}
	return c, raw
}

// Reached fails if a cursor, of any table, is ahead of a replica.
func Reached(now store.Stamp, text string) error {
	c, _ := openCursor(text)
	return c.reached(now)
}

func (c cursor) reached(now store.Stamp) error {
	if c.Database != now.DatabaseID {
		return nil
	}
	return now.Reached(c.Moment)
}

func (p *plan) decodeCursor() (c cursor, err error) {
	if p.Cursor == "" {
		return cursor{Database: p.table.DatabaseID, Relation: p.table.OID, Table: p.table.Name, Order: p.order(), Chains: map[int64]*mark{}}, nil
	}
	forged := invalid("the cursor is not one that was given out; pass it exactly as it came")
	c, raw := openCursor(p.Cursor)
	if raw == nil {
		return c, forged
	}
	if err := c.reached(p.table.Stamp); err != nil {
		return c, err
	}
	// Another database has another secret, so the signature is judged last.
	switch {
	case c.Table == p.table.Name && c.Database == p.table.DatabaseID && c.Relation != p.table.OID:
		return c, fmt.Errorf("%w: %s has been made anew since; %s", ErrStale, p.table.Name, startOver)
	case c.Table != p.table.Name || c.Order != p.order():
		return c, invalid("the cursor is for %.150q, not %q; keep the table and the order, or start without it",
			c.Table+" by "+c.Order, p.table.Name+" by "+p.order())
	case c.Database != p.table.DatabaseID:
		return c, fmt.Errorf("%w: it comes from another database; start again without it", ErrStale)
	case !hmac.Equal(raw[:signatureSize], p.sign(raw[signatureSize:])):
		return c, forged
	}
	return c, nil
}

// resume checks that what the cursor rests on still stands, and brings it to the
// present epochs. It takes no round trip unless there has been an unwind or a new timeline since.
func (p *plan) resume(ctx context.Context, s *store.Snapshot) error {
	for _, now := range p.chains {
		m := p.at.Chains[now.ChainID]
		fork, err := s.FindFork(ctx, now, m.Timeline, m.Epoch)
		if err != nil {
			return err
		}
		replaced, err := s.ReplacedSince(ctx, now, fork.Epoch)
		if err != nil {
			return err
		}
		m.Timeline = now.Timeline
		switch {
		case !p.Finalized && fork.Block <= max(m.Block, m.Horizon-1) && fork.Block < replaced:
			return fmt.Errorf("%w: a failover or restore of the database has lost the commits of %s from block %d on; %s", ErrStale, now.Chain, fork.Block, startOver)
		case changes(p.table) && replaced <= max(m.Block, m.Horizon-1):
			return fmt.Errorf("%w: a reorg or repair of %s from block %d on may have changed any row; %s", ErrStale, now.Chain, replaced, startOver)
		case !now.Ready && now.Indexed < m.Horizon-1:
			return fmt.Errorf("%w: %s is being filled again; %s", ErrStale, p.table.Name, startOver)
		case replaced <= m.Block:
			return fmt.Errorf("%w: a reorg or repair has replaced rows of %s from block %d on; "+
				"discard those, and start again without the cursor", ErrStale, now.Chain, replaced)
		}
		if m.Epoch = now.Epoch; changes(p.table) {
			m.Horizon = max(m.Horizon, now.Indexed+1)
		}
	}
	if p.at.Digest != nil {
		return p.recall(ctx, s)
	}
	return nil
}

// recall reads back the sort value that was too long to carry.
func (p *plan) recall(ctx context.Context, s *store.Snapshot) error {
	var st statement
	st.sql = fmt.Sprintf("select %s from %s where %s",
		store.Quote(p.sort[0].Name), p.table.Relation, st.sameRow(p.sort[1:], p.at.After[1:]))
	result := st.exec(ctx, s).Read()
	if result.Err != nil {
		return result.Err
	}
	if len(result.Rows) == 0 || !bytes.Equal(digest(result.Rows[0][0]), p.at.Digest) {
		return fmt.Errorf("%w: its row has changed or expired; start again without it", ErrStale)
	}
	p.at.After[0] = result.Rows[0][0]
	return nil
}

// markOf returns the mark of row's chain, and the row's block; or nil if it is one of theRest.
func (p *plan) markOf(row Row) (*mark, int64) {
	if p.chainAt < 0 || row[p.chainAt] == nil || row[p.blockAt] == nil {
		return nil, 0
	}
	id := row.Int64(p.chainAt)
	if !slices.ContainsFunc(p.chains, func(c store.Coverage) bool { return c.ChainID == id }) {
		return nil, 0
	}
	return p.at.Chains[id], row.Int64(p.blockAt)
}

// advance moves the cursor past row, and returns the row's sort values.
func (p *plan) advance(row Row) Row { return p.moveTo(row, p.backward) }

func (p *plan) moveTo(row Row, before bool) Row {
	at := &p.at.place
	switch m, block := p.markOf(row); {
	case m != nil && p.byColumn:
		m.Block = max(m.Block, block)
	case m != nil:
		m.Block, at = block, &m.place
	case !p.byColumn:
		at = &p.at.Chains[theRest].place
	}
	if at.Before = before; at.After == nil {
		at.After = make(Row, len(p.sort))
	}
	for i, column := range p.sortAt {
		if kept := &at.After[i]; row[column] == nil || len(*kept) == 0 {
			*kept = bytes.Clone(row[column]) // which keeps null apart from empty
		} else {
			*kept = append((*kept)[:0], row[column]...)
		}
	}
	return at.After
}
