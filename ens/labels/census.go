package labels

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"sluice"
)

// Counting reads every name, so it is given one part in this many of the time.
const censusShare = 200

// A census tells status how many labels are still unknown.
type census struct {
	mu   sync.Mutex
	next time.Time
}

func (c *census) take(ctx context.Context, job *sluice.Job, now bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	began := time.Now()
	if !now && began.Before(c.next) {
		return nil
	}
	const query = "select (select count(*) from ens_domains), (select count(*) from ens_domains d where " + isUnknown + ")"
	var names, unknown float64
	if err := job.Transact(ctx, func(tx pgx.Tx) error { return tx.QueryRow(ctx, query).Scan(&names, &unknown) }); err != nil {
		return err
	}
	c.next = time.Now().Add(censusShare * time.Since(began))
	return job.Report(ctx, map[string]float64{"names": names, "unknown_labels": unknown, "unknown_share": unknown / max(1, names)})
}
