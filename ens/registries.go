package ens

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"sluice"
	"sluice/ens/catalog"
	"sluice/ens/index"
)

// What a name below a name of ENSv2 is depends on every registry above it. So the
// catalog leaves these to be looked up one by one.

// A link is an entry of a registry. For one that leads to another registry, Home says whether that first hung there.
type link struct {
	Registry    sluice.Address
	Labelhash   sluice.Hash
	Subregistry sluice.Address
	Home        bool
}

func (l *listing) links(ctx context.Context, query string, args ...any) ([]link, error) {
	rows, _ := l.db.Query(ctx, query, append([]any{l.at.ChainID, strconv.FormatUint(l.Now, 10)}, args...)...)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[link])
}

// heldBelowV2 returns the names that an address holds there, with each entry under the first name that leads to it.
func (l *listing) heldBelowV2(ctx context.Context, h catalog.Holding) (held []catalog.Entry, err error) {
	paths, err := l.entriesOf(ctx, h)
	if err != nil {
		return nil, err
	}
	for _, name := range l.names.Doubtful(h) {
		paths = append(paths, l.pathOf(strings.Split(name, ".")))
	}
	err = l.settle(func() {
		held, l.isIncomplete = nil, false
		seen := map[index.EntryKey]bool{}
		for _, path := range paths {
			n, name := l.Name(path), l.Spell(path)
			l.isIncomplete = l.isIncomplete || n.Source == index.Unknown
			key := index.EntryKey{ID: n.Node} // for a name that stays in ENSv1
			if n.Entry != nil {
				key = index.EntryOf(n.Entry.Registry, n.Labelhash)
			}
			if l.Deployment.Holders(&n)[h.Role] == h.Address && !seen[key] && l.Name(path[:path.GetTopDepth()]).V2 {
				held, seen[key] = append(held, catalog.Entry{Name: name, Expiry: n.Expiry}), true
			}
		}
	})
	return held, err
}

var entryColumns = map[index.Role]string{index.EffectiveOwner: "owner", index.RegistryOwner: "owner", index.Resolver: "resolver"}

// entriesOf names each live entry that an address holds in a registry other than that of eth or the root.
// An untrusted registry's getters may contradict its logs, so a second name that avoids such registries may follow.
func (l *listing) entriesOf(ctx context.Context, h catalog.Holding) (paths []index.Path, err error) {
	column, ethRegistry, rootRegistry := entryColumns[h.Role], l.Deployment.ETHRegistry.Address, l.Deployment.RootRegistry.Address
	if !l.HasV2() || column == "" || h.Address == nobody {
		return nil, nil
	}
	entries, err := l.links(ctx, `
		select registry, labelhash, subregistry, false from ens_entries
		where chain_id = $1 and expiry > $2::text::numeric and `+column+` = $3 and registry not in ($4, $5)`, h.Address[:], ethRegistry[:], rootRegistry[:])
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	var registries [][]byte
	for _, entry := range entries {
		registries = append(registries, entry.Registry[:])
	}
	above, err := l.links(ctx, `
		with recursive reached (address) as (
			select unnest($3::bytea[])
			union
			select registry from reached join ens_entries on subregistry = address where chain_id = $1 and expiry > $2::text::numeric
		)
		select registry, labelhash, subregistry, coalesce(node = home, false)
		from reached join ens_entries e on subregistry = reached.address left join ens_registries r using (chain_id, address)
		where chain_id = $1 and expiry > $2::text::numeric order by labelhash, registry`, registries)
	if err != nil {
		return nil, err
	}
	var trustedLinks []link
	err = l.settle(func() {
		trustedLinks = slices.DeleteFunc(slices.Clone(above), func(candidate link) bool { return !l.IsTrustedRegistry(candidate.Registry) })
	})
	loggedPaths, trustedPaths := nameRegistries(ethRegistry, rootRegistry, above), nameRegistries(ethRegistry, rootRegistry, trustedLinks)
	for _, entry := range entries {
		for _, parent := range slices.CompactFunc([]index.Path{loggedPaths[entry.Registry], trustedPaths[entry.Registry]}, slices.Equal) {
			if parent != nil {
				paths = append(paths, append(slices.Clip(parent), entry.Labelhash))
			}
		}
	}
	return paths, err
}

// nameRegistries gives each registry that can be reached one name. Anyone can hang a registry
// under a name of their own, so it is the name that it first hung under while that leads to it, and else a shortest.
func nameRegistries(ethRegistry, rootRegistry sluice.Address, links []link) map[sluice.Address]index.Path {
	from := map[sluice.Address][]link{}
	for _, l := range links {
		from[l.Registry] = append(from[l.Registry], l)
	}
	named, order := map[sluice.Address]index.Path{ethRegistry: index.PathOf("eth"), rootRegistry: {}}, []sluice.Address{ethRegistry, rootRegistry}
	for _, homesOnly := range []bool{true, false} {
		for i := 0; i < len(order); i++ {
			parent := named[order[i]]
			for _, l := range from[order[i]] {
				if named[l.Subregistry] == nil && (l.Home || !homesOnly) && len(parent)+2 <= index.MaxDepth {
					named[l.Subregistry], order = append(slices.Clip(parent), l.Labelhash), append(order, l.Subregistry)
				}
			}
		}
	}
	return named
}

// lodgers returns a name's subnames in a registry that first hung elsewhere, which have no rows of their own.
func (l *listing) lodgers(ctx context.Context, parent index.Path) (lodgers []catalog.Entry, err error) {
	var registry index.Registry
	err = l.settle(func() {
		address, isTrusted := l.GetSubregistry(new(l.Name(parent)))
		l.isIncomplete = !isTrusted || l.Deployment.IsTopRegistry(address) // whose millions of entries are not listed
		if registry = (index.Registry{}); address != nobody {
			registry, _ = l.Rows.Registry(address)
		}
	})
	if err != nil || registry.Address == nobody || registry.Home == parent.Node() || len(parent) == index.MaxDepth {
		return nil, err
	}
	rows, _ := l.db.Query(ctx, "select labelhash from ens_entries where chain_id = $1 and registry = $2", l.at.ChainID, registry.Address[:])
	labelhashes, err := pgx.CollectRows(rows, pgx.RowTo[sluice.Hash])
	if err != nil {
		return nil, err
	}
	err = l.settle(func() {
		lodgers = nil
		for _, labelhash := range labelhashes {
			if path := append(slices.Clip(parent), labelhash); !l.names.Has(path.Node()) {
				lodgers = append(lodgers, catalog.Entry{Name: l.Spell(path)})
			}
		}
	})
	return lodgers, err
}
