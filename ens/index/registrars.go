package index

import (
	"math"
	"math/big"

	"sluice"
)

const (
	tokenTransfer  = "Transfer(address indexed from, address indexed to, uint256 indexed id)"
	nameRegistered = "NameRegistered(uint256 indexed id, address indexed owner, uint256 expires)"
	nameRenewed    = "NameRenewed(uint256 indexed id, uint256 expires)"
	labelRenewed   = "NameRenewed(string name, bytes32 indexed label, uint256 cost, uint256 expires)"
)

// seconds is a time that may be later than a uint64 holds.
func seconds(n *big.Int) uint64 {
	if !n.IsUint64() {
		return math.MaxUint64
	}
	return n.Uint64()
}

// followRegistrar follows the only source of a .eth name's registrant and expiry in ENSv1.
func (x *Index) followRegistrar() {
	type moved struct {
		To sluice.Address
		ID big.Int `sluice:"id"`
	}
	type paid struct {
		ID      big.Int `sluice:"id"`
		Expires big.Int
	}
	from := x.at(x.Deployment.Registrar)
	on(x, from, tokenTransfer, func(e event, p moved) {
		e.meet(p.To)
		e.changeChild(ETH, word(&p.ID), func(d *Domain) { d.RegistrarOwner = p.To })
	})
	for _, signature := range []string{nameRegistered, nameRenewed} {
		on(x, from, signature, func(e event, p paid) {
			e.changeChild(ETH, word(&p.ID), func(d *Domain) { d.RegistrarExpiry = seconds(&p.Expires) })
		})
	}
}

// followEarlierRegistrars follows those of 2017 and 2019, which are only history.
func (x *Index) followEarlierRegistrars() {
	from := x.at(x.Deployment.OldRegistrar)
	for _, signature := range []string{tokenTransfer, nameRegistered, nameRenewed, "NameMigrated(uint256 indexed id, address indexed owner, uint256 expires)"} {
		on(x, from, signature, func(e event, p token) { e.touch(Subnode(ETH, word(&p.ID))) })
	}

	from = x.at(x.Deployment.AuctionRegistrar)
	for _, signature := range []string{
		"AuctionStarted(bytes32 indexed hash, uint256 registrationDate)",
		"HashRegistered(bytes32 indexed hash, address indexed owner, uint256 value, uint256 registrationDate)",
		"HashReleased(bytes32 indexed hash, uint256 value)",
		"HashInvalidated(bytes32 indexed hash, string indexed name, uint256 value, uint256 registrationDate)",
	} {
		on(x, from, signature, func(e event, p struct{ Hash sluice.Hash }) { e.touch(Subnode(ETH, p.Hash)) })
	}
	type revealed struct {
		Hash   sluice.Hash
		Status uint8
	}
	on(x, from, "NewBid(bytes32 indexed hash, address indexed bidder, uint256 deposit)", func(event, struct{}) {}) // sealed, so it names nothing
	on(x, from, "BidRevealed(bytes32 indexed hash, address indexed owner, uint256 value, uint8 status)", func(e event, p revealed) {
		const cancelled = 5 // while still sealed
		if p.Status != cancelled {
			e.touch(Subnode(ETH, p.Hash))
		}
	})
}

type token struct {
	ID big.Int `sluice:"id"`
}

// named is an event with a label or a name in it.
type named struct{ Name []byte }

func learnETHLabel(e event, p named) { e.touch(Subnode(ETH, e.learn(p.Name))) }

// followControllers takes labels from the controllers, but no owners or expiries, which may be another contract's.
func (x *Index) followControllers() {
	from := x.at(x.Deployment.Controllers...)
	for _, signature := range []string{
		"NameRegistered(string name, address owner)",
		"NameRegistered(string name, bytes32 indexed label, address indexed owner, uint256 cost, uint256 expires)",
		"NameRegistered(string name, bytes32 indexed label, address indexed owner, uint256 baseCost, uint256 premium, uint256 expires, bytes32 referrer)",
		labelRenewed,
		"NameRenewed(string name, bytes32 indexed label, uint256 cost, uint256 expires, bytes32 referrer)",
		"RenewalReferred(string name, bytes32 indexed label, uint256 cost, uint256 duration, bytes32 referrer)",
	} {
		on(x, from, signature, learnETHLabel)
	}

	type renewed struct {
		Name    []byte
		Expires big.Int
	}
	from, wrapper := x.at(x.Deployment.WrappedController), x.Deployment.Wrapper.Address
	on(x, from, "NameRegistered(string name, bytes32 indexed label, address indexed owner, uint256 baseCost, uint256 premium, uint256 expires)", learnETHLabel)
	on(x, from, labelRenewed, func(e event, p renewed) {
		// This controller renews through the wrapper, which logs nothing of it.
		e.changeChild(ETH, e.learn(p.Name), func(d *Domain) {
			if expires := seconds(&p.Expires); d.RegistrarOwner == wrapper && d.RegistryOwner == wrapper && expires > e.now() {
				d.WrapperExpiry = min(expires, math.MaxUint64-GraceV1) + GraceV1
			}
		})
	})

	from = x.at(x.Deployment.V2Registrars...)
	for _, referrer := range []string{"bytes32 indexed referrer", "bytes32 referrer"} { // as builds differ
		on(x, from, "NameRegistered(uint256 indexed tokenId, string name, address owner, address subregistry, address resolver, uint64 duration, address paymentToken, "+referrer+", uint256 base, uint256 premium)", learnETHLabel)
		on(x, from, "NameRenewed(uint256 indexed tokenId, string name, uint64 duration, uint64 newExpiry, address paymentToken, "+referrer+", uint256 amount)", learnETHLabel)
	}
}

// followOtherRegistrars takes labels from the registrars of DNS names and of subnames. Their owners come through the registry.
func (x *Index) followOtherRegistrars() {
	from := x.at(x.Deployment.DNSRegistrars...)
	for _, signature := range []string{
		"Claim(bytes32 indexed node, address indexed owner, bytes name)",
		"Claim(bytes32 indexed node, address indexed owner, bytes name, uint32 inception)",
	} {
		on(x, from, signature, func(e event, p namedNode) {
			e.learnWire(p.Name)
			e.touch(p.Node)
		})
	}

	type sold struct {
		Label     sluice.Hash
		Subdomain []byte
	}
	from = x.at(x.Deployment.SubdomainRegistrar)
	on(x, from, "NewRegistration(bytes32 indexed label, string subdomain, address indexed owner, address indexed referrer, uint256 price)", func(e event, p sold) {
		e.touch(Subnode(Subnode(ETH, p.Label), e.learn(p.Subdomain)))
	})
	on(x, from, "DomainTransferred(bytes32 indexed label, string name)", learnETHLabel)
	for _, signature := range []string{
		"DomainConfigured(bytes32 indexed label)",
		"DomainUnlisted(bytes32 indexed label)",
		"OwnerChanged(bytes32 indexed label, address indexed oldOwner, address indexed newOwner)",
	} {
		on(x, from, signature, func(e event, p struct{ Label sluice.Hash }) { e.touch(Subnode(ETH, p.Label)) })
	}
}

type namedNode struct {
	Node sluice.Hash
	Name []byte
}
