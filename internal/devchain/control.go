package devchain

import "github.com/ethereum/go-ethereum/common/math"

// controlMethods offer the Node's own methods over JSON-RPC. They are never
// limited, delayed, faulted or counted, unless they share a batch with others.
var controlMethods = map[string]func(*Node, params) (any, error){
	"rig_info":     func(n *Node, _ params) (any, error) { return n.Info(), nil },
	"rig_stats":    rigStats,
	"rig_expected": rigExpected,
	"rig_mine":     rigMine,
	"rig_reorg":    rigReorg,
	"rig_fault":    rigFault,
}

// number accepts a JSON number, or a decimal or hex string.
type number = math.HexOrDecimal64

func rigStats(n *Node, p params) (any, error) {
	var reset any
	if err := p.into(0, &reset); err != nil {
		return nil, err
	}
	switch reset {
	case true, "reset":
		return n.Stats(true), nil
	case false, nil:
		return n.Stats(false), nil
	}
	return nil, invalidParams(`the argument must be true, false or "reset"`)
}

func rigExpected(n *Node, p params) (any, error) {
	info := n.Info()
	from, to := &info.FirstEventBlock, &info.LastEventBlock
	// Decoding through a second pointer lets null keep the default.
	if err := p.into(0, new((*number)(from)), new((*number)(to))); err != nil {
		return nil, err
	}
	return n.Expected(*from, *to), nil
}

func rigMine(n *Node, p params) (any, error) {
	blocks := number(1)
	if err := p.into(0, &blocks); err != nil {
		return nil, err
	}
	return n.Mine(uint64(blocks))
}

func rigReorg(n *Node, p params) (any, error) {
	var depth, length number
	if err := p.into(2, &depth, &length); err != nil {
		return nil, err
	}
	return n.Reorg(uint64(depth), uint64(length))
}

func rigFault(n *Node, p params) (any, error) {
	var given map[Fault]float64
	if err := p.into(0, &given); err != nil {
		return nil, err
	}
	if err := n.SetFaults(given); err != nil {
		return nil, err
	}
	return n.faults.Load().settings, nil
}
