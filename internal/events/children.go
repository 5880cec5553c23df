package events

import (
	"slices"

	"sluice/internal/abi"
	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/sink"
)

// A birth says where a factory's event names a child, and whom to tell.
type birth struct {
	field    abi.Field
	children *sink.Children
}

// adopt returns the set of a contract's addresses on one chain, and has the
// sinks of its factories fill it. It returns nil for a contract without any.
func adopt(sinks []sink.Sink, contract *config.Contract, chainID int64) *sink.Children {
	if contract.Factories == nil {
		return nil
	}
	children := &sink.Children{IncludesEarlierLogs: contract.IncludesEarlierLogs(chainID)}
	for _, factory := range contract.Factories {
		i := slices.IndexFunc(sinks, func(s sink.Sink) bool { return s.Spec().Name == factory.Table && s.Spec().ChainID == chainID })
		if i < 0 {
			continue
		}
		parent := sinks[i].(*eventSink)
		parent.births = append(parent.births, birth{factory.Field, children})
		children.Origins = append(children.Origins, sink.Origin{Table: factory.Table, Column: factory.Column, Path: factory.Field.Keys})
	}
	return children
}

// announce tells of the children that l, which has become a row, creates.
func (s *eventSink) announce(l *chain.Log) {
	for _, b := range s.births {
		b.children.Add(s.decoder.Address(l, b.field), l.BlockNumber)
	}
}
