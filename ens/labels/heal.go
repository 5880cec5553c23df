package labels

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"sluice"
	"sluice/ens/index"
	"sluice/ens/normalize"
)

// An unknown is a name whose own label is not known.
type unknown struct {
	position
	Labelhash sluice.Hash
}

// A position is that of a name's last change.
type position struct {
	Block, LogIndex int64
	Node            sluice.Hash
}

func before(block int64) position { return position{Block: block, LogIndex: -1} }

// isUnknown is of a row d of ens_domains.
const isUnknown = `d.label is null and d.labelhash <> ` + index.ZeroHashSQL + `
	and not exists (select from ens_labels l where (l.labelhash, l.chain_id) = (d.labelhash, d.chain_id))
	and not exists (select from ens_healed h where h.labelhash = d.labelhash)`

// AddJobs has unknown labels sought among the imported ones, among the parties
// to reverse claims, and at each of the other sources.
func AddJobs(s *sluice.Setup, ix *index.Index, others []Source) {
	s.AddSQL(tables)
	count := &census{}
	for _, source := range append([]Source{imported, parties}, others...) {
		s.AddJob("labels from "+source.id, ix.Handler, (&healer{Source: source, census: count}).step)
	}
}

// A healer takes the unknown labels past one source, in the order of their names'
// last changes. So it asks once for each, and again only when its name changes.
type healer struct {
	Source
	census *census

	sweep   sweep
	counted bool
}

// A sweep is how far a healer has got, as stored.
type sweep struct {
	Edition  int64 // of the source: when that changes, all is asked again
	Progress sluice.Progress
	position
}

func (h *healer) step(ctx context.Context, job *sluice.Job) (more bool, err error) {
	if !job.CaughtUp {
		return false, nil
	}
	var next sweep
	var batch []unknown
	err = job.Transact(ctx, func(tx pgx.Tx) (err error) {
		if next, err = h.resume(ctx, tx, job); err == nil && next.Block <= job.Block {
			batch, err = h.unknowns(ctx, tx, job, next.position)
		}
		return err
	})
	if err != nil {
		return false, err
	}
	if more = len(batch) == h.batch; more {
		next.position = batch[len(batch)-1].position
	} else {
		next.position = before(job.Block + 1)
	}
	if next != h.sweep {
		if err := h.heal(ctx, job, batch, next); err != nil {
			return false, err
		}
	}
	if h.sweep = next; more {
		return true, nil
	}
	err = h.census.take(ctx, job, !h.counted)
	h.counted = err == nil
	return false, err
}

// resume goes back to where the blocks, the tables or the source last changed.
func (h *healer) resume(ctx context.Context, tx pgx.Tx, job *sluice.Job) (s sweep, err error) {
	if job.First {
		rows, _ := tx.Query(ctx, "select edition, progress, block_number, log_index, node from ens_sweeps where source = $1", h.id)
		if h.sweep, err = pgx.CollectOneRow(rows, pgx.RowToStructByPos[sweep]); err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return s, err
		}
	}
	s = sweep{Progress: job.Progress, position: h.sweep.position}
	shared, err := job.Shares(ctx, tx, h.sweep.Progress)
	if err == nil && h.edition != "" {
		err = tx.QueryRow(ctx, h.edition).Scan(&s.Edition)
	}
	switch {
	case h.edition != "" && s.Edition == 0: // It has nothing to give.
		s.position = before(job.Block + 1)
	case s.Edition != h.sweep.Edition:
		s.position = before(0)
	case shared < s.Block:
		s.position = before(shared + 1)
	}
	return s, err
}

func (h *healer) unknowns(ctx context.Context, tx pgx.Tx, job *sluice.Job, after position) ([]unknown, error) {
	const query = `
		select block_number, log_index, node, labelhash from ens_domains d
		where chain_id = $1 and (block_number, log_index, node) > ($2, $3, $4) and block_number <= $5
		  and (parent = $6) = any ($7) and ` + isUnknown + `
		order by chain_id, block_number, log_index, node limit $8`
	rows, _ := tx.Query(ctx, query, job.ChainID, after.Block, after.LogIndex, after.Node[:], job.Block, index.AddrReverse[:], h.reverse, h.batch)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[unknown])
}

// heal keeps what the source has found even if it then fails.
func (h *healer) heal(ctx context.Context, job *sluice.Job, batch []unknown, next sweep) error {
	open := map[sluice.Hash]bool{}
	for _, u := range batch {
		open[u.Labelhash] = true
	}
	var found healed
	offerFrom := func(source string) func([]byte) {
		return func(label []byte) {
			if labelhash := index.Labelhash(label); open[labelhash] && len(label) <= index.MaxText {
				delete(open, labelhash)
				found.add(labelhash, label, source)
			}
		}
	}
	var failure error
	if len(open) > 0 { // No other source need be asked for what has been imported.
		failure = job.Transact(ctx, func(tx pgx.Tx) error {
			return lookUp(ctx, tx, slices.SortedFunc(maps.Keys(open), sluice.Hash.Cmp), offerFrom(imported.name))
		})
	}
	if batch = slices.DeleteFunc(batch, func(u unknown) bool { return !open[u.Labelhash] }); failure == nil && len(batch) > 0 && h.ask != nil {
		failure = h.ask(ctx, job, batch, offerFrom(h.name))
	}
	return cmp.Or(failure, job.Keep(ctx, func(tx pgx.Tx) error {
		if err := found.store(ctx, tx); err != nil || failure != nil {
			return err
		}
		const note = `
			insert into ens_sweeps values ($1, $2, $3, $4, $5, $6)
			on conflict (source) do update set edition = $2, progress = $3, block_number = $4, log_index = $5, node = $6`
		_, err := tx.Exec(ctx, note, h.id, next.Edition, next.Progress, next.Block, next.LogIndex, next.Node[:])
		return err
	}))
}

// healed is rows of ens_healed, by column.
type healed struct {
	hashes, bytes [][]byte
	labels        []*string
	sources       []string
}

func (h *healed) add(labelhash sluice.Hash, label []byte, source string) {
	var shown *string
	if normalize.IsNormal(label) {
		shown = new(string(label))
	}
	h.hashes, h.bytes = append(h.hashes, labelhash[:]), append(h.bytes, append([]byte{}, label...))
	h.labels, h.sources = append(h.labels, shown), append(h.sources, source)
}

func (h *healed) store(ctx context.Context, tx pgx.Tx) error {
	if h.hashes == nil {
		return nil
	}
	var batch pgx.Batch
	batch.Queue("lock table ens_healed in exclusive mode") // so that readers can follow seq
	const insert = "insert into ens_healed select * from unnest($1::bytea[], $2::bytea[], $3::text[], $4::text[]) on conflict do nothing"
	batch.Queue(insert, h.hashes, h.bytes, h.labels, h.sources)
	return tx.SendBatch(ctx, &batch).Close()
}
