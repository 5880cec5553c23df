package events

import (
	"errors"
	"fmt"

	"sluice/internal/chain"
	"sluice/internal/sink"
	"sluice/internal/table"
)

// eventSink fills one event's table from one chain.
type eventSink struct {
	selector
	with       with
	spec       sink.Spec
	definition Definition
	births     []birth // if it is a factory's
}

func (s *eventSink) Spec() *sink.Spec { return &s.spec }

func (s *eventSink) Encode(batch *chain.Batch) sink.Output {
	logs, unmatched := s.pick(batch.Logs)
	rows, undecoded := table.NewRows(s.spec.Tables[0], s.room(batch, logs)), table.NewRows(table.Undecoded, 0)
	var previous *chain.Log // of the last row
	for _, i := range logs {
		l := &batch.Logs[i]
		stored, err := s.write(rows, batch, l)
		if stored && previous != nil && previous.Compare(l) == 0 {
			rows.Abandon()
			err = errPositionTaken
		}
		if err != nil {
			undecoded.Undecoded(s.spec.ChainID, s.spec.Name, l, err.Error())
		} else if stored {
			previous = l
			s.announce(l)
		}
	}
	out := sink.Output{Rows: []*table.Rows{rows}, Unmatched: unmatched}
	if undecoded.Len() > 0 {
		out.Rows = append(out.Rows, undecoded)
	}
	return out
}

var errPositionTaken = errors.New("another log of this event has the same block number and log index")

// pick returns the positions of the logs that this sink must account for.
func (s *eventSink) pick(logs []chain.Log) (picked []int32, unmatched int) {
	for i := range logs {
		switch l := &logs[i]; {
		case !s.selects(l):
		case l.TopicCount != s.topicCount && s.othersHave[l.TopicCount]:
			unmatched++
		case picked == nil:
			picked = append(make([]int32, 0, len(logs)-i), int32(i))
		default:
			picked = append(picked, int32(i))
		}
	}
	return picked, unmatched
}

// write adds l's row, unless it does not decode or where turns it away.
func (s *eventSink) write(rows *table.Rows, batch *chain.Batch, l *chain.Log) (stored bool, err error) {
	if l.TopicCount != s.topicCount {
		return false, fmt.Errorf("the log has %d indexed parameters but the signature has %d; "+
			"check which are marked `indexed`", l.TopicCount-1, s.topicCount-1)
	}
	rows.Begin()
	rows.Int64(s.spec.ChainID)
	rows.Int64(l.BlockNumber)
	rows.Int64(l.Index)
	rows.Time(l.Time)
	rows.Bytes(l.TxHash[:])
	rows.Bytes(l.Address[:])
	if err := s.decoder.Decode(rows, l); err != nil || !s.meetsWhere(l) {
		rows.Abandon()
		return false, err
	}
	s.with.write(rows, batch, l)
	return true, nil
}

// room estimates the size of the rows of logs by encoding a few of them, since
// it depends on the values, on where and on the transactions.
func (s *eventSink) room(batch *chain.Batch, logs []int32) int {
	const (
		samples   = 16
		logWeight = 256 // what a log counts as, beside its data
	)
	if len(logs) < 4*samples {
		return len(logs) * logWeight
	}
	sample := table.NewRows(s.spec.Tables[0], samples*logWeight)
	var weight, sampled int
	for n, i := range logs {
		l := &batch.Logs[i]
		weight += logWeight + len(l.Data)
		// An odd stride, so that logs that come in pairs are both met.
		if n%(len(logs)/samples|1) == 0 {
			_, _ = s.write(sample, batch, l) // Encode meets any error again
			sampled += logWeight + len(l.Data)
		}
	}
	const margin, maxGrowth = 1.05, 4 // the cap keeps one huge sample from counting for all
	return int(float64(weight) * min(margin*float64(len(sample.Encoded()))/float64(sampled), maxGrowth))
}
