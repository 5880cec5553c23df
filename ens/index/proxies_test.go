package index_test

import (
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"sluice"
	"sluice/ens/index"
)

// Implementations on mainnet. The expected values follow from their verified sources.
var (
	launchRegistry  = common.HexToAddress("0xfaa23592aca10a6d8875b18ea86954e8eb6d8d72")
	revisedRegistry = common.HexToAddress("0x3269b830b61b3186dc6d2f57cab118e2fbc3e2df")
	wrapperRegistry = common.HexToAddress("0xe86a4ef4d7a210aaa1d6a9594fc7add7cd2cf888")
	linkingResolver = common.HexToAddress("0x565b0f456a04ac9b48758190e90030623cff57c5")
)

func (w *world) upgradeProxy(proxy, implementation sluice.Address) {
	w.tb.Helper()
	w.emit(proxy, "Upgraded(address indexed)", implementation)
}

func (w *world) announceProxy(proxy, implementation, sender sluice.Address) {
	w.tb.Helper()
	w.emit(mainnet.ProxyFactories[0], "ProxyDeployed(address indexed, address indexed, uint256, address)", sender, proxy, 0, implementation)
}

func (w *world) deployProxy(proxy, implementation, sender sluice.Address) {
	w.tb.Helper()
	w.upgradeProxy(proxy, implementation)
	w.announceProxy(proxy, implementation, sender)
}

func TestRegistryIsTrustedOnlyWhileItsLogsAgreeWithItsCode(t *testing.T) {
	id := hash("sub").Big()
	mintToken := func(w *world) { w.emit(first, single, alice, nobody, alice, id, 1) }
	logResource := func(w *world) { w.emit(first, "TokenResource(uint256 indexed, uint256 indexed)", id, id) }
	for _, tc := range []struct {
		name            string
		emitLogs        func(*world)
		expectedTrusted bool
	}{
		{"an upgrade to a later build", func(w *world) {
			w.deployProxy(first, launchRegistry, alice)
			w.upgradeProxy(first, revisedRegistry)
		}, true},
		{"an upgrade to a resolver and back", func(w *world) {
			w.deployProxy(first, launchRegistry, alice)
			w.upgradeProxy(first, linkingResolver)
			w.upgradeProxy(first, launchRegistry)
		}, false},
		{"a known implementation that only the proxy has logged", func(w *world) { w.upgradeProxy(first, launchRegistry) }, false},
		{"unknown code that logs a known implementation", func(w *world) {
			w.upgradeProxy(first, mallory)
			w.upgradeProxy(first, launchRegistry)
			w.announceProxy(first, mallory, alice)
		}, false},
		{"a wrapper registry from a migration", func(w *world) { w.deployProxy(first, wrapperRegistry, mainnet.LockedMigration) }, true},
		{"a wrapper registry from anyone else", func(w *world) { w.deployProxy(first, wrapperRegistry, mallory) }, false},
		{"a registration that mints first", func(w *world) {
			w.deployProxy(first, launchRegistry, alice)
			w.enter(first, "sub", alice, year)
			mintToken(w)
			logResource(w)
			w.update(first, "sub", "Resolver", resolver2023, alice)
		}, true},
		{"a registration that mints last", func(w *world) {
			w.deployProxy(first, revisedRegistry, alice)
			w.enter(first, "sub", alice, year)
			w.update(first, "sub", "Resolver", resolver2023, alice)
			logResource(w)
			mintToken(w)
		}, true},
		{"a resolver that is set from the callback of the mint", func(w *world) {
			w.deployProxy(first, launchRegistry, alice)
			w.enter(first, "sub", alice, year)
			mintToken(w)
			w.update(first, "sub", "Resolver", resolver2020, alice)
			logResource(w)
			w.update(first, "sub", "Resolver", resolver2023, alice)
		}, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := v1(t)
			w.Block++
			tc.emitLogs(w)
			w.enter(ethRegistry, "name", alice, year)
			w.update(ethRegistry, "name", "Subregistry", first, alice)
			same(t, "NeedsLiveRead", w.view().Resolve(index.PathOf("sub.name.eth")).NeedsLiveRead, !tc.expectedTrusted)
		})
	}
}

func TestRenewingAnUnregisteredNameRestoresItsResolverOnlyInEarlyBuilds(t *testing.T) {
	for implementation, expected := range map[sluice.Address]sluice.Address{launchRegistry: resolver2023, revisedRegistry: nobody} {
		w := v1(t)
		w.Block++
		w.deployProxy(first, implementation, alice)
		w.enter(ethRegistry, "name", alice, year)
		w.update(ethRegistry, "name", "Subregistry", first, alice)
		w.enter(first, "sub", alice, year)
		w.update(first, "sub", "Resolver", resolver2023, alice)
		w.emit(first, "LabelUnregistered(uint256 indexed, address indexed)", hash("sub").Big(), alice)
		w.emit(first, "ExpiryUpdated(uint256 indexed, uint64 indexed, address indexed)", hash("sub").Big(), year, alice)
		same(t, "the resolver", w.name("sub.name.eth").Resolver, expected)
	}
}

func TestAnUpgradedWrapperRegistryCannotChangeWhatAnotherRegistryWraps(t *testing.T) {
	w := v1(t)
	w.Block++
	w.create("free.name.eth", wrapper)
	w.wrap("free.name.eth", bob, 65536, year)
	for label, registry := range map[string]sluice.Address{"name": first, "other": second} {
		w.deployProxy(registry, wrapperRegistry, mainnet.LockedMigration)
		w.enter(ethRegistry, label, alice, year)
		w.update(ethRegistry, label, "Subregistry", registry, mainnet.LockedMigration)
	}
	w.upgradeProxy(second, mallory)
	w.enter(second, "sub", mallory, year)
	w.update(second, "sub", "Subregistry", first, second)
	same(t, "the owner", w.name("free.name.eth").Owner, bob)
}

func TestAnExpiredEntryBelowALiveEntryHasNoSubregistry(t *testing.T) {
	w := v1(t)
	w.Block++
	untrustedRegistry := sluice.Address{3}
	w.deployProxy(first, launchRegistry, alice)
	w.enter(ethRegistry, "name", alice, 2*year)
	w.update(ethRegistry, "name", "Subregistry", untrustedRegistry, alice)
	w.enter(first, "sub", alice, year)
	w.update(first, "sub", "Subregistry", second, alice)
	for now, expected := range map[int64]sluice.Address{year - 1: second, year: nobody} {
		w.at(now)
		view := w.view()
		view.GetLiveEntry = func(sluice.Address, index.Path) (index.Entry, bool) { return index.Entry{Subregistry: first}, true }
		actual, _ := view.GetSubregistry(new(view.Name(index.PathOf("sub.live.name.eth"))))
		same(t, "the subregistry", actual, expected)
	}
}
