package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"sluice/internal/config"
	"sluice/internal/localpg/pgtest"
	"sluice/internal/store"
	"sluice/internal/table"
)

type graphResponse[T any] struct {
	Data   T
	Errors []struct {
		Message    string
		Extensions struct{ Code string }
	}
}

func graphRequest(query string, variables record) *http.Request {
	body, _ := json.Marshal(record{"query": query, "variables": variables})
	return httptest.NewRequest(http.MethodPost, "/graphql", bytes.NewReader(body))
}

func graphAnswer[T any](f *fixture, r *http.Request) (response graphResponse[T]) {
	f.Helper()
	w := f.do(r)
	if err := json.Unmarshal(w.Body.Bytes(), &response); w.Code != http.StatusOK || err != nil {
		f.Fatalf("status %d, %v: %s", w.Code, err, w.Body)
	}
	return response
}

func graph[T any](f *fixture, query string, variables record) T {
	f.Helper()
	response := graphAnswer[T](f, graphRequest(query, variables))
	if response.Errors != nil {
		f.Fatalf("%s: %+v", query, response.Errors)
	}
	return response.Data
}

// graphGives compares the text of the data, so the order of its keys too.
func (f *fixture) graphGives(query string, variables record, want string) {
	f.Helper()
	compact := func(text []byte) string {
		var out bytes.Buffer
		must(f, json.Compact(&out, text))
		return out.String()
	}
	same(f, query, compact(graph[json.RawMessage](f, query, variables)), compact([]byte(want)))
}

func (f *fixture) graphRefuses(query string, variables record, code, words string) {
	f.Helper()
	response := graphAnswer[any](f, graphRequest(query, variables))
	if e := response.Errors; response.Data != nil || len(e) == 0 || e[0].Extensions.Code != code || !strings.Contains(e[0].Message, words) {
		f.Errorf("%.200s: got %.500s, want %s with %q", query, fmt.Sprintf("%+v", response), code, words)
	}
}

type graphPage struct {
	Items      []struct{ ID int }
	TotalCount int
	PageInfo   struct {
		HasNextPage, HasPreviousPage bool
		StartCursor, EndCursor       string
	}
}

func (p graphPage) ids() []int {
	ids := []int{}
	for _, item := range p.Items {
		ids = append(ids, item.ID)
	}
	return ids
}

func (f *fixture) graphPage(field, arguments string) graphPage {
	f.Helper()
	const selection = "items { id } totalCount pageInfo { hasNextPage hasPreviousPage startCursor endCursor }"
	return graph[struct{ Page graphPage }](f, fmt.Sprintf("{ page: %s(%s) { %s } }", field, arguments, selection), nil).Page
}

func (f *fixture) selectIDs(sql string) []int {
	conn, err := pgx.Connect(f.Context(), f.url)
	must(f, err)
	defer conn.Close(f.Context())
	rows, _ := conn.Query(f.Context(), sql)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int])
	must(f, err)
	return ids
}

var memos = func() *table.Table {
	t := event("memos",
		table.Column{Name: "id", Type: table.Integer},
		table.Column{Name: "from", Type: table.Bytes, Size: 20}, table.Column{Name: "to", Type: table.Bytes, Size: 20, Nullable: true},
		table.Column{Name: "amount_in", Type: table.Numeric, Nullable: true}, table.Column{Name: "amount", Type: table.Bigint},
		table.Column{Name: "note", Type: table.Text, Nullable: true}, table.Column{Name: "tags", Type: table.Integer, Array: true, Nullable: true},
		table.Column{Name: "paid", Type: table.Boolean}, table.Column{Name: "terms", Type: table.JSON, Nullable: true})
	t.Indexes = []table.Index{{Columns: []string{"from"}, Ordered: true}, {Columns: []string{"to"}, Ordered: true}}
	return t
}()

const maxUint256 = "115792089237316195423570985008687907853269984665640564039457584007913129639935"

// servingMemos has 24 rows in blocks 1 to 6 of two chains, with ties and nulls.
func servingMemos(t testing.TB) *fixture {
	f := serving(t, memos, 1, 10)
	var rows []record
	for i := range 24 {
		rows = append(rows, at([]int{1, 10}[i/2%2], 1+i/4, i%2, record{
			"id": float64(i), "from": address(0xa0 + i%3), "to": []any{address(0xa0), address(0xa1), nil, address(0xbc), nil}[i%5],
			"amount_in": []any{maxUint256, nil, "7", "-1"}[i%4], "amount": fmt.Sprint(i % 7), "paid": i%2 == 0, "terms": record{"days": i},
			"note": []any{"100%", "a_b", `a\b`, "Ab", nil, "", "axb " + strings.Repeat("long", 50)}[i%7],
			"tags": []any{[]any{1.0, 2.0}, []any{2.0, 1.0}, []any{}, nil, []any{3.0}}[i%5],
		}))
	}
	f.insert(memos, rows...)
	must(t, f.store.Build(t.Context(), memos, false))
	return f
}

func TestGraphQLShowsValuesAndFollowsTheDocument(t *testing.T) {
	f := servingMemos(t)
	f.graphGives(`{ memo(chainId: 1, blockNumber: 1, logIndex: 0) { blockNumber blockTime from amountIn amount note tags paid terms } }`, nil,
		`{"memo": {"blockNumber": 1, "blockTime": "1970-01-01T00:00:12Z", "from": "`+address(0xa0)+`", "amountIn": "`+maxUint256+`",
			"amount": "0", "note": "100%", "tags": [1, 2], "paid": true, "terms": {"days": 0}}}`)
	f.graphGives(`{ none: memo(blockNumber: 99, logIndex: 0) { id } __typename }`, nil, `{"none": null, "__typename": "Query"}`)
	f.graphGives(`
		query ($yes: Boolean!, $no: Boolean = false, $limit: Int = 1, $unset: Hex, $where: [MemoFilter]) {
			memos(limit: $limit, where: {from: $unset, AND: $where}, orderBy: id, orderDirection: desc) { items { to } __typename }
			...More
			empty: memos @skip(if: $yes) { totalCount }
		}
		fragment More on Query {
			memos(orderBy: id, orderDirection: desc, where: {AND: $where, from: $unset}, limit: $limit) {
				items { key: id ... on Memo @include(if: $yes) { key: id __typename } ... @include(if: $no) { note } }
				again: items { id @skip(if: $no) @include(if: $no) }
			}
		}`, record{"yes": true, "where": record{"amountIn": json.Number(maxUint256), "id_lt": 13}},
		`{"memos": {"items": [{"to": null, "key": 12, "__typename": "Memo"}], "__typename": "MemoPage", "again": [{}]}}`)

	f.amend(1, func(s *store.State) store.Writes {
		s.Head, s.Finalized = 8, 2
		return store.Writes{}
	})
	f.graphGives(`{ _meta { ready status chains { name id head finalized indexed problem } tables { name chainId indexed ready } } }`, nil, `{"_meta": {
		"ready": false, "status": {"mainnet": {"id": 1, "block": {"number": 6}}, "optimism": {"id": 10, "block": {"number": 6}}},
		"chains": [{"name": "mainnet", "id": 1, "head": 8, "finalized": 2, "indexed": 6, "problem": null},
			{"name": "optimism", "id": 10, "head": 6, "finalized": -1, "indexed": 6, "problem": null}],
		"tables": [{"name": "memos", "chainId": 1, "indexed": 6, "ready": false}, {"name": "memos", "chainId": 10, "indexed": 6, "ready": false}]}}`)
	same(t, "final and checked", f.graphPage("memos", "finalized: true").ids(), []int{0, 1, 4, 5})
	f.sql("update sluice._cursors set verified = 1")
	same(t, "final, but checked less far", f.graphPage("memos", "finalized: true").ids(), []int{0, 1})
}

func TestGraphQLFiltersAsSQLDoes(t *testing.T) {
	f := servingMemos(t)
	hex := strings.NewReplacer("A0", `"`+address(0xa0)+`"`, "A1", `"`+address(0xa1)+`"`)
	bytea := strings.NewReplacer("A0", "sluice.unhex('"+address(0xa0)+"')", "A1", "sluice.unhex('"+address(0xa1)+"')")
	for where, sql := range map[string]string{
		`from: A0, paid: true`:                        `"from" = A0 and paid`,
		`to: null`:                                    `"to" is null`,
		`to_not: null`:                                `"to" is not null`,
		`to_not: A0`:                                  `"to" is distinct from A0`,
		`from_not: A0`:                                `"from" <> A0`,
		`from_in: [A0, A1, A0]`:                       `"from" in (A0, A1)`,
		`from_in: A1`:                                 `"from" = A1`,
		`to_not_in: [A0, A1]`:                         `"to" is null or "to" not in (A0, A1)`,
		`id_in: []`:                                   `false`,
		`id_not_in: []`:                               `true`,
		`amount_in: ["1", 2, "0x3"]`:                  `amount in (1, 2, 3)`,
		`amountIn: ` + maxUint256:                     `amount_in > 7`,
		`amountIn_gt: -1, amountIn_lte: "7"`:          `amount_in = 7`,
		`blockNumber_gte: 2, blockNumber_lt: 4`:       `block_number in (2, 3)`,
		`blockTime_gt: "1970-01-01T01:00:48+01:00"`:   `block_number > 4`,
		`note: ""`:                                    `note = ''`,
		`note_contains: "%"`:                          `note = '100%'`,
		`note_starts_with: "a_"`:                      `note = 'a_b'`,
		`note_ends_with: "\\b"`:                       `note = 'a\b'`,
		`note_not_contains: "b"`:                      `note is null or note in ('100%', '')`,
		`note_starts_with: "ab"`:                      `false`,
		`note_starts_with_nocase: "aB"`:               `note = 'Ab'`,
		`note_contains: "'; select 1 --"`:             `false`,
		`to_ends_with: "C"`:                           `"to" > A1`,
		`to_starts_with: "0x000", to_contains: "0a1"`: `"to" = A1`,
		`tags_has: 1`:                                 `1 = any (tags)`,
		`tags_not_has: 1`:                             `tags is null or tags in ('{}', '{3}')`,
		`tags: [2, 1]`:                                `tags = '{2, 1}'`,
		`tags: []`:                                    `tags = '{}'`,
		`tags_not: null`:                              `tags is not null`,
		`OR: []`:                                      `false`,
		`OR: [{}, {id: 1}], AND: []`:                  `true`,
		`OR: [{from: A0}, {to: A0}]`:                  `A0 in ("from", "to")`,
		`OR: [{from: A0}, {from: A1}]`:                `"from" in (A0, A1)`,
		`OR: [{from: A0}, {to: A1}]`:                  `"from" = A0 or "to" = A1`,
		`OR: [{from: A0}, {to: A0}, {from: A1}]`:      `A0 in ("from", "to") or "from" = A1`,
		`OR: [{from: A0}, {from: A1}, {to: A0}]`:      `A0 in ("from", "to") or "from" = A1`,
		`OR: [{from: A0}, {from_not: A1}]`:            `"from" <> A1`,
		`paid: false, OR: [{id_lt: 9, chainId: 10}, {AND: [{id_gt: 15}, {OR: [{to: null}, {amount: 2}]}]}]`: `
			not paid and (id < 9 and chain_id = 10 or id > 15 and ("to" is null or amount = 2))`,
	} {
		want := f.selectIDs("select id from sluice.memos where " + bytea.Replace(sql) + " order by id")
		got := f.graphPage("memos", "where: {"+hex.Replace(where)+"}")
		same(t, where, got.ids(), want)
		same(t, "the count of "+where, got.TotalCount, len(want))
	}
}

// walks checks every page of a list, and that each of its cursors leads to the rows on both sides.
func (f *fixture) walks(field, arguments string, size int, want []int) {
	f.Helper()
	arguments += fmt.Sprint(" limit: ", size)
	check := func(paging string, first, end int) graphPage {
		f.Helper()
		p := f.graphPage(field, arguments+paging)
		same(f, fmt.Sprintf("%s(%s %.10s), rows %d to %d", field, arguments, paging, first, end), p.ids(), want[max(first, 0):min(end, len(want))])
		return p
	}
	from := func(side, cursor string) string { return fmt.Sprintf(" %s: %q", side, cursor) }
	p, first := check("", 0, size), 0
	check(from("before", p.PageInfo.StartCursor), 0, 0)
	for p.PageInfo.HasNextPage {
		first += size
		p = check(from("after", p.PageInfo.EndCursor), first, first+size)
	}
	same(f, "rows walked", first+len(p.Items), len(want))
	check(from("before", p.PageInfo.EndCursor), len(want)-size, len(want))
	for p.PageInfo.HasPreviousPage {
		p = check(from("before", p.PageInfo.StartCursor), first-size, first)
		check(from("after", p.PageInfo.EndCursor), first, first+size)
		first -= size
		check(from("after", p.PageInfo.StartCursor), first, first+size)
	}
	same(f, "where the walk back ends", first, 0)
	p = check(" offset: 3", 3, 3+size)
	check(from("before", p.PageInfo.StartCursor), 3-size, 3)
	check(from("after", p.PageInfo.EndCursor), 3+size, 3+2*size)
}

// ordersBoth walks a list up and down. The first term of order is that of the field.
func (f *fixture) ordersBoth(field, arguments string, size int, selection string, order ...string) {
	f.Helper()
	for _, direction := range []string{" asc", " desc"} {
		terms := order[0] + direction + " nulls last, " + strings.Join(order[1:], direction+", ") + direction
		f.walks(field, arguments+" orderDirection:"+direction, size, f.selectIDs("select id from sluice."+selection+" order by "+terms))
	}
}

func TestGraphQLPagesBothWays(t *testing.T) {
	f := servingMemos(t)
	f.ordersBoth("memos", "", 5, "memos", "block_number", "chain_id", "log_index")
	f.ordersBoth("memos", `where: {from: "`+address(0xa0)+`"}`, 1, "memos where id % 3 = 0", "block_number", "chain_id", "log_index")
	for field, column := range map[string]string{"amountIn": "amount_in", "to": `"to"`, "note": `note collate "C"`} {
		f.ordersBoth("memos", "orderBy: "+field, 5, "memos", column, "chain_id", "block_number", "log_index")
	}

	newest := f.graphPage("memos", `orderDirection: "desc", limit: 1`).PageInfo
	for i, chain := range []int{1, 10} {
		f.insert(memos, at(chain, 7, 0, record{"id": float64(24 + i), "from": address(1), "amount": "0", "paid": true}))
	}
	same(t, "what has come since", f.graphPage("memos", fmt.Sprintf(`orderDirection: "desc", before: %q`, newest.StartCursor)).ids(), []int{25, 24})
	same(t, "REST's page after the same cursor", get[page](f, "/v1/tables/memos?limit=1&cursor="+newest.EndCursor).Data[0]["id"], any(22.0))
	f.reorg(memos, 10, 6)
	f.graphRefuses(`query ($c: String) { memos(orderDirection: "desc", after: $c) { items { id } } }`, record{"c": newest.EndCursor}, "STALE_CURSOR", "from block 6")
}

func TestAWalkHasTheSameRowsBothWaysWhileAGapIsFilled(t *testing.T) {
	f := servingMemos(t)
	f.sql("update sluice._cursors set indexed = 2") // with rows through block 6
	for _, size := range []int{1, 5} {
		f.walks("memos", "orderDirection: desc", size, f.selectIDs("select id from sluice.memos order by id desc"))
		f.walks("memos", "", size, f.selectIDs("select id from sluice.memos where block_number <= 2 order by id"))
	}
}

func TestGraphQLReadsDerivedTables(t *testing.T) {
	f := derived(t)
	f.ordersBoth("totals", "orderBy: total", 13, "totals", "total", "chain_id", "block_number", "log_index", "name", "ids")
	f.ordersBoth("owns", "", 19, "own", "name", "id")
	for _, direction := range []string{"asc", "desc"} { // Rows without a time have no fixed place among those of other chains.
		arguments := "limit: 7, orderDirection: " + direction
		p := f.graphPage("joineds", arguments)
		forth := p.ids()
		for p.PageInfo.HasNextPage {
			p = f.graphPage("joineds", fmt.Sprintf("%s, after: %q", arguments, p.PageInfo.EndCursor))
			forth = append(forth, p.ids()...)
		}
		back := p.ids()
		for p.PageInfo.HasPreviousPage {
			p = f.graphPage("joineds", fmt.Sprintf("%s, before: %q", arguments, p.PageInfo.StartCursor))
			back = append(back, p.ids()...)
		}
		for _, ids := range [][]int{forth, back} {
			same(t, "a view's rows, "+direction, slices.Sorted(slices.Values(ids)), f.selectIDs("select id from notes order by id"))
		}
	}

	one := func(sql string) string { return fmt.Sprintf(`{"row": {"id": %d}}`, f.selectIDs(sql)[0]) }
	f.graphGives(`{ row: total(name: "a", ids: [1], chainId: 10) { id } }`, nil, one("select id from sluice.totals where (name, ids, chain_id) = ('a', '{1}', 10)"))
	f.graphGives(`{ row: total(chainId: 1) { id } }`, nil, one("select id from sluice.totals where name is null and ids is null and chain_id = 1"))
	id := f.selectIDs("select id from notes where name = 'a'")[0]
	f.graphGives(`query ($id: Int) { row: joined(name: "a", id: $id) { id } }`, record{"id": id}, one(fmt.Sprint("select ", id)))
	f.graphRefuses(`{ total(name: "a", ids: [1]) { id } }`, nil, "BAD_USER_INPUT", "several rows of totals match; give chainId too")
	f.refuses(graphRequest(`{ repeats { items { id } } }`, nil), http.StatusInternalServerError, "same id")
	if body := f.refuses(graphRequest(`{ failings { items { n } } }`, nil), http.StatusInternalServerError, "view failing"); strings.Contains(body, "secret") {
		t.Errorf("a value has leaked: %s", body)
	}
}

func TestGraphQLNamesWhatIsWrong(t *testing.T) {
	f := servingMemos(t)
	for _, tc := range []struct {
		query     string
		variables record
		code      string
		words     string
	}{
		{`{ memos { `, nil, "GRAPHQL_PARSE_FAILED", "Expected Name"},
		{`{ memos { items { amont } } }`, nil, "GRAPHQL_VALIDATION_FAILED", `Did you mean "amount"`},
		{`mutation { memos { totalCount } }`, nil, "GRAPHQL_VALIDATION_FAILED", "mutation"},
		{`# nothing`, nil, "GRAPHQL_VALIDATION_FAILED", "no operation"},
		{`{ ...A } fragment A on Query { ...B } fragment B on Query { ...A }`, nil, "GRAPHQL_VALIDATION_FAILED", "within itself"},
		{`{ memos { items { id: note id } } }`, nil, "GRAPHQL_VALIDATION_FAILED", "another alias"},
		{`{ memos(limit: 1) { totalCount } memos(limit: 2) { totalCount } }`, nil, "GRAPHQL_VALIDATION_FAILED", "another alias"},
		{`query A { __typename } query B { __typename }`, nil, "BAD_USER_INPUT", "operationName"},
		{`query ($n: Int!) { memos(limit: $n) { totalCount } }`, nil, "BAD_USER_INPUT", "$n is missing"},
		{`query ($n: Int) { memos(limit: $n) { totalCount } }`, record{"n": 1.5}, "BAD_USER_INPUT", "$n is 1.5; give a value of type Int"},
		{`query ($w: MemoFilter) { memos(where: $w) { totalCount } }`, record{"w": record{"OR": []record{{"amont": 1}}}},
			"BAD_USER_INPUT", `$w.OR[0] has no field "amont"; did you mean "amount"?`},
		{`{ memos(where: {from: 5}) { totalCount } }`, nil, "BAD_USER_INPUT", "where.from is 5; give a value of type Hex"},
		{`{ memos(where: {from: "0x12"}) { totalCount } }`, nil, "BAD_USER_INPUT", "0x and 40 hex digits"},
		{`{ memos(where: {from_contains: "xyz"}) { totalCount } }`, nil, "BAD_USER_INPUT", "hex digits"},
		{`{ memos(where: {note_contains: "\u0000"}) { totalCount } }`, nil, "BAD_USER_INPUT", "NUL"},
		{`{ memos(where: {id_gt: null}) { totalCount } }`, nil, "BAD_USER_INPUT", "id_gt cannot take null"},
		{`{ memos(where: {id_in: [1, null]}) { totalCount } }`, nil, "BAD_USER_INPUT", "id_in cannot take null"},
		{`{ memos(where: {id_in: [` + strings.Repeat("1 ", 501) + `]}) { totalCount } }`, nil, "BAD_USER_INPUT", "500 values"},
		{`{ memos(limit: 1001) { totalCount } }`, nil, "BAD_USER_INPUT", "from 0 to 1000"},
		{`{ memos(orderBy: "block_number") { totalCount } }`, nil, "BAD_USER_INPUT", `did you mean "blockNumber"?`},
		{`{ memos(orderDirection: "up") { totalCount } }`, nil, "BAD_USER_INPUT", `"asc" or "desc"`},
		{`{ memos(after: "a", before: "b") { totalCount } }`, nil, "BAD_USER_INPUT", "only one of"},
		{`{ memos(after: "a") { totalCount } }`, nil, "BAD_USER_INPUT", "not one that was given out"},
	} {
		f.graphRefuses(tc.query, tc.variables, tc.code, tc.words)
	}
}

func TestGraphQLOverHTTP(t *testing.T) {
	f := open(t, pgtest.URL(t))
	post := func(body string) *http.Request {
		return httptest.NewRequest(http.MethodPost, "/graphql", strings.NewReader(body))
	}
	f.refuses(graphRequest("{ __typename }", nil), http.StatusServiceUnavailable, store.ErrNotSetUp.Error())
	f.add(event("ticks"), 1)

	const two = `query A { a: __typename } query B($n: Int) { ticks(limit: $n) { totalCount } }`
	params := url.Values{"query": {two}, "operationName": {"B"}, "variables": {`{"n": 1}`}}
	same(t, "by GET", f.do(request("/graphql?"+params.Encode())).Body.String(), `{"data":{"ticks":{"totalCount":0}}}`)
	same(t, "with a BOM and nulls", f.do(post("\ufeff"+`{"query": "{ __typename }", "variables": null, "operationName": null}`)).Body.String(),
		`{"data":{"__typename":"Query"}}`)
	for _, body := range []string{"{ __typename }", `[{"query": "{ __typename }"}]`, `{}`} {
		f.refuses(post(body), http.StatusBadRequest, "one JSON object")
	}

	f.sql("alter table sluice.ticks rename block_time to hidden")
	if body := f.refuses(graphRequest("{ ticks { items { blockTime } } }", nil), http.StatusInternalServerError, "its log"); strings.Contains(body, "block_time") {
		t.Errorf("the database's words have leaked: %s", body)
	}
}

func TestGraphQLNeedsAKeyButForItsRedirect(t *testing.T) {
	f := serving(t, event("ticks"), 1)
	f.handler = New(Options{Store: f.store, Access: config.API{Keys: []config.APIKey{{Secret: "open sesame"}}}})
	f.refuses(graphRequest("{ __typename }", nil), http.StatusUnauthorized, "needs a key")
	f.refuses(request("/graphql?query={__typename}"), http.StatusUnauthorized, "needs a key")
	same(t, "a browser's place", f.do(request("/graphql")).Header().Get("Location"), "/#/graphql")
}

func TestGraphQLFollowsAChangeOfTables(t *testing.T) {
	f := serving(t, event("ticks"), 1)
	const ticks, tocks = "{ ticks { totalCount } }", "{ tocks { totalCount } }"
	f.graphGives(ticks, nil, `{"ticks": {"totalCount": 0}}`)
	f.graphRefuses(tocks, nil, "GRAPHQL_VALIDATION_FAILED", `Cannot query field "tocks"`)
	f.layout.Sinks = nil
	f.add(event("tocks"), 1)
	f.graphGives(tocks, nil, `{"tocks": {"totalCount": 0}}`)
	f.graphRefuses(ticks, nil, "GRAPHQL_VALIDATION_FAILED", `Cannot query field "ticks"`)
}

func TestSnapshotsShareACatalogOnlyIfTheySeeTheSame(t *testing.T) {
	ticks := event("ticks")
	f := serving(t, ticks, 1)
	lookUp := func(s *store.Snapshot) *store.Served {
		served, err := s.Table(t.Context(), "ticks")
		must(t, err)
		return served
	}
	now := func() (served *store.Served) {
		must(t, f.store.Read(t.Context(), func(s *store.Snapshot) error {
			served = lookUp(s)
			return nil
		}))
		return served
	}
	f.insert(ticks, at(1, 5, 0, nil))
	if first, second := now(), now(); first != second {
		t.Error("the catalog was read again, though nothing had changed")
	}
	must(t, f.store.Read(t.Context(), func(older *store.Snapshot) error {
		_, err := older.Exec(t.Context(), "select")
		f.insert(ticks, at(1, 6, 0, nil))
		same(t, "the block of a newer snapshot", now().Chains[0].Indexed, 6)
		same(t, "the block of an older one", lookUp(older).Chains[0].Indexed, 5)
		return err
	}))
	same(t, "the block afterwards", now().Chains[0].Indexed, 6)
}
