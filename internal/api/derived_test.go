package api

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"sluice/internal/config"
	"sluice/internal/layout"
	"sluice/internal/localpg/pgtest"
	"sluice/internal/store"
)

const derivedConfig = `
chains:
  mainnet: {id: 1, rpc: "http://127.0.0.1:1"}
  optimism: {id: 10, rpc: "http://127.0.0.1:1"}
contracts:
  token: {chains: [mainnet, optimism], address: any, start: 1, events: ["Transfer(address indexed from, address indexed to, uint256 value)"]}
calls:
  tokens: {select: "select chain_id, block_number, address from token_transfer", functions: ["symbol() returns (string)"]}
rollups:
  totals:
    select: select chain_id, block_number, log_index, 'a' as name, array[value] as ids, value as total, 1 as id from token_transfer
    key: [name, ids]
    merge: {total: sum, id: last}
    index: [total]
views:
  joined:
    select: select n.*, t.value from public.notes n left join token_transfer t using (chain_id, block_number, log_index)
    key: [name, id]
  own: {select: table public.notes, key: [name, id]}
  blocks: {select: "select id, name as parent_hash from public.notes", key: [id]}
  repeats: {select: "select unnest('{1, 2.0, 2.00}'::numeric[]) as id", key: [id]}
  failing: {select: "select id, ('secret' || id)::integer as n from public.notes", key: [id]}
  odd:
    select: |
      select 1 as "a.b", 2 as "a,b", 3 as "-a", 4 as a, 5 as "a.gt", 6 as "%s"" $1", 1.50 as half, 'NaN'::numeric as nan,
        '{Infinity, -Infinity, NULL}'::float8[] as ends, '{{1, NULL}, {3, 4}}'::integer[] as grid,
        'infinity'::timestamptz as never, '-infinity'::date as always
    key: [a.b]
`

// derived serves derivedConfig through block 9. Every null and tie that the keys allow is there.
func derived(t *testing.T) *fixture {
	f := open(t, pgtest.URL(t))
	f.sql(`create table notes as
		select (row_number() over (order by md5(n::text)))::integer as id, * from (
			select *, to_timestamp(block_number) as block_time, nullif(log_index, 1) as reached
			from unnest('{1, 5, 10, NULL}'::bigint[]) chain_id, unnest('{1, 2, NULL}'::bigint[]) block_number,
			     unnest('{0, 1, NULL}'::bigint[]) log_index, unnest('{a, NULL}'::text[]) name) n`)
	f.configure(derivedConfig)
	f.sql(`insert into sluice.totals (chain_id, name, ids, total, id, block_number, log_index)
		select chain_id, name, ids::numeric[], nullif(n % 3, 0) / 4.0, n, 1 + n % 2, 0 from (
			select *, row_number() over (order by md5(k::text)) as n from (
				select * from unnest('{1, 10}'::bigint[]) chain_id, unnest(array['a', '', repeat('b', 200), null]) name,
				              unnest(array['{}', '{1}', '{1, NULL}', '{{1}, {2}}', null]) ids) k) k`)
	return f
}

func (f *fixture) configure(source string) {
	cfg, err := config.Parse([]byte(source), filepath.Join(f.TempDir(), "sluice.yaml"))
	must(f, err)
	_, err = f.store.Register(f.Context(), layout.Of(cfg))
	must(f, err)
	f.reach(9)
}

func (f *fixture) reach(block int64, unwinds ...store.Unwind) {
	for id := range chainNames {
		f.amend(id, func(s *store.State) store.Writes {
			s.Head = block
			for i := range s.Cursors {
				s.Cursors[i].Last, s.Cursors[i].CaughtUp = block, true
			}
			return store.Writes{Unwinds: unwinds}
		})
	}
}

func TestAnIndexedArrayIsFilteredByItsElements(t *testing.T) {
	f := derived(t)
	f.configure(strings.Replace(derivedConfig, "index: [total]", "index: [total, ids]", 1))
	f.buildIndexes()
	same(t, "rows", len(get[page](f, "/v1/tables/totals?ids=1").Data), len(f.selectIDs("select id from sluice.totals where 1 = any (ids)")))
}

// ids follows a walk to its end.
func (f *fixture) ids(target, cursor string) (ids []float64, next string) {
	for p := (page{HasMore: true, Cursor: cursor}); p.HasMore && len(ids) < 1000; next = p.Cursor {
		p = get[page](f, target+"&cursor="+p.Cursor)
		for _, row := range p.Data {
			ids = append(ids, row["id"].(float64))
		}
	}
	return ids, next
}

func TestDerivedRowsComeOnceAndInOrder(t *testing.T) {
	f := derived(t)
	conn, err := pgx.Connect(t.Context(), f.url)
	must(t, err)
	defer conn.Close(t.Context())
	const key, viewKey = "chain_id, block_number, log_index, name, ids", "chain_id, block_number, log_index, name, id"
	for _, tc := range []struct{ table, params, where, order string }{
		{"totals", "", "true", "block_number, " + key},
		{"totals", "chain=10", "chain_id = 10", key},
		{"totals", "total.gt=0.25", "total > 0.25", "total, " + key},
		{"totals", "", "true", "total, " + key},
		{"totals", "", "true", "name, ids, chain_id"},
		{"totals", "", "true", "ids, name, chain_id"},
		{"totals", "", "true", "chain_id, name, ids"},
		{"joined", "", "true", "reached, " + viewKey},
		{"joined", "", "true", viewKey},
		{"joined", "chain=1", "chain_id = 1", "name, " + viewKey},
		{"own", "", "true", "name, id"},
		{"own", "chain_id=5", "chain_id = 5", "block_number, name, id"},
	} {
		for sign, direction := range map[string]string{"": "", "-": " desc"} {
			first, rest, _ := strings.Cut(tc.order, ", ")
			rows, _ := conn.Query(t.Context(), fmt.Sprintf("select id::float8 from sluice.%s where %s order by %s%s nulls last, %s%[4]s",
				tc.table, tc.where, first, direction, strings.ReplaceAll(rest, ",", direction+",")))
			want, err := pgx.CollectRows(rows, pgx.RowTo[float64])
			must(t, err)
			if tc.order == key {
				first = "block_number"
			}
			target := fmt.Sprintf("/v1/tables/%s?%s&order=%s%s&limit=1", tc.table, tc.params, sign, first)
			got, _ := f.ids(target, "")
			same(t, target, got, want)
			same(t, target+" count", get[page](f, target+"&count=true").Count, len(want))
		}
	}
	same(t, "the first by default", get[page](f, "/v1/tables/blocks").Data[0]["id"], any(1.0))
}

func TestAViewInChainOrderHidesNoRow(t *testing.T) {
	f := derived(t)
	for params, want := range map[string]int{"": 72, "order=block_number": 72, "chain=10": 18, "chain=1&order=block_number": 18} {
		target := "/v1/tables/joined?count=true&" + params
		for _, limit := range []string{"1", "7", "100"} {
			ids, _ := f.ids(target+"&limit="+limit, "")
			distinct := slices.Compact(slices.Sorted(slices.Values(ids)))
			same(t, params+" by "+limit, []int{len(ids), len(distinct), get[page](f, target).Count}, []int{want, want, want})
		}
	}
	var positions []string
	for _, row := range get[page](f, "/v1/tables/joined?name=a&log_index=0&block_number.gt=0&chain_id.ne=5&chain_id.gt=0").Data {
		positions = append(positions, fmt.Sprint(row["block_number"], "@", row["chain_id"]))
	}
	same(t, "newest first", positions, []string{"2@10", "2@1", "1@10", "1@1"})

	const poll = "/v1/tables/joined?order=block_number"
	_, cursor := f.ids(poll, "")
	f.sql("insert into notes (id, chain_id, block_number) values (100, 10, 3)")
	fresh, _ := f.ids(poll, cursor)
	same(t, "after the rows with no position", fresh, []float64{100})
}

func TestWalksOverRowsThatChange(t *testing.T) {
	f := derived(t)
	const poll, byKey = "/v1/tables/totals?order=block_number", "/v1/tables/totals?order=name"
	_, polled := f.ids(poll, "")
	begun := get[page](f, byKey+"&limit=15")
	f.sql("update sluice.totals set block_number = 12 where id = 7")
	f.reach(20)
	changed, polled := f.ids(poll, polled)
	same(t, "what a poller sees", changed, []float64{7})

	f.sql("update sluice.totals set block_number = 3 where id <> 7")
	rest, _ := f.ids(byKey, begun.Cursor)
	same(t, "rows in a walk by key", len(begun.Data)+len(rest), 40)

	// Block 15 is past every row given, but it may have moved one out of the walk's way.
	f.reach(20, store.Unwind{First: 15, Reason: "reorg"})
	f.refuses(request(poll+"&cursor="+polled), http.StatusConflict, "may have changed any row")
	_, _ = f.ids(byKey, begun.Cursor) // It has seen nothing past block 9.

	f.reach(5)
	f.refuses(request(byKey+"&cursor="+begun.Cursor), http.StatusConflict, "being filled again")
}

func TestACursorDoesNotOutliveASwap(t *testing.T) {
	f := derived(t)
	const target = "/v1/tables/totals?order=total&limit=1&cursor="
	cursor := get[page](f, target).Cursor
	f.configure(strings.Replace(derivedConfig, "value as total", "1 as total", 1))
	same(t, "rows until the swap", len(get[page](f, target+cursor).Data), 1)

	// This snapshot begins before the swap, and looks the table up after it.
	var swapped bool
	must(t, f.store.Read(t.Context(), func(s *store.Snapshot) error {
		if !swapped {
			_, err := s.Exec(t.Context(), "select")
			must(t, err)
			unbuilt, err := f.store.Unbuilt(t.Context())
			must(t, err)
			must(t, f.store.Build(t.Context(), unbuilt[0].Table, false))
			swapped = true
		}
		totals, err := s.Table(t.Context(), "totals")
		if err == nil {
			total, _ := totals.Column("total")
			same(t, "the type described", total.SQLType(), "bigint")
		}
		return err
	}))
	f.refuses(request(target+cursor), http.StatusConflict, "made anew")
}

func TestDerivedTablesSayWhatTheyCannotDo(t *testing.T) {
	f := derived(t)
	for _, name := range []string{"totals", "tokens", "joined", "own"} {
		f.refuses(request("/v1/tables/"+name+"?finalized=true"), http.StatusBadRequest, "not final")
	}
	f.refuses(request("/v1/tables/own?chain=1"), http.StatusBadRequest, "not by chain")
	f.refuses(request("/v1/blocks/1"), http.StatusNotFound, "not indexed")
	f.refuses(request("/v1/tables/repeats?limit=2"), http.StatusInternalServerError, "several rows with the same id")
	if body := f.refuses(request("/v1/tables/failing"), http.StatusInternalServerError, "view failing failed: invalid input syntax"); strings.Contains(body, "secret") {
		t.Errorf("the answer has a value that the view does not show: %s", body)
	}
}

func TestAnyNameAndValueThatSQLGives(t *testing.T) {
	f := derived(t)
	want := []record{{
		"a.b": 1.0, "a,b": 2.0, "-a": 3.0, "a": 4.0, "a.gt": 5.0, `%s" $1`: 6.0, "half": "1.50", "nan": "NaN",
		"ends": []any{"Infinity", "-Infinity", nil}, "grid": []any{[]any{1.0, nil}, []any{3.0, 4.0}}, "never": "infinity", "always": "-infinity",
	}}
	for _, params := range []string{
		"a.b=1&a.b.lt=2&a,b=2&-a=3&order=--a", "a.gt=3&a.gt.eq=5", url.QueryEscape(`%s" $1`) + "=6",
		"half=1.5&half.gt=-0.1&nan=NaN&ends=-Infinity&grid=4&never=infinity&always.lt=2020-01-01",
	} {
		same(t, params, get[page](f, "/v1/tables/odd?"+params).Data, want)
	}
	same(t, "rows with another value", len(get[page](f, "/v1/tables/odd?half=1.51").Data), 0)
}

func TestDerivedTablesAreDescribed(t *testing.T) {
	f := derived(t)
	f.sql("insert into sluice.tokens (chain_id, address, block_number) values (1, sluice.unhex('" + address(1) + "'), 2)")
	same(t, "calls", get[page](f, "/v1/tables/tokens?address="+address(1)).Data,
		[]record{{"chain_id": 1.0, "address": address(1), "block_number": 2.0, "symbol": nil, "read_block_number": nil}})
	var names []string
	for _, listed := range get[tableList](f, "/v1/tables").Data {
		names = append(names, fmt.Sprint(listed.Name, len(listed.Chains)))
	}
	same(t, "tables and their chains", strings.Join(names, " "), "blocks0 failing0 joined2 odd0 own0 repeats0 token_transfer2 tokens2 totals2")
	f.conforms("/v1/tables", "/v1/tables/totals?total.gt=0.1", "/v1/tables/tokens", "/v1/tables/joined", "/v1/tables/own", "/v1/tables/odd")
}
