package index

import "sluice"

// followRegistry follows the registry of 2020 if current, and otherwise the one that it falls back to.
func (x *Index) followRegistry(registry Contract, current bool) {
	// counted makes an edit that only the registry which answers for the node can make.
	counted := func(d *Domain, edit func()) {
		if current && !d.Migrated {
			d.Migrated, d.RegistryOwner, d.RegistryResolver, d.TTL = true, nobody, nobody, 0
		}
		if current || !d.Migrated && d.Node != root {
			edit()
		}
	}
	setOwner := func(d *Domain, owner sluice.Address) {
		if current && owner == registry.Address {
			owner = nobody
		}
		counted(d, func() { d.RegistryOwner = owner })
	}
	type owned struct {
		Node  sluice.Hash
		Owner sluice.Address
	}
	type created struct {
		Node, Label sluice.Hash
		Owner       sluice.Address
	}
	type pointed struct {
		Node     sluice.Hash
		Resolver sluice.Address
	}
	type timed struct {
		Node sluice.Hash
		TTL  uint64 `sluice:"ttl"`
	}
	from := x.at(registry)
	on(x, from, "NewOwner(bytes32 indexed node, bytes32 indexed label, address owner)", func(e event, p created) {
		e.meet(p.Owner)
		e.changeChild(p.Node, p.Label, func(d *Domain) { setOwner(d, p.Owner) })
	})
	on(x, from, "Transfer(bytes32 indexed node, address owner)", func(e event, p owned) {
		e.meet(p.Owner)
		e.change(p.Node, func(d *Domain) { setOwner(d, p.Owner) })
	})
	on(x, from, "NewResolver(bytes32 indexed node, address resolver)", func(e event, p pointed) {
		e.change(p.Node, func(d *Domain) { counted(d, func() { d.RegistryResolver = p.Resolver }) })
	})
	on(x, from, "NewTTL(bytes32 indexed node, uint64 ttl)", func(e event, p timed) {
		e.change(p.Node, func(d *Domain) { counted(d, func() { d.TTL = p.TTL }) })
	})
}
