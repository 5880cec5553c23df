package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
)

// A model is a config, and what its tables should hold on any branch.
type model struct {
	// These come and go.
	anyToken, window, balances, activity, handler bool
	// These only grow, as edits that need no consent do.
	thirdToken, earlierStart, widerWhere, factories, secondFactory, earlierFactory, earlierChild, membersCreate bool
	// These change a rollup or the handler.
	doubled, indexed, revised bool
	// joinSeed draws two rollups with joins, unless it is 0.
	joinSeed uint64
}

// edit changes the config as a user might.
func (m *model) edit(random *rand.Rand) {
	toggles := []*bool{&m.anyToken, &m.window, &m.balances, &m.activity, &m.doubled, &m.indexed, &m.handler, &m.revised, &m.revised}
	growths := []*bool{&m.thirdToken, &m.earlierStart, &m.widerWhere, &m.factories, &m.factories, &m.secondFactory, &m.earlierFactory, &m.earlierChild, &m.membersCreate}
	toggle := toggles[random.IntN(len(toggles))]
	*toggle, *growths[random.IntN(len(growths))] = !*toggle || random.IntN(3) > 0 && toggle != &m.doubled && toggle != &m.revised, true
	if random.IntN(2) == 0 {
		m.joinSeed = random.Uint64()
	}
}

func pick[T any](condition bool, ifSo, otherwise T) T {
	if condition {
		return ifSo
	}
	return otherwise
}

func (m *model) tokens(chainID int64) (addresses []common.Address, start uint64) {
	if chainID == 1 {
		return pick(m.thirdToken, []common.Address{address(1), address(2), address(3)}, []common.Address{address(1), address(2)}), 1
	}
	return []common.Address{address(1)}, pick[uint64](m.earlierStart, 2, 15)
}

func (m *model) factory() (addresses []common.Address, start uint64) {
	return pick(m.secondFactory, []common.Address{address(8), address(9)}, []common.Address{address(9)}), pick[uint64](m.earlierFactory, 1, 15)
}

func (m *model) receivers() []common.Address {
	return pick(m.widerWhere, []common.Address{address(2), address(3)}, []common.Address{address(2)})
}

func list(addresses []common.Address) string { return string(must(json.Marshal(addresses))) }

const windowBlocks = 15

func (m *model) config() string {
	first, firstStart := m.tokens(1)
	second, secondStart := m.tokens(17000)
	config := fmt.Sprintf(`contracts:
  token:
    chains: {dev: {address: %s, start: %d}, second: {address: %s, start: %d}}
    events: [%q]
`, list(first), firstStart, list(second), secondStart, transferEvent)
	if m.anyToken {
		config += fmt.Sprintf(`  every:
    chain: dev
    address: any
    start: 3
    events: [{event: %q, where: {to: %s}, with: [tx_from]}]
`, transferEvent, list(m.receivers()))
	}
	if factories, start := m.factory(); m.factories {
		config += fmt.Sprintf(`  grandchild:
    factory: {contract: child, event: Created, field: child}
    events: [{event: %[1]q, with: [tx_from]}]
  child:
    factory: {contract: factory, event: Created, field: child}
    events: [%[1]q, %[2]q]%[5]s
  factory: {chains: [dev, second], address: %[3]s, start: %[4]d, events: [%[2]q]}
`, transferEvent, createdEvent, list(factories), start, pick(m.earlierChild, "\n    start: 0", ""))
	}
	if m.window {
		config += fmt.Sprintf("blocks: {chain: second, keep: %d}\n", windowBlocks)
	}
	config += "rollups:\n"
	for _, r := range m.rollups() {
		config += fmt.Sprintf("  %s: {select: %q, key: [%s], merge: {%s}, index: [%s]}\n", r.name, r.query, r.key, r.merge, pick(m.indexed, "total", ""))
	}
	return config
}

// A modelTable renders the rows of one table as text, from SQL and from a branch.
type modelTable struct {
	name   string
	query  string // takes the chain and the last block
	expect func(branch []*block, first int64) []string
	// gainsOldRows is set if a later announcement adds rows to earlier blocks.
	gainsOldRows bool
}

func (m *model) tables(chainID int64) []modelTable {
	const transfers = `
		select concat_ws(' ', block_number, log_index, extract(epoch from block_time)::bigint, tx_hash, address, "from", "to", value%s)
		from sluice.%s where chain_id = $1 and block_number <= $2`
	first := chainID == 1
	transfersOf := func(name string, withSender bool, wanted func(branch []*block) func(types.Log) bool) modelTable {
		return modelTable{name, fmt.Sprintf(transfers, pick(withSender, ", tx_from", ""), name), func(branch []*block, _ int64) []string {
			return renderTransfers(branch, withSender, wanted(branch))
		}, m.earlierChild && strings.Contains(name, "child")}
	}
	tables := []modelTable{transfersOf("token_transfer", false, func([]*block) func(types.Log) bool { return emittedBy(m.tokens(chainID)) })}
	if m.anyToken && first {
		tables = append(tables, transfersOf("every_transfer", true, func([]*block) func(types.Log) bool {
			return func(l types.Log) bool {
				return slices.Contains(m.receivers(), common.BytesToAddress(l.Topics[2][:])) && l.BlockNumber >= 3
			}
		}))
	}
	if m.factories {
		children := func(branch []*block) func(types.Log) bool {
			return childrenOf(branch, emittedBy(m.factory()), m.earlierChild)
		}
		tables = append(tables, transfersOf("child_transfer", false, children),
			transfersOf("grandchild_transfer", true, func(branch []*block) func(types.Log) bool { return childrenOf(branch, children(branch), false) }))
	}
	if m.window && !first {
		const query = `
			select concat_ws(' ', number, hash, (select count(*) from sluice.logs where (chain_id, block_number) = (b.chain_id, number)))
			from sluice.blocks b where chain_id = $1 and number <= $2`
		tables = append(tables, modelTable{"blocks", query, func(branch []*block, first int64) (rows []string) {
			for _, b := range branch[min(max(first, 0), int64(len(branch))):] {
				rows = append(rows, fmt.Sprintf(`%d \x%x %d`, b.number, b.Hash, len(b.logs)))
			}
			return rows
		}, false})
	}
	return tables
}

func emittedBy(addresses []common.Address, start uint64) func(types.Log) bool {
	return func(l types.Log) bool { return slices.Contains(addresses, l.Address) && l.BlockNumber >= start }
}

// childrenOf picks the logs of the contracts that a factory's logs create, from that block on unless includesEarlierLogs.
func childrenOf(branch []*block, isFactory func(types.Log) bool, includesEarlierLogs bool) func(types.Log) bool {
	born := map[common.Address]uint64{}
	for _, b := range slices.Backward(branch) {
		for _, l := range b.logs {
			if l.Topics[0] == createdTopic && isFactory(l) {
				born[common.BytesToAddress(l.Data)] = l.BlockNumber
			}
		}
	}
	return func(l types.Log) bool {
		block, ok := born[l.Address]
		return ok && (includesEarlierLogs || block <= l.BlockNumber)
	}
}

func renderTransfers(branch []*block, withSender bool, wanted func(types.Log) bool) (rows []string) {
	for _, b := range branch {
		for _, l := range b.logs {
			if l.Topics[0] == transferTopic && len(l.Topics) == 3 && wanted(l) {
				rows = append(rows, fmt.Sprintf(`%d %d %d \x%x \x%x \x%x \x%x %d%s`,
					b.number, l.Index, b.Time, l.TxHash, l.Address, l.Topics[1][12:], l.Topics[2][12:], new(big.Int).SetBytes(l.Data),
					pick(withSender, fmt.Sprintf(` \x%x`, b.Transactions[l.TxIndex].From), "")))
			}
		}
	}
	return rows
}

type tableOnChain struct {
	name    string
	chainID int64
}

type progress struct {
	listed, ready   bool
	first, verified int64
	provedFraction  float64
}

func readStatus(ctx context.Context, tx pgx.Tx) (map[tableOnChain]progress, error) {
	status, key, row := map[tableOnChain]progress{}, tableOnChain{}, progress{listed: true}
	rows, _ := tx.Query(ctx, "select table_name, chain_id, first_block, verified, ready, proved_fraction from sluice._status")
	_, err := pgx.ForEachRow(rows, []any{&key.name, &key.chainID, &row.first, &row.verified, &row.ready, &row.provedFraction}, func() error {
		status[key] = row
		return nil
	})
	return status, err
}

func (t modelTable) compare(ctx context.Context, tx pgx.Tx, chainID int64, status progress, branch []*block, whole bool) error {
	if !status.listed {
		return errors.New("status does not list it")
	}
	first, verified, ready := status.first, status.verified, status.ready
	head, last := int64(len(branch))-1, verified
	if whole {
		if verified != head || !ready {
			return fmt.Errorf("verified through %d of %d, and ready is %t", verified, head, ready)
		}
		first, last = head-windowBlocks+1, 1<<40
	}
	rows, _ := tx.Query(ctx, t.query, chainID, last)
	got, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	expected := t.expect(branch[:max(0, min(verified, head)+1)], first)
	if t.gainsOldRows && !whole {
		got = slices.DeleteFunc(got, func(row string) bool { return !slices.Contains(expected, row) })
	}
	return sameRows(expected, got, verified)
}

func sameRows(want, got []string, through int64) error {
	slices.Sort(got)
	slices.Sort(want)
	if strings.Join(want, "\n") != strings.Join(got, "\n") {
		return fmt.Errorf("through block %d (-wanted +stored):\n%s", through, cmp.Diff(want, got))
	}
	return nil
}
