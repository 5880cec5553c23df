package events

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/localpg/pgtest"
	"sluice/internal/sink"
	"sluice/internal/store"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	transfer          = "Transfer(address indexed from, address indexed to, uint256 value)"
	transferCanonical = "Transfer(address,address,uint256)"
	addressA          = "0x000000000000000000000000000000000000000a"
	addressB          = "0x000000000000000000000000000000000000000b"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// contract is an entry named c at addressA.
func contract(events ...string) string {
	return "  c:\n    address: " + addressA + "\n    start: 0\n    events:\n      - " + strings.Join(events, "\n      - ") + "\n"
}

// options is an event with keys of its own, for contract.
func options(signature string, keys ...string) string {
	return fmt.Sprintf("{event: %q, %s}", signature, strings.Join(keys, ", "))
}

func anywhere(entry string) string { return strings.Replace(entry, addressA, "any", 1) }

func abiFile(t *testing.T, source string) string {
	path := filepath.Join(t.TempDir(), "abi")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func sinksOf(t testing.TB, contracts string) []sink.Sink {
	t.Helper()
	cfg, err := config.Parse([]byte("chains: {main: {id: 1, rpc: 'http://node.invalid'}}\ncontracts:\n"+contracts), "sluice.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return Sinks(cfg)
}

// words reads hex words, padded on the left, or on the right if they end in <.
func words(text string) (data []byte) {
	for w := range strings.FieldsSeq(text) {
		if digits, left := strings.CutSuffix(w, "<"); left {
			data = append(data, common.RightPadBytes(common.FromHex(digits), 32)...)
		} else {
			data = append(data, common.HexToHash(w).Bytes()...)
		}
	}
	return data
}

// emit is a log of addressA in block 100. An anonymous one has no signature.
func emit(signature, topics, data string) chain.Log {
	l := chain.Log{BlockNumber: 100, Time: 1_700_000_000, TxHash: chain.Hash{1}, Address: common.HexToAddress(addressA), Data: words(data)}
	if signature != "" {
		topics = crypto.Keccak256Hash([]byte(signature)).Hex() + " " + topics
	}
	for topic := range strings.FieldsSeq(topics) {
		l.Topics[l.TopicCount] = chain.Hash(words(topic))
		l.TopicCount++
	}
	return l
}

func numbered(logs ...chain.Log) *chain.Batch {
	for i := range logs {
		logs[i].Index = int64(i)
	}
	return &chain.Batch{Logs: logs}
}

type database struct {
	*testing.T
	conn      *pgx.Conn
	unmatched int
}

// index stores a batch in tables that have all their indexes.
func index(t *testing.T, contracts string, batch *chain.Batch) *database {
	t.Helper()
	ctx, url := t.Context(), pgtest.URL(t)
	db, st := &database{T: t, conn: must(pgx.Connect(ctx, url))}, must(store.Open(url, "public", 2))
	t.Cleanup(func() { db.conn.PgConn().Conn().Close() })
	defer st.Close()
	layout := &store.Layout{Chains: map[int64]string{1: "main"}}
	var writes store.Writes
	for _, s := range sinksOf(t, contracts) {
		out := s.Encode(batch)
		layout.Sinks, writes.Rows = append(layout.Sinks, s), append(writes.Rows, out.Rows...)
		db.unmatched += out.Unmatched
	}
	must(st.Register(ctx, layout))
	for _, s := range layout.Sinks {
		if err := st.Build(ctx, s.Spec().Tables[0], false); err != nil {
			t.Fatal(err)
		}
	}
	if err := st.Amend(ctx, 1, func(*store.State) (store.Writes, error) { return writes, nil }); err != nil {
		t.Fatal(err)
	}
	return db
}

// expect compares a query's rows, with | between their values and nothing for null.
func (db *database) expect(query string, want ...string) {
	db.Helper()
	results, err := db.conn.PgConn().Exec(db.Context(), query).ReadAll()
	if err != nil {
		db.Fatalf("%s: %v", query, err)
	}
	var got []string
	for _, row := range results[0].Rows {
		got = append(got, string(bytes.Join(row, []byte("|"))))
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		db.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

func (db *database) expectUnmatched(want int) {
	db.Helper()
	if db.unmatched != want {
		db.Errorf("%d logs are unmatched, want %d", db.unmatched, want)
	}
}
