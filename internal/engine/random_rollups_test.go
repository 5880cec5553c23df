package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/jackc/pgx/v5"

	"sluice/internal/devchain"
)

func drawItem(random *rand.Rand, items ...string) string { return items[random.IntN(len(items))] }

// drawJoinCondition relates two transfers, in either direction of time or in both.
func drawJoinCondition(random *rand.Rand, left, right string) string {
	match := drawItem(random,
		`R."from" = L."to" and R.address = L.address`,
		`(R.address, R."to") = (L.address, L."to") and R.value > L.value`,
		`R.address = L.address and (R."from" = L."to" or R."to" = L."from")`,
		`R.address = L.address and L."to" in (R."from", R."to")`,
		`R.value % 40 = L.value % 40`,
		`R.block_number = L.block_number + 2`,
		`R.block_number = L.block_number - 1`,
		`R.tx_hash = L.tx_hash`)
	order := drawItem(random, "true", "true", "true",
		"R.block_number <= L.block_number", "R.block_number > L.block_number",
		"(R.block_number, R.log_index) < (L.block_number, L.log_index)", "R.block_number between L.block_number - 3 and L.block_number + 3")
	return strings.NewReplacer("L.", left+".", "R.", right+".").Replace(fmt.Sprintf("R.chain_id = L.chain_id and %s and %s", match, order))
}

// selectShapes each give a position, an account and an amount. T is the table of transfers,
// P the position of t, and {tu} a condition between t and u.
var selectShapes = []string{
	`select P, u."to", u.value from T t join T u on {tu}`,
	`select P, t."to", u.value from T u, T t where {tu}`,
	`select P, u."to", coalesce(u.value, -t.value) from T t left join T u on {tu}`,
	`select P, t."to", u.value from T u right join T t on {tu}`,
	`select P, t."to", t.value from T t left join T u on {tu} where u.value is null`,
	`select P, t."to", t.value from T t left join T u on {tu} where u.value > t.value or t.log_index < t.block_number and t.value < 300`,
	`select P, t."to", t.value from T t where exists (select from T u where {tu})`,
	`select P, t."to", t.value from T t where not exists (select from T u where {tu})`,
	`select P, t."to", t.value from T t where not exists (select from T u where {tu} and not exists (select from T v where {uv}))`,
	`select P, t."to", t.value from T t where (t.chain_id, t.address, t."to") in (select u.chain_id, u.address, u."from" from T u where u.value > 900)`,
	`select P, t."to", t.value from T t where (t.chain_id, t.address, t."to") not in (select u.chain_id, u.address, u."from" from T u where u.value > 800)`,
	`select P, t."to", t.value from T t where t."to" not in (
		select nullif(u."from", u."to") from T u where (u.chain_id, u.address) = (t.chain_id, t.address) and u.value > 850)`,
	`select P, t."to", t.value from T t where t.value >= all (select u.value from T u where {tu})`,
	`select P, t."to", (select u.value from T u where (u.chain_id, u.block_number, u.log_index) = (t.chain_id, t.block_number + 1, t.log_index)) from T t`,
	`select P, u."to", u.value from T t left join lateral (select * from T u where {tu}) u on true`,
	`select P, t."to", n from T t, unnest(array(select u.value from T u where {tu})) n`,
	`select P, v."to", u.value + coalesce(v.value, 0) from T t join T u on {tu} and u.value < 300 left join T v on {uv} and v.value < 200`,
	`select P, v."to", v.value from T t left join (T u join T v on {uv} and v.value < 200) on {tu} and u.value < 300`,
	`select P, t."to", v.value from T t left join T u on {tu} and u.value < 300 left join T v on {tv} and u.value is null`,
	`with w as (select * from T x where x.value < 700) select P, u."to", u.value from w t left join w u on {tu}`,
	`select P, u."to", u.value from T t left join (select * from T x where x.value < 200 union all select * from T y where y.value > 800) u on {tu}`,
	`select P, t."from", -t.value from T t union all select P, u."to", u.value from T t join T u on {tu}`,
	`select t.chain_id, greatest(t.block_number, u.block_number), t.log_index, u."to", u.value from T t join T u on {tu}`,
	`select t.chain_id, greatest(t.block_number, u.block_number), t.log_index, u."to", u.value from T t left join T u on {tu}`,
	`select t.chain_id, least(t.block_number, u.block_number), 0, u."to", u.value from T t join T u on {tu}`,
	`select coalesce(t.chain_id, u.chain_id), coalesce(t.block_number, u.block_number), coalesce(t.log_index, u.log_index), t."to", u.value
		from T t full join T u on {tu}`,
	`select P, t."to", t.value from T t where not exists (
		select from T u, lateral (select from T v where {uv} and v.value < 200 union all select from T v where {tv} and v.value > 800) v where {tu})`,
}

// drawRollup gives a shape random conditions, a random key and random merges.
func drawRollup(random *rand.Rand, name, shape string) modelRollup {
	rows := strings.NewReplacer(
		"P,", "t.chain_id, t.block_number, t.log_index,", "T ", "sluice.token_transfer ",
		"{tu}", drawJoinCondition(random, "t", "u"), "{uv}", drawJoinCondition(random, "u", "v"), "{tv}", drawJoinCondition(random, "t", "v"),
	).Replace(shape)
	r := modelRollup{name: name, key: "account", merge: "total: sum", columns: "total", oneShot: "sum(total)"}
	r.key += drawItem(random, "", "", ", block_number", ", block_number, log_index")
	outputs := drawItem(random, "account", "account", "0 as account", "nullif(get_byte(account, 19) % 2, 0) as account") + ", amount as total"
	const ordered = "(array_agg(%[1]s order by block_number %[2]s, log_index %[2]s, %[1]s %[2]s) filter (where %[1]s is not null))[1]"
	for _, merge := range [][3]string{
		{"least_amount", "min", "min(least_amount)"}, {"greatest_amount", "max", "max(greatest_amount)"},
		{"first_amount", "first", fmt.Sprintf(ordered, "first_amount", "asc")}, {"last_amount", "last", fmt.Sprintf(ordered, "last_amount", "desc")},
	} {
		if random.IntN(4) == 0 {
			outputs, r.merge = outputs+", amount as "+merge[0], r.merge+", "+merge[0]+": "+merge[1]
			r.columns, r.oneShot = r.columns+", "+merge[0], r.oneShot+", "+merge[2]
		}
	}
	r.query = fmt.Sprintf("select chain_id, block_number, log_index, %s from (%s) s (chain_id, block_number, log_index, account, amount)", outputs, rows)
	return r
}

// FuzzRollupsEqualTheirSelects compares a rollup of each shape with plain SQL after every
// backfill, block, reorg and restart.
func FuzzRollupsEqualTheirSelects(f *testing.F) {
	for seed := range max(1, *seeds/6) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		t.Parallel()
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t, devchain.Config{Workload: devchain.Scripted, Seed: seed})
		w.options = "finality: 6"
		w.entries = fmt.Sprintf("contracts:\n  token: {address: %s, start: 1, events: [%q]}\nrollups:\n",
			list([]common.Address{address(1), address(2), address(3)}), transferEvent)
		var rollups []modelRollup
		for i, shape := range selectShapes {
			r := drawRollup(random, fmt.Sprint("rollup_", i), shape)
			rollups, w.entries = append(rollups, r), w.entries+formatRollup(r.name, r.query, r.key, r.merge)
		}
		node := newSimulatedChain(w.Chain, random)
		node.replace(0, 20)
		running := w.start()
		for range 25 {
			switch random.IntN(12) {
			case 0:
				running.stop()
				node.replace(random.IntN(3), 3+random.IntN(2)*100)
				running = w.start()
			case 1, 2, 3:
				depth := 1 + random.IntN(4)
				node.replace(depth, depth+1)
			default:
				node.replace(0, 1)
			}
			w.waitUntilIndexed()
			for _, r := range rollups {
				err := pgx.BeginFunc(t.Context(), w.sql, func(tx pgx.Tx) error { return r.compare(t.Context(), tx, node.id, node.head().number, true) })
				if err != nil {
					t.Fatalf("%s: %s: %v", r.name, r.query, err)
				}
			}
		}
	})
}
