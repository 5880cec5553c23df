package pgtest

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestMain(m *testing.M) { Main(m) }

func TestURLIsFreshAndDroppedAfterwards(t *testing.T) {
	var first string
	t.Run("two databases take the same table", func(t *testing.T) {
		first = URL(t)
		check(t, execute(first, "create table a ()"))
		check(t, execute(URL(t), "create table a ()"))
	})
	config, err := pgx.ParseConfig(first)
	check(t, err)
	if n := count(t, URL(t), "pg_database where datname = '"+config.Database+"'"); n != 0 {
		t.Error("the database outlived its test")
	}
}

func count(t *testing.T, url, from string) (n int) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	defer conn.Close(t.Context())
	check(t, conn.QueryRow(t.Context(), "select count(*) from "+from).Scan(&n))
	return n
}
