package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Group is the stores of several configs, read as one.
type Group []Member

// Member is a store, and the config that fills it.
type Member struct {
	Config string
	*Store
}

// ClashError means that two configs have what only one may. It is fit to show.
type ClashError struct{ What, First, Second, Fix string }

func (e *ClashError) Error() string {
	return fmt.Sprintf("%s and %s %s; %s, or serve them apart", e.First, e.Second, e.What, e.Fix)
}

// Snapshots has one of each member of a Group. Each sees a moment of its own.
type Snapshots struct {
	group Group
	each  []*Snapshot
}

// Answer is Store.Answer for all the members. Connections are taken in one order,
// so two callers never wait for each other.
func (g Group) Answer(ctx context.Context, fn func(Snapshots) error) error {
	all := Snapshots{g, make([]*Snapshot, len(g))}
	var from func(i int) error
	from = func(i int) error {
		if i == len(g) {
			return fn(all)
		}
		return g[i].Read(ctx, func(snapshot *Snapshot) error {
			all.each[i] = snapshot
			return from(i + 1)
		})
	}
	return persist(ctx, func() error { return from(0) })
}

// Tables lists the configured tables by name.
func (s Snapshots) Tables(ctx context.Context) (all []*Served, err error) {
	if len(s.each) == 1 {
		return s.each[0].Tables(ctx)
	}
	owners := map[string]string{} // by name, and by route, which starts with a slash
	for i, snapshot := range s.each {
		tables, err := snapshot.Tables(ctx)
		if err != nil {
			return nil, err
		}
		for _, t := range tables {
			for _, claim := range []string{t.Name, t.Route} {
				if first, taken := owners[claim]; taken && claim != "" {
					return nil, TableClash(claim, first, s.group[i].Config)
				}
				owners[claim] = s.group[i].Config
			}
		}
		all = append(all, tables...)
	}
	slices.SortFunc(all, func(a, b *Served) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// TableClash is the error for a table's name or route that two configs have.
func TableClash(claim, first, second string) error {
	if strings.HasPrefix(claim, "/") {
		return &ClashError{"both have the route " + claim, first, second, "change one"}
	}
	return &ClashError{"both have a table " + claim, first, second, "rename it in one and `sluice run` that"}
}

// Table finds a configured table by name, with the snapshot that it is read from.
func (s Snapshots) Table(ctx context.Context, name string) (*Snapshot, *Served, error) {
	for _, snapshot := range s.each {
		if t, err := snapshot.Table(ctx, name); err != ErrNoTable { //nolint:errorlint // It is never wrapped here.
			return snapshot, t, err
		}
	}
	return nil, nil, ErrNoTable
}

// Status has each chain once, as far on as its slowest table in any member.
func (s Snapshots) Status(ctx context.Context) (*Status, error) {
	if len(s.each) == 1 {
		return s.each[0].Status(ctx)
	}
	all := &Status{Chains: []ChainStatus{}, Tables: []TableStatus{}, Figures: map[string]map[string]float64{}}
	var namers []string // of each of all.Chains
	for i, snapshot := range s.each {
		one, err := snapshot.Status(ctx)
		if err != nil {
			return nil, err
		}
		config := s.group[i].Config
		for _, c := range one.Chains {
			if c.Problem != "" {
				c.Problem = config + ": " + c.Problem
			}
			switch at := slices.IndexFunc(all.Chains, func(o ChainStatus) bool { return o.ID == c.ID || o.Name == c.Name }); {
			case at < 0:
				all.Chains, namers = append(all.Chains, c), append(namers, config)
			case all.Chains[at].ID == c.ID && all.Chains[at].Name == c.Name:
				all.Chains[at].merge(c)
			default:
				what := fmt.Sprintf("disagree on a chain, which is %s with id %d in one and %s with id %d in the other",
					all.Chains[at].Name, all.Chains[at].ID, c.Name, c.ID)
				return nil, &ClashError{what, namers[at], config, "give each chain one name and `sluice run` what has changed"}
			}
		}
		all.Tables = append(all.Tables, one.Tables...)
		maps.Copy(all.Figures, one.Figures)
		if one.ReplicaAge != nil && (all.ReplicaAge == nil || *one.ReplicaAge > *all.ReplicaAge) {
			all.ReplicaAge = one.ReplicaAge
		}
	}
	slices.SortFunc(all.Chains, func(a, b ChainStatus) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortStableFunc(all.Tables, func(a, b TableStatus) int { return cmp.Compare(a.Name, b.Name) })
	for i := range all.Chains {
		all.Chains[i].summarise(all.Tables)
	}
	return all, nil
}

// merge promises only what holds in both.
func (c *ChainStatus) merge(other ChainStatus) {
	c.Head, c.Finalized = max(c.Head, other.Head), min(c.Finalized, other.Finalized)
	c.Checks = slices.DeleteFunc(c.Checks, func(check string) bool { return !slices.Contains(other.Checks, check) })
	c.Distrusted = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Distrusted, other.Distrusted))))
	if other.BackgroundProof != nil && (c.BackgroundProof == nil || other.BackgroundProof.RemainingBlocks > c.BackgroundProof.RemainingBlocks) {
		c.BackgroundProof = other.BackgroundProof
	}
	if c.Problem != "" && other.Problem != "" {
		c.Problem += "; "
	}
	c.Problem += other.Problem
}

// Health has one report for each chain, with every member's endpoints and the age of the oldest.
func (s Snapshots) Health(ctx context.Context) ([]HealthReport, error) {
	all := []HealthReport{}
	for _, snapshot := range s.each {
		reports, err := snapshot.health(ctx)
		if err != nil {
			return nil, err
		}
		for _, r := range reports {
			if at := slices.IndexFunc(all, func(o HealthReport) bool { return o.ChainID == r.ChainID }); at < 0 {
				all = append(all, r)
			} else {
				all[at].Age, all[at].Endpoints = max(all[at].Age, r.Age), append(all[at].Endpoints, r.Endpoints...)
			}
		}
	}
	return all, nil
}

// RecentUnwinds lists the last few of each member's chains, newest first.
func (s Snapshots) RecentUnwinds(ctx context.Context, perChain int) ([]PastUnwind, error) {
	all := []PastUnwind{}
	for _, snapshot := range s.each {
		unwinds, err := snapshot.recentUnwinds(ctx, perChain)
		if err != nil {
			return nil, err
		}
		all = append(all, unwinds...)
	}
	slices.SortFunc(all, func(a, b PastUnwind) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(b.Epoch, a.Epoch)) })
	return all, nil
}
