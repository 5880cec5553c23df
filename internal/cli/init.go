package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/config"
	"sluice/internal/explorer"
	"sluice/internal/layout"
	"sluice/internal/scaffold"
	"sluice/internal/sink"
	"sluice/internal/store"
)

const initExamples = `  sluice init                                           ask for what cannot be found out
  sluice init --rpc http://127.0.0.1:8545               in a Foundry or Hardhat project: all that it has deployed
  sluice init --rpc URL --address 0x…                   the ABI from Sourcify, or from Etherscan with ETHERSCAN_API_KEY
  sluice init --rpc URL --address 0x… --abi Token.json
  sluice init --rpc URL --address 0x… --template erc20`

func (a *app) initialize() *cobra.Command {
	var o scaffold.Options
	var printSchema bool
	command := &cobra.Command{
		Use:     "init",
		Short:   "Write a first config, from an address, a Foundry or Hardhat project, or a template",
		Example: initExamples,
		Args:    takes(0, 0, "only flags, such as --address 0x… or --template erc20"),
		RunE: func(command *cobra.Command, _ []string) error {
			if printSchema {
				_, err := command.OutOrStdout().Write(a.program.Schema())
				return err
			}
			result, err := a.scaffold(command.Context(), o)
			if _, bad := errors.AsType[scaffold.InputError](err); bad {
				return usageError{err}
			} else if err != nil {
				return err
			}
			return a.printWelcome(command, result)
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.RPC, "rpc", "", "the `URL` of a node, which is kept in .env (default: $RPC_URL)")
	flags.StringVar(&o.Address, "address", "", "the contract's `address`")
	flags.StringArrayVar(&o.ABIs, "abi", nil, "its ABI `file`, or an artifact; repeat for several")
	flags.StringVar(&o.Template, "template", "", "start from the template of this `name`: "+scaffold.TemplateNames())
	flags.StringVar(&o.Project, "project", "", "the `folder` of a Foundry or Hardhat project (default: the nearest)")
	flags.StringSliceVar(&o.Contracts, "contract", nil, "the `name` of a contract that the project has deployed (default: all)")
	flags.StringVar(&o.Name, "name", "", "the `name` that its tables start with (default: the contract's)")
	flags.StringVar(&o.Start, "start", "", "the first `block`, or latest (default: the contract's deployment)")
	flags.BoolVar(&printSchema, "print-schema", false, "only print the config's JSON Schema")

	completeFlag(command, "template", cobra.FixedCompletions(scaffold.Templates(), cobra.ShellCompDirectiveNoFileComp))
	completeFlag(command, "start", cobra.FixedCompletions([]string{"latest"}, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(command, "project", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	completeFlag(command, "abi", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault))
	return command
}

func (a *app) scaffold(ctx context.Context, o scaffold.Options) (*scaffold.Result, error) {
	key, _, err := config.Variable(a.configPath, "ETHERSCAN_API_KEY")
	if err != nil {
		return nil, err
	}
	o.Config, o.Program, o.Explorers = a.configPath, a.program, explorer.FromEnvironment(key)
	o.Findings, o.Log = a.screen, a.log
	if isTerminal(os.Stdin) {
		answers := bufio.NewReader(os.Stdin)
		o.Ask = func(question string) (string, error) {
			answer, err := prompt(ctx, answers, question+": ")
			if err != nil {
				fmt.Fprintln(os.Stderr)
			}
			return answer, err
		}
	}
	return scaffold.Run(ctx, o)
}

// prompt asks on stderr, and waits for a line or for an interrupt.
func prompt(ctx context.Context, answers *bufio.Reader, question string) (string, error) {
	fmt.Fprint(os.Stderr, question)
	answered := make(chan string, 1)
	go func() {
		answer, _ := answers.ReadString('\n') // The lack of a line's end says enough.
		answered <- answer
	}()
	select {
	case answer := <-answered:
		if !strings.HasSuffix(answer, "\n") {
			return answer, io.EOF
		}
		return answer, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// countHistoryBlocks returns the length of the longest history that the new config indexes.
func countHistoryBlocks(result *scaffold.Result) (blockCount int64) {
	for _, s := range layout.Of(result.Config).On(result.Config.Chains[0].ID) {
		if spec := s.Spec(); spec.Start != sink.FromLatest && spec.Keep == 0 {
			blockCount = max(blockCount, min(spec.End, result.HeadBlock)-spec.Start+1)
		}
	}
	return blockCount
}

func (a *app) printWelcome(command *cobra.Command, result *scaffold.Result) error {
	w := columns(command.OutOrStdout())
	fmt.Fprintln(w, strings.Join(result.Changes, "\n"))
	budget := store.ProofBudget{MaxCallsPerDay: result.Config.Chains[0].MaxProofCallsPerDay, RemainingBlocks: countHistoryBlocks(result)}
	if proof := budget.GetStatus(time.Now()); proof != nil && *proof.EstimatedDays > 1 {
		fmt.Fprintf(w, "\nOnce indexed and verified, its history has %s.\n", describeBackgroundProof(proof))
	}
	fmt.Fprint(w, "\nNext:\n")
	dev := command.Root().Name() + " dev"
	if command.Flags().Changed("config") {
		dev += fmt.Sprintf(" --config %q", a.configPath)
	}
	fmt.Fprintf(w, "  %s\n  curl 'http://%s%s'\n", dev, result.Config.Listen, result.Request)
	return w.Flush()
}
