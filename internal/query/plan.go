package query

import (
	"cmp"
	"slices"
	"strconv"

	"sluice/internal/store"
	"sluice/internal/table"
)

// A plan is a Query that fits its table.
type plan struct {
	Query
	table  *store.Served
	where  []condition
	chains []store.Coverage
	parts  []store.Coverage // share out the rows: the chains, theRest, or both
	at     cursor

	// sort is the key, after the column if the order is by one.
	sort     []table.Column
	byColumn bool
	// Where chain_id, the block and the sort values are in a row. Without chain order, chainAt is -1.
	chainAt, blockAt int
	sortAt           []int

	backward bool     // whether the walk runs against the listed order; Ascending is the walk's
	wanted   []string // nil for all columns
	link     *Link
}

func (p *plan) listedAscending() bool { return p.Ascending != p.backward }

// theRest stands for a chain id in the part that has all other rows of a view,
// which may be of any chain, or have no position.
const theRest = -1

// InChainOrder reports whether t is paged as the chain runs, and not just by its key.
func InChainOrder(t *store.Served) bool {
	return t.InChainOrder() && ByChain(t) && isNumber(t, t.Key[1])
}

// ByChain reports whether t's rows can be asked for by chain.
func ByChain(t *store.Served) bool { return len(t.Chains) > 0 && isNumber(t, "chain_id") }

func isNumber(t *store.Served, name string) bool {
	c, _ := t.Column(name)
	return c.Type == table.Number
}

// changes reports whether a later block can change a row that is already there.
func changes(t *store.Served) bool { return t.Journal != "" || t.View != nil }

func newPlan(t *store.Served, q Query) (p *plan, err error) {
	p = &plan{Query: q, table: t, chainAt: -1}
	if q.Finalized && t.Derived() {
		return nil, invalid("the values of %s can come from blocks that are not final, whatever a row's block_number is; "+
			"leave out finalized, or use it on the events", t.Name)
	}
	if p.where, err = compile(t.Table, q.Where); err != nil {
		return nil, err
	}
	if p.chains, err = pickChains(t, q.Chain); err != nil {
		return nil, err
	}
	if err := p.pickOrder(); err != nil {
		return nil, err
	}
	switch rest := (store.Coverage{ChainID: theRest}); {
	case t.View == nil || p.byColumn && q.Chain != "":
		p.parts = p.chains
	case p.byColumn:
		p.parts = []store.Coverage{rest}
	default:
		p.parts = append(slices.Clone(p.chains), rest)
	}
	if p.at, err = p.decodeCursor(); err != nil {
		return nil, err
	}
	for _, c := range slices.Concat(p.chains, p.parts) {
		if p.at.Chains[c.ChainID] == nil {
			p.at.Chains[c.ChainID] = &mark{Epoch: c.Epoch, Timeline: c.Timeline, Block: -1, Top: c.Newest}
		}
	}
	return p, nil
}

func (p *plan) pickOrder() error {
	t, order, names := p.table, p.table.Key, p.table.ColumnNames()
	if InChainOrder(t) {
		p.chainAt, p.blockAt = slices.Index(names, t.Key[0]), slices.Index(names, t.BlockColumn())
		p.byColumn = cmp.Or(p.Order, t.BlockColumn()) != t.BlockColumn()
	} else if p.byColumn = true; p.Order == "" {
		p.Order, p.Ascending = t.Key[0], true
	}
	if p.byColumn {
		if slices.Contains(t.Unique, p.Order) {
			order = t.Unique // in which no change moves a row
		}
		order = append([]string{p.Order}, slices.DeleteFunc(slices.Clone(order), func(name string) bool { return name == p.Order })...)
	}
	for _, name := range order {
		column, err := findColumn(t.Table, name)
		if err != nil {
			return err
		}
		p.sort, p.sortAt = append(p.sort, column), append(p.sortAt, slices.Index(names, name))
	}
	return nil
}

func pickChains(t *store.Served, wanted string) ([]store.Coverage, error) {
	if wanted == "" {
		return t.Chains, nil
	}
	if !ByChain(t) {
		return nil, invalid("the rows of view %s are not by chain; leave out chain, and filter by a column", t.Name)
	}
	var names []string
	for i, c := range t.Chains {
		if wanted == c.Chain || wanted == strconv.FormatInt(c.ChainID, 10) {
			return t.Chains[i : i+1], nil
		}
		names = append(names, c.Chain)
	}
	return nil, invalid("table %s is not on chain %.80q; %s", t.Name, wanted, Suggest(wanted, names))
}
