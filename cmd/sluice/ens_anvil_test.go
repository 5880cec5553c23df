//go:build unix

package main

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/google/go-cmp/cmp"

	"sluice/internal/localpg/pgtest"
)

const ensCoin = 9999 // any but Ethereum's

func TestENSAgreesWithItsContracts(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		// The registry of 2017 is in LLL. The published registrars work only on its twin in Solidity.
		t.Run(fmt.Sprint("fallback to LLL, seed ", seed), func(t *testing.T) {
			t.Parallel()
			followENS(t, deployENS(t, "ens-022/ENS.lll"), 2*seed)
		})
		t.Run(fmt.Sprint("migration, seed ", seed), func(t *testing.T) {
			t.Parallel()
			contracts := deployENS(t, "ens/ENSRegistry")
			contracts.openOldRegistrar()
			followENS(t, contracts, 2*seed+1)
		})
	}
}

func followENS(t *testing.T, contracts *ensContracts, seed uint64) {
	h := &ensHistory{contracts, rand.New(rand.NewPCG(seed, 0)), contracts.Accounts[1:5], map[string]int{}}
	p := newProject(t, pgtest.URL(t))
	p.configure("chains: {anvil: {id: 1, rpc: %s}}\nens: {start: 0}", strings.Replace(h.URL, "http", "ws", 1))
	run := p.run()
	agrees := func() {
		t.Helper()
		want := h.truth()
		for _, name := range want.Primary {
			if name != "" {
				h.succeeded["primary name"]++
			}
		}
		run.until(func() string { return p.reached("indexed", h.head()) })
		run.until(func() string { return cmp.Diff(want, h.served(run.url())) })
	}
	rounds := func(n int, actions []ensAction) {
		t.Helper()
		for range n {
			before := h.head()
			h.play(actions, 60)
			agrees()
			h.Call(nil, "anvil_reorg", 1+h.Int64N(min(8, h.head()-before)), []any{})
			agrees()
		}
	}
	rounds(2, ensBefore2020)
	h.launch()
	h.play([]ensAction{ensMigration}, 4) // before others take the names that were left behind
	rounds(6, ensSince2020)
	h.requireVariety()
}

// requireVariety keeps a history in which little happens from passing.
func (h *ensHistory) requireVariety() {
	wanted := []string{"primary name", "registration after a lapse"}
	for _, action := range slices.Concat(ensBefore2020, ensSince2020) {
		if action.name != ensMigration.name || h.hasOldRegistrar() {
			wanted = append(wanted, action.name)
		}
	}
	for _, name := range wanted {
		if h.succeeded[name] == 0 {
			h.t.Errorf("this history has no %s", name)
		}
	}
}

// ensState is everything that is compared. What is unset has its zero value.
type ensState struct {
	Names   map[string]ensFacts
	Primary map[common.Address]string
}

type ensFacts struct {
	RegistryOwner, RegistrarOwner, EffectiveOwner, Resolver common.Address
	Expiry                                                  uint64
	Available                                               bool
	Records                                                 map[string]string
}

func (h *ensHistory) state(facts func(prefix, label string) ensFacts, primary func(common.Address) string) ensState {
	s := ensState{map[string]ensFacts{}, map[common.Address]string{}}
	for _, label := range ensLabels {
		for _, prefix := range ensPrefixes {
			s.Names[prefix+label+".eth"] = facts(prefix, label)
		}
	}
	for _, user := range h.users {
		s.Primary[user] = primary(user)
	}
	return s
}

func (h *ensHistory) truth() ensState { return h.state(h.trueFacts, h.truePrimary) }

func (c *ensContracts) trueFacts(prefix, label string) ensFacts {
	name := prefix + label + ".eth"
	node := ensNode(name)
	f := ensFacts{RegistryOwner: c.address(c.registry, "owner", node), Resolver: c.address(c.registry, "resolver", node), Records: c.trueRecords(name)}
	f.EffectiveOwner = f.RegistryOwner
	if prefix == "" {
		id := ensLabelhash(label).Big()
		f.RegistrarOwner = c.holder(label)
		f.EffectiveOwner = f.RegistrarOwner
		f.Expiry = c.Read(c.registrar, "nameExpires", id)[0].(*big.Int).Uint64()
		f.Available = c.Read(c.registrar, "available", id)[0].(bool)
	}
	return f
}

func (c *ensContracts) trueRecords(name string) map[string]string {
	records, resolver, node := map[string]string{}, c.resolverOf(name), ensNode(name)
	if resolver.Address == (common.Address{}) {
		return records
	}
	note := func(key string, value []byte) {
		if len(value) > 0 {
			records[key] = hexutil.Encode(value)
		}
	}
	if addr := c.addrOf(name); addr != (common.Address{}) {
		note("coin 60", addr[:])
	}
	if resolver.Address == c.resolver2020.Address {
		note("coin "+strconv.Itoa(ensCoin), c.Read(resolver, overload(resolver, "addr(bytes32,uint256)"), node, big.NewInt(ensCoin))[0].([]byte))
		note("contenthash", c.Read(resolver, "contenthash", node)[0].([]byte))
	}
	for _, key := range ensTextKeys {
		if value := c.Read(resolver, "text", node, key)[0].(string); value != "" {
			records["text "+key] = value
		}
	}
	return records
}

func (c *ensContracts) truePrimary(user common.Address) string {
	resolver := c.resolverOf(ensReverseName(user))
	if resolver.Address == (common.Address{}) {
		return ""
	}
	claimed := c.Read(resolver, "name", ensNode(ensReverseName(user)))[0].(string)
	hostile := slices.ContainsFunc(ensHostileLabels, func(label string) bool { return strings.Contains(claimed, label) })
	if hostile || c.addrOf(claimed) != user {
		return ""
	}
	return claimed
}

func (h *ensHistory) served(api string) ensState {
	facts := func(prefix, label string) ensFacts {
		if slices.Contains(ensHostileLabels, label) {
			label = fmt.Sprintf("[%x]", ensLabelhash(label))
		}
		return servedFacts(h.t, api, url.PathEscape(prefix+label+".eth"))
	}
	return h.state(facts, func(user common.Address) string { return servedPrimary(h.t, api, user) })
}

func servedFacts(t *testing.T, api, name string) ensFacts {
	whois := get[struct {
		Available bool
		Domain    struct {
			RegistryOwner  string `json:"registry_owner_address"`
			RegistrarOwner string `json:"registrar_owner_address"`
			EffectiveOwner string `json:"effective_owner_address"`
			Resolver       string `json:"resolver_address"`
			Expiry         uint64 `json:"expiry_timestamp,string"`
		}
	}](t, api+"/api/whois/"+name)
	d, address := whois.Domain, common.HexToAddress
	return ensFacts{
		address(d.RegistryOwner), address(d.RegistrarOwner), address(d.EffectiveOwner), address(d.Resolver),
		d.Expiry, whois.Available, servedRecords(t, api, name),
	}
}

func servedRecords(t *testing.T, api, name string) map[string]string {
	served := get[struct {
		Records struct {
			Addresses    map[string]string `json:"raw_addresses"`
			Texts        map[string]string
			UnknownTexts []string `json:"unknown_texts"`
			Contenthash  *string  `json:"raw_contenthash"`
		}
	}](t, api+"/api/domain/"+name+"/records").Records
	records := map[string]string{}
	for coin, address := range served.Addresses {
		records["coin "+coin] = strings.ToLower(address)
	}
	for key, value := range served.Texts {
		records["text "+key] = value
	}
	for _, key := range served.UnknownTexts {
		records["unknown text "+key] = ""
	}
	if served.Contenthash != nil {
		records["contenthash"] = *served.Contenthash
	}
	return records
}

func servedPrimary(t *testing.T, api string, user common.Address) string {
	return get[struct{ Current struct{ Name string } }](t, api+"/api/address/"+user.Hex()+"/primary-name").Current.Name
}
