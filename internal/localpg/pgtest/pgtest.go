// Package pgtest gives tests a real PostgreSQL, with no set-up and no server
// left running afterwards.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"sluice/internal/localpg"
)

// abandonedAfter is the age at which a database must be that of a killed run.
const abandonedAfter = 24 * time.Hour

// The cache directory is read before any test can change the environment.
var cacheDir, errCacheDir = os.UserCacheDir()

// shared is this binary's share in the server that all test binaries use.
var shared struct {
	sync.Mutex
	server  *localpg.Server // Started by the first test that needs it.
	holders int
}

// URL gives the test an empty database, which is dropped when the test ends.
func URL(t testing.TB) string {
	t.Helper()
	hold()
	t.Cleanup(func() { check(t, release()) })
	admin, err := serverURL()
	check(t, err)
	name := namePrefix(time.Now()) + strings.ToLower(rand.Text()[:10])
	check(t, execute(admin, "create database "+name+" template template0"))
	t.Cleanup(func() { check(t, drop(admin, name)) })
	u, err := url.Parse(admin)
	check(t, err)
	u.Path = "/" + name
	return u.String()
}

// Main is a TestMain that keeps the server up from one test to the next.
// Without it URL works all the same, but may restart the server for each test.
func Main(m *testing.M) { os.Exit(Wrap(m).Run()) }

// Runner is what testscript.Main needs of a *testing.M.
type Runner interface{ Run() int }

// Wrap is Main for testscript: testscript.Main(pgtest.Wrap(m), commands).
func Wrap(m Runner) Runner { return holding{m} }

type holding struct{ tests Runner }

func (h holding) Run() int {
	hold()
	code := h.tests.Run()
	if err := release(); err != nil {
		fmt.Fprintln(os.Stderr, "pgtest:", err)
		return 1
	}
	return code
}

func hold() {
	shared.Lock()
	defer shared.Unlock()
	shared.holders++
}

func release() error {
	shared.Lock()
	defer shared.Unlock()
	if shared.holders--; shared.holders > 0 || shared.server == nil {
		return nil
	}
	server := shared.server
	shared.server = nil
	return errors.Join(dropAbandoned(server.URL()), server.Close())
}

func serverURL() (string, error) {
	shared.Lock()
	defer shared.Unlock()
	if errCacheDir != nil {
		return "", errCacheDir
	}
	if shared.server == nil {
		server, err := localpg.Start(context.Background(), filepath.Join(cacheDir, "sluice-test", "pgtest"),
			"fsync=off", "full_page_writes=off", "max_connections=500", "max_wal_size=1GB")
		if err != nil {
			return "", err
		}
		shared.server = server
	}
	return shared.server.URL(), nil
}

// namePrefix makes names sort by age.
func namePrefix(created time.Time) string { return fmt.Sprintf("test_%d_", created.Unix()) }

func dropAbandoned(admin string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, admin)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	const query = `select datname from pg_database where datname ~ '^test_\d+_' and datname < $1`
	rows, _ := conn.Query(ctx, query, namePrefix(time.Now().Add(-abandonedAfter)))
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, name := range names {
		err = errors.Join(err, drop(admin, name))
	}
	return err
}

func drop(admin, name string) error {
	return execute(admin, "drop database if exists "+pgx.Identifier{name}.Sanitize()+" with (force)")
}

func execute(url, sql string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal("pgtest:", err)
	}
}
