package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
)

// completionPatience is as long as a person waits after a tab.
const completionPatience = 3 * time.Second

func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := command.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag is misspelt.
	}
}

// completeChains offers the names of the config's chains.
func (a *app) completeChains(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if cfg, err := a.program.Load(a.configPath); err == nil {
		for _, c := range cfg.Chains {
			names = append(names, c.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeStored asks the database, since what is to be dropped has often left the config.
func (a *app) completeStored(command *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionPatience)
	defer cancel()
	if p, err := a.openIndexed(ctx, a.program.LoadServing); err == nil {
		defer p.close()
		names, _ = p.db.Droppable(ctx) // A shell has no place for an error.
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
