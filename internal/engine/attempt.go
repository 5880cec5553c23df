package engine

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/engine/verify"
	"sluice/internal/fetch"
	"sluice/internal/sink"
	"sluice/internal/store"
)

// commitTimeout ends a commit whose connection has gone silent while the
// lease's has not. Unwinding a large table must fit within it.
const commitTimeout = 10 * time.Minute

// An attempt is all that the engine holds in memory between two errors.
type attempt struct {
	*Engine
	head  watched[chain.Ref]    // the followed tag, as far as it is believed
	state watched[*store.State] // never changed in place

	writing  sync.Mutex   // one transaction at a time; guards the next five
	saved    *store.State // what the database holds
	staged   store.Writes // with state's other changes, for the next commit
	outdated bool         // see errOutdated
	oriented bool         // whether head comes from the node, and not from the last run
	failures []error      // of handlers that have stopped

	unwinding  atomic.Bool  // an unwind is staged
	catchingUp atomic.Int64 // lanes that share the requests and the memory
	clearing   sync.Once    // of the workers' queue
	gathering  gathering
}

var errDone = errors.New("done")

// attempt runs until the first error, or with Once, until the work is done.
func (e *Engine) attempt(ctx context.Context) error {
	state, err := e.load(ctx)
	if err != nil {
		return err
	}
	// While this instance holds the chain, no other could index what it has added.
	for _, c := range state.Cursors {
		if c.Configured && c.Kind == store.Fetched && !slices.ContainsFunc(e.Sinks, func(s sink.Sink) bool { return s.Spec().Name == c.Name }) {
			return olderConfig(c.Name)
		}
	}
	a := &attempt{Engine: e, saved: state, gathering: gathering{waits: map[string]wait{}}}
	a.state.set(state)
	err = a.run(ctx)
	// A table may be missing because another writer has just swapped or dropped it.
	if store.Stops(err) {
		if now, loadErr := e.Store.Load(ctx, e.Chain.ID); loadErr != nil || now.Step != a.saved.Step {
			return cmp.Or(loadErr, store.ErrOvertaken)
		}
	}
	return err
}

func (a *attempt) run(ctx context.Context) error {
	if err := a.orient(ctx); err != nil {
		return err
	}
	if err := a.recall(ctx, a.state.get()); err != nil {
		return err
	}
	a.current.Store(a)

	group, jobCtx := errgroup.WithContext(ctx)
	for _, job := range []func(context.Context) error{a.schedule, a.vetHeads, a.trackFinality, a.proveNewBlocks, a.verifyHistory, a.proveInBackground, a.catchUpRollups, a.makeCalls, a.runHandlers, a.vacuumWindows} {
		group.Go(func() error { return job(jobCtx) })
	}
	err := group.Wait()
	if fork, ok := errors.AsType[*forkError](err); ok {
		a.suspect = fork.number
	}
	if errors.Is(err, errDone) {
		return nil
	}
	return err
}

func (e *Engine) load(ctx context.Context) (*store.State, error) {
	state, err := e.Store.Load(ctx, e.Chain.ID)
	if err != nil {
		return nil, err
	}
	for _, s := range e.Sinks {
		if spec := s.Spec(); !state.Cursor(spec.Name).Follows(spec) {
			return nil, olderConfig(spec.Name)
		}
	}
	for _, h := range e.handlers {
		if !state.Current(h.Name()).Defines(h.Definition()) {
			return nil, olderConfig(h.Name())
		}
	}
	e.Client.SetDistrusted(state.Trust.Distrusted)
	if e.fetcher == nil {
		e.fetcher = fetch.New(e.Client, e.Chain, state.Trust.Rules, e.Log)
		e.prover = &verify.Prover{Fetcher: e.fetcher, Store: e.Store, GetNeed: func(sinks []sink.Sink) sink.Need {
			need, _ := e.needOf(sinks, true)
			return need
		}}
		e.history = verify.NewHistory(e.prover, e.Client, e.Log)
		e.hasTag.Store(slices.ContainsFunc(e.Client.Endpoints(), func(name string) bool { return slices.Contains(state.Trust.Tagged, name) }))
	}
	return state, nil
}

// A change edits a clone of the state, and adds the writes that go with that.
type change func(*store.State, *store.Writes) error

// stage applies a change in memory, to be saved with the next commit.
func (a *attempt) stage(edit change) error {
	a.writing.Lock()
	defer a.writing.Unlock()
	next := a.state.get().Clone()
	if err := edit(next, &a.staged); err != nil {
		return err
	}
	a.state.set(next)
	return nil
}

// commit applies a change and saves it, with all that is staged, in one transaction.
func (a *attempt) commit(ctx context.Context, edit change) error {
	a.writing.Lock()
	defer a.writing.Unlock()
	if ctx.Err() != nil { // Another part has failed, and state may be ahead of the database.
		return ctx.Err()
	}
	if a.outdated {
		return errOutdated
	}
	next, writes := a.state.get().Clone(), a.staged
	if err := edit(next, &writes); err != nil {
		return err
	}
	if err := a.follow(next, &writes); err != nil {
		return err
	}
	a.tidy(next)
	changed := len(writes.Deletes)+len(writes.Steps)+len(writes.Removals) > 0 || !reflect.DeepEqual(next, a.saved)
	if changed {
		ctx, cancel := context.WithTimeout(ctx, commitTimeout)
		defer cancel()
		if err := a.lease.Commit(ctx, a.saved, next, writes); err != nil {
			return err
		}
		a.announce(writes)
	}
	a.saved, a.staged = next, store.Writes{}
	a.unwinding.Store(false)
	if changed || !reflect.DeepEqual(next, a.state.get()) { // Waking the scheduler for nothing would have it commit again.
		a.state.set(next)
	}
	return nil
}

// tidy brings up to date what follows from the rest of the state.
func (a *attempt) tidy(state *store.State) {
	state.Head, state.Problem = a.head.get().Number, cmp.Or(state.Problem, a.handlerProblem())
	state.Checkpoints = state.Checkpoints.Thinned(a.settled(state))
	if a.hasTag.Load() {
		state.Trust.Tagged = a.Client.Endpoints()
	}
	a.updateTrust(state)
	target := a.target(state.Head)
	for _, c := range a.kept(state) {
		switch behind := min(c.End, target) - c.Indexed(); {
		case c.Kind == store.Fetched && !a.oriented:
		case behind <= 0, c.Kind != store.Fetched && !sourcesAreBehind(state, c) && state.Ahead(c, target).Empty():
			c.CaughtUp = true
		case behind > nearHead:
			c.CaughtUp = false
		}
	}
}

// announce logs and counts what a commit has done.
func (a *attempt) announce(writes store.Writes) {
	for _, unwind := range writes.Unwinds {
		a.metrics.unwinds.WithLabelValues(unwind.Reason).Inc()
		a.Log.Info("replaced rows", "from_block", unwind.First, "reason", unwind.Reason)
	}
	for _, rows := range writes.Rows {
		a.rows.Add(int64(rows.Len()))
		a.metrics.wrote(rows, a.Log)
	}
}
