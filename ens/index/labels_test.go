package index_test

import (
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"

	"sluice"
	"sluice/ens/index"
)

func bracketed(label string) string { return "[" + hash(label).Hex()[2:] + "]" }

func TestHostileLabelsAreStoredAndPoseAsNothing(t *testing.T) {
	for name, label := range map[string]string{
		"a NUL": "vitalik\x00", "invalid UTF-8": "vitalik\xff", "a dot": "kazino.eth", "another's hash": bracketed("vitalik"),
		"capitals": "VITALIK", "zero width": "vita\u200blik", "empty": "", "long": strings.Repeat("A", 9600),
	} {
		t.Run(name, func(t *testing.T) {
			w := v1(t)
			w.mint(label, mallory, year)
			own := index.Subnode(index.ETH, hash(label))
			w.emit(registry, newOwner, own, hash("eth"), mallory)
			w.reveal(label)

			stored, known := w.Label(hash(label))
			same(t, "the stored label", known && string(stored.Bytes) == label, true)
			row, _ := w.Domain(own)
			child, _ := w.Domain(index.Subnode(own, hash("eth")))
			same(t, "the stored text", [3]*string{row.Label, row.Name, child.Name}, [3]*string{})
			path, _ := w.view().PathTo(child.Node)
			same(t, "the child's name", w.view().Spell(path), "eth."+bracketed(label)+".eth")
			same(t, "the owner", w.name(bracketed(label)+".eth").Owner, mallory)
			same(t, "a look-alike's being found", w.name("vitalik.eth").Found || w.name("kazino.eth.eth").Found, false)
		})
	}
}

func TestLongNamesAreSpelledButNotIndexed(t *testing.T) {
	w, long := v1(t), strings.Repeat("a", 9600)
	w.mint(long, alice, year)
	w.reveal(long)
	same(t, "the stored name", w.name(long+".eth").Name, nil)
	same(t, "the spelled name", w.view().Spell(index.PathOf(long+".eth")), long+".eth")

	huge := strings.Repeat("a", index.MaxText+1)
	w.reveal(huge)
	same(t, "a label past the limit", w.view().Spell(index.PathOf(huge)), bracketed(huge))

	w.mint("a", alice, year)
	name, parent := "a.eth", node("a.eth")
	for range 1000 {
		w.emit(registry, newOwner, parent, hash("a"), alice)
		parent = index.Subnode(parent, hash("a"))
	}
	w.reveal("a")
	for range 1000 {
		name = "a." + name
		if len(name) == index.MaxName-1 || len(name) == index.MaxName+1 {
			same(t, "the name's being stored", orZero(w.name(name).Name) == name, len(name) <= index.MaxName)
		}
	}
}

func TestTextIsFilledInWhateverComesFirst(t *testing.T) {
	names := []string{"a.eth", "b.eth", "b.a.eth", "c.a.eth", "c.b.eth", "a.c.a.eth", "d.a.c.a.eth", "d", "c.d"}
	for seed := range uint64(30) {
		w := v1(t)
		var steps []func()
		for _, name := range names {
			steps = append(steps, func() { w.create(name, alice) })
		}
		for _, label := range []string{"a", "b", "c", "d"} {
			steps = append(steps, func() { w.reveal(label) })
		}
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(steps)) {
			steps[i]()
		}
		for _, name := range names {
			same(t, "the name", orZero(w.name(name).Name), name)
		}
	}
}

func TestReverseLabelIsHealedByAnyAddressSeen(t *testing.T) {
	w, name := v1(t), hex.EncodeToString(alice[:])+".addr.reverse"
	w.create(name, bob)
	same(t, "the name before", w.name(name).Name, nil)
	w.emit(resolver2020, addrChanged, node("name.eth"), alice)
	same(t, "the name after", orZero(w.name(name).Name), name)
}

func FuzzWrappedNameAppliesWhateverItsText(f *testing.F) {
	for _, name := range [][]byte{wire("sub", "com"), wire("kazino.eth", "eth"), wire("", "com"), {200, 'a'}, {}} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name []byte) {
		w := v1(t)
		w.create("com", alice)
		w.create("sub.com", wrapper)
		w.emit(wrapper, wrapped, node("sub.com"), name, alice, 65536, year)
		n := w.name("sub.com")
		same(t, "the expiry", n.Expiry, year)
		if n.Name != nil {
			same(t, "the name", *n.Name, "sub.com")
		}
	})
}

func FuzzNoLogOfAStrangerStopsTheHandler(f *testing.F) {
	signatures := []string{
		"NameChanged(bytes32,string)", "AddressChanged(bytes32,uint256,bytes)", "ContentChanged(bytes32,bytes32)", "TextChanged(bytes32,string,string)",
		"VersionChanged(bytes32,uint64)", "Linked(uint256,bytes32,bytes)", "LabelReserved(uint256,bytes32,string,uint64,address)",
		"SubregistryUpdated(uint256,address,address)", "TransferBatch(address,address,address,uint256[],uint256[])",
	}
	f.Add([]byte{})
	f.Add(words(number(64), number(-1), number(1)))
	f.Add(words(number(32), number(3), sluice.Hash{'.', 0xff, 0}))
	f.Fuzz(func(t *testing.T, data []byte) {
		w := v1(t)
		w.mint("name", alice, year)
		before, _ := w.Domain(node("name.eth"))
		for _, signature := range signatures {
			topics := []sluice.Hash{hash(signature), before.Node, before.Node, {}}
			for count := range topics {
				if err := w.EmitLog(mallory, topics[:count+1], data); err != nil {
					t.Fatal(err)
				}
			}
		}
		after, _ := w.Domain(before.Node)
		after.Label, after.Name = nil, nil // Anyone may reveal a label.
		same(t, "the name", after, before)
	})
}
