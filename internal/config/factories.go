package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"sluice/internal/abi"
	"sluice/internal/sink"
)

// Factory is an event whose every row names one of a contract's addresses.
type Factory struct {
	Table  string
	Column string
	Field  abi.Field

	startsLaterOn []int64 // the chains on which the child's entry gives an earlier start
}

// IncludesEarlierLogs reports whether the entry stores its children's logs from before their announcement.
func (c *Contract) IncludesEarlierLogs(chainID int64) bool {
	return slices.ContainsFunc(c.Factories, func(f Factory) bool { return slices.Contains(f.startsLaterOn, chainID) })
}

// startsAfter reports whether block is before the entry's start, or that of the factories that it starts before.
func (c *Contract) startsAfter(chainID, block int64) bool {
	return slices.ContainsFunc(c.Deployments, func(d Deployment) bool {
		return d.ChainID == chainID && (d.Start == sink.FromLatest || block < d.Start || block == d.Start && c.IncludesEarlierLogs(chainID))
	})
}

// readChildren reads a contract that factories create. Unless it says otherwise,
// it is on all their chains, and starts where the first of them does.
func (r *contractReader) readChildren(c *Contract, o object, perChain []string) {
	starts := map[int64]int64{}
	var parents []Contract
	for _, item := range o.get("factory").some() {
		parent, factory := r.readFactory(item)
		c.Factories = append(c.Factories, factory)
		parents = append(parents, parent)
		for _, d := range parent.Deployments {
			if start, ok := starts[d.ChainID]; !ok || start == sink.FromLatest || d.Start != sink.FromLatest && d.Start < start {
				starts[d.ChainID] = d.Start
			}
		}
	}

	var places []placement
	if o.get("chain") != nil || o.get("chains") != nil {
		places = placements(o, r.chains, perChain...)
	} else {
		for _, id := range slices.Sorted(maps.Keys(starts)) {
			places = append(places, placement{o, id})
		}
	}
	for _, p := range places {
		start, hasFactory := starts[p.chainID]
		switch {
		case p.get("address") != nil:
			p.get("address").fail("give address or factory, not both; for both kinds, write two entries")
		case !hasFactory:
			p.fail("none of its factories is on the chain with id %d", p.chainID)
		}
		d := Deployment{ChainID: p.chainID}
		d.Start, d.End, d.Keep = p.extentFrom(start)
		c.Deployments = append(c.Deployments, d)
		for i, parent := range parents {
			if p.get("start") != nil && d.Start != sink.FromLatest && parent.startsAfter(d.ChainID, d.Start) {
				c.Factories[i].startsLaterOn = append(c.Factories[i].startsLaterOn, d.ChainID)
			}
		}
	}
	slices.SortFunc(c.Factories, func(a, b Factory) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Column, b.Column), slices.Compare(a.Field.Keys, b.Field.Keys))
	})
}

func (r *contractReader) readFactory(n *node) (Contract, Factory) {
	o := n.object("contract", "event", "field")
	names := make([]string, len(r.fields))
	for i, f := range r.fields {
		names[i] = f.key.raw
	}
	parent := r.once(r.fields[o.require("contract", "the name of the factory's entry").choose("contract", names)])
	if slices.ContainsFunc(parent.Deployments, func(d Deployment) bool { return d.Keep > 0 }) {
		n.fail("the factory has keep, so its children would be forgotten; give it a start instead")
	}

	e := parent.storedEvent(o.require("event", "the event that announces a child"))
	field := o.require("field", "the parameter that holds the child's address, such as pair or pool.token")
	keys := strings.Split(field.word(), ".")
	param := *field
	param.raw = keys[0]
	i := e.find(&param, "parameter", e.Params)
	found, err := e.ABI.Field(i, keys[1:])
	if err != nil {
		field.fail("the field %s will not do: %v", field.quoted(), err)
	}
	return parent, Factory{Table: e.Table, Column: e.Params[i].Name, Field: found}
}

// storedEvent finds one of the contract's events by its name or by its table.
func (c *Contract) storedEvent(n *node) *Event {
	var found []*Event
	var names []string
	for i, e := range c.Events {
		if names = append(names, e.ABI.Name); e.ABI.Name == n.word() || e.Table == n.word() || e.ABI.Signature() == n.word() {
			found = append(found, &c.Events[i])
		}
	}
	switch {
	case len(found) > 1:
		n.fail("the factory stores several events of this name; give the table of the one you mean, such as %s", found[0].Table)
	case len(found) == 0:
		n.failUnknown("event of the factory's entry", names)
	}
	return found[0]
}
