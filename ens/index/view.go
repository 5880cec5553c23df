package index

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"sluice"
)

// Rows looks up rows by key, all as of one block. For a row that is absent it returns
// the zero value and false. It may fill in what has been learned from elsewhere: a
// label, or the answer for a row with UnknownAt, which it then clears.
type Rows interface {
	Domain(node sluice.Hash) (Domain, bool)
	Account(reverseNode sluice.Hash) (Account, bool)
	Label(labelhash sluice.Hash) (Label, bool)
	Claim(reverseNode sluice.Hash) (Claim, bool)
	Record(RecordKey) (Record, bool)
	Shelf(ShelfKey) (Shelf, bool)
	Entry(EntryKey) (Entry, bool)
	Registry(sluice.Address) (Registry, bool)
	Proxy(sluice.Address) (Proxy, bool)
}

// View answers as the contracts would at a block, from the tables as of that block.
// An answer takes a few lookups for each label of the name.
type View struct {
	Deployment *Deployment
	Rows       Rows
	Block      int64
	Now        uint64 // the block's time
	// GetLiveEntry gives Name the entry for path's own label in a registry that is not trusted,
	// with ok false if that has not been read. If it is nil, such a registry's logs are used.
	GetLiveEntry func(registry sluice.Address, path Path) (entry Entry, ok bool)
}

// Status is where a .eth name is in its term.
type Status string

// The statuses, in the order in which they come.
const (
	Registered Status = "registered"
	Grace      Status = "grace"
	Premium    Status = "premium"
	Available  Status = "available"
)

// Source says what a Name's owner, resolver and expiry come from.
type Source string

// The sources.
const (
	FromIndex Source = "indexed"
	FromChain Source = "live"
	Unknown   Source = "unknown" // a registry had to be read live, and was not
)

// Name is a name as it stands.
type Name struct {
	// Domain is its row, with the clock applied to WrapperOwner and Fuses.
	// Expiry and V2 are set for a name at any depth.
	Domain
	// Owner and Resolver are those in effect. An unwrapped .eth name of ENSv1
	// keeps its Owner after expiry; others have none.
	Owner, Resolver sluice.Address

	Found   bool   // there is a row in ens_domains, or an Entry
	Entry   *Entry // as stored or read, if a registry that can be reached has one
	Status  Status // empty unless it is directly under eth
	Wrapped bool   // the wrapper holds it for its Owner, which includes the time of grace
	Source  Source

	isEntryActive bool // Entry has not expired
}

// Name looks a name up.
func (v View) Name(path Path) Name {
	d, found := v.domain(path.Node())
	if len(path) > 0 {
		d.Parent, d.Labelhash = path[:len(path)-1].Node(), path[len(path)-1]
	}
	return v.judge(Name{Domain: d, Found: found}, v.findEntry(path))
}

func (v View) judge(n Name, found descent) Name {
	buried := v.Deployment.buried(&n.Domain)
	v.applyV1(&n)
	n.V2, n.Entry, n.Found, n.Source = found.v2, found.entry, n.Found || found.entry != nil, cmp.Or(found.source, FromIndex)
	n.isEntryActive = found.isActive
	if n.Source == FromChain && n.Entry == nil && n.RegistryOwner == nobody {
		n.Found = false // Its row is only from logs that the registry contradicts.
	}
	var entry Entry
	if n.Entry != nil {
		entry = *n.Entry
	}
	if n.V2 || buried {
		n.Owner, n.Expiry, n.Grace = nobody, entry.Expiry, 0
	}
	if n.V2 {
		n.Resolver = nobody
		if found.isActive {
			n.Owner, n.Resolver = entry.Owner, entry.Resolver
		}
	}
	n.Wrapped = n.Wrapped && !n.V2 && n.Owner != nobody
	if n.Parent == ETH {
		if n.V2 || buried {
			n.Grace = GraceV2
		}
		n.Status = StatusAt(v.Now, n.Expiry, n.Grace)
	}
	return n
}

// applyV1 sets what is in effect as if ENSv1 decided.
func (v View) applyV1(n *Name) {
	n.Owner, n.Expiry, n.Grace, n.Resolver = n.RegistryOwner, 0, 0, n.RegistryResolver
	if n.Parent == ETH {
		n.Owner, n.Expiry, n.Grace = n.RegistrarOwner, n.RegistrarExpiry, GraceV1
	}
	n.Wrapped = n.Owner == v.Deployment.Wrapper.Address && n.Owner != nobody
	if n.Wrapped && n.Parent != ETH && n.Fuses&ParentCannotControl != 0 {
		n.Expiry = n.WrapperExpiry
	}
	v.applyClock(&n.Domain)
	if n.Wrapped {
		n.Owner = n.WrapperOwner
	}
	if n.Owner == v.Deployment.Graveyard {
		n.Owner = nobody
	}
}

func (v View) domain(node sluice.Hash) (Domain, bool) {
	d, found := v.Rows.Domain(node)
	if d.Node = node; (node == root || node == ETH) && v.Deployment.Wrapper.Address != nobody && v.Block >= v.Deployment.Wrapper.Start {
		d.Fuses, d.WrapperExpiry = ParentCannotControl|cannotUnwrap, math.MaxUint64 // by its constructor, with no event
	}
	return d, found
}

// applyClock reads the wrapper's data as its getData does.
func (v View) applyClock(d *Domain) {
	if d.WrapperExpiry < v.Now {
		if d.Fuses&ParentCannotControl != 0 {
			d.WrapperOwner = nobody
		}
		d.Fuses = 0
	}
}

// StatusAt is the status of a name directly under eth.
func StatusAt(now, expiry uint64, graceSeconds int32) Status {
	switch late, grace := now-expiry, uint64(graceSeconds); {
	case now < expiry:
		return Registered
	case expiry == 0:
		return Available
	case late < grace || late == GraceV1 && grace == GraceV1: // Only ENSv1's includes its last second.
		return Grace
	case late < grace+PremiumPeriod:
		return Premium
	}
	return Available
}

// HasV2 says whether ENSv2 has been launched.
func (v View) HasV2() bool {
	return v.Deployment.ETHRegistry.Address != nobody && v.Block >= v.Deployment.V2Block
}

var dot = []byte(".")

// IsNormalName says whether each label of a dotted name is normalised.
func IsNormalName(name []byte) bool {
	return !slices.ContainsFunc(bytes.Split(name, dot), func(label []byte) bool { return !isNormal(label) })
}
