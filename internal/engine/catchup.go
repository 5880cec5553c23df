package engine

import (
	"context"
	"math"
	"time"

	"sluice/internal/chain"
	"sluice/internal/processor/rollup"
	"sluice/internal/store"
)

const (
	// A rollup that is far behind takes steps of about this long, which is what the head may wait.
	stepTime = 500 * time.Millisecond
	// The first is over this many rows of a source, and none is over fewer.
	leastStepRows = 1000
	// Each block after history costs a statement of its own, so a step takes only so many.
	stepBlocks = 256
)

// A gait sizes the steps of one rollup that is catching up.
type gait struct {
	rows     int64
	quickest time.Duration // about what a step takes whatever its size
	analyzed int64         // the block through which its sources' statistics are fresh
}

func newGait() *gait { return &gait{rows: leastStepRows, quickest: math.MaxInt64, analyzed: -1} }

// learn follows a step of full size. One that reads a whole table is made long enough to be worth that.
func (g *gait) learn(took time.Duration) {
	if g.rows == leastStepRows { // What a step costs whatever its size can grow with the table.
		g.quickest = took
	}
	g.quickest = min(g.quickest, took)
	fitting := float64(g.rows) * (stepTime + 2*g.quickest).Seconds() / took.Seconds()
	g.rows = int64(min(max(fitting, leastStepRows), 4*float64(g.rows)))
}

// catchUpRollups builds those that are new, changed or emptied, from stored rows.
func (a *attempt) catchUpRollups(ctx context.Context) error {
	gaits := map[string]*gait{} // by cursor
	return a.trail(ctx, func(ctx context.Context, state *store.State) (bool, error) {
		c, due := a.nextDue(state, store.Rollup)
		if c == nil {
			return false, nil
		}
		if gaits[c.Name] == nil {
			gaits[c.Name] = newGait()
		}
		return true, a.catchUp(ctx, state, c, due, gaits[c.Name])
	})
}

func (a *attempt) catchUp(ctx context.Context, state *store.State, c *store.Cursor, due chain.Span, g *gait) error {
	if g.analyzed < due.First && due.Len() > followDistance && rollup.HasJoin(c) {
		g.analyzed = a.ahead(state, c).Last
		for _, name := range c.Sources {
			if err := a.Store.Analyze(ctx, state.Cursor(name)); err != nil {
				return err
			}
		}
	}
	span, err := a.Store.Horizon(ctx, state, c, due, g.rows)
	if err != nil {
		return err
	}
	var began time.Time
	var last int64
	err = a.commit(ctx, func(state *store.State, writes *store.Writes) error {
		if began, c = time.Now(), state.Cursor(c.Name); c.Problem != "" { // Another commit has stopped it meanwhile.
			return nil
		}
		last = min(span.Last, max(c.Last, a.historyEnd(state))+stepBlocks)
		return a.roll(state, writes, c, a.ahead(state, c).Within(chain.Span{Last: last}), last <= g.analyzed)
	})
	if err != nil {
		return err
	}
	if a.steps.Add(1); last == span.Last && last < due.Last {
		g.learn(time.Since(began))
	}
	return nil
}
