// Package proof checks what a node says against the chain's own hashes.
//
// It does no I/O. A check that is absent or untested on a chain passes; one
// that holds fails with ErrMismatch, and no failure ever lowers the rules.
// Encodings follow the fields that are present, not the heights of forks.
package proof

import (
	"errors"
	"fmt"

	"sluice/internal/chain"
)

// ErrMismatch means that an answer contradicts itself or the chain's hashes.
var ErrMismatch = errors.New("the node's answer fails a check")

func mismatch(h *chain.Header, format string, args ...any) error {
	return fmt.Errorf("%w: block %d: %w", ErrMismatch, h.Number, fmt.Errorf(format, args...))
}

// Standing says whether a chain keeps one of Ethereum's rules.
type Standing string

// The standings. Only Learn changes one, and only from Untested.
const (
	Untested Standing = ""
	Holds    Standing = "holds"
	Absent   Standing = "absent"
)

// Dialect names the system transactions that a chain adds to Ethereum's.
type Dialect string

// The dialects.
const (
	Ethereum Dialect = ""
	OPStack  Dialect = "op_stack"
	Arbitrum Dialect = "arbitrum"
	Polygon  Dialect = "polygon"
)

// Rules says which checks hold on a chain. The zero value checks nothing. It is
// stored, so changing its JSON form needs a migration.
type Rules struct {
	Dialect      Dialect  `json:"dialect,omitempty"`
	HeaderHash   Standing `json:"header_hash,omitempty"`
	TxRoot       Standing `json:"transactions_root,omitempty"`
	Sender       Standing `json:"sender,omitempty"`
	ReceiptsRoot Standing `json:"receipts_root,omitempty"`
	LogsBloom    Standing `json:"bloom,omitempty"`

	// SystemLogs is set where some logs are outside the bloom and the receipts root.
	SystemLogs bool `json:"system_logs,omitempty"`
	// TypesListed is set where the dialect's transaction types are all there are,
	// so that any other needs proof; see Transactions.
	TypesListed bool `json:"types_listed,omitempty"`
	// FirstBlock is the first to which any check applies.
	FirstBlock int64 `json:"first_block,omitempty"`
	// Byzantium is the first block whose receipts hash a status. Earlier ones hash
	// a state root, which some nodes do not keep.
	Byzantium int64 `json:"byzantium,omitempty"`
}

// check is one of the five, with the way to try it on a block.
type check struct {
	name     string
	standing func(*Rules) *Standing
	// try reports whether b is evidence either way and, if so, whether it passes.
	try func(r Rules, chainID int64, b *chain.Block) (evidence bool, err error)
}

var checks = []check{
	{"header_hash", func(r *Rules) *Standing { return &r.HeaderHash }, tryHeader},
	{"transactions_root", func(r *Rules) *Standing { return &r.TxRoot }, tryTxRoot},
	{"sender", func(r *Rules) *Standing { return &r.Sender }, trySender},
	{"receipts_root", func(r *Rules) *Standing { return &r.ReceiptsRoot }, tryReceiptsRoot},
	{"bloom", func(r *Rules) *Standing { return &r.LogsBloom }, tryBloom},
}

func (r Rules) named(standing Standing) []string {
	names := []string{}
	for _, c := range checks {
		if *c.standing(&r) == standing {
			names = append(names, c.name)
		}
	}
	return names
}

// Names lists the checks that hold.
func (r Rules) Names() []string { return r.named(Holds) }

// Settled reports whether no check is untested.
func (r Rules) Settled() bool { return len(r.named(Untested)) == 0 }

// BloomIsComplete reports whether a miss in the header's bloom means that the block
// has no such log, system logs aside. Some nodes leave the bloom zero, so a zero
// bloom counts only if the header's hash covers it.
func (r Rules) BloomIsComplete(h *chain.Header) bool {
	return r.applies(r.LogsBloom, h) && h.Bloom != nil && (hasBloom(h) || r.Header(h) == nil)
}

// HasSystemLogs reports whether a block can have logs that neither its bloom
// nor its receipts root covers.
func (r Rules) HasSystemLogs() bool { return r.SystemLogs }

func (r Rules) applies(standing Standing, h *chain.Header) bool {
	return standing == Holds && h.Number >= r.FirstBlock
}

// usable reports whether a header really gives this root.
func usable(root chain.Optional[chain.Hash]) bool { return root.Value != chain.Hash{} }
