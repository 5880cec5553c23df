//go:build unix

package main

import (
	"net/http"
	"strings"
	"testing"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/localpg/pgtest"
)

func TestStoppedRollupIsReportedWhileTheRestIsServed(t *testing.T) {
	t.Parallel()
	node := devchaintest.Start(t, devchain.Config{Workload: devchain.Scripted})
	must(node.Append(listing(1, "one"), listing(0, "zero"), listing(2, "two")))
	p := newProject(t, pgtest.URL(t))
	p.configure(listings, node.URL, devchain.Token)
	p.extend("  inverses: {select: 'select chain_id, block_number, log_index, 1 / supply as total from market_listed', key: [], merge: {total: sum}}\n")
	const problem = "rollup inverses failed at block 2: division by zero"

	if output := p.once().exits(1); !strings.Contains(output, "chain rig: "+problem) {
		t.Errorf("run --once does not report %q:\n%s", problem, output)
	}
	p.holds("select table_name || ' ' || indexed from sluice._status where ready order by 1", "market_listed 3", "supplies 3")
	if output := p.sluice("status").exits(0); !strings.Contains(output, problem) {
		t.Errorf("status does not report %q:\n%s", problem, output)
	}

	run := p.run()
	run.says(problem)
	must(node.Append(listing(4, "four")))
	run.until(func() string { return p.differs("select sum(supply)::text from sluice.supplies", "7") })
	if status, body := request(t, run.url()+"/v1/status"); status != http.StatusOK || !strings.Contains(body, problem) {
		t.Errorf("/v1/status returned %d: %s", status, body)
	}
	b := openBrowser(t, run.url())
	b.visit("/")
	b.sees("main", problem)
	b.sees(`[aria-label="Tables"]`, "stopped")
}
