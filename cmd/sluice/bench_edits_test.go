//go:build linux

package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
)

// BenchmarkC3AddedEntries adds a contract and then a rollup to a million stored events.
func BenchmarkC3AddedEntries(b *testing.B) {
	d := newLab(b).project(history(devchain.Dense, 1))
	lastOld := d.node.Info().LastEventBlock
	run := d.run()
	run.ready()
	d.settles(run)
	run.stop()

	d.extend(fmt.Sprintf("  twin: {address: %s, start: 1, events: [%q, %q]}\n", devchain.Token, transferEvent, approvalEvent))
	contract := d.catchUp()
	events := d.node.Expected(1, uint64(d.head())).Events
	d.holds(checksumOf("twin_transfer", "value"), checksum(events["Transfer"]))
	d.holds(checksumOf("twin_approval", "value"), checksum(events["Approval"]))

	d.extend(balancesRollup)
	oldCalls := d.countCallsThrough(lastOld)
	rollup := d.catchUp()
	rollup["calls-for-old-blocks"] = float64(oldCalls.Load())
	d.hasExactBalances(d.head())

	b.Run("a contract", contract.report)
	b.Run("a rollup", rollup.report)
}

// catchUp runs an edited config, and mines from when it serves until all of it is ready.
func (d *tokenProject) catchUp() figures {
	w, run := d.watch("token_transfer", "token_approval"), d.run()
	run.url()
	began := time.Now()
	took, _ := w.follow(250*time.Millisecond, func(mined int) bool {
		return mined == 0 || run.running() && d.differs("select table_name from sluice._status where not ready") != ""
	})
	result := figures{"most-lag-s": slices.Max(took).Seconds(), "catch-up-s": time.Since(began).Seconds()}
	d.settles(run)
	run.stop()
	return result
}

// countCallsThrough counts the calls that name a block up to last, by number or by hash.
func (d *tokenProject) countCallsThrough(last uint64) *atomic.Int64 {
	old := map[string]bool{}
	for number := range last + 1 {
		old["0x"+strconv.FormatUint(number, 16)], old[d.node.Blocks(number, number)[0].Hash.Hex()] = true, true
	}
	var calls atomic.Int64
	hex := regexp.MustCompile(`0x[0-9a-f]+`)
	d.node.Intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if slices.ContainsFunc(hex.FindAllString(string(call.Params), -1), func(word string) bool { return old[word] }) {
			calls.Add(1)
		}
		return next()
	})
	return &calls
}
