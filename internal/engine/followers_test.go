package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"sluice/internal/feed/feedtest"
)

func (w *world) awaitFollower(c *feedtest.Consumer, rows, unwinds int) {
	w.t.Helper()
	w.eventually(func() string {
		if len(c.Rows()) == rows && c.Unwinds() == unwinds {
			return ""
		}
		return fmt.Sprintf("it has %d rows and %d unwinds; want %d and %d", len(c.Rows()), c.Unwinds(), rows, unwinds)
	})
}

func TestAWindowThatMovesBackUnwindsFinalStreamsOnlyForALargerKeep(t *testing.T) {
	w := scripted(t, 300)
	hook := feedtest.Webhook(t, 1<<20)
	w.options, w.entries = "finality: 12", "blocks: {keep: 50}\nfeeds: {sent: {table: blocks, finalized: true, "+hook.Config+"}}\n"
	running := w.start()
	w.awaitFollower(hook, 288-250, 0)
	handler, target := w.streamAfter("blocks", "order=number&limit=1")
	stream := feedtest.Stream(t, handler, target+"&finalized=true")
	w.awaitFollower(stream, 288-251, 0)

	must(w.Replace(5, empty(2)...))
	w.settlesOnBlocks(248, 297)
	running.stop()
	must(w.Append(empty(4)...))
	running = w.start()
	w.awaitFollower(hook, 289-250, 0)
	w.awaitFollower(stream, 289-251, 0)

	running.stop()
	w.entries = strings.Replace(w.entries, "keep: 50", "keep: 60", 1)
	w.start()
	w.awaitFollower(hook, 289-241, 0)
	w.awaitFollower(stream, 289-241, 1)
}

func TestAFeedGoesOnFromTheLaterStartOfAWindow(t *testing.T) {
	for name, tc := range map[string]struct{ start, head int }{"some rows are left": {60, 100}, "none is": {150, 300}} {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 10)
			hook := feedtest.Webhook(t, 1<<20)
			window, feeds := tokenPlaced("start: 1\n    keep: 50"), "feeds: {sent: {table: token_transfer, "+hook.Config+"}}\n"
			w.entries = window + feeds
			running := w.start()
			w.eventually(func() string { return w.differs([]string{"10"}, "select delivered::text from sluice._feeds") })
			running.stop()
			must(w.Append(transfers(11, 90)...))
			w.onceWith(window)
			if tc.head > 100 {
				must(w.Append(transfers(101, tc.head-100)...))
			}

			w.entries = tokenPlaced(fmt.Sprintf("start: %d\n    keep: 50", tc.start)) + feeds
			db, wanted, _ := w.assemble(w.config(), false)
			wanted.Prune = true
			must(db.Register(t.Context(), wanted))
			w.start()
			w.awaitFollower(hook, 10+tc.head-tc.start+1, 0)
		})
	}
}

func TestARepairUnwindsOnlyTheFollowersWhoseRowsMayDiffer(t *testing.T) {
	for name, edit := range map[string]string{
		"a missing row": "delete from sluice.token_transfer where block_number = 17",
		"a stray row": `insert into sluice.token_transfer
			select chain_id, 0, 7, block_time, tx_hash, address, "from", "to", value from sluice.token_transfer limit 1`,
	} {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 30)
			repaired, other := feedtest.Webhook(t, 1<<20), feedtest.Webhook(t, 1<<20)
			w.entries += strings.Replace(tokenEntry, "contracts:\n  token:", "  twin:", 1) +
				fmt.Sprintf("feeds: {repaired: {table: token_transfer, %s}, other: {table: twin_transfer, %s}}\n", repaired.Config, other.Config)
			w.start()
			w.awaitFollower(repaired, 30, 0)
			w.awaitFollower(other, 30, 0)
			w.settles() // A check that is still owed would make a repair of its own.
			followTable := func(name string) *feedtest.Consumer {
				handler, target := w.streamAfter(name, "order=block_number&block_number.lt=0")
				stream := feedtest.Stream(t, handler, target)
				w.awaitFollower(stream, 30, 0)
				return stream
			}
			repairedStream, otherStream := followTable("token_transfer"), followTable("twin_transfer")
			w.exec(edit)
			w.verify(true)
			must(w.Append(transfers(31, 1)...))
			w.awaitFollower(repairedStream, 31, 1)
			w.awaitFollower(otherStream, 31, 0)
			w.awaitFollower(repaired, 31, 0) // The repair has restored the rows that it sent.
			w.awaitFollower(other, 31, 0)
		})
	}
}
