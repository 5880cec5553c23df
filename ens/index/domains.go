package index

import "sluice"

const day = 24 * 60 * 60

// The periods that follow the expiry of a .eth name, in seconds.
const (
	GraceV1       = 90 * day
	GraceV2       = 28 * day
	PremiumPeriod = 21 * day
)

// ParentCannotControl is the fuse of a wrapped name that its parent cannot take back before it expires.
const ParentCannotControl = 1 << 16

const (
	cannotUnwrap = 1
	parentsFuses = 0xffff0000
)

// change edits a node's row, of which this may be the first mention.
func (e event) change(node sluice.Hash, edit func(*Domain)) {
	d, _ := e.Domains.Get(e.ctx, node)
	before := d
	edit(&d)
	e.save(&before, &d)
}

// changeChild is change for an event that says where the node is.
func (e event) changeChild(parent, labelhash sluice.Hash, edit func(*Domain)) {
	d, found := e.Domains.Get(e.ctx, Subnode(parent, labelhash))
	before := d
	if d.Parent != parent || d.Labelhash != labelhash {
		d.Parent, d.Labelhash = parent, labelhash
		e.spell(&d)
	}
	edit(&d)
	e.save(&before, &d)
	if found && before.Name == nil && d.Name != nil {
		e.wake(d.Node)
	}
}

func (e event) save(before, d *Domain) {
	e.touch(d.Node)
	if e.settle(d); *d == *before {
		return
	}
	e.Domains.Put(e.ctx, *d)
	if d.Parent == AddrReverse && d.RegistryResolver != before.RegistryResolver {
		e.reclaim(d)
	}
}

// settle derives the columns that come from the registrar or from ENSv2's entry.
func (e event) settle(d *Domain) {
	var entry Entry
	switch {
	case d.Parent == ETH && (d.V2 || e.Deployment.buried(d)):
		entry, _ = e.Entries.Get(e.ctx, EntryOf(e.Deployment.ETHRegistry.Address, d.Labelhash))
		d.Grace = GraceV2
	case d.Parent == ETH:
		entry.Expiry, d.Grace = d.RegistrarExpiry, GraceV1
	case d.Parent == root && d.Placed() && d.Node != ETH:
		// The root registry also has entries for reverse and for DNS's names, which ENSv1 keeps.
		entry, _ = e.Entries.Get(e.ctx, EntryOf(e.Deployment.RootRegistry.Address, d.Labelhash))
		isInV1 := entry.Subregistry == nobody && (d.RegistryOwner != nobody || entry.Resolver == e.Deployment.V1Resolver)
		if d.V2 = entry.Registered && !isInV1; !d.V2 {
			entry = Entry{}
		}
	}
	d.Expiry, d.V2Owner, d.V2Resolver = entry.Expiry, nobody, nobody
	if d.V2 {
		d.V2Owner, d.V2Resolver = entry.Owner, entry.Resolver
	}
}

// buried says that the Graveyard holds a .eth name, whose expiry in ENSv1 then means nothing.
func (dep *Deployment) buried(d *Domain) bool {
	return d.RegistrarOwner == dep.Graveyard && dep.Graveyard != nobody
}
