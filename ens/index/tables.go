package index

import "sluice"

// The tables hold what logs say, and a log changes a bounded number of rows. What
// depends on the clock, or on another name's row, is not stored: [View] works it
// out from a few lookups by key. That is a name's status, an owner who has lapsed,
// what an ancestor's move to ENSv2 does to its subnames, which records answer for
// a name, and whether a claim to a primary name holds.
//
// Throughout, the zero address is nobody and times are Unix seconds. Every row also
// has chain_id, and the block_number and log_index of its last change.

// Domain is a row of ens_domains: a node that either registry, the registrar, the
// wrapper or ENSv2 has mentioned. The root has a row only once an event names it.
type Domain struct {
	Node sluice.Hash
	// Parent and Labelhash are both zero for the root, and until a log gives them.
	Parent    sluice.Hash
	Labelhash sluice.Hash
	// Label is set once its text is known, if that is normalised and of at most
	// MaxLabel bytes. Name is set once that holds of every label, if it has at most
	// MaxName bytes. So both are safe to show, and View.Spell spells the others.
	Label *string
	Name  *string

	// Expiry and Grace are set for a name directly under eth, and a top-level name of ENSv2.
	Expiry uint64 // without grace
	Grace  int32  // seconds
	// V2 says that ENSv2 decides such a name. V2Owner and V2Resolver are then its Entry's, with no clock applied.
	V2         bool           `sluice:"v2"`
	V2Owner    sluice.Address `sluice:"v2_owner"`
	V2Resolver sluice.Address `sluice:"v2_resolver"`

	// The rest is ENSv1 as its contracts store it, with no clock applied.
	RegistryOwner    sluice.Address
	RegistryResolver sluice.Address
	TTL              uint64 `sluice:"ttl"`
	Migrated         bool   // the registry of 2020 has its own record, and the old one no longer counts
	RegistrarOwner   sluice.Address
	RegistrarExpiry  uint64         // 2^64-1 stands for anything later
	WrapperOwner     sluice.Address // may be stale: it counts only while the wrapper holds the name
	Fuses            uint32
	WrapperExpiry    uint64 // with grace, for a .eth name
}

// The longest label and name that a Domain spells out, in bytes.
const (
	MaxLabel = 255
	MaxName  = 1024
)

// MaxText is the longest label, or claim to a name, that is kept outside ens_events,
// in bytes. Later events read these again, so one huge log could slow all of those.
// A longer label stays unknown, and a longer claim is none.
const MaxText = 16 << 10

// EventDomain is a row of ens_event_domains: the log of ens_events at the row's
// position touched this node. A resolver's event is listed if the resolver is one
// of the deployment's or was the name's own. The events of an Entry are under its
// Node. What many names may share is in ens_shared_events.
type EventDomain struct {
	Node  sluice.Hash
	Event string // such as NewOwner
}

// SharedEvent is a row of ens_shared_events: the log of ens_events at the row's position
// changed a link, a record or an entry in a user's contract of ENSv2. Which names
// that concerns depends on what points at the contract, so it is decided when reading.
type SharedEvent struct {
	Contract sluice.Address
	ID       sluice.Hash `sluice:"id"` // the linked node, the record's id, or the entry's ID
	Event    string
	Link     *sluice.Hash // the record's id, for Linked
}

// Account is a row of ens_addresses: an address that has owned a name, been its
// ETH record or claimed a reverse node. To find an address's row, use [ReverseNode].
type Account struct {
	ReverseNode sluice.Hash
	Address     sluice.Address
}

// Label is a row of ens_labels: text that a log gave, as the bytes it was. It may
// be anything, so show it by [ShowLabel]. The labels of reverse nodes are not here,
// as ens_addresses has them.
type Label struct {
	Labelhash    sluice.Hash
	Bytes        []byte
	IsNormalized bool // for SQL, which cannot tell
}

// Claim is a row of ens_primary_names, which has each reverse node's present claim,
// and of ens_primary_name_changes, which has every change to one. Anyone can claim any
// name. It is the primary name only while it resolves to the address, which since
// ENSv2 depends on the clock and on its ancestors: ask View.PrimaryName.
type Claim struct {
	ReverseNode sluice.Hash
	Resolver    sluice.Address // of the last change; the default reverse registrar, for a node with none
	Claimed     []byte         // empty for no claim
	// UnknownAt is set if the resolver may keep a name without logging it, and is the
	// hash of the block that made it so. Claimed is then empty, and name(ReverseNode)
	// has to be asked of Resolver. The answer is outdated once Resolver or UnknownAt
	// differ, and may be at any time, since a second claim logs nothing.
	UnknownAt *sluice.Hash
}

// Kind is a sort of record.
type Kind string

// The kinds of record.
const (
	Coin        Kind = "address"
	Text        Kind = "text"
	Contenthash Kind = "contenthash"
	Content     Kind = "content" // the 32 bytes that resolvers of 2017 kept instead
	Reverse     Kind = "name"
)

// RecordKey is the key of a Record. The records of a name are those that share its
// first three fields, which View.Resolve gives, and which lead the table's unique index.
type RecordKey struct {
	Resolver sluice.Address
	Node     sluice.Hash // or the record's id, in a resolver that links
	Version  uint64
	Kind     Kind
	Slot     sluice.Hash // a coin type, big-endian; the hash of a text's key; else zero
}

// Record is a row of ens_records: a value that some contract has logged for a node,
// whether or not the name points at it. An empty value has no row.
type Record struct {
	RecordKey
	Key   []byte // of a text
	Value []byte
	// UnknownAt is set for a text whose log had no value, and is the hash of that log's
	// block. text(Node, Key) has to be asked of Resolver, at that block or later, and
	// the answer stands while UnknownAt is the same. To find such rows, follow the
	// table's index on (chain_id, block_number, log_index), going back after a reorg.
	UnknownAt *sluice.Hash
}

// ShelfKey is the key of a Shelf.
type ShelfKey struct {
	Resolver sluice.Address
	Node     sluice.Hash
}

// Shelf is a row of ens_shelves: where a resolver keeps a node's records, if not
// under that node and version 0.
type Shelf struct {
	ShelfKey
	Version uint64
	// Link is the id of the node's record in a resolver of ENSv2, and zero if it is
	// unlinked. It is set in the root's row of every contract that logs as one does.
	Link *sluice.Hash
}

// EntryKey is the key of an Entry; see [EntryOf].
type EntryKey struct {
	Registry sluice.Address
	ID       sluice.Hash `sluice:"id"` // the labelhash, with its low 32 bits cleared
}

// Entry is a row of ens_entries: a label in a registry of ENSv2, with no clock
// applied. Anyone can make a registry, and hang it under any number of names, so an
// entry is a name's only if View.Name arrives at it. Its names are found by going
// up: the entries whose Subregistry is its Registry, and so on to the .eth registry.
type Entry struct {
	EntryKey
	Labelhash sluice.Hash
	// Node is its name under the Home of its registry, which has a row in ens_domains.
	// It is zero while there is no Home, except in the root registry.
	Node         sluice.Hash
	TokenVersion uint32 // the low 32 bits of its token's id
	Registered   bool   // now or ever; otherwise it has only been reserved
	Owner        sluice.Address
	Expiry       uint64
	Resolver     sluice.Address
	Subregistry  sluice.Address
}

// Registry is a row of ens_registries: a contract that acts as a registry of ENSv2, or is named as one.
type Registry struct {
	Address sluice.Address
	Home    sluice.Hash // the first node that it hung under, or zero
	Wraps   sluice.Hash // the locked name whose move from ENSv1 made it, or zero
}

// A waiter is a row of ens_waiting, the handler's own note of what to look at again
// when a label, a parent's name or a registry's home is learned.
type waiter struct {
	Key    waiterKey
	Waiter sluice.Hash
	Count  int64 // of the waiters for this, in the row at place 0
}

type waiterKey struct {
	Awaited sluice.Hash
	Place   int64
}

// Index is the handler and its tables.
type Index struct {
	Handler    *sluice.Handler
	Deployment Deployment
	Signatures []string // of the events that it follows

	Domains      *sluice.Table[sluice.Hash, Domain]
	EventDomains *sluice.List[EventDomain]
	SharedEvents *sluice.List[SharedEvent]
	Proxies      *sluice.Table[sluice.Address, Proxy]
	Accounts     *sluice.Table[sluice.Hash, Account]
	Labels       *sluice.Table[sluice.Hash, Label]
	Claims       *sluice.Table[sluice.Hash, Claim]
	ClaimChanges *sluice.List[Claim]
	Records      *sluice.Table[RecordKey, Record]
	Shelves      *sluice.Table[ShelfKey, Shelf]
	Entries      *sluice.Table[EntryKey, Entry]
	Registries   *sluice.Table[sluice.Address, Registry]
	waiting      *sluice.Table[waiterKey, waiter]
}

func declareTables(h *sluice.Handler, d Deployment) *Index {
	by := sluice.Index
	return &Index{
		Handler: h, Deployment: d,
		Domains:      sluice.NewTable[sluice.Hash, Domain](h, "ens_domains", by("registry_owner"), by("parent"), by("expiry"), by("name")),
		EventDomains: sluice.NewList[EventDomain](h, "ens_event_domains", by("node")),
		SharedEvents: sluice.NewList[SharedEvent](h, "ens_shared_events", by("contract", "id")),
		Proxies:      sluice.NewTable[sluice.Address, Proxy](h, "ens_proxies"),
		Accounts:     sluice.NewTable[sluice.Hash, Account](h, "ens_addresses"),
		Labels:       sluice.NewTable[sluice.Hash, Label](h, "ens_labels"),
		Claims:       sluice.NewTable[sluice.Hash, Claim](h, "ens_primary_names"),
		ClaimChanges: sluice.NewList[Claim](h, "ens_primary_name_changes", by("reverse_node")),
		Records:      sluice.NewTable[RecordKey, Record](h, "ens_records"),
		Shelves:      sluice.NewTable[ShelfKey, Shelf](h, "ens_shelves"),
		Entries:      sluice.NewTable[EntryKey, Entry](h, "ens_entries", by("owner"), by("resolver"), by("subregistry")),
		Registries:   sluice.NewTable[sluice.Address, Registry](h, "ens_registries"),
		waiting:      sluice.NewTable[waiterKey, waiter](h, "ens_waiting"),
	}
}
