package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"sluice/internal/chain"
	"sluice/internal/fetch"
	"sluice/internal/store"
)

const (
	// No more is ordered while a lane's parcels come to this.
	stagedBytes = 256 << 20
	// An order is sized for about this many calls, and cut short at four times that.
	orderCalls = 128
	// So many orders wait for each worker, which takes about as many at once.
	ordersPerWorker = 4
	// Orders shrink towards the end, so that the workers finish together, but not below this.
	leastOrder = 16
	firstSwell = 8
	// The order that all wait for is posted again once it has taken this many times the usual.
	overdueFactor, leastPatience, firstPatience = 4, 5 * time.Second, 30 * time.Second
)

// A dispatcher keeps a lane's history on order. It does not ask why an order is
// lost: blocks that are neither in a parcel nor in live hands are ordered again.
type dispatcher struct {
	lane  *lane
	queue *store.Queue
	span  chain.Span

	posted    map[int64]*posting // by id
	workers   int
	counted   time.Time
	strides   map[bool]fetch.RangeSize // by whether whole blocks are needed
	usual     time.Duration            // about the longest that orders have taken lately; 0 until one is filled
	swell     int                      // how many times the size of a parcel it takes in memory
	withdrawn int                      // bytes, since their room was last reclaimed
}

type posting struct {
	store.Posting
	piece *piece
}

func newDispatcher(l *lane, queue *store.Queue, span chain.Span, workers int) *dispatcher {
	return &dispatcher{
		lane: l, queue: queue, span: span, posted: map[int64]*posting{}, workers: workers, counted: time.Now(),
		strides: map[bool]fetch.RangeSize{false: firstStride / 2, true: firstBlockStride}, swell: firstSwell,
	}
}

func (p *posting) filled() bool { return p.Bytes > 0 }

// covers is the blocks that the posting has, or is for.
func (p *posting) covers() chain.Span {
	if p.filled() {
		return chain.Span{First: p.piece.order.Span.First, Last: p.Last}
	}
	return p.piece.order.Span
}

func (d *dispatcher) dispatch(ctx context.Context) (err error) {
	if time.Since(d.counted) > rollCallInterval {
		if d.workers, _, err = d.queue.Workers(ctx); err != nil {
			return err
		}
		d.counted = time.Now()
	}
	if err := d.survey(ctx); err != nil {
		return err
	}
	pieces, orders := d.plan()
	if len(orders) == 0 {
		return nil
	}
	ids, err := d.queue.Post(ctx, d.lane.lease, orders)
	for i, id := range ids {
		d.posted[id] = &posting{store.Posting{ID: id, Waiting: true}, pieces[i]}
	}
	return err
}

// survey reads how the orders stand, and withdraws those that are lost or have been passed.
func (d *dispatcher) survey(ctx context.Context) error {
	standing, err := d.queue.Survey(ctx, slices.Collect(maps.Keys(d.posted)))
	if err != nil {
		return err
	}
	spent := d.posted
	d.posted = map[int64]*posting{}
	for _, now := range standing {
		p := spent[now.ID]
		if !p.filled() && now.Bytes > 0 {
			d.usual = max(d.usual*7/8, now.Took)
		}
		if p.Posting = now; p.covers().First >= d.lane.next {
			d.posted[p.ID] = p
			delete(spent, p.ID)
		} else {
			d.withdrawn += p.Bytes
		}
	}
	if len(spent) == 0 {
		return nil
	}
	if err := d.queue.Withdraw(ctx, slices.Collect(maps.Keys(spent))); err != nil || d.withdrawn < stagedBytes/2 {
		return err
	}
	d.withdrawn = 0
	return d.queue.Reclaim(ctx)
}

// plan returns the next orders, lowest first. The block that the next commit
// needs is ordered whatever the bounds.
func (d *dispatcher) plan() (pieces []*piece, orders []store.Order) {
	next, slots := d.lane.next, ordersPerWorker*(d.workers+1)
	missing, room, bytes, highest := chain.Spans{d.span.After(next - 1)}, slots, 0, next
	for _, p := range d.posted {
		if overdue := p.covers().First == next && !p.filled() && p.Took > d.patience(); !overdue {
			missing = missing.Without(p.covers())
		}
		if bytes, highest = bytes+p.Bytes, max(highest, p.covers().First); p.Waiting {
			room--
		}
	}
	for ; len(missing) > 0 && (room > 0 && bytes < stagedBytes || missing[0].First == next); room-- {
		p := d.lane.pieceOf(missing[0], d.strides)
		p.order.Span = p.order.Span.Take(max(leastOrder, missing.Len()/int64(3*slots)))
		p.order.MostCalls = 4 * orderCalls
		missing = missing.Without(p.order.Span)
		pieces, orders = append(pieces, p), append(orders, store.Order{Content: d.lane.commission(p), Urgent: p.order.Span.First <= highest})
	}
	return pieces, orders
}

func (d *dispatcher) patience() time.Duration {
	return max(leastPatience, cmp.Or(overdueFactor*d.usual, firstPatience))
}

// filledFrom returns the parcels that follow on from a block, for about so many bytes of rows.
func (d *dispatcher) filledFrom(block int64, bytes int) (run []*posting) {
	byFirst := map[int64]*posting{}
	for _, p := range d.posted {
		if p.filled() {
			byFirst[p.covers().First] = p
		}
	}
	for p := byFirst[block]; p != nil && bytes > 0; p = byFirst[p.Last+1] {
		run, bytes = append(run, p), bytes-d.swell*p.Bytes
	}
	return run
}

// learn sizes the next orders and commits by parcels that have been unpacked, and returns their bytes.
func (d *dispatcher) learn(filled []*posting) (bytes int) {
	wanted, packed := d.lane.Client.Limits().Logs, 0
	for _, posted := range filled {
		p, whole := posted.piece, posted.piece.order.Need.Blocks
		d.strides[whole] = d.strides[whole].Adapt(p.span.Len(), max(p.weight, p.calls*wanted/orderCalls), wanted)
		bytes, packed = bytes+p.bytes, packed+posted.Bytes
	}
	d.swell = max(1+bytes/packed, d.swell/2)
	return bytes
}

// close withdraws what is left. Where that fails, the next attempt clears the queue.
func (d *dispatcher) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), store.ReadTimeout)
	defer cancel()
	_ = d.queue.Withdraw(ctx, slices.Collect(maps.Keys(d.posted)))
}
