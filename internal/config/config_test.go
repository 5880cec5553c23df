package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"sluice/internal/abi"
	"sluice/internal/chain"
	"sluice/internal/sink"
)

const small = `chains:
  main:
    id: 1
    rpc: https://node.invalid
contracts:
  token:
    address: 0x000000000000000000000000000000000000000a
    start: 1_000
    events:
      - event: Sent(address indexed to, uint256 bigAmount, string memo)
`

const large = `database: ${DB}
schema: ${SCHEMA:-indexer}
listen: :9000
x-window: &window {keep: 50}
chains:
  one: &one
    id: 1
    rpc: [${URL}, {url: "wss://b.invalid/$${x}", rate: 2.5, headers: {X-Key: ${KEY}}}]
    follow: safe
    confirmations: 010
    finality: 64
    verify: full
  two:
    <<: *one
    id: 0x2105
    rpc: http://c.invalid
    finality: safe
contracts:
  token:
    address: any
    chains:
      one: {start: 5, end: 6, address: [0x000000000000000000000000000000000000000B, "0x000000000000000000000000000000000000000a"]}
      two: *window
    abi: token.abi
    events:
      - event: Sent
        table: sent
        route: /sent
        where: {bigAmount: 115792089237316195423570985008687907853269984665640564039457584007913129639935}
        index: [[to, bigAmount]]
blocks:
  <<: *window
  chains: {one: {include: [traces]}, two: {}}
`

// write returns the path of sluice.yaml among the files, in an empty environment.
func write(t *testing.T, files map[string]string) string {
	for _, name := range []string{"DATABASE_URL", "DB", "SCHEMA", "URL", "KEY"} {
		t.Setenv(name, "")
	}
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "sluice.yaml")
}

func mustLoad(t *testing.T, load func(string) (*Config, error), path string) *Config {
	t.Helper()
	cfg, err := load(path)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func check[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestDefaults(t *testing.T) {
	path := write(t, map[string]string{"sluice.yaml": small})
	cfg := mustLoad(t, Program{}.Load, path)
	check(t, []string{filepath.Dir(path), "", "sluice", "127.0.0.1:8080", "token_sent"},
		[]string{cfg.Dir, cfg.Database, cfg.Schema, cfg.Listen, cfg.Contracts[0].Events[0].Table})
	check(t, []Chain{{"main", 1, []Endpoint{{URL: "https://node.invalid"}}, chain.Latest, 0, Finality{chain.Finalized, 256}, VerifyAuto, 2000}}, cfg.Chains)
	check(t, []Deployment{{1, []chain.Address{{19: 0xa}}, 1000, chain.Forever, 0}}, cfg.Contracts[0].Deployments)
}

func TestEveryKeyHoweverTheFilesWereSaved(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			return encoded
		}
	}
	for name, save := range map[string]func(string) string{
		"clean":            func(text string) string { return text },
		"BOM":              func(text string) string { return "\uFEFF" + text },
		"CRLF":             strings.NewReplacer("\n", "\r\n").Replace,
		"CR":               strings.NewReplacer("\n", "\r").Replace,
		"no final newline": strings.TrimSpace,
		"UTF-16 LE":        utf16(unicode.LittleEndian),
		"UTF-16 BE":        utf16(unicode.BigEndian),
	} {
		t.Run(name, func(t *testing.T) {
			cfg := mustLoad(t, Program{}.Load, write(t, map[string]string{
				"sluice.yaml": save(large),
				".env":        save("DB=postgres://u:pa$SW@db.invalid/x\nexport KEY='k, 1'\nHOST_NAME=a.invalid\nURL=https://${HOST_NAME}/v2 # ours\n"),
				"token.abi":   save("[\n\"event Sent(address indexed to, uint256 bigAmount)\"\n]\n"),
			}))
			check(t, []string{"postgres://u:pa$SW@db.invalid/x", "indexer", ":9000"}, []string{cfg.Database, cfg.Schema, cfg.Listen})
			check(t, []Chain{
				{"one", 1, []Endpoint{{URL: "https://a.invalid/v2"}, {"wss://b.invalid/${x}", 2.5, map[string]string{"X-Key": "k, 1"}}},
					chain.Safe, 10, Finality{Depth: 64}, VerifyFull, 2000},
				{"two", 8453, []Endpoint{{URL: "http://c.invalid"}}, chain.Safe, 10, Finality{chain.Safe, 256}, VerifyFull, 2000},
			}, cfg.Chains)
			check(t, []Deployment{{1, []chain.Address{{19: 0xa}, {19: 0xb}}, 5, 6, 0}, {8453, nil, sink.FromLatest, chain.Forever, 50}},
				cfg.Contracts[0].Deployments)
			e := cfg.Contracts[0].Events[0]
			check(t, "sent /sent [[to big_amount]] [[[] [0x"+strings.Repeat("f", 64)+"]]]", fmt.Sprintf("%s %s %v %v", e.Table, e.Route, e.Indexes, e.Where))
			check(t, []Blocks{
				{Entry: "blocks", ChainID: 1, Start: sink.FromLatest, End: chain.Forever, Keep: 50, Transactions: true, Traces: true},
				{Entry: "blocks", ChainID: 8453, Start: sink.FromLatest, End: chain.Forever, Keep: 50, Transactions: true, Logs: true},
			}, cfg.Blocks)
		})
	}
}

func TestServingNeedsNoEndpointOrABI(t *testing.T) {
	path := write(t, map[string]string{"sluice.yaml": strings.TrimPrefix(large, "database: ${DB}\n"), ".env": "DATABASE_URL=postgres://file.invalid/"})
	check(t, &Config{
		Dir: filepath.Dir(path), Database: "postgres://file.invalid/", Schema: "indexer", Listen: ":9000",
		API: API{Queries: 8, Exports: 2, Streams: 2000},
	}, mustLoad(t, Program{}.LoadServing, path))
	t.Setenv("DATABASE_URL", "postgres://environment.invalid/")
	check(t, "postgres://environment.invalid/", mustLoad(t, Program{}.LoadServing, path).Database)
}

func TestAnAtSignMayBeEncodedOrAmongParameters(t *testing.T) {
	for _, url := range []string{"postgres://u:a%40b@h/d%40e", "postgres://u@h/d?application_name=a@b", "host=h password=a@b@c"} {
		check(t, url, mustLoad(t, Program{}.LoadServing, write(t, map[string]string{"sluice.yaml": "database: " + url})).Database)
	}
}

func TestBooleansAreSpeltAsInYAML(t *testing.T) {
	for word, want := range map[string]bool{"true": true, "True": true, "TRUE": true, "false": false, "False": false} {
		source := small + "feeds: {f: {table: t, url: 'kafka://h/t', finalized: " + word + "}}"
		check(t, want, mustLoad(t, Program{}.Load, write(t, map[string]string{"sluice.yaml": source})).Feeds[0].Finalized)
	}
}

func TestABadBatchIsToldItsOwnLimit(t *testing.T) {
	path := write(t, map[string]string{"sluice.yaml": small + "feeds: {f: {table: t, batch: 0}}"})
	_, err := Program{}.Load(path)
	check(t, path+":11: batch must be a whole number from 1 to 10000", fmt.Sprint(err))
}

func edit(old, replacement string) string { return strings.Replace(small, old, replacement, 1) }

func option(line string) string { return small + "        " + line + "\n" }

func aliasBomb() string {
	text := "x-0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		text += fmt.Sprintf("x-%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	return text
}

const signature = "Sent(address indexed to, uint256 bigAmount, string memo)"

var refusals = []struct{ name, source, want string }{
	{"a misspelt key", "chians: {}", `:1: unknown key "chians"; did you mean "chains"`},
	{"a key like no other", option("colour: red"), `:11: unknown key "colour"; expected one of event, table`},
	{"a header beside its URL", edit("https://node.invalid", "{url: 'http://a', x-key: SECRET}"), `:4: unknown key "x-key"`},
	{"an empty file", "# nothing\n", ": the file is empty"},
	{"nothing to index", "chains: {a: {id: 1, rpc: 'http://a'}}", ": there is nothing to index"},
	{"a repeated key", small + "chains: {}", `:11: the key "chains" is already at line 1`},
	{"a second document", "---\n" + small + "---\nschema: a", ":13: a second YAML document"},
	{"a tab", edit("    id", "\tid"), ":3: this is not valid YAML: it has a tab; indent with spaces"},
	{"a tab in double quotes", edit("https://node.invalid", "\"https://a\tb\""), ":4: this value has a tab"},
	{"a no-break space", edit("id: 1", "id:\u00a01"), ":3: this line has a no-break space"},
	{"an ABI without events", small + "    abi: empty.abi", ":11: the ABI has no events"},
	{"too many values", "a: [" + strings.Repeat("1,", 200_001), ":1: the file may have at most 200000 values"},
	{"an open quote", edit("https://node.invalid", "'https://SECRET"), ":4: this is not valid YAML"},
	{"a URL as a key", edit("rpc: https://node.invalid", "https://SECRET: 1"), ":4: unknown key on this line"},
	{"a URL without a scheme", edit("https://node.invalid", "node.invalid/SECRET"), ":4: expected one URL"},
	{"two URLs in one", edit("https://node.invalid", "https://a/SECRET,https://b"), ":4: expected one URL"},
	{"a header of two lines", edit("https://node.invalid", `{url: 'http://a', headers: {K: "SECRET\nx"}}`), ":4: a header needs"},
	{"a rate of 0", edit("https://node.invalid", "{url: 'http://a', rate: 0}"), ":4: rate must be"},
	{"a bad database", "database: postgres://u:SECRET@h:port/\n" + small, ":1: database must be a URL"},
	{"an @ in a password", "database: postgres://u:a@SECRET@h/d\n" + small, ":1: database must be a URL"},
	{"a / in a password", "database: postgresql://u:12/SECRET@h/d\n" + small, ":1: database must be a URL"},
	{"a / in a broker's password", small + "feeds: {f: {table: t, url: 'amqp://u:12/SECRET@h'}}", ":11: a feed's url"},
	{"a variable as a function", small + "calls: {c: {select: s, functions: 'f(${KEY})'}}", ":11: the value from ${KEY} is not"},
	{"a port alone", "listen: 8080\n" + small, ":1: listen must be a host and a port"},
	{"an unset variable", edit("https://node.invalid", "${URL}"), ":4: the variable URL is not set"},
	{"a malformed variable", edit("https://node.invalid", "${URL-SECRET}"), ":4: write a variable as"},
	{"variables in a circle", edit("id: 1", "id: ${CIRCLE}"), ":3: the variables in .env refer to one another"},
	{"a variable as a choice", edit("id: 1", "id: 1\n    follow: ${KEY}"), ":4: unknown tag from ${KEY}"},
	{"a variable as a signature", edit(signature, "E(${KEY})"), ":10: the value from ${KEY} is not"},
	{"a variable as a file", small + "    abi: ${KEY}", ":11: cannot read the ABI file from ${KEY}"},
	{"one id twice", edit("contracts:", "  copy: {id: 1, rpc: 'http://a'}\ncontracts:"), ":5: copy has the same id as main"},
	{"no chain among several", edit("contracts:", "  base: {id: 2, rpc: 'http://a'}\ncontracts:"), ":7: there are several chains"},
	{"an unknown chain", small + "    chain: mian", `:11: unknown chain "mian"; did you mean "main"`},
	{"a short address", edit("0x0", "0x"), ":7: this is not an address: expected 0x and 40 hex digits"},
	{"no addresses", edit("0x000000000000000000000000000000000000000a", "[]"), ":7: this list is empty"},
	{"no start", edit("    start: 1_000\n", ""), ":6: start is missing"},
	{"a start with commas", edit("1_000", "1,000"), ":8: expected latest or a block"},
	{"an end before the start", small + "    end: 999", ":11: end is before start"},
	{"a window with an end", small + "blocks: {keep: 5, end: 9}", ":11: a moving window has no end"},
	{"one table twice", small + "      - Sent()", ":11: this would have the same table as the entry at line 10; give one of them another with table:"},
	{"one route twice", option("route: /a") + "      - {event: E(), route: /a}", ":12: this would have the same route as the entry at line 11"},
	{"a block table's name", option("table: logs") + "blocks: {keep: 5}", ":11: this would have the same table as the entry at line 12"},
	{"a bookkeeping name", option("table: _status"), ":11: a table's name"},
	{"a built-in route", option("route: /v1/loans"), ":11: this route is sluice's own"},
	{"the root route", option("route: /"), ":11: this route is sluice's own"},
	{"a route with a pattern", option("route: /a/{b}"), ":11: a route is a path"},
	{"a where with no value", option("where:"), ":11: where needs a map"},
	{"a where on no parameter", option("where: {meme: x}"), `:11: unknown parameter "meme"; did you mean "memo"`},
	{"a where out of range", option("where: {big_amount: -1}"), `:11: this is no value for the parameter "big_amount"`},
	{"an unknown with", option("with: [tx_form]"), `:11: unknown column "tx_form"; did you mean "tx_from"`},
	{"P3 long values in a composite index", option("index: [[to, memo]]"), `:11: values of the column "memo" can be too long`},
	{"A3 the bare name of an overload", edit(signature, "Paid") + "    abi: paid.abi", ":10: the ABI has several such events; write the one you mean: Paid(uint256) or Paid(uint256, address)"},
	{"A11 anonymous at any address", strings.Replace(edit("memo)", "memo) anonymous"), "0x000000000000000000000000000000000000000a", "any", 1), ":10: an anonymous event"},
	{"a name without an ABI", edit(signature, "Sent"), ":10: a name alone needs an abi"},
	{"a signature split by brackets", edit("\n      - event: "+signature, " ["+signature+"]"), `:9: the signature ends too soon: expected "," or ")"; within [ ] or { }, put`},
	{"an alias of itself", "x-a: &a [*a]", ":1: this alias has no finished anchor"},
	{"aliases that multiply", aliasBomb(), ":7: aliases and variables may add at most 32 MiB"},
	{"deep brackets", "a: " + strings.Repeat("[", 5000), ":1: lists and maps may nest at most 32 deep"},
	{"deep dashes", strings.Repeat("- ", 5000), ":1: lists and maps may nest at most 32 deep"},
	{"too many keys", strings.Repeat("a: 1\n", 10_001), ":10001: the file may have at most 10000 keys"},
	{"too large", strings.Repeat("#", 4<<20+1), ": the file is over the limit of 4 MiB"},
	{"UTF-16 without a mark", "a\x00:\x00", ": the file is not UTF-8"},
}

func TestRefusalsGiveTheLineAndNoSecret(t *testing.T) {
	path := write(t, map[string]string{".env": "KEY=SECRET\nCIRCLE=${CIRCLE}", "empty.abi": "[]", "paid.abi": "Paid(uint256)\nPaid(uint256,address)"})
	for _, tc := range refusals {
		t.Run(tc.name, func(t *testing.T) {
			_, err := Parse([]byte(tc.source), path)
			if _, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(err.Error(), path+tc.want) || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("got %v\nwant %s", err, tc.want)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	f.Add(small)
	for _, tc := range refusals {
		if len(tc.source) < 2000 {
			f.Add(tc.source)
		}
	}
	path := filepath.Join(f.TempDir(), "sluice.yaml")
	f.Fuzz(func(t *testing.T, source string) {
		cfg, err := Parse([]byte(source), path)
		if _, ok := errors.AsType[*Error](err); ok {
			return
		}
		if err != nil || len(cfg.Chains) == 0 {
			t.Fatalf("got %v, %v", cfg, err)
		}
		for _, c := range cfg.Contracts {
			for _, e := range c.Events {
				if _, err := abi.ParseSignature(e.ABI.String()); err != nil || len(e.Table) > 63 {
					t.Errorf("table %s of %s: %v", e.Table, e.ABI, err)
				}
			}
		}
	})
}
