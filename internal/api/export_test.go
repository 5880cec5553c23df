package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/internal/export"
	"sluice/internal/store"
)

func (f *fixture) file(target, mediaType string) *httptest.ResponseRecorder {
	f.Helper()
	w := f.do(asking(target, "Accept", mediaType))
	if w.Code != http.StatusOK || !strings.HasPrefix(w.Header().Get("Content-Type"), mediaType) {
		f.Fatalf("%s: %d %v %s", target, w.Code, w.Header(), w.Body)
	}
	return w
}

func jsonLines(t testing.TB, text []byte) []record {
	rows := []record{}
	for line := range bytes.Lines(text) {
		var row record
		must(t, json.Unmarshal(line, &row))
		rows = append(rows, row)
	}
	return rows
}

func TestAnExportHasTheRowsOfAllPagesInTheirOrder(t *testing.T) {
	events, views := serving(t, mixed, 1, 10), derived(t)
	events.insert(mixed, mixedRecords(rand.New(rand.NewPCG(1, 0)), []int64{1, 10})...)
	must(t, events.store.Build(t.Context(), mixed, false))
	for f, targets := range map[*fixture][]string{
		events: {
			"/v1/tables/mixed?", "/things/all?order=block_number", "/things/all?chain=10&order=-limit", "/things/all?order=memo&small.gte=0",
			"/things/all?from,to=" + address(1) + "&from,to=" + address(3), "/things/all?limit.eq=9", "/things/all?small=1",
		},
		views: {"/v1/tables/totals?order=-total", "/v1/tables/joined?order=-id", "/v1/tables/own?", "/v1/tables/odd?"},
	} {
		for _, target := range targets {
			want := []record{}
			for p := (page{HasMore: true}); p.HasMore; want = append(want, p.Data...) {
				p = get[page](f, target+"&limit=30&cursor="+p.Cursor)
			}
			same(t, target, jsonLines(t, f.file(target, "application/x-ndjson").Body.Bytes()), want)
			same(t, "a limit", jsonLines(t, f.file(target+"&limit=3", "application/jsonl").Body.Bytes()), want[:min(3, len(want))])
		}
	}
	views.refuses(asking("/v1/tables/failing", "Accept", "text/csv"), http.StatusInternalServerError, "select of view failing")
}

func TestAcceptChoosesTheFormat(t *testing.T) {
	f := serving(t, pings, 1, 10)
	f.insert(pings, ping(1, 7, 0), ping(10, 3, 0))
	for accept, want := range map[string]string{
		"":                                    "application/json",
		"text/html,application/xml,*/*;q=0.8": "application/json",
		"application/json, text/plain, */*":   "application/json",
		"application/json, text/csv;q=0.9":    "application/json",
		"text/csv;q=0":                        "application/json",
		"Text/CSV; charset=utf-8":             "text/csv; charset=utf-8",
		"*/*, text/csv":                       "text/csv; charset=utf-8",
		"text/csv;q=0.5, application/jsonl":   "application/jsonl",
		"application/vnd.apache.parquet":      "application/vnd.apache.parquet",
	} {
		header := f.do(asking("/v1/tables/pings", "Accept", accept)).Header()
		same(t, accept, []string{header.Get("Content-Type"), header.Get("Vary")}, []string{want, "Accept"})
	}
	header := f.file("/v1/tables/pings?limit=5000", "text/csv").Header()
	same(t, "headers", []string{header.Get("Content-Disposition"), header.Get("X-Ready"), header.Get("X-Indexed")},
		[]string{"attachment; filename=pings.csv", "false", "mainnet=7, optimism=3"})
}

func TestHeadDescribesAFileWithoutItsLength(t *testing.T) {
	r, _ := http.NewRequest(http.MethodHead, distant(t, serving(t, pings, 1).handler)+"/v1/tables/pings", nil)
	r.Header.Set("Accept", "text/csv")
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	defer response.Body.Close()
	same(t, "answer", []any{response.StatusCode, response.Header.Get("X-Ready"), response.ContentLength}, []any{200, "false", int64(-1)})
}

func TestABadExportIsAProblem(t *testing.T) {
	f := serving(t, pings, 1)
	for _, tc := range []struct {
		target string
		status int
		words  string
	}{
		{"/v1/tables/pongs", 404, `did you mean "pings"`},
		{"/nothing", 404, "no route"},
		{"/v1/tables/pings?blok_number=1", 400, `did you mean "block_number"`},
		{"/v1/tables/pings?block_number=x", 400, "whole number"},
		{"/v1/tables/pings?limit=0", 400, "above 0"},
		{"/v1/tables/pings?count=true", 400, "no count"},
	} {
		f.refuses(asking(tc.target, "Accept", "text/csv"), tc.status, tc.words)
	}
	old := asking("/v1/tables/pings", "Accept", "text/csv")
	old.ProtoMinor = 0
	f.refuses(old, http.StatusHTTPVersionNotSupported, "use HTTP/1.1")
}

func TestAnEmptyNameExportsNoTable(t *testing.T) {
	job := Export{Format: export.CSV, Begin: func(*store.Served) io.Writer { return io.Discard }}
	if _, err := job.Run(t.Context(), serving(t, pings, 1).store); err == nil || !strings.Contains(err.Error(), `no table ""`) {
		t.Errorf("got %v", err)
	}
}

// A receiver is a client that acts on each write, and may fail it.
type receiver struct {
	*httptest.ResponseRecorder
	deadline time.Time
	receive  func() error
}

func (r *receiver) SetWriteDeadline(deadline time.Time) error {
	r.deadline = deadline
	return nil
}

func (r *receiver) Write(data []byte) (int, error) {
	if err := r.receive(); err != nil {
		return 0, err
	}
	return r.ResponseRecorder.Write(data)
}

const manyRows = 20_000 // far more than one write

func crowded(t *testing.T) *fixture {
	f := serving(t, pings, 1)
	f.sql("insert into sluice.pings select 1, n, 0, now(), 0 from generate_series(1, " + strconv.Itoa(manyRows) + ") n")
	return f
}

func TestAReorgDuringAnExportDoesNotShowInIt(t *testing.T) {
	f := crowded(t)
	w := &receiver{ResponseRecorder: httptest.NewRecorder()}
	w.receive = func() error {
		if w.Body.Len() == 0 {
			f.reorg(pings, 1, 2)
			f.sql("insert into sluice.pings values (1, 2, 5, now(), 0)")
		}
		return nil
	}
	f.handler.ServeHTTP(w, asking("/v1/tables/pings", "Accept", "application/jsonl"))
	rows := jsonLines(t, w.Body.Bytes())
	same(t, "rows, and the old branch's at block 2", []any{len(rows), rows[len(rows)-2]["log_index"]}, []any{manyRows, 0.0})
	same(t, "rows afterwards", len(jsonLines(t, f.file("/v1/tables/pings", "application/jsonl").Body.Bytes())), 2)
}

func TestAStalledClientIsCutOffAndFreesItsConnection(t *testing.T) {
	f := crowded(t)
	f.handler = New(Options{Store: f.readers(time.Minute), Log: slog.New(slog.DiscardHandler)})
	w := &receiver{ResponseRecorder: httptest.NewRecorder()}
	w.receive = func() error {
		if w.deadline.IsZero() || time.Until(w.deadline) > stallTimeout {
			t.Errorf("the write may last until %s", w.deadline)
		}
		return os.ErrDeadlineExceeded
	}
	defer func() {
		err, _ := recover().(error)
		same(t, "aborted", errors.Is(err, http.ErrAbortHandler), true)
		get[page](f, "/v1/tables/pings")
	}()
	f.handler.ServeHTTP(w, asking("/v1/tables/pings", "Accept", "text/csv"))
}

func TestAnExportThatFailsHalfwayIsNotAWholeFile(t *testing.T) {
	f := derived(t)
	f.configure(derivedConfig + `
  late: {select: "select least(n, 30000) as id, md5(n::text) from generate_series(1, 30001) n", key: [id]}`)
	url := distant(t, f.handler)
	for _, encoding := range []string{"identity", "gzip"} {
		r, _ := http.NewRequest(http.MethodGet, url+"/v1/tables/late", nil)
		r.Header = http.Header{"Accept": {"text/csv"}, "Accept-Encoding": {encoding}}
		response, err := http.DefaultClient.Do(r)
		must(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != http.StatusOK || len(body) == 0 || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: status %d, %d bytes, %v", encoding, response.StatusCode, len(body), err)
		}
		if encoding == "gzip" {
			same(t, "compressed", response.Header.Get("Content-Encoding"), "gzip")
		}
	}
}
