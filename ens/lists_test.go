//go:build unix

package ens

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"sluice"
	"sluice/ens/index"
	"sluice/internal/devchain"
)

var bob = common.HexToAddress("0x70997970c51812dc3a010c7d01b50e0d17dc79c8")

func newOwner(parent sluice.Hash, label string, owner common.Address) devchain.Log {
	return logOf(mainnet.Registry.Address, "NewOwner(bytes32,bytes32,address)", word(owner), parent, hash(label))
}

// reveal has a log give a label.
func reveal(label string) devchain.Log {
	return logOf(mainnet.SubdomainRegistrar.Address, "DomainTransferred(bytes32,string)", encode(label), hash(label))
}

func bracketed(label string) string { return fmt.Sprintf("[%x]", hash(label)) }

func (w *world) lists(path string, want ...string) {
	w.Helper()
	same(w.node, path, namesOf(w.list(path)), strings.Join(want, " "))
}

func TestListsFollowBlocksReorgsAndRebuilds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bobs := "/api/address/" + bob.Hex() + "/domains?"
	w.lists(bobs)
	w.mine(newOwner(aliceNode, "pay", bob), newOwner(aliceNode, "blog", bob), reveal("pay"))
	w.lists(bobs, "pay."+bracketed("vitalik")+".eth", bracketed("blog")+"."+bracketed("vitalik")+".eth")

	w.mine(reveal("vitalik"), reveal("blog"), newOwner(aliceNode, "pay", alice), newOwner(aliceNode, "new", bob), reveal("new"))
	w.lists(bobs, "blog.vitalik.eth", "new.vitalik.eth")
	w.lists("/api/domain/vitalik.eth/subnames?", "blog.vitalik.eth", "new.vitalik.eth", "pay.vitalik.eth")
	w.lists("/api/search-domains?q=TALI", "vitalik.eth")
	w.lists("/api/search-domains?q=y.vit", "pay.vitalik.eth")

	w.replace(1, reveal("vitalik"), reveal("blog"))
	w.lists(bobs, "blog.vitalik.eth", "pay.vitalik.eth")
	w.lists("/api/search-domains?q=tali&search_full_name=true", "blog.vitalik.eth", "pay.vitalik.eth", "vitalik.eth")

	w.configure("{start: 0, registry: " + bob.Hex() + "}")
	w.catchUp()
	w.lists(bobs)
}

func TestHostileLabelsAndRecordsPoseAsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hostile := []string{"pay\x00", "pay\xff", "pay.vitalik", "PAY", "pa\u200by", bracketed("pay"), "'<script>%_", strings.Repeat("pay", 3200) + "!", ""}
	logs := []devchain.Log{reveal("vitalik"), reveal("pay"), newOwner(aliceNode, "pay", alice)}
	for _, label := range hostile {
		logs = append(logs, reveal(label), newOwner(aliceNode, label, bob))
	}
	w.mine(logs...)
	w.lists("/api/search-domains?q=pay", "pay.vitalik.eth")
	got := w.list("/api/address/" + bob.Hex() + "/domains?")
	same(w.node, "the number of hostile names", len(got), len(hostile))
	for _, label := range hostile {
		name := bracketed(label) + ".vitalik.eth"
		same(w.node, "the listing of "+name, strings.Contains(namesOf(got), name), true)
		bulk := post[bulkResults](w.node, "/api/whois/bulk", bulkNames{Namehashes: []string{index.Subnode(aliceNode, hash(label)).Hex()}}, http.StatusOK)
		same(w.node, "the name of its node", bulk.Results[0].Domain.FullName, name)
		events := get[eventsAnswer](w.node, "/api/domain/"+bracketed(label)+".eth/events", http.StatusOK).Results
		if label == "pay\xff" {
			same(w.node, "its logged text", fmt.Sprint(events[0].Args), fmt.Sprintf("map[label:%s name_hex:0x706179ff]", hash(label)))
		} else {
			same(w.node, "its logged text", events[0].Args["name"], label)
		}
	}

	long := strings.Repeat("a", 9000)
	w.mine(reveal(long), newOwner(aliceNode, long, alice), newOwner(index.Subnode(aliceNode, hash(long)), long, resolver2020))
	w.lists("/api/address/"+resolver2020.Hex()+"/domains?", bracketed(long)+"."+long+".vitalik.eth")

	bytesOf := func(text string) []byte { return encode(string(common.FromHex(text))) }
	coin := func(coin byte, value string) devchain.Log {
		data := append(append(common.Hash{31: coin}.Bytes(), common.Hash{31: 64}.Bytes()...), bytesOf(value)[32:]...)
		return logOf(resolver2020, "AddressChanged(bytes32,uint256,bytes)", data, aliceNode)
	}
	w.mine(coin(0, "76a91462e907b15cbf27d5425399ebf6f0fb50ebb88f1888ac"), coin(2, "3c7363726970743e"),
		logOf(resolver2020, "ContenthashChanged(bytes32,bytes)", bytesOf("e3010170122029f2d17be6139079dc48696d1f582a8530eb9805b561eda517e22a892c7e3f1f"), aliceNode))
	records := get[recordsAnswer](w.node, "/api/domain/vitalik.eth/records", http.StatusOK).Records
	same(w.node, "the records as text", fmt.Sprint(records.Shown, records.ShownHash), "map[0:1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa 2:0x3c7363726970743e "+
		"60:0xd8dA6BF26964aF9D7eEd9e03E53415D37aA96045]ipfs://bafybeibj6lixxzqtsb45ysdjnupvqkufgdvzqbnvmhw2kf7cfkesy7r7d4")

	claim := func(name string) devchain.Log {
		return logOf(silentResolver, "NameChanged(bytes32,string)", encode(name), aliceReverse)
	}
	w.mine(claim("vitalik.eth"), claim("vitalik\x00.eth"))
	path := "/api/address/" + alice.Hex() + "/primary-name?history=true&limit=2"
	first := get[primaryAnswer](w.node, path, http.StatusOK)
	same(w.node, "the newest claims", fmt.Sprint(first.History), "[{ 0x766974616c696b002e657468} {vitalik.eth 0x766974616c696b2e657468}]")
	rest := get[primaryAnswer](w.node, path+"&cursor="+first.NextCursor, http.StatusOK)
	same(w.node, "the claim that left no log", fmt.Sprint(rest.History, rest.NextCursor), "[{ }]")
}

func TestQuestionsThatAreRefused(t *testing.T) {
	t.Parallel()
	n := newWorld(t).node
	for path, why := range map[string]string{
		"search-domains?q=" + url.QueryEscape("a b"):             "disallowed character",
		"search-domains?q=" + bracketed("a"):                     "ask /api/whois",
		"search-domains?status=free":                             "registered",
		"search-domains?page=801&page_size=250":                  "first 200000 names",
		"expiring-domains?from=9&to=8":                           "to is before from",
		"domain/a..eth/subnames":                                 "empty label",
		"domain/vitalik.eth/events?cursor=1.2.3":                 "not a cursor",
		"domain/vitalik.eth/records?coins=btc":                   "not a coin type",
		"address/" + alice.Hex() + "/domains?address_type=owner": "effective_owner",
	} {
		if got := get[struct{ Detail string }](n, "/api/"+path, http.StatusBadRequest); !strings.Contains(got.Detail, why) {
			t.Errorf("%s is refused with %q; want %q", path, got.Detail, why)
		}
	}
	post[struct{}](n, "/api/whois/bulk", bulkNames{}, http.StatusBadRequest)
	post[struct{}](n, "/api/whois/bulk", bulkNames{make([]string, 500), []string{aliceNode.Hex()}}, http.StatusBadRequest)
	got := post[bulkResults](n, "/api/whois/bulk", bulkNames{[]string{"a_b.eth", "Vitalik.eth", "free.eth"}, []string{"0x12", hash("none").Hex()}}, http.StatusOK)
	same(n, "the bulk answer", fmt.Sprint(got.InvalidNames, got.Summary), "[a_b.eth 0x12] map[expired:0 expiring_30d:0 found:1 not_found:2 total:3 wrapped:0]")
}
