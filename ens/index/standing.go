package index

import (
	"math"

	"sluice"
)

// Role is a way to hold a name.
type Role int

// The roles, and their number.
const (
	EffectiveOwner Role = iota
	RegistryOwner
	RegistrarOwner
	WrapperOwner
	Resolver
	Roles
)

// Holders says who has each role. In ENSv2, what ENSv1 still holds of a name no
// longer counts, and the registry's owner is the owner. The Graveyard is nobody.
func (d *Deployment) Holders(n *Name) (holders [Roles]sluice.Address) {
	holders[EffectiveOwner], holders[RegistryOwner], holders[Resolver] = n.Owner, n.Owner, n.Resolver
	if !n.V2 {
		holders[RegistryOwner], holders[RegistrarOwner] = n.RegistryOwner, n.RegistrarOwner
	}
	if n.Wrapped {
		holders[WrapperOwner] = n.WrapperOwner
	}
	for role, holder := range holders {
		if holder == d.Graveyard {
			holders[role] = nobody
		}
	}
	return holders
}

// Lapses says whether the role ends at the time that Alone gives.
func (r Role) Lapses(v2 bool) bool { return v2 || r == EffectiveOwner || r == WrapperOwner }

// Alone is Name from a row and no lookup, for listing many. It holds before the
// time that it returns, of any name that is not below a name of ENSv2.
func (v View) Alone(d Domain) (n Name, lapses uint64) {
	var found descent
	if v.HasV2() && (d.V2 || v.Deployment.buried(&d)) {
		found = descent{v2: d.V2, isActive: true, entry: &Entry{Owner: d.V2Owner, Expiry: d.Expiry, Resolver: d.V2Resolver}}
	}
	v.Now = 0
	switch n = v.judge(Name{Domain: d, Found: true}, found); {
	case n.V2:
		return n, n.Expiry
	case n.Wrapped && n.Fuses&ParentCannotControl != 0:
		return n, min(n.WrapperExpiry, math.MaxUint64-1) + 1
	}
	return n, math.MaxUint64
}

// Expired says whether a name's term, and any grace after it, is over.
func Expired(now, expiry uint64, grace int32) bool {
	if grace == 0 {
		return expiry != 0 && now > expiry
	}
	return StatusAt(now, expiry, grace).Free()
}

// Free says whether anyone may register the name.
func (s Status) Free() bool { return s == Premium || s == Available }
