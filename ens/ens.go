// Package ens is the `ens` key of the config: an index of ENS that agrees with its
// contracts, and routes that answer from it.
//
// An answer is true of one block, which it names, and takes the time from that
// block. A value that no log carries is unknown, not empty, until it has been read.
package ens

import (
	"cmp"

	"sluice"
	"sluice/ens/index"
	"sluice/ens/labels"
)

var nobody sluice.Address

// Extension is for sluice.Main.
func Extension() *sluice.Extension {
	e := sluice.NewExtension("ens", setUp)
	addImportCommand(e)
	return e
}

func setUp(s *sluice.Setup, given settings) error {
	chain, err := given.chain(s.Chains)
	if err != nil {
		return err
	}
	d, deploymentErr := given.deployment(chain)
	sources, sourcesErr := given.sources(s.Dir)
	gateways, gatewaysErr := given.gateways()
	if err := cmp.Or(deploymentErr, sourcesErr, gatewaysErr); err != nil {
		return err
	}
	ix := index.New(d)
	s.AddHandler(ix.Handler)

	clock := &clock{chainID: d.ChainID}
	s.AddSQL(clockTable)
	s.AddSQL(clockFunction)
	s.AddJob("clock", ix.Handler, clock.note)
	s.AddSQL(readingsTable)
	s.AddJob("reader", ix.Handler, newReader(ix).step)
	labels.AddJobs(s, ix, sources)
	s.AddSQL(rowsFunction())
	addNamesView(s, &ix.Deployment)

	api := newService(ix, chain.Name, clock, gateways)
	sluice.Get(s, "/api/whois/{name}", "An ENS name's owners, expiry and resolver", api.whois)
	sluice.Post(s, "/api/whois/bulk", "Up to 500 ENS names or namehashes at once", api.bulk)
	sluice.Get(s, "/api/search-domains", "Search ENS names", api.search)
	sluice.Get(s, "/api/expiring-domains", "The .eth names that expire in a period", api.expiring)
	sluice.Get(s, "/api/domain/{name}/records", "An ENS name's records", api.records)
	sluice.Get(s, "/api/domain/{name}/events", "An ENS name's events, newest first", api.events)
	sluice.Get(s, "/api/domain/{name}/subnames", "The names directly under an ENS name", api.subnames)
	sluice.Get(s, "/api/address/{address}/domains", "An address's ENS names", api.domains)
	sluice.Get(s, "/api/address/{address}/domain-count", "How many ENS names an address has", api.domainCount)
	sluice.Get(s, "/api/address/{address}/primary-name", "An address's primary name in ENS", api.primaryName)
	return nil
}
