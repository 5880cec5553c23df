package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sluice/internal/anviltest"
	"sluice/internal/config"
	"sluice/internal/graphql"
	"sluice/internal/layout"
	"sluice/internal/localpg/pgtest"
)

const relatedConfig = `
chains:
  mainnet: {id: 1, rpc: "http://127.0.0.1:1"}
  optimism: {id: 10, rpc: "http://127.0.0.1:1"}
blocks: {chain: mainnet, start: 1}
contracts:
  factory:
    chains: [mainnet, optimism]
    address: 0x5C69bEe701ef814a2B6a3EDD4B1652CB9cc5aA6f
    start: 1
    events: ["PairCreated(address indexed token0, address indexed token1, address pair, (address inner) info)"]
  pair:
    factory: {contract: factory, event: PairCreated, field: pair}
    events: ["Swap(address indexed sender, uint256 amount0In, address indexed to)"]
  hidden:
    factory: {contract: factory, event: PairCreated, field: info.inner}
    events: ["Sync(uint112 reserve)"]
  token:
    chain: mainnet
    address: any
    start: 1
    events: ["Transfer(address indexed from, address indexed to, uint256 value)"]
calls:
  tokens: {select: "select chain_id, block_number, token0 as address from factory_pair_created", functions: ["symbol() returns (string)"]}
views:
  tiers: {select: "select 'tier ' || n as name, n as amount from generate_series(1, 3) n union all select 'none', null", key: [name]}
  # Names that collide, or that GraphQL cannot have.
  tier: {select: "select 1 as id", key: [id]}
  query: {select: "select 1 as id", key: [id]}
  subscriptions: {select: "select 1 as id", key: [id]}
  tier_page: {select: "select 1 as id", key: [id]}
  inch:
    select: |
      select 1 as a_b, 2 as "aB", 3 as "a b", 4 as "__typename", 5 as "AND", 6 as "名前", 7 as "?", 8 as "9", 9 as a, 10 as a_in,
        11 as items, 12 as "%s"" $1"
    key: [a]
relations:
  factory_pair_created:
    base: {table: tokens, columns: {token0: address}, reverse: pairs}
    anyBase: {table: tokens, columns: {token0: address}, chain: any}
    missing: {table: token, columns: {token0: address}}
    misspelt: {table: tokens, columns: {token_0: address}}
    mistyped: {table: tokens, columns: {token0: symbol}}
    pair: {table: tokens, columns: {token1: address}}
  pair_swap:
    tier: {table: tiers, columns: {amount0_in: amount}, reverse: swaps}
`

// related serves relatedConfig, and returns the log. Pairs 1 and 2 have the same addresses on both chains.
func related(t *testing.T) (*fixture, *bytes.Buffer) {
	f, log := open(t, pgtest.URL(t)), &bytes.Buffer{}
	f.configure(relatedConfig)
	cfg, err := config.Parse([]byte(relatedConfig), filepath.Join(t.TempDir(), "sluice.yaml"))
	must(t, err)
	f.handler = New(Options{Store: f.store, Relations: cfg.Relations, Log: slog.New(slog.NewTextHandler(log, nil))})
	f.sql(`set search_path = sluice;
		create function pg_temp.a(n bigint) returns bytea return unhex(lpad(to_hex(n), 40, '0'));
		insert into factory_pair_created (chain_id, block_number, log_index, block_time, tx_hash, address, token0, token1, pair, info)
		select c, n, 0, to_timestamp(n), '', '', pg_temp.a(100 + n), '', pg_temp.a(n), '{}' from (values (1, 1), (1, 2), (1, 3), (10, 1), (10, 2)) p (c, n);
		insert into pair_swap (chain_id, block_number, log_index, block_time, tx_hash, address, sender, amount0_in, "to")
		select c, 4 + n, n, to_timestamp(n), '', pg_temp.a(p), '', n, '' from (values (1, 1, 1), (1, 2, 2), (1, 1, 3), (1, 1, 4), (10, 1, 5)) s (c, p, n);
		insert into tokens (chain_id, block_number, address, symbol) values (1, 1, pg_temp.a(101), 'A'), (10, 2, pg_temp.a(102), 'B');
		insert into blocks (chain_id, number, hash, parent_hash, block_time, tx_count, extra_data)
		select 1, n, '', '', to_timestamp(n), 0, '' from generate_series(1, 2) n;
		insert into transactions (chain_id, block_number, tx_index, block_time, hash, type, "from", value, gas, input)
		select 1, 1, n, to_timestamp(1), '', 0, '', 0, 0, '\xabcd' from generate_series(0, 1) n;
		insert into logs (chain_id, block_number, log_index, tx_index, block_time, tx_hash, address, data)
		values (1, 1, 0, 1, to_timestamp(1), '', '', ''), (1, 1, 1, 1, to_timestamp(1), '', '', ''), (1, 2, 0, null, to_timestamp(2), '', '', '')`)
	return f, log
}

func (f *fixture) buildIndexes() {
	unbuilt, err := f.store.Unbuilt(f.Context())
	must(f, err)
	for _, t := range unbuilt {
		must(f, f.store.Build(f.Context(), t.Table, false))
	}
}

func TestGraphQLFollowsRelations(t *testing.T) {
	f, log := related(t)
	for _, prepare := range []func(){func() {}, f.buildIndexes} {
		prepare()
		f.graphGives(`{ blocks { items { number transactions { totalCount items { input logs { items { logIndex } } } } } } }`, nil, `{"blocks": {"items": [
			{"number": 1, "transactions": {"totalCount": 2, "items": [
				{"input": "0xabcd", "logs": {"items": []}}, {"input": "0xabcd", "logs": {"items": [{"logIndex": 0}, {"logIndex": 1}]}}]}},
			{"number": 2, "transactions": {"totalCount": 0, "items": []}}]}}`)
		f.graphGives(`{ logs { items { block { number } transaction { txIndex } } } }`, nil, `{"logs": {"items": [
			{"block": {"number": 1}, "transaction": {"txIndex": 1}}, {"block": {"number": 1}, "transaction": {"txIndex": 1}},
			{"block": {"number": 2}, "transaction": null}]}}`)
		f.graphGives(`{ factoryPairCreateds(orderBy: chainId) { items {
			s: pairSwaps(where: {amount0In_not: 3}, orderBy: amount0In, orderDirection: desc, limit: 1) {
				n: totalCount items { in: amount0In } pageInfo { more: hasNextPage } } } } }`, nil, `{"factoryPairCreateds": {"items": [
			{"s": {"n": 2, "items": [{"in": "4"}], "pageInfo": {"more": true}}},
			{"s": {"n": 1, "items": [{"in": "2"}], "pageInfo": {"more": false}}},
			{"s": {"n": 0, "items": [], "pageInfo": {"more": false}}},
			{"s": {"n": 1, "items": [{"in": "5"}], "pageInfo": {"more": false}}},
			{"s": {"n": 0, "items": [], "pageInfo": {"more": false}}}]}}`)
		f.graphGives(`{ pairSwaps(offset: 1) { items { tier { name } p: factoryPairCreated { base { symbol } anyBase { symbol } } } } }`, nil, `{"pairSwaps": {"items": [
			{"tier": {"name": "tier 2"}, "p": {"base": null, "anyBase": {"symbol": "B"}}},
			{"tier": {"name": "tier 3"}, "p": {"base": {"symbol": "A"}, "anyBase": {"symbol": "A"}}},
			{"tier": null, "p": {"base": {"symbol": "A"}, "anyBase": {"symbol": "A"}}},
			{"tier": null, "p": {"base": null, "anyBase": {"symbol": "A"}}}]}}`)
		f.graphGives(`{ tiers(limit: 2) { items { name swaps { totalCount } } }
			token(address: "`+address(101)+`") { pairs { totalCount } factoryPairCreatedsByAnyBase { totalCount } }
			pairSwaps(where: {chainId: 5}) { items { tier { swaps { totalCount } } } } }`, nil, `{
			"tiers": {"items": [{"name": "none", "swaps": {"totalCount": 0}}, {"name": "tier 1", "swaps": {"totalCount": 1}}]},
			"token": {"pairs": {"totalCount": 1}, "factoryPairCreatedsByAnyBase": {"totalCount": 2}}, "pairSwaps": {"items": []}}`)

		const nested = `query ($after: String) { pair: factoryPairCreated(chainId: 1, blockNumber: 1, logIndex: 0) {
			swaps: pairSwaps(limit: 2, after: $after) { items { id: logIndex } pageInfo { endCursor } } } }`
		type answer struct{ Pair struct{ Swaps graphPage } }
		first := graph[answer](f, nested, nil).Pair.Swaps
		second := graph[answer](f, nested, record{"after": first.PageInfo.EndCursor}).Pair.Swaps
		same(t, "a nested list's pages", [][]int{first.ids(), second.ids()}, [][]int{{1, 3}, {4}})
	}
	f.graphRefuses(`{ factoryPairCreateds { items { mistyped { symbol } } } }`, nil, "GRAPHQL_VALIDATION_FAILED", "cannot equal tokens.symbol")
	for _, words := range []string{`no table \"token\"; did you mean \"tokens\"?`, `did you mean \"token0\"?`, "cannot equal tokens.symbol", `already has a field \"pair\"`} {
		same(t, "warnings with "+words, strings.Count(log.String(), words), 1)
	}
}

func TestRelationsAreCheckedAgainstAPlanOfEveryKindOfTable(t *testing.T) {
	cfg, err := config.Parse([]byte(relatedConfig), filepath.Join(t.TempDir(), "sluice.yaml"))
	must(t, err)
	plan, err := open(t, pgtest.URL(t)).store.Plan(t.Context(), layout.Of(cfg))
	must(t, err)
	same(t, "misfits", regexp.MustCompile(`\w+:`).FindAllString(fmt.Sprint(graphql.CheckRelations(plan.Tables, cfg.Relations)), -1),
		[]string{"missing:", "misspelt:", "mistyped:", "pair:"})
}

func TestGraphQLReadsARelationOnceForAllRows(t *testing.T) {
	f := open(t, pgtest.URL(t))
	f.configure(`{chains: {mainnet: {id: 1, rpc: "http://127.0.0.1:1"}, optimism: {id: 10, rpc: "http://127.0.0.1:1"}},
		contracts: {c: {chains: [mainnet, optimism], address: any, start: 1, events: ["E(uint8 n)"]}},
		views: {stamps: {select: "select n, statement_timestamp() as at from generate_series(1, 20) n", key: [n]}}}`)
	f.handler = New(Options{Store: f.store, Relations: []config.Relation{
		{Table: "stamps", Name: "self", Reverse: "selves", Target: "stamps", Columns: []string{"n"}, TargetColumns: []string{"n"}}}})
	body := string(graph[json.RawMessage](f, `{ stamps { items { at self { at selves { items { at } } } } } }`, nil))
	statements := map[string]int{}
	for _, at := range regexp.MustCompile(`"at":"[^"]+"`).FindAllString(body, -1) {
		statements[at]++
	}
	same(t, "statements", len(statements), 3)
	for _, rows := range statements {
		same(t, "rows of a statement", rows, 20)
	}
}

func TestGraphQLNamesEveryTableAndColumn(t *testing.T) {
	f, _ := related(t)
	f.graphGives(`{ inch(a: 9) { aB_2 aB aB_3 typename and unnamed unnamed_2 _9 a aIn items s1 __typename }
		inches(where: {a_in: [9], aIn: 10, and: 5, aB_2_lt: 2}, orderBy: s1) { totalCount } }`, nil, `{
		"inch": {"aB_2": 1, "aB": 2, "aB_3": 3, "typename": 4, "and": 5, "unnamed": 6, "unnamed_2": 7, "_9": 8, "a": 9, "aIn": 10,
			"items": 11, "s1": 12, "__typename": "Inch"}, "inches": {"totalCount": 1}}`)
	for field, typeName := range map[string]string{
		"tier(id: 1)": "Tier", "tiers_2": "TierPage_2", `tier_2(name: "none")`: "Tier_2", "tiers": "Tier_2Page",
		"tierPage(id: 1)": "TierPage", "query(id: 1)": "Query_2", "subscription(id: 1)": "Subscription_2",
	} {
		f.graphGives("{ it: "+field+" { __typename } }", nil, fmt.Sprintf(`{"it": {"__typename": %q}}`, typeName))
	}
}

// The script prints the introspection query. Given its answer, it checks the schema and prints each document's errors.
const checkWithGraphQLJS = `
const g = require("graphql");
const input = JSON.parse(require("fs").readFileSync(0, "utf8"));
if (!input) {
  const all = { specifiedByUrl: true, directiveIsRepeatable: true, schemaDescription: true, inputValueDeprecation: true, oneOf: true };
  console.log(JSON.stringify([g.getIntrospectionQuery(all)]));
} else {
  const schema = g.buildClientSchema(input.introspection);
  g.assertValidSchema(schema);
  g.assertValidSchema(g.buildSchema(g.printSchema(schema)));
  console.log(JSON.stringify(input.documents.map((text) => g.validate(schema, g.parse(text)).join("\n"))));
}`

func TestGraphQLJSAcceptsTheSchemaAndTheManualsQueries(t *testing.T) {
	dir := anviltest.Workspace(t, "graphql@16.11.0")
	run := func(input record) (lines []string) {
		encoded, _ := json.Marshal(input)
		node := exec.CommandContext(t.Context(), "node", "-e", checkWithGraphQLJS)
		node.Dir, node.Stdin = dir, bytes.NewReader(encoded)
		if output, err := node.CombinedOutput(); err != nil || json.Unmarshal(output, &lines) != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return lines
	}
	manual, err := os.ReadFile("../../docs/graphql.md")
	must(t, err)
	var documents []string
	for _, example := range regexp.MustCompile("(?s)```graphql\n(.*?)```").FindAllSubmatch(manual, -1) {
		documents = append(documents, string(example[1]))
	}
	if len(documents) == 0 {
		t.Fatal("the manual has no examples")
	}
	f, _ := related(t)
	for _, document := range documents {
		graph[any](f, document, record{"holder": address(1)})
	}
	faults := run(record{"introspection": graph[json.RawMessage](f, run(nil)[0], nil), "documents": append(documents, "{ blocks { items { nonsense } } }")})
	same(t, "faults in the manual", faults[:len(documents)], make([]string, len(documents)))
	if last := faults[len(documents)]; !strings.Contains(last, `Cannot query field "nonsense" on type "Block"`) {
		t.Errorf("a wrong document got %q", last)
	}
	f.graphGives(`{ a: __type(name: "Nothing") { name } b: __type(name: "BlockPage") { kind fields { name type { kind ofType { kind name } } } } }`, nil, `{
		"a": null, "b": {"kind": "OBJECT", "fields": [{"name": "items", "type": {"kind": "NON_NULL", "ofType": {"kind": "LIST", "name": null}}},
			{"name": "pageInfo", "type": {"kind": "NON_NULL", "ofType": {"kind": "OBJECT", "name": "PageInfo"}}},
			{"name": "totalCount", "type": {"kind": "NON_NULL", "ofType": {"kind": "SCALAR", "name": "Int"}}}]}}`)
}

func TestGraphQLRefusesAnAnswerThatIsTooLarge(t *testing.T) {
	f, _ := related(t)
	f.sql(`update sluice.transactions set input = repeat('a', 17 << 20)::bytea`)
	f.graphGives(`{ transactions { items { txIndex } } }`, nil, `{"transactions": {"items": [{"txIndex": 0}, {"txIndex": 1}]}}`)
	f.graphRefuses(`{ transactions { items { input } } }`, nil, "LIMIT_EXCEEDED", "32 MiB")           // as it is read
	f.graphRefuses(`{ transactions(limit: 1) { items { input } } }`, nil, "LIMIT_EXCEEDED", "32 MiB") // as hex
}
