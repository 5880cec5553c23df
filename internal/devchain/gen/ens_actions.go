package gen

import (
	"encoding/hex"
	"strings"

	"github.com/ethereum/go-ethereum/common"
)

const (
	year        = 365 * day
	grace       = 90 * day
	dotETHFuses = 1<<16 | 1<<17 // PARENT_CANNOT_CONTROL and IS_DOT_ETH
)

var textKeys = []string{"avatar", "url", "com.twitter", "description", "email", "com.github", "com.discord", "location"}

// launch sets up the 2020 registry, and registers BorrowerName.
func (tx ensTx) launch() {
	tx.newOwner(registry, common.Hash{}, hashOf("eth"), baseRegistrar)
	tx.newOwner(registry, common.Hash{}, hashOf("reverse"), reverseRegistrar)
	tx.newOwner(registry, namehash("reverse"), hashOf("addr"), reverseRegistrar)

	n := newName(&standing{parent: underETH, owner: Borrower}, 0, strings.Split(BorrowerName, "."))
	tx.registerWrapped(n, true)
	tx.setText(n, "url", "https://example.com")
}

// auction reveals no label.
func (tx ensTx) auction(n name) {
	n.auctioned = true
	tx.newOwner(oldRegistry, ethNode, n.labelhash, n.owner)
	tx.emit(auctionRegistrar, encode(tx.price(), number(tx.time)), hashRegisteredTopic, n.labelhash, word(n.owner))
}

func (tx ensTx) migrate(n name) {
	n.auctioned = false
	tx.mint(n, migration)
	tx.setOwner(n, n.owner)
	tx.moveToken(n, migration, n.owner)
	tx.newOwner(oldRegistry, ethNode, n.labelhash, migration)
}

func (tx ensTx) price() field { return number(tx.Uint64N(1e16)) }

func (tx ensTx) term() uint64 { return uint64(1+tx.zipf(5)) * year }

// mint is the base registrar's part of a registration.
func (tx ensTx) mint(n name, holder common.Address) {
	n.expiry = tx.time + tx.term()
	tx.moveToken(n, nobody, holder)
	tx.reclaim(n, holder)
	tx.emit(baseRegistrar, encode(number(n.expiry)), registeredTopic, n.labelhash, word(holder))
}

func (tx ensTx) register(n name) {
	switch roll := tx.IntN(100); {
	case roll < 22 && n.wrappable():
		tx.registerWrapped(n, tx.percent(40))
	case roll < 30:
		tx.mint(n, controller2025)
		tx.setOwner(n, n.owner)
		tx.setResolver(n, resolver2025)
		tx.setAddr(n)
		tx.moveToken(n, controller2025, n.owner)
		tx.bought(n, controller2025, bought2025Topic, number(0), number(n.expiry), number(0))
	case roll < 50:
		tx.mint(n, n.owner)
		tx.bought(n, controller2020, bought2020Topic, number(n.expiry))
	default:
		tx.mint(n, controller2020)
		tx.setResolver(n, Resolver2020)
		tx.setAddr(n)
		tx.reclaim(n, n.owner)
		tx.moveToken(n, controller2020, n.owner)
		tx.bought(n, controller2020, bought2020Topic, number(n.expiry))
	}
}

func (tx ensTx) registerWrapped(n name, primary bool) {
	tx.mint(n, nameWrapper)
	tx.mintWrapped(n, dotETHFuses, n.expiry+grace)
	tx.setResolver(n, resolver2023)
	tx.setAddr(n)
	if primary {
		tx.claimPrimary(n)
	}
	tx.bought(n, controller2023, bought2023Topic, number(0), number(n.expiry))
}

// bought is a controller's event, whose data starts with the label and the price.
func (tx ensTx) bought(n name, controller common.Address, topic common.Hash, rest ...field) {
	tx.emit(controller, encode(append([]field{text(n.labels[0]), tx.price()}, rest...)...), topic, n.labelhash, word(n.owner))
}

func (tx ensTx) renew(n name) {
	controller := controller2020
	if n.wrapped {
		controller = controller2023
	}
	n.expiry += tx.term()
	tx.emit(baseRegistrar, encode(number(n.expiry)), renewedTopic, n.labelhash)
	tx.emit(controller, encode(text(n.labels[0]), tx.price(), number(n.expiry)), renewalPaidTopic, n.labelhash)
}

func (tx ensTx) transferName(n name) {
	to := tx.nameOwner()
	switch {
	case n.wrapped:
		tx.moveWrapped(n, n.owner, to)
	case n.parent != underETH:
		tx.setOwner(n, to)
	default:
		tx.moveToken(n, n.owner, to)
		if tx.percent(40) {
			tx.reclaim(n, to)
		}
	}
	n.owner = to
}

// createSubname reveals the label only if the parent is wrapped.
func (tx ensTx) createSubname(n, parent name) {
	if parent.wrapped {
		tx.reclaim(n, nameWrapper)
		tx.mintWrapped(n, 0, 0)
	} else {
		tx.reclaim(n, n.owner)
	}
	if tx.percent(70) {
		tx.editRecords(n)
	}
}

func (tx ensTx) mintWrapped(n name, fuses, expiry uint64) {
	n.wrapped = true
	tx.moveWrapped(n, nobody, n.owner)
	tx.emit(nameWrapper, encode(text(n.dnsName()), account(n.owner), number(fuses), number(expiry)), wrappedTopic, n.node)
}

func (tx ensTx) wrap(n name) {
	tx.moveToken(n, n.owner, nameWrapper)
	tx.reclaim(n, nameWrapper)
	tx.mintWrapped(n, dotETHFuses, n.expiry+grace)
}

func (tx ensTx) unwrap(n name) {
	n.wrapped = false
	tx.moveWrapped(n, n.owner, nobody)
	tx.setOwner(n, n.owner)
	tx.emit(nameWrapper, encode(account(n.owner)), unwrappedTopic, n.node)
	tx.moveToken(n, nameWrapper, n.owner)
}

func (tx ensTx) editRecords(n name) {
	if n.resolver == nobody || n.resolver == Resolver2020 && tx.percent(50) {
		tx.setResolver(n, resolver2023)
		tx.setAddr(n)
		return
	}
	switch roll := tx.IntN(100); {
	case roll < 35:
		tx.setAddr(n)
	case roll < 45:
		bitcoinScript := "\x00\x14" + string(tx.address().Bytes())
		tx.emit(n.resolver, encode(number(0), text(bitcoinScript)), coinAddressTopic, n.node)
	case roll < 55:
		ipfs := "\xe3\x01\x01\x70\x12\x20" + string(tx.hash().Bytes())
		tx.emit(n.resolver, encode(text(ipfs)), contenthashTopic, n.node)
	default:
		for range tx.between(1, 3) {
			tx.setText(n, textKeys[tx.zipf(len(textKeys))], "https://example.com/"+hex.EncodeToString(tx.hash().Bytes()[:8]))
		}
	}
}

// claimPrimary need not succeed: the name may have no address, or another's.
func (tx ensTx) claimPrimary(n name) {
	labelhash := hashOf(hex.EncodeToString(n.owner[:]))
	node := subnode(addrReverseNode, labelhash)
	tx.emit(reverseRegistrar, nil, reverseClaimedTopic, word(n.owner), node)
	tx.newOwner(registry, addrReverseNode, labelhash, n.owner)
	if _, claimed := tx.claimedAt[n.owner]; !claimed {
		tx.claimedAt[n.owner] = tx.number
		tx.emit(registry, encode(account(resolver2023)), newResolverTopic, node)
	}
	tx.emit(resolver2023, encode(text(strings.Join(n.labels, "."))), nameTopic, node)
}
