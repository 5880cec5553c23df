package cli

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"sluice/internal/config"
	"sluice/internal/engine"
	"sluice/internal/extension"
	"sluice/internal/handler"
)

// extensionCommands has one for each extension with any, and those under it.
func (a *app) extensionCommands() (parents []*cobra.Command) {
	for _, e := range a.program.Extensions {
		parent := &cobra.Command{
			Use:   e.Name(),
			Short: "Commands for the config's " + e.Name() + " key",
			Args:  cobra.NoArgs, // which is checked only if there is something to run
			RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
		}
		for _, c := range extension.CommandsOf(e) {
			c.RunE = func(command *cobra.Command, args []string) error { return a.runCommand(command.Context(), e, c, args) }
			parent.AddCommand(a.withDev(c.Command))
		}
		if parent.HasSubCommands() {
			parents = append(parents, parent)
		}
	}
	return parents
}

func (a *app) runCommand(ctx context.Context, e *extension.Extension, c extension.Command, args []string) error {
	cfg, err := a.load(a.program.LoadServing)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(cfg.Extensions, func(added *extension.Additions) bool { return added.Key == e.Name() }) {
		return &config.Error{Path: a.configPath, Message: "this command needs the key " + e.Name() + "; add it"}
	}
	p, err := a.open(ctx, cfg)
	if err != nil {
		return err
	}
	defer p.close()
	if err := p.db.RefuseNewer(ctx); err != nil {
		return err
	}
	if err := p.install(ctx); err != nil {
		return err
	}
	db := p.database()
	db.Log = a.log
	return c.Do(ctx, db, args)
}

func (p *project) database() *extension.Database { return extension.NewDatabase(p.db, p.Schema) }

// install makes the extensions' own tables.
func (p *project) install(ctx context.Context) error {
	return extension.Install(ctx, p.database(), p.Extensions)
}

// lendNodes lets routes ask the endpoints of their handlers' chains, within the same limits as the engines.
func (a *app) lendNodes(p *project, metrics prometheus.Registerer) {
	for _, added := range p.Extensions {
		added.Callers = map[*handler.Handler]extension.Caller{}
		for _, h := range added.Handlers {
			i := slices.IndexFunc(p.Chains, func(c config.Chain) bool { return c.ID == h.ChainID() || h.ChainID() == 0 })
			switch {
			case i >= 0 && a.devProject != nil:
				added.Callers[h] = devCaller{a.devProject, p.Chains[i].ID}
			case i >= 0:
				added.Callers[h] = a.client(p, p.Chains[i], metrics)
			default:
				a.log.Warn("routes that need a node will fail, as the config's chains cannot be read here; `sluice check` says why", "key", added.Key)
			}
		}
	}
}

// runJobs runs each job through the endpoints of its handler's chain.
func (a *app) runJobs(ctx context.Context, p *project, engines []*engine.Engine, once bool) error {
	var group errgroup.Group
	for _, added := range p.Extensions {
		for _, work := range added.Jobs {
			h := p.Handlers[slices.IndexFunc(p.Handlers, func(h config.Handler) bool { return h.Handler == work.Handler })]
			e := engines[slices.IndexFunc(engines, func(e *engine.Engine) bool { return e.Chain.ID == h.Chain })]
			worker := extension.Worker{Work: work, Database: p.database(), ChainID: h.Chain, Node: e.Client, Log: a.log.With("job", work.Name)}
			group.Go(func() error { return worker.Run(ctx, once) })
		}
	}
	return group.Wait()
}
