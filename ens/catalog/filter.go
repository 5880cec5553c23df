package catalog

import (
	"bytes"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync"

	"sluice"
	"sluice/ens/index"
)

// Filter picks names. Its zero value picks all that can be spelled up to the root.
type Filter struct {
	Now uint64

	// Holding leaves out the names below a name of ENSv2; see Doubtful.
	Holding   *Holding
	Parent    *sluice.Hash
	Unexpired bool
	// ExcludeBelowV2 leaves out the names below a name of ENSv2; see ListBelowV2.
	ExcludeBelowV2 bool
	// Status and Expiring pick among the names directly under eth.
	Status   index.Status
	Expiring *Period

	// Text is normalised. Unless FullName is set or it has a dot, it is sought in the
	// name's own label, and not in that of a reverse node, which is an address.
	Text             string
	Prefix, FullName bool
	// These count the characters of the label, which must be known. 0 is no bound.
	MinLength, MaxLength int
}

// Holding is an address in a role.
type Holding struct {
	Address sluice.Address
	Role    index.Role
}

// Period includes both its ends.
type Period struct{ From, To uint64 }

// Has says whether Find may give the name.
func (c *Catalog) Has(node sluice.Hash) bool {
	p, found := c.find(node)
	return found && c.names[p].listed()
}

func (n *name) listed() bool { return n.present && n.depth > 0 }

// Doubtful lists the names below a name of ENSv2 that ENSv1 gives to a holder.
func (c *Catalog) Doubtful(h Holding) (names []string) {
	for p := range c.heldBy(h) {
		if n := &c.names[p]; n.listed() && n.belowV2 {
			names = append(names, c.fullName(p))
		}
	}
	return names
}

// ListBelowV2 returns the names below a name of ENSv2 that f matches and whose expiry
// in ENSv1 satisfies include, and the number that f matches but include rejects.
func (c *Catalog) ListBelowV2(f Filter, include func(v1Expiry uint64) bool) (names []string, omittedCount int) {
	c.each(&f, func(p place) {
		if n := &c.names[p]; n.belowV2 && include(n.expiry) {
			names = append(names, c.fullName(p))
		} else if n.belowV2 {
			omittedCount++
		}
	})
	return names, omittedCount
}

func (c *Catalog) heldBy(h Holding) iter.Seq[place] {
	number := c.people[h.Address]
	return where(c.holders[h.Role], number, number != 0)
}

func where(column []int32, value int32, possible bool) iter.Seq[place] {
	return func(yield func(place) bool) {
		for p := 0; possible && p < len(column); p++ {
			if column[p] == value && !yield(place(p)) {
				return
			}
		}
	}
}

// each hands take the names that f picks.
func (c *Catalog) each(f *Filter, take func(place)) {
	var spelled []bool
	if f.Text != "" {
		spelled = c.spelledWith(f)
	}
	try := func(p place) bool {
		if (spelled == nil || spelled[p]) && f.picks(&c.names[p]) {
			take(p)
		}
		return true
	}
	switch {
	case f.Holding != nil:
		c.heldBy(*f.Holding)(try)
	case f.Parent != nil:
		parent, found := c.find(*f.Parent)
		where(c.parents, parent, found)(try)
	default:
		for p := range place(len(c.names)) {
			try(p)
		}
	}
}

func (f *Filter) picks(n *name) bool {
	length, underETH := int(n.length), n.grace > 0
	switch {
	case !n.listed(), f.ExcludeBelowV2 && n.belowV2:
	case f.Holding != nil && (n.belowV2 || f.Now >= n.lapses && f.Holding.Role.Lapses(n.v2)):
	case length < f.MinLength, f.MaxLength > 0 && (length == 0 || length > f.MaxLength):
	case f.Unexpired && index.Expired(f.Now, n.expiry, n.grace):
	case f.Status != "" && (!underETH || index.StatusAt(f.Now, n.expiry, n.grace) != f.Status):
	case f.Expiring != nil && (!underETH || n.expiry == 0 || n.expiry < f.Expiring.From || n.expiry > f.Expiring.To):
	default:
		return true
	}
	return false
}

// spelledWith marks the names that have f's text. It takes a pass for each label
// of that, from the last, since passes in order are quicker than following parents.
func (c *Catalog) spelledWith(f *Filter) []bool {
	parts := strings.Split(f.Text, ".")
	fullName := f.FullName || len(parts) > 1
	var marks []bool
	for i, text := range slices.Backward(parts) {
		part, matches := []byte(text), matcher(i > 0 || f.Prefix, i < len(parts)-1)
		above := marks
		marks = c.mark(func(p place) bool {
			parent := c.parents[p]
			return parent >= 0 && (above == nil || above[parent]) && (fullName || parent != c.addrReverse) && matches(c.labelOf(p), part)
		})
		if !slices.Contains(marks, true) {
			return marks
		}
	}
	if !fullName || f.Prefix {
		return marks
	}
	return c.mark(func(p place) bool { // Descendants have it too.
		for steps := 0; p > root && !marks[p] && steps < index.MaxDepth; steps++ {
			p = c.parents[p]
		}
		return p > root && marks[p]
	})
}

// mark shares a pass among the processors.
func (c *Catalog) mark(test func(place) bool) []bool {
	marks := make([]bool, len(c.names))
	var passes sync.WaitGroup
	for start, share := 0, len(marks)/runtime.GOMAXPROCS(0)+1; start < len(marks); start += share {
		passes.Go(func() {
			for p := start; p < min(start+share, len(marks)); p++ {
				marks[p] = test(place(p))
			}
		})
	}
	passes.Wait()
	return marks
}

func matcher(atStart, atEnd bool) func(label, part []byte) bool {
	switch {
	case atStart && atEnd:
		return func(label, part []byte) bool { return len(part) > 0 && bytes.Equal(label, part) }
	case atStart:
		return bytes.HasPrefix
	case atEnd:
		return bytes.HasSuffix
	}
	return bytes.Contains
}
