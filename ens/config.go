package ens

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"sluice"
	"sluice/ens/ccip"
	"sluice/ens/index"
	"sluice/ens/labels"
)

// settings are the value of the ens key. What is left out is as built in.
type settings struct {
	Chain   string `doc:"The chain's name, if several could have ENS."`
	Start   *int64 `doc:"One first block for every contract, for a local chain."`
	V2Block *int64 `sluice:"v2_block" doc:"The block from which ENSv2 decides."`

	LabelSources    []labelSource `doc:"Where else to ask for unknown labels."`
	CCIPRead        bool          `sluice:"ccip_read" doc:"Whether live answers follow off-chain gateways."`
	PrivateGateways []string      `doc:"Networks, such as 10.1.0.0/16, where a gateway may be although they are not public."`

	OldRegistry, Registry, AuctionRegistrar, OldRegistrar, Registrar *sluice.Address
	WrappedController, Wrapper, SubdomainRegistrar                   *sluice.Address
	ReverseRegistrar, DefaultReverseRegistrar                        *sluice.Address
	DefaultReverseResolver, LegacyReverseResolver, UniversalResolver *sluice.Address
	Controllers, Resolvers, DefaultCoinResolvers                     *[]sluice.Address
	DNSRegistrars                                                    *[]sluice.Address `sluice:"dns_registrars"`

	ETHRegistry                              *sluice.Address   `sluice:"eth_registry"`
	V2Registrars                             *[]sluice.Address `sluice:"v2_registrars"`
	V1Resolver                               *sluice.Address   `sluice:"v1_resolver"`
	V2Resolver                               *sluice.Address   `sluice:"v2_resolver"`
	RootRegistry, LockedMigration, Graveyard *sluice.Address

	ProxyFactories, ResolverImplementations, RegistryImplementations *[]sluice.Address
	WrapperRegistryImplementations, RevisedRegistries                *[]sluice.Address
}

type labelSource struct {
	Rainbow string   `doc:"The URL of an ENSRainbow server."`
	Command []string `doc:"A program and its arguments, which reads unknown hashes and prints candidates."`
}

func (s *settings) sources(dir string) (sources []labels.Source, err error) {
	for _, given := range s.LabelSources {
		var source labels.Source
		switch {
		case (given.Rainbow == "") == (len(given.Command) == 0):
			err = errors.New("each of label_sources must have either rainbow or command")
		case given.Rainbow != "":
			source, err = labels.Rainbow(given.Rainbow)
		default:
			source = labels.Command(dir, given.Command)
		}
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// gateways is nil, and follows none, unless ccip_read is set.
func (s *settings) gateways() (follower *ccip.Follower, err error) {
	allowed := make([]netip.Prefix, len(s.PrivateGateways))
	for i, text := range s.PrivateGateways {
		if allowed[i], err = netip.ParsePrefix(text); err != nil || !s.CCIPRead {
			return nil, errors.New("private_gateways needs ccip_read: true, and takes networks such as 10.1.0.0/16 or 10.1.2.3/32")
		}
	}
	if s.CCIPRead {
		follower = ccip.New(ccip.Options{Allow: allowed, Timeout: liveTimeout})
	}
	return follower, nil
}

func builtIn(chainID int64) (index.Deployment, bool) {
	for _, d := range []index.Deployment{index.Mainnet(), index.Sepolia()} {
		if d.ChainID == chainID {
			return d, true
		}
	}
	return index.Deployment{ChainID: chainID}, false
}

// chain is the one that is named, or the only one, or the only one that is known to have ENS.
func (s *settings) chain(chains []sluice.Chain) (sluice.Chain, error) {
	var names []string
	var fitting []sluice.Chain
	for _, c := range chains {
		names = append(names, c.Name)
		if _, known := builtIn(c.ID); c.Name == s.Chain || s.Chain == "" && (known || len(chains) == 1) {
			fitting = append(fitting, c)
		}
	}
	if len(fitting) != 1 {
		return sluice.Chain{}, errors.New("set chain to the one that ENS is on, out of " + strings.Join(names, ", "))
	}
	return fitting[0], nil
}

func (s *settings) deployment(c sluice.Chain) (index.Deployment, error) {
	d, known := builtIn(c.ID)
	if !known && s.Registry == nil {
		return d, fmt.Errorf("addresses are built in only for mainnet (id 1) and Sepolia (id 11155111), and %s has id %d; "+
			"give the address of registry, and of each other contract that it has", c.Name, c.ID)
	}
	s.override(&d)
	if s.Start != nil {
		d = d.From(*s.Start)
	}
	if d.ETHRegistry.Address == nobody {
		d.V2Block = math.MaxInt64
	} else {
		replace(&d.V2Block, s.V2Block)
	}
	return d, nil
}

func (s *settings) override(d *index.Deployment) {
	for address, given := range map[*sluice.Address]*sluice.Address{
		&d.DefaultReverseResolver: s.DefaultReverseResolver, &d.UniversalResolver: s.UniversalResolver,
		&d.LegacyReverseResolver: s.LegacyReverseResolver, &d.ETHRegistry.Address: s.ETHRegistry, &d.RootRegistry.Address: s.RootRegistry,
		&d.LockedMigration: s.LockedMigration, &d.Graveyard: s.Graveyard, &d.V1Resolver: s.V1Resolver, &d.V2Resolver: s.V2Resolver,
	} {
		replace(address, given)
	}
	for addresses, given := range map[*[]sluice.Address]*[]sluice.Address{
		&d.Resolvers: s.Resolvers, &d.DefaultCoinResolvers: s.DefaultCoinResolvers, &d.ProxyFactories: s.ProxyFactories,
		&d.ResolverImplementations: s.ResolverImplementations, &d.RegistryImplementations: s.RegistryImplementations,
		&d.WrapperRegistryImplementations: s.WrapperRegistryImplementations, &d.RevisedRegistries: s.RevisedRegistries,
	} {
		replace(addresses, given)
	}

	// A contract that is not built in is looked for from the first block of its version of ENS.
	v1, v2 := d.OldRegistry.Start, d.ETHRegistry.Start
	for contract, given := range map[*index.Contract]*sluice.Address{
		&d.OldRegistry: s.OldRegistry, &d.Registry: s.Registry, &d.AuctionRegistrar: s.AuctionRegistrar,
		&d.OldRegistrar: s.OldRegistrar, &d.Registrar: s.Registrar, &d.WrappedController: s.WrappedController,
		&d.Wrapper: s.Wrapper, &d.SubdomainRegistrar: s.SubdomainRegistrar,
		&d.ReverseRegistrar: s.ReverseRegistrar, &d.DefaultReverseRegistrar: s.DefaultReverseRegistrar,
	} {
		if given != nil && *given != contract.Address {
			*contract = index.Contract{Address: *given, Start: v1}
		}
	}
	replaceContracts(&d.Controllers, s.Controllers, v1)
	replaceContracts(&d.DNSRegistrars, s.DNSRegistrars, v1)
	replaceContracts(&d.V2Registrars, s.V2Registrars, v2)
}

func replace[T any](value, given *T) {
	if given != nil {
		*value = *given
	}
}

func replaceContracts(contracts *[]index.Contract, given *[]sluice.Address, start int64) {
	if given == nil {
		return
	}
	known := *contracts
	*contracts = nil
	for _, address := range *given {
		contract := index.Contract{Address: address, Start: start}
		if i := slices.IndexFunc(known, func(c index.Contract) bool { return c.Address == address }); i >= 0 {
			contract = known[i]
		}
		*contracts = append(*contracts, contract)
	}
}
