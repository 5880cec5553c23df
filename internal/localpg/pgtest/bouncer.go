//go:build unix

package pgtest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"sluice/internal/localpg/postmaster"
)

// Any login is accepted, since only this user can reach the socket.
const bouncerConfig = `[databases]
pooled = host=%s port=%d dbname=%s user=%s %s
[pgbouncer]
unix_socket_dir = %s
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = 2
max_db_connections = 2
server_round_robin = 1
server_login_retry = 1
`

// Bouncer puts PgBouncer, in transaction mode with two server connections, in
// front of a database, and returns the URL that leads through it.
func Bouncer(t testing.TB, database string) string {
	t.Helper()
	program := findBouncer(t)
	dir, err := os.MkdirTemp(postmaster.ShortTempDir(), "pgbouncer") //nolint:usetesting // t.TempDir is too long for a socket, and closed to the service user.
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	config := filepath.Join(dir, "pgbouncer.ini")
	check(t, os.WriteFile(config, configure(t, database, dir), 0o600))
	check(t, postmaster.Own(dir))

	var log strings.Builder
	cmd := postmaster.Command(t.Context(), program, config)
	cmd.Stderr = &log
	check(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // It is killed when the test ends.
	}()
	t.Cleanup(func() { <-exited })
	await(t, "pgbouncer to listen", func() bool {
		select {
		case <-exited:
			t.Fatalf("pgtest: pgbouncer exited:\n%s", &log)
		default:
		}
		conn, err := net.Dial("unix", filepath.Join(dir, ".s.PGSQL.6432"))
		return err == nil && conn.Close() == nil
	})
	return "postgres:///pooled?host=" + url.QueryEscape(dir) + "&port=6432&user=postgres&sslmode=disable"
}

func findBouncer(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"pgbouncer", "/usr/sbin/pgbouncer"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("pgbouncer is not installed, and CI must run this test")
	}
	t.Skip("pgbouncer is not installed")
	return ""
}

func configure(t testing.TB, database, socketDir string) []byte {
	t.Helper()
	to, err := pgconn.ParseConfig(database)
	check(t, err)
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
	password := ""
	if to.Password != "" {
		password = "password=" + quote(to.Password)
	}
	return fmt.Appendf(nil, bouncerConfig, quote(to.Host), to.Port, quote(to.Database), quote(to.User), password, socketDir)
}
