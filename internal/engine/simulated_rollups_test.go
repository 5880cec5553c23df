package engine_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"

	"github.com/jackc/pgx/v5"
)

// A modelRollup is an entry, and the same result as one GROUP BY over stored rows.
type modelRollup struct {
	name, query, key, merge string
	columns, oneShot        string
}

func (m *model) rollups() (rollups []modelRollup) {
	if m.balances {
		rollups = append(rollups, modelRollup{
			name: "balances", key: "holder", merge: "total: sum", columns: "total", oneShot: "sum(total)",
			query: fmt.Sprintf(`select chain_id, block_number, log_index, "to" as holder, value * %d as total from sluice.token_transfer t
				union all select chain_id, block_number, log_index, "from", -value from sluice.token_transfer t`, pick(m.doubled, 2, 1)),
		})
	}
	if m.activity && m.factories {
		// It joins to older rows, has nulls in its key and its values, and uses every merge.
		rollups = append(rollups, modelRollup{
			name: "activity", key: "factory, odd", merge: "total: sum, least_value: min, most_to: max, opening: first, closing: last",
			columns: "total, least_value, most_to, opening, closing",
			query: `select t.chain_id, t.block_number, t.log_index, f.address as factory, nullif(t.value % 2 = 1, false) as odd,
				1 as total, nullif(t.value % 7, 0) as least_value, t."to" as most_to,
				case when t.value > 500 then t.tx_hash end as opening, nullif(t.value % 3, 0) as closing
				from sluice.child_transfer t join sluice.factory_created f
				on (f.chain_id, f.child) = (t.chain_id, t.address) and f.block_number <= t.block_number`,
			oneShot: `sum(total), min(least_value), decode(max(encode(most_to, 'hex')), 'hex'),
				(array_agg(opening order by block_number, log_index) filter (where opening is not null))[1],
				(array_agg(closing order by block_number desc, log_index desc) filter (where closing is not null))[1]`,
		})
	}
	if m.joinSeed != 0 {
		random := rand.New(rand.NewPCG(m.joinSeed, 0))
		for _, name := range []string{"first_join", "second_join"} {
			rollups = append(rollups, drawRollup(random, name, drawItem(random, selectShapes...)))
		}
	}
	return rollups
}

// derivedStatus says how far a table has got, and whether it awaits its successor.
func derivedStatus(ctx context.Context, tx pgx.Tx, name string, chainID, head int64, whole bool) (indexed int64, stale bool, err error) {
	const status = `
		select c.indexed, c.caught_up and t.built, t.replaced or t.relation <> to_regclass('sluice.' || t.name)
		from sluice._tables t left join sluice._cursors c on t.name = any (c.tables) and c.chain_id = $2 where t.name = $1`
	var ready bool
	err = tx.QueryRow(ctx, status, name, chainID).Scan(&indexed, &ready, &stale)
	if err == nil && whole && (indexed != head || !ready || stale) {
		err = fmt.Errorf("indexed through %d of %d; ready is %t and stale %t", indexed, head, ready, stale)
	}
	return indexed, stale, err
}

var sourceNames = regexp.MustCompile(`sluice\.\w+`)

// compare holds at every moment, except while the rollup awaits its successor.
func (r modelRollup) compare(ctx context.Context, tx pgx.Tx, chainID, head int64, whole bool) error {
	// Without a lock, a swap after the snapshot was taken would show the new table as it was then.
	if _, err := tx.Exec(ctx, "lock sluice."+r.name+" in access share mode"); err != nil {
		return err
	}
	indexed, stale, err := derivedStatus(ctx, tx, r.name, chainID, head, whole)
	if err != nil || stale {
		return err
	}
	// A rollup that trails its sources has not seen their later rows.
	selected := sourceNames.ReplaceAllStringFunc(r.query, func(source string) string {
		return fmt.Sprintf("(select * from %s where block_number <= %d)", source, indexed)
	})
	var rows [2][]string
	for i, query := range []string{
		fmt.Sprintf("select row(%s, %s, max(array[block_number, log_index]))::text from (%s) s where chain_id = $1 group by %[1]s", r.key, r.oneShot, selected),
		fmt.Sprintf("select row(%s, %s, array[block_number, log_index])::text from sluice.%s where chain_id = $1", r.key, r.columns, r.name),
	} {
		result, _ := tx.Query(ctx, query, chainID)
		if rows[i], err = pgx.CollectRows(result, pgx.RowTo[string]); err != nil {
			return err
		}
	}
	return sameRows(rows[0], rows[1], indexed)
}
