//go:build unix

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/anviltest"
	"sluice/internal/localpg/pgtest"
)

const ensV2Config = "chains: {anvil: {id: 1, rpc: %s}}\nens: {start: 0, v2_block: 0}"

// ensV2Chain has stand-ins for ENSv2's contracts at their mainnet addresses.
type ensV2Chain struct {
	*anviltest.Anvil
	contracts                                          map[string]anviltest.Contract
	registryV1, root, eth, factory, universal          anviltest.Deployed
	resolver, registry, customResolver, customRegistry anviltest.Deployed // implementations
}

func deployENSV2(t *testing.T) *ensV2Chain {
	c := &ensV2Chain{
		Anvil:     anviltest.Start(t, "--chain-id", "1"),
		contracts: anviltest.Compile(t, map[string]string{"v2.sol": string(must(os.ReadFile("testdata/ens/v2.sol")))}),
	}
	address := common.HexToAddress
	v1Resolver := address("0x394d8eb4a4fdf599384deab25f31d111d755c398")
	c.registryV1 = c.DeployAt(address("0x00000000000c2e074ec69a0dfb2997ba6c7d2e1e"), anviltest.ENS(t, "ens/ENSRegistry"))
	c.root = c.DeployAt(address("0x2553c09be6447beffdb86fa622ad41fb8f77a91e"), c.contracts["Registry"])
	c.eth = c.DeployAt(address("0xf60aba43e1f7f3dab1186ff03b561401c9df85e2"), c.contracts["Registry"])
	c.factory = c.DeployAt(address("0x6b9bcaad92b05ed24d3e01950048b73e8633053f"), c.contracts["Factory"])
	c.resolver = c.DeployAt(address("0x565b0f456a04ac9b48758190e90030623cff57c5"), c.contracts["Resolver"])
	c.registry = c.DeployAt(address("0x3269b830b61b3186dc6d2f57cab118e2fbc3e2df"), c.contracts["Registry"])
	c.universal = c.DeployAt(address("0xeeeeeeee14d718c2b47d9923deab1335e144eeee"), c.contracts["UniversalResolver"], c.root.Address, c.registryV1.Address, v1Resolver)
	c.customResolver = c.Deploy(c.contracts["CustomResolver"])
	c.customRegistry = c.Deploy(c.contracts["CustomRegistry"], c.customResolver.Address)
	c.send(c.root, "register", "eth", c.Accounts[0], c.eth.Address, common.Address{})
	c.send(c.root, "register", "reverse", c.Accounts[0], common.Address{}, v1Resolver)
	c.send(c.registryV1, "setSubnodeOwner", common.Hash{}, ensLabelhash("reverse"), c.Accounts[0])
	c.send(c.registryV1, "setSubnodeOwner", ensNode("reverse"), ensLabelhash("addr"), c.Accounts[0])
	return c
}

func (c *ensV2Chain) send(to anviltest.Deployed, method string, args ...any) {
	c.Send(c.Accounts[0], to, method, args...)
}

func (c *ensV2Chain) deployProxy(factory, implementation anviltest.Deployed, initializers ...[]byte) anviltest.Deployed {
	receipt := c.Send(c.Accounts[0], factory, "deployProxy", implementation.Address, initializers)
	return anviltest.Deployed{Contract: implementation.Contract, Address: receipt.Logs[0].Address}
}

func (c *ensV2Chain) upgradeProxy(proxy, implementation anviltest.Deployed) anviltest.Deployed {
	c.send(anviltest.Deployed{Contract: c.contracts["Proxy"], Address: proxy.Address}, "upgradeTo", implementation.Address)
	return anviltest.Deployed{Contract: implementation.Contract, Address: proxy.Address}
}

func (c *ensV2Chain) setReverseResolver(account, resolver common.Address) {
	c.send(c.registryV1, "setSubnodeRecord", ensNode("addr.reverse"), ensLabelhash(common.Bytes2Hex(account[:])), c.Accounts[0], resolver, uint64(0))
}

// resolve calls the Universal Resolver for a record that takes only the node.
func (c *ensV2Chain) resolve(name, signature string) []byte {
	call := slices.Concat(ensLabelhash(signature).Bytes()[:4], ensNode(name).Bytes())
	return c.Read(c.universal, "resolve", encodeDNSName(name), call)[0].([]byte)
}

func (c *ensV2Chain) findOwner(name string) common.Address {
	return c.Read(c.universal, "findOwner", encodeDNSName(name))[0].(common.Address)
}

func (c *ensV2Chain) findPrimaryName(account common.Address) string {
	result := c.resolve(ensReverseName(account), "name(bytes32)")
	name := string(result[64:][:result[63]])
	if common.BytesToAddress(c.resolve(name, "addr(bytes32)")) != account {
		return ""
	}
	return name
}

func encodeDNSName(name string) (encoded []byte) {
	for label := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '.' }) {
		encoded = append(append(encoded, byte(len(label))), label...)
	}
	return append(encoded, 0)
}

// An ensV2Case is a name, and where its records and its owner are expected to be read.
type ensV2Case struct{ description, name, recordsSource, ownerSource string }

// registerNames logs owner as the owner and the address of every name.
func (c *ensV2Chain) registerNames(owner common.Address) []ensV2Case {
	var none common.Address
	withResolver := func(label string, resolver anviltest.Deployed) anviltest.Deployed {
		c.send(resolver, "setAddress", encodeDNSName(label+".eth"), owner)
		c.send(c.eth, "register", label, owner, none, resolver.Address)
		return resolver
	}
	newResolver := func(initializers ...[]byte) anviltest.Deployed {
		return c.deployProxy(c.factory, c.resolver, initializers...)
	}
	withResolver("genuine", newResolver())
	withResolver("custom", c.customResolver)
	withResolver("other-factory", c.deployProxy(c.Deploy(c.contracts["Factory"]), c.resolver))
	c.upgradeProxy(withResolver("upgraded", newResolver()), c.customResolver)
	restored := c.upgradeProxy(withResolver("restored", newResolver()), c.customResolver)
	c.send(restored, "overwriteAddress", common.Big1)
	c.upgradeProxy(restored, c.resolver)
	withResolver("upgraded-early", newResolver(must(c.contracts["Proxy"].ABI.Pack("upgradeTo", c.customResolver.Address))))

	wildcard := newResolver()
	c.send(wildcard, "setAddress", encodeDNSName(""), owner)
	withSubname := func(parent anviltest.Deployed, label string, registry anviltest.Deployed) anviltest.Deployed {
		c.send(parent, "register", label, owner, registry.Address, wildcard.Address)
		c.send(registry, "register", "sub", owner, none, none)
		return registry
	}
	withSubname(c.eth, "registry", c.deployProxy(c.factory, c.registry))
	withSubname(c.root, "tld", c.deployProxy(c.factory, c.registry))
	withSubname(c.eth, "custom-registry", c.customRegistry)
	c.upgradeProxy(withSubname(c.eth, "upgraded-registry", c.deployProxy(c.factory, c.registry)), c.customRegistry)
	unverified := withSubname(c.eth, "unverified-registry", c.Deploy(c.contracts["Registry"]))
	withSubname(unverified, "nested", c.deployProxy(c.factory, c.registry))
	c.send(c.eth, "register", "silent", owner, c.Deploy(c.contracts["CustomRegistry"], c.customResolver.Address).Address, wildcard.Address)
	c.send(c.root, "register", "dns", owner, none, c.customResolver.Address)
	c.send(c.eth, "register", "fixed", owner, none, c.customResolver.Address)

	return []ensV2Case{
		{"a resolver from the factory", "genuine.eth", "indexed", "indexed"},
		{"a resolver that logs other records than it has", "custom.eth", "live", "indexed"},
		{"a resolver from another factory", "other-factory.eth", "live", "indexed"},
		{"an upgraded resolver", "upgraded.eth", "live", "indexed"},
		{"a resolver that was upgraded and restored", "restored.eth", "live", "indexed"},
		{"a resolver that was upgraded by its initializer", "upgraded-early.eth", "live", "indexed"},
		{"a registry from the factory", "sub.registry.eth", "indexed", "indexed"},
		{"a registry that logs other entries than it has", "sub.custom-registry.eth", "live", "live"},
		{"an upgraded registry", "sub.upgraded-registry.eth", "live", "live"},
		{"a registry with unknown code and true logs", "sub.unverified-registry.eth", "live", "live"},
		{"a known registry below an unknown one", "sub.nested.unverified-registry.eth", "live", "live"},
		{"a registry that logs nothing", "sub.silent.eth", "live", "live"},
		{"a top-level name of the root registry", "tld", "indexed", "indexed"},
		{"a subname of a top-level name of the root registry", "sub.tld", "indexed", "indexed"},
		{"a top-level name with a custom resolver", "any.dns", "live", "live"},
	}
}

type ensWhoisResponse struct {
	Domain struct {
		Owner string `json:"effective_owner_address"`
	}
	Source string
}

func TestENSIsReadLiveUnlessTheContractsCodeIsKnown(t *testing.T) {
	t.Parallel()
	c := deployENSV2(t)
	owner := c.Accounts[1]
	cases := c.registerNames(owner)
	p := newProject(t, pgtest.URL(t))
	p.configure(ensV2Config, c.URL)
	p.once().exits(0)
	api := p.sluice("serve", "--listen", "127.0.0.1:0").url() + "/api/"

	type listResponse struct {
		Results []struct {
			Name      string
			Ownership struct{ Owner string }
		}
	}
	for _, tc := range cases {
		t.Run(tc.description, func(t *testing.T) {
			records := get[struct {
				Records struct{ Addresses map[string]string }
				Source  string
			}](t, api+"domain/"+tc.name+"/records")
			expectedAddress := common.BytesToAddress(c.resolve(tc.name, "addr(bytes32)")).Hex()
			if actual := records.Records.Addresses["60"]; actual != expectedAddress || records.Source != tc.recordsSource {
				t.Errorf("records: address %s, source %s; expected %s, %s", actual, records.Source, expectedAddress, tc.recordsSource)
			}

			expectedOwner := c.findOwner(tc.name)
			assertOwner := func(route, actual string) {
				if common.HexToAddress(actual) != expectedOwner {
					t.Errorf("%s: owner %q; expected %s", route, actual, expectedOwner)
				}
			}
			whois := get[ensWhoisResponse](t, api+"whois/"+tc.name)
			if assertOwner("whois", whois.Domain.Owner); whois.Source != tc.ownerSource {
				t.Errorf("whois: source %s; expected %s", whois.Source, tc.ownerSource)
			}
			response, err := http.Post(api+"whois/bulk", "application/json", strings.NewReader(fmt.Sprintf(`{"names": [%q]}`, tc.name)))
			check(t, err)
			defer response.Body.Close()
			var bulk struct{ Results [1]ensWhoisResponse }
			check(t, json.NewDecoder(response.Body).Decode(&bulk))
			assertOwner("bulk", bulk.Results[0].Domain.Owner)

			_, parent, _ := strings.Cut(tc.name, ".")
			for _, route := range []string{"search-domains?q=" + tc.name, "domain/" + cmp.Or(parent, "eth") + "/subnames"} {
				for _, result := range get[listResponse](t, api+route).Results {
					if result.Name == tc.name {
						assertOwner(route, result.Ownership.Owner)
					}
				}
			}
			const viewQuery = "select coalesce(sluice.hex(effective_owner_address), is_indexed::text) from sluice.ens_names where node = $1"
			expectedRow := map[string]string{"indexed": strings.ToLower(expectedOwner.Hex()), "live": "false"}[tc.ownerSource]
			if rows := must(p.query(viewQuery, ensNode(tc.name).Bytes())); len(rows) > 0 && rows[0] != expectedRow {
				t.Errorf("ens_names: %s; expected %s", rows[0], expectedRow)
			}
			isListed := false
			for _, result := range get[listResponse](t, api+"address/"+owner.Hex()+"/domains?page_size=250").Results {
				isListed = isListed || result.Name == tc.name
			}
			if isListed != (expectedOwner == owner) {
				t.Errorf("listed for %s: %t; its owner is %s", owner, isListed, expectedOwner)
			}
		})
	}
}

func TestENSDoesNotFindANameThatOnlyAnUntrustedLogHas(t *testing.T) {
	t.Parallel()
	c := deployENSV2(t)
	registry := c.deployProxy(c.factory, c.registry)
	c.send(c.eth, "register", "name", c.Accounts[0], registry.Address, common.Address{})
	c.send(registry, "register", "sub", c.Accounts[0], common.Address{}, common.Address{})
	c.upgradeProxy(registry, c.Deploy(c.contracts["EmptyRegistry"]))
	p := newProject(t, pgtest.URL(t))
	p.configure(ensV2Config, c.URL)
	p.once().exits(0)
	_, body := request(t, p.sluice("serve", "--listen", "127.0.0.1:0").url()+"/api/whois/sub.name.eth")
	if !strings.Contains(body, `"found":false,"domain":null`) || !strings.Contains(body, `"resolves":false`) {
		t.Errorf("whois returned %s; expected no domain, and resolves false", body)
	}
}

func TestENSDoesNotFallBackToUntrustedLogsWhenTheNodeIsDown(t *testing.T) {
	t.Parallel()
	c := deployENSV2(t)
	owner := c.Accounts[1]
	c.send(c.eth, "register", "name", owner, c.customRegistry.Address, common.Address{})
	c.send(c.customRegistry, "register", "sub", owner, common.Address{}, common.Address{})
	p := newProject(t, pgtest.URL(t))
	p.configure(ensV2Config, c.URL)
	p.once().exits(0)
	p.configure("chains: {anvil: {id: 1}}\nens: {start: 0, v2_block: 0}")
	api := p.sluice("serve", "--listen", "127.0.0.1:0").url() + "/api/"

	for _, route := range []string{"whois/sub.name.eth", "domain/sub.name.eth/records"} {
		if status, body := request(t, api+route); status != http.StatusBadGateway {
			t.Errorf("%s returned %d %s; expected 502", route, status, body)
		}
	}
	for route, expected := range map[string]string{
		"domain/name.eth/subnames":            "{[{sub.name.eth unknown {}}] true}",
		"address/" + owner.Hex() + "/domains": fmt.Sprintf("{[{name.eth indexed {%s}}] true}", owner),
	} {
		actual := get[struct {
			Results []struct {
				Name, Source string
				Ownership    struct{ Owner string }
			}
			Incomplete bool
		}](t, api+route)
		if fmt.Sprint(actual) != expected {
			t.Errorf("%s returned %v; expected %s", route, actual, expected)
		}
	}
	if actual := get[ensWhoisResponse](t, api+"whois/sub.name.eth?live=false").Domain.Owner; actual != owner.Hex() {
		t.Errorf("the logged owner is %s; expected %s", actual, owner)
	}
}

func TestENSPrimaryNameIsReadLiveUnlessTheResolversCodeIsKnown(t *testing.T) {
	t.Parallel()
	c := deployENSV2(t)
	cases := []struct {
		description, expectedSource string
		tamper                      func(forward, reverse anviltest.Deployed, account common.Address, name string)
	}{
		{"resolvers from the factory", "indexed", func(_, _ anviltest.Deployed, _ common.Address, _ string) {}},
		{"an upgraded forward resolver", "live", func(forward, _ anviltest.Deployed, _ common.Address, _ string) {
			c.upgradeProxy(forward, c.customResolver)
		}},
		{"an upgraded reverse resolver", "live", func(_, reverse anviltest.Deployed, _ common.Address, _ string) {
			c.upgradeProxy(reverse, c.customResolver)
		}},
		{"a reverse resolver that logs another name than it has", "live", func(_, _ anviltest.Deployed, account common.Address, name string) {
			c.setReverseResolver(account, c.customResolver.Address)
			c.send(c.customResolver, "logName", ensNode(ensReverseName(account)), name)
		}},
	}
	c.send(c.eth, "register", "fixed", c.Accounts[0], common.Address{}, c.customResolver.Address)
	for i, tc := range cases {
		account, label := c.Accounts[i], fmt.Sprint("name", i)
		forward, reverse := c.deployProxy(c.factory, c.resolver), c.deployProxy(c.factory, c.resolver)
		c.send(c.eth, "register", label, account, common.Address{}, forward.Address)
		c.send(forward, "setAddress", encodeDNSName(label+".eth"), account)
		c.setReverseResolver(account, reverse.Address)
		c.send(reverse, "setName", encodeDNSName(ensReverseName(account)), label+".eth")
		tc.tamper(forward, reverse, account, label+".eth")
	}
	p := newProject(t, pgtest.URL(t))
	p.configure(ensV2Config, c.URL)
	p.once().exits(0)
	api := p.sluice("serve", "--listen", "127.0.0.1:0").url()

	for i, tc := range cases {
		actual := get[struct {
			Current struct{ Name string }
			Source  string
		}](t, api+"/api/address/"+c.Accounts[i].Hex()+"/primary-name")
		if expected := c.findPrimaryName(c.Accounts[i]); actual.Current.Name != expected || actual.Source != tc.expectedSource {
			t.Errorf("%s: name %q, source %s; expected %q, %s", tc.description, actual.Current.Name, actual.Source, expected, tc.expectedSource)
		}
	}
}

func TestDevServesENSThroughTheEditedEndpoint(t *testing.T) {
	t.Parallel()
	c := deployENSV2(t)
	c.send(c.eth, "register", "custom", c.Accounts[0], common.Address{}, c.customResolver.Address)
	p := newProject(t, pgtest.URL(t))
	p.configure(ensV2Config, c.URL)
	dev := p.sluice("dev", "--listen", "127.0.0.1:0")
	waitUntilResolved := func() {
		t.Helper()
		expected := common.BytesToAddress(c.resolve("custom.eth", "addr(bytes32)")).Hex()
		dev.until(func() string {
			_, body := request(t, dev.url()+"/api/domain/custom.eth/records")
			return unless(strings.Contains(body, expected), "records are %s; expected the address %s", body, expected)
		})
	}
	waitUntilResolved()
	p.configure(ensV2Config, strings.Replace(c.URL, "http", "ws", 1))
	dev.says("reloading")
	waitUntilResolved()
	if status, body := request(t, dev.url()+"/metrics"); status != http.StatusOK {
		t.Errorf("/metrics returned %d: %s", status, body)
	}
}
