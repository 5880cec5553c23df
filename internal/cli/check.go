package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"sluice/internal/config"
	"sluice/internal/derive"
	"sluice/internal/graphql"
	"sluice/internal/rpc"
	"sluice/internal/table"
)

func (a *app) check() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Validate the config, probe the endpoints, and show what a run would change",
		Args:  noArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, out := command.Context(), command.OutOrStdout()
			cfg, err := a.program.Load(a.configPath)
			if err != nil {
				return err
			}
			return errors.Join(a.printPlan(ctx, out, cfg), a.probe(ctx, out, cfg))
		},
	}
}

func printTables(out io.Writer, tables []*table.Table) {
	w := columns(out)
	for _, t := range tables {
		fmt.Fprintf(w, "Table %s: %s\n", t.Name, t.Comment)
		for _, c := range t.Columns {
			fmt.Fprintf(w, "  %s\t%s\n", c.Name, c.SQLType())
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush()
}

func (a *app) probe(ctx context.Context, out io.Writer, cfg *config.Config) error {
	var failures []error
	for _, c := range cfg.Chains {
		client := rpc.New(c, a.log, nil)
		fmt.Fprintf(out, "Chain %s (id %d)\n", c.Name, c.ID)
		for _, probe := range client.Probe(ctx) {
			if probe.Err != nil {
				fmt.Fprintf(out, "  %s: failed\n", probe.Endpoint)
				failures = append(failures, fmt.Errorf("chain %s: %w", c.Name, probe.Err))
				continue
			}
			fmt.Fprintf(out, "  %s: at block %d, answered in %s\n", probe.Endpoint, probe.Head, probe.Latency.Round(time.Millisecond))
		}
		client.Close()
	}
	return errors.Join(failures...)
}

// printPlan tries the config on the database, in a transaction that is rolled
// back. Where the private database does not exist yet, a scratch one stands in.
func (a *app) printPlan(ctx context.Context, out io.Writer, cfg *config.Config) (err error) {
	if !hasDatabase(cfg) {
		scratch := *cfg
		if scratch.Dir, err = os.MkdirTemp("", "sluice-check-"); err != nil {
			return err
		}
		defer os.RemoveAll(scratch.Dir)
		cfg = &scratch
	}
	p, err := a.open(ctx, cfg)
	if err != nil {
		return err
	}
	defer p.close()
	wanted, err := layoutWithFeeds(cfg)
	if err != nil {
		return err
	}
	plan, err := p.db.Plan(ctx, wanted)
	if err != nil {
		return err
	}
	if err := graphql.CheckRelations(plan.Tables, cfg.Relations); err != nil {
		return usageError{err}
	}
	printTables(out, plan.Tables)
	if len(plan.Changes) == 0 {
		plan.Changes = []string{"nothing to change: carry on from where the last run stopped"}
	}
	fmt.Fprintf(out, "Plan\n  %s\n\n", strings.Join(plan.Changes, "\n  "))

	for _, entry := range cfg.Rollups {
		err := p.db.Scratch(ctx, func(tx pgx.Tx) error { return derive.Rollup(entry).Rehearse(ctx, tx, plan) })
		outcome := "its select succeeds on the stored rows"
		if errors.Is(err, derive.ErrNotRehearsed) {
			outcome = "not tried on stored rows, since there are none yet or it takes over 15 s"
		} else if err != nil {
			return err
		}
		fmt.Fprintf(out, "Rollup %s: %s\n", entry.Name, outcome)
	}
	return nil
}
