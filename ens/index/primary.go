package index

import (
	"bytes"
	"encoding/hex"

	"sluice"
)

// Primary is an address's claim, and what comes of it.
type Primary struct {
	Claim
	// NeedsLiveClaim says that Claim is only what was logged or last read, which the chain may contradict.
	NeedsLiveClaim bool
	// HasLegacyResolver says that the claim is on the deployment's LegacyReverseResolver.
	HasLegacyResolver bool

	Name    string     // the claim if it is normalised and resolves to the address, else empty
	Forward Resolution // of a normalised claim
}

// GetReverseLabels returns the labels of the name that holds an address's claim, its own first.
func GetReverseLabels(address sluice.Address) []string {
	return []string{hex.EncodeToString(address[:]), "addr", "reverse"}
}

// PrimaryName finds an address's claim, and checks it forward.
func (v View) PrimaryName(address sluice.Address) Primary {
	path := Path{reverseLabel, addrLabel, Labelhash([]byte(GetReverseLabels(address)[0]))}
	node, reverse := path.Node(), v.Resolve(path)
	claim, _ := v.Rows.Claim(node)
	claim.ReverseNode = node

	isIndexed := reverse.Indexed && reverse.Records != nil
	switch {
	case reverse.Records != nil && (reverse.Records.Node != node || reverse.Indexed && reverse.Resolver != claim.Resolver):
		// The stored claim follows only ENSv1's events, on the node's own resolver.
		claim.Claimed, claim.UnknownAt = v.Record(reverse, Reverse, root).Value, nil
	case reverse.Resolver == nobody || reverse.Resolver == v.Deployment.DefaultReverseResolver:
		isIndexed = claim.Resolver == nobody || claim.Resolver == v.Deployment.DefaultReverseRegistrar.Address
	}
	p := v.CheckClaim(address, claim)
	p.NeedsLiveClaim = !isIndexed || reverse.IsResolverUncertain
	p.HasLegacyResolver = reverse.At == node && reverse.Resolver == v.Deployment.LegacyReverseResolver && !reverse.IsResolverUncertain
	return p
}

// CheckClaim resolves a claimed name forward.
func (v View) CheckClaim(address sluice.Address, claim Claim) Primary {
	p := Primary{Claim: claim}
	if bytes.Count(p.Claimed, dot) >= MaxDepth || !IsNormalName(p.Claimed) {
		return p
	}
	p.Forward = v.Resolve(PathOf(string(p.Claimed)))
	if bytes.Equal(v.Record(p.Forward, Coin, CoinSlot(ethCoin)).Value, address[:]) {
		p.Name = string(p.Claimed)
	}
	return p
}
