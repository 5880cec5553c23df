package extension

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"sluice/internal/handler"
	"sluice/internal/store"
)

// Progress says how far a handler's tables are filled.
type Progress struct {
	ChainID  int64
	Block    int64 // -1 before the first
	CaughtUp bool
	Epoch    int64  // changes when blocks are replaced
	Build    uint32 // changes when the tables are made anew
}

// Shares returns the last block whose events are the same as they were at an
// earlier progress, or -1 if none is known to be. p must be what tx sees.
func (p Progress) Shares(ctx context.Context, tx pgx.Tx, earlier Progress) (int64, error) {
	if p.Build != earlier.Build || p.Epoch < earlier.Epoch {
		return -1, nil
	}
	block := min(p.Block, earlier.Block)
	if p.Epoch == earlier.Epoch {
		return block, nil
	}
	const query = `
		select case when count(*) = $3::bigint - $2::bigint then least($4, min(first_block) - 1) else -1 end
		from _unwinds where chain_id = $1 and epoch > $2`
	err := tx.QueryRow(ctx, query, p.ChainID, earlier.Epoch, p.Epoch, block).Scan(&block)
	return block, err
}

// enter puts the schema on tx's search path and reads how far handlers have got, in one round trip.
func (d *Database) enter(ctx context.Context, tx pgx.Tx, handlers ...*handler.Handler) (map[string]Progress, error) {
	const query = "select name, chain_id, block, caught_up, epoch, build from %s._progress where name = any ($1)"
	var names []string
	for _, h := range handlers {
		names = append(names, h.Name())
	}
	all := map[string]Progress{}
	var batch pgx.Batch
	batch.Queue("set local search_path = " + d.schema + ", public")
	batch.Queue(fmt.Sprintf(query, d.schema), names).Query(func(rows pgx.Rows) error {
		var name string
		var p Progress
		_, err := pgx.ForEachRow(rows, []any{&name, &p.ChainID, &p.Block, &p.CaughtUp, &p.Epoch, &p.Build}, func() error {
			all[name] = p
			return nil
		})
		return err
	})
	err := tx.SendBatch(ctx, &batch).Close()
	if err == nil && len(all) < len(handlers) {
		err = store.ErrNotSetUp
	}
	return all, err
}
