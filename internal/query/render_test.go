package query

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"sluice/internal/localpg/pgtest"
)

func TestNumericsReadAsPostgreSQLWritesThem(t *testing.T) {
	const numbers = `
		select n::text, numeric_send(n) from generate_series(0, 80) power, generate_series(0, 9, 3) places,
		unnest('{0, 1, -1, 9999, -10001, 0.00000007, 123456789.123456789}'::numeric[]) digits,
		round(digits * 10::numeric ^ power, places) n`
	conn, err := pgx.Connect(t.Context(), pgtest.URL(t))
	must(t, err)
	defer conn.Close(t.Context())
	var want string
	var value []byte
	rows, _ := conn.Query(t.Context(), numbers)
	_, err = pgx.ForEachRow(rows, []any{&want, &value}, func() error {
		if got := string(appendNumeric(nil, value)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		return nil
	})
	must(t, err)
}
