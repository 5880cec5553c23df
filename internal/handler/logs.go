package handler

import (
	"encoding/json"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/sink"
	"sluice/internal/table"
)

// A reach is the logs of some filters from a block on.
type reach struct {
	Start   int64         `json:"start"`
	Filters chain.Filters `json:"filters"`
}

// logSink keeps a handler's logs raw.
type logSink struct {
	handler *Handler
	spec    sink.Spec
	reaches []reach
	older   []reach // whose logs are stored already; see Since
}

// Sink returns the sink that stores the handler's logs on a chain.
func (h *Handler) Sink(chainID int64) sink.Sink {
	hash := func(name string, nullable bool) table.Column {
		return table.Column{Name: name, Type: table.Bytes, Size: 32, Nullable: nullable}
	}
	s := &logSink{handler: h, spec: sink.Spec{
		Name: h.eventsTable(), Entry: h.name, ChainID: chainID, Start: chain.Forever, End: chain.Forever,
		Tables: []*table.Table{{
			Name: h.eventsTable(), Comment: "the raw logs of the handler " + h.name, Key: []string{"chain_id", "block_number", "log_index"},
			Columns: []table.Column{
				{Name: "chain_id", Type: table.Number}, {Name: "block_number", Type: table.Number}, {Name: "log_index", Type: table.Number},
				{Name: "block_time", Type: table.Time}, {Name: "tx_index", Type: table.Number}, hash("block_hash", false), hash("tx_hash", false),
				{Name: "address", Type: table.Bytes, Size: 20},
				hash("topic0", false), hash("topic1", true), hash("topic2", true), hash("topic3", true), {Name: "data", Type: table.Bytes},
			},
		}},
	}}
	for _, c := range h.contracts {
		filter := chain.Filter{Addresses: c.addresses}
		for _, l := range h.listeners {
			if l.Contract == c {
				filter.Topics[0] = append(filter.Topics[0], l.topic)
			}
		}
		if filter.Topics[0] != nil {
			s.reaches = append(s.reaches, reach{c.start, chain.Filters{filter.Normal()}})
			s.spec.Start, s.spec.Need.Logs = min(s.spec.Start, c.start), append(s.spec.Need.Logs, filter.Normal())
		}
	}
	s.spec.Definition, _ = json.Marshal(s.reaches) // plain data
	return s
}

// Behind returns the handler whose logs s stores, or nil.
func Behind(s sink.Sink) *Handler {
	if logs, ok := s.(*logSink); ok {
		return logs.handler
	}
	return nil
}

func (s *logSink) Spec() *sink.Spec { return &s.spec }

func within(reaches []reach, l *chain.Log) bool {
	for i := range reaches {
		if l.BlockNumber >= reaches[i].Start && reaches[i].Filters.Matches(l) {
			return true
		}
	}
	return false
}

func (s *logSink) Encode(batch *chain.Batch) sink.Output {
	const fixedSize = 200
	var wanted []*chain.Log
	size := 0
	for i := range batch.Logs {
		if l := &batch.Logs[i]; within(s.reaches, l) && !within(s.older, l) {
			wanted, size = append(wanted, l), size+fixedSize+32*int(l.TopicCount)+len(l.Data)
		}
	}
	rows, clashes := table.NewRows(s.spec.Tables[0], size), table.NewRows(table.Undecoded, 0)
	for i, l := range wanted {
		if i > 0 && wanted[i-1].Compare(l) == 0 {
			clashes.Undecoded(s.spec.ChainID, s.spec.Name, l, "another log has the same block number and log index")
			continue
		}
		rows.Begin()
		rows.Int64(s.spec.ChainID)
		rows.Int64(l.BlockNumber)
		rows.Int64(l.Index)
		rows.Time(l.Time)
		rows.Int64(l.TxIndex)
		rows.Bytes(l.BlockHash[:])
		rows.Bytes(l.TxHash[:])
		rows.Bytes(l.Address[:])
		for t := range l.Topics {
			if t < int(l.TopicCount) {
				rows.Bytes(l.Topics[t][:])
			} else {
				rows.Null()
			}
		}
		rows.Bytes(l.Data)
	}
	return sink.Output{Rows: []*table.Rows{rows, clashes}}
}

// ReadLog is the reverse of Encode, for the values of one stored row.
func ReadLog(values [][]byte) (l chain.Log) {
	number := func(i int) int64 { return table.ReadInt(table.Number, values[i]) }
	l.BlockNumber, l.Index, l.Time, l.TxIndex = number(1), number(2), table.ReadTime(values[3]).Unix(), number(4)
	copy(l.BlockHash[:], values[5])
	copy(l.TxHash[:], values[6])
	copy(l.Address[:], values[7])
	for ; int(l.TopicCount) < len(l.Topics) && values[8+l.TopicCount] != nil; l.TopicCount++ {
		copy(l.Topics[l.TopicCount][:], values[8+l.TopicCount])
	}
	l.Data = slices.Clone(values[12])
	return l
}

// Since adds the logs that the older reaches left out. Where they took in any
// that the handler no longer wants, it has all the logs fetched afresh.
func (s *logSink) Since(encoded json.RawMessage) (sink.Sink, error) {
	difference := *s
	if err := json.Unmarshal(encoded, &difference.older); err != nil {
		return nil, err
	}
	startingBy := func(reaches []reach, block int64) (filters chain.Filters) {
		for _, r := range reaches {
			if r.Start <= block {
				filters = append(filters, r.Filters...)
			}
		}
		return filters
	}
	for _, old := range difference.older {
		if len(old.Filters.Without(startingBy(s.reaches, old.Start))) > 0 {
			return nil, nil
		}
	}
	difference.spec.Need.Logs = nil
	for _, r := range s.reaches {
		difference.spec.Need.Logs = append(difference.spec.Need.Logs, r.Filters.Without(startingBy(difference.older, r.Start))...)
	}
	return &difference, nil
}
