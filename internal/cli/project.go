package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/config"
	"sluice/internal/engine"
	"sluice/internal/feed"
	"sluice/internal/localpg"
	"sluice/internal/rpc"
	"sluice/internal/store"
)

const connectionsPerChain = 4

// A project is a config with its database at hand.
type project struct {
	*config.Config
	url     string
	db      *store.Store
	clients map[int64]*rpc.Client // by chain
	cleanup []func()
}

func privateDir(cfg *config.Config) string { return filepath.Join(cfg.Dir, ".sluice") }

// hasDatabase reports false if opening the project would create its database.
func hasDatabase(cfg *config.Config) bool {
	_, err := os.Stat(privateDir(cfg))
	return cfg.Database != "" || !errors.Is(err, fs.ErrNotExist)
}

// open starts the private database, unless the config names another.
func (a *app) open(ctx context.Context, cfg *config.Config) (p *project, err error) {
	p = &project{Config: cfg, url: cfg.Database}
	if p.url == "" {
		server, err := localpg.Start(ctx, privateDir(cfg))
		if err != nil {
			return nil, err
		}
		p.url = server.URL()
		p.cleanup = append(p.cleanup, func() {
			if err := server.Close(); err != nil {
				a.log.Warn("the private database did not stop cleanly", "cause", err)
			}
		})
	}
	if p.db, err = store.Open(p.url, p.Schema, int32(connectionsPerChain*(len(cfg.Chains)+1))); err != nil {
		p.close()
		return nil, err
	}
	p.db.SetHistoryReader(feed.ReadHistory)
	p.cleanup = append(p.cleanup, p.db.Close)
	return p, nil
}

// openIndexed opens a project that must have been run before.
func (a *app) openIndexed(ctx context.Context, load func(string) (*config.Config, error)) (*project, error) {
	cfg, err := a.load(load)
	if err != nil {
		return nil, err
	}
	if !hasDatabase(cfg) {
		return nil, store.ErrNotSetUp
	}
	p, err := a.open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := p.db.CheckFormat(ctx); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *project) close() {
	for _, cleanup := range slices.Backward(p.cleanup) {
		cleanup()
	}
}

func (a *app) client(p *project, c config.Chain, metrics prometheus.Registerer) *rpc.Client {
	if p.clients == nil {
		p.clients = map[int64]*rpc.Client{}
	}
	if p.clients[c.ID] == nil {
		p.clients[c.ID] = rpc.New(c, a.log.With("chain", c.Name), metrics)
		p.cleanup = append(p.cleanup, p.clients[c.ID].Close)
	}
	return p.clients[c.ID]
}

// engines makes one for each chain that has something to index.
func (a *app) engines(p *project, wanted *store.Layout, metrics prometheus.Registerer, once bool) []*engine.Engine {
	var engines []*engine.Engine
	var instance *store.Instance
	if !once {
		instance = p.db.NewInstance()
	}
	for _, c := range p.Chains {
		if len(wanted.On(c.ID)) > 0 {
			options := a.engineOptions(p, c, wanted, metrics)
			options.Once, options.Instance = once, instance
			engines = append(engines, engine.New(options))
		}
	}
	return engines
}

func (a *app) engineOptions(p *project, c config.Chain, wanted *store.Layout, metrics prometheus.Registerer) engine.Options {
	return engine.Options{
		Chain: c, Sinks: wanted.On(c.ID), Store: p.db, Client: a.client(p, c, metrics),
		Log: a.log.With("chain", c.Name), Metrics: metrics, Version: version(),
	}
}
