package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sluice/internal/devchain"
	"sluice/internal/engine"
)

const countEntry = `rollups:
  counted:
    select: select chain_id, block_number, log_index, 1 as n from token_transfer
    key: []
    merge: {n: sum}
`

const editUnwinds = "select first_block::text from sluice._unwinds where reason = 'edit' order by first_block"

func tokenPlaced(setting string) string { return strings.Replace(tokenEntry, "start: 1", setting, 1) }

// onceWith runs each config in turn to the head.
func (w *world) onceWith(configs ...string) {
	w.t.Helper()
	for _, w.entries = range configs {
		w.once()
	}
}

func TestRollupThatReturnsCountsWhatItsSourceGainedMeanwhile(t *testing.T) {
	w := scripted(t, 100)
	w.onceWith(tokenPlaced("start: 51")+countEntry, tokenEntry, tokenEntry+countEntry)
	w.holds("select n::text from sluice.counted", "100")
}

// lateChild is a chain of 30 blocks with a child that is created in block 21 and emits a 7 in block 22.
func lateChild(t *testing.T) *world {
	w := scripted(t, 0)
	must(w.Append(empty(20)...))
	must(w.Append([]devchain.Log{created(address(8), address(10))}, []devchain.Log{emitted(address(10), 7)}))
	must(w.Append(empty(8)...))
	return w
}

var endedFactory = strings.Replace(factoryEntries(1), "start: 1,", "start: 1, end: 10,", 1)

func TestChildAndItsRollupThatReturnHaveWhatTheFactoryGainedMeanwhile(t *testing.T) {
	w := lateChild(t)
	count := strings.Replace(countEntry, "token_", "child_", 1)
	factoryAlone, _, _ := strings.Cut(factoryEntries(1), "  child:")
	w.onceWith(endedFactory+count, factoryAlone, factoryEntries(1)+count)
	w.holds(childValues, "7")
	w.holds("select n::text from sluice.counted", "1")
}

func TestLaterEndOfAFactoryUnwindsTheReadersOfItsChildren(t *testing.T) {
	w := lateChild(t)
	w.onceWith(endedFactory, factoryEntries(1))
	w.holds(childValues, "7")
	w.holds(editUnwinds, "11")
}

func TestEmptySourceOfARollupTakesItsNewExtent(t *testing.T) {
	for _, tc := range []struct{ before, after, want string }{
		{"start: 1", "start: 51", "50 from 51"},
		{"start: 1", "start: latest", "0 from "},
		{"start: 90", "start: 1\n    end: 20", "20 from 1"},
	} {
		t.Run(tc.after, func(t *testing.T) {
			w := scripted(t, 100)
			must(w.Append(empty(1)...))
			w.entries = tokenPlaced(tc.before) + countEntry
			if err := w.register(false); err != nil {
				t.Fatal(err)
			}
			w.onceWith(tokenPlaced(tc.after) + countEntry)
			w.holds("select format('%s from %s', (select coalesce(sum(n), 0) from sluice.counted), min(block_number)) from sluice.token_transfer", tc.want)
		})
	}
}

func TestCallsGoOverASourceThatIsNewToTheChain(t *testing.T) {
	w := scripted(t, 0)
	must(w.Append([]devchain.Log{emitted(address(1), 1)}, []devchain.Log{emitted(address(2), 2)}))
	must(w.Append(empty(5)...))
	entries := func(chain string) string {
		return fmt.Sprintf(`  other: {id: 999, rpc: %s}
contracts:
  a: {chain: dev, address: %s, start: 1, events: [%[5]q]}
  b: {chain: %[4]s, address: %[3]s, start: 2, events: [%[5]q]}
calls:
  tokens:
    select: select chain_id, block_number, address from a_transfer union all select chain_id, block_number, address from b_transfer
    functions: ["decimals() returns (uint8)"]
`, w.rpc, address(1), address(2), chain, transferEvent)
	}
	for _, chain := range []string{"other", "dev"} {
		w.entries = entries(chain)
		db, wanted, engines := w.assemble(w.config(), true)
		must(db.Register(t.Context(), wanted))
		dev := slices.IndexFunc(engines, func(e *engine.Engine) bool { return e.Chain.Name == "dev" })
		if err := engines[dev].Run(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	w.holds("select block_number::text from sluice.tokens order by 1", "1", "2")
	w.holds(editUnwinds, "2")
}

func TestRollupKeyThatOneLogCouldMakeTooLongIsRefused(t *testing.T) {
	w := scripted(t, 0)
	must(w.Append([]devchain.Log{note(10000)}))
	const place = "select chain_id, block_number, log_index, 1 as n, "
	keyedBy := func(query string) string {
		return fmt.Sprintf("contracts:\n  token: {address: %s, start: 1, events: [Note(bytes text), 'Batch(address[] owners)']}\n"+
			"rollups:\n  r: {select: %q, key: [k], merge: {n: sum}}\n", devchain.Token, query)
	}
	of := func(key string) string { return place + key + " as k from token_note t" }
	for _, query := range []string{
		of("text"),
		of("encode(text, 'hex')"),
		of("address || text"),
		of("array[text]"),
		place + "owners as k from token_batch",
		place + "owners[2:] as k from token_batch",
		place + "owners::text as k from token_batch",
		of("substr(text, 2)"),
		of("substr(text, 1, 101)"),
		of("substr(text, 1, 4096)"),
		of("left(text::text, -1)"),
		of("(select t.text)"),
		of("address") + " union all " + of("text"),
		"with notes as (" + of("text") + ") select * from (select * from notes) inside",
		place + "k from token_note, unnest(array[text]) k",
	} {
		w.entries = keyedBy(query)
		wantError(t, w.register(false), "too long for a key")
	}
	for _, query := range []string{
		of("sha256(text)"),
		of("array[address]"),
		of("address") + " union all " + place + "unnest(owners) from token_batch union all " + place + "owners[1] from token_batch",
		of("substr(text, 1, 100)"),
		of("md5(text::text)"),
		of("left(text::text, 100)"),
		of("length(text)::text"),
		of("case text when '' then 'empty (or so)' else ':full}' end"),
		of("address") + " where text <> '' union all " + of("tx_hash"),
		"with notes as (select * from token_note) " + place + "address as k from notes join (select 1 as n0) one on true",
	} {
		w.exec("drop schema if exists sluice cascade")
		w.onceWith(keyedBy(query))
		w.holds("select distinct n::text from sluice.r", "1")
	}
}
