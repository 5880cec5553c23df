package ens

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"sluice"
	"sluice/ens/catalog"
	"sluice/ens/index"
)

// maxListed bounds what one request has to put in order.
const maxListed = 200_000

type pageQuestion struct {
	Page     int `query:"page" default:"1" minimum:"1" maximum:"200000" doc:"Pages reach the first 200,000 names."`
	PageSize int `query:"page_size" default:"25" minimum:"1" maximum:"250"`
}

// validateRange rejects a page that ends after the first maxListed names.
func (q pageQuestion) validateRange() error {
	if q.Page*q.PageSize > maxListed {
		return sluice.Refuse(http.StatusBadRequest, "pages reach only the first %d names; narrow the list, or read /v1/tables/ens_names", maxListed)
	}
	return nil
}

// Names is a page of a list of names.
type Names struct {
	Results    []listedName `json:"results" nullable:"false"`
	Total      int          `json:"total" doc:"On all pages."`
	Page       int          `json:"page"`
	PageSize   int          `json:"page_size"`
	Incomplete bool         `json:"incomplete,omitempty" doc:"Set if names may be missing, since a registry's code is unknown."`
	AsOf       moment       `json:"as_of"`
}

type listedName struct {
	Name      string         `json:"name"`
	Display   string         `json:"display" doc:"The same as name."`
	Label     string         `json:"label"`
	Namehash  sluice.Hash    `json:"namehash"`
	Status    *index.Status  `json:"status" doc:"registered, grace, premium or available, for a name directly under eth."`
	Expiry    *string        `json:"expiry_timestamp" doc:"In Unix seconds, without grace."`
	Ownership ownership      `json:"ownership"`
	Resolver  listedResolver `json:"resolver"`
	Source    index.Source   `json:"source" enum:"indexed,live,unknown" doc:"With unknown, its registry could not be read, and its owners, expiry and resolver are null."`
}

type ownership struct {
	Owner     *string `json:"owner"`
	Registry  *string `json:"registry"`
	Registrar *string `json:"registrar"`
	Wrapper   *string `json:"wrapper,omitempty"`
	IsWrapped bool    `json:"is_wrapped"`
}

type listedResolver struct {
	Address *string `json:"address"`
}

// page describes a page of the names that f picks and the others.
func (l *listing) page(f catalog.Filter, others []catalog.Entry, q pageQuestion, byExpiry bool) (Names, error) {
	if err := q.validateRange(); err != nil {
		return Names{}, err
	}
	f.Now = l.Now
	names, total := l.names.Find(f, others, catalog.Page{Offset: (q.Page - 1) * q.PageSize, Limit: q.PageSize, ByExpiry: byExpiry})
	paths := make([]index.Path, len(names))
	for i, name := range names {
		paths[i] = l.pathOf(strings.Split(name, "."))
	}
	answer := Names{make([]listedName, len(names)), total, q.Page, q.PageSize, l.isIncomplete, l.asOf}
	return answer, l.settle(func() {
		for i, path := range paths {
			n := l.Name(path)
			d := l.describe(path, &n)
			answer.Results[i] = listedName{
				d.FullName, d.FullName, d.Label, d.Namehash, d.Status, d.Expiry,
				ownership{d.EffectiveOwner, d.RegistryOwner, d.RegistrarOwner, d.WrapperOwner, d.IsWrapped}, listedResolver{d.Resolver}, n.Source,
			}
		}
	})
}

type subnamesQuestion struct {
	nameQuestion
	pageQuestion
}

func (s *service) subnames(ctx context.Context, server *sluice.Server, q subnamesQuestion) (answer Names, err error) {
	err = s.list(ctx, server, func(l *listing) error {
		parent, err := l.parse(q.Name)
		if err != nil {
			return err
		}
		lodgers, err := l.lodgers(ctx, parent)
		if err == nil {
			answer, err = l.page(catalog.Filter{Parent: new(parent.Node())}, lodgers, q.pageQuestion, false)
		}
		return err
	})
	return answer, err
}

type expiringQuestion struct {
	From int64 `query:"from" minimum:"1" doc:"In Unix seconds, without grace. The default is just after the indexed block."`
	To   int64 `query:"to" minimum:"1" doc:"The default is 30 days after from. Both ends count."`
	pageQuestion
}

func (s *service) expiring(ctx context.Context, server *sluice.Server, q expiringQuestion) (answer Names, err error) {
	err = s.list(ctx, server, func(l *listing) (err error) {
		period := catalog.Period{From: cmp.Or(uint64(q.From), l.Now+1)}
		if period.To = cmp.Or(uint64(q.To), period.From+expiringSoon-1); period.To < period.From {
			return sluice.Refuse(http.StatusBadRequest, "to is before from, which is %d", period.From)
		}
		answer, err = l.page(catalog.Filter{Expiring: &period}, nil, q.pageQuestion, true)
		return err
	})
	return answer, err
}
