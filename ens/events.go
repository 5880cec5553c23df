package ens

import (
	"context"
	"fmt"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/jackc/pgx/v5"

	"sluice"
)

type eventsQuestion struct {
	nameQuestion
	historyQuestion
}

type nameEvents struct {
	Query      string      `json:"query"`
	Namehash   sluice.Hash `json:"namehash"`
	Results    []nameEvent `json:"results" nullable:"false"`
	NextCursor string      `json:"next_cursor,omitempty" doc:"Set if there are older ones."`
	AsOf       moment      `json:"as_of"`
}

type nameEvent struct {
	Position
	Event    string            `json:"event"`
	Contract sluice.Address    `json:"contract"`
	Args     map[string]string `json:"args" doc:"Numbers in decimal, lists with commas, and bytes in hex. A string that is not UTF-8 is in hex, under its name and _hex. Of a log over 16 KiB, only the indexed ones."`
}

func (s *service) events(ctx context.Context, server *sluice.Server, q eventsQuestion) (answer nameEvents, err error) {
	err = server.Read(ctx, func(db *sluice.Snapshot) error {
		l, err := s.lookUpIn(ctx, db)
		if err != nil {
			return err
		}
		path, err := l.parse(q.Name)
		if err != nil {
			return err
		}
		answer = nameEvents{Query: q.Name, Namehash: path.Node(), AsOf: l.asOf}
		h := history{query: eventsQuery, path: path, columns: `event, address,
			array_remove(array[topic0, topic1, topic2, topic3], null), case when octet_length(data) <= 16384 then data end`}
		answer.Results, answer.NextCursor, err = readHistory(ctx, db, l, h, q.historyQuestion, s.readEvent)
		return err
	})
	return answer, err
}

const eventsQuery = subjectsQuery + `
	(select chain_id, block_number, log_index, event from ens_event_domains
	 where node = $1 and chain_id = $2 and (block_number, log_index) < ($3, $4) order by block_number desc, log_index desc limit $5)
	union
	select shared.* from subjects, lateral (` + subjectEventsQuery + ` order by block_number desc, log_index desc limit $5) shared`

func (s *service) readEvent(row pgx.Row, at *Position) (e nameEvent, err error) {
	var topics [][]byte
	var data []byte
	if err := row.Scan(append(at.targets(), &e.Event, &e.Contract, &topics, &data)...); err != nil {
		return e, err
	}
	e.Position, e.Args = *at, decode(s.layouts()[eventLayout{sluice.Hash(topics[0]), len(topics)}], topics[1:], data)
	return e, nil
}

type eventLayout struct {
	topic  sluice.Hash
	topics int
}

type eventLayouts map[eventLayout]abi.Arguments

// layoutsOf reads the handler's own signatures, which have no tuples and name every parameter.
func layoutsOf(signatures []string) eventLayouts {
	layouts := eventLayouts{}
	for _, signature := range signatures {
		name, params, _ := strings.Cut(strings.TrimSuffix(signature, ")"), "(")
		var args abi.Arguments
		for param := range strings.SplitSeq(params, ",") {
			if words := strings.Fields(param); len(words) > 0 {
				kind, _ := abi.NewType(words[0], "", nil)
				args = append(args, abi.Argument{Name: words[len(words)-1], Type: kind, Indexed: len(words) == 3})
			}
		}
		layouts[eventLayout{abi.NewEvent(name, name, false, args).ID, 1 + len(args) - len(args.NonIndexed())}] = args
	}
	return layouts
}

func decode(args abi.Arguments, topics [][]byte, data []byte) map[string]string {
	shown := map[string]string{}
	values, _ := args.UnpackValues(data)
	for _, arg := range args {
		switch {
		case arg.Indexed:
			shown[arg.Name], topics = showTopic(arg.Type, topics[0]), topics[1:]
		case len(values) > 0:
			name, text := arg.Name, showValue(values[0])
			if !utf8.ValidString(text) { // JSON would make it pass for other text.
				name, text = name+"_hex", hexutil.Encode([]byte(text))
			}
			shown[name], values = text, values[1:]
		}
	}
	return shown
}

func showTopic(kind abi.Type, topic []byte) string {
	switch kind.T {
	case abi.UintTy:
		return new(big.Int).SetBytes(topic).String()
	case abi.AddressTy:
		topic = topic[len(topic)-len(nobody):]
	case abi.FixedBytesTy:
		topic = topic[:kind.Size]
	}
	return hexutil.Encode(topic)
}

func showValue(value any) string {
	switch value := value.(type) {
	case sluice.Address:
		return hexutil.Encode(value[:])
	case [32]byte:
		return hexutil.Encode(value[:])
	case []byte:
		return hexutil.Encode(value)
	case []*big.Int:
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(value), "[]"), " ", ",")
	}
	return fmt.Sprint(value)
}
