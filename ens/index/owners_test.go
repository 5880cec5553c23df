package index_test

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"sluice"
	"sluice/ens/index"
)

func TestHashesAreThePublishedOnes(t *testing.T) {
	same(t, "vitalik.eth", node("vitalik.eth").Hex(), "0xee6c4522aab0003e8d14cd40a6af439055fd2577951148c14b6cea9a53475835")
	same(t, "its hash in brackets", node("[af2caa1c2ca1d027f1ac823b529d0a67cd144264b2789fa2ea4d63a67c7103cc].eth"), node("vitalik.eth"))
	same(t, "a reverse node", index.ReverseNode(common.HexToAddress("0xd8da6bf26964af9d7eed9e03e53415d37aa96045")).Hex(), "0x7aef81fbd30c83431369026d62ee533af8b69f246b63d75b40fe223346e6fa9a")
}

func TestDeploymentsMayLackContracts(t *testing.T) {
	for _, d := range []index.Deployment{index.Sepolia(), {Registry: mainnet.Registry}} {
		w := newWorld(t, d)
		w.create("com", alice)
		same(t, "the owner", w.name("com").Owner, alice)
	}
}

func TestOldRegistryCountsUntilTheNodeMoves(t *testing.T) {
	w, old := v1(t), mainnet.OldRegistry.Address
	holds := func(name string, owner, resolver sluice.Address) {
		t.Helper()
		same(t, name, [2]any{w.name(name).Owner, w.name(name).Resolver}, [2]any{owner, resolver})
	}
	w.emit(old, newOwner, node(""), hash("a"), alice)
	w.emit(old, newResolver, node("a"), resolver2020)
	holds("a", alice, resolver2020)
	w.create("a", bob)
	w.emit(old, setOwner, node("a"), carol)
	holds("a", bob, nobody)

	w.emit(old, newOwner, node("a"), hash("b"), carol)
	holds("b.a", carol, nobody)
	w.create("b.a", nobody)
	w.emit(old, setOwner, node("b.a"), carol)
	holds("b.a", nobody, nobody)

	w.emit(old, setOwner, node(""), carol)
	holds("", nobody, nobody)
	w.create("a", registry)
	holds("a", nobody, nobody)
}

func TestExpiryIsWithoutGraceAndClearsNothing(t *testing.T) {
	w := v1(t)
	w.mint("name", alice, year)
	w.emit(registry, newResolver, node("name.eth"), resolver2020)
	w.emit(resolver2020, addrChanged, node("name.eth"), bob)
	for late, status := range map[int64]index.Status{
		-1: index.Registered, 0: index.Grace, 90 * day: index.Grace, 90*day + 1: index.Premium, 111*day - 1: index.Premium, 111 * day: index.Available,
	} {
		w.at(year + late)
		n := w.name("name.eth")
		same(t, "the name", [4]any{n.Status, n.Expiry, n.Grace, n.Owner}, [4]any{status, uint64(year), int32(90 * day), alice})
		same(t, "its address", string(w.record("name.eth", index.Coin, index.CoinSlot(60)).Value), string(bob[:]))
	}
	same(t, "a name never registered", w.name("free.eth").Status, index.Available)

	w.mint("forever", alice, new(big.Int).Lsh(big.NewInt(1), 200))
	same(t, "a huge expiry", w.name("forever.eth").Expiry, math.MaxUint64)
}

// The figures are what the real wrapper gave.
func TestWrapperKeepsWhatItsEventsLeaveOut(t *testing.T) {
	w := v1(t)
	holds := func(name string, owner sluice.Address, fuses uint32, expiry uint64) {
		t.Helper()
		n := w.name(name)
		same(t, name, [4]any{n.Owner, n.WrapperOwner, n.Fuses, n.WrapperExpiry}, [4]any{owner, owner, fuses, expiry})
	}
	w.at(1500000627)
	w.mint("bob", wrapper, 1531536627)
	w.wrap("bob.eth", bob, 196609, 1539312627)
	w.renew(mainnet.WrappedController.Address, "bob", 1617936627)
	holds("bob.eth", bob, 196609, 1625712627)

	w.create("sub.bob.eth", wrapper)
	w.wrap("sub.bob.eth", alice, 65536, 1625712627)
	same(t, "an emancipated subname's expiry", w.name("sub.bob.eth").Expiry, 1625712627)
	w.emit(wrapper, single, alice, alice, nobody, node("sub.bob.eth").Big(), 1)
	holds("sub.bob.eth", nobody, 65536, 1625712627)
	w.wrap("sub.bob.eth", alice, 0, 0)
	holds("sub.bob.eth", alice, 65536, 1625712627)

	w.mint("other", wrapper, 1531536882)
	w.wrap("other.eth", bob, 196608, 1539312882)
	w.renew(controller3, "other", 1617936882)
	holds("other.eth", bob, 196608, 1539312882)
	w.at(1539312883)
	holds("other.eth", nobody, 0, 1539312882)
	w.renew(mainnet.WrappedController.Address, "other", 1617936882)
	holds("other.eth", bob, 196608, 1625712882)
}

func TestStaleWrapperTokenIsNotTheOwner(t *testing.T) {
	w := v1(t)
	w.mint("name", wrapper, year)
	w.wrap("name.eth", alice, 196608, year+90*day)
	w.create("sub.name.eth", wrapper)
	w.wrap("sub.name.eth", alice, 0, 0)
	same(t, "the owner of a subname with no expiry", w.name("sub.name.eth").Owner, alice)

	w.at(year + 200*day)
	w.mint("name", bob, year+600*day)
	w.create("sub.name.eth", carol)
	for name, owner := range map[string]sluice.Address{"name.eth": bob, "sub.name.eth": carol} {
		row, _ := w.Domain(node(name))
		same(t, name, [3]any{row.RegistryOwner, w.name(name).Owner, w.name(name).Wrapped}, [3]any{owner, owner, false})
	}
}

func TestAnyEventMayBeTheFirstOfANode(t *testing.T) {
	w := v1(t)
	w.emit(wrapper, "ExpiryExtended(bytes32 indexed, uint64)", node("sub.name.eth"), uint64(math.MaxUint64))
	w.reveal("sub")
	w.create("sub.name.eth", alice)
	w.reveal("name")
	w.mint("name", bob, year)
	n := w.name("sub.name.eth")
	same(t, "the subname", [3]any{orZero(n.Name), n.Owner, n.WrapperExpiry}, [3]any{"sub.name.eth", alice, uint64(math.MaxUint64)})
}

func TestTransfersMoveEveryToken(t *testing.T) {
	w, names := v1(t), []string{"a.com", "b.com"}
	for _, name := range names {
		w.create(name, wrapper)
		w.wrap(name, alice, 0, 0)
	}
	topics := []sluice.Hash{hash("TransferBatch(address,address,address,uint256[],uint256[])"), {}, padded(alice), padded(bob)}
	if err := w.EmitLog(wrapper, topics, words(number(64), number(160), number(2), node(names[0]), node(names[1]), number(2), number(1), number(1))); err != nil {
		t.Fatal(err)
	}
	w.emit(mallory, single, bob, bob, mallory, node(names[0]).Big(), 1)
	for _, name := range names {
		same(t, "the owner of "+name, w.name(name).Owner, bob)
	}
}

func TestEveryRegistrarIsInANamesHistory(t *testing.T) {
	w, label := v1(t), hash("name")
	const revealed = "BidRevealed(bytes32 indexed, address indexed, uint256, uint8)"
	w.emit(mainnet.AuctionRegistrar.Address, "AuctionStarted(bytes32 indexed, uint256)", label, 1)
	w.emit(mainnet.AuctionRegistrar.Address, revealed, label, alice, 1, 5)
	w.emit(mainnet.AuctionRegistrar.Address, revealed, label, alice, 1, 2)
	w.emit(mainnet.OldRegistrar.Address, "NameMigrated(uint256 indexed, address indexed, uint256)", label.Big(), alice, year)
	same(t, "the expiry that the registrar of 2019 gives", w.name("name.eth").Expiry, 0)
	w.emit(mallory, addrChanged, node("name.eth"), mallory)
	w.emit(resolver2020, addrChanged, node("name.eth"), alice)
	w.emit(mainnet.SubdomainRegistrar.Address, "NewRegistration(bytes32 indexed, string, address indexed, address indexed, uint256)", label, "sub", alice, bob, 1)
	w.emit(mainnet.DNSRegistrars[1].Address, "Claim(bytes32 indexed, address indexed, bytes, uint32)", node("example.com"), alice, wire("example", "com"), 1)

	eth := node("name.eth")
	want := []index.EventDomain{
		{Node: eth, Event: "AuctionStarted"}, {Node: eth, Event: "BidRevealed"}, {Node: eth, Event: "NameMigrated"}, {Node: eth, Event: "AddrChanged"},
		{Node: node("sub.name.eth"), Event: "NewRegistration"}, {Node: node("example.com"), Event: "Claim"},
	}
	if got := w.x.EventDomains.In(w.Trial); !slices.Equal(got, want) {
		t.Errorf("the history is %v, want %v", got, want)
	}
	same(t, "the labels learned", w.view().Spell(index.PathOf("sub.example.com")), "sub.example.com")
}

func padded(a sluice.Address) sluice.Hash { return common.BytesToHash(a[:]) }
func number(n int64) sluice.Hash          { return common.BigToHash(big.NewInt(n)) }

func words(all ...sluice.Hash) (data []byte) {
	for _, word := range all {
		data = append(data, word[:]...)
	}
	return data
}
