package gen

import (
	"encoding/binary"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/devchain/ledger"
)

// Names describes the ENS names as they stand after a range of blocks.
type Names struct {
	Nodes      int    `json:"nodes"`      // all but the root
	Registered int    `json:"registered"` // on the base registrar
	SumExpiry  uint64 `json:"sumExpiry"`  // of those
}

func (e *Expected) addNames(v ledger.View) {
	nodes, expiries := map[common.Hash]bool{}, map[common.Hash]uint64{}
	for m := range v.Logs(&ledger.Filter{}, e.FromBlock, e.ToBlock) {
		switch topics := &m.Log().Topics; topics[0] {
		case newOwnerTopic:
			nodes[subnode(topics[1], topics[2])] = true
		case registeredTopic, renewedTopic:
			expiries[topics[1]] = binary.BigEndian.Uint64(m.Data()[24:])
		}
	}
	e.ENS = &Names{Nodes: len(nodes), Registered: len(expiries)}
	for _, expiry := range expiries {
		e.ENS.SumExpiry += expiry
	}
}
