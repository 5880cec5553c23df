//go:build unix

package main

import (
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sluice/internal/devchain"
	"sluice/internal/localpg/pgtest"
)

func TestDemoOfENS(t *testing.T) {
	t.Parallel()
	demo := newProject(t, pgtest.URL(t)).sluice("demo", "--ens", "--listen", "127.0.0.1:0")
	demo.ready()

	for _, route := range []string{"/whois/", "/records", "/primary-name", "/ens_names"} {
		if _, body := request(t, demo.says(`curl '(.*`+route+`.*)'`)); !strings.Contains(body, `.eth"`) {
			t.Errorf("the suggested request for %s shows no name: %s", route, body)
		}
	}

	facts := servedFacts(t, demo.url(), devchain.BorrowerName)
	records := map[string]string{"coin 60": strings.ToLower(devchain.Borrower.Hex()), "text url": "https://example.com"}
	if facts.EffectiveOwner != devchain.Borrower || !cmp.Equal(facts.Records, records) {
		t.Errorf("%s is %+v", devchain.BorrowerName, facts)
	}
	if name := servedPrimary(t, demo.url(), devchain.Borrower); name != devchain.BorrowerName {
		t.Errorf("the primary name is %q", name)
	}
	demo.signal(syscall.SIGINT)
	demo.exits(0)
}
