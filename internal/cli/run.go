package cli

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"sluice/internal/config"
	"sluice/internal/engine"
	"sluice/internal/feed"
	"sluice/internal/store"
)

// databasePatience lets the database start at the same time as sluice.
const databasePatience = 10 * time.Second

func (a *app) run() *cobra.Command {
	var listen string
	var noAPI bool
	var how runOptions
	command := &cobra.Command{
		Use:   "run",
		Short: "Index and serve",
		Args:  noArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			cfg, err := a.program.Load(a.configPath)
			if err != nil {
				return err
			}
			var listener net.Listener
			if !noAPI {
				if listener, err = listenOn(listen, cfg); err != nil {
					return err
				}
				defer listener.Close()
			}
			return a.index(command.Context(), cfg, listener, how)
		},
	}
	listenFlag(command, &listen)
	command.Flags().BoolVar(&noAPI, "no-api", false, "only index")
	command.Flags().BoolVar(&how.once, "once", false, "exit at the head seen at start, with checks done, indexes built and feeds sent")
	command.Flags().BoolVar(&how.prune, "prune", false, "delete the rows outside a later start, an earlier end or a smaller keep")
	return command
}

type runOptions struct{ once, prune bool }

// index runs a config, and serves it on listener unless that is nil.
func (a *app) index(ctx context.Context, cfg *config.Config, listener net.Listener, how runOptions) (err error) {
	once := how.once
	defer func() {
		if ctx.Err() != nil {
			if err = nil; once {
				err = errors.New("stopped before the work was done; what was committed is kept")
			}
		}
	}()
	p, err := a.open(ctx, cfg)
	if err != nil {
		return err
	}
	defer p.close()
	metrics := newRegistry()
	wanted, err := layoutWithFeeds(cfg)
	if err != nil {
		return err
	}
	wanted.Prune = how.prune
	engines := a.engines(p, wanted, metrics, once)
	if err := a.refuseWrongNodes(ctx, p); err != nil {
		return err
	}
	changes, err := a.register(ctx, p.db, wanted)
	if err != nil {
		return err
	}
	for _, change := range changes {
		a.log.Info(change)
	}
	if err := p.install(ctx); err != nil {
		return err
	}

	running, finish := context.WithCancel(ctx)
	defer finish()
	group, running := errgroup.WithContext(running)
	defer a.ready(running, listener)()
	if listener != nil {
		group.Go(func() error { return a.serveAPI(running, p, listener, metrics) })
	}
	group.Go(func() error { return a.runFeeds(running, p) })
	if !once {
		group.Go(func() error { return engine.Build(running, p.db, true, a.log) })
		group.Go(func() error { return a.runJobs(running, p, engines, false) })
	}
	group.Go(func() error {
		a.showProgress(running, engines)
		return nil
	})
	group.Go(func() error {
		defer finish()
		if err := a.runEngines(running, engines); err != nil || !once {
			return err
		}
		if err := a.finishTables(running, p.db, engines); err != nil {
			return err
		}
		if err := a.runJobs(running, p, engines, true); err != nil {
			return err
		}
		return errors.Join(feed.Drain(running, p.db), checkProblems(running, p.db))
	})
	return group.Wait()
}

// finishTables builds indexes and swaps in successors once the engines are done. A swap
// empties what is derived from a handler's list, so the engines may have to run again.
func (a *app) finishTables(ctx context.Context, db *store.Store, engines []*engine.Engine) error {
	if err := engine.Build(ctx, db, false, a.log); err != nil {
		return err
	}
	status, err := db.Status(ctx)
	if err != nil || !slices.ContainsFunc(status.Tables, func(t store.TableStatus) bool { return !t.Ready && t.Problem == "" }) {
		return err
	}
	return a.runEngines(ctx, engines)
}

// checkProblems fails if a table has stopped.
func checkProblems(ctx context.Context, db *store.Store) error {
	problems, err := db.ListProblems(ctx)
	if err != nil || len(problems) == 0 {
		return err
	}
	return errors.New(strings.Join(problems, "\n"))
}

func (a *app) register(ctx context.Context, db *store.Store, wanted *store.Layout) (changes []string, err error) {
	registered, err := backoff.Retry(ctx, func() (*store.Registration, error) {
		registered, err := db.Register(ctx, wanted)
		if _, badConfig := errors.AsType[*config.Error](err); badConfig || store.Stops(err) {
			err = backoff.Permanent(err)
		}
		return registered, err
	}, backoff.WithMaxElapsedTime(databasePatience), backoff.WithNotify(func(err error, _ time.Duration) {
		a.log.Warn("waiting for the database", "cause", err)
	}))
	if err != nil {
		return nil, backoff.LastError(err)
	}
	return registered.Changes, nil
}
