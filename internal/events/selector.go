package events

import (
	"slices"

	"sluice/internal/abi"
	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/sink"
)

// selector tells one event's logs from the rest of a batch.
type selector struct {
	event      *abi.Event
	filters    chain.Filters
	topic      chain.Hash
	anonymous  bool
	topicCount uint8
	// othersHave says, by number of topics, whether a log that has the wrong
	// number is known to be another event's.
	othersHave [len(chain.Log{}.Topics) + 1]bool
	except     []chain.Hash   // see Definition
	where      []config.Match // nil if filters say it all
	decoder    *abi.Decoder
	children   *sink.Children // nil unless a factory gives the addresses
	older      *selector      // whose logs are stored already; see Since
}

func newSelector(contract *config.Contract, event *config.Event, addresses []chain.Address) selector {
	e := event.ABI
	s := selector{event: e, topic: e.Topic(), anonymous: e.Anonymous, topicCount: uint8(e.TopicCount()), decoder: abi.NewDecoder(e)}
	base := chain.Filter{Addresses: addresses}
	if e.Anonymous {
		s.except = namedTopics(contract, e)
	} else {
		base.Topics[0] = []chain.Hash{s.topic}
	}
	s.narrow(base, e, event.Where)
	for count := range s.othersHave {
		s.othersHave[count] = e.Anonymous || len(addresses) == 0 && contract.Factories == nil
	}
	for _, other := range contract.Events {
		if other.ABI.Name == e.Name && !other.ABI.Anonymous && other.ABI.Topic() == s.topic {
			s.othersHave[other.ABI.TopicCount()] = true
		}
	}
	return s
}

// narrow hands the node as much of the event's where as it can apply.
func (s *selector) narrow(base chain.Filter, e *abi.Event, where []config.Match) {
	s.filters, s.where = nil, nil
	everything := len(where) == 0
	for _, match := range where {
		filter, narrowed := base, false
		for i, values := range match {
			switch {
			case len(values) == 0:
			case e.Params[i].Indexed:
				filter.Topics[e.TopicOf(i)], narrowed = values, true
			default:
				s.where = where
			}
		}
		s.filters, everything = append(s.filters, filter), everything || !narrowed
	}
	if everything {
		s.filters = chain.Filters{base}
	}
}

// selects reports whether l is among the logs asked for. Most of a batch is
// other events' logs, which the first comparison turns away.
func (s *selector) selects(l *chain.Log) bool {
	if s.anonymous && slices.Contains(s.except, l.Topics[0]) || !s.anonymous && [8]byte(l.Topics[0][:]) != [8]byte(s.topic[:]) {
		return false
	}
	return s.filters.Matches(l) && (s.children == nil || s.children.Emitted(l)) && (s.older == nil || !s.older.stored(l))
}

// meetsWhere takes a selected log with the right number of topics.
func (s *selector) meetsWhere(l *chain.Log) bool {
	return s.where == nil || slices.ContainsFunc(s.where, func(match config.Match) bool { return s.meets(match, l) })
}

func (s *selector) meets(match config.Match, l *chain.Log) bool {
	for i, values := range match {
		if len(values) == 0 {
			continue
		}
		value, ok := s.decoder.Value(l, i)
		if _, found := slices.BinarySearchFunc(values, value, chain.Hash.Cmp); !ok || !found {
			return false
		}
	}
	return true
}

// needsDetails reports whether l has a transaction and is likely to be a row.
func (s *selector) needsDetails(l *chain.Log) bool {
	return s.selects(l) && l.TopicCount == s.topicCount && hasTransaction(l) && s.meetsWhere(l)
}

func hasTransaction(l *chain.Log) bool { return l.TxHash != chain.Hash{} }
