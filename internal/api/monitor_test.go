package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"sluice/internal/store"
	"sluice/internal/table"
)

type bucket struct {
	First     int `json:"from_block"`
	Last      int `json:"to_block"`
	Rows      int
	Estimated bool
	Time      string
}

type histograms struct {
	Data        []struct{ Buckets []bucket }
	Unavailable string
}

func TestASmallTableIsCountedExactly(t *testing.T) {
	f := serving(t, pings, 1, 10)
	f.insert(pings, ping(1, 5, 0), ping(1, 6, 0), at(1, 6, 1, record{"n": 0.0}), ping(1, 8, 0))
	got := get[histograms](f, "/v1/tables/pings/activity").Data
	want := []bucket{{5, 5, 1, false, second(60)}, {6, 6, 2, false, second(72)}, {7, 7, 0, false, ""}, {8, 8, 1, false, second(96)}}
	same(t, "mainnet", got[0].Buckets, want)
	same(t, "a chain with no rows", got[1].Buckets, []bucket{})
	same(t, "the newest blocks", get[histograms](f, "/v1/tables/pings/activity?blocks=3").Data[0].Buckets, want[1:])

	f.refuses(request("/v1/tables/pings/activity?blocks=0"), http.StatusBadRequest, "positive")
	f.refuses(request("/v1/tables/pongs/activity"), http.StatusNotFound, `did you mean "pings"`)
}

func TestALargeTableIsSampledAndSaysSo(t *testing.T) {
	const width = 4000 // of a bucket
	f := serving(t, pings, 1)
	f.insert(pings, ping(1, 1, 0), ping(1, 48*width, 0))
	fill := func(bucket, blocks, perBlock int) string {
		return fmt.Sprintf("insert into sluice.pings select 1, %d + b, i, now(), 0 from generate_series(1, %d) b, generate_series(1, %d) i;",
			bucket*width, blocks, perBlock)
	}
	f.sql(fill(1, width, 3) + fill(2, 1, 900) + fill(3, 1, 6000))
	buckets := get[histograms](f, "/v1/tables/pings/activity").Data[0].Buckets
	for i, want := range []struct {
		what      string
		rows      int
		estimated bool
	}{
		{"a lone row is counted", 1, false},
		{"an even spread is scaled up", 3 * width, true},
		{"a burst is not taken for the whole bucket", 900, false},
		{"a huge block is not read to its end", 5000, true},
		{"nothing", 0, false},
	} {
		same(t, want.what, []any{buckets[i].First, buckets[i].Rows, buckets[i].Estimated}, []any{i*width + 1, want.rows, want.estimated})
	}
}

func TestAHistogramReadsABoundedPartOfTheTable(t *testing.T) {
	const blocks, most = 300_000, 110_000 // Each of 192 slices has two ends of 128 rows, read twice.
	f := serving(t, pings, 1)
	f.insert(pings, ping(1, blocks, 0))
	f.sql(fmt.Sprintf("insert into sluice.pings select 1, b, 0, now(), 0 from generate_series(1, %d - 1) b", blocks))
	for _, statistics := range []string{"select", "analyze sluice.pings"} {
		f.sql(statistics)
		must(t, f.store.Read(t.Context(), func(s *store.Snapshot) error {
			read := func() (rows int) {
				const query = "select pg_stat_get_xact_tuples_returned('sluice.pings'::regclass) + pg_stat_get_xact_tuples_returned('sluice.pings_pkey'::regclass)"
				must(t, s.QueryRow(t.Context(), query).Scan(&rows))
				return rows
			}
			served, err := s.Table(t.Context(), "pings")
			must(t, err)
			before := read()
			buckets, err := s.Histogram(t.Context(), served, served.Chains[0], blocks)
			if rows := read() - before; rows == 0 || rows > most {
				t.Errorf("after %s, %d rows were read", statistics, rows)
			}
			must(t, err)
			same(t, "a bucket's rows", buckets[7].Rows, blocks/48)
			return nil
		}))
	}
}

func TestATableWithNoIndexInChainOrderIsNotScanned(t *testing.T) {
	latest := event("latest", table.Column{Name: "low", Type: table.Integer})
	latest.Unique, latest.Indexes = []string{"low", "chain_id"}, []table.Index{{Columns: latest.Key}}
	f := serving(t, latest, 1)
	f.insert(latest, at(1, 3, 0, record{"low": 1.0}))
	same(t, "why", get[histograms](f, "/v1/tables/latest/activity").Unavailable, "its indexes are not built yet")
	must(t, f.store.Build(t.Context(), latest, false))
	same(t, "buckets", get[histograms](f, "/v1/tables/latest/activity").Data[0].Buckets, []bucket{{3, 3, 1, false, second(36)}})
}

func TestTheNewestUnwindsAreListed(t *testing.T) {
	f := serving(t, pings, 1, 10)
	same(t, "at first", get[page](f, "/v1/unwinds").Data, []record{})
	f.reorg(pings, 10, 500)
	for block := range int64(25) {
		f.reorg(pings, 1, 1+block)
	}
	var got []string
	for _, u := range get[page](f, "/v1/unwinds").Data {
		got = append(got, fmt.Sprint(u["chain"], " ", u["from_block"], " ", u["reason"]))
	}
	same(t, "count", len(got), 21)
	same(t, "unwinds", []string{got[0], got[19], got[20]}, []string{"mainnet 25 reorg", "mainnet 6 reorg", "optimism 500 reorg"})
}

func TestAHealthReportAges(t *testing.T) {
	f := serving(t, pings, 1)
	same(t, "at first", get[page](f, "/v1/endpoints").Data, []record{})
	for _, state := range []string{"unused", "ok"} {
		must(t, f.store.ReportHealth(t.Context(), 1, []store.EndpointHealth{{Name: "a.test", State: state, Head: 7, Calls: 2}}))
	}
	f.sql("update sluice._endpoints set at = at - interval '1 hour'")
	report := get[page](f, "/v1/endpoints").Data[0]
	same(t, "hours", int(report["age_seconds"].(float64))/3600, 1)
	same[any](t, "endpoints", report["endpoints"],
		[]any{record{"name": "a.test", "state": "ok", "head": 7.0, "round_trip_ms": 0.0, "calls": 2.0, "failures": 0.0}})
}

func TestTheMonitoringRoutesAreAsDescribed(t *testing.T) {
	f := serving(t, pings, 1)
	f.insert(pings, ping(1, 5, 0), ping(1, 7, 0))
	f.reorg(pings, 1, 9)
	must(t, f.store.ReportHealth(t.Context(), 1, []store.EndpointHealth{{Name: "a.test"}, {Name: "b.test", LastFailure: "refused", FailedAt: time.Now()}}))
	d := document{OpenAPI: &huma.OpenAPI{OpenAPI: "3.1.0", Info: &huma.Info{Title: "t", Version: "1"}, Components: &huma.Components{Schemas: newSchemas()}}}
	d.addProblems()
	d.addMonitoring()
	mux := http.NewServeMux()
	mux.Handle("/", f.handler)
	mux.HandleFunc("/openapi.json", func(w http.ResponseWriter, _ *http.Request) { must(t, json.NewEncoder(w).Encode(d.OpenAPI)) })
	f.handler = mux
	f.conforms("/v1/endpoints", "/v1/unwinds", "/v1/tables/pings/activity?blocks=10")
}

func TestABrowserGetsThePageAndCurlGetsLinks(t *testing.T) {
	f := &fixture{TB: t, handler: New(Options{})}
	same(t, "name", get[record](f, "/")["name"], "sluice")
	for _, path := range []string{"/", "/docs"} {
		r := request(path)
		r.Header.Set("Accept", "text/html,*/*;q=0.8")
		w := f.do(r)
		if !strings.Contains(w.Body.String(), "<main") || !strings.Contains(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %v\n%s", path, w.Header(), w.Body)
		}
	}

	script := request("/-/main.js")
	script.Header.Set("If-None-Match", f.do(script).Header().Get("ETag"))
	same(t, "a script that the browser has", f.do(script).Code, http.StatusNotModified)
	same(t, "no such script", f.do(request("/-/other.js")).Code, http.StatusNotFound)
}
