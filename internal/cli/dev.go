package cli

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/engine"
	"sluice/internal/extension"
	"sluice/internal/pause"
)

const (
	devSuffix = "_dev"
	// PostgreSQL cuts a longer name short, which could make it the main schema's.
	maxSchemaName = 63
	// Files are polled, which sees every way of saving one, on any file system.
	editInterval = 200 * time.Millisecond
)

func (a *app) dev() *cobra.Command {
	var listen string
	var feeds bool
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run in a schema of its own; follow edits, and start over when the local chain does",
		Args:  noArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			a.inDev = true
			cfg, err := a.load(a.program.Load)
			if err != nil {
				return err
			}
			p, listener, err := a.openListening(command.Context(), cfg, listen)
			if err != nil {
				return err
			}
			defer p.close()

			a.devProject = new(atomic.Pointer[project])
			d := &developer{app: a, base: p, metrics: newRegistry(), edited: cfg, feeds: feeds}
			group, ctx := errgroup.WithContext(command.Context())
			group.Go(func() error { return a.serveAPI(ctx, p, listener, d.metrics) })
			group.Go(func() error { return d.develop(ctx) })
			if err := group.Wait(); command.Context().Err() == nil {
				return err
			}
			return nil
		},
	}
	listenFlag(command, &listen)
	command.Flags().BoolVar(&feeds, "feeds", false, "send the feeds too")
	return command
}

func (a *app) withDev(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.inDev, "dev", false, "use the schema of 'sluice dev'")
	return command
}

// load reads the config, with the schema that the command is to use.
func (a *app) load(read func(string) (*config.Config, error)) (*config.Config, error) {
	cfg, err := read(a.configPath)
	if err != nil || !a.inDev {
		return cfg, err
	}
	if cfg.Schema += devSuffix; len(cfg.Schema) > maxSchemaName {
		return nil, &config.Error{Path: a.configPath, Message: "the schema's name leaves no room for " + devSuffix + "; shorten it"}
	}
	return cfg, nil
}

// A devCaller sends a route's calls through the endpoints of the config that is running.
type devCaller struct {
	project *atomic.Pointer[project]
	chainID int64
}

func (c devCaller) Try(ctx context.Context, block int64, call chain.Call) (chain.Ending, error) {
	p := c.project.Load()
	if p == nil || p.clients[c.chainID] == nil {
		return chain.Ending{}, extension.ErrNoNode
	}
	return p.clients[c.chainID].Try(ctx, block, call)
}

// A developer indexes one config after another into the same schema.
type developer struct {
	*app
	base    *project // the database, which outlasts every config
	metrics *prometheus.Registry
	edited  *config.Config // the last that could be read
	good    *config.Config // the last that could be run
	feeds   bool
}

func (d *developer) develop(ctx context.Context) error {
	for cfg := d.edited; ctx.Err() == nil; {
		next, err := d.runUntilChange(ctx, cfg)
		switch {
		case err == nil:
			cfg = next
		case d.good == nil || ctx.Err() != nil:
			return err
		case cfg != d.good:
			d.refuse(err)
			cfg = d.good
		default:
			d.outlast(ctx, err)
			d.awaitEdit(ctx)
			cfg = d.edited
		}
	}
	return nil
}

func (d *developer) refuse(err error) {
	d.log.Error("the edit is not applied; the last good config keeps running", "cause", err)
}

// runUntilChange indexes cfg until it is edited or a chain starts over, and
// returns the config to run next. An error means that cfg could not be started.
func (d *developer) runUntilChange(ctx context.Context, cfg *config.Config) (next *config.Config, err error) {
	p := &project{Config: new(*cfg), url: d.base.url, db: d.base.db}
	defer p.close()
	if !d.feeds { // They lead to real consumers.
		p.Feeds = nil
	}
	wanted, err := layoutWithFeeds(p.Config)
	if err != nil {
		return nil, err
	}
	metrics := prometheus.NewRegistry()
	engines := d.engines(p, wanted, metrics, false)
	if err := d.refuseWrongNodes(ctx, p); err != nil {
		return nil, err
	}
	if err := d.rebuild(ctx, wanted); err != nil {
		return nil, err
	}
	if err := p.install(ctx); err != nil {
		return nil, err
	}
	d.good = cfg
	d.devProject.Store(p)
	defer d.devProject.Store(nil)
	d.metrics.MustRegister(metrics)
	defer d.metrics.Unregister(metrics)

	next = cfg
	var work sync.WaitGroup
	watchers, running := errgroup.WithContext(ctx) // The first to see a change ends all.
	for _, e := range engines {
		work.Go(func() { d.outlast(running, e.Run(running)) })
		watchers.Go(func() error { return awaitReset(running, e) })
	}
	work.Go(func() { d.outlast(running, engine.Build(running, p.db, true, d.log)) })
	work.Go(func() { d.outlast(running, d.runJobs(running, p, engines, false)) })
	work.Go(func() { d.outlast(running, d.runFeeds(running, p)) })
	work.Go(func() { d.showProgress(running, engines) })
	watchers.Go(func() error {
		if d.awaitEdit(running) {
			next = d.edited
		}
		return errEdited
	})
	change := watchers.Wait()
	work.Wait()
	if reset, ok := errors.AsType[*resetError](change); ok {
		d.log.Info("the chain has started over, and so do its tables", "chain", reset.chain.Name)
		return next, d.dropChain(ctx, reset.chain.ID)
	}
	return next, nil
}

var errEdited = errors.New("the config was edited")

// outlast reports a fault that would end `sluice run`.
func (d *developer) outlast(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		d.log.Error("stopped until the next edit", "cause", err)
	}
}

// awaitEdit reports true once the files hold a new config that can be read.
func (d *developer) awaitEdit(ctx context.Context) bool {
	var complaint string
	for pause.For(ctx, editInterval) {
		// After a failure, the fix may be in a file that no config has named yet.
		if complaint == "" && !d.edited.Files.Changed() {
			continue
		}
		cfg, err := d.load(d.program.Load)
		if err == nil && !servesAlike(cfg, d.base.Config) {
			err = errors.New("database, schema, listen, api, relations and the keys of extensions are read only at start; restart `sluice dev`")
		}
		if err == nil {
			d.log.Info("reloading", "config", d.configPath)
			d.edited = cfg
			return true
		}
		if err.Error() != complaint {
			d.refuse(err)
			complaint = err.Error()
		}
	}
	return false
}

// servesAlike compares what the server was given, since that outlasts every reload.
func servesAlike(a, b *config.Config) bool {
	return a.Database == b.Database && a.Schema == b.Schema && a.Listen == b.Listen &&
		reflect.DeepEqual(a.API, b.API) && reflect.DeepEqual(a.Relations, b.Relations) &&
		slices.EqualFunc(a.Extensions, b.Extensions, func(a, b *extension.Additions) bool { return reflect.DeepEqual(a.Settings, b.Settings) })
}
