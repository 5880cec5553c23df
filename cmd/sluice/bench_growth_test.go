//go:build linux

package main

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"sluice/internal/devchain"
)

func BenchmarkM1WindowOfBlocks(b *testing.B) {
	const keep, readings, lead = 50, 5, 3
	d := newLab(b).project(young(devchain.Blocks, devchain.Limits{}))
	d.configure("chains:\n  rig: {id: 1, rpc: %s}\nblocks: {keep: %d}\n", d.node.WSURL, keep)
	run := d.run()
	run.ready()
	w, result, blocks := d.watch("blocks"), figures{}, sized(1000)
	for reading := 1; reading <= readings; reading++ {
		for range blocks {
			d.mine(1)
			w.await(d.head() - lead) // The next blocks are mined while this one is stored.
		}
		w.await(d.head())
		database := must(d.query("select (pg_database_size(current_database()) / 1e6)::text"))
		result[fmt.Sprint("database-MB@", reading*blocks)] = must(strconv.ParseFloat(database[0], 64))
		result[fmt.Sprint("resident-MB@", reading*blocks)] = run.megabytes(residentMemory)
	}

	first, last := uint64(d.head()-keep+1), uint64(d.head())
	var hashes []string
	for _, block := range d.node.Blocks(first, last) {
		hashes = append(hashes, block.Hash.Hex())
	}
	want := d.node.Expected(first, last)
	d.holds("select sluice.hex(hash) from sluice.blocks order by number", hashes...)
	d.holds("select count(*)::text from sluice.transactions", fmt.Sprint(want.Transactions))
	d.holds("select count(*)::text from sluice.logs", fmt.Sprint(want.Logs))
	result.report(b)
}

// Without timestamps every block costs a call, so the provider's rate decides.
func BenchmarkShareOfTheAllowedRate(b *testing.B) {
	const rate = 100 // of the hosted profile, and also its burst
	config := history(devchain.Dense, 1)
	config.Profile, config.OmitLogTimestamps = devchain.Hosted, true
	d := newLab(b).project(config)
	began := time.Now()
	run := d.run()
	run.until(func() string { return d.reached("indexed", d.head()) })
	seconds, stats := time.Since(began).Seconds(), d.node.Stats(false)
	d.isExactThrough(d.head())
	figures{
		"s":               seconds,
		"%-of-rate-used":  100 * float64(stats.TotalCalls-stats.RateLimitedCalls) / (rate * (seconds + 1)),
		"%-calls-refused": 100 * float64(stats.RateLimitedCalls) / float64(stats.TotalCalls),
	}.report(b)
}

// BenchmarkM1StoredEvents measures the peak memory of a backfill into a slow
// database, and then, on those rows, a step at the head with two rollups.
func BenchmarkM1StoredEvents(b *testing.B) {
	for _, scale := range []float64{0.01, 1, 10} {
		b.Run(fmt.Sprint(sized(int(scale*1e6)), " events"), func(b *testing.B) {
			d := newLab(b).project(history(devchain.Dense, scale))
			d.createTables()
			d.holds(`create function slowly() returns trigger language plpgsql as 'begin perform pg_sleep(0.1); return null; end'`)
			for _, table := range []string{"token_transfer", "token_approval"} {
				d.holds("create trigger slowly before insert on sluice." + table + " execute function slowly()")
			}
			run := d.run()
			run.until(func() string { return d.reached("indexed", d.head()) })
			peak := run.megabytes(peakMemory)
			run.ready()
			run.stop()
			d.holds("drop function slowly cascade")

			d.use("rpc: " + d.node.WSURL)
			d.extend(balancesRollup + joinRollup)
			run = d.run()
			run.ready()
			d.settles(run)
			run.stop() // so that the counts below leave out the catching up
			run = d.run()
			run.ready()
			d.holds("checkpoint") // or the steps would pay for the backfill's writes
			w, steps := d.watch("token_transfer", "token_approval", "balances", "spenders"), sized(100)
			rowsBefore, logBefore := d.work()
			took, _ := w.follow(200*time.Millisecond, upTo(steps))
			run.stop() // A connection reports its counts as it ends.
			rows, log := d.work()
			d.isExactThrough(d.head())
			d.hasExactBalances(d.head())
			d.holds(`select spender::text from sluice.spenders full join (
				select spender, sum(t.value) as moved from sluice.token_approval join sluice.token_transfer t using (chain_id, tx_hash) group by 1
			) whole using (spender) where spenders.moved is distinct from whole.moved`)
			figures{
				"backfill-peak-MB": peak, "step-median-ms": took.milliseconds(0.5),
				"rows-read/step": (rows - rowsBefore) / float64(steps), "WAL-kB/step": (log - logBefore) / float64(steps) / 1000,
			}.report(b)
		})
	}
}

// work is how many rows of the indexed tables have been read, and how many bytes of write-ahead log written.
func (d *tokenProject) work() (rows, log float64) {
	const query = `
		select sum(seq_tup_read + coalesce(idx_tup_fetch, 0)), pg_current_wal_lsn() - '0/0'
		from pg_stat_user_tables where relname !~ '^_'`
	check(d.t, d.connect().QueryRow(d.t.Context(), query).Scan(&rows, &log))
	return rows, log
}

// joinRollup follows balancesRollup.
const joinRollup = `
  spenders:
    select: |
      select a.chain_id, a.block_number, a.log_index, a.spender, t.value as moved
      from token_approval a join token_transfer t using (chain_id, tx_hash)
    key: [spender]
    merge: {moved: sum}
`

func BenchmarkF4ManyChildren(b *testing.B) {
	d := newLab(b).project(history(devchain.Factories, 10))
	d.configure(`
chains:
  rig: {id: 1, rpc: %s}
contracts:
  factory:
    address: %s
    start: 1
    events:
      - PairCreated(address indexed token0, address indexed token1, address pair, uint256 ordinal)
  pair:
    factory: {contract: factory, event: PairCreated, field: pair}
    events:
      - Swap(address indexed sender, uint256 amount0In, uint256 amount1In, uint256 amount0Out, uint256 amount1Out, address indexed to)
`, d.node.URL, devchain.Factory)
	run := d.run()
	run.ready()
	result := figures{"backfill-peak-MB": run.megabytes(peakMemory)}
	run.stop()

	w := d.watch("factory_pair_created", "pair_swap")
	d.mine(1)
	began := time.Now()
	run = d.run()
	w.await(d.head())
	result["restart-s"] = time.Since(began).Seconds()
	run.until(func() string { return d.reached("verified", d.head()) })
	result["restart-peak-MB"] = run.megabytes(peakMemory)

	events := d.node.Expected(1, uint64(d.head())).Events
	d.holds(checksumOf("factory_pair_created", "ordinal"), checksum(events["PairCreated"]))
	d.holds(checksumOf("pair_swap", "amount0_in + amount1_in + amount0_out + amount1_out"), checksum(events["Swap"]))
	result["children"] = float64(events["PairCreated"].Count)
	result.report(b)
}
