package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sluice/internal/localpg/pgtest"
)

const columnTypesConfig = `
chains: {mainnet: {id: 1, rpc: "http://127.0.0.1:1"}, optimism: {id: 10, rpc: "http://127.0.0.1:1"}}
contracts:
  pool: {chain: mainnet, address: any, start: 1, events: ["Loan(address indexed borrower, address lender, uint256 amount, bytes memo, address[] signers)"]}
rollups:
  debts:
    select: select chain_id, block_number, log_index, borrower, amount, amount / 3 as third from pool_loan
    key: [borrower]
    merge: {amount: sum, third: sum}
views:
  base: {select: "select *, amount / 1e18 as ether from pool_loan", key: [log_index]}
`

// serveSelects serves view v<i> for each select, whose only output column is x.
func serveSelects(t *testing.T, selects []string) *fixture {
	f := open(t, pgtest.URL(t))
	f.sql("create table prices (whole numeric(78, 0), cents numeric(10, 2), unconstrained numeric, raw bytea)")
	source := columnTypesConfig
	for i, query := range selects {
		source += fmt.Sprintf("  v%d: {select: %q, key: [id]}\n", i, "select 1 as id, x from ("+query+") q (x)")
	}
	f.configure(source)
	return f
}

func TestDerivedBytesColumnsRefuseAFilterOfTheWrongLength(t *testing.T) {
	const variable = 0
	cases := []struct {
		query        string
		expectedSize int
	}{
		{"select borrower from pool_loan", 20},
		{"select tx_hash from pool_loan", 32},
		{"select borrower from base", 20},
		{"select borrower from debts", 20},
		{"select borrower from pool_loan group by borrower", 20},
		{"select borrower from pool_loan union select lender from pool_loan union all select null", 20},
		{"select borrower from pool_loan a full join base b using (borrower)", 20},
		{"with t as (select lender from pool_loan) table t", 20},
		{"select coalesce(nullif(borrower, lender), unhex('" + address(1) + "')) from pool_loan", 20},
		{`select case when memo = '' then borrower else '\x` + address(1)[2:] + "' end from pool_loan", 20},
		{"select (select lender from pool_loan b where b.log_index = a.log_index) from pool_loan a", 20},
		{"select lag(borrower) over (order by log_index) from pool_loan", 20},
		{"select signers from pool_loan", 20},
		{"select signers[1] from pool_loan", 20},
		{"select s from pool_loan, unnest(signers) s", 20},
		{"select s from pool_loan, lateral (values (borrower), (lender)) v (s)", 20},
		{"select array_agg(borrower order by amount) from pool_loan", 20},
		{"select sha256(memo) from pool_loan", 32},
		{"select memo from pool_loan", variable},
		{"select raw from public.prices", variable},
		{"select borrower from pool_loan union all select tx_hash from pool_loan", variable},
		{"select coalesce(borrower, memo) from pool_loan", variable},
		{"select borrower || lender from pool_loan", variable},
		{"select substr(borrower, 1, 1) from pool_loan", variable},
		{"select lag(borrower, 1, memo) over (order by log_index) from pool_loan", variable},
		{"with recursive r (b) as (select borrower from pool_loan union select substr(b, 2) from r) table r", variable},
	}
	var selects []string
	for _, tc := range cases {
		selects = append(selects, tc.query)
	}
	f := serveSelects(t, selects)
	for i, tc := range cases {
		target := fmt.Sprintf("/v1/tables/v%d?x=0x", i)
		if response := f.do(request(target + "12")); tc.expectedSize == variable && response.Code != http.StatusOK ||
			tc.expectedSize != variable && !strings.Contains(response.Body.String(), fmt.Sprintf("0x and %d hex digits", 2*tc.expectedSize)) {
			t.Errorf("%s: status %d, %s; expected size %d", tc.query, response.Code, response.Body, tc.expectedSize)
		}
		get[page](f, target+strings.Repeat("ab", tc.expectedSize))
	}
	f.refuses(request("/v1/tables/debts?borrower=0x12"), http.StatusBadRequest, "0x and 40 hex digits")
	f.graphRefuses(`{ bases(where: {borrower: "0x12"}) { totalCount } }`, nil, "BAD_USER_INPUT", "0x and 40 hex digits")
	get[page](f, "/v1/tables/base?borrower,memo="+address(1))
}

func TestNumericColumnsThatCanHaveAFractionAreBigDecimal(t *testing.T) {
	cases := []struct{ query, expectedType string }{
		{"select amount from pool_loan", "BigInt"},
		{"select -amount * 2 + log_index - amount % 10 from pool_loan", "BigInt"},
		{"select coalesce(sum(amount), 0) from pool_loan", "BigInt"},
		{"select sum(log_index) from pool_loan", "BigInt"},
		{"select max(abs(amount)) over () from pool_loan", "BigInt"},
		{"select floor(ether) from base", "BigInt"},
		{"select round(ether) + div(amount, 3) from base", "BigInt"},
		{"select ether::numeric(78, 0) from base", "BigInt"},
		{"select amount from debts union all select 5::numeric", "BigInt"},
		{"select amount * 100000000000000000000 from pool_loan", "BigInt"},
		{"select whole from public.prices", "BigInt"},
		{"select amount / 3 from pool_loan", "BigDecimal"},
		{"select amount * 0.5 from pool_loan", "BigDecimal"},
		{"select avg(amount) from pool_loan", "BigDecimal"},
		{"select sum(ether) from base", "BigDecimal"},
		{"select round(ether, 2) from base", "BigDecimal"},
		{"select third from debts", "BigDecimal"},
		{"select amount from debts union all select 1.0", "BigDecimal"},
		{"select case when amount > 0 then amount else ether end from base", "BigDecimal"},
		{"select log_index::float8 / 2 from base", "BigDecimal"},
		{"select encode(memo, 'escape')::numeric from base", "BigDecimal"},
		{"select 'NaN'::numeric", "BigDecimal"},
		{"select cents from public.prices", "BigDecimal"},
		{"select unconstrained from public.prices", "BigDecimal"},
		{"select array[amount, ether] from base", "BigDecimal"},
	}
	var selects []string
	for _, tc := range cases {
		selects = append(selects, tc.query)
	}
	f := serveSelects(t, selects)
	type typeReference struct {
		Name   string
		OfType struct{ Name string }
	}
	for i, tc := range cases {
		response := graph[struct {
			Object struct {
				Fields []struct{ Type typeReference }
			}
		}](f, fmt.Sprintf(`{ object: __type(name: "V%d") { fields { type { name ofType { name } } } } }`, i), nil)
		if actual := response.Object.Fields[1].Type; actual.Name+actual.OfType.Name != tc.expectedType {
			t.Errorf("%s has type %v, expected %s", tc.query, actual, tc.expectedType)
		}
	}
	f.sql(`insert into sluice.pool_loan values (1, 1, 0, now(), '', '', '', '', 1500000000000000000, '', '{}')`)
	f.graphGives(`query ($least: BigDecimal) { bases(where: {ether_gt: $least, ether_in: [1.5]}) { items { ether } } }`, record{"least": "1.25"},
		`{"bases": {"items": [{"ether": "1.5000000000000000"}]}}`)
}

func TestRefinedColumnDescriptionsDoNotRecreateDerivedTables(t *testing.T) {
	f := serveSelects(t, nil)
	f.sql(`create view public.dependent as select * from sluice.base join sluice.debts using (borrower, amount, chain_id, block_number, log_index);
		update sluice._tables set description = jsonb_set(description, '{columns}',
			(select jsonb_agg(c - 'size' - 'fractional') from jsonb_array_elements(description -> 'columns') c)) where name in ('base', 'debts')`)
	f.configure(columnTypesConfig) // The dependent view would block a drop of either.
	f.refuses(request("/v1/tables/base?borrower=0x12"), http.StatusBadRequest, "0x and 40 hex digits")
	f.refuses(request("/v1/tables/debts?borrower=0x12"), http.StatusBadRequest, "0x and 40 hex digits")
}
