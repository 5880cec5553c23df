package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/rpc"
)

const (
	rpcVariable = "RPC_URL"
	localNode   = "http://127.0.0.1:8545"
	localChain  = "local" // which no explorer knows
)

var chainNames = map[int64]string{
	1: "mainnet", 10: "optimism", 56: "bsc", 100: "gnosis", 130: "unichain", 137: "polygon", 324: "zksync", 1337: localChain,
	8453: "base", 31337: localChain, 42161: "arbitrum", 42220: "celo", 43114: "avalanche", 59144: "linea", 84532: "base_sepolia",
	421614: "arbitrum_sepolia", 534352: "scroll", 560048: "hoodi", 11155111: "sepolia", 11155420: "optimism_sepolia",
}

// connect finds the node, its chain and its head.
func (s *survey) connect(ctx context.Context) error {
	known, _, err := config.Variable(s.Config, rpcVariable)
	if err != nil {
		return err
	}
	if url := cmp.Or(strings.TrimSpace(s.RPC), known); url != "" {
		return s.dial(ctx, url)
	}
	return s.ask("The URL of a node ["+localNode+"]", "give the URL of a node with --rpc, or in the variable "+rpcVariable,
		func(answer string) error { return s.dial(ctx, cmp.Or(answer, localNode)) })
}

func (s *survey) dial(ctx context.Context, url string) error {
	if !config.IsEndpoint(s.Config, url) {
		return refuse("a node's URL starts with http://, https://, ws:// or wss://, and has no spaces")
	}
	c := config.Chain{Endpoints: []config.Endpoint{{URL: url}}}
	stranger := rpc.New(c, s.Log, nil)
	defer stranger.Close()
	id, err := stranger.ChainID(ctx)
	if err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("the node does not say which chain it serves; check its URL, and that it is running (%w)", err))
	}
	c.ID, c.Name = id, cmp.Or(chainNames[id], fmt.Sprint("chain_", id))
	node := rpc.New(c, s.Log, nil)
	head, err := node.Head(ctx, chain.Latest)
	if err != nil {
		node.Close()
		return err
	}
	s.node, s.chain, s.head = node, c, head.Ref()
	if c.Name == localChain {
		s.Explorers = nil
	}
	s.say("The node serves %s (id %d), and is at block %d.", c.Name, c.ID, head.Number)
	return nil
}

// requireCode catches a wrong address or chain. With --start, a contract may be still to come.
func (s *survey) requireCode(ctx context.Context, address chain.Address) ([]byte, error) {
	code, err := s.node.Code(ctx, address, s.head.Number)
	if err == nil && len(code) == 0 && s.Start == "" {
		err = refuse("there is no contract at %s on %s; check the address and the node, or give --start if it is yet to be deployed", address, s.chain.Name)
	}
	return code, err
}
