//go:build unix

package ens

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"sluice/ens/index"
	"sluice/internal/devchain"
)

const distantExpiry = 1 << 40

func encodeTopic(address common.Address) common.Hash { return common.Hash(word(address)) }

func newRegistryDeployedLog(registry common.Address) devchain.Log {
	data := pack("(uint256,address)", common.Big0, mainnet.RegistryImplementations[0])
	return logOf(mainnet.ProxyFactories[0], "ProxyDeployed(address,address,uint256,address)", data, encodeTopic(alice), encodeTopic(registry))
}

func newLabelRegisteredLog(registry common.Address, label string, owner common.Address, expiry uint64) devchain.Log {
	data := pack("(string,address,uint64)", label, owner, expiry)
	return logOf(registry, "LabelRegistered(uint256,bytes32,string,address,uint64,address)", data, hash(label), hash(label), encodeTopic(owner))
}

// newEntryUpdatedLog takes "Resolver" or "Subregistry" as field.
func newEntryUpdatedLog(registry common.Address, label, field string, value common.Address) devchain.Log {
	return logOf(registry, field+"Updated(uint256,address,address)", nil, hash(label), encodeTopic(value), encodeTopic(alice))
}

// newParentLogs registers label for alice, with a subregistry.
func newParentLogs(registry common.Address, label string, subregistry common.Address) []devchain.Log {
	return []devchain.Log{newLabelRegisteredLog(registry, label, alice, distantExpiry), newEntryUpdatedLog(registry, label, "Subregistry", subregistry)}
}

// newEmancipatedSubnameLogs wraps a subname of ENSv1 with PARENT_CANNOT_CONTROL.
func newEmancipatedSubnameLogs(name string, owner common.Address, expiry uint64) []devchain.Log {
	label, parent, _ := strings.Cut(name, ".")
	node, wrapper := index.PathOf(name).Node(), mainnet.Wrapper.Address
	wrapped := pack("(bytes,address,uint32,uint64)", []byte{0}, owner, uint32(index.ParentCannotControl), expiry)
	return []devchain.Log{
		reveal(label), newOwner(index.PathOf(parent).Node(), label, wrapper),
		logOf(wrapper, "TransferSingle(address,address,address,uint256,uint256)", pack("(uint256,uint256)", node.Big(), common.Big1), common.Hash{}, common.Hash{}, encodeTopic(owner)),
		logOf(wrapper, "NameWrapped(bytes32,bytes,address,uint32,uint64)", wrapped, node),
	}
}

func TestSearchByExpiryUsesTheV2ExpiryOfSubnames(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "v2_block: 0")
	eth, registry := mainnet.ETHRegistry.Address, common.Address{1}
	w.mine(slices.Concat(
		newEmancipatedSubnameLogs("x-abandoned.name.eth", bob, distantExpiry+1),
		newEmancipatedSubnameLogs("x-moved.name.eth", bob, distantExpiry+2),
		newParentLogs(eth, "name", registry),
		[]devchain.Log{
			newRegistryDeployedLog(registry),
			newLabelRegisteredLog(eth, "x-first", bob, distantExpiry+3),
			newLabelRegisteredLog(registry, "x-new", bob, distantExpiry+4),
			newLabelRegisteredLog(eth, "x-third", bob, distantExpiry+5),
			newLabelRegisteredLog(registry, "x-moved", bob, distantExpiry+6),
		})...)
	const path = "/api/search-domains?q=x-&sort_by=expiry_timestamp"
	expected := []string{"x-first.eth", "x-new.name.eth", "x-third.eth", "x-moved.name.eth", "x-abandoned.name.eth"}
	w.lists(path, expected...)
	for i, name := range expected {
		page := get[struct {
			Results []listed
			Total   int
		}](w.node, fmt.Sprint(path, "&page_size=1&page=", i+1), http.StatusOK)
		same(w.node, fmt.Sprint("page ", i+1, " and the total"), fmt.Sprint(namesOf(page.Results), page.Total), fmt.Sprint(name, len(expected)))
	}
}

func TestAnAddressListsAnEntryOfASharedRegistryOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "v2_block: 0")
	eth, registry := mainnet.ETHRegistry.Address, common.Address{1}
	w.mine(slices.Concat(
		[]devchain.Log{newOwner(index.PathOf("alias.eth").Node(), "pay", bob), newRegistryDeployedLog(registry)},
		newParentLogs(eth, "name", registry), newParentLogs(eth, "alias", registry),
		[]devchain.Log{newLabelRegisteredLog(registry, "pay", bob, distantExpiry)})...)
	w.lists("/api/address/"+bob.Hex()+"/domains?", "pay.name.eth")
}

func TestAnUntrustedRegistryCannotRemoveANameFromItsOwnersList(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "v2_block: 0")
	eth, registry, untrustedRegistry := mainnet.ETHRegistry.Address, common.Address{1}, common.Address{2}
	w.mine(slices.Concat( // The untrusted registry's getters revert.
		newParentLogs(eth, "stranger", untrustedRegistry), newParentLogs(untrustedRegistry, "false", registry),
		newParentLogs(eth, "name", registry),
		[]devchain.Log{newRegistryDeployedLog(registry), newLabelRegisteredLog(registry, "pay", bob, distantExpiry)})...)
	w.lists("/api/address/"+bob.Hex()+"/domains?", "pay.name.eth")
}

func TestSubnamesAreIncompleteIfTheSubregistryIsTheETHRegistry(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "v2_block: 0")
	w.mine(newParentLogs(mainnet.ETHRegistry.Address, "name", mainnet.ETHRegistry.Address)...)
	same(w.node, "found, for a subname", get[whoisAnswer](w.node, "/api/whois/name.name.eth", http.StatusOK).Found, true)
	same(w.node, "incomplete", get[struct{ Incomplete bool }](w.node, "/api/domain/name.eth/subnames", http.StatusOK).Incomplete, true)
}

// generateLogs returns one random operation of ENSv1 or ENSv2, on few enough names that operations collide.
func generateLogs(random *rand.Rand, registries []common.Address, now uint64) []devchain.Log {
	pickLabel := func() string { return string(rune('a' + random.IntN(3))) }
	label, owner := pickLabel(), []common.Address{alice, bob}[random.IntN(2)]
	parent := []string{pickLabel() + ".eth", pickLabel() + "." + pickLabel() + ".eth", pickLabel()}[random.IntN(3)]
	registry, subregistry := registries[random.IntN(len(registries))], registries[random.IntN(len(registries))]
	expiry := now + []uint64{12, 24, 36, 1000 + random.Uint64N(1000), 1000 + random.Uint64N(1000)}[random.IntN(5)]
	var logs []devchain.Log
	switch operation := random.IntN(6); {
	case operation >= 3:
		logs = append(logs, newLabelRegisteredLog(registry, label, owner, expiry), newEntryUpdatedLog(registry, label, "Resolver", resolver2020))
		if operation > 3 {
			logs = append(logs, newEntryUpdatedLog(registry, label, "Subregistry", subregistry))
		}
		return logs
	case operation == 0:
		return []devchain.Log{
			logOf(mainnet.Registrar.Address, "Transfer(address,address,uint256)", nil, common.Hash{}, encodeTopic(owner), hash(label)),
			logOf(mainnet.Registrar.Address, "NameRegistered(uint256,address,uint256)", pack("(uint256)", new(big.Int).SetUint64(expiry)), hash(label), encodeTopic(owner)),
		}
	case operation == 1:
		logs = newEmancipatedSubnameLogs(label+"."+parent, owner, expiry)
	default:
		logs = []devchain.Log{newOwner(index.PathOf(parent).Node(), label, owner)}
	}
	for path := index.PathOf(parent); len(path) > 0; path = path[:len(path)-1] { // The registry requires every ancestor.
		logs = append(logs, logOf(mainnet.Registry.Address, "NewOwner(bytes32,bytes32,address)", word(owner), path[:len(path)-1].Node(), path[len(path)-1]))
	}
	return logs
}

func TestViewWhoisAndListsAgreeOnRandomHistories(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w, random := newWorld(t, "v2_block: 0"), rand.New(rand.NewPCG(seed, 0))
			registries := []common.Address{{1}, {2}, {3}, mainnet.ETHRegistry.Address, mainnet.RootRegistry.Address}
			w.mine(newRegistryDeployedLog(registries[0]), newRegistryDeployedLog(registries[1]), newRegistryDeployedLog(registries[2]))
			for range 6 {
				now := get[whoisAnswer](w.node, "/api/whois/vitalik.eth", http.StatusOK).AsOf.Timestamp
				var logs []devchain.Log
				for range 12 {
					logs = append(logs, generateLogs(random, registries, uint64(now))...)
				}
				w.mine(logs...)
				rows := w.assertNamesViewMatchesAPI()

				const search = "/api/search-domains?sort_by=expiry_timestamp"
				all := w.list(search)
				w.isByExpiry(all)
				same(w.node, "the number of search results", len(all), len(rows))
				pageSize := 1 + random.IntN(len(all))
				firstPage := get[struct{ Results []listed }](w.node, fmt.Sprint(search, "&page_size=", pageSize), http.StatusOK).Results
				same(w.node, "the first page", namesOf(firstPage), namesOf(all[:pageSize]))

				held := w.list("/api/address/" + bob.Hex() + "/domains?include_expired=true&sort_by=expiry_timestamp")
				w.isByExpiry(held)
				for _, name := range held {
					same(w.node, "the owner of the listed "+name.Name, name.Ownership.Owner, address(bob))
				}
				for node, row := range rows { // An entry of ENSv2 may be listed under another name.
					isListed := slices.ContainsFunc(held, func(l listed) bool {
						return l.Namehash == node || row.Version == "v2" && l.Expiry == row.Expiry && strings.HasPrefix(row.Name, l.Label+".")
					})
					same(w.node, "the listing of "+row.Name, isListed || row.Owner != bob, true)
				}
			}
		})
	}
}
