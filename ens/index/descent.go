package index

import "sluice"

// A descent is the result of following a name down ENSv2's registries.
type descent struct {
	v2       bool // ENSv2 decides the name
	entry    *Entry
	isActive bool           // entry has not expired
	resolver sluice.Address // the nearest
	depth    int            // of the name that has resolver
	// hasUntrustedRegistry is set if the logs of a registry on the path may differ from its getters.
	hasUntrustedRegistry bool
	source               Source // empty unless View.GetLiveEntry was called
}

// GetTopDepth returns the depth of the ancestor whose row says whether ENSv2 decides a name.
func (p Path) GetTopDepth() int {
	if len(p) > 0 && p[0] == ethLabel {
		return 2
	}
	return 1
}

// findEntry finds what ENSv2 says of a name's ownership.
func (v View) findEntry(path Path) descent {
	if !v.HasV2() || len(path) < path.GetTopDepth() {
		return descent{}
	}
	if path[0] != ethLabel {
		if top, _ := v.Rows.Domain(path[:1].Node()); !top.V2 {
			return descent{}
		}
		return v.descend(descent{v2: true}, v.Deployment.RootRegistry.Address, path, 0)
	}
	registry := v.Deployment.ETHRegistry.Address
	top, _ := v.Rows.Entry(EntryOf(registry, path[1]))
	if !top.Registered {
		v.GetLiveEntry = nil
	}
	return v.descend(descent{v2: top.Registered}, registry, path, 1)
}

// descend follows path from the label at index first, which is in registry.
func (v View) descend(found descent, registry sluice.Address, path Path, first int) descent {
	for i := first; i < min(len(path), MaxDepth) && registry != nobody; i++ {
		entry, exists := v.Rows.Entry(EntryOf(registry, path[i]))
		isActive, isTrusted := v.Now < entry.Expiry, v.IsTrustedRegistry(registry)
		found.hasUntrustedRegistry = found.hasUntrustedRegistry || !isTrusted

		var isInV1 bool
		if isTrusted || v.GetLiveEntry == nil {
			isInV1 = !exists && i > first && v.staysInV1(registry, path[i])
		} else if entry, isActive = v.GetLiveEntry(registry, path[:i+1]); isActive { // The getters apply the clock.
			found.source, exists = FromChain, entry != Entry{}
			isInV1 = entry.Resolver == v.Deployment.V1Resolver && entry.Resolver != nobody && entry.Owner == nobody
		} else {
			found.source = Unknown
			return found
		}
		if isInV1 {
			return descent{resolver: v.Deployment.V1Resolver, depth: i + 1, hasUntrustedRegistry: found.hasUntrustedRegistry, source: found.source}
		}
		if exists && i == len(path)-1 {
			found.entry, found.isActive = &entry, isActive
		}
		if !isActive {
			break
		}
		if registry = entry.Subregistry; entry.Resolver != nobody {
			found.resolver, found.depth = entry.Resolver, i+1
		}
	}
	return found
}

// IsTrustedRegistry reports whether a registry's code is known to agree with its logs.
func (v View) IsTrustedRegistry(address sluice.Address) bool {
	if v.Deployment.IsTopRegistry(address) {
		return true
	}
	proxy, _ := v.Rows.Proxy(address)
	return proxy.IsTrustedAs(RegistryProxy, WrapperRegistryProxy)
}

// GetSubregistry returns the registry that has a name's subnames in ENSv2, if any, and whether it is trusted.
func (v View) GetSubregistry(n *Name) (registry sluice.Address, isTrusted bool) {
	if !n.isEntryActive || n.Entry.Subregistry == nobody {
		return nobody, n.Source != Unknown
	}
	return n.Entry.Subregistry, v.IsTrustedRegistry(n.Entry.Subregistry)
}

// staysInV1 says whether a locked name's registry leaves a subname to ENSv1, of which no event tells.
func (v View) staysInV1(registry sluice.Address, labelhash sluice.Hash) bool {
	r, _ := v.Rows.Registry(registry)
	if r.Wraps == root {
		return false
	}
	proxy, _ := v.Rows.Proxy(registry)
	d, _ := v.Rows.Domain(Subnode(r.Wraps, labelhash))
	v.applyClock(&d)
	return d.Fuses&ParentCannotControl != 0 && (d.RegistryOwner != nobody || proxy.IsRevised)
}
