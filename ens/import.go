package ens

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"sluice"
	"sluice/ens/labels"
)

func addImportCommand(e *sluice.Extension) {
	command := &cobra.Command{
		Use:   "import-labels FILE...",
		Short: "Load a rainbow table: a dump of ens_names, an .ensrainbow file or a CSV of labels, gzipped or not",
		Args:  cobra.MinimumNArgs(1),

		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
	}
	e.AddCommand(command, func(ctx context.Context, db *sluice.Database, paths []string) error {
		for _, path := range paths {
			outcome, err := labels.Import(ctx, db, path, labels.LoadBytes)
			if err != nil {
				return err
			}
			said := fmt.Sprintf("%s: %s labels imported", path, humanize.Comma(outcome.Labels))
			if outcome.Before > 0 {
				said += fmt.Sprintf(", and %s before", humanize.Comma(outcome.Before))
			}
			if outcome.Refused > 0 {
				said += fmt.Sprintf("; %s left out (%s)", humanize.Comma(outcome.Refused), outcome.FirstRefusal)
			}
			fmt.Fprintln(command.OutOrStdout(), said)
		}
		return nil
	})
}
