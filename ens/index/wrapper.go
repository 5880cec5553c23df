package index

import (
	"math/big"

	"sluice"
)

// followWrapper keeps what the NameWrapper stores, which outlasts both expiry and unwrapping.
func (x *Index) followWrapper() {
	type wrapped struct {
		Node   sluice.Hash
		Name   []byte
		Fuses  uint32
		Expiry uint64
	}
	type fused struct {
		Node  sluice.Hash
		Fuses uint32
	}
	type extended struct {
		Node   sluice.Hash
		Expiry uint64
	}
	from := x.at(x.Deployment.Wrapper)
	on(x, from, "NameWrapped(bytes32 indexed node, bytes name, address owner, uint32 fuses, uint64 expiry)", func(e event, p wrapped) {
		e.learnWire(p.Name)
		e.change(p.Node, func(d *Domain) {
			if d.WrapperExpiry >= e.now() { // The event leaves out what an earlier wrapping left.
				p.Fuses |= d.Fuses & parentsFuses
			}
			d.Fuses, d.WrapperExpiry = p.Fuses, max(d.WrapperExpiry, p.Expiry)
		})
	})
	on(x, from, "NameUnwrapped(bytes32 indexed node, address owner)", func(e event, p struct{ Node sluice.Hash }) { e.touch(p.Node) })
	on(x, from, "FusesSet(bytes32 indexed node, uint32 fuses)", func(e event, p fused) {
		e.change(p.Node, func(d *Domain) { d.Fuses = p.Fuses })
	})
	on(x, from, "ExpiryExtended(bytes32 indexed node, uint64 expiry)", func(e event, p extended) {
		e.change(p.Node, func(d *Domain) { d.WrapperExpiry = p.Expiry })
	})
	x.onTransfers(from, func(e event, node sluice.Hash, to sluice.Address) {
		e.meet(to)
		e.change(node, func(d *Domain) {
			if d.WrapperOwner = to; d.WrapperExpiry < e.now() {
				d.Fuses = 0
			}
		})
	})
}

// onTransfers has move called for each token of ERC-1155 that changes hands. A transfer of none of it does not count.
func (x *Index) onTransfers(from *sluice.Contract, move func(e event, id sluice.Hash, to sluice.Address)) {
	type single struct {
		To    sluice.Address
		ID    big.Int `sluice:"id"`
		Value big.Int
	}
	type batch struct {
		To     sluice.Address
		IDs    []big.Int `sluice:"ids"`
		Values []big.Int
	}
	on(x, from, "TransferSingle(address indexed operator, address indexed from, address indexed to, uint256 id, uint256 value)", func(e event, p single) {
		if p.Value.Sign() > 0 {
			move(e, word(&p.ID), p.To)
		}
	})
	on(x, from, "TransferBatch(address indexed operator, address indexed from, address indexed to, uint256[] ids, uint256[] values)", func(e event, p batch) {
		for i := range min(len(p.IDs), len(p.Values)) {
			if p.Values[i].Sign() > 0 {
				move(e, word(&p.IDs[i]), p.To)
			}
		}
	})
}
