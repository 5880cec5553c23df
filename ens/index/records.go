package index

import (
	"bytes"
	"math/big"
	"slices"

	"sluice"
)

const (
	ethCoin     = 60
	defaultCoin = 1 << 31 // of ENSIP-19; other EVM chains have their id added to it
)

// CoinRecord is an address as a resolver gives it. For an EVM chain, the zero address is none.
func CoinRecord(coinType sluice.Hash, address []byte) Record {
	return Record{Kind: Coin, Slot: coinType, Value: address}.ClearZeroAddress()
}

// ClearZeroAddress returns r with no value if that is an EVM chain's zero address.
func (r Record) ClearZeroAddress() Record {
	if r.Kind == Coin && isEVM(r.Slot) && bytes.Equal(r.Value, nobody[:]) {
		r.Value = nil
	}
	return r
}

// newStoredCoin keeps a zero address if the resolver has ENSIP-19's default, which that overrides.
func newStoredCoin(coinType *big.Int, address []byte, hasDefaultCoin bool) Record {
	record := CoinRecord(word(coinType), address)
	if hasDefaultCoin {
		record.Value = address
	}
	return record
}

func (d *Deployment) hasDefaultCoin(resolver sluice.Address) bool {
	return slices.Contains(d.DefaultCoinResolvers, resolver)
}

func isEVM(coinType sluice.Hash) bool {
	return coinType == CoinSlot(ethCoin) || [28]byte(coinType[:]) == [28]byte{} && coinType[28] >= 0x80
}

// TextRecord is a text as a resolver gives it.
func TextRecord(key, value []byte) Record {
	return Record{Kind: Text, Slot: Labelhash(key), Key: key, Value: value}
}

func plainRecord(kind Kind, value []byte) Record {
	if kind == Reverse && len(value) > MaxText {
		value = nil
	}
	return Record{Kind: kind, Value: value}
}

// write stores a record of the contract that emitted the event.
func (e event) write(node sluice.Hash, version uint64, r Record) {
	r.Resolver, r.Node, r.Version = e.ctx.Address, node, version
	if len(r.Value) == 0 && r.UnknownAt == nil {
		e.Records.Delete(e.ctx, r.RecordKey)
	} else {
		e.Records.Put(e.ctx, r)
	}
}

// set is write for a resolver of ENSv1.
func (e event) set(node sluice.Hash, r Record) {
	shelf, _ := e.Shelves.Get(e.ctx, ShelfKey{e.ctx.Address, node})
	e.write(node, shelf.Version, r)
	e.touchAsResolver(node)
}

// touchAsResolver keeps strangers out of a name's history.
func (e event) touchAsResolver(node sluice.Hash) {
	if !e.Deployment.Trusts(e.ctx.Address) {
		if d, _ := e.Domains.Get(e.ctx, node); d.RegistryResolver != e.ctx.Address && d.V2Resolver != e.ctx.Address {
			return
		}
	}
	e.touch(node)
}

// followResolvers takes the events of ENSv1's resolvers from any contract, since any can be one.
func (x *Index) followResolvers() {
	type ether struct {
		Node sluice.Hash
		A    sluice.Address
	}
	type coin struct {
		Node     sluice.Hash
		CoinType big.Int
		Value    []byte
	}
	type text struct {
		Node       sluice.Hash
		Key, Value []byte
	}
	type keyOnly struct {
		Node sluice.Hash
		Key  []byte
	}
	type hashed struct {
		Node sluice.Hash
		Hash []byte
	}
	type cleared struct {
		Node       sluice.Hash
		NewVersion uint64
	}
	start := x.Deployment.Registry.Start
	if old := x.Deployment.OldRegistry; old.Address != nobody {
		start = min(start, old.Start)
	}
	from := x.Handler.Anywhere(start)
	on(x, from, "AddrChanged(bytes32 indexed node, address a)", func(e event, p ether) {
		e.meet(p.A)
		record := CoinRecord(CoinSlot(ethCoin), p.A[:])
		if p.A == nobody { // Only the AddressChanged before this tells a zero address from an empty one.
			shelf, _ := e.Shelves.Get(e.ctx, ShelfKey{e.ctx.Address, p.Node})
			if stored, _ := e.Records.Get(e.ctx, RecordKey{e.ctx.Address, p.Node, shelf.Version, Coin, record.Slot}); bytes.Equal(stored.Value, nobody[:]) {
				record.Value = stored.Value
			}
		}
		e.set(p.Node, record)
	})
	on(x, from, "AddressChanged(bytes32 indexed node, uint256 coinType, bytes value)", func(e event, p coin) {
		e.set(p.Node, newStoredCoin(&p.CoinType, p.Value, e.Deployment.hasDefaultCoin(e.ctx.Address)))
	})
	on(x, from, "TextChanged(bytes32 indexed node, string indexed indexedKey, string key, string value)", func(e event, p text) {
		e.set(p.Node, TextRecord(p.Key, p.Value))
	})
	for _, first := range []string{"string indexed indexedKey", "string indexedKey"} {
		on(x, from, "TextChanged(bytes32 indexed node, "+first+", string key)", func(e event, p keyOnly) {
			r := TextRecord(p.Key, nil)
			r.UnknownAt = e.thisBlock()
			e.set(p.Node, r)
		})
	}
	on(x, from, "ContenthashChanged(bytes32 indexed node, bytes hash)", func(e event, p hashed) { e.set(p.Node, plainRecord(Contenthash, p.Hash)) })
	on(x, from, "ContentChanged(bytes32 indexed node, bytes32 hash)", func(e event, p hashed) {
		if sluice.Hash(p.Hash) == root {
			p.Hash = nil
		}
		e.set(p.Node, plainRecord(Content, p.Hash))
	})
	on(x, from, "NameChanged(bytes32 indexed node, string name)", func(e event, p namedNode) {
		e.set(p.Node, plainRecord(Reverse, p.Name))
		e.learnDotted(p.Name)
		e.reclaimAt(p.Node)
	})
	on(x, from, "VersionChanged(bytes32 indexed node, uint64 newVersion)", func(e event, p cleared) {
		shelf, _ := e.Shelves.Get(e.ctx, ShelfKey{e.ctx.Address, p.Node})
		shelf.Version = p.NewVersion
		e.Shelves.Put(e.ctx, shelf)
		e.touchAsResolver(p.Node)
		e.reclaimAt(p.Node)
	})
	for _, signature := range []string{ // of records that are only history here
		"MultihashChanged(bytes32 indexed node, bytes hash)",
		"ABIChanged(bytes32 indexed node, uint256 indexed contentType)",
		"PubkeyChanged(bytes32 indexed node, bytes32 x, bytes32 y)",
		"InterfaceChanged(bytes32 indexed node, bytes4 indexed interfaceID, address implementer)",
		"DNSRecordChanged(bytes32 indexed node, bytes name, uint16 resource, bytes record)",
		"DNSRecordDeleted(bytes32 indexed node, bytes name, uint16 resource)",
		"DNSZoneCleared(bytes32 indexed node)",
		"DNSZonehashChanged(bytes32 indexed node, bytes lastzonehash, bytes zonehash)",
		"DataChanged(bytes32 indexed node, string indexed indexedKey, string key, bytes indexed indexedData)",
	} {
		on(x, from, signature, func(e event, p struct{ Node sluice.Hash }) { e.touchAsResolver(p.Node) })
	}
}

// followV2Resolvers follows the resolvers that keep records by id, and link nodes to them.
func (x *Index) followV2Resolvers(from *sluice.Contract) {
	type linked struct {
		Record big.Int
		Node   sluice.Hash
		Name   []byte
	}
	type coin struct {
		Record, CoinType big.Int
		Value            []byte
	}
	type text struct {
		Record     big.Int
		Key, Value []byte
	}
	type plain struct {
		Record big.Int
		Value  []byte
	}
	markAsLinking := func(e event, _ struct{}) {
		if shelf, _ := e.Shelves.Get(e.ctx, ShelfKey{e.ctx.Address, root}); shelf.Link == nil {
			shelf.Link = new(sluice.Hash)
			e.Shelves.Put(e.ctx, shelf)
		}
	}
	on(x, from, "ResolverCreated()", markAsLinking)
	on(x, from, "Linked(uint256 indexed record, bytes32 indexed node, bytes name)", func(e event, p linked) {
		markAsLinking(e, struct{}{})
		link := new(word(&p.Record))
		e.Shelves.Put(e.ctx, Shelf{ShelfKey: ShelfKey{e.ctx.Address, p.Node}, Link: link})
		e.learnWire(p.Name)
		e.touchAsResolver(p.Node)
		e.SharedEvents.Append(e.ctx, SharedEvent{e.ctx.Address, p.Node, e.name, link})
	})
	recordChange := func(e event, id *big.Int) {
		e.SharedEvents.Append(e.ctx, SharedEvent{Contract: e.ctx.Address, ID: word(id), Event: e.name})
	}
	update := func(e event, id *big.Int, r Record) {
		e.write(word(id), 0, r)
		recordChange(e, id)
	}
	on(x, from, "AddressUpdated(uint256 indexed record, uint256 coinType, bytes value)", func(e event, p coin) {
		update(e, &p.Record, newStoredCoin(&p.CoinType, p.Value, true))
	})
	on(x, from, "TextUpdated(uint256 indexed record, string indexed keyHash, string key, string value)", func(e event, p text) {
		update(e, &p.Record, TextRecord(p.Key, p.Value))
	})
	on(x, from, "ContenthashUpdated(uint256 indexed record, bytes value)", func(e event, p plain) {
		update(e, &p.Record, plainRecord(Contenthash, p.Value))
	})
	on(x, from, "NameUpdated(uint256 indexed record, string value)", func(e event, p plain) {
		update(e, &p.Record, plainRecord(Reverse, p.Value))
	})
	for _, signature := range []string{ // of records that are only history here
		"DataUpdated(uint256 indexed record, string indexed keyHash, string key, bytes value)",
		"ABIUpdated(uint256 indexed record, uint256 indexed contentType)",
		"InterfaceUpdated(uint256 indexed record, bytes4 indexed interfaceId, address implementer)",
	} {
		on(x, from, signature, func(e event, p struct{ Record big.Int }) { recordChange(e, &p.Record) })
	}
}
