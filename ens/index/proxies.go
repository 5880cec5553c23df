package index

import (
	"slices"

	"sluice"
)

// ProxyKind is the kind of implementation behind a Proxy.
type ProxyKind string

// The kinds of implementation whose logs are known to agree with their getters.
const (
	ResolverProxy        ProxyKind = "resolver"
	RegistryProxy        ProxyKind = "registry"
	WrapperRegistryProxy ProxyKind = "wrapper_registry"
)

// Proxy is a row of ens_proxies: what is known of the code of a user's resolver or registry.
// Any contract can log ENSv2's events, so only the factory's own log identifies one.
type Proxy struct {
	Address    sluice.Address
	Kind       ProxyKind // empty for an unknown implementation
	IsDeployed bool      // by one of the deployment's factories
	// IsDistrusted is permanent: unknown code may have written any storage without a log.
	IsDistrusted bool
	IsRevised    bool // see Deployment.RevisedRegistries
	// RegistrationStep is zero between transactions; see followReentrancy.
	RegistrationStep int32
}

// IsTrustedAs reports whether the proxy has only ever run known code of one of these kinds.
func (p Proxy) IsTrustedAs(kinds ...ProxyKind) bool {
	return p.IsDeployed && !p.IsDistrusted && slices.Contains(kinds, p.Kind)
}

func (d *Deployment) getProxyKind(implementation sluice.Address) ProxyKind {
	switch {
	case slices.Contains(d.ResolverImplementations, implementation):
		return ResolverProxy
	case slices.Contains(d.RegistryImplementations, implementation):
		return RegistryProxy
	case slices.Contains(d.WrapperRegistryImplementations, implementation):
		return WrapperRegistryProxy
	}
	return ""
}

func (x *Index) followProxies(everyone *sluice.Contract, start int64) {
	type upgraded struct{ Implementation sluice.Address }
	type deployed struct{ Sender, Proxy, Implementation sluice.Address }

	// An initializer runs before ProxyDeployed and can upgrade, so Upgraded is followed on every contract.
	on(x, everyone, "Upgraded(address indexed implementation)", func(e event, p upgraded) {
		if proxy, found := e.Proxies.Get(e.ctx, e.ctx.Address); found || e.Deployment.getProxyKind(p.Implementation) != "" {
			e.Proxies.Put(e.ctx, e.Deployment.setImplementation(proxy, p.Implementation))
		}
	})
	var factories []Contract
	for _, address := range x.Deployment.ProxyFactories {
		factories = append(factories, Contract{address, start})
	}
	on(x, x.at(factories...), "ProxyDeployed(address indexed sender, address indexed proxy, uint256 salt, address implementation)", func(e event, p deployed) {
		proxy, found := e.Proxies.Get(e.ctx, p.Proxy)
		if !found || e.Deployment.getProxyKind(p.Implementation) != proxy.Kind {
			proxy = e.Deployment.setImplementation(proxy, p.Implementation)
		}
		proxy.IsDeployed = true
		// Only a migration logs which name a wrapper registry delegates to ENSv1.
		if proxy.Kind == WrapperRegistryProxy && p.Sender != e.Deployment.LockedMigration && !e.isWrapperRegistry(p.Sender) {
			proxy.IsDistrusted = true
		}
		e.Proxies.Put(e.ctx, proxy)
	})
	x.followReentrancy(everyone)
}

func (d *Deployment) setImplementation(proxy Proxy, implementation sluice.Address) Proxy {
	kind := d.getProxyKind(implementation)
	proxy.IsDistrusted = proxy.IsDistrusted || kind == "" || proxy.Kind != "" && proxy.Kind != kind
	proxy.Kind, proxy.IsRevised = kind, slices.Contains(d.RevisedRegistries, implementation)
	return proxy
}

func (e event) isWrapperRegistry(address sluice.Address) bool {
	proxy, _ := e.Proxies.Get(e.ctx, address)
	return proxy.IsTrustedAs(WrapperRegistryProxy)
}

// The values of Proxy.RegistrationStep.
const (
	notRegistering = iota
	labelRegistered
	tokenMinted
)

// followReentrancy distrusts a registry that is changed from the callback of a mint. Most builds
// log a new entry's resolver and subregistry after that callback, and so after what has replaced them.
// TokenResource is logged once the callback has returned.
func (x *Index) followReentrancy(everyone *sluice.Contract) {
	on(x, everyone, "TokenResource(uint256 indexed id, uint256 indexed resource)", func(e event, _ struct{}) {
		if proxy, found := e.Proxies.Get(e.ctx, e.ctx.Address); found {
			proxy.IsDistrusted = proxy.IsDistrusted || proxy.RegistrationStep == notRegistering
			proxy.RegistrationStep = notRegistering
			e.Proxies.Put(e.ctx, proxy)
		}
	})
}

// advanceRegistration records that the emitting registry has changed an entry.
func (e event) advanceRegistration() {
	proxy, found := e.Proxies.Get(e.ctx, e.ctx.Address)
	step := proxy.RegistrationStep
	switch {
	case e.name == "LabelRegistered":
		step = labelRegistered
	case e.name == "TransferSingle" && step == labelRegistered:
		step = tokenMinted
	case step == tokenMinted:
		step = notRegistering
	}
	if found && step != proxy.RegistrationStep {
		proxy.RegistrationStep = step
		e.Proxies.Put(e.ctx, proxy)
	}
}
