package api

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sluice/internal/localpg/pgtest"
	"sluice/internal/store"
	"sluice/internal/table"
)

var payments = event("payments", table.Column{Name: "to", Type: table.Bytes, Size: 20})

func payment(chainID, block, index, to int) record {
	return at(chainID, block, index, record{"to": address(to)})
}

// A listener is a client of a stream.
type listener struct {
	testing.TB
	lines *bufio.Scanner
	id    string
}

type sent struct {
	Name string
	Data record
}

func heardRow(r record) sent { return sent{"row", r} }

func heardUnwind(chainID, block float64) sent {
	return sent{"unwind", record{"chain_id": chainID, "from_block": block}}
}

func (f *fixture) listen(target, lastID string) *listener {
	server := httptest.NewServer(f.handler)
	f.Cleanup(server.Close)
	return listenAt(f, server.URL+target, lastID)
}

func listenAt(t testing.TB, url, lastID string) *listener {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	must(t, err)
	r.Header.Set("Last-Event-ID", lastID)
	answer, err := http.DefaultClient.Do(r)
	must(t, err)
	t.Cleanup(func() { _ = answer.Body.Close() })
	if answer.Header.Get("Content-Type") != "text/event-stream" {
		body, _ := io.ReadAll(answer.Body)
		t.Fatalf("%s: %s", url, body)
	}
	return &listener{TB: t, lines: bufio.NewScanner(answer.Body)}
}

// next returns an event without a name at the end of the stream.
func (l *listener) next() (e sent) {
	for l.lines.Scan() {
		switch field, value, _ := strings.Cut(l.lines.Text(), ": "); {
		case field == "event":
			e.Name = value
		case field == "id":
			l.id = value
		case field == "data":
			must(l, json.Unmarshal([]byte(value), &e.Data))
		case l.lines.Text() == "" && e.Data != nil:
			return e
		}
	}
	must(l, l.lines.Err())
	return sent{}
}

func (l *listener) hears(events ...sent) {
	l.Helper()
	for _, want := range events {
		same(l, "event", l.next(), want)
	}
}

func TestStreamGivesWhatIsToComeAndResumesAtAnyEvent(t *testing.T) {
	f := serving(t, payments, 1, 10)
	f.insert(payments, payment(1, 1, 0, 7))
	const target = "/v1/tables/payments/stream"
	all, some := f.listen(target, ""), f.listen(target+"?chain=mainnet&to="+address(8), "")

	a, b, c, d := payment(1, 2, 0, 7), payment(1, 2, 1, 8), payment(10, 5, 0, 8), payment(1, 2, 0, 8)
	f.insert(payments, a, b)
	all.hears(heardRow(a))
	midBlock := all.id
	all.hears(heardRow(b))
	some.hears(heardRow(b))
	f.listen(target, midBlock).hears(heardRow(b))
	f.insert(payments, c)
	all.hears(heardRow(c))

	f.reorg(payments, 1, 2)
	f.insert(payments, d)
	all.hears(heardUnwind(1, 2))
	f.listen(target+"?cursor="+all.id, "").hears(heardRow(d))
	all.hears(heardRow(d))
	some.hears(heardUnwind(1, 2), heardRow(d))
	f.listen(target+"?chain=1&cursor=ignored", midBlock).hears(heardUnwind(1, 2), heardRow(d))
}

func TestStreamFollowsOnFromAPage(t *testing.T) {
	f := serving(t, payments, 1)
	a, b, c := payment(1, 1, 0, 7), payment(1, 1, 1, 7), payment(1, 1, 0, 9)
	f.insert(payments, a, b)
	const question = "?order=block_number&limit=1"
	cursor := get[page](f, "/v1/tables/payments"+question).Cursor
	f.listen("/v1/tables/payments/stream"+question+"&cursor="+cursor, "").hears(heardRow(b))
	f.reorg(payments, 1, 1)
	f.insert(payments, c)
	f.listen("/v1/tables/payments/stream?cursor="+cursor, "").hears(heardUnwind(1, 1), heardRow(c))
}

func TestFinalizedStreamHearsOfNoReorgAboveFinality(t *testing.T) {
	f := serving(t, payments, 1)
	l := f.listen("/v1/tables/payments/stream?finalized=true", "")
	finalize := func(block int64) {
		f.amend(1, func(s *store.State) store.Writes { s.Finalized = block; return store.Writes{} })
	}
	a, b := payment(1, 1, 0, 7), payment(1, 2, 0, 9)
	f.insert(payments, a, payment(1, 2, 0, 8))
	finalize(1)
	l.hears(heardRow(a))
	f.reorg(payments, 1, 2)
	f.insert(payments, b)
	finalize(2)
	l.hears(heardRow(b))
	f.reorg(payments, 1, 2)
	l.hears(heardUnwind(1, 2))
}

func TestStreamRefusals(t *testing.T) {
	f := derived(t)
	f.configure(derivedConfig + `
  richest: {select: "select chain_id, block_number, log_index, total from token_transfer join totals using (chain_id, block_number, log_index)", key: [log_index]}
  sums: {select: "select chain_id, max(block_number) as block_number, address from token_transfer group by 1, 3", key: [address]}
`)
	f.sql(`insert into sluice.token_transfer select 1, 1, n, now(), '\x', '\x', '\x', '\x', 0 from generate_series(0, 1) n`)
	newest := get[page](f, "/v1/tables/token_transfer?limit=1").Cursor
	oldest := get[page](f, "/v1/tables/token_transfer?limit=1&order=block_number").Cursor
	l := f.listen("/v1/tables/token_transfer/stream?cursor="+oldest, "")
	l.next()
	for _, tc := range []struct {
		target string
		status int
		words  string
	}{
		{"token_transfr/stream", 404, `did you mean "token_transfer"`},
		{"%00%ff/stream", 404, "there is no table"},
		{"totals/stream", 400, "updated in place"},
		{"richest/stream", 400, "it reads totals"},
		{"sums/stream", 400, "an aggregate"},
		{"own/stream", 400, "no place in a chain"},
		{"token_transfer/stream?value=x", 400, "no value for column"},
		{"token_transfer/stream?chain=base", 400, "not on chain"},
		{"token_transfer/stream?order=value", 400, "oldest first"},
		{"token_transfer/stream?order=-block_number", 400, "oldest first"},
		{"token_transfer/stream?count=true", 400, "no count"},
		{"token_transfer/stream?cursor=" + newest, 400, "-block_number"},
		{"token_transfer/stream?cursor=e.", 400, "exactly as it came"},
		{"token_transfer/stream?cursor=" + l.id[:30] + "AAAA" + l.id[30:], 400, "exactly as it came"},
		{"tokens/stream?cursor=" + l.id, 409, "another table"},
	} {
		f.refuses(request("/v1/tables/"+tc.target), tc.status, tc.words)
	}

	_, err := f.store.Drop(t.Context(), "token", false)
	must(t, err)
	if e := l.next(); e.Name != "error" || !strings.Contains(fmt.Sprint(e.Data), "has been dropped") {
		t.Errorf("after a drop, got %v", e)
	}
	l.hears(sent{})
	f.configure(derivedConfig)
	f.refuses(request("/v1/tables/token_transfer/stream?cursor="+l.id), 409, "made anew")
}

// unhurried ignores write deadlines, since a busy machine can take longer than streamFarewell.
type unhurried struct{ net.Listener }

type unhurriedConn struct{ net.Conn }

func (l unhurried) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return unhurriedConn{conn}, err
}

func (unhurriedConn) SetWriteDeadline(time.Time) error { return nil }

func TestShutdownEndsStreamsCleanly(t *testing.T) {
	f := serving(t, payments, 1)
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served := make(chan error)
	go func() { served <- Serve(ctx, unhurried{socket}, f.handler) }()
	l := listenAt(t, "http://"+socket.Addr().String()+"/v1/tables/payments/stream", "")
	stop()
	l.hears(sent{}) // A stream that outlasted the grace would be cut off, which is an error.
	must(t, <-served)

	a := payment(1, 1, 0, 7)
	f.insert(payments, a)
	f.listen("/v1/tables/payments/stream", l.id).hears(heardRow(a))
}

// A stream that has caught up filters in memory, and a page in SQL.
func TestStreamFiltersAgreeWithPages(t *testing.T) {
	mixed := event("mixed", table.Column{Name: "n", Type: table.Numeric, Nullable: true}, table.Column{Name: "i", Type: table.Integer},
		table.Column{Name: "j", Type: table.Integer}, table.Column{Name: "s", Type: table.Text, Nullable: true},
		table.Column{Name: "a", Type: table.Numeric, Array: true, Nullable: true})
	f := serving(t, mixed, 1)
	start := get[page](f, "/v1/tables/mixed?order=block_number").Cursor
	f.insert(mixed, at(1, 1, 0, record{"i": 0.0, "j": 0.0}))
	f.sql(`insert into sluice.mixed select 1, 1, k, to_timestamp(k), n, k - 5, k % 3, (array['', 'a', 'B', 'é', null])[1 + k % 5], (array['{}', '{1, NULL}', '{{2}, {10000.0}}', null])[1 + k % 4]::numeric[]
		from unnest('{0, 0.00, 1.5, 1.50, 0.00001, 9999, 10000, 10001, -1.5, -10000, -0.1, NaN, Infinity, -Infinity}'::numeric[]) with ordinality u (n, k)`)
	filters := []string{"i,j=1", "a=10000", "a.ne=1", "n=0&n=1.5&i.lt=-1", "n.ne=0&n.ne=NaN", "block_time.gt=1970-01-01T00:00:05Z"}
	for _, op := range []string{"eq", "ne", "gt", "gte", "lt", "lte"} {
		for _, value := range []string{"n.%s=0", "n.%s=-1.5", "n.%s=10000", "n.%s=0.001", "n.%s=Infinity", "i.%s=-1", "s.%s=a", "s.%s="} {
			filters = append(filters, fmt.Sprintf(value, op))
		}
	}
	var listeners []*listener
	for _, filter := range filters {
		l := f.listen("/v1/tables/mixed/stream?cursor="+start+"&"+filter, "")
		for _, row := range get[page](f, "/v1/tables/mixed?order=block_number&"+filter).Data {
			same(t, filter, l.next(), heardRow(row))
		}
		listeners = append(listeners, l)
	}
	f.reorg(mixed, 1, 1)
	for i, l := range listeners {
		if e := l.next(); e.Name != "unwind" {
			t.Errorf("%s also gave %v", filters[i], e)
		}
	}
}

func TestStreamThatAWindowHasPassedIsRefused(t *testing.T) {
	f := open(t, pgtest.URL(t))
	f.configure("chains: {mainnet: {id: 1, rpc: 'http://127.0.0.1:1'}, optimism: {id: 10, rpc: 'http://127.0.0.1:1'}}\nblocks: {chain: mainnet, keep: 5}")
	window := func(first, last int64) {
		f.amend(1, func(s *store.State) store.Writes {
			s.Head, s.Cursors[0].First, s.Cursors[0].Last = last, first, last
			return store.Writes{}
		})
	}
	window(5, 9)
	l := f.listen("/v1/tables/blocks/stream", "")
	window(3, 9)
	l.hears(heardUnwind(1, 3))
	window(12, 16)
	if e := l.next(); e.Name != "error" || e.Data["status"] != 409.0 {
		t.Errorf("got %v", e)
	}
	f.refuses(request("/v1/tables/blocks/stream?cursor="+l.id), 409, "have left the `keep` window")
}

func TestEditUnwindsOnlyTheStreamsOfItsOwnTable(t *testing.T) {
	const config = `
chains: {mainnet: {id: 1, rpc: "http://127.0.0.1:1"}, optimism: {id: 10, rpc: "http://127.0.0.1:1"}}
contracts:
  a: {chain: mainnet, address: any, start: %d, events: ["Ping()"]}
  b: {chain: mainnet, address: any, start: 1, events: ["Pong()"]}`
	f := open(t, pgtest.URL(t))
	f.configure(fmt.Sprintf(config, 5))
	// As under `sluice serve`, with a pooler and no right to write.
	f.sql("do $$ begin execute format('alter database %I set default_transaction_read_only = on', current_database()); end $$")
	reader := open(t, pgtest.Bouncer(t, f.url))
	edited, other := reader.listen("/v1/tables/a_ping/stream", ""), reader.listen("/v1/tables/b_pong/stream", "")
	f.configure(fmt.Sprintf(config, 2))
	edited.hears(heardUnwind(1, 2))
	f.reach(9, store.Unwind{First: 8, Reason: "reorg"})
	other.hears(heardUnwind(1, 8))
}

// Each read of the view shows another time.
func TestStreamsWithDifferentFiltersShareTheirReads(t *testing.T) {
	f := open(t, pgtest.URL(t))
	f.configure(`
chains: {mainnet: {id: 1, rpc: "http://127.0.0.1:1"}, optimism: {id: 10, rpc: "http://127.0.0.1:1"}}
contracts: {a: {chain: mainnet, address: any, start: 1, events: ["Ping()"]}}
views: {timed: {select: "select *, clock_timestamp() as read_at from a_ping", key: [log_index]}}`)
	listeners := make([]*listener, 60)
	for i := range listeners {
		listeners[i] = f.listen(fmt.Sprintf("/v1/tables/timed/stream?log_index.ne=%d", i+1), "")
	}
	f.sql(`insert into sluice.a_ping values (1, 10, 0, now(), '\x', '\x')`)
	f.reach(10)
	reads := map[any]bool{}
	for _, l := range listeners {
		reads[l.next().Data["read_at"]] = true
	}
	if len(reads) > len(listeners)/10 || reads[nil] {
		t.Errorf("%d clients took the reads %v", len(listeners), reads)
	}
}

func TestWhichViewsCanBeFollowed(t *testing.T) {
	const position, later = "select a.chain_id, a.block_number, a.log_index from ", "a later block"
	f := derived(t)
	f.sql(`create view public.newest as select chain_id, max(block_number) as block_number, 0 as log_index from sluice.token_transfer group by 1;
		create view public.wrapped as table public.newest;
		create view public.plain as table sluice.token_transfer;
		create function count_transfers() returns bigint language sql stable as 'select count(*) from sluice.token_transfer'`)
	cases := []struct{ name, query, always, final string }{
		{"nested", position + "public.wrapped a", "an aggregate", "an aggregate"},
		{"filtered", position + "public.plain a where value > 5", "", ""},
		{"united", position + "token_transfer a union all " + position + "token_transfer a", "", ""},
		{"listed", position + "token_transfer a where value in (select id from public.notes)", "", ""},
		{"called", "select chain_id, block_number, 0 as log_index from tokens", "", "made at the head"},
		{"paired", position + "token_transfer a join token_transfer b using (chain_id, value)", "", later},
		{"crossed", position + "public.plain a, public.plain b where a.chain_id = b.chain_id", "", later},
		{"spent", position + "token_transfer a where exists (select from token_transfer b where b.chain_id = a.chain_id and b.value > a.value)", "", later},
		{"named", "with t as (table token_transfer) " + position + "t a join t b using (chain_id, value)", "", later},
		{"backward", position + "token_transfer a left join token_transfer b on b.chain_id = a.chain_id and b.block_number < a.block_number", "", ""},
		{"cross_chain", position + "token_transfer a join token_transfer b using (value)", "another chain", "another chain"},
		{"bucketed", "select chain_id, block_number / 10 * 10 as block_number, log_index from token_transfer", "block_number", "block_number"},
		{"nullable", position + "public.notes n left join token_transfer a on a.value = n.id", "outer join", "outer join"},
		{"deduplicated", position + "token_transfer a union " + position + "token_transfer a", "`union`", "`union`"},
		{"overdue", position + "token_transfer a where block_time < now() - interval '1 day'", "now()", "now()"},
		{"counted", "select chain_id, block_number, log_index, count_transfers() from token_transfer", "count_transfers()", "count_transfers()"},
	}
	config := derivedConfig
	for _, tc := range cases {
		config += fmt.Sprintf("  %s: {select: %q, key: [log_index]}\n", tc.name, tc.query)
	}
	f.configure(config)
	f.refuses(request("/v1/tables/tokens/stream?finalized=true"), http.StatusBadRequest, "made at the head")
	for _, tc := range cases {
		for params, words := range map[string]string{"": tc.always, "?finalized=true": tc.final} {
			target := "/v1/tables/" + tc.name + "/stream" + params
			if got := f.do(httptest.NewRequest(http.MethodHead, target, nil)); (got.Code == http.StatusOK) != (words == "") || !strings.Contains(got.Body.String(), words) {
				t.Errorf("%s: got %d %s; want the refusal %q", target, got.Code, got.Body, words)
			}
		}
	}
}

func TestAViewIsUnwoundWhenATableReturnsToAChain(t *testing.T) {
	const config = `
chains: {mainnet: {id: 1, rpc: "http://127.0.0.1:1"}, optimism: {id: 10, rpc: "http://127.0.0.1:1"}}
contracts:
  a: {chain: mainnet, address: any, start: 0, events: ["Ping()"]}
  b: {chains: [%s], address: any, start: 1, events: ["Pong()"]}
calls:
  symbols: {select: "select chain_id, block_number, address from b_pong", functions: ["symbol() returns (string)"]}
views:
  merged: {select: "select chain_id, block_number, address from a_ping union all select chain_id, block_number, address from %s", key: [address]}`
	for _, returning := range []string{"b_pong", "symbols"} {
		f := open(t, pgtest.URL(t))
		f.configure(fmt.Sprintf(config, "mainnet, optimism", returning))
		f.configure(fmt.Sprintf(config, "optimism", returning))
		l := f.listen("/v1/tables/merged/stream?chain=1", "")
		f.sql(`insert into sluice.a_ping values (1, 20, 0, now(), '\x', '\x')`)
		f.amend(1, func(s *store.State) store.Writes { s.Head, s.Cursor("a_ping").Last = 20, 20; return store.Writes{} })
		same(t, "the block of the row", l.next().Data["block_number"], any(20.0))
		f.configure(fmt.Sprintf(config, "mainnet, optimism", returning))
		l.hears(heardUnwind(1, 10))
	}
}
