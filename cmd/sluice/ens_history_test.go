//go:build unix

package main

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"sluice/internal/anviltest"
)

// The names are few, so that each has much happen to it.
var (
	ensLabels        = []string{"alice", "bobby", "carol", "caf\u00E9", "Alice", "alice\x00"}
	ensHostileLabels = ensLabels[4:]
	ensPrefixes      = []string{"", "pay.", "a.pay."}
	ensTextKeys      = []string{"url", "avatar"}
)

// An ensHistory tries things at random, and the contracts refuse those that cannot be done.
type ensHistory struct {
	*ensContracts
	*rand.Rand
	users     []common.Address
	succeeded map[string]int
}

type ensAction struct {
	name   string
	weight int
	try    func(*ensHistory) bool
}

var ensBefore2020 = []ensAction{
	{"old registration", 3, (*ensHistory).registerOld},
	{"old subname", 3, func(h *ensHistory) bool { return h.setSubname(h.oldRegistry) }},
	{"old transfer", 1, func(h *ensHistory) bool { return h.asOwner(h.oldRegistry, "setOwner", h.user()) }},
	{"old resolver", 3, func(h *ensHistory) bool { return h.asOwner(h.oldRegistry, "setResolver", h.resolver2018.Address) }},
	{"old record", 4, func(h *ensHistory) bool { return h.setRecord(h.oldRegistry, h.resolver2018) }},
}

var ensMigration = ensAction{"migration", 1, func(h *ensHistory) bool {
	return h.hasOldRegistrar() && h.Try(h.admin, h.migration, "migrate", ensLabelhash(oneOf(h, ensLabels)).Big())
}}

var ensSince2020 = []ensAction{
	{"old registry, late", 3, func(h *ensHistory) bool { return oneOf(h, ensBefore2020).try(h) }},
	ensMigration,
	{"registration", 3, (*ensHistory).register},
	{"renewal", 2, func(h *ensHistory) bool { return h.Try(h.user(), h.controller, "renew", oneOf(h, ensLabels), h.term()) }},
	{"token transfer", 2, func(h *ensHistory) bool {
		label := oneOf(h, ensLabels)
		return h.as(h.holder(label), h.registrar, "transferFrom", h.holder(label), h.user(), ensLabelhash(label).Big())
	}},
	{"reclaim", 2, func(h *ensHistory) bool {
		label := oneOf(h, ensLabels)
		return h.as(h.holder(label), h.registrar, "reclaim", ensLabelhash(label).Big(), h.user())
	}},
	{"subname", 4, func(h *ensHistory) bool { return h.setSubname(h.registry) }},
	{"transfer", 1, func(h *ensHistory) bool { return h.asOwner(h.registry, "setOwner", h.userOrNobody()) }},
	{"resolver", 4, func(h *ensHistory) bool {
		return h.asOwner(h.registry, "setResolver", oneOf(h, []common.Address{h.resolver2020.Address, h.resolver2020.Address, h.resolver2018.Address, {}}))
	}},
	{"record", 8, func(h *ensHistory) bool { return h.setRecord(h.registry, h.resolver2020) }},
	{"reverse claim", 4, (*ensHistory).claim},
	{"time", 1, func(h *ensHistory) bool {
		h.Call(nil, "evm_increaseTime", h.IntN(100)*ensDay+3600) // never to the very second of an expiry
		h.Call(nil, "evm_mine")
		return true
	}},
}

func (h *ensHistory) play(actions []ensAction, steps int) {
	var weighted []ensAction
	for _, action := range actions {
		weighted = append(weighted, slices.Repeat([]ensAction{action}, action.weight)...)
	}
	for range steps {
		if action := oneOf(h, weighted); action.try(h) {
			h.succeeded[action.name]++
		}
	}
}

func (h *ensHistory) head() int64 {
	var number hexutil.Uint64
	h.Call(&number, "eth_blockNumber")
	return int64(number)
}

func oneOf[T any](h *ensHistory, items []T) T { return items[h.IntN(len(items))] }

func (h *ensHistory) user() common.Address { return oneOf(h, h.users) }

func (h *ensHistory) userOrNobody() common.Address {
	return oneOf(h, append([]common.Address{{}}, h.users...))
}

func (h *ensHistory) term() *big.Int { return big.NewInt((28 + h.Int64N(100)) * ensDay) }

func (h *ensHistory) name() string {
	return ensPrefixes[min(h.IntN(len(ensPrefixes)), h.IntN(len(ensPrefixes)))] + oneOf(h, ensLabels) + ".eth"
}

// as fails for nobody and for a contract.
func (h *ensHistory) as(sender common.Address, to anviltest.Deployed, method string, args ...any) bool {
	return slices.Contains(h.users, sender) && h.Try(sender, to, method, args...)
}

func (h *ensHistory) asOwner(registry anviltest.Deployed, method string, value common.Address) bool {
	node := ensNode(h.name())
	return h.as(h.address(registry, "owner", node), registry, method, node, value)
}

func (h *ensHistory) registerOld() bool {
	labelhash := ensLabelhash(oneOf(h, ensLabels))
	if h.hasOldRegistrar() {
		return h.Try(h.admin, h.oldRegistrar, "register", labelhash.Big(), h.user(), h.term())
	}
	return h.Try(h.admin, h.oldRegistry, "setSubnodeOwner", ensNode("eth"), labelhash, h.user())
}

func (h *ensHistory) register() bool {
	label, owner, secret := oneOf(h, ensLabels), h.user(), common.BigToHash(big.NewInt(h.Int64()))
	var resolver, addr common.Address
	if h.IntN(2) == 0 {
		resolver, addr = h.resolver2020.Address, h.userOrNobody()
	}
	h.Send(owner, h.controller, "commit", h.Read(h.controller, "makeCommitmentWithConfig", label, owner, secret, resolver, addr)[0])
	held := h.holder(label) != common.Address{}
	done := h.Try(owner, h.controller, "registerWithConfig", label, owner, h.term(), secret, resolver, addr)
	if done && held {
		h.succeeded["registration after a lapse"]++
	}
	return done
}

func (h *ensHistory) setSubname(registry anviltest.Deployed) bool {
	label, parent, _ := strings.Cut(oneOf(h, ensPrefixes[1:])+oneOf(h, ensLabels)+".eth", ".")
	return h.as(h.address(registry, "owner", ensNode(parent)), registry, "setSubnodeOwner", ensNode(parent), ensLabelhash(label), h.userOrNobody())
}

// setRecord writes or clears one, whether or not the name points at the resolver.
func (h *ensHistory) setRecord(registry, resolver anviltest.Deployed) bool {
	node := ensNode(h.name())
	owner, value := h.address(registry, "owner", node), []byte{}
	if h.IntN(5) > 0 {
		value = fmt.Appendf(nil, "value %d", h.IntN(1000))
	}
	switch roll := h.IntN(6); {
	case roll < 2:
		return h.as(owner, resolver, "setText", node, oneOf(h, ensTextKeys), string(value))
	case roll == 2 && resolver.Address == h.resolver2020.Address:
		return h.as(owner, resolver, "setContenthash", node, value)
	case roll == 3 && resolver.Address == h.resolver2020.Address:
		return h.as(owner, resolver, overload(resolver, "setAddr(bytes32,uint256,bytes)"), node, big.NewInt(ensCoin), value)
	}
	return h.as(owner, resolver, overload(resolver, "setAddr(bytes32,address)"), node, h.userOrNobody())
}

// claim is mostly by the address that the name resolves to.
func (h *ensHistory) claim() bool {
	var name string
	var user common.Address
	for range 8 {
		if name = h.name(); h.addrOf(name) != user {
			user = h.addrOf(name)
			break
		}
	}
	if user == (common.Address{}) || h.IntN(5) == 0 {
		user = h.user()
	}
	// A second claim on the silent resolver logs nothing, so an index finds it only in its own time.
	if h.resolverOf(ensReverseName(user)).Address != h.silentResolver.Address && h.IntN(2) == 0 {
		return h.Try(user, h.reverseRegistrar, "setName", name)
	}
	h.Send(user, h.reverseRegistrar, "claimWithResolver", user, h.resolver2020.Address)
	return h.Try(user, h.resolver2020, "setName", ensNode(ensReverseName(user)), name)
}

func (c *ensContracts) addrOf(name string) (none common.Address) {
	resolver := c.resolverOf(name)
	if resolver.Address == none {
		return none
	}
	return c.address(resolver, overload(resolver, "addr(bytes32)"), ensNode(name))
}
