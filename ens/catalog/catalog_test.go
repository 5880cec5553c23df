package catalog

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"sluice"
	"sluice/ens/index"
)

var words = []string{"a", "ab", "a-b", "ba", "abab", "é", "eth", "b"}

// A model is the names as plain text.
type model struct {
	*rand.Rand
	hidden map[string]bool // labels that are not known
	names  map[string]row
}

type row struct {
	expiry uint64
	owner  sluice.Address
	v2     bool
}

func (m *model) anyName() string {
	name := "eth"
	for range 1 + m.IntN(3) {
		name = words[m.IntN(len(words))] + "." + name
	}
	return name
}

func (m *model) put(c *Catalog, name string) {
	label, parent, _ := strings.Cut(name, ".")
	r := row{m.Uint64N(4), sluice.Address{byte(m.IntN(3))}, parent == "eth" && m.IntN(4) == 0}
	n := index.Name{
		Node: index.PathOf(name).Node(), Parent: index.PathOf(parent).Node(), Labelhash: index.Labelhash([]byte(label)), Expiry: r.expiry, V2: r.v2}
	if !m.hidden[label] {
		n.Label = &label
	}
	m.names[name] = r
	c.Put(&n, [index.Roles]sluice.Address{r.owner}, 1<<63)
}

// spell writes the unknown labels as show does.
func (m *model) spell(name string, show func(sluice.Hash) string) []string {
	labels := strings.Split(name, ".")
	for i, label := range labels {
		if m.hidden[label] {
			labels[i] = show(index.Labelhash([]byte(label)))
		}
	}
	return labels
}

func (m *model) picks(f Filter, name string) bool {
	labels := m.spell(name, func(sluice.Hash) string { return "?" })
	text := labels[0]
	if f.FullName || strings.Contains(f.Text, ".") {
		text = strings.Join(labels, ".")
	}
	length := len([]rune(strings.Trim(labels[0], "?")))
	parts := strings.Split(name, ".")
	belowV2 := len(parts) > 2 && m.names[strings.Join(parts[len(parts)-2:], ".")].v2
	return strings.Contains(text, f.Text) && (!f.Prefix || strings.HasPrefix(text, f.Text)) &&
		length >= f.MinLength && (f.MaxLength == 0 || 0 < length && length <= f.MaxLength) &&
		(f.Parent == nil || *f.Parent == index.PathOf(strings.Join(parts[1:], ".")).Node()) &&
		(f.Holding == nil || f.Holding.Address == m.names[name].owner && !belowV2)
}

func (m *model) anyFilter() Filter {
	name := []rune(m.anyName())
	from := m.IntN(len(name))
	f := Filter{Text: string(name[from : from+m.IntN(min(6, len(name)-from+1))]), Prefix: m.IntN(3) == 0, FullName: m.IntN(2) == 0}
	switch m.IntN(6) {
	case 0:
		f.MinLength, f.MaxLength = m.IntN(3), m.IntN(4)
	case 1:
		f.Parent = new(index.PathOf(m.anyName()).Node())
	case 2, 3:
		f = Filter{Holding: &Holding{Address: sluice.Address{byte(1 + m.IntN(2))}}}
	}
	return f
}

func TestACatalogListsAsPlainTextDoes(t *testing.T) {
	for seed := range uint64(20) {
		m, c := &model{rand.New(rand.NewPCG(seed, 0)), map[string]bool{"ba": true, "b": true}, map[string]row{}}, New(0)
		for round := range 30 {
			for range 8 {
				for name := m.anyName(); name != "eth"; _, name, _ = strings.Cut(name, ".") { // children before parents
					m.put(c, name)
				}
			}
			gone := m.anyName()
			delete(m.names, gone)
			c.Remove(index.PathOf(gone).Node())
			if round == 20 {
				delete(m.hidden, "ba")
				c.Heal(map[sluice.Hash]string{index.Labelhash([]byte("ba")): "ba"})
			}
			c.Settle()
			for range 10 {
				m.compare(t, c, m.anyFilter(), Page{m.IntN(12), 1 + m.IntN(6), m.IntN(2) == 0})
			}
		}
	}
}

func (m *model) compare(t *testing.T, c *Catalog, f Filter, page Page) {
	t.Helper()
	others := []Entry{{"aa.x", 2}, {"c.x", 0}, {"a.x", 1}}[:m.IntN(4)]
	var picked []string
	expiries := map[string]uint64{}
	for _, other := range others {
		picked, expiries[other.Name] = append(picked, other.Name), other.Expiry
	}
	for name, r := range m.names {
		if m.picks(f, name) {
			picked, expiries[name] = append(picked, name), r.expiry
		}
	}
	order := func(name string) []string {
		return m.spell(name, func(h sluice.Hash) string { return "\xfe" + h.Hex() })
	}
	slices.SortFunc(picked, func(a, b string) int {
		if first, second := cmp.Or(expiries[a], 99), cmp.Or(expiries[b], 99); page.ByExpiry && first != second {
			return cmp.Compare(first, second)
		}
		return slices.Compare(order(a), order(b))
	})
	var want []string
	for _, name := range picked[min(page.Offset, len(picked)):min(page.Offset+page.Limit, len(picked))] {
		want = append(want, strings.Join(m.spell(name, func(h sluice.Hash) string { return "[" + h.Hex()[2:] + "]" }), "."))
	}
	got, total := c.Find(f, others, page)
	if diff := gocmp.Diff(want, got); diff != "" || total != len(picked) {
		t.Fatalf("%+v, %+v: %d of %d in all (-want +got):\n%s", f, page, total, len(picked), diff)
	}
}
