// Package engine keeps the sinks of one chain in step with it.
//
// One loop serves history and head: it compares cursors with the head, plans
// spans, fetches them concurrently and commits them in order. Checks that can
// wait follow behind. After any error it drops what it holds in memory, reads
// the database again and plans afresh; that one path is the retry, the reorg,
// the crash recovery and the failover.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/convert"
	"sluice/internal/engine/verify"
	"sluice/internal/fetch"
	"sluice/internal/handler"
	"sluice/internal/proof"
	"sluice/internal/rpc"
	"sluice/internal/sink"
	"sluice/internal/store"
)

const (
	basic = config.VerifyBasic
	full  = config.VerifyFull
)

const (
	standbyInterval = 500 * time.Millisecond
	// A block refuted this many times in a row is not a stray answer.
	refutationsToStop = 6
)

// Options is what an Engine is made of.
type Options struct {
	Chain   config.Chain
	Sinks   []sink.Sink // registered in Store
	Store   *store.Store
	Client  *rpc.Client
	Log     *slog.Logger
	Metrics prometheus.Registerer
	Version string // of sluice, which workers must share
	// Once makes Run return at the head seen at start, with every check done.
	Once bool
	// Instance is common to the engines of a process that shares chains with others. nil: it does not.
	Instance *store.Instance
}

// Engine indexes one chain.
type Engine struct {
	Options
	handlers []*handler.Handler // those whose logs are among Sinks
	metrics  *metrics
	lease    *store.Lease
	fetcher  *fetch.Fetcher // made by the first attempt, which knows the stored rules
	prover   *verify.Prover // likewise
	history  *verify.History
	policy   *verify.Policy

	heard   watched[*chain.Header] // the last announcement, true or not
	outage  watched[string]        // why there is none, if that is so
	current atomic.Pointer[attempt]
	rows    atomic.Int64 // written by this process
	steps   atomic.Int64 // commits that moved a cursor
	goal    atomic.Int64 // where Once ends
	hasTag  atomic.Bool  // whether the node has ever known the finality tag

	askedByTopic, needsAddresses atomic.Bool // see fallsBackToAddresses

	// The rest is used by one goroutine at a time.
	suspect int64 // a stored height at which another block was seen, or -1
	// historyProofSize outlasts attempts, since each repair of a factory starts a new one.
	historyProofSize fetch.RangeSize
}

// New returns an Engine that has not started.
func New(o Options) *Engine {
	e := &Engine{
		Options:          o,
		metrics:          newMetrics(o.Metrics, o.Chain.Name),
		lease:            o.Store.NewLease(store.ChainLease(o.Chain.ID)),
		suspect:          -1,
		historyProofSize: firstBlockStride,
		policy:           &verify.Policy{Mode: o.Chain.Verify, Endpoints: o.Client.Endpoints(), EndpointDigests: convert.Each(o.Chain.Endpoints, rpc.DigestEndpoint)},
	}
	if o.Instance != nil {
		e.lease = o.Instance.ChainLease(o.Chain.ID)
	}
	for _, s := range o.Sinks {
		if h := handler.Behind(s); h != nil {
			e.handlers = append(e.handlers, h)
		}
	}
	e.goal.Store(chain.Forever)
	return e
}

// Run indexes while it holds the chain's lease, and stands by while another
// instance does. It outlasts all but what a person must fix. When ctx ends it
// returns nil.
func (e *Engine) Run(ctx context.Context) error {
	if e.Instance != nil {
		defer e.lease.Withdraw(ctx)
	}
	var trouble trouble
	for standingBy := false; ; {
		err := e.lease.Hold(ctx, e.index)
		if errors.Is(err, store.ErrLeaseTaken) {
			e.current.Store(nil)
			if !standingBy {
				e.Log.Info("another instance indexes this chain; standing by")
			}
			if standingBy = true; e.Once && e.doneByAnother(ctx) {
				return nil
			}
			e.standBy(ctx)
			continue
		}
		standingBy = false
		switch {
		case err == nil || ctx.Err() != nil:
			return nil
		case stops(err):
			e.report(ctx, "stopped: "+err.Error(), store.ReadTimeout)
			return fmt.Errorf("chain %s: %w", e.Chain.Name, err)
		}
		e.Store.Reconnect()
		trouble.wait(ctx, e, err)
	}
}

// index follows the head and makes attempt after attempt, under the lease.
func (e *Engine) index(ctx context.Context) error {
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		err := e.Client.Follow(ctx, e.Chain.Follow, e.heard.set, e.notePoll)
		if ctx.Err() != nil {
			return nil
		}
		return err
	})
	group.Go(func() error { return e.keepReportingHealth(ctx) })
	group.Go(func() error {
		defer finish()
		e.reportHealth(ctx) // here, so that even the shortest run leaves one
		return e.keepAttempting(ctx)
	})
	return group.Wait()
}

func (e *Engine) notePoll(err error) {
	var outage string
	if err != nil {
		outage = "cannot read the head: " + err.Error()
		e.Log.Warn("cannot read the head", "cause", err)
	}
	if outage != e.outage.get() {
		e.outage.set(outage)
	}
}

func (e *Engine) keepAttempting(ctx context.Context) error {
	var trouble trouble
	for refutations := 0; ; {
		steps := e.steps.Load()
		err := e.attempt(ctx)
		if e.steps.Load() != steps {
			refutations = 0
		}
		switch {
		case e.fallsBackToAddresses(err):
			e.Log.Info("the node must be given addresses, so children are asked for by name")
			continue
		case err == nil || ctx.Err() != nil || stops(err) || errors.Is(err, store.ErrLeaseTaken):
			return err
		case errors.Is(err, fetch.ErrRefuted):
			if refutations++; refutations == refutationsToStop {
				return failsChecks(err)
			}
		case e.Once && errors.Is(err, proof.ErrMismatch) && trouble.lasting(e) > proofPatience:
			return failsChecks(err)
		case !routine(err):
			e.Store.Reconnect()
		}
		trouble.wait(ctx, e, err)
	}
}

// doneByAnother reports whether the lease's holder has done what Once asks.
func (e *Engine) doneByAnother(ctx context.Context) bool {
	if e.goal.Load() == chain.Forever {
		heads, err := e.Client.View(ctx, []chain.Tag{e.Chain.Follow}, nil)
		if err != nil {
			return false
		}
		e.goal.Store(e.target(heads[0].Number))
	}
	state, err := e.Store.Load(ctx, e.Chain.ID)
	return err == nil && e.done(state)
}

// done reports whether every sink is filled and checked through the goal.
func (e *Engine) done(state *store.State) bool {
	for _, c := range e.kept(state) {
		if c == nil || !c.CaughtUp || len(c.Provisional) > 0 || state.Verified(c) < min(c.End, e.goal.Load()) {
			return false
		}
	}
	return true
}

// target is the highest block to index when the followed tag is at head.
func (e *Engine) target(head int64) int64 { return min(head-e.Chain.Confirmations, e.goal.Load()) }
