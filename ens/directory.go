package ens

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"sluice"
	"sluice/ens/catalog"
	"sluice/ens/index"
)

const (
	// A reorg deeper than this has the catalog loaded afresh.
	undoBlocks = 1024
	// A request waits this long for a load, which goes on without it.
	loadPatience = 8 * time.Second
	loadTimeout  = 10 * time.Minute
	alone        = math.MaxInt32 // the weight that keeps readers out
)

// A directory keeps a catalog in step with the tables. It is loaded when a list is
// first asked for, and brought up to date by whichever request finds it behind.
type directory struct {
	turns *semaphore.Weighted // guards the rest

	names  *catalog.Catalog
	at     edition
	recent map[sluice.Hash]int64 // the block of each change above floor
	floor  int64
}

// An edition is all that a catalog depends on.
type edition struct {
	sluice.Progress
	healed int64 // the last seq of ens_healed
	v2     bool
}

func newDirectory() *directory { return &directory{turns: semaphore.NewWeighted(alone)} }

// A listing is a lookup, with a catalog of the same snapshot.
type listing struct {
	*lookup
	db    *sluice.Snapshot
	names *catalog.Catalog
	at    edition

	isIncomplete bool // a registry that is not trusted may have further names for the list
}

func (s *service) readListing(ctx context.Context, server *sluice.Server, use func(*listing) error) error {
	return server.Read(ctx, func(db *sluice.Snapshot) error {
		l, err := s.lookUpIn(ctx, db)
		if err != nil {
			return err
		}
		at := edition{Progress: db.Progress(s.index.Handler), v2: l.HasV2()}
		if err := db.QueryRow(ctx, "select coalesce(max(seq), 0) from ens_healed").Scan(&at.healed); err != nil {
			return err
		}
		return use(&listing{lookup: l, db: db, names: s.directory.names, at: at})
	})
}

var (
	errBehind  = errors.New("the catalog is of another edition")
	errLoading = sluice.Refuse(http.StatusServiceUnavailable, "this server is loading the ENS names for its first list; try again in a few seconds")
)

// list runs use, again after each round of live reads. A read that fails does not fail
// the list, since anyone can put a name with a broken registry into any list.
func (s *service) list(ctx context.Context, server *sluice.Server, use func(*listing) error) error {
	_, err := s.runWithLiveEntries(ctx, server, func(entries *liveEntries) error {
		return s.readCatalog(ctx, server, func(l *listing) error {
			entries.attach(l.lookup)
			return use(l)
		})
	})
	return err
}

// readCatalog runs use once the catalog is that of the newest snapshot.
func (s *service) readCatalog(ctx context.Context, server *sluice.Server, use func(*listing) error) error {
	d := s.directory
	patience, cancel := context.WithTimeout(ctx, loadPatience)
	defer cancel()
	for d.turns.Acquire(patience, 1) == nil {
		err := func() error {
			defer d.turns.Release(1)
			return s.readListing(ctx, server, func(l *listing) error {
				if d.names == nil || l.at != d.at {
					return errBehind
				}
				return use(l)
			})
		}()
		if !errors.Is(err, errBehind) {
			return err
		}
		if d.turns.Acquire(patience, alone) != nil {
			break
		}
		updated := make(chan error, 1)
		go func() {
			defer d.turns.Release(alone)
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
			defer cancel()
			updated <- s.readListing(ctx, server, func(l *listing) error { return d.update(ctx, l) })
		}()
		select {
		case err = <-updated:
		case <-patience.Done():
			err = errLoading
		}
		if err != nil {
			return err
		}
	}
	return errLoading
}

// update reads the rows that have changed. If it fails part way, the next one starts afresh.
func (d *directory) update(ctx context.Context, l *listing) error {
	if d.names != nil && l.at == d.at {
		return nil
	}
	shared, err := l.at.Shares(ctx, l.db, d.at.Progress)
	if err != nil {
		return err
	}
	if d.names == nil || shared < max(0, d.floor) || l.at.v2 != d.at.v2 || l.at.healed < d.at.healed {
		err = d.load(ctx, l)
	} else {
		err = d.catchUp(ctx, l, shared)
	}
	if err != nil {
		d.names = nil
		return err
	}
	d.names.Settle()
	d.at, d.floor = l.at, max(d.floor, l.at.Block-undoBlocks)
	maps.DeleteFunc(d.recent, func(_ sluice.Hash, block int64) bool { return block <= d.floor })
	return nil
}

func (d *directory) load(ctx context.Context, l *listing) error {
	d.names, d.recent, d.floor = nil, map[sluice.Hash]int64{}, l.at.Block-undoBlocks
	var count int
	if _, err := l.db.Exec(ctx, "set local statement_timeout = 0"); err != nil {
		return err
	}
	if err := l.db.QueryRow(ctx, "select count(*) from ens_domains").Scan(&count); err != nil {
		return err
	}
	d.names = catalog.New(count)
	return d.put(ctx, l, "true")
}

func (d *directory) catchUp(ctx context.Context, l *listing, shared int64) error {
	var undone [][]byte
	for node, block := range d.recent {
		if block > shared {
			undone = append(undone, node[:])
			d.names.Remove(node)
		}
	}
	if undone != nil { // Some have been given back an older row.
		if err := d.put(ctx, l, "node = any ($1)", undone); err != nil {
			return err
		}
	}
	if err := d.put(ctx, l, "chain_id = $1 and block_number > $2", l.at.ChainID, shared); err != nil || l.at.healed == d.at.healed {
		return err
	}
	healed := map[sluice.Hash]string{}
	var labelhash sluice.Hash
	var label string
	rows, _ := l.db.Query(ctx, "select labelhash, label from ens_healed where seq > $1 and octet_length(label) <= $2", d.at.healed, index.MaxLabel)
	_, err := pgx.ForEachRow(rows, []any{&labelhash, &label}, func() error {
		healed[labelhash] = label
		return nil
	})
	d.names.Heal(healed)
	return err
}

// healedJoin leaves out labels that are too long for the catalog.
var healedJoin = fmt.Sprint("h.labelhash = d.labelhash and octet_length(h.label) <= ", index.MaxLabel)

func (d *directory) put(ctx context.Context, l *listing, condition string, args ...any) error {
	rows, _ := l.db.Query(ctx, "select "+domainFields+" from ens_domains d left join ens_healed h on "+healedJoin+" where "+condition, args...)
	defer rows.Close()
	for rows.Next() {
		f := fieldsOf(rows.RawValues()[0])
		n, lapses := l.Alone(f.domain())
		d.names.Put(&n, l.Deployment.Holders(&n), lapses)
		if block := f.integer(); block > d.floor {
			d.recent[n.Node] = block
		}
	}
	return rows.Err()
}
