package handler

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/abi"
	"sluice/internal/chain"
	"sluice/internal/table"
)

// Trial runs a handler in memory, with no database and no node, for its unit tests.
// Set its fields to place the next event.
type Trial struct {
	Block  int64
	Time   time.Time
	TxHash chain.Hash
	// Answer gives a call's ABI-encoded answer, or nil to revert. Without it, all revert.
	Answer func(to chain.Address, data []byte) []byte

	runner *Runner // whose cache is the tables
	lists  map[*layout][]byte
	logs   int64
	// blockLogs are those of the latest block, for a contract that a later event of it adds.
	blockLogs []chain.Log
}

// NewTrial starts with empty tables, at the first block in which all of h's contracts count.
func NewTrial(h *Handler) (*Trial, error) {
	if err := h.Err(); err != nil {
		return nil, err
	}
	t := &Trial{Time: time.Unix(0, 0), lists: map[*layout][]byte{}}
	var tables []*table.Table
	for _, l := range h.tables {
		tables = append(tables, l.Table)
	}
	for _, c := range h.contracts {
		t.Block = max(t.Block, c.start)
	}
	t.runner = NewRunner(h, trialWorld{t}, max(h.chainID, 1), h.name, tables, true, math.MaxInt)
	return t, nil
}

// Emit hands the handler an event. Its arguments are addresses, hashes, byte
// slices or arrays, strings, booleans and integers of any type, in the signature's
// order. For arrays and tuples, use EmitLog.
func (t *Trial) Emit(from chain.Address, signature string, args ...any) error {
	event, err := abi.ParseSignature(signature)
	if err != nil {
		return err
	}
	if len(args) != len(event.Params) {
		return fmt.Errorf("%s takes %d arguments, not %d", event.Name, len(event.Params), len(args))
	}
	if t.runner.listeners[event.Topic()] == nil {
		return fmt.Errorf("the handler has no function for %s", event.Signature())
	}
	topics, data := []chain.Hash{event.Topic()}, abi.Function{Name: event.Name}
	var texts []string
	for i, p := range event.Params {
		spelt, err := argumentText(reflect.ValueOf(args[i]), p)
		if err != nil {
			return fmt.Errorf("argument %d of %s %w", i+1, event.Name, err)
		}
		if !p.Indexed {
			data.Inputs, texts = append(data.Inputs, p), append(texts, spelt)
			continue
		}
		topic, err := p.ParseValue(spelt)
		if err != nil {
			return fmt.Errorf("argument %d of %s: %w", i+1, event.Name, err)
		}
		topics = append(topics, topic)
	}
	packed, err := data.Pack(texts)
	if err != nil {
		return err
	}
	return t.EmitLog(from, topics, packed[4:])
}

// EmitLog hands the handler a raw log. If that fails, the tables stay as they were.
func (t *Trial) EmitLog(from chain.Address, topics []chain.Hash, data []byte) error {
	l := chain.Log{
		Address: from, Data: slices.Clone(data), BlockNumber: t.Block, BlockHash: common.BigToHash(big.NewInt(t.Block)),
		Index: t.logs, Time: t.Time.Unix(), TxHash: t.TxHash,
	}
	t.logs, l.TopicCount = t.logs+1, uint8(copy(l.Topics[:], topics))
	if len(t.blockLogs) > 0 && t.blockLogs[0].BlockNumber != t.Block {
		t.blockLogs = nil
	}
	outcome, err := t.runner.stepFrom(context.Background(), append(t.blockLogs, l), len(t.blockLogs), t.Block, chain.Forever)
	if err != nil {
		return err
	}
	if outcome.Failure != nil {
		return outcome.Failure
	}
	t.blockLogs = append(t.blockLogs, l)
	for _, l := range t.runner.handler.tables {
		for _, rows := range outcome.Rows {
			if rows.Table == l.Table && l.isList {
				t.lists[l] = append(t.lists[l], rows.Encoded()...)
			}
		}
	}
	return nil
}

// In returns the table's row with this key, as it stands in a trial.
func (t *Table[K, R]) In(trial *Trial, key K) (row R, found bool) {
	return t.Get(&Context{pass: trial.runner.newStep(context.Background(), chain.Forever).newPass(false)}, key)
}

// In returns the list's rows, as they stand in a trial.
func (l *List[R]) In(trial *Trial) (rows []R) {
	slot := l.layout.shape.newSlot()
	for encoded := range table.Split(trial.lists[l.layout]) {
		row := emptied[R](&slot)
		l.layout.decode(&slot, encoded)
		rows = append(rows, *row)
	}
	return rows
}

type trialWorld struct{ *Trial }

func (trialWorld) Rows(context.Context, *table.Table, []string) ([][]byte, error) { return nil, nil }

func (w trialWorld) Answers(_ context.Context, calls []Call) (map[Call][]byte, error) {
	var answer []byte
	if w.Answer != nil {
		answer = w.Answer(calls[0].To, []byte(calls[0].Data))
	}
	return map[Call][]byte{calls[0]: answer}, nil
}
