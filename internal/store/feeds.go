package store

import (
	"context"
	"errors"
	"slices"

	"uuid"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
)

// FeedLease names the right to send a feed.
func FeedLease(name string) string { return "feed " + name }

// Feed is what is stored of a configured feed.
type Feed struct {
	Name      string    `json:"name"`
	Table     string    `json:"table"`
	Finalized bool      `json:"finalized"`
	Delivered int64     `json:"delivered"`         // messages that have been acknowledged
	Problem   string    `json:"problem,omitempty"` // the last error, until it is over
	ID        uuid.UUID `json:"-"`
	Position  Position  `json:"-"`
	Version   int64     `json:"-"` // counts the saves of Position
}

func (s *Store) feeds(ctx context.Context, db querier, condition string, args ...any) ([]Feed, error) {
	return s.queryFeeds(ctx, db, "configured and "+condition, args...)
}

// queryFeeds also reads those that have left the config.
func (s *Store) queryFeeds(ctx context.Context, db querier, condition string, args ...any) ([]Feed, error) {
	const query = "select name, table_name, finalized, delivered, problem, id, position, version from $schema._feeds where "
	rows, _ := db.Query(ctx, s.sql(query)+condition+" order by name", args...)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Feed])
}

// Feed reads a feed, unless a newer config has removed it.
func (s *Store) Feed(ctx context.Context, name string) (*Feed, error) {
	feeds, err := s.feeds(ctx, s.pool, "name = $1", name)
	if err != nil {
		return nil, err
	} else if len(feeds) == 0 {
		return nil, errFeedRemoved
	}
	return &feeds[0], nil
}

var errFeedRemoved = errors.New("a newer config has removed the feed")

var errPositionOutdated = errors.New("the feed's stored position is not the one that was last saved, " +
	"since a failover has lost commits, a newer config has removed the feed, or another instance has taken it over")

// SaveFeed stores a feed's progress and increments f.Version, if the lease is still
// held and f.Version is the stored one.
func (l *Lease) SaveFeed(ctx context.Context, f *Feed, changes DeliveryChanges) error {
	const save = `
		update $schema._feeds set position = $2, delivered = $3, problem = $4, version = version + 1
		where id = $1 and version = $7 and configured and exists (select from $schema._leases where name = $5 and holder = $6)`
	var batch pgx.Batch
	batch.Queue(l.store.sql(save), f.ID, f.Position, f.Delivered, f.Problem, l.name, l.holder, f.Version).Exec(unlessFound(errPositionOutdated))
	l.store.queueDeliveryChanges(&batch, f, changes)
	err := pgx.BeginTxFunc(ctx, l.store.pool, readCommitted, func(tx pgx.Tx) error { return tx.SendBatch(ctx, &batch).Close() })
	if err == nil {
		f.Version++
	}
	return err
}

// begun reports whether the feed has a position on a chain.
func (f *Feed) begun(chainID int64) bool {
	m := f.Position.On(chainID)
	return m != nil && m.begun()
}

// findPending returns a copy of the feed's mark on a chain, which must exist, and the
// replacements that the feed has yet to take into account.
func (s *Store) findPending(ctx context.Context, db querier, f *Feed, source *Source, chainID int64) (*Mark, Replacements, error) {
	const anyEpoch = -1 // so that the log is read
	m := f.Position.Clone().On(chainID)
	m.Recreated = m.Recreated || f.Position.Made != source.Made
	replaced, err := s.findSourceReplacements(ctx, db, source, m, anyEpoch)
	return m, replaced, err
}

// awaited returns the first block of a chain that a feed has yet to read, and
// whether it has to go back, or to send an unwind, even if no block is new.
func (s *Store) awaited(ctx context.Context, db querier, f *Feed, source *Source, chainID int64) (block int64, goesBack bool, err error) {
	if !f.begun(chainID) {
		m := f.Position.On(chainID)
		return source.Extents[chainID].Start(), m != nil && m.Owed, nil
	}
	m, replaced, err := s.findPending(ctx, db, f, source, chainID)
	first := replaced.GetFirstBlock()
	return max(m.From, min(m.Next, first)), m.Owed || first < m.Reach(), err
}

// Holds has, for each table that a feed reads, the first block that `keep` must spare.
type Holds map[string]int64

// On is the first block that feeds need of a cursor, or chain.Forever.
func (h Holds) On(c *Cursor) int64 {
	first := chain.Forever
	for _, t := range c.Tables {
		if block, held := h[t.Name]; held {
			first = min(first, block)
		}
	}
	return first
}

// Holds reads what the feeds need of a chain, given the unwinds that are about to
// be committed. Only an unwind makes that more.
func (s *Store) Holds(ctx context.Context, chainID int64, staged []Unwind) (Holds, error) {
	return s.holds(ctx, s.pool, chainID, staged...)
}

func (s *Store) holds(ctx context.Context, db querier, chainID int64, staged ...Unwind) (Holds, error) {
	feeds, err := s.feeds(ctx, db, "true")
	holds := Holds{}
	for _, f := range feeds {
		source, err := s.source(ctx, db, f.Table)
		if errors.Is(err, ErrNoTable) { // a view that awaits a swap
			continue
		} else if err != nil {
			return nil, err
		}
		if extent, ok := source.Extents[chainID]; !ok || extent.First < 0 && !f.begun(chainID) { // It is not yet known where it begins.
			continue
		}
		for _, unwind := range staged {
			if m := f.Position.On(chainID); m != nil {
				m.Next = min(m.Next, unwind.First)
			}
		}
		block, _, err := s.awaited(ctx, db, &f, source, chainID)
		if err != nil {
			return nil, err
		}
		for _, name := range source.Tables {
			if other, held := holds[name]; !held || block < other {
				holds[name] = block
			}
		}
	}
	return holds, err
}

// FeedStatus is the progress of one feed.
type FeedStatus struct {
	Feed
	Chains []FeedProgress `json:"chains"`
}

// FeedProgress is the progress of a feed on one chain.
type FeedProgress struct {
	Chain   string `json:"chain"`
	Through int64  `json:"through"` // the block through which all is acknowledged
	Lag     int64  `json:"lag"`     // blocks that could be sent; at least one while an unwind is owed
}

// Lags reports whether anything could be sent.
func (f *FeedStatus) Lags() bool {
	return slices.ContainsFunc(f.Chains, func(p FeedProgress) bool { return p.Lag > 0 })
}

// Feeds reads the progress of the configured feeds.
func (s *Store) Feeds(ctx context.Context) (all []FeedStatus, err error) {
	err = s.Read(ctx, func(snapshot *Snapshot) error {
		feeds, err := s.feeds(ctx, snapshot, "true")
		all = make([]FeedStatus, len(feeds))
		for i := 0; err == nil && i < len(feeds); i++ {
			all[i].Feed = feeds[i]
			if all[i].Chains, err = snapshot.progressOf(ctx, &feeds[i]); errors.Is(err, ErrNoTable) {
				err = nil
			}
		}
		return err
	})
	return all, err
}

func (s *Snapshot) progressOf(ctx context.Context, f *Feed) (chains []FeedProgress, err error) {
	t, err := s.Table(ctx, f.Table)
	if err != nil {
		return nil, err
	}
	source, err := s.Source(ctx, f.Table)
	if err != nil {
		return nil, err
	}
	for _, c := range t.Chains {
		next, goesBack, err := s.store.awaited(ctx, s, f, source, c.ChainID)
		if err != nil {
			return nil, err
		}
		p := FeedProgress{c.Chain, next - 1, max(0, c.Through(f.Finalized)+1-next)}
		if goesBack {
			p.Lag = max(1, p.Lag)
		}
		chains = append(chains, p)
	}
	return chains, nil
}
