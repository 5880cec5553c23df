//go:build linux

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sluice/internal/feed/feedtest"
)

func (p *project) isRebuiltBy(c *feedtest.Consumer) (diff string) {
	return p.differs(`select concat_ws(' ', chain_id, block_number, log_index, sluice.hex(tx_hash), value)
		from sluice.token_transfer order by block_number, log_index`, c.Rows()...)
}

func TestFeedsFromCheckToDrop(t *testing.T) {
	d := newDense(t, 1)
	hook := feedtest.Webhook(t, 100<<10)
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(down.Close)
	use := func(feeds string, args ...any) {
		d.use("rpc: " + d.node.URL)
		d.extend("blocks: {keep: 5}\nfeeds:\n" + fmt.Sprintf(feeds, args...))
	}
	says := func(p *process, code int, words string) {
		t.Helper()
		if said := p.exits(code); !strings.Contains(said, words) || strings.Contains(said, down.Listener.Addr().String()) {
			t.Fatalf("want %q, and no address, in:\n%s", words, said)
		}
	}
	for keys, words := range map[string]string{
		"table: token_transfr, " + hook.Config:                   `did you mean "token_transfer"`,
		"table: blocks, url: http://127.0.0.1:1":                 "secret is missing",
		"table: blocks, url: kafka://127.0.0.1:1":                "must be a topic",
		`table: blocks, url: "amqp://127.0.0.1:1/?queue=blocks"`: "exchange, routing_key",
	} {
		use("  sent: {%s}\n", keys)
		says(d.sluice("check"), 2, words)
	}

	use("  sent: {table: token_transfer, %s}\n", hook.Config)
	d.once().exits(0)
	if diff := d.isRebuiltBy(hook); diff != "" || len(hook.Rows()) == 0 {
		t.Fatalf("after --once: %s", diff)
	}

	// One that is down holds back keep, and nothing else.
	use("  sent: {table: token_transfer, %s}\n  stuck: {table: blocks, url: %s, secret: %s}\n", hook.Config, down.URL, feedtest.Secret)
	run := d.run()
	run.says("the feed has failed")
	d.mine(10)
	d.settles(run)
	run.until(func() string { return d.isRebuiltBy(hook) })
	d.holds("select count(*)::text from sluice.blocks", "15")
	says(d.sluice("status"), 0, "feed stuck has a problem")
	says(d.sluice("drop", "stuck", "--yes"), 2, "is being sent")
	run.measures(`sluice_feed_lag_blocks{chain="rig",feed="stuck"} 15`)
	run.stop()

	// Once removed it holds nothing back. A table that is made anew with the same rows is not sent again.
	use("  sent: {table: token_transfer, %s}\n", hook.Config)
	d.mine(1)
	d.once().exits(0)
	d.holds("select count(*)::text from sluice.blocks", "5")
	says(d.sluice("drop", "stuck", "--yes"), 0, "the position of feed stuck")
	says(d.sluice("drop", "token", "--yes"), 0, "token_transfer")
	d.once().exits(0)
	if diff := d.isRebuiltBy(hook); diff != "" || hook.Unwinds() != 0 {
		t.Fatalf("after the table was made anew, %d unwinds: %s", hook.Unwinds(), diff)
	}
}

func TestDevSendsFeedsOnlyWhenAsked(t *testing.T) {
	d, hook := newDense(t, 1), feedtest.Webhook(t, 1<<20)
	d.extend("feeds: {sent: {table: token_transfer, " + hook.Config + "}}\n")
	quiet := d.sluice("dev", "--listen", "127.0.0.1:0")
	quiet.ready()
	quiet.stop()
	d.holds("select name from sluice_dev._feeds")
	if len(hook.Rows()) > 0 {
		t.Fatal("rows were sent without --feeds")
	}
	d.sluice("dev", "--feeds", "--listen", "127.0.0.1:0").until(func() string {
		return d.differs("select count(*)::text from sluice_dev.token_transfer", fmt.Sprint(len(hook.Rows())))
	})
}
