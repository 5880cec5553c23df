package engine

import (
	"context"

	"sluice/internal/store"
)

// vacuumWindows keeps moving windows at a steady size. Autovacuum comes once a
// minute at best, by when a fast chain has turned a window over many times.
func (a *attempt) vacuumWindows(ctx context.Context) error {
	vacuumed := map[string]int64{} // each window's first block, the last time
	return a.trail(ctx, func(ctx context.Context, state *store.State) (bool, error) {
		for _, c := range a.kept(state) {
			if _, seen := vacuumed[c.Name]; !seen {
				vacuumed[c.Name] = c.First
			}
			if c.Keep > 0 && c.First-vacuumed[c.Name] >= max(c.Keep, nearHead) {
				vacuumed[c.Name] = c.First
				return true, a.Store.Vacuum(ctx, c)
			}
		}
		return false, nil
	})
}
