//go:build unix

package main

import (
	"math/big"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"

	"sluice/internal/anviltest"
)

const ensDay = 24 * 60 * 60

// ensContracts is ENS as it was published from 2017 to 2020, at its addresses on mainnet.
type ensContracts struct {
	*anviltest.Anvil
	t     *testing.T
	admin common.Address

	oldRegistry, oldRegistrar, migration anviltest.Deployed // the last two only if the old registry can have them
	registry, registrar, controller      anviltest.Deployed
	reverseRegistrar, silentResolver     anviltest.Deployed
	resolver2018, resolver2020           anviltest.Deployed
}

func deployENS(t *testing.T, oldRegistry string) *ensContracts {
	c := &ensContracts{Anvil: anviltest.Start(t, "--chain-id", "1", "--timestamp", "1500000000"), t: t}
	c.admin = c.Accounts[0]
	c.oldRegistry = c.at("0x314159265dd8dbb310642f98f50c066173c1259b", oldRegistry)
	c.registry = c.at("0x00000000000c2e074ec69a0dfb2997ba6c7d2e1e", "ens/ENSRegistryWithFallback", c.oldRegistry.Address)
	c.registrar = c.at("0x57f1887a8bf19b14fc0df6fd9b2acc9af147ea85", "ethregistrar/BaseRegistrarImplementation", c.registry.Address, ensNode("eth"))
	c.resolver2018 = c.at("0xd3ddccdd3b25a8a7423b5bee360a42146eb4baf3", "ens-022/PublicResolver", c.oldRegistry.Address)
	c.resolver2020 = c.at("0x4976fb03c32e5b8cfe2b6ccb31c09ba78ebaba41", "resolver/PublicResolver", c.registry.Address)
	c.silentResolver = c.at("0xa2c122be93b0074270ebee7f6b7292c7deb45047", "resolver/DefaultReverseResolver", c.registry.Address)
	c.reverseRegistrar = c.at("0x084b1c3c81545d370f3634392de611caabff8148", "ens/ReverseRegistrar", c.registry.Address, c.silentResolver.Address)

	// Names are free, and a commitment may be used at once.
	dollars := c.Deploy(anviltest.ENS(t, "ethregistrar/DummyOracle"), big.NewInt(1e8))
	prices := c.Deploy(anviltest.ENS(t, "ethregistrar/StablePriceOracle"), dollars.Address, []*big.Int{new(big.Int)})
	c.controller = c.at("0x283af0b28c62c092c9727f1ee09c02ca627eb7f5", "ethregistrar/ETHRegistrarController", c.registrar.Address, prices.Address, new(big.Int), big.NewInt(ensDay))
	c.Send(c.admin, c.oldRegistry, "setSubnodeOwner", common.Hash{}, ensLabelhash("eth"), c.admin)
	return c
}

func (c *ensContracts) at(address, name string, args ...any) anviltest.Deployed {
	return c.DeployAt(common.HexToAddress(address), anviltest.ENS(c.t, name), args...)
}

// openOldRegistrar hands the old registry's .eth to the registrar of 2019, which the admin drives.
func (c *ensContracts) openOldRegistrar() {
	auctions := c.at("0x6090a6e47849629b7245dfa1ca21d94cd15878ef", "ens-022/HashRegistrar", c.oldRegistry.Address, ensNode("eth"), big.NewInt(1))
	c.oldRegistrar = c.at("0xfac7bea255a6990f749363002136af6556b31e04", "ethregistrar/OldBaseRegistrarImplementation",
		c.oldRegistry.Address, auctions.Address, ensNode("eth"), big.NewInt(1588550400))
	c.migration = c.at("0x6109dd117aa5486605fc85e040ab00163a75c662", "ethregistrar/RegistrarMigration",
		c.oldRegistrar.Address, c.registrar.Address, common.Address{}, common.Address{})
	c.Send(c.admin, c.oldRegistrar, "addController", c.admin)
	c.Send(c.admin, c.oldRegistry, "setSubnodeOwner", common.Hash{}, ensLabelhash("eth"), c.oldRegistrar.Address)
}

func (c *ensContracts) hasOldRegistrar() bool { return c.oldRegistrar.Address != common.Address{} }

// launch is January 2020.
func (c *ensContracts) launch() {
	c.Send(c.admin, c.registry, "setSubnodeOwner", common.Hash{}, ensLabelhash("eth"), c.registrar.Address)
	c.Send(c.admin, c.registry, "setSubnodeOwner", common.Hash{}, ensLabelhash("reverse"), c.admin)
	c.Send(c.admin, c.registry, "setSubnodeOwner", ensNode("reverse"), ensLabelhash("addr"), c.reverseRegistrar.Address)
	c.Send(c.admin, c.registrar, "addController", c.controller.Address)
	if c.hasOldRegistrar() {
		c.Send(c.admin, c.registrar, "addController", c.migration.Address)
		c.Send(c.admin, c.oldRegistry, "setSubnodeOwner", common.Hash{}, ensLabelhash("eth"), c.migration.Address)
	}
}

func (c *ensContracts) address(contract anviltest.Deployed, method string, args ...any) common.Address {
	return c.Read(contract, method, args...)[0].(common.Address)
}

// holder is ownerOf, which would revert once the name has expired.
func (c *ensContracts) holder(label string) common.Address {
	const holdersSlot = 5
	var word common.Hash
	c.Call(&word, "eth_getStorageAt", c.registrar.Address, crypto.Keccak256Hash(ensLabelhash(label).Bytes(), common.Hash{31: holdersSlot}.Bytes()), "latest")
	return common.BytesToAddress(word[:])
}

// resolverOf has the zero address if the name has none.
func (c *ensContracts) resolverOf(name string) anviltest.Deployed {
	address := c.address(c.registry, "resolver", ensNode(name))
	for _, resolver := range []anviltest.Deployed{c.resolver2018, c.resolver2020, c.silentResolver} {
		if resolver.Address == address {
			return resolver
		}
	}
	return anviltest.Deployed{}
}

// overload is go-ethereum's name for one of the methods that share a name.
func overload(contract anviltest.Deployed, signature string) string {
	for name, method := range contract.ABI.Methods {
		if method.Sig == signature {
			return name
		}
	}
	panic("no method " + signature)
}

func ensLabelhash(label string) common.Hash { return crypto.Keccak256Hash([]byte(label)) }

func ensNode(name string) common.Hash {
	if name == "" {
		return common.Hash{}
	}
	label, parent, _ := strings.Cut(name, ".")
	return crypto.Keccak256Hash(ensNode(parent).Bytes(), ensLabelhash(label).Bytes())
}

func ensReverseName(account common.Address) string {
	return common.Bytes2Hex(account[:]) + ".addr.reverse"
}
