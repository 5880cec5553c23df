package engine_test

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/jackc/pgx/v5"

	"sluice"
)

// The simulation's handler is on the first chain. What factories 8 and 9 create
// becomes a member, as in time does what members create. Transfers of members and
// of token 1 are mixed into a score that depends on their order, or delete it.

const handlerChain = 1

func (m *model) version() int64 { return pick[int64](m.revised, 2, 1) }

func (m *model) handlers() []*sluice.Handler {
	if !m.handler {
		return nil
	}
	type score struct {
		Holder sluice.Address
		Score  int64
	}
	version := m.version()
	h := sluice.NewHandler("scorer", int(version)).OnChain(handlerChain)
	members := h.Added("members", 1)
	scores, retired := sluice.NewTable[sluice.Address, score](h, "scores"), sluice.NewList[score](h, "retired")
	admit := func(c *sluice.Context, e struct{ Child sluice.Address }) error {
		members.Add(c, e.Child)
		return nil
	}
	mix := func(c *sluice.Context, e transferred) error {
		row, found := scores.Get(c, e.To)
		if value := e.Value.Int64(); value%4 > 0 {
			row.Score = (3*row.Score + version*value) % 1_000_003
			scores.Put(c, row)
		} else if found {
			retired.Append(c, row)
			scores.Delete(c, e.To)
		}
		return nil
	}
	sluice.On(h.At(1, address(8), address(9)), createdEvent, admit)
	sluice.On(h.At(1, address(1)), transferEvent, mix)
	sluice.On(members, transferEvent, mix)
	if m.membersCreate {
		sluice.On(members, createdEvent, admit)
	}
	return []*sluice.Handler{h}
}

func (m *model) handlerRows(logs []types.Log) (rows []string) {
	members, scores, changed := map[common.Address]bool{}, map[common.Address]int64{}, map[common.Address]string{}
	var pending []int // indexes into logs
	// handle takes logs[index], after every log through lastIndex has been seen.
	handle := func(index, lastIndex int) {
		l := logs[index]
		at := fmt.Sprintf("%d/%d", l.BlockNumber, l.Index)
		if l.Topics[0] == createdTopic {
			child := common.BytesToAddress(l.Data)
			if (l.Address == address(8) || l.Address == address(9) || m.membersCreate && members[l.Address]) && !members[child] {
				members[child], rows = true, append(rows, fmt.Sprintf(`member \x%x %s`, child, at))
				for i, earlier := range logs[:lastIndex+1] {
					if earlier.BlockNumber == l.BlockNumber && earlier.Address == child && i != index {
						pending = append(pending, i)
					}
				}
			}
		} else if l.Address == address(1) || members[l.Address] {
			to, value := common.BytesToAddress(l.Topics[2][:]), new(big.Int).SetBytes(l.Data).Int64()
			if score, found := scores[to]; value%4 > 0 {
				scores[to], changed[to] = (3*score+m.version()*value)%1_000_003, at
			} else if found {
				rows = append(rows, fmt.Sprintf(`retired \x%x %d %s`, to, score, at))
				delete(scores, to)
			}
		}
	}
	for lastIndex := range logs {
		for pending = append(pending, lastIndex); len(pending) > 0; {
			slices.Sort(pending)
			index := pending[0]
			pending = pending[1:]
			handle(index, lastIndex)
		}
	}
	for holder, score := range scores {
		rows = append(rows, fmt.Sprintf(`score \x%x %d %s`, holder, score, changed[holder]))
	}
	return rows
}

// compareHandler takes the logs from the chain once all is settled. Until then it
// takes those that are stored, which a repair may still add to.
func (m *model) compareHandler(ctx context.Context, tx pgx.Tx, branch []*block, whole bool) error {
	if _, err := tx.Exec(ctx, "lock sluice.scores, sluice.retired, sluice.members in access share mode"); err != nil {
		return err
	}
	indexed, stale, err := derivedStatus(ctx, tx, "scores", handlerChain, int64(len(branch))-1, whole)
	if err != nil || stale {
		return err
	}
	var logs []types.Log
	if whole {
		for _, b := range branch {
			logs = append(logs, b.logs...)
		}
	} else if logs, err = storedLogs(ctx, tx, indexed); err != nil {
		return err
	}
	const query = `
		select format('member %s %s/%s', address, block_number, log_index) from sluice.members
		union all select format('score %s %s %s/%s', holder, score, block_number, log_index) from sluice.scores
		union all select format('retired %s %s %s/%s', holder, score, block_number, log_index) from sluice.retired`
	rows, _ := tx.Query(ctx, query)
	got, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	return sameRows(m.handlerRows(logs), got, indexed)
}

func storedLogs(ctx context.Context, tx pgx.Tx, last int64) ([]types.Log, error) {
	const query = "select block_number, log_index, address, topic0, topic2, data from sluice.scorer_events where block_number <= $1 order by 1, 2"
	rows, _ := tx.Query(ctx, query, last)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (l types.Log, err error) {
		var emitter, event, to []byte
		err = row.Scan(&l.BlockNumber, &l.Index, &emitter, &event, &to, &l.Data)
		l.Address, l.Topics = common.BytesToAddress(emitter), []common.Hash{common.BytesToHash(event), {}, common.BytesToHash(to)}
		return l, err
	})
}
