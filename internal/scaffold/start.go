package scaffold

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/abi"
	"sluice/internal/chain"
	"sluice/internal/rpc"
	"sluice/internal/sink"
)

const (
	// lookBack is how many blocks before a supposed deployment are searched for the contract's logs.
	lookBack = 1000
	// A local chain that is longer than this is a fork of another, and slow to read whole.
	longestLocal = 100_000
)

// A start is the first block to index, and why that one.
type start struct {
	block  int64 // or sink.FromLatest
	reason string
}

func (s start) String() string {
	if s.block == sink.FromLatest {
		return "latest"
	}
	return strings.TrimSuffix(fmt.Sprintf("%d  # %s", s.block, s.reason), "  # ")
}

// givenStart reads --start.
func (o *Options) givenStart() (start, error) {
	if o.Start == "latest" {
		return start{block: sink.FromLatest}, nil
	}
	block, ok := abi.ParseInteger(o.Start)
	if !ok || block.Sign() < 0 || block.BitLen() > 53 {
		return start{}, refuse("--start takes a block's number, or latest")
	}
	return start{block: block.Int64()}, nil
}

// findStart errs on the early side, which costs time, since a late start loses rows.
func (s *survey) findStart(ctx context.Context, c *contract) (start, error) {
	if s.Start != "" {
		return s.givenStart()
	}
	if s.chain.Name == localChain && s.head.Number <= longestLocal {
		return start{0, "after a restart of the chain, it may be deployed in another block"}, nil
	}
	address := c.addresses[0]
	var found []start
	offer := func(block int64, witness string) {
		if block <= s.head.Number && !s.logsBefore(ctx, address, block) {
			found = append(found, start{block, "its deployment, according to " + witness})
		}
	}
	// A project's record may be of an earlier life of a test chain.
	if block, ok := s.project.blockOf(address); ok && block <= s.head.Number {
		if early, _ := s.existed(ctx, address, block-1); !early {
			offer(block, "the project")
		}
	}
	if found == nil {
		if block, err := firstBlock(s.head.Number, func(block int64) (bool, error) { return s.existed(ctx, address, block) }); err == nil {
			offer(block, "the node")
		}
	}
	if found == nil || slices.ContainsFunc(c.sources, source.published) {
		for _, e := range s.Explorers {
			if block, err := e.Deployment(ctx, s.chain.ID, address); err == nil {
				offer(block, e.Name())
				break
			}
		}
	}
	if found == nil {
		s.say("%s: the node keeps too little state to tell when it was deployed, and no explorer says. "+
			"It starts at block 0, which misses nothing; set start to its deployment block to save time.", c.name)
		return start{0, "its deployment block is unknown; setting it saves time"}, ctx.Err()
	}
	earliest := slices.MinFunc(found, func(a, b start) int { return int(a.block - b.block) })
	s.say("%s: starts at block %d, %s.", c.name, earliest.block, earliest.reason)
	return earliest, nil
}

func (s *survey) existed(ctx context.Context, address chain.Address, block int64) (bool, error) {
	if block < 0 {
		return false, nil
	}
	code, err := s.node.Code(ctx, address, block)
	return len(code) > 0, err
}

// firstBlock returns the first block in which a contract of the head existed. It
// steps back from the head before it bisects, so that a node with only recent
// state can date a recent contract, and is asked just once for state that it lacks.
func firstBlock(head int64, existed func(block int64) (bool, error)) (int64, error) {
	absent, present := int64(-1), head
	for step := int64(1); present-absent > 1; step = min(4*step, head) {
		block := max(present-step, absent+(present-absent)/2)
		switch there, err := existed(block); {
		case err != nil:
			return 0, err
		case there:
			present = block
		default:
			absent = block
		}
	}
	return present, nil
}

// logsBefore exposes a node that gives no code, rather than an error, for state that it has dropped.
func (s *survey) logsBefore(ctx context.Context, address chain.Address, block int64) bool {
	span := chain.Span{First: max(0, block-min(lookBack, s.node.Limits().Span)), Last: block - 1}
	if span.Empty() {
		return false
	}
	answer, err := s.node.Logs(ctx, rpc.Query{Filters: chain.Filters{{Addresses: []chain.Address{address}}}, Span: span, Witness: s.head})
	return err == nil && len(answer.Logs) > 0
}
