package engine

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/internal/store"
)

// schedule starts a lane for each route as soon as its jobs are free. A lane
// that has caught up ends, and its sinks join the next lane at the head.
func (a *attempt) schedule(ctx context.Context) error {
	lanes, ctx := errgroup.WithContext(ctx)
	for _, s := range a.Sinks {
		if children := s.Spec().Children; children != nil && children.IncludesEarlierLogs {
			lanes.Go(func() error { return a.admitChildren(ctx, s.Spec()) })
		}
	}
	lanes.Go(func() error {
		busy, headBusy := map[jobID]bool{}, false
		ended := make(chan route, 2*len(a.Sinks))
		for {
			head, moved := a.head.watch()
			state, changed := a.state.watch()
			outage, outageChanged := a.outage.watch()
			for _, r := range a.freeRoutes(state, head.Number, busy, headBusy) {
				for _, j := range r.jobs {
					busy[j.jobID] = true
				}
				headBusy = headBusy || r.atHead
				lanes.Go(func() error {
					err := a.runLane(ctx, r, head)
					if err == nil {
						ended <- r
					}
					return err
				})
			}
			if len(busy) == 0 {
				if err := a.rest(ctx, outage); err != nil {
					return err
				}
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-moved:
			case <-changed:
			case <-outageChanged:
			case r := <-ended:
				for _, j := range r.jobs {
					delete(busy, j.jobID)
				}
				headBusy = headBusy && !r.atHead
			}
		}
	})
	return lanes.Wait()
}

func (a *attempt) freeRoutes(state *store.State, head int64, busy map[jobID]bool, headBusy bool) []route {
	var jobs []job
	for rank, s := range a.Sinks {
		jobs = append(jobs, jobsOf(s, rank, state.Cursor(s.Spec().Name), a.target(head), busy)...)
	}
	routes := planRoutes(jobs, state, a.target(head))
	// Waiting for the lane at the head is what brings sinks into step.
	routes = slices.DeleteFunc(routes, func(r route) bool { return r.atHead && headBusy })
	if a.unwinding.Load() {
		// The unwind goes with the first commit, which must be the new branch's.
		if len(busy) > 0 || len(routes) == 0 {
			return nil
		}
		return routes[len(routes)-1:]
	}
	return routes
}

// rest saves what is staged or has been heard, when there is nothing to fetch.
func (a *attempt) rest(ctx context.Context, outage string) error {
	var isDone bool
	err := a.commit(ctx, func(state *store.State, _ *store.Writes) error {
		state.Problem = outage
		if !a.Once || !a.done(state) || a.hasUnadmittedChildren(state) {
			return nil
		}
		isPending, err := a.hasPendingRecheck(ctx, state)
		isDone = !isPending
		return err
	})
	if err == nil && isDone {
		return errDone
	}
	return err
}
