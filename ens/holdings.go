package ens

import (
	"context"
	"slices"

	"sluice"
	"sluice/ens/catalog"
	"sluice/ens/index"
)

var roles = map[string]index.Role{
	"effective_owner": index.EffectiveOwner, "registry_owner": index.RegistryOwner,
	"registrar_owner": index.RegistrarOwner, "wrapper_owner": index.WrapperOwner, "resolver": index.Resolver,
}

type holderQuestion struct {
	addressQuestion
	Role string `query:"address_type" default:"effective_owner" enum:"effective_owner,registry_owner,registrar_owner,wrapper_owner,resolver"`
}

// holdings hands use a filter for the address's names, and those that the filter leaves out.
func (s *service) holdings(ctx context.Context, server *sluice.Server, q holderQuestion, use func(*listing, catalog.Filter, []catalog.Entry) error) error {
	address, err := q.parse()
	if err != nil {
		return err
	}
	return s.list(ctx, server, func(l *listing) error {
		h := catalog.Holding{Address: address, Role: roles[q.Role]}
		others, err := l.heldBelowV2(ctx, h)
		if err != nil {
			return err
		}
		return use(l, catalog.Filter{Holding: &h, Now: l.Now}, others)
	})
}

func unexpired(f catalog.Filter, subnames []catalog.Entry) (catalog.Filter, []catalog.Entry) {
	f.Unexpired = true
	return f, slices.DeleteFunc(subnames, func(e catalog.Entry) bool { return index.Expired(f.Now, e.Expiry, 0) })
}

type domainsQuestion struct {
	holderQuestion
	IncludeExpired bool `query:"include_expired" doc:"Whether to list the names that are past grace."`
	sortQuestion
	pageQuestion
}

type addressDomains struct {
	Address sluice.Address `json:"address"`
	Role    string         `json:"address_type"`
	Names
}

func (s *service) domains(ctx context.Context, server *sluice.Server, q domainsQuestion) (answer addressDomains, err error) {
	err = s.holdings(ctx, server, q.holderQuestion, func(l *listing, f catalog.Filter, others []catalog.Entry) (err error) {
		if !q.IncludeExpired {
			f, others = unexpired(f, others)
		}
		answer = addressDomains{Address: f.Holding.Address, Role: q.Role}
		answer.Names, err = l.page(f, others, q.pageQuestion, q.byExpiry())
		return err
	})
	return answer, err
}

type domainCount struct {
	Address    sluice.Address `json:"address"`
	Role       string         `json:"address_type"`
	Count      int            `json:"count"`
	Active     int            `json:"active_count" doc:"Registered, in grace, or with no expiry."`
	Expired    int            `json:"expired_count" doc:"Past grace."`
	Incomplete bool           `json:"incomplete,omitempty" doc:"Set if names may be missing, since a registry could not be read."`
	AsOf       moment         `json:"as_of"`
}

func (s *service) domainCount(ctx context.Context, server *sluice.Server, q holderQuestion) (answer domainCount, err error) {
	err = s.holdings(ctx, server, q, func(l *listing, f catalog.Filter, others []catalog.Entry) error {
		all := l.names.Count(f) + len(others)
		f, others = unexpired(f, others)
		active := l.names.Count(f) + len(others)
		answer = domainCount{f.Holding.Address, q.Role, all, active, all - active, l.isIncomplete, l.asOf}
		return nil
	})
	return answer, err
}
