//go:build unix

package ens

import (
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"sluice/ens/index"
	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
)

var resolver2025 = common.HexToAddress("0xf29100983e058b709f3d539b0c765937b804ac15")

func newResolverLog(node common.Hash, resolver common.Address) devchain.Log {
	return logOf(mainnet.Registry.Address, "NewResolver(bytes32,address)", word(resolver), node)
}

// The expected values are ENSIP-19's: only an empty record falls back to the default.
func TestRequestedCoinsFallBackToTheDefaultEVMAddress(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	addressChanged := func(coinType int64, value []byte) devchain.Log {
		return logOf(resolver2025, "AddressChanged(bytes32,uint256,bytes)", pack("(uint256,bytes)", big.NewInt(coinType), value), aliceNode)
	}
	zeroAddrChanged := logOf(resolver2025, "AddrChanged(bytes32,address)", word(nobody), aliceNode)
	const defaultCoin, optimism, base, bitcoin = 2147483648, 2147483658, 2147492101, 0
	path := fmt.Sprintf("vitalik.eth/records?coins=%d,%d,%d", optimism, base, bitcoin)

	w.mine(newResolverLog(aliceNode, resolver2025), addressChanged(defaultCoin, alice[:]), addressChanged(base, bob[:]))
	w.resolves(path, fmt.Sprintf("indexed map[2147483648:%s 2147483658:%[1]s 2147492101:%s 60:%[1]s] map[]", alice, bob))

	w.mine(addressChanged(optimism, nobody[:]), addressChanged(60, nobody[:]), zeroAddrChanged)
	w.resolves(path, fmt.Sprintf("indexed map[2147483648:%s 2147492101:%s] map[]", alice, bob))

	w.mine(addressChanged(60, nil), zeroAddrChanged)
	w.resolves(path, fmt.Sprintf("indexed map[2147483648:%s 2147492101:%s 60:%[1]s] map[]", alice, bob))
}

func TestRequestedTextsAreReturnedFromATruncatedResponse(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	textChanged := func(key, value string) devchain.Log {
		return logOf(resolver2020, "TextChanged(bytes32,string,string,string)", pack("(string,string)", key, value), aliceNode, hash(key))
	}
	first, second := "a", "b" // Records are truncated in the order of their keys' hashes.
	if hash(first).Cmp(hash(second)) > 0 {
		first, second = second, first
	}
	w.mine(textChanged(first, strings.Repeat("a", maxRecordsBytes)), textChanged(second, "value"))
	w.resolves("vitalik.eth/records?texts="+second, fmt.Sprintf("indexed map[60:%s] map[%s:value]", alice, second))
}

func TestAClaimThatChangesWithoutALogIsNeverStale(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.answers.Store("name", "vitalik.eth")
	w.mine()
	w.answers.Store("name", "other.eth") // The stored reading is now outdated.
	actual := get[primaryAnswer](w.node, "/api/address/"+alice.Hex()+"/primary-name", http.StatusOK)
	same(w.node, "the status, claim and source", fmt.Sprint(actual.Status, " ", actual.Claimed, " ", actual.Source), fmt.Sprintf("unverified %#x live", "other.eth"))
}

func TestRoutesAreUnavailableWhileTheNodeIsBelowTheFirstBlock(t *testing.T) {
	t.Parallel()
	chain := devchaintest.Start(t, devchain.Config{Workload: devchain.Scripted})
	_, err := chain.Append(nil)
	check(t, err)
	n := startNode(t, chain.URL, "{}")
	for _, path := range []string{
		"whois/vitalik.eth", "domain/vitalik.eth/records", "domain/vitalik.eth/events", "search-domains?q=vitalik",
		"address/" + alice.Hex() + "/primary-name", "address/" + alice.Hex() + "/domain-count",
	} {
		if actual := get[struct{ Detail string }](n, "/api/"+path, http.StatusServiceUnavailable); !strings.Contains(actual.Detail, "ens.start") {
			t.Errorf("%s: %q does not name the setting ens.start", path, actual.Detail)
		}
	}
	post[struct{}](n, "/api/whois/bulk", bulkNames{Names: []string{"vitalik.eth"}}, http.StatusServiceUnavailable)
}

func TestAnUnindexedResolverIsAnErrorWithoutAUniversalResolver(t *testing.T) {
	t.Parallel()
	w, _, _ := liveWorld(t, "universal_resolver: '"+nobody.Hex()+"'")
	w.fails("domain/vitalik.eth/records", "ens.universal_resolver")
}

func TestEventsOfAV2NameIncludeChangesToItsLinkedRecords(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "v2_block: 0")
	resolver, strangersResolver, subregistry := common.Address{1}, common.Address{2}, common.Address{3}
	number := func(n int64) common.Hash { return common.BigToHash(big.NewInt(n)) }
	linked := func(resolver common.Address, record int64, name string) devchain.Log {
		return logOf(resolver, "Linked(uint256,bytes32,bytes)", pack("(bytes)", []byte{0}), number(record), index.PathOf(name).Node())
	}
	addressUpdated := func(resolver common.Address, record, coinType int64) devchain.Log {
		return logOf(resolver, "AddressUpdated(uint256,uint256,bytes)", pack("(uint256,bytes)", big.NewInt(coinType), alice[:]), number(record))
	}
	registered := func(registry common.Address, label string) devchain.Log {
		return newLabelRegisteredLog(registry, label, alice, distantExpiry)
	}
	updated := func(field, label string, value common.Address) devchain.Log {
		return newEntryUpdatedLog(mainnet.ETHRegistry.Address, label, field, value)
	}
	assertEvents := func(name, expected string) {
		t.Helper()
		var actual []string
		for cursor, first := "", true; first || cursor != ""; first = false {
			page := get[eventsAnswer](w.node, "/api/domain/"+name+"/events?limit=2&cursor="+cursor, http.StatusOK)
			for _, e := range page.Results {
				actual = append(actual, e.Event+e.Args["coinType"]+e.Args["key"])
			}
			cursor = page.NextCursor
		}
		slices.Reverse(actual)
		same(w.node, "the events of "+name, strings.Join(actual, " "), expected)
	}

	w.mine(linked(resolver, 1, "name.eth"), addressUpdated(resolver, 1, 1),
		registered(mainnet.ETHRegistry.Address, "name"), updated("Resolver", "name", resolver),
		addressUpdated(resolver, 1, 2), logOf(resolver, "TextUpdated(uint256,string,string,string)", pack("(string,string)", "url", "x"), number(1), hash("url")),
		linked(strangersResolver, 1, "name.eth"), addressUpdated(strangersResolver, 1, 3), addressUpdated(resolver, 2, 4))
	const history = "Linked AddressUpdated1 LabelRegistered ResolverUpdated AddressUpdated2 TextUpdatedurl"
	assertEvents("name.eth", history)

	w.mine(linked(resolver, 3, "name.eth"), addressUpdated(resolver, 1, 5), addressUpdated(resolver, 3, 6), updated("Resolver", "name", nobody))
	assertEvents("name.eth", history+" Linked AddressUpdated6 ResolverUpdated")

	// A registry's entries have their events under every name that reaches it.
	w.mine(registered(subregistry, "sub"), updated("Subregistry", "name", subregistry),
		registered(mainnet.ETHRegistry.Address, "alias"), updated("Subregistry", "alias", subregistry))
	assertEvents("sub.alias.eth", "LabelRegistered")
}

func TestClaimHistoryIncludesNamesSetOnALinkingResolver(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	resolver, record := common.Address{1}, common.Hash{31: 1}
	nameUpdated := func(name string) devchain.Log {
		return logOf(resolver, "NameUpdated(uint256,string)", encode(name), record)
	}
	w.mine(newResolverLog(aliceReverse, resolver), logOf(resolver, "Linked(uint256,bytes32,bytes)", pack("(bytes)", []byte{0}), record, aliceReverse),
		nameUpdated("first.eth"), nameUpdated("second.eth"))
	var actual []string
	for _, claim := range get[primaryAnswer](w.node, "/api/address/"+alice.Hex()+"/primary-name?live=false&history=true", http.StatusOK).History {
		actual = append(actual, claim.Name)
	}
	same(w.node, "the claims, of which the oldest two were not logged,", strings.Join(actual, ","), "second.eth,first.eth,,")

	// The low 16 bits of this name's length are those of its prefix.
	w.mine(nameUpdated("prefix.eth" + strings.Repeat("!", 1<<16)))
	newest := get[primaryAnswer](w.node, "/api/address/"+alice.Hex()+"/primary-name?live=false&history=true", http.StatusOK).History[0]
	same(w.node, "the name and bytes of a claim over 16 KiB", newest.Name+newest.Claimed, "0x")
}

// ENSv2's registrar rejects a reserved label, whatever ENSv1 has for it.
func TestANameIsNotAvailableWhileV2ReservesIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "v2_block: 0")
	getWhois := func() whoisAnswer { return get[whoisAnswer](w.node, "/api/whois/reserved.eth", http.StatusOK) }
	data := pack("(string,uint64)", "reserved", uint64(getWhois().AsOf.Timestamp+24)) // two blocks later
	w.mine(logOf(mainnet.ETHRegistry.Address, "LabelReserved(uint256,bytes32,string,uint64,address)", data, hash("reserved"), hash("reserved"), encodeTopic(alice)))
	same(w.node, "available during the reservation", getWhois().Available, false)
	w.mine()
	same(w.node, "available after the reservation", getWhois().Available, true)
}
