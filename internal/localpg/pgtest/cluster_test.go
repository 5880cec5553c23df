//go:build unix

package pgtest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

func TestClusterFaults(t *testing.T) {
	c := Start(t)
	check(t, execute(c.URL(), "create table a as select 1"))
	for name, end := range map[string]func(){"Stop": c.Stop, "Kill": c.Kill} {
		end()
		if execute(c.URL(), "select") == nil {
			t.Errorf("the server answers after %s", name)
		}
		c.Start()
		if n := count(t, c.URL(), "a"); n != 1 {
			t.Errorf("%d rows after %s, want 1", n, name)
		}
	}

	conn, err := pgx.Connect(t.Context(), c.URL())
	check(t, err)
	defer conn.Close(t.Context())
	c.Snapshot()
	_, err = conn.Exec(t.Context(), "insert into a values (2)")
	check(t, err)

	c.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := conn.Ping(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a frozen backend gave %v, want no answer", err)
	}
	c.Thaw()
	if n := count(t, c.URL(), "a"); n != 2 {
		t.Errorf("%d rows after Thaw, want 2", n)
	}

	c.Restore()
	if n := count(t, c.URL(), "a"); n != 1 {
		t.Errorf("%d rows after Restore, want the snapshot's 1", n)
	}
	if n := count(t, Bouncer(t, c.URL()), "a"); n != 1 {
		t.Errorf("%d rows through PgBouncer, want 1", n)
	}
}

func TestBouncerSharesTwoBackends(t *testing.T) {
	pooled := Bouncer(t, URL(t))
	backends := map[int]bool{}
	for range 3 {
		var open []pgx.Tx
		for range 2 {
			conn, err := pgx.Connect(t.Context(), pooled+"&default_query_exec_mode=exec")
			check(t, err)
			defer conn.Close(t.Context())
			tx, err := conn.Begin(t.Context())
			check(t, err)
			open = append(open, tx)
		}
		for _, tx := range open {
			var pid int
			check(t, tx.QueryRow(t.Context(), "select pg_backend_pid()").Scan(&pid))
			check(t, tx.Commit(t.Context()))
			backends[pid] = true
		}
	}
	if len(backends) != 2 {
		t.Errorf("six clients used %d backends, want 2", len(backends))
	}
}
