package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) drop() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:   "drop NAME",
		Short: "Delete what one config entry, or one of its events' tables, has stored, and what is made from it",
		Args:  takes(1, 1, "one NAME: that of a config entry, or of an event's table"),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, name := command.Context(), args[0]
			p, err := a.openIndexed(ctx, a.program.LoadServing)
			if err != nil {
				return err
			}
			defer p.close()
			tables, err := p.db.Drop(ctx, name, true)
			if err != nil {
				return err
			}
			list := strings.Join(tables, ", ")
			if !yes {
				if err := confirm(ctx, fmt.Sprintf("Delete %s, with all rows, from schema %q?", list, p.Schema)); err != nil {
					return err
				}
			}
			if _, err := p.db.Drop(ctx, name, false); err != nil {
				return err
			}
			fmt.Fprintln(command.OutOrStdout(), "dropped", list)
			return nil
		},
	}
	command.ValidArgsFunction = a.completeStored
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return command
}

func confirm(ctx context.Context, question string) error {
	answer, err := prompt(ctx, bufio.NewReader(os.Stdin), question+" [y/N] ")
	switch strings.ToLower(strings.TrimSpace(answer)) {
	case "y", "yes":
		return nil
	case "":
		if err != nil {
			fmt.Fprintln(os.Stderr)
			return usage("nothing was dropped, since there was no answer; --yes drops without asking")
		}
	}
	return errors.New("nothing was dropped")
}
