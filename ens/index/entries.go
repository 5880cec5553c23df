package index

import (
	"encoding/binary"
	"math/big"
	"slices"

	"github.com/ethereum/go-ethereum/common"

	"sluice"
)

// followV2Registries takes the events of ENSv2's registries from any contract. They
// come before anything points at it, and count only once something does.
func (x *Index) followV2Registries(from *sluice.Contract) {
	type reserved struct {
		ID     big.Int `sluice:"id"`
		Label  []byte
		Expiry uint64
	}
	type registered struct {
		ID     big.Int `sluice:"id"`
		Label  []byte
		Expiry uint64
		Owner  sluice.Address
	}
	type extended struct {
		ID     big.Int `sluice:"id"`
		Expiry uint64
	}
	type pointed struct {
		ID         big.Int `sluice:"id"`
		To, Sender sluice.Address
	}
	on(x, from, "LabelReserved(uint256 indexed id, bytes32 indexed labelHash, string label, uint64 expiry, address indexed sender)", func(e event, p reserved) {
		e.enter(word(&p.ID), p.Label, nobody, p.Expiry)
	})
	on(x, from, "LabelRegistered(uint256 indexed id, bytes32 indexed labelHash, string label, address owner, uint64 expiry, address indexed sender)", func(e event, p registered) {
		e.enter(word(&p.ID), p.Label, p.Owner, p.Expiry)
	})
	on(x, from, "LabelUnregistered(uint256 indexed id, address indexed sender)", func(e event, p token) {
		proxy, _ := e.Proxies.Get(e.ctx, e.ctx.Address)
		e.changeEntry(word(&p.ID), func(entry *Entry) {
			entry.Expiry = e.now()
			if proxy.IsRevised || slices.Contains(e.Deployment.RevisedRegistries, e.ctx.Address) {
				entry.Resolver, entry.Subregistry = nobody, nobody // which shows if it is renewed
			}
		})
	})
	on(x, from, "ExpiryUpdated(uint256 indexed id, uint64 indexed expiry, address indexed sender)", func(e event, p extended) {
		e.changeEntry(word(&p.ID), func(entry *Entry) { entry.Expiry = p.Expiry })
	})
	on(x, from, "ResolverUpdated(uint256 indexed id, address indexed to, address indexed sender)", func(e event, p pointed) {
		e.changeEntry(word(&p.ID), func(entry *Entry) { entry.Resolver = p.To })
	})
	on(x, from, "SubregistryUpdated(uint256 indexed id, address indexed to, address indexed sender)", func(e event, p pointed) {
		if entry, found := e.changeEntry(word(&p.ID), func(entry *Entry) { entry.Subregistry = p.To }); found && p.To != nobody {
			e.noteMove(entry, p.Sender)
			e.house(entry)
		}
	})
	on(x, from, "TokenRegenerated(uint256 indexed old, uint256 indexed id)", func(e event, p token) {
		id := word(&p.ID)
		e.changeEntry(id, func(entry *Entry) { entry.TokenVersion = GetTokenVersion(id) })
	})
	x.onTransfers(from, func(e event, id sluice.Hash, to sluice.Address) {
		if _, found := e.changeEntry(id, func(entry *Entry) { entry.Owner = to }); found {
			e.meet(to)
		}
	})
}

// GetTokenVersion returns the low 32 bits of a token ID.
func GetTokenVersion(id sluice.Hash) uint32 { return binary.BigEndian.Uint32(id[28:]) }

// TokenID is the id of the entry's token of ERC-1155.
func (entry *Entry) TokenID() sluice.Hash {
	id := entry.ID
	binary.BigEndian.PutUint32(id[28:], entry.TokenVersion)
	return id
}

func (e event) registry(address sluice.Address) (r Registry, found bool) {
	if address == e.Deployment.ETHRegistry.Address {
		return Registry{Address: address, Home: ETH}, true
	}
	if e.Deployment.IsTopRegistry(address) {
		return Registry{Address: address, Home: root}, true
	}
	return e.Registries.Get(e.ctx, address)
}

// enter starts an entry afresh. With no owner, it is a reservation.
func (e event) enter(id sluice.Hash, label []byte, owner sluice.Address, expiry uint64) {
	registry, known := e.registry(e.ctx.Address)
	before, found := e.Entries.Get(e.ctx, EntryOf(e.ctx.Address, id))
	entry := Entry{
		EntryKey: before.EntryKey, Labelhash: e.learn(label), TokenVersion: GetTokenVersion(id),
		Registered: before.Registered || owner != nobody, Owner: owner, Expiry: expiry,
	}
	if EntryOf(e.ctx.Address, entry.Labelhash) != entry.EntryKey { // No real registry says so.
		return
	}
	if !known {
		e.Registries.Put(e.ctx, registry)
	}
	if registry.Home != root || registry.Address == e.Deployment.RootRegistry.Address {
		entry.Node = Subnode(registry.Home, entry.Labelhash)
	} else if !found {
		e.wait(common.BytesToHash(registry.Address[:]), entry.ID)
	}
	e.saveEntry(entry, registry.Home)
	e.recordEntryChange(entry)
}

// changeEntry edits an entry of the contract that emitted the event, if it has that one.
func (e event) changeEntry(id sluice.Hash, edit func(*Entry)) (entry Entry, found bool) {
	// Most transfers are of other tokens, and this row is asked for once for all of a contract's.
	registry, found := e.registry(e.ctx.Address)
	if found {
		entry, found = e.Entries.Get(e.ctx, EntryOf(e.ctx.Address, id))
	}
	if found {
		edit(&entry)
		e.saveEntry(entry, registry.Home)
		e.recordEntryChange(entry)
	}
	return entry, found
}

func (e event) saveEntry(entry Entry, home sluice.Hash) {
	e.Entries.Put(e.ctx, entry)
	if entry.Node != root {
		e.changeChild(home, entry.Labelhash, func(d *Domain) { d.V2 = entry.Registry == e.Deployment.ETHRegistry.Address && entry.Registered })
	}
}

// recordEntryChange follows each event by which a user's registry changes one of its entries.
func (e event) recordEntryChange(entry Entry) {
	if !e.Deployment.IsTopRegistry(entry.Registry) {
		e.SharedEvents.Append(e.ctx, SharedEvent{Contract: entry.Registry, ID: entry.ID, Event: e.name})
		e.advanceRegistration()
	}
}

// noteMove recognises the registry that a locked name is given as it moves from
// ENSv1: by the migration controller, or by its parent's own such registry.
func (e event) noteMove(entry Entry, sender sluice.Address) {
	above, _ := e.registry(entry.Registry)
	below, _ := e.registry(entry.Subregistry)
	switch {
	case above.Address == e.Deployment.ETHRegistry.Address && sender == e.Deployment.LockedMigration:
		below.Wraps = Subnode(ETH, entry.Labelhash)
	case above.Wraps != root && sender == above.Address && e.isWrapperRegistry(sender):
		below.Wraps = Subnode(above.Wraps, entry.Labelhash)
	default:
		return
	}
	e.Registries.Put(e.ctx, below)
}

// house gives a home to the registry under an entry, and to those under it in turn.
// A registry gets only one, so neither cycles nor sharing can repeat the work.
func (e event) house(top Entry) {
	for above := []Entry{top}; len(above) > 0; above = above[1:] {
		if above[0].Node == root || above[0].Subregistry == nobody {
			continue
		}
		registry, _ := e.registry(above[0].Subregistry)
		if registry.Home != root || e.Deployment.IsTopRegistry(registry.Address) || above[0].Node == ETH {
			continue
		}
		registry.Home = above[0].Node
		e.Registries.Put(e.ctx, registry)
		for _, id := range e.takeWaiters(common.BytesToHash(registry.Address[:])) {
			if entry, found := e.Entries.Get(e.ctx, EntryKey{registry.Address, id}); found {
				entry.Node = Subnode(registry.Home, entry.Labelhash)
				e.saveEntry(entry, registry.Home)
				above = append(above, entry)
			}
		}
	}
}
