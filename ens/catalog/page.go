package catalog

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"sluice/ens/index"
)

// Page is part of a list. Names are in order label by label, from their own, with
// unknown labels last. By expiry, those that never expire are last.
type Page struct {
	Offset, Limit int
	ByExpiry      bool
}

// Entry is a name, spelled as View.Spell does.
type Entry struct {
	Name   string
	Expiry uint64
}

// Count is the number of names that f picks.
func (c *Catalog) Count(f Filter) (total int) {
	c.each(&f, func(place) { total++ })
	return total
}

// Find returns a page of the names that f picks and the others together, and the number of all.
func (c *Catalog) Find(f Filter, others []Entry, page Page) (names []string, total int) {
	first, total := c.first(&f, page)
	skipped := min(max(0, page.Offset-len(others)), len(first)) // are before the page wherever the others go
	c.partition(first, skipped)
	type ranked struct {
		Entry
		labels [][]byte
	}
	entries := slices.Clone(others)
	for _, found := range first[skipped:] {
		entries = append(entries, Entry{c.fullName(found.place), c.names[found.place].expiry})
	}
	all := make([]ranked, len(entries))
	for i, e := range entries {
		all[i] = ranked{e, sortKeys(e.Name)}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(page.termOf(a.Expiry), page.termOf(b.Expiry)), slices.CompareFunc(a.labels, b.labels, bytes.Compare))
	})
	for _, e := range all[min(page.Offset-skipped, len(all)):min(page.Offset-skipped+page.Limit, len(all))] {
		names = append(names, e.Name)
	}
	return names, total + len(others)
}

// FindNthExpiry returns the nth earliest expiry, from 1, of the names that f matches, or 0 if fewer than n have one.
func (c *Catalog) FindNthExpiry(f Filter, n int) uint64 {
	first, _ := c.first(&f, Page{Limit: n, ByExpiry: true})
	if len(first) < n {
		return 0
	}
	return c.names[slices.MaxFunc(first, c.compare).place].expiry
}

// A contender has what it takes to put most names in order without looking them up.
type contender struct {
	term, lead uint64
	place      place
}

func (c *Catalog) compare(a, b contender) int {
	switch {
	case a.term != b.term:
		return cmp.Compare(a.term, b.term)
	case a.lead != b.lead:
		return cmp.Compare(a.lead, b.lead)
	}
	return c.compareNames(a.place, b.place)
}

// partition puts the one of rank k in its place, with all lesser ones before it. A deep page would wait for a sort.
func (c *Catalog) partition(all []contender, k int) {
	for k < len(all) {
		last, lesser := len(all)-1, 0
		pivot := rand.IntN(len(all))
		all[pivot], all[last] = all[last], all[pivot]
		for i := range all {
			if i == last || c.compare(all[i], all[last]) < 0 {
				all[i], all[lesser], lesser = all[lesser], all[i], lesser+1
			}
		}
		switch {
		case k == lesser-1:
			return
		case k < lesser:
			all = all[:lesser-1]
		default:
			all, k = all[lesser:], k-lesser
		}
	}
}

// first returns the names that f picks through the end of the page, in no order, and the number of all.
func (c *Catalog) first(f *Filter, page Page) (first []contender, total int) {
	wanted, last := page.Offset+page.Limit, contender{term: math.MaxUint64, lead: math.MaxUint64}
	trim := func() {
		if len(first) >= wanted {
			c.partition(first, wanted-1)
			first, last = first[:wanted], first[wanted-1]
		}
	}
	c.each(f, func(p place) {
		n := &c.names[p]
		next := contender{page.termOf(n.expiry), n.lead, p}
		if total++; next.term > last.term || next.term == last.term && next.lead > last.lead {
			return
		}
		if first = append(first, next); len(first) == 2*wanted {
			trim()
		}
	})
	trim()
	return first, total
}

func (p Page) termOf(expiry uint64) uint64 {
	if !p.ByExpiry {
		return 0
	}
	return expiry - 1 // 0 wraps round
}

func (c *Catalog) compareNames(a, b place) int {
	for ; a != b && a != root && b != root; a, b = c.parents[a], c.parents[b] {
		if order := bytes.Compare(c.sortKeyOf(a), c.sortKeyOf(b)); order != 0 {
			return order
		}
	}
	return cmp.Compare(a, b) // The root is the least.
}

func sortKeys(name string) (keys [][]byte) {
	for label := range strings.SplitSeq(name, ".") {
		if labelhash, unknown := index.Bracketed(label); unknown {
			label = unknownMark + string(labelhash[:])
		}
		keys = append(keys, []byte(label))
	}
	return keys
}
