// Package events fills a table for each configured event.
//
// Every log that an event's filter selects becomes a row, is kept raw in the
// undecoded table with the reason, is turned away by the event's where, or
// belongs to another event. No log stops a chain.
package events

import (
	"slices"

	"sluice/internal/abi"
	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/sink"
	"sluice/internal/table"
)

// Sinks returns a sink for each event on each chain that its contract is on.
// Those of factories come before their children's.
func Sinks(cfg *config.Config) []sink.Sink {
	var sinks []sink.Sink
	for _, contract := range cfg.Contracts {
		children := map[int64]*sink.Children{}
		for _, event := range contract.Events {
			t := describe(&contract, &event)
			for _, d := range contract.Deployments {
				// Events share a set, unless each table must record which children's earlier logs it has.
				if children[d.ChainID] == nil || children[d.ChainID].IncludesEarlierLogs {
					children[d.ChainID] = adopt(sinks, &contract, d.ChainID)
				}
				sinks = append(sinks, newSink(&contract, &event, d, t, children[d.ChainID]))
			}
		}
	}
	return sinks
}

func newSink(contract *config.Contract, event *config.Event, d config.Deployment, t *table.Table, children *sink.Children) *eventSink {
	s := &eventSink{
		selector: newSelector(contract, event, d.Addresses),
		with:     newWith(event.With),
		spec:     sink.Spec{Name: t.Name, Entry: contract.Name, ChainID: d.ChainID, Start: d.Start, End: d.End, Keep: d.Keep},
	}
	s.spec.Tables = []*table.Table{t}
	s.definition = define(event, d.Addresses, s.except)
	if children != nil {
		s.children, s.spec.Children, s.definition.Origins = children, children, children.Origins
	}
	s.spec.Definition = s.definition.encode()
	return s.needing(s.filters)
}

// needing sets what the sink asks for.
func (s *eventSink) needing(logs chain.Filters) *eventSink {
	s.spec.Need.Logs = logs
	if s.with.transaction {
		s.spec.Need.Transaction = s.needsDetails
	}
	if s.with.receipt {
		s.spec.Need.Receipt = s.needsDetails
	}
	return s
}

func describe(contract *config.Contract, event *config.Event) *table.Table {
	t := &table.Table{
		Name:    event.Table,
		Comment: event.ABI.String(),
		Route:   event.Route,
		Columns: event.Columns(),
		Key:     []string{"chain_id", "block_number", "log_index"},
	}
	if event.Indexes == nil {
		t.Indexes = defaultIndexes(contract, event)
	}
	for _, columns := range event.Indexes {
		first, _ := t.Column(columns[0])
		t.Indexes = append(t.Indexes, table.Index{Columns: columns, Ordered: first.Bounded()})
	}
	return t
}

func defaultIndexes(contract *config.Contract, event *config.Event) []table.Index {
	var indexes []table.Index
	for i, p := range event.ABI.Params {
		if p.Indexed || p.Type.IsAddress() {
			indexes = append(indexes, table.Index{Columns: []string{event.Params[i].Name}, Ordered: true})
		}
	}
	if slices.ContainsFunc(contract.Deployments, func(d config.Deployment) bool { return len(d.Addresses) != 1 }) {
		indexes = append(indexes, table.Index{Columns: []string{"address"}, Ordered: true})
	}
	// A transaction has few logs, so sorting them costs less than a wider index.
	return append(indexes, table.Index{Columns: []string{"tx_hash"}})
}

// namedTopics lists the first topics of a contract's other events that have as
// many topics as an anonymous one, whose logs they would pass for.
func namedTopics(contract *config.Contract, anonymous *abi.Event) []chain.Hash {
	known := slices.Clone(contract.Declared)
	for _, event := range contract.Events {
		known = append(known, event.ABI)
	}
	var topics []chain.Hash
	for _, e := range known {
		if !e.Anonymous && e.TopicCount() == anonymous.TopicCount() {
			topics = append(topics, e.Topic())
		}
	}
	slices.SortFunc(topics, chain.Hash.Cmp)
	return slices.Compact(topics)
}
