package api

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"sluice/internal/chain"
	"sluice/internal/store"
	"sluice/internal/table"
)

// mixed has every type of column, and choices the few values of each, so that ties abound.
var mixed, choices = func() (*table.Table, map[string][]any) {
	t := event("mixed",
		table.Column{Name: "from", Type: table.Bytes, Size: 20},
		table.Column{Name: "to", Type: table.Bytes, Size: 20, Nullable: true},
		table.Column{Name: "limit", Type: table.Numeric, Nullable: true},
		table.Column{Name: "small", Type: table.Integer},
		table.Column{Name: "big", Type: table.Bigint},
		table.Column{Name: "end", Type: table.Boolean},
		table.Column{Name: "memo", Type: table.Text, Nullable: true},
		table.Column{Name: "data", Type: table.Bytes, Nullable: true},
		table.Column{Name: "ids", Type: table.Numeric, Array: true, Nullable: true},
		table.Column{Name: "tuple$", Type: table.JSON})
	t.Route, t.Indexes = "/things/all", []table.Index{
		{Columns: []string{"from"}, Ordered: true}, {Columns: []string{"to"}, Ordered: true},
		{Columns: []string{"from", "limit"}, Ordered: true}, {Columns: []string{"memo"}, Ordered: true},
	}
	return t, map[string][]any{
		"from":   {address(1), address(2), address(0xab)},
		"to":     {address(1), address(2), address(3), nil},
		"limit":  {"-10000", "0", "9", "10", "100000000000000000000", nil},
		"small":  {-2147483648.0, 0.0, 7.0},
		"big":    {"-9223372036854775808", "5", "9007199254740993"},
		"end":    {true, false},
		"memo":   {"", "a", "B", "é\"\\\n<b>", "'; --", strings.Repeat("long", 500), strings.Repeat("long", 501), nil},
		"data":   {"0x", "0x00", "0x005c00", "0xff", nil},
		"ids":    {[]any{}, []any{"9"}, []any{"10"}, []any{"9", "10"}, nil},
		"tuple$": {record{"k": 1.0}, record{"k": 2.0}},
	}
}()

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func mixedRecords(r *rand.Rand, chains []int64) (all []record) {
	for _, id := range chains {
		now := 0
		for block := range 20 {
			now += r.IntN(3)
			for index := range r.IntN(5) {
				row := at(int(id), block, index, record{"block_time": second(now)})
				for _, c := range mixed.Columns[4:] {
					row[c.Name] = pick(r, choices[c.Name])
				}
				all = append(all, row)
			}
		}
	}
	return all
}

func compare(c table.Column, a, b any) int {
	switch a := a.(type) {
	case float64:
		return cmp.Compare(a, b.(float64))
	case []any:
		return slices.CompareFunc(a, b.([]any), func(x, y any) int { return compare(c, x, y) })
	}
	if c.Type == table.Numeric || c.Type == table.Bigint {
		return whole(a.(string)).Cmp(whole(b.(string)))
	}
	return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
}

// randomFilter adds a filter to params, and returns what it should keep.
func randomFilter(r *rand.Rand, all []record, params url.Values) func(record) bool {
	c, op := pick(r, mixed.Columns[:len(mixed.Columns)-1]), pick(r, []string{"eq", "eq", "ne", "gt", "gte", "lt", "lte"})
	columns := []string{c.Name}
	if c.Array {
		op = pick(r, []string{"eq", "ne"})
	} else if r.IntN(3) == 0 {
		c, op, columns = mixed.Columns[4], "eq", pick(r, [][]string{{"from"}, {"to"}, {"from", "to"}})
	}
	name := strings.Join(columns, ",") + "." + op
	if params.Has(name) {
		return func(record) bool { return true }
	}
	var values []any
	for n := 1 + r.IntN(2); len(values) < n; {
		value := pick(r, all)[c.Name]
		if c.Array {
			value = pick(r, []any{"9", "10"})
		}
		if number, ok := value.(float64); ok {
			values, params[name] = append(values, value), append(params[name], fmt.Sprintf("%.0f", number))
		} else if value != nil {
			values, params[name] = append(values, value), append(params[name], fmt.Sprint(value))
		}
	}
	return func(row record) bool {
		var signs []int
		for _, column := range columns {
			cells, isArray := row[column].([]any)
			if !isArray && row[column] != nil {
				cells = []any{row[column]}
			}
			for _, cell := range cells {
				for _, value := range values {
					signs = append(signs, compare(c, cell, value))
				}
			}
		}
		if len(signs) == 0 {
			return op == "ne"
		}
		equal, low, high := slices.Contains(signs, 0), slices.Min(signs), slices.Max(signs)
		return map[string]bool{"eq": equal, "ne": !equal, "gt": low > 0, "gte": low >= 0, "lt": high < 0, "lte": high <= 0}[op]
	}
}

func sortRecords(rows []record, c table.Column, direction int) {
	if c.Name == "block_number" {
		c = mixed.Columns[3] // Chains are merged by time.
	}
	slices.SortFunc(rows, func(a, b record) (sign int) {
		switch x, y := a[c.Name], b[c.Name]; {
		case x != nil && y != nil:
			sign = compare(c, x, y)
		case x != nil:
			return -1
		case y != nil:
			return 1
		}
		for _, key := range mixed.Columns[:3] {
			sign = cmp.Or(sign, compare(key, a[key.Name], b[key.Name]))
		}
		return sign * direction
	})
}

func TestPagingEqualsFilteringAndSortingInMemory(t *testing.T) {
	for seed, chains := range [][]int64{{1}, {1, 10}} {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		f, all := serving(t, mixed, chains...), mixedRecords(r, chains)
		f.insert(mixed, all...)
		final := map[any]float64{1.0: 9, 10.0: 12}
		for id, levels := range map[int64][2]int64{1: {9, 15}, 10: {17, 12}} {
			f.amend(id, func(s *store.State) store.Writes {
				if c := s.Cursor("mixed"); c != nil {
					s.Finalized, c.Unproved = levels[0], chain.Spans{{First: levels[1] + 1, Last: c.Last}}
				}
				return store.Writes{}
			})
		}
		for round := range 200 {
			if round == 40 {
				must(t, f.store.Build(t.Context(), mixed, false))
			}
			params, want := url.Values{"count": {"true"}}, slices.Clone(all)
			keep := func(test func(record) bool) {
				want = slices.DeleteFunc(want, func(row record) bool { return !test(row) })
			}
			for range r.IntN(3) {
				keep(randomFilter(r, all, params))
			}
			switch r.IntN(8) {
			case 0:
				params.Set("finalized", "true")
				keep(func(row record) bool { return row["block_number"].(float64) <= final[row["chain_id"]] })
			case 1:
				params.Set("chain", pick(r, []string{"1", "mainnet"}))
				keep(func(row record) bool { return row["chain_id"] == 1.0 })
			}
			order, direction := pick(r, []table.Column{mixed.Columns[1], mixed.Columns[6], pick(r, mixed.Columns), pick(r, mixed.Columns)}), -1
			if r.IntN(2) == 0 {
				params.Set("order", order.Name)
				direction = 1
			} else if order.Name != "block_number" {
				params.Set("order", "-"+order.Name)
			}
			sortRecords(want, order, direction)
			walk(f, r, params, want, direction > 0)
		}
	}
}

func walk(f *fixture, r *rand.Rand, params url.Values, want []record, ascending bool) {
	for rest, more := want, true; more; {
		limit := 1 + r.IntN(20)
		params.Set("limit", fmt.Sprint(limit))
		target := "/things/all?" + params.Encode()
		got, n := get[page](f, target), min(limit, len(rest))
		same(f, target, got.Data, rest[:n])
		rest, more = rest[n:], n < len(rest)
		same(f, "count, has_more and a cursor of "+target, []any{got.Count, got.HasMore, got.Cursor != ""}, []any{len(want), more, more || ascending})
		params.Set("cursor", got.Cursor)
	}
}

var pings = event("pings", table.Column{Name: "n", Type: table.Integer})

func ping(chainID, block, n int) record { return at(chainID, block, 0, record{"n": float64(n)}) }

func TestAPollerLosesNothingOfALaggingChain(t *testing.T) {
	f, cursor := serving(t, pings, 1, 10), ""
	for _, arrived := range [][]record{{}, {ping(1, 5, 0), ping(1, 9, 0)}, {}, {ping(10, 2, 0), ping(1, 10, 0), ping(10, 11, 0)}, {}} {
		f.insert(pings, arrived...)
		got := get[page](f, "/v1/tables/pings?order=block_number&cursor="+cursor)
		same(t, "new rows", got.Data, arrived)
		cursor = got.Cursor
	}
}

func TestAPollerWaitsAtAGap(t *testing.T) {
	const poll = "/v1/tables/pings?order=block_number&cursor="
	f := serving(t, pings, 1)
	setGaps := func(gaps ...store.Gap) {
		f.amend(1, func(s *store.State) store.Writes {
			s.Cursor("pings").Gaps = gaps
			return store.Writes{}
		})
	}
	f.insert(pings, ping(1, 1, 0), ping(1, 9, 0))
	setGaps(store.Gap{First: 2, Last: 8})
	got := get[page](f, poll)
	f.insert(pings, ping(1, 5, 0))
	setGaps()
	same(t, "rows", append(got.Data, get[page](f, poll+got.Cursor).Data...), []record{ping(1, 1, 0), ping(1, 5, 0), ping(1, 9, 0)})
}

func TestAClockThatStepsBackLosesNoRow(t *testing.T) {
	f := serving(t, pings, 1, 10)
	rows := []record{ping(10, 1, 0), ping(1, 2, 0), at(1, 3, 0, record{"n": 0.0, "block_time": second(1)}), ping(10, 4, 0)}
	f.insert(pings, rows...)
	var got page
	for _, want := range rows {
		got = get[page](f, "/v1/tables/pings?order=block_number&limit=1&cursor="+got.Cursor)
		same(t, "page", got.Data, []record{want})
	}
}

func TestNewRowsStayOutOfANewestFirstWalk(t *testing.T) {
	f := serving(t, pings, 1, 10)
	f.insert(pings, ping(10, 1, 0), ping(1, 5, 0))
	first := get[page](f, "/v1/tables/pings?limit=1")
	f.insert(pings, ping(10, 6, 0), ping(1, 7, 0))
	same(t, "second page", get[page](f, "/v1/tables/pings?cursor="+first.Cursor).Data, []record{ping(10, 1, 0)})
}

func TestACursorThatAReorgHasPassedIsRefused(t *testing.T) {
	f := serving(t, pings, 1, 10)
	rows := []record{ping(1, 1, 2), ping(1, 2, 3), ping(1, 3, 4), ping(1, 4, 1), ping(1, 5, 5)}
	f.insert(pings, rows...)
	for _, tc := range []struct {
		order   string
		restsOn int64 // after two rows
	}{{"block_number", 2}, {"-block_number", 4}, {"n", 4}, {"-n", 5}} {
		target := "/v1/tables/pings?limit=2&order=" + tc.order
		target += "&cursor=" + get[page](f, target).Cursor
		f.reorg(pings, 10, 0)
		f.reorg(pings, 1, tc.restsOn+1)
		get[page](f, target)
		f.reorg(pings, 1, tc.restsOn)
		f.insert(pings, rows[tc.restsOn-1:]...)
		f.reorg(pings, 1, 6)
		f.refuses(request(target), http.StatusConflict, fmt.Sprintf("mainnet from block %d", tc.restsOn))
	}
}

func TestAnEmptyPageCarriesItsCursorOverAReorg(t *testing.T) {
	const poll = "/v1/tables/pings?order=block_number&cursor="
	f := serving(t, pings, 1)
	f.insert(pings, ping(1, 1, 0))
	got := get[page](f, poll)
	f.reorg(pings, 1, 2)
	got = get[page](f, poll+got.Cursor)
	f.insert(pings, ping(1, 2, 0))
	got = get[page](f, poll+got.Cursor)
	same(t, "the poll after that", get[page](f, poll+got.Cursor).Data, []record{})
}

func TestACursorIsBoundToItsWalk(t *testing.T) {
	f := serving(t, pings, 1)
	f.add(mixed, 1)
	cursor := "&cursor=" + get[page](f, "/v1/tables/pings?order=block_number").Cursor
	f.refuses(request("/v1/tables/pings?order=-block_number"+cursor), http.StatusBadRequest, "pings by block_number")
	f.refuses(request("/v1/tables/mixed?order=block_number"+cursor), http.StatusBadRequest, "pings by block_number")
	serving(t, pings, 1).refuses(request("/v1/tables/pings?order=block_number"+cursor), http.StatusConflict, "another database")
	f.sql("update sluice._meta set secret = 'another'")
	f.refuses(request("/v1/tables/pings?order=block_number"+cursor), http.StatusBadRequest, "not one that was given out")
}

func TestAPageOfHugeRowsEndsEarly(t *testing.T) {
	blobs := event("blobs", table.Column{Name: "memo", Type: table.Text})
	f, huge := serving(t, blobs, 1), record{"memo": strings.Repeat("x", maxPageBytes/2)}
	f.insert(blobs, at(1, 1, 0, huge), at(1, 2, 0, huge), at(1, 3, 0, huge))
	first := get[page](f, "/v1/tables/blobs")
	last := get[page](f, "/v1/tables/blobs?cursor="+first.Cursor)
	same(t, "rows and has_more", []any{len(first.Data), first.HasMore, len(last.Data), last.HasMore}, []any{2, true, 1, false})
}
