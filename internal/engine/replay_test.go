package engine_test

import (
	"fmt"
	"math/big"
	"testing"
	"testing/fstest"

	"sluice"
	"sluice/internal/devchain"
	"sluice/internal/feed/feedtest"
)

// newScaledHandler lists and sums each transfer's value times factor. source stands for its code.
func newScaledHandler(version int, factor int64, source string) *sluice.Handler {
	type payment struct{ Value int64 }
	h := sluice.NewHandler("scaler", version).FingerprintSource(fstest.MapFS{"main.go": {Data: []byte(source)}})
	payments, totals := sluice.NewList[payment](h, "payments"), sluice.NewTable[sluice.Address, account](h, "totals")
	sluice.On(h.At(1, devchain.Token), transferEvent, func(c *sluice.Context, e transferred) error {
		value := factor * e.Value.Int64()
		payments.Append(c, payment{value})
		total, _ := totals.Get(c, e.To)
		total.Balance.Add(&total.Balance, big.NewInt(value))
		totals.Put(c, total)
		return nil
	})
	return h
}

func (w *world) assertScaledTotal(expected int) {
	w.t.Helper()
	w.holds("select balance::text from sluice.totals union all select sum(value)::text from sluice.payments", fmt.Sprint(expected), fmt.Sprint(expected))
}

func TestCodeChangeReplaysTheHandler(t *testing.T) {
	w := scripted(t, 4)
	w.handle(newScaledHandler(1, 1, "first"))
	w.once()
	must(w.Append(transfers(5, 1)...))
	w.handle(newScaledHandler(1, 10, "second"))
	w.once()
	w.assertScaledTotal(150)
}

func TestHandlerThatIgnoresCodeChangesIsNotReplayed(t *testing.T) {
	w := scripted(t, 4)
	w.handle(newScaledHandler(1, 1, "first"))
	w.once()
	must(w.Append(transfers(5, 1)...))
	w.handle(newScaledHandler(1, 10, "second").IgnoreCodeChanges())
	w.once()
	w.assertScaledTotal(10 + 50)
}

func TestHandlerWithNoStoredFingerprintAdoptsTheCurrentOne(t *testing.T) {
	w := scripted(t, 4)
	w.handle(newScaledHandler(1, 1, "first"))
	w.once()
	w.exec("update sluice._cursors set definition = definition - 'code' where kind = 'handler'")
	w.handle(newScaledHandler(1, 10, "second"))
	w.once()
	w.assertScaledTotal(10)
	w.handle(newScaledHandler(1, 100, "third"))
	w.once()
	w.assertScaledTotal(1000)
}

func TestReplayWithEqualRowsKeepsTheTables(t *testing.T) {
	w := scripted(t, 4)
	w.handle(newScaledHandler(1, 1, "first"))
	w.once()
	w.exec("create view report as select value, balance from sluice.payments, sluice.totals")
	const identityQuery = "select concat_ws(' ', name, relation::oid, made) from sluice._tables order by name"
	identities := must(w.strings(identityQuery))

	must(w.Append(transfers(5, 2)...))
	w.handle(newScaledHandler(1, 1, "second"))
	w.once()
	w.assertScaledTotal(21)
	w.holds(identityQuery, identities...)
	w.holds("select reason from sluice._unwinds")
	w.holds("select table_name from sluice._status where not ready")

	// The journal must cover the blocks from before and after the replay.
	must(w.Replace(3, transfers(100, 4)...))
	w.once()
	w.assertScaledTotal(6 + 406)
}

func TestRollupOfAListFollowsItsReplay(t *testing.T) {
	w := scripted(t, 4)
	w.entries += `rollups:
  paid: {select: "select chain_id, block_number, log_index, value as total from payments", key: [], merge: {total: sum}}
`
	w.handle(newScaledHandler(1, 1, "first"))
	w.once()
	w.handle(newScaledHandler(1, 10, "second"))
	w.start()
	w.waitForRows("select sum(value)::text from sluice.payments", "100")
	must(w.Append(transfers(5, 1)...))
	w.waitForRows("select total::text from sluice.paid", "150")
}

func TestReplayWithEqualRowsSendsNoFeedMessage(t *testing.T) {
	t.Parallel()
	for name, nextVersion := range map[string]int{"new code": 1, "new version": 2} {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 4)
			hook := feedtest.Webhook(t, 1<<20)
			w.entries += "feeds: {sent: {table: payments, finalized: false, " + hook.Config + "}}\n"
			w.handle(newScaledHandler(1, 1, "first"))
			running := w.start()
			w.waitForRows("select delivered::text from sluice._feeds", "4")
			running.stop()

			w.handle(newScaledHandler(nextVersion, 1, "second"))
			w.start()
			w.waitForRows("select name from sluice._cursors where kind = 'handler'", "scaler")
			must(w.Append(transfers(5, 1)...))
			w.awaitFollower(hook, 5, 0)
			if messageCount := hook.CountMessages(); messageCount != 5 {
				t.Errorf("the feed sent %d messages; expected 5", messageCount)
			}
		})
	}
}
