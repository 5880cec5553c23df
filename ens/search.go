package ens

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"sluice"
	"sluice/ens/catalog"
	"sluice/ens/index"
	"sluice/ens/normalize"
)

type sortQuestion struct {
	SortBy string `query:"sort_by" default:"full_name" enum:"full_name,expiry_timestamp" doc:"Unknown labels, and names that never expire, come last."`
}

func (q sortQuestion) byExpiry() bool { return q.SortBy == "expiry_timestamp" }

type searchQuestion struct {
	Text      string `query:"q" maxLength:"255" doc:"Text to find in the label, which is normalised. With a dot, it is sought in the full name."`
	Match     string `query:"match" default:"substring" enum:"substring,prefix"`
	FullName  bool   `query:"search_full_name" doc:"Whether to look in the full name, and in reverse names."`
	Status    string `query:"status" enum:"registered,grace,premium,available" doc:"Gives only names directly under eth. A name that nobody has ever had is not in the index."`
	MinLength int    `query:"min_length" minimum:"1" doc:"Of the label, in Unicode code points."`
	MaxLength int    `query:"max_length" minimum:"1"`
	sortQuestion
	pageQuestion
}

func (s *service) search(ctx context.Context, server *sluice.Server, q searchQuestion) (answer Names, err error) {
	parts := strings.Split(strings.TrimSpace(q.Text), ".")
	for i, part := range parts {
		if _, bracketed := index.Bracketed(part); bracketed {
			return answer, sluice.Refuse(http.StatusBadRequest, "search is by text; ask /api/whois for a name with a hash in it")
		}
		if parts[i], err = normalize.Fragment(part); err != nil {
			return answer, sluice.Refuse(http.StatusBadRequest, "no ENS name has this in it: %v", err)
		}
	}
	f := catalog.Filter{
		Text: strings.Join(parts, "."), Prefix: q.Match == "prefix", FullName: q.FullName,
		Status: index.Status(q.Status), MinLength: q.MinLength, MaxLength: q.MaxLength,
	}
	err = s.list(ctx, server, func(l *listing) (err error) {
		if q.byExpiry() && l.HasV2() {
			answer, err = l.searchByExpiry(ctx, f, q.pageQuestion)
		} else {
			answer, err = l.page(f, nil, q.pageQuestion, q.byExpiry())
		}
		return err
	})
	return answer, err
}

// searchByExpiry looks up the expiry of names below a name of ENSv2, for which the catalog has only ENSv1's.
// It omits the lookup for those that must come after the page, which in a broad search is nearly all.
func (l *listing) searchByExpiry(ctx context.Context, f catalog.Filter, q pageQuestion) (Names, error) {
	if err := q.validateRange(); err != nil {
		return Names{}, err
	}
	f.Now = l.Now
	catalogFilter := f
	catalogFilter.ExcludeBelowV2 = true
	maxExpiry, mayEntryBeOnPage := l.names.FindNthExpiry(catalogFilter, q.Page*q.PageSize), true
	if maxExpiry != 0 {
		err := l.db.QueryRow(ctx, earlyEntryQuery, l.at.ChainID, strconv.FormatUint(maxExpiry, 10),
			l.Deployment.ETHRegistry.Address[:], l.Deployment.RootRegistry.Address[:], index.ETH[:]).Scan(&mayEntryBeOnPage)
		if err != nil {
			return Names{}, err
		}
	}
	names, omittedCount := l.names.ListBelowV2(f, func(v1Expiry uint64) bool {
		return mayEntryBeOnPage || v1Expiry != 0 && v1Expiry <= maxExpiry
	})
	subnames, err := l.lookUpExpiries(names)
	if err != nil {
		return Names{}, err
	}
	answer, err := l.page(catalogFilter, subnames, q, true)
	answer.Total += omittedCount
	return answer, err
}

// earlyEntryQuery selects whether a trusted registry that can be below a name has an entry that expires by $2.
// $3 and $4 are the .eth and the root registry, which an owner can also set as a subregistry, and $5 is the node of eth.
const earlyEntryQuery = `
	select exists (
		select from (
			select address from ens_proxies where chain_id = $1 and is_deployed and not is_distrusted and kind <> 'resolver'
			union select subregistry from ens_entries where chain_id = $1 and subregistry in ($3, $4) and node <> $5
		) r, lateral (select from ens_entries where (registry, chain_id) = (r.address, $1) and expiry <= $2::text::numeric limit 1) e)`

// lookUpExpiries gives a name below an untrusted registry no expiry, since a search may match more than one request can read live.
func (l *listing) lookUpExpiries(names []string) ([]catalog.Entry, error) {
	entries, paths := make([]catalog.Entry, len(names)), make([]index.Path, len(names))
	for i, name := range names {
		paths[i] = index.PathOf(name)
	}
	return entries, l.settle(func() {
		view := l.View
		view.GetLiveEntry = func(sluice.Address, index.Path) (index.Entry, bool) { return index.Entry{}, false }
		for i, path := range paths {
			entries[i] = catalog.Entry{Name: names[i], Expiry: view.Name(path).Expiry}
		}
	})
}
