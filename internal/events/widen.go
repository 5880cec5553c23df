package events

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/sink"
	"sluice/internal/table"
)

// Since returns the sink for the logs that the older definition left out. It
// asks the node for no more than those, as far as a filter can say so.
func (s *eventSink) Since(encoded json.RawMessage) (sink.Sink, error) {
	var old Definition
	if err := json.Unmarshal(encoded, &old); err != nil {
		return nil, err
	}
	if err := s.definition.covers(old); err != nil {
		return nil, err
	}
	older, base := s.selector, chain.Filter{Addresses: old.Addresses}
	if !s.anonymous {
		base.Topics[0] = []chain.Hash{s.topic}
	}
	older.narrow(base, s.event, old.matches())

	difference := *s
	difference.older = &older
	if older.where != nil { // The node was asked for logs that were then turned away.
		return difference.needing(s.filters), nil
	}
	return difference.needing(s.filters.Without(older.filters)), nil
}

// stored reports whether a sink with this selector has kept l, as a row or undecoded.
func (s *selector) stored(l *chain.Log) bool {
	if !s.selects(l) {
		return false
	}
	return s.where == nil || l.TopicCount != s.topicCount || s.meetsWhere(l) || s.decoder.Decode(new(table.Rows), l) != nil
}

// covers returns an error unless d gives every row that old does, and gives it the same.
func (d Definition) covers(old Definition) error {
	switch {
	case d.Event != old.Event || d.Anonymous != old.Anonymous || !slices.Equal(d.Params, old.Params) || !slices.Equal(d.Except, old.Except):
		return errors.New("its event has changed")
	case !slices.Equal(d.With, old.With):
		return errors.New("its `with` columns have changed")
	case (d.Origins == nil) != (old.Origins == nil) || slices.ContainsFunc(old.Origins, func(o sink.Origin) bool {
		return !slices.ContainsFunc(d.Origins, func(other sink.Origin) bool { return reflect.DeepEqual(o, other) })
	}):
		return errors.New("its factory has changed")
	case !includes(d.Addresses, old.Addresses, chain.Address.Cmp):
		return errors.New("some of its addresses have been taken away")
	}
	wider, narrower := d.matches(), old.matches()
	if len(narrower) == 0 {
		narrower = []config.Match{make(config.Match, len(d.Params))}
	}
	for _, match := range narrower {
		if len(wider) > 0 && !slices.ContainsFunc(wider, func(w config.Match) bool {
			return slices.EqualFunc(w, match, func(a, b []chain.Hash) bool { return includes(a, b, chain.Hash.Cmp) })
		}) {
			return errors.New("its `where` no longer takes all that it did")
		}
	}
	return nil
}

// includes compares sorted lists of allowed values, of which an empty one allows any.
func includes[T any](wider, narrower []T, compare func(T, T) int) bool {
	return len(wider) == 0 || len(narrower) > 0 && !slices.ContainsFunc(narrower, func(value T) bool {
		_, found := slices.BinarySearchFunc(wider, value, compare)
		return !found
	})
}

func (d Definition) matches() []config.Match {
	var where []config.Match
	for _, byColumn := range d.Where {
		match := make(config.Match, len(d.Params))
		for i, p := range d.Params {
			match[i] = byColumn[p.Column]
		}
		where = append(where, match)
	}
	return where
}
