// Package feedtest has a consumer of each kind, written as the manual tells users
// to write one, which rebuilds the table from what it is sent.
package feedtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"

	"sluice/internal/convert"
)

// A Row has the columns that tests look at. A block has Number in place of BlockNumber.
type Row struct {
	ChainID     int64  `json:"chain_id"`
	BlockNumber int64  `json:"block_number"`
	Number      int64  `json:"number"`
	LogIndex    int64  `json:"log_index"`
	TxHash      string `json:"tx_hash"`
	Hash        string `json:"hash"`
	Value       string `json:"value"`
	FromBlock   int64  `json:"from_block"` // of an unwind
}

func (r Row) getBlock() int64 { return r.BlockNumber + r.Number }

func (r Row) format() string {
	return fmt.Sprintf("%d %d %d %s %s", r.ChainID, r.getBlock(), r.LogIndex, r.TxHash+r.Hash, r.Value)
}

type message struct {
	ID, Type       string
	IdempotencyKey string `json:"idempotency_key"`
	Round          int64
	Data           Row
}

// Consumer takes each message once, by its id. It appends rows, so one that came
// twice under different ids, or out of order, shows. Beside that it acts once per
// idempotency key, and reverses no action.
type Consumer struct {
	Config string // the keys of a feed that lead to it
	*Line

	t       testing.TB
	mu      sync.Mutex
	seen    map[string]bool
	rows    map[int64][]Row // by chain
	unwinds int
	round   int64

	messageCount int
	validKeys    map[string]Row // by idempotency key, until an unwind covers it
	actedOn      []Row
}

func newConsumer(t testing.TB) *Consumer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	line := &Line{Listener: listener}
	t.Cleanup(func() { _ = line.Close(); line.Cut() })
	return &Consumer{Line: line, t: t, seen: map[string]bool{}, rows: map[int64][]Row{}, validKeys: map[string]Row{}}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *Consumer) decode(document []byte, into any) {
	if err := json.Unmarshal(document, into); err != nil {
		c.t.Errorf("%v: %.200s", err, document)
	}
}

func (c *Consumer) takeBatch(document []byte) {
	var batch struct{ Messages []message }
	c.decode(document, &batch)
	c.take(batch.Messages...)
}

func (c *Consumer) take(messages ...message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range messages {
		if m.Round < c.round {
			continue
		}
		c.round = m.Round
		c.messageCount++
		c.actOnce(m)
		rows := c.rows[m.Data.ChainID]
		switch {
		case c.seen[m.ID]:
		case m.Type == "row":
			rows = append(rows, m.Data)
		default:
			c.unwinds++
			rows = slices.DeleteFunc(rows, func(r Row) bool { return r.getBlock() >= m.Data.FromBlock })
		}
		c.rows[m.Data.ChainID], c.seen[m.ID] = rows, m.ID != ""
	}
}

func (c *Consumer) actOnce(m message) {
	switch _, isKnown := c.validKeys[m.IdempotencyKey]; {
	case m.Type == "unwind" && !c.seen[m.ID]:
		maps.DeleteFunc(c.validKeys, func(_ string, r Row) bool { return r.ChainID == m.Data.ChainID && r.getBlock() >= m.Data.FromBlock })
	case m.Type == "row" && !isKnown:
		c.validKeys[m.IdempotencyKey], c.actedOn = m.Data, append(c.actedOn, m.Data)
	}
}

// ListRowsInChainOrder is Rows, sorted.
func (c *Consumer) ListRowsInChainOrder() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return formatInChainOrder(slices.Values(slices.Concat(slices.Collect(maps.Values(c.rows))...)))
}

// ListActions gives, in chain order and in the form of Rows, each row as often as it was acted on.
func (c *Consumer) ListActions() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return formatInChainOrder(slices.Values(c.actedOn))
}

// ListValidRows gives, in chain order and in the form of Rows, those whose idempotency keys no unwind has covered.
func (c *Consumer) ListValidRows() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return formatInChainOrder(maps.Values(c.validKeys))
}

func formatInChainOrder(rows iter.Seq[Row]) []string {
	return convert.Each(slices.SortedFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.ChainID, b.ChainID), cmp.Compare(a.getBlock(), b.getBlock()), cmp.Compare(a.LogIndex, b.LogIndex))
	}), Row.format)
}

// CountMessages counts all that have come, repeats included.
func (c *Consumer) CountMessages() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.messageCount
}

// Rows gives each row's chain, block, log index, hash and value: by chain, and then as they came.
func (c *Consumer) Rows() (rows []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(c.rows)) {
		rows = append(rows, convert.Each(c.rows[id], Row.format)...)
	}
	return rows
}

// Unwinds counts those that have come.
func (c *Consumer) Unwinds() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unwinds
}

// Line is the network between sluice and a consumer.
type Line struct {
	net.Listener
	mu    sync.Mutex
	conns []net.Conn
	deaf  bool
}

// Accept gives connections that the line can break.
func (l *Line) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns = append(l.conns, conn)
	return lossy{conn, l}, nil
}

// Cut breaks every connection.
func (l *Line) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close()
	}
	l.conns = nil
}

// LoseAnswers has each connection break when the accepting end writes to it.
func (l *Line) LoseAnswers(lose bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deaf = lose
}

type lossy struct {
	net.Conn
	line *Line
}

func (c lossy) Write(data []byte) (int, error) {
	c.line.mu.Lock()
	if c.line.deaf {
		_ = c.Close()
	}
	c.line.mu.Unlock()
	return c.Conn.Write(data)
}
