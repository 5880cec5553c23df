package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"sluice/internal/chain"
	"sluice/internal/engine"
	"sluice/internal/layout"
	"sluice/internal/store"
)

func (a *app) verify() *cobra.Command {
	v := engine.Verification{}
	var only string
	command := &cobra.Command{
		Use:   "verify",
		Short: "Check stored rows against the chain; exit 1 if any differ",
		Args:  noArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if !command.Flags().Changed("to") {
				v.Span.Last = chain.Forever
			}
			if v.Span.First < 0 || v.Span.Empty() || v.Span.Last > chain.Forever {
				return usage("--from and --to must be block numbers, with --from no higher than --to")
			}
			p, err := a.openIndexed(ctx, a.program.Load)
			if err != nil {
				return err
			}
			defer p.close()
			var verified, wrong int64
			for _, e := range a.engines(p, layout.Of(p.Config), nil, false) {
				if only == "" || only == e.Chain.Name {
					differences, err := a.verifyChain(ctx, command.OutOrStdout(), e, v)
					if err != nil {
						return fmt.Errorf("chain %s: %w", e.Chain.Name, err)
					}
					verified, wrong = verified+1, wrong+differences
				}
			}
			switch {
			case verified == 0:
				return usage("the config indexes no chain named %q", only)
			case wrong > 0 && !v.Repair:
				return fmt.Errorf("found %s; `sluice verify --repair` mends that", plural(wrong, "difference"))
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.Int64Var(&v.Span.First, "from", 0, "the first `block` to check")
	flags.Int64Var(&v.Span.Last, "to", 0, "the last `block` to check (default: the last indexed)")
	flags.StringVar(&only, "chain", "", "the `name` of the one chain to check")
	flags.BoolVar(&v.Repair, "repair", false, "replace the rows that differ")
	completeFlag(command, "chain", a.completeChains)
	return command
}

func (a *app) verifyChain(ctx context.Context, out io.Writer, e *engine.Engine, v engine.Verification) (differences int64, err error) {
	var done, total atomic.Int64
	var proved int64
	var found []store.Difference
	v.Report = func(r engine.Verified) {
		total.Store(r.Total)
		if done.Add(r.Span.Len()); r.Proved {
			proved += r.Span.Len()
		}
		found = append(found, r.Differences...)
	}

	showing, hide := context.WithCancel(ctx)
	var display sync.WaitGroup
	display.Go(func() {
		a.display(showing, []gauge{{e.Chain.Name, func() reading {
			return reading{left: total.Load() - done.Load(), text: fmt.Sprintf("checked %s of %s", commas(done.Load()), plural(total.Load(), "block"))}
		}}})
	})
	err = e.Verify(ctx, v)
	hide()
	display.Wait()

	slices.SortStableFunc(found, func(a, b store.Difference) int { return cmp.Compare(a.Block, b.Block) })
	outcome := map[bool]string{false: "differs", true: "repaired"}[v.Repair]
	for _, d := range found {
		fmt.Fprintf(out, "%s block %d: %s %s\n", e.Chain.Name, d.Block, d.Table, outcome)
	}
	differences = int64(len(found))
	if err == nil {
		fmt.Fprintf(out, "%s: %s checked, %s of them proved by the chain's hashes; %s\n",
			e.Chain.Name, plural(done.Load(), "block"), commas(proved), plural(differences, "difference"))
	}
	return differences, err
}
