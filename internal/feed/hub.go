package feed

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"sluice/internal/query"
	"sluice/internal/store"
)

const (
	streamInterval = 20 * time.Millisecond // between looks at the database
	retryInterval  = time.Second

	// One page is all that a stream holds, however slow its client.
	pageRows, pageBytes = 1000, 256 << 10
	sharedBytes         = 32 << 20 // of the pages that are kept for other streams
	// So many streams read history at once, which leaves connections for the rest.
	historyReaders = 2
)

// Hub serves the streams of one database. Those at one position share one read,
// and streams that have caught up are all at one position.
type Hub struct {
	db      *store.Store
	log     *slog.Logger
	history *semaphore.Weighted
	watcher watcher

	joining sync.Mutex // guards the next two
	streams int
	stop    func() // ends the watch, which goes on only while there are streams

	mu      sync.Mutex      // guards the rest
	changed <-chan struct{} // closes when pages are no longer the newest
	pages   map[pageKey]*page
	bytes   int
}

// NewHub returns a hub that does nothing until it has a stream.
func NewHub(db *store.Store, log *slog.Logger) *Hub {
	return &Hub{db: db, log: log, history: semaphore.NewWeighted(historyReaders)}
}

func (h *Hub) join() {
	h.joining.Lock()
	defer h.joining.Unlock()
	if h.streams++; h.streams == 1 {
		ctx, cancel := context.WithCancel(context.Background())
		var watching sync.WaitGroup
		watching.Go(func() { h.watcher.watch(ctx, h.db, streamInterval) })
		h.stop = func() { cancel(); watching.Wait() }
	}
}

func (h *Hub) leave() {
	h.joining.Lock()
	defer h.joining.Unlock()
	if h.streams--; h.streams == 0 {
		h.stop()
		h.mu.Lock()
		defer h.mu.Unlock()
		h.changed, h.pages = nil, nil
	}
}

// A pageKey is a selection and an event id, both as text.
type pageKey struct {
	selection, id string
	picked        bool // whether streams pick their rows from it
}

// A page is a batch as server-sent events. It does not change once ready is closed.
type page struct {
	ready chan struct{}
	err   error
	*batch
	rows []query.Row // if it is picked from: for each message, nil for an unwind
	id   string      // of its end
	end  store.Position
	took time.Duration
}

// page returns what follows a position, and a channel that closes when there may be more.
func (h *Hub) page(ctx context.Context, key pageKey, r reading, from store.Position) (*page, <-chan struct{}, error) {
	for {
		p, changed, mine := h.claim(key)
		if mine {
			began := time.Now()
			if p.err = p.load(ctx, h.db, r, from, key.picked); p.err != nil && ctx.Err() != nil {
				p.err = context.Canceled // however the driver words it
			}
			p.took = time.Since(began)
			h.publish(key, p)
		}
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-p.ready:
		}
		if mine && p.err != nil && ctx.Err() == nil && !lasting(p.err) {
			h.log.Warn("a stream cannot read its table, and will try again", "table", r.Table, "cause", p.err)
		}
		if mine || !errors.Is(p.err, context.Canceled) { // Otherwise its reader's client has left.
			return p, changed, p.err
		}
	}
}

// claim finds the page, or makes it for the caller to load.
func (h *Hub) claim(key pageKey) (p *page, changed <-chan struct{}, mine bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if changed = h.watcher.next(); changed != h.changed || h.bytes > sharedBytes {
		h.changed, h.pages, h.bytes = changed, map[pageKey]*page{}, 0
	}
	if mine = h.pages[key] == nil; mine {
		h.pages[key] = &page{ready: make(chan struct{})}
	}
	return h.pages[key], changed, mine
}

func (h *Hub) publish(key pageKey, p *page) {
	const overhead = 4 << 10 // the table's description
	h.mu.Lock()
	defer h.mu.Unlock()
	if p.err == nil {
		h.bytes += overhead + len(key.selection) + 2*cap(p.text)
	} else if h.pages[key] == p {
		delete(h.pages, key)
	}
	close(p.ready)
}

func (p *page) load(ctx context.Context, db *store.Store, r reading, from store.Position, picked bool) (err error) {
	var ids *signer
	r.write = func(dst []byte, m *message) []byte {
		if ids == nil {
			ids = newSigner(m.subject)
		}
		if picked {
			p.rows = append(p.rows, cloneRow(m.row))
		}
		name := "event: row\nid: "
		if m.row == nil {
			name = "event: unwind\nid: "
		}
		dst = ids.appendID(append(dst, name...), m.after)
		return append(m.appendData(append(dst, "\ndata: "...)), "\n\n"...)
	}
	b, err := r.read(ctx, db, from)
	if err != nil {
		return err
	}
	// A stream goes on from its id, just as its client would.
	ids = newSigner(b.subject)
	p.batch, p.id = b, string(ids.appendID(nil, b.to))
	p.end, err = ids.parseID(p.id)
	return err
}

// cloneRow takes two allocations, however many values there are.
func cloneRow(row query.Row) query.Row {
	if row == nil {
		return nil
	}
	clone, rest := make(query.Row, len(row)), bytes.Join(row, nil)
	for i, value := range row {
		if value != nil {
			clone[i], rest = rest[:len(value)], rest[len(value):]
		}
	}
	return clone
}

// lasting reports whether a read would only fail again.
func lasting(err error) bool {
	_, ofView := errors.AsType[*query.ViewError](err)
	return ofView || store.Stops(err) || errors.Is(err, query.ErrInvalid) || errors.Is(err, query.ErrStale) ||
		errors.Is(err, store.ErrNoTable) || errors.Is(err, store.ErrNotSetUp)
}
