// Package catalog holds every ENS name in memory, to search and to list.
//
// No index of a database serves every mix of substring, status, length and holder,
// in the order of labels that may be learned at any time. A pass over a few
// million names does, in milliseconds, and counts the matches too.
//
// A Catalog may be read by many at once, or changed by one.
package catalog

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strings"
	"unicode/utf8"

	"sluice"
	"sluice/ens/index"
)

// A place is a name's index in the catalog's columns.
type place = int32

const root place = 0

// Catalog is the tree of names.
type Catalog struct {
	places  map[uint64]place // by a hash of the node, under a seed that no stranger knows
	names   []name
	parents []place // -1 until it is known
	holders [index.Roles][]int32
	people  map[sluice.Address]int32 // the numbers in holders, where 0 is nobody
	text    []byte

	addrReverse place
	unsettled   bool // some depth or belowV2 is out of date
}

type name struct {
	expiry, lapses uint64
	lead           uint64 // the start of its sort key, which mostly decides
	label          int    // where it starts in text; see unknownMark
	grace          int32
	size, length   uint8 // of the label in bytes and in characters; 0 if it is not known
	depth          uint8 // 0 unless its parents lead to the root within index.MaxDepth
	present, v2    bool
	belowV2        bool // so its own row may not be the last word
	hasChildren    bool
}

// A label that is not known is kept as this, which sorts after any UTF-8, and its hash.
const unknownMark = "\xff"

var seed = maphash.MakeSeed()

func keyOf(node sluice.Hash) uint64 { return maphash.Bytes(seed, node[:]) }

// New returns an empty catalog, with room for about so many names.
func New(names int) *Catalog {
	const labelBytes = 20
	names += names / 16
	c := &Catalog{
		places: make(map[uint64]place, names), names: make([]name, 0, names), parents: make([]place, 0, names),
		people: map[sluice.Address]int32{{}: 0}, text: make([]byte, 0, names*labelBytes),
	}
	for role := range c.holders {
		c.holders[role] = make([]int32, 0, names)
	}
	c.placeOf(sluice.Hash{})
	for _, top := range []string{"eth", "reverse", "addr.reverse"} { // which an index that starts late has no rows for
		path, label := index.PathOf(top), strings.Split(top, ".")[0]
		c.attach(c.placeOf(path.Node()), &index.Domain{Parent: path[:len(path)-1].Node(), Label: &label})
	}
	c.addrReverse = c.placeOf(index.AddrReverse)
	c.unsettled = true
	return c
}

func (c *Catalog) find(node sluice.Hash) (p place, found bool) {
	p, found = c.places[keyOf(node)]
	return p, found
}

func (c *Catalog) placeOf(node sluice.Hash) place {
	p, found := c.find(node)
	if !found {
		p = place(len(c.names))
		c.places[keyOf(node)], c.names, c.parents = p, append(c.names, name{}), append(c.parents, -1)
		for role := range c.holders {
			c.holders[role] = append(c.holders[role], 0)
		}
	}
	return p
}

// Put adds a name or changes it. lapses is as View.Alone gives it.
func (c *Catalog) Put(n *index.Name, holders [index.Roles]sluice.Address, lapses uint64) {
	p := c.placeOf(n.Node)
	if n.Placed() {
		c.attach(p, &n.Domain)
	}
	for role, holder := range holders {
		number, known := c.people[holder]
		if !known {
			number = int32(len(c.people))
			c.people[holder] = number
		}
		c.holders[role][p] = number
	}
	held := &c.names[p]
	before := *held
	held.present, held.v2, held.expiry, held.grace, held.lapses = true, n.V2, n.Expiry, n.Grace, lapses
	c.inherit(p)
	c.unsettled = c.unsettled || held.hasChildren && (held.v2 != before.v2 || held.depth != before.depth)
}

// attach gives a name its parent and label. Its node proves those, so no reorg takes them back.
func (c *Catalog) attach(p place, d *index.Domain) {
	if c.parents[p] < 0 {
		parent := c.placeOf(d.Parent)
		c.parents[p], c.names[parent].hasChildren = parent, true
		if d.Label == nil {
			c.names[p].label, c.text = len(c.text), append(append(c.text, unknownMark...), d.Labelhash[:]...)
			c.names[p].lead = leadOf(c.sortKeyOf(p))
		}
	}
	if d.Label != nil && c.names[p].size == 0 {
		c.spell(p, *d.Label)
	}
}

func (c *Catalog) spell(p place, label string) {
	n := &c.names[p]
	n.label, n.size, n.length = len(c.text), uint8(len(label)), uint8(utf8.RuneCountInString(label))
	c.text = append(c.text, label...)
	n.lead = leadOf(c.labelOf(p))
}

func leadOf(key []byte) uint64 {
	var lead [8]byte
	copy(lead[:], key)
	return binary.BigEndian.Uint64(lead[:])
}

// Remove takes out a name that a reorg has undone.
func (c *Catalog) Remove(node sluice.Hash) {
	if p, found := c.find(node); found {
		n := &c.names[p]
		c.unsettled = c.unsettled || n.v2 && n.hasChildren
		n.present, n.v2 = false, false
	}
}

// Heal spells the names that have these labels, which must be normalised and of at most index.MaxLabel bytes.
func (c *Catalog) Heal(labels map[sluice.Hash]string) {
	for p := root; len(labels) > 0 && int(p) < len(c.names); p++ {
		if c.names[p].size == 0 && c.parents[p] >= 0 {
			if label, healed := labels[c.unknownHash(p)]; healed {
				c.spell(p, label)
			}
		}
	}
}

// Settle must follow changes, before the catalog is read.
func (c *Catalog) Settle() {
	if !c.unsettled {
		return
	}
	done := make([]bool, len(c.names))
	var line []place
	for p := range place(len(c.names)) {
		for line = line[:0]; p >= 0 && !done[p]; p = c.parents[p] {
			line, done[p] = append(line, p), true
		}
		for _, p := range slices.Backward(line) {
			c.inherit(p)
		}
	}
	c.unsettled = false
}

func (c *Catalog) inherit(p place) {
	parent := c.parents[p]
	if parent < 0 {
		return
	}
	n, above := &c.names[p], &c.names[parent]
	if n.belowV2 = above.belowV2 || above.v2; parent == root || 0 < above.depth && above.depth < index.MaxDepth {
		n.depth = above.depth + 1
	}
}

// labelOf is empty if the label is not known.
func (c *Catalog) labelOf(p place) []byte {
	n := &c.names[p]
	return c.text[n.label : n.label+int(n.size)]
}

// sortKeyOf is the label, or else the mark and its hash.
func (c *Catalog) sortKeyOf(p place) []byte {
	if n := &c.names[p]; n.size == 0 {
		return c.text[n.label:][:len(unknownMark)+len(sluice.Hash{})]
	}
	return c.labelOf(p)
}

func (c *Catalog) unknownHash(p place) sluice.Hash {
	return sluice.Hash(c.sortKeyOf(p)[len(unknownMark):])
}

func (c *Catalog) fullName(p place) string {
	var labels []string
	for ; p != root; p = c.parents[p] {
		if label := c.labelOf(p); len(label) > 0 {
			labels = append(labels, string(label))
		} else {
			labels = append(labels, index.ShowLabel(c.unknownHash(p), nil))
		}
	}
	return strings.Join(labels, ".")
}
