package index

import (
	"bytes"

	"sluice"
)

func (x *Index) followReverseRegistrars() {
	type claimed struct {
		Addr sluice.Address
		Node sluice.Hash
	}
	type chosen struct {
		Addr sluice.Address
		Name []byte
	}
	on(x, x.at(x.Deployment.ReverseRegistrar), "ReverseClaimed(address indexed addr, bytes32 indexed node)", func(e event, p claimed) {
		e.meet(p.Addr)
		e.touch(p.Node)
	})
	on(x, x.at(x.Deployment.DefaultReverseRegistrar), "NameForAddrChanged(address indexed addr, string name)", func(e event, p chosen) {
		node := ReverseNode(p.Addr)
		e.meet(p.Addr)
		e.learnDotted(p.Name)
		e.write(node, 0, plainRecord(Reverse, p.Name))
		e.touch(node)
		d, _ := e.Domains.Get(e.ctx, node)
		e.reclaim(&d)
	})
}

// reclaimAt follows a resolver's change to the name of a node, which may be anyone's.
func (e event) reclaimAt(node sluice.Hash) {
	if d, _ := e.Domains.Get(e.ctx, node); d.Parent == AddrReverse && d.RegistryResolver == e.ctx.Address {
		e.reclaim(&d)
	}
}

// reclaim brings a reverse node's claim up to date.
func (e event) reclaim(d *Domain) {
	claim, logsNames := Claim{ReverseNode: d.Node, Resolver: d.RegistryResolver}, e.Deployment.Trusts(d.RegistryResolver)
	if claim.Resolver == nobody || claim.Resolver == e.Deployment.DefaultReverseResolver {
		claim.Resolver, logsNames = e.Deployment.DefaultReverseRegistrar.Address, true
	}
	before, _ := e.Claims.Get(e.ctx, d.Node)
	shelf, _ := e.Shelves.Get(e.ctx, ShelfKey{claim.Resolver, d.Node})
	record, logged := e.Records.Get(e.ctx, RecordKey{Resolver: claim.Resolver, Node: d.Node, Version: shelf.Version, Kind: Reverse})
	if claim.Claimed = record.Value; !logged && !logsNames {
		claim.UnknownAt = e.thisBlock()
	}
	same := bytes.Equal(claim.Claimed, before.Claimed) && (claim.UnknownAt == nil) == (before.UnknownAt == nil)
	if same && (claim.Resolver == before.Resolver || logsNames && !logged) {
		return
	}
	e.Claims.Put(e.ctx, claim)
	e.ClaimChanges.Append(e.ctx, claim)
}
