package index_test

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"sluice"
	"sluice/ens/index"
)

func TestRecordsBelongToAResolverAndAVersion(t *testing.T) {
	w, name, key := v1(t), node("name.eth"), "url\x00\xff"
	holds := func(want string) {
		t.Helper()
		same(t, "the text", string(w.record("name.eth", index.Text, hash(key)).Value), want)
	}
	set := func(resolver sluice.Address, value string) {
		w.emit(resolver, textChanged, name, []byte(key), []byte(key), []byte(value))
	}
	set(resolver2023, "early\x00")
	set(mallory, "custom")
	holds("")
	for _, step := range []struct {
		resolver sluice.Address
		text     string
	}{{resolver2023, "early\x00"}, {mallory, "custom"}, {nobody, ""}, {resolver2023, "early\x00"}} {
		w.emit(registry, newResolver, name, step.resolver)
		holds(step.text)
		same(t, "its being indexed", w.view().Resolve(index.PathOf("name.eth")).Indexed, step.resolver == resolver2023)
	}
	w.emit(resolver2023, "VersionChanged(bytes32 indexed, uint64)", name, 1)
	holds("")
	set(resolver2023, "later")
	holds("later")
	set(resolver2023, "")
	holds("")
}

func TestEveryRecordCanBeCleared(t *testing.T) {
	for _, tc := range []struct {
		signature   string
		kind        index.Kind
		slot        sluice.Hash
		full, empty any
	}{
		{addrChanged, index.Coin, index.CoinSlot(60), alice, nobody},
		{"ContenthashChanged(bytes32 indexed, bytes)", index.Contenthash, sluice.Hash{}, []byte{0xe3}, []byte{}},
		{"ContentChanged(bytes32 indexed, bytes32)", index.Content, sluice.Hash{}, sluice.Hash{1}, sluice.Hash{}},
		{nameChanged, index.Reverse, sluice.Hash{}, "a", ""},
		{nameChanged, index.Reverse, sluice.Hash{}, strings.Repeat("a", index.MaxText), strings.Repeat("a", index.MaxText+1)},
	} {
		w, key := v1(t), index.RecordKey{Resolver: resolver2020, Node: node("com"), Kind: tc.kind, Slot: tc.slot}
		for i, value := range []any{tc.full, tc.empty} {
			w.emit(resolver2020, tc.signature, key.Node, value)
			_, found := w.Record(key)
			same(t, "a row's being there after "+tc.signature, found, i == 0)
		}
	}
}

func TestTextWithoutAValueIsUnknownSinceItsLastLog(t *testing.T) {
	w := v1(t)
	w.emit(registry, newResolver, node("com"), resolver2020)
	for _, signature := range []string{"TextChanged(bytes32 indexed, string indexed, string)", "TextChanged(bytes32 indexed, string, string)"} {
		w.Block++
		w.emit(resolver2020, signature, node("com"), "url", "url")
		r := w.record("com", index.Text, hash("url"))
		same(t, "the record", [2]any{string(r.Key), orZero(r.UnknownAt)}, [2]any{"url", number(w.Block)})
	}
}

func TestPrimaryNameIsAClaimThatResolvesBack(t *testing.T) {
	w := v1(t)
	holds := func(address sluice.Address, want string) {
		t.Helper()
		same(t, "the primary name", w.view().PrimaryName(address).Name, want)
	}
	point := func(address, resolver sluice.Address) {
		w.create(hex.EncodeToString(address[:])+".addr.reverse", address)
		w.emit(registry, newResolver, index.ReverseNode(address), resolver)
	}
	for _, label := range []string{"alice", "ALICE"} {
		w.mint(label, alice, year)
		w.emit(registry, newResolver, node(label+".eth"), resolver2023)
		w.emit(resolver2023, addrChanged, node(label+".eth"), alice)
	}
	w.emit(mainnet.DefaultReverseRegistrar.Address, "NameForAddrChanged(address indexed, string)", alice, "alice.eth")
	holds(alice, "alice.eth")
	point(alice, resolver2023)
	w.emit(mallory, nameChanged, index.ReverseNode(alice), "alice.eth")
	holds(alice, "")
	w.emit(resolver2023, nameChanged, index.ReverseNode(alice), "ALICE.eth")
	holds(alice, "")
	w.emit(resolver2023, nameChanged, index.ReverseNode(alice), "alice.eth")
	holds(alice, "alice.eth")

	var history []string
	for _, claim := range w.x.ClaimChanges.In(w.Trial) {
		history = append(history, string(claim.Claimed))
	}
	if want := []string{"alice.eth", "", "ALICE.eth", "alice.eth"}; !slices.Equal(history, want) {
		t.Errorf("the history is %q, want %q", history, want)
	}

	point(mallory, resolver2023)
	w.emit(resolver2023, nameChanged, index.ReverseNode(mallory), "alice.eth")
	holds(mallory, "")
	w.emit(resolver2023, addrChanged, node("alice.eth"), mallory)
	holds(alice, "")
	holds(mallory, "alice.eth")
	w.emit(registry, newResolver, node("alice.eth"), resolver2020)
	holds(mallory, "")

	point(bob, common.HexToAddress("0xa2c122be93b0074270ebee7f6b7292c7deb45047"))
	same(t, "a silent resolver's claim's being unknown", w.view().PrimaryName(bob).UnknownAt != nil, true)
}
