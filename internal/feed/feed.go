package feed

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"log/slog"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"sluice/internal/config"
	"sluice/internal/pause"
	"sluice/internal/store"
)

const (
	feedInterval = 50 * time.Millisecond // between looks at the database
	// A position is stored for every few batches, which is the most that a crash has sent again.
	batchesPerRead      = 5
	feedBytes           = 4 << 20
	firstRetry, longest = 50 * time.Millisecond, 30 * time.Second
	// While a slow consumer works through a read, its count is stored this often.
	countInterval = 5 * time.Second
)

// Specs returns what the database is to know of feeds.
func Specs(feeds []config.Feed) (specs []store.FeedSpec) {
	for _, f := range feeds {
		specs = append(specs, store.FeedSpec{Name: f.Name, Table: f.Table.Text, Finalized: f.Finalized, Errorf: f.Table.Errorf})
	}
	return specs
}

// Run sends each registered feed while it holds that feed's lease, until ctx ends.
// No failure ends it, and none holds up another feed.
func Run(ctx context.Context, db *store.Store, feeds []config.Feed, log *slog.Logger) {
	if len(feeds) == 0 {
		return
	}
	var changes watcher
	var running sync.WaitGroup
	running.Go(func() { changes.watch(ctx, db, feedInterval) })
	for _, f := range feeds {
		s := &sender{config: f, db: db, changes: &changes, lease: db.NewLease(store.FeedLease(f.Name)), log: log.With("feed", f.Name)}
		running.Go(func() { s.run(ctx) })
	}
	running.Wait()
}

// A sender takes one feed to its consumer.
type sender struct {
	config  config.Feed
	db      *store.Store
	changes *watcher
	lease   *store.Lease
	log     *slog.Logger
	pace    backoff.ExponentialBackOff
	round   int64
	unwinds unwindHistory
	*store.Feed
}

func (s *sender) run(ctx context.Context) {
	s.pace = backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, RandomizationFactor: 0.3, MaxInterval: longest}
	for ctx.Err() == nil {
		if err := s.lease.Hold(ctx, s.follow); errors.Is(err, store.ErrLeaseTaken) {
			pause.For(ctx, retryInterval)
		} else if ctx.Err() == nil {
			s.log.Warn("the feed cannot keep its position, and will try again", "cause", err)
			s.db.Reconnect()
			pause.For(ctx, s.pace.NextBackOff())
		}
	}
}

// follow returns when the position can no longer be stored.
func (s *sender) follow(ctx context.Context) (err error) {
	if s.Feed, err = s.db.Feed(ctx, s.config.Name); err != nil {
		return err
	} else if s.Table != s.config.Table.Text {
		return errors.New("a newer config has given the feed another table")
	}
	s.unwinds.repeatLost(s.Feed)
	s.nextRound()
	to := &connection{feed: s.config, bundleBytes: batchBytes}
	defer to.close()
	r := reading{
		Table: s.Table, Finalized: s.Finalized,
		feed: s.Name, rows: batchesPerRead * s.config.Batch, bytes: feedBytes, blocks: firstStride, write: s.enveloper(),
	}
	for err == nil {
		changed, began := s.changes.next(), time.Now()
		b, failure := r.read(ctx, s.db, s.Position)
		if failure != nil {
			r.blocks = r.blocks.next(nil, 0)
			err = s.suffer(ctx, failure.Error())
			continue
		}
		r.blocks = r.blocks.next(b, time.Since(began))
		if err = s.deliver(ctx, to, b); err == nil && b.behind == 0 {
			select {
			case <-ctx.Done():
			case <-changed:
			}
		}
	}
	return err
}

// nextRound lets the consumer tell what is sent from now on from an older request
// that is still on its way. By the clock, it rises even after a restore or a drop.
func (s *sender) nextRound() {
	s.round = max(s.round+1, s.Position.Round+1, time.Now().UnixMilli())
}

// deliver first records how far the batch goes, and its rows. Should the answer to it
// be lost, a reorg or a repair of those blocks still reaches the consumer.
func (s *sender) deliver(ctx context.Context, to *connection, b *batch) error {
	messages := make([][]byte, len(b.ends))
	for i := range messages {
		messages[i] = b.messages(i, i+1)
	}
	if len(messages) > 0 {
		for i := range b.to.Marks {
			sent := b.to.Marks[i].Reach()
			b.from.Marks[i].Sent, b.to.Marks[i].Sent = max(b.from.Marks[i].Sent, sent), sent
		}
		changes := b.getChangesBeforeSending()
		if err := s.save(ctx, b.from, s.Problem, changes); err != nil {
			return err
		}
		s.unwinds.record(s.Feed, changes.Unwound)
	}
	changesAfter := b.getChangesAfterSending(s.Version)
	if err := s.send(ctx, to, messages); err != nil {
		return err
	}
	if s.pace.Reset(); s.Problem == "" && reflect.DeepEqual(s.Position, b.to) {
		return nil
	}
	// What has been acknowledged is worth recording even at shutdown.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	return s.save(ctx, b.to, "", changesAfter)
}

// send tries until all of messages are acknowledged.
func (s *sender) send(ctx context.Context, to *connection, messages [][]byte) (err error) {
	for counted := time.Now(); err == nil && len(messages) > 0; {
		n, failure := to.send(ctx, messages)
		if messages, s.Delivered = messages[n:], s.Delivered+int64(n); failure != nil {
			err = s.suffer(ctx, failure.Error())
		} else if n > 0 {
			if s.pace.Reset(); len(messages) > 0 && time.Since(counted) > countInterval {
				counted, err = time.Now(), s.save(ctx, s.Position, "", store.DeliveryChanges{})
			}
		}
	}
	return err
}

func (s *sender) save(ctx context.Context, p store.Position, problem string, changes store.DeliveryChanges) error {
	s.Position, s.Problem = p, problem
	s.Position.Round = s.round
	return s.lease.SaveFeed(ctx, s.Feed, changes)
}

// suffer records a failure, and waits until it is time to try again.
func (s *sender) suffer(ctx context.Context, problem string) error {
	if err := s.save(ctx, s.Position, problem, store.DeliveryChanges{}); err != nil {
		return err
	}
	s.log.Warn("the feed has failed, and will try again", "cause", problem)
	pause.For(ctx, s.pace.NextBackOff())
	return ctx.Err()
}

// Every message starts with its id.
const (
	beforeID = `{"id":"`
	idSize   = 32
)

func idOf(message []byte) []byte { return message[len(beforeID):][:idSize] }

// enveloper returns the writer of a feed's messages. An id comes from the feed and
// the place in it, so it is the same however often, and in whatever batch, it is sent.
func (s *sender) enveloper() func([]byte, *message) []byte {
	// A table's name needs no escaping.
	row, unwind := `","type":"row","table":"`+s.Table+`","data":`, `","type":"unwind","table":"`+s.Table+`","data":`
	var place []byte
	return func(dst []byte, m *message) []byte {
		kind, block := row, m.mark.Next
		if m.row == nil {
			kind, block = unwind, m.mark.GetUnwindBlock()
			s.nextRound()
		}
		place = append(append(place[:0], s.ID[:]...), kind[len(`","type":"`)])
		for _, n := range [...]int64{m.mark.ChainID, m.mark.Unwinds, block} {
			place = binary.AppendVarint(place, n)
		}
		place = appendKey(place, m.mark.After)
		id := sha256.Sum256(place)
		key := m.key[:]
		if m.row == nil {
			key = id[:idSize/2]
		}
		dst = hex.AppendEncode(append(dst, beforeID...), id[:idSize/2])
		dst = hex.AppendEncode(append(dst, `","idempotency_key":"`...), key)
		dst = append(m.appendData(append(dst, kind...)), `,"round":`...)
		return append(strconv.AppendInt(dst, s.round, 10), '}')
	}
}
