package devchain

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"sluice/internal/devchain/ledger"
	"sluice/internal/devchain/render"
)

type logQuery struct {
	BlockHash          *common.Hash
	FromBlock, ToBlock *blockTag
	Address            oneOrMany[common.Address]
	Topics             []oneOrMany[common.Hash]
}

// oneOrMany decodes a value or a list of them. Null, alone or in the list,
// leaves it empty, which a filter reads as a wildcard.
type oneOrMany[T any] []T

func (o *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	var items []*T
	if err := json.Unmarshal(data, &items); err != nil || slices.Contains(items, nil) {
		return err
	}
	for _, item := range items {
		*o = append(*o, *item)
	}
	return nil
}

func (x *exchange) getLogs(v ledger.View, p params) (result, error) {
	var q logQuery
	if err := p.into(1, &q); err != nil {
		return nil, err
	}
	if len(q.Topics) > 4 {
		return nil, errors.New("exceed max topics")
	}
	if exceeds(len(q.Address), x.limits.MaxAddresses) {
		return nil, x.refuse("addresses", errors.New("exceed max addresses or topics per search position"))
	}
	filter := &ledger.Filter{Addresses: ledger.NewSet(q.Address...)}
	for _, topics := range q.Topics {
		filter.Topics = append(filter.Topics, ledger.NewSet(topics...))
	}

	search := x.logsOfRange
	if q.BlockHash != nil {
		search = logsOfBlock
	}
	logs, err := search(v, q, filter)
	if err != nil {
		return nil, err
	}
	logs = x.corruptLogs(logs)
	x.stats.update(func(c *Stats) { c.LogsSent += len(logs) })
	return func(w *render.Writer) {
		w.Array(len(logs), func(i int) { w.Log(logs[i].Block, logs[i].Index) })
	}, nil
}

func logsOfBlock(v ledger.View, q logQuery, filter *ledger.Filter) ([]ledger.Match, error) {
	if q.FromBlock != nil || q.ToBlock != nil {
		return nil, invalidParams("can't specify fromBlock/toBlock with blockHash")
	}
	b := v.ByHash(*q.BlockHash)
	if b == nil {
		return nil, errors.New("unknown block")
	}
	return slices.Collect(filter.In(b)), nil
}

func (x *exchange) logsOfRange(v ledger.View, q logQuery, filter *ledger.Filter) ([]ledger.Match, error) {
	from, to := v.Head, v.Head
	if q.FromBlock != nil {
		from = q.FromBlock.resolve(v)
	}
	if q.ToBlock != nil {
		to = q.ToBlock.resolve(v)
	}
	switch {
	case v.Lagging && from > v.Head:
		return nil, nil
	case from > to:
		return nil, invalidParams("invalid block range params")
	case exceeds(to-from+1, x.limits.MaxBlocks):
		return nil, x.refuse("blocks", invalidParams("please limit the query to at most %d blocks", x.limits.MaxBlocks))
	case to > v.Head && !v.Lagging:
		return nil, invalidParams("block range extends beyond current head block")
	}

	var logs []ledger.Match
	for m := range v.Logs(filter, from, to) {
		if logs = append(logs, m); exceeds(len(logs), x.limits.MaxResults) {
			return nil, x.refuse("results", tooManyResults(x.limits.MaxResults, from, m.Block.Number-1))
		}
	}
	return logs, nil
}

func tooManyResults(limit int, from, to uint64) error {
	return &rpcError{
		Code:    -32005,
		Message: fmt.Sprintf("query returned more than %d results. Try with this block range [0x%X, 0x%X].", limit, from, to),
		Data:    map[string]any{"from": hexutil.Uint64(from), "limit": limit, "to": hexutil.Uint64(to)},
	}
}
