package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/sink"
	"sluice/internal/table"
)

// ErrNoTable means that no configured table has the name or the route.
var ErrNoTable = errors.New("no such table")

// Served is a configured table with what a reader must know about it.
// Readers share it, so none may change it.
type Served struct {
	*table.Table
	Relation  string        // its name in SQL, quoted and with the schema
	OID       uint32        // another once it has been made anew
	Built     bool          // whether the indexes of its description exist
	ByHandler bool          // whether a handler writes it
	Chains    []Coverage    // by chain id; none for a view of the user's tables alone
	Origins   []sink.Origin // where factories name the contracts whose events it holds
	Stamp
}

// A Stamp says which schema a snapshot is of, and how far on.
type Stamp struct {
	DatabaseID string
	Secret     []byte // signs cursors
	Moment     int64  // how many commits its chains have had
	OnReplica  bool
}

// Derived reports whether a select defines the rows.
func (t *Served) Derived() bool { return t.Select != "" || t.Journal != "" || t.View != nil }

// Coverage says how far a table has got on one chain.
type Coverage struct {
	Chain     string `json:"chain"`
	ChainID   int64  `json:"chain_id"`
	Epoch     int64  `json:"epoch"`
	Indexed   int64  `json:"indexed"`
	Verified  int64  `json:"verified"`
	Finalized int64  `json:"finalized"`
	Ready     bool   `json:"ready"`
	// Newest is the last block that may have rows. It is past Indexed while a gap is filled.
	Newest int64 `json:"-"`
	// End is the table's configured last block, or chain.Forever.
	End int64 `json:"-"`
	// Timeline is another after each restart, failover or restore of the database; see FindFork.
	Timeline int64 `json:"-"`
}

// Tables lists the configured tables by name.
func (s *Snapshot) Tables(ctx context.Context) ([]*Served, error) {
	err := s.readCatalog(ctx)
	return slices.Clone(s.catalog.served), err
}

// Stamp is that of each table, and is there when no table is.
func (s *Snapshot) Stamp(ctx context.Context) (Stamp, error) {
	err := s.readCatalog(ctx)
	return s.catalog.stamp, err
}

// Table finds a configured table by name.
func (s *Snapshot) Table(ctx context.Context, name string) (*Served, error) {
	return s.Find(ctx, func(t *Served) bool { return t.Name == name })
}

// Had reports whether the tables included a wanted one when they were last read.
func (s *Store) Had(wanted func(*Served) bool) bool {
	known := s.catalog.Load()
	return known != nil && slices.ContainsFunc(known.served, wanted)
}

// Find returns the first configured table that is wanted.
func (s *Snapshot) Find(ctx context.Context, wanted func(*Served) bool) (*Served, error) {
	if err := s.readCatalog(ctx); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(s.catalog.served, wanted)
	if i < 0 {
		return nil, ErrNoTable
	}
	t := s.catalog.served[i]
	if !t.Derived() && !t.ByHandler {
		return t, nil
	}
	return t, s.hold(ctx, t)
}

// hold keeps t from being swapped. Names are resolved as of now, not as of the
// snapshot, so its successor's rows could otherwise be read by its description.
func (s *Snapshot) hold(ctx context.Context, t *Served) error {
	results, err := s.Conn().PgConn().Exec(ctx, fmt.Sprintf("lock table %s in access share mode; select where %s::regclass::oid = %d",
		t.Relation, literal(t.Relation), t.OID)).ReadAll()
	if err == nil && len(results[1].Rows) == 0 {
		return errReplaced
	}
	return err
}

// A catalog is what some snapshot saw of the tables. To plan its queries costs more
// than a page does, so it serves every snapshot that sees the same bookkeeping rows.
type catalog struct {
	described []Served // all that are stored, without what a commit changes
	served    []*Served
	stamp     Stamp
	// The versions of the rows that each of those was made from.
	describedFrom, servedFrom string
}

// versionQuery lists the transaction that wrote each bookkeeping row, so any change to
// one changes the answer. After a failover the same ids can be given out again.
const versionQuery = `
	select pg_postmaster_start_time(), database_id, xmin, array(select xmin from $schema._tables),
	       array(select xmin from $schema._chains), array(select xmin from $schema._cursors), pg_is_in_recovery()
	from $schema._meta`

func (s *Snapshot) readCatalog(ctx context.Context) error {
	if s.catalog.servedFrom != "" {
		return nil
	}
	result := s.Conn().PgConn().ExecParams(ctx, s.store.sql(versionQuery), nil, nil, nil, nil).Read()
	if result.Err != nil || len(result.Rows) == 0 {
		return s.store.explainMissing(result.Err)
	}
	versions := result.Rows[0]
	now := catalog{describedFrom: string(bytes.Join(versions[:4], nil)), servedFrom: string(bytes.Join(versions, nil))}
	known := s.store.catalog.Load()
	if known != nil && known.servedFrom == now.servedFrom {
		s.catalog = *known
		return nil
	}
	var err error
	if known != nil && known.describedFrom == now.describedFrom {
		now.described = known.described
	} else if now.described, err = s.descriptions(ctx); err != nil {
		return err
	}
	if now.served, now.stamp, err = s.configured(ctx, now.described); err != nil {
		return err
	}
	s.catalog = now
	s.store.catalog.Store(&now)
	return nil
}

func (s *Snapshot) descriptions(ctx context.Context) ([]Served, error) {
	const query = `
		select t.description, t.relation::oid,
		       t.built and not exists (select from $schema._tables r where t.description -> 'view' -> 'reads' ? r.name and not r.built),
		       exists (select from $schema._cursors c where c.kind = $1 and t.name = any (c.tables))
		from $schema._tables t order by t.name`
	rows, _ := s.Query(ctx, s.store.sql(query), Handler)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (t Served, err error) {
		if err = row.Scan(&t.Table, &t.OID, &t.Built, &t.ByHandler); err == nil {
			t.Relation = s.store.Qualified(t.Name)
		}
		return t, err
	})
}

// configured picks the tables that are served, and adds what their cursors say.
func (s *Snapshot) configured(ctx context.Context, described []Served) (served []*Served, stamp Stamp, err error) {
	const coverageQuery = `
		select s.table_name, s.chain, chain_id, c.timeline, c.epoch, coalesce(s.end_block, $1), s.indexed, s.verified, s.finalized, s.ready,
		       greatest(s.indexed, (select max(least((k.progress -> 'to')::bigint, s.head)) from $schema._cursors k
		                            where k.chain_id = s.chain_id and k.configured and s.table_name = any (k.tables)))
		from $schema._status s join $schema._chains c using (chain_id) order by chain_id`
	const originQuery = `
		select distinct tables[1], jsonb_array_elements(definition -> 'origins')
		from $schema._cursors where configured order by 1, 2`
	const stampQuery = `
		select database_id::text, secret, (select coalesce(sum(step), 0)::bigint from $schema._chains), pg_is_in_recovery()
		from $schema._meta`
	chains, origins := map[string][]Coverage{}, map[string][]sink.Origin{}
	var name string
	var batch pgx.Batch
	batch.Queue(s.store.sql(coverageQuery), chain.Forever).Query(func(rows pgx.Rows) error {
		var c Coverage
		_, err := pgx.ForEachRow(rows, []any{&name, &c.Chain, &c.ChainID, &c.Timeline, &c.Epoch, &c.End, &c.Indexed, &c.Verified, &c.Finalized, &c.Ready, &c.Newest}, func() error {
			chains[name] = append(chains[name], c)
			return nil
		})
		return err
	})
	batch.Queue(s.store.sql(originQuery)).Query(func(rows pgx.Rows) error {
		var origin sink.Origin
		_, err := pgx.ForEachRow(rows, []any{&name, &origin}, func() error {
			origins[name], origin = append(origins[name], origin), sink.Origin{}
			return nil
		})
		return err
	})
	batch.Queue(s.store.sql(stampQuery)).QueryRow(func(row pgx.Row) error {
		return row.Scan(&stamp.DatabaseID, &stamp.Secret, &stamp.Moment, &stamp.OnReplica)
	})
	if err := s.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, stamp, err
	}
	for _, t := range described {
		t.Stamp = stamp
		if t.Chains, t.Origins = slices.Clip(append([]Coverage{}, chains[t.Name]...)), origins[t.Name]; len(t.Chains) > 0 || t.View != nil {
			served = append(served, &t)
		}
	}
	return served, stamp, nil
}
