package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"sluice/examples"
	"sluice/internal/config"
	"sluice/internal/devchain"
	"sluice/internal/extension"
)

const demoBlockTime = 2 * time.Second

const demoInvitation = `A generated chain is mining a block every 2 s, and now and then reorganises.
Watch it on the dashboard at http://%s/ or try:

%s
For the next page, add &cursor= with the answer's next_cursor. A reorg can make it stale.
The config is %s. Ctrl-C stops the demo and deletes its data.

`

// A demo is a chain to generate, a config for it, and requests that have answers.
type demo struct {
	chain    devchain.Config
	config   string
	requests []string
}

func loansDemo() demo {
	return demo{devchain.Config{Workload: devchain.Loans}, string(examples.Loans), []string{
		"/loans?borrower=" + devchain.Borrower.Hex() + "&limit=10",
		"/loans?status=liquidated&limit=3",
		"/v1/tables/token_transfer?from,to=" + devchain.Borrower.Hex() + "&count=true&limit=3",
		"/v1/status",
	}}
}

const ensDemoConfig = `chains:
  mainnet:
    id: 1
    rpc: ${RPC_URL}

ens:
  start: 0 # The generated chain is short. On the real one, "ens: {}" is enough.
`

func ensDemo() demo {
	return demo{devchain.Config{Workload: devchain.ENS, Scale: 0.005}, ensDemoConfig, []string{
		"/api/whois/" + devchain.BorrowerName,
		"/api/domain/" + devchain.BorrowerName + "/records",
		"/api/address/" + devchain.Borrower.Hex() + "/primary-name",
		"/v1/tables/ens_names?effective_owner_address=" + devchain.Borrower.Hex() + "&limit=3",
		"/v1/status",
	}}
}

func (a *app) demo() *cobra.Command {
	var listen string
	var ens bool
	command := &cobra.Command{
		Use:   "demo",
		Short: "Index and serve a generated chain; needs no network, key or config",
		Args:  noArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if ens {
				return a.runDemo(command, ensDemo(), listen)
			}
			return a.runDemo(command, loansDemo(), listen)
		},
	}
	listenFlag(command, &listen)
	if slices.ContainsFunc(a.program.Extensions, func(e *extension.Extension) bool { return e.Name() == "ens" }) {
		command.Flags().BoolVar(&ens, "ens", false, "show ENS names instead of loans")
	}
	return command
}

func (a *app) runDemo(command *cobra.Command, d demo, listen string) error {
	dir, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	nodeListener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer nodeListener.Close()

	path := filepath.Join(dir, "sluice.yaml")
	if err := d.writeConfig(path, "ws://"+nodeListener.Addr().String()); err != nil {
		return err
	}
	// The program's own handlers are not for this chain.
	cfg, err := config.Program{Extensions: a.program.Extensions}.Load(path)
	if err != nil {
		return err
	}
	listener, err := listenOn(listen, cfg)
	if err != nil {
		return err
	}
	defer listener.Close()
	var requests strings.Builder
	for _, request := range d.requests {
		fmt.Fprintf(&requests, "  curl 'http://%s%s'\n", listener.Addr(), request)
	}
	fmt.Fprintf(command.OutOrStdout(), demoInvitation, listener.Addr(), &requests, path)

	group, ctx := errgroup.WithContext(command.Context())
	group.Go(func() error { return d.runChain(ctx, nodeListener) })
	group.Go(func() error { return a.index(ctx, cfg, listener, runOptions{}) })
	return group.Wait()
}

// writeConfig leaves the config where other commands can be pointed at it.
// Its database is always the private one, whatever DATABASE_URL says.
func (d demo) writeConfig(path, rpcURL string) error {
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(d.config, "${RPC_URL}", rpcURL)), 0o600); err != nil {
		return err
	}
	return os.Unsetenv("DATABASE_URL")
}

func (d demo) runChain(ctx context.Context, listener net.Listener) error {
	d.chain.Seed, d.chain.HeadTime = 1, time.Now()
	node, err := devchain.New(d.chain)
	if err != nil {
		return err
	}
	go func() { _ = http.Serve(listener, node) }() // until the caller closes listener
	return node.Run(ctx, demoBlockTime)
}
