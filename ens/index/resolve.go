package index

import (
	"slices"

	"sluice"
)

// Resolution says where a name's records are.
type Resolution struct {
	Resolver sluice.Address // the name's own or its nearest ancestor's; zero if there is none
	At       sluice.Hash    // the node that has Resolver
	// Indexed says that the code of Resolver, and of each registry that leads to it, is known to agree with its logs.
	Indexed bool
	// NeedsLiveRead says that the other fields are only what was logged, which the chain may contradict.
	NeedsLiveRead bool
	// IsResolverUncertain says that this holds of Resolver and At too.
	IsResolverUncertain bool
	// Records has the Resolver, Node and Version of the name's rows in ens_records. It is
	// nil if nothing answers, as when an ancestor's resolver does not answer for subnames.
	Records *RecordKey

	defaultCoin bool
}

// Resolve finds a name's resolver as the Universal Resolver does.
func (v View) Resolve(path Path) (r Resolution) {
	if !v.HasV2() || len(path) == 0 {
		return v.resolveInV1(path)
	}
	v.GetLiveEntry = nil
	var found descent
	rootRegistry := v.Deployment.RootRegistry.Address
	_, hasRootEntry := v.Rows.Entry(EntryOf(rootRegistry, path[0]))
	switch { // An index that starts late lacks the root registry's entries.
	case hasRootEntry:
		found = v.descend(found, rootRegistry, path, 0)
	case path[0] == ethLabel:
		found = v.descend(found, v.Deployment.ETHRegistry.Address, path, 1)
	default:
		found = descent{resolver: v.Deployment.V1Resolver, hasUntrustedRegistry: path[0] != reverseLabel}
	}
	if found.resolver == v.Deployment.V1Resolver && (found.resolver != nobody || path[0] != ethLabel) {
		r = v.resolveInV1(path)
	} else if r = v.ResolveOn(found.resolver, path[:found.depth].Node(), path.Node()); found.depth == 1 && r.NeedsLiveRead && r.Records == nil {
		// The resolver of DNS's top-level names tries ENSv1 first, so those are the logs that are nearest to its answer.
		if inV1 := v.resolveInV1(path); inV1.Records != nil {
			r, found.hasUntrustedRegistry = inV1, true
		}
	}
	if found.hasUntrustedRegistry {
		r.Indexed, r.NeedsLiveRead, r.IsResolverUncertain = false, true, true
	}
	return r
}

func (v View) resolveInV1(path Path) Resolution {
	nodes := make([]sluice.Hash, 1, len(path)+1)
	for i, labelhash := range path {
		nodes = append(nodes, Subnode(nodes[i], labelhash))
	}
	for _, at := range slices.Backward(nodes[:min(len(nodes), MaxDepth+1)]) {
		// V2Resolver on eth only leads back to ENSv2.
		if d, _ := v.Rows.Domain(at); d.RegistryResolver != nobody && (at != ETH || d.RegistryResolver != v.Deployment.V2Resolver) {
			return v.ResolveOn(d.RegistryResolver, at, nodes[len(path)])
		}
	}
	return Resolution{}
}

// IsTrustedResolver reports whether a resolver's code is known to agree with its logs.
func (v View) IsTrustedResolver(resolver sluice.Address) bool {
	if v.Deployment.Trusts(resolver) || resolver == nobody {
		return resolver != nobody
	}
	proxy, _ := v.Rows.Proxy(resolver)
	return proxy.IsTrustedAs(ResolverProxy)
}

// ResolveOn finds the records of node on a resolver that is set on the node at.
func (v View) ResolveOn(resolver sluice.Address, at, node sluice.Hash) Resolution {
	if resolver == nobody {
		return Resolution{}
	}
	r := Resolution{Resolver: resolver, At: at, Indexed: v.IsTrustedResolver(resolver)}
	r.NeedsLiveRead = !r.Indexed
	var top Shelf
	if !v.Deployment.Trusts(resolver) {
		top, _ = v.Rows.Shelf(ShelfKey{resolver, root})
	}
	own, _ := v.Rows.Shelf(ShelfKey{resolver, node})
	switch {
	case top.Link != nil:
		r.defaultCoin, r.Records = true, &RecordKey{Resolver: resolver, Node: *top.Link}
		if own.Link != nil && *own.Link != root {
			r.Records.Node = *own.Link
		}
	case at == node:
		r.defaultCoin, r.Records = v.Deployment.hasDefaultCoin(resolver), &RecordKey{Resolver: resolver, Node: node, Version: own.Version}
	}
	return r
}

// Record returns one of a name's records, which is empty if it has none such.
// An EVM chain's address is ENSIP-19's default, where the resolver would give that.
func (v View) Record(r Resolution, kind Kind, slot sluice.Hash) Record {
	if r.Records == nil {
		return Record{}
	}
	key := *r.Records
	key.Kind, key.Slot = kind, slot
	record, found := v.Rows.Record(key)
	if !found && kind == Coin && r.defaultCoin && isEVM(slot) {
		key.Slot = CoinSlot(defaultCoin)
		record, _ = v.Rows.Record(key)
	}
	record.Kind, record.Slot = kind, slot
	return record.ClearZeroAddress()
}
