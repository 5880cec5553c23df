package config

import (
	"encoding/json"
	"reflect"
	"slices"

	"sluice/internal/extension"
)

// Schema returns the JSON Schema of this program's config. It knows the keys and
// the shapes of their values; what depends on another key or on an ABI, only Load knows.
func (p Program) Schema() []byte {
	properties := []property{
		{"database", textForm, "A PostgreSQL URL. By default $DATABASE_URL, or else a private PostgreSQL in .sluice/ beside this file."},
		{"schema", textForm, "The schema that holds every table; sluice by default."},
		{"listen", textForm, "The API's host and port; 127.0.0.1:8080 by default."},
		{"chains!", mapOf(chainForm()), "The chains to read, by name."},
		{"contracts", mapOf(contractForm()), "The contracts whose events are stored, by name."},
		{"blocks", blocksForm(), "Whole blocks, with their transactions and logs."},
		{"calls", mapOf(callsForm()), "Tables of what contracts' functions answer, by name."},
		{"rollups", mapOf(rollupForm()), "Tables of state that is kept up from events, by name."},
		{"views", mapOf(viewForm()), "Queries that are served like tables, by name."},
		{"feeds", mapOf(feedForm()), "Where rows are sent as they are stored, by name."},
		{"relations", mapOf(mapOf(relationForm())), "For each table, the GraphQL fields that lead to other tables."},
		{"api", apiForm(), "Who may ask, and how much."},
	}
	for _, e := range p.Extensions {
		var settings form
		// Only the type of the settings is wanted, so it does not matter that empty ones may be refused.
		_, _ = extension.SetUp(e, "", []extension.Chain{{Name: "mainnet", ID: 1}}, func(into any) {
			settings, _ = formOf(reflect.TypeOf(into), map[reflect.Type]bool{})
		})
		properties = append(properties, property{e.Name(), settings, "Turns " + e.Name() + " on, with these settings."})
	}
	root := withKeys(properties...)
	root.Dialect, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", "sluice.yaml", definitions
	root.Patterns = map[string]form{"^x-": {Description: "Ignored; a place for anchors."}}
	text, _ := json.MarshalIndent(root, "", "  ") // A form has nothing that JSON lacks.
	return append(text, '\n')
}

func chainForm() form {
	url := either(matching(`^([hH][tT][tT][pP]|[wW][sS])[sS]?://`), variableForm)
	endpoint := withKeys(
		property{"url!", url, "The URL of a node."},
		property{"rate", rateForm, "The most calls a second."},
		property{"headers", mapOf(textForm), "HTTP headers to send."},
	)
	return withKeys(
		property{"id!", integerForm, "The chain's id, such as 1 for Ethereum."},
		property{"rpc!", oneOrMore(either(url, endpoint)), "The http(s) or ws(s) URL of a node, or a list of them."},
		property{"follow", words("latest", "safe", "finalized"), "The block to keep up with; latest by default."},
		property{"confirmations", integerForm, "How many blocks to stay behind follow."},
		property{"finality", either(words("finalized", "safe"), integerForm), "Which blocks can no longer change: a tag, or a depth."},
		property{"verify", words("auto", "full", "basic"), "How much of the node's word is checked; auto by default."},
		property{"max_proof_calls_per_day", integerForm, "The most RPC calls that the background proof of history makes in a UTC day; 2000 by default."},
	)
}

// placed is an entry that covers blocks of one chain or several, each of which may have its own perChain.
func placed(perChain property, others ...property) form {
	own := []property{
		perChain,
		{"start", either(words("latest"), integerForm), "The first block, or latest for the head at the first run."},
		{"end", integerForm, "The last block. Without it, the head is followed."},
		{"keep", integerForm, "Keep only this many of the newest blocks."},
	}
	return withKeys(slices.Concat(own, others, []property{
		{"chain", textForm, "The name of its chain, if there are several."},
		{"chains", either(oneOrMore(textForm), mapOf(withKeys(own...))), "The names of its chains, or its settings on each."},
	})...)
}

func contractForm() form {
	factory := withKeys(
		property{"contract!", textForm, "The name of the factory's entry."},
		property{"event!", textForm, "The event that announces a child."},
		property{"field!", textForm, "The parameter that holds the child's address, such as pair or pool.token."},
	)
	event := withKeys(
		property{"event!", textForm, "A signature, or a name in the ABI."},
		property{"table", textForm, "The table's name; <contract>_<event> by default."},
		routeKey,
		property{"where", oneOrMore(mapOf(oneOrMore(textForm))), "Which logs to store: values by parameter, or a list of such maps for any of them."},
		property{"with", oneOrMore(words(columnNames(optionalColumns)...)), "Columns to add, from the block, the transaction and the receipt."},
		indexKey,
	)
	return placed(
		property{"address", either(words("any"), oneOrMore(addressForm)), "One address, a list, or any."},
		property{"factory", oneOrMore(factory), "The event that announces each address, in place of address."},
		property{"abi", oneOrMore(textForm), "An ABI file or an artifact, or a list of them, relative to this file."},
		property{"events", oneOrMore(either(textForm, event)), "Signatures, or names in the ABI. By default, every event in abi."},
	)
}

func blocksForm() form {
	parts := oneOrMore(words("transactions", "logs", "receipts", "traces"))
	return placed(property{"include", parts, "What to store beside headers; transactions and logs by default."})
}

var (
	selectKey = property{"select!", textForm, "An SQL query."}
	routeKey  = property{"route", either(matching(`^/`), variableForm), "A path of its own for the table's API, such as /loans."}
	indexKey  = property{"index", oneOrMore(oneOrMore(textForm)), "The table's indexes: [amount, [borrower, due]] is two."}
)

func callsForm() form {
	return withKeys(selectKey, routeKey, indexKey,
		property{"functions!", oneOrMore(textForm), "The functions to read for each address, such as symbol() returns (string)."})
}

func rollupForm() form {
	return withKeys(selectKey, routeKey, indexKey,
		property{"key!", oneOrMore(textForm), "The columns to group by, beside chain_id."},
		property{"merge", mapOf(words("sum", "min", "max", "first", "last")), "How each column's values come to one."})
}

func viewForm() form {
	return withKeys(selectKey, routeKey, property{"key!", oneOrMore(textForm), "Columns that together are unique, for pages to follow."})
}

func feedForm() form {
	return withKeys(
		property{"table!", textForm, "The table or view to send."},
		property{"url!", textForm, "Where to send it: http(s)://, kafka(s):// or amqp(s)://."},
		property{"secret", textForm, "What signs a webhook's requests: whsec_ and at least 24 random bytes in base64."},
		property{"finalized", boolForm, "Whether to send only final rows, rather than rows at once and an unwind after a reorg."},
		property{"batch", integerForm, "The most messages that are sent as one; 1,000 by default."},
	)
}

func relationForm() form {
	return withKeys(
		property{"table!", textForm, "The table that the field leads to."},
		property{"columns!", mapOf(textForm), "Each column of this table with the one that it equals, such as {token0: address}."},
		property{"reverse", textForm, "The field of the other table that lists the rows of this one."},
		property{"chain", words("same", "any"), "Whether both rows must be of one chain; same by default."},
	)
}

func apiForm() form {
	rate := property{"rate", rateForm, "Requests a second, for each key, or for each client that has none."}
	burst := property{"burst", integerForm, "How many requests may come at once; by default, rate."}
	key := withKeys(property{"key!", textForm, "The secret that a client sends."}, rate, burst)
	return withKeys(rate, burst,
		property{"keys", oneOrMore(either(textForm, key)), "Secrets, of which a request needs one."},
		property{"origins", oneOrMore(textForm), "Origins whose pages may read the API."},
		property{"hosts", oneOrMore(textForm), "Public names that a server without keys answers to."},
		property{"proxies", oneOrMore(textForm), "Addresses and ranges whose X-Forwarded-For is believed."},
		property{"queries", integerForm, "The most queries under way at once."},
		property{"exports", integerForm, "The most exports under way at once."},
		property{"streams", integerForm, "The most streams open at once."},
	)
}
