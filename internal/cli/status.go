package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"sluice/internal/chain"
	"sluice/internal/store"
)

func (a *app) status() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "status",
		Short: "Show progress by chain, table and feed",
		Args:  noArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			p, err := a.openIndexed(command.Context(), a.program.LoadServing)
			if err != nil {
				return err
			}
			defer p.close()
			status, err := p.db.Status(command.Context())
			if err != nil {
				return err
			}
			feeds, err := p.db.Feeds(command.Context())
			if err != nil {
				return err
			}
			if !asJSON {
				return errors.Join(printStatus(command.OutOrStdout(), status), printFeeds(command.OutOrStdout(), feeds))
			}
			encoder := json.NewEncoder(command.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(struct {
				*store.Status
				Feeds []store.FeedStatus `json:"feeds,omitempty"`
			}{status, feeds})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print what /v1/status gives, and the feeds")
	return command
}

func columns(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

func printStatus(out io.Writer, status *store.Status) error {
	w := columns(out)
	names := map[int64]string{}
	fmt.Fprintln(w, "CHAIN\tID\tHEAD\tFINALIZED\tINDEXED\tVERIFIED")
	for _, c := range status.Chains {
		names[c.ID] = c.Name
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\t%s\n", c.Name, c.ID, block(c.Head), block(c.Finalized), block(c.Indexed), block(c.Verified))
	}
	fmt.Fprintln(w, "\nTABLE\tCHAIN\tFROM\tINDEXED\tREADY\tPROVED\tFRACTION")
	for _, t := range status.Tables {
		ready := map[bool]string{true: "yes", false: "no"}[t.Ready]
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", t.Name, names[t.ChainID], block(t.First), block(t.Indexed), ready, ranges(t.Proved), formatPercent(t.ProvedFraction))
	}
	fmt.Fprintln(w)
	if status.ReplicaAge != nil {
		fmt.Fprintf(w, "this is a replica; the last commit that it has replayed is %.1f s old\n", *status.ReplicaAge)
	}
	for _, c := range status.Chains {
		if len(c.Checks) > 0 {
			fmt.Fprintf(w, "%s is checked by: %s\n", c.Name, strings.Join(c.Checks, ", "))
		}
		if c.BackgroundProof != nil {
			fmt.Fprintf(w, "%s has %s\n", c.Name, describeBackgroundProof(c.BackgroundProof))
		}
		if len(c.Distrusted) > 0 {
			fmt.Fprintf(w, "%s distrusts: %s\n", c.Name, strings.Join(c.Distrusted, ", "))
		}
		if c.Problem != "" {
			fmt.Fprintf(w, "%s has a problem: %s\n", c.Name, c.Problem)
		}
	}
	for _, t := range status.Tables {
		if t.Problem != "" {
			fmt.Fprintf(w, "%s on %s has a problem: %s\n", t.Name, names[t.ChainID], t.Problem)
		}
	}
	for _, handler := range slices.Sorted(maps.Keys(status.Figures)) {
		var parts []string
		for _, name := range slices.Sorted(maps.Keys(status.Figures[handler])) {
			parts = append(parts, strings.ReplaceAll(name, "_", " ")+" "+humanize.Commaf(math.Round(status.Figures[handler][name]*1e4)/1e4))
		}
		fmt.Fprintf(w, "%s has counted: %s\n", handler, strings.Join(parts, "; "))
	}
	return w.Flush()
}

// formatPercent rounds down, so that only a complete proof shows as 100%.
func formatPercent(fraction float64) string {
	return humanize.Ftoa(math.Floor(fraction*1000)/10) + "%"
}

func describeBackgroundProof(proof *store.BackgroundProofStatus) string {
	text := plural(proof.RemainingBlocks, "block") + " left to prove"
	switch {
	case proof.EstimatedDays == nil:
		return text + ", and its max_proof_calls_per_day is 0; raise it to have `sluice run` prove them"
	case *proof.EstimatedDays == 1:
		text += fmt.Sprintf(", which `sluice run` does with one day's %s calls", commas(proof.MaxCallsPerDay))
	default:
		text += fmt.Sprintf(", which takes `sluice run` about %s at %s calls a day; raise the chain's max_proof_calls_per_day to finish sooner",
			plural(*proof.EstimatedDays, "day"), commas(proof.MaxCallsPerDay))
	}
	if proof.PausedUntil != nil {
		text += "; paused until " + proof.PausedUntil.Format(time.RFC3339)
	}
	return text
}

func block(number int64) string {
	if number < 0 {
		return "-"
	}
	return fmt.Sprint(number)
}

// ranges names the newest few of a set's spans.
func ranges(set chain.Spans) string {
	const shown = 3
	var parts []string
	if len(set) == 0 {
		return "-"
	} else if len(set) > shown {
		parts, set = []string{"…"}, set[len(set)-shown:]
	}
	for _, span := range set {
		parts = append(parts, fmt.Sprintf("%d-%d", span.First, span.Last))
	}
	return strings.Join(parts, ", ")
}
