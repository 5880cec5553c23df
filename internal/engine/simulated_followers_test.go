package engine_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sluice/internal/api"
	"sluice/internal/feed/feedtest"
	"sluice/internal/store"
)

// FuzzFollowers adds to the simulation a consumer of each kind, cuts them off at
// random, and has each rebuild its table. Odd seeds have only crashes, failovers
// and ordinary reorgs, none of which may reach those that follow final rows.
func FuzzFollowers(f *testing.F) {
	for seed := range *seeds / 3 {
		f.Add(seed)
	}
	broker := feedtest.StartBroker(f)
	f.Fuzz(func(t *testing.T, seed uint64) {
		t.Parallel()
		s := newSimulation(t, seed)
		calm := seed%2 == 1
		if calm {
			s.running.stop()
			s.eventually(func() string { return s.differs(nil, "drop schema sluice cascade") }) // It can lose a deadlock to a statement that was cut off.
			s.options, s.second = "verify: "+s.mode+"\nfinality: 12", ", finality: 12"
		}
		followers, declare := s.addFollowers(broker)
		peaks := map[int64]int64{}
		for step := range 30 {
			if step == 10 {
				declare()
			}
			if line := followers[s.random.IntN(len(followers))].Line; s.chance(2) {
				line.Cut()
			} else {
				line.LoseAnswers(s.chance(2))
			}
			switch c, depth := s.chains[s.random.IntN(2)], s.random.IntN(6); {
			case !calm:
				s.disturb()
			case s.chance(6):
				s.restart()
			case s.chance(4):
				s.failOver()
			default: // The new branch may be shorter, but never forks below finality.
				peaks[c.id] = max(peaks[c.id], c.head().number)
				depth = min(depth, int(c.head().number-peaks[c.id])+8)
				c.replace(depth, 1+s.random.IntN(depth+4))
			}
			s.letEngineRun()
		}
		for _, f := range followers {
			f.LoseAnswers(false)
		}
		for _, c := range s.chains {
			c.setFaults(nil)
			c.replace(0, 1)
		}
		s.restart()
		s.eventually(func() string {
			return s.differs(nil, fmt.Sprintf("select table_name from sluice._status where verified <> case chain_id when 1 then %d else %d end",
				s.chains[0].head().number, s.chains[1].head().number))
		})
		for _, f := range followers {
			s.eventually(func() string { return f.differs(s) })
			isFeed := !strings.HasSuffix(f.name, "stream")
			if diff := cmp.Diff(f.listRows(), f.ListValidRows()); isFeed && diff != "" {
				t.Errorf("%s (-by id +by idempotency key):\n%s", f.name, diff)
			}
			if calm && strings.HasPrefix(f.name, "final") && (f.Unwinds() > 0 || len(f.Rows()) == 0) {
				t.Errorf("%s has %d rows, and heard %d unwinds", f.name, len(f.Rows()), f.Unwinds())
			}
		}
	})
}

// A follower should end with the transfers that meet a condition, or without one, with the blocks.
type follower struct {
	*feedtest.Consumer
	name, condition string
}

func (s *simulation) addFollowers(broker *feedtest.Broker) (all []follower, declare func()) {
	const final, large = "block_number <= (select finalized from sluice._chains c where c.chain_id = t.chain_id)", "value >= 500"
	s.feeds = "views:\n  large: {select: select * from sluice.token_transfer where " + large + ", key: [log_index]}\nfeeds:\n"
	add := func(name, keys, condition string, c *feedtest.Consumer) {
		s.feeds += fmt.Sprintf("  %s: {%s, %s}\n", name, keys, c.Config)
		all = append(all, follower{c, name, condition})
	}
	add("hook", "table: token_transfer, batch: 9", "true", feedtest.Webhook(s.t, 3000))
	add("final_hook", "table: large, finalized: true", large+" and "+final, feedtest.Webhook(s.t, 1<<20))
	add("window", "table: blocks", "", feedtest.Webhook(s.t, 1<<20))
	add("final_window", "table: blocks, finalized: true", "", feedtest.Webhook(s.t, 1<<20))
	add("topic", "table: token_transfer, batch: 20", "true", feedtest.Kafka(s.t))
	if declare = func() {}; broker != nil {
		var queue *feedtest.Consumer
		queue, declare = broker.Queue(s.t)
		add("queue", "table: token_transfer, batch: 20", "true", queue)
	}
	s.restart()
	s.began = s.chains[1].head().number - windowBlocks + 1
	s.eventually(func() string {
		return s.differs([]string{fmt.Sprint(s.began)}, "select first_block::text from sluice._status where table_name = 'blocks'")
	})

	handler, target := s.streamAfter("token_transfer", "order=block_number&block_number.lt=0")
	return append(all,
		follower{feedtest.Stream(s.t, handler, target+"&value.gte=500"), "stream", large},
		follower{feedtest.Stream(s.t, handler, target+"&finalized=true"), "final stream", final}), declare
}

// streamAfter returns an API, and the target of a stream that follows a page.
func (w *world) streamAfter(table, params string) (http.Handler, string) {
	readers := must(store.Open(w.url, "sluice", 2))
	w.t.Cleanup(readers.Close)
	handler, answer := api.New(api.Options{Store: readers, Log: slog.New(slog.DiscardHandler)}), httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/v1/tables/"+table+"?"+params, nil))
	var page struct {
		Start string `json:"next_cursor"`
	}
	must(0, json.Unmarshal(answer.Body.Bytes(), &page))
	return handler, "/v1/tables/" + table + "/stream?cursor=" + page.Start
}

// listRows sorts those of a finalized feed, which sends the rows that an edit or a repair adds out of order.
func (f follower) listRows() []string {
	if strings.HasPrefix(f.name, "final_") {
		return f.ListRowsInChainOrder()
	}
	return f.Rows()
}

func (f follower) differs(s *simulation) string {
	got := f.listRows()
	want, err := s.strings(`select concat_ws(' ', chain_id, block_number, log_index, sluice.hex(tx_hash), value) from sluice.token_transfer t
		where ` + f.condition + ` order by chain_id, block_number, log_index`)
	if f.condition == "" { // The window has moved on, but no block since it began may be missing.
		first, last := s.began, s.chains[1].head().number
		if len(got) > 0 { // A reorg may have brought older ones.
			must(fmt.Sscanf(got[0], "17000 %d", &first))
		}
		if strings.HasPrefix(f.name, "final") {
			must(0, s.sql.QueryRow(s.t.Context(), "select finalized from sluice._chains where chain_id = 17000").Scan(&last))
		}
		want, err = nil, nil
		for _, b := range s.chains[1].canonical[min(first, s.began, last+1) : last+1] {
			want = append(want, fmt.Sprintf("17000 %d 0 %s ", b.number, b.Hash))
		}
	}
	if err != nil || strings.Join(got, "\n") != strings.Join(want, "\n") {
		return fmt.Sprintf("%s (-table +follower): %v\n%s", f.name, err, cmp.Diff(want, got))
	}
	return ""
}

func TestReorgReachesAConsumerWhoseAnswerWasLostBeforeACrash(t *testing.T) {
	w := scripted(t, 5)
	hook := feedtest.Webhook(t, 1<<20)
	w.entries += "feeds: {sent: {table: token_transfer, " + hook.Config + "}}\n"
	running := w.start()
	w.eventually(func() string { return w.differs([]string{"5"}, "select delivered::text from sluice._feeds") })
	hook.LoseAnswers(true)
	must(w.Append(transfers(6, 1)...))
	w.await("block 6 has come", func() bool { return len(hook.Rows()) == 6 })
	running.stop()

	must(w.Replace(1, transfers(60, 2)...))
	unfed := w.config()
	unfed.Feeds = nil
	must(0, w.wait(w.launch(unfed, true)))
	hook.LoseAnswers(false)
	w.start()
	w.eventually(func() string { return follower{hook, "hook", "true"}.differs(&simulation{world: w}) })
}
