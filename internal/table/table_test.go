package table_test

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"sluice/internal/localpg/pgtest"
	"sluice/internal/table"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func connect(t *testing.T) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), pgtest.URL(t))
	check(t, err)
	t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	return conn
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// numbers are those around each power of 2 and of 10, and some at random.
func numbers() (all []*big.Int) {
	random := rand.New(rand.NewPCG(1, 0))
	for exponent := range int64(330) {
		noise := make([]byte, exponent/4)
		for i := range noise {
			noise[i] = byte(random.Uint32())
		}
		for _, n := range []*big.Int{
			new(big.Int).Lsh(big.NewInt(1), uint(exponent)), new(big.Int).Exp(big.NewInt(10), big.NewInt(exponent), nil), new(big.Int).SetBytes(noise),
		} {
			all = append(all, n, new(big.Int).Sub(n, big.NewInt(1)), new(big.Int).Neg(n))
		}
	}
	return all
}

func TestNumbersAreThoseOfPostgreSQL(t *testing.T) {
	all := numbers()
	var texts []string
	for _, n := range all {
		texts = append(texts, n.String())
	}
	rows, _ := connect(t).Query(t.Context(), "select numeric_send(n::numeric) from unnest($1::text[]) n", texts)
	sent, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
	check(t, err)
	for i, n := range all {
		var written table.Rows
		written.Big(n)
		if value, _ := table.NextValue(written.Encoded()); !bytes.Equal(value, sent[i]) {
			t.Fatalf("%d is written as %x; PostgreSQL has %x", n, value, sent[i])
		}
		read := big.NewInt(-7)
		if table.ReadBig(read, table.Numeric, sent[i]); read.Cmp(n) != 0 {
			t.Fatalf("%d is read as %d", n, read)
		}
		if low := table.ReadInt(table.Numeric, sent[i]); n.IsInt64() && low != n.Int64() || n.IsUint64() && uint64(low) != n.Uint64() {
			t.Fatalf("%d is read as the integer %d", n, low)
		}
	}
}

func TestDigestsNameTheBlocksThatDiffer(t *testing.T) {
	description := &table.Table{Key: []string{"chain_id", "block_number"}, Columns: []table.Column{
		{Name: "block_number", Type: table.Number}, {Name: "a", Type: table.Text}, {Name: "b", Type: table.Text}, {Name: "c", Type: table.JSON},
	}}
	rows := table.NewRows(description, 0)
	for _, block := range []int64{1, 2, 2} {
		rows.Begin()
		rows.Int64(block)
		rows.Text([]byte("xy"))
		rows.Text(nil)
		rows.JSON([]byte(`{"zz":[1],"abc":"<"}`))
	}
	ours, conn := table.Digests{}, connect(t)
	ours.Add(description, rows.Encoded(), nil)
	const same = `'xy', '', '{"abc": "<", "zz": [1]}'`
	for _, tc := range []struct {
		name, values string
		want         []int64
	}{
		{"another order", "(2, same), (1, same), (2, same)", nil},
		{"a row too few", "(1, same), (2, same)", []int64{2}},
		{"rows in another block", "(1, same), (3, same), (3, same)", []int64{2, 3}},
		{"null for empty", `(1, 'xy', null, '{"abc": "<", "zz": [1]}'), (2, same), (2, same)`, []int64{1}},
		{"a letter in the next column", `(1, 'x', 'y', '{"abc": "<", "zz": [1]}'), (2, same), (2, same)`, []int64{1}},
		{"another document", `(1, 'xy', '', '{"abc": "<", "zz": [2]}'), (2, same), (2, same)`, []int64{1}},
	} {
		var copied bytes.Buffer
		_, err := conn.PgConn().CopyTo(t.Context(), &copied, "copy (select n::bigint, a, b, c::jsonb from (values "+
			strings.ReplaceAll(tc.values, "same", same)+") v (n, a, b, c)) to stdout (format binary)")
		check(t, err)
		const header, trailer = 19, 2
		theirs := table.Digests{}
		theirs.Add(description, copied.Bytes()[header:copied.Len()-trailer], nil)
		if got := ours.Differing(theirs); !slices.Equal(got, tc.want) {
			t.Errorf("%s: blocks %v differ; want %v", tc.name, got, tc.want)
		}
	}
}
