package index_test

import (
	"math"
	"testing"

	"sluice"
	"sluice/ens/index"
)

var ethRegistry, first, second = mainnet.ETHRegistry.Address, sluice.Address{1}, sluice.Address{2}

func (w *world) enter(registry sluice.Address, label string, owner sluice.Address, expiry int64) {
	w.tb.Helper()
	w.emit(registry, "LabelRegistered(uint256 indexed, bytes32 indexed, string, address, uint64, address indexed)", hash(label).Big(), hash(label), label, owner, expiry, owner)
}

func (w *world) update(registry sluice.Address, label, what string, to, sender sluice.Address) {
	w.tb.Helper()
	w.emit(registry, what+"Updated(uint256 indexed, address indexed, address indexed)", hash(label).Big(), to, sender)
}

func TestNameIsV1sUntilItIsRegisteredInV2(t *testing.T) {
	w := v1(t)
	w.mint("name", alice, year)
	w.create("sub.name.eth", carol)
	w.emit(registry, newResolver, node("name.eth"), resolver2023)
	w.emit(ethRegistry, "LabelReserved(uint256 indexed, bytes32 indexed, string, uint64, address indexed)", hash("name").Big(), hash("name"), "name", year+62*day+1, alice)
	w.update(ethRegistry, "name", "Resolver", mainnet.V1Resolver, alice)
	w.Block++
	same(t, "the reserved name", [2]any{w.name("name.eth").Owner, w.view().Resolve(index.PathOf("name.eth")).Resolver}, [2]any{alice, resolver2023})
	w.at(year + 62*day + 1)
	same(t, "the resolver after the reservation", w.view().Resolve(index.PathOf("name.eth")).Resolver, nobody)

	w.at(year + 100*day)
	w.mint("name", mainnet.Graveyard, uint64(math.MaxUint64-90*day))
	row, _ := w.Domain(node("name.eth"))
	same(t, "the buried name", [3]any{w.name("name.eth").Owner, row.Expiry, w.name("name.eth").Status}, [3]any{nobody, uint64(year + 62*day + 1), index.Premium})

	const expiry = year + 500*day
	w.enter(ethRegistry, "name", bob, expiry)
	same(t, "the owners in ENSv2", [2]any{w.name("name.eth").Owner, w.name("sub.name.eth").Owner}, [2]any{bob, nobody})
	for late, status := range map[int64]index.Status{0: index.Grace, 28 * day: index.Premium, 49 * day: index.Available} {
		w.at(expiry + late)
		same(t, "the lapsed name", [2]any{w.name("name.eth").Owner, w.name("name.eth").Status}, [2]any{nobody, status})
	}
}

func TestRegistriesCountWhileTheyCanBeReached(t *testing.T) {
	w := v1(t)
	w.Block++
	w.enter(first, "sub", bob, year)
	w.update(first, "sub", "Subregistry", second, bob)
	w.enter(second, "loop", carol, year)
	w.update(second, "loop", "Subregistry", first, carol)
	w.enter(first, "one", mallory, year)
	same(t, "a stranger's entry's counting", w.name("one.eth").Found, false)
	for _, label := range []string{"one", "two"} {
		w.enter(ethRegistry, label, alice, year)
		w.update(ethRegistry, label, "Subregistry", first, alice)
	}
	same(t, "the name of an earlier entry", orZero(w.name("loop.sub.one.eth").Name), "loop.sub.one.eth")
	same(t, "the owner under a second name, around a cycle", w.name("sub.loop.sub.two.eth").Owner, bob)

	w.update(ethRegistry, "one", "Subregistry", second, alice)
	same(t, "the owners after a replacement", [2]any{w.name("sub.one.eth").Owner, w.name("loop.one.eth").Owner}, [2]any{nobody, carol})
	w.enter(ethRegistry, "two", alice, year)
	same(t, "the owner after its parent starts afresh", w.name("sub.two.eth").Owner, nobody)
}

func TestEmancipatedSubnameOfALockedNameStaysInV1(t *testing.T) {
	w := v1(t)
	w.Block++
	for name, fuses := range map[string]uint32{"free.name.eth": 65536, "held.name.eth": 0} {
		w.create(name, wrapper)
		w.wrap(name, bob, fuses, year)
	}
	w.enter(ethRegistry, "name", alice, year)
	w.update(ethRegistry, "name", "Subregistry", first, mainnet.LockedMigration)
	same(t, "the owners", [2]any{w.name("free.name.eth").Owner, w.name("held.name.eth").Owner}, [2]any{bob, nobody})
	w.enter(first, "free", carol, year)
	same(t, "the owner once it has moved", w.name("free.name.eth").Owner, carol)
}

func TestLinkedRecordsAnswerForSubnames(t *testing.T) {
	w, resolver := v1(t), sluice.Address{3}
	w.Block++
	link := func(record int, name string) {
		w.emit(resolver, "Linked(uint256 indexed, bytes32 indexed, bytes)", record, node(name), wire())
	}
	holds := func(name, want string) {
		t.Helper()
		same(t, "the address of "+name, string(w.record(name, index.Coin, index.CoinSlot(60)).Value), want)
	}
	w.enter(ethRegistry, "name", alice, year)
	w.update(ethRegistry, "name", "Resolver", resolver, alice)
	link(1, "")
	w.emit(resolver, "AddressUpdated(uint256 indexed, uint256, bytes)", 1, 1<<31, alice[:])
	holds("any.name.eth", string(alice[:]))
	link(2, "name.eth")
	holds("name.eth", "")
	link(0, "name.eth")
	holds("name.eth", string(alice[:]))
	w.at(year)
	holds("name.eth", "")
}
