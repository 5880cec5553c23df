//go:build unix

package engine_test

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/localpg/pgtest"
	"sluice/internal/store"
)

// onOwnServer returns a world of 900 blocks, read in small steps, on a server that the test may break.
func onOwnServer(t *testing.T) (*world, *pgtest.Cluster) {
	t.Parallel()
	cluster := pgtest.Start(t)
	w := newWorldAt(t, devchain.Config{Workload: devchain.Scripted, Limits: devchain.Limits{MaxBlocks: 50}}, cluster.URL())
	must(w.Append(transfers(1, 900)...))
	return w, cluster
}

// pauseBackfill starts the engine, and holds it once some of the history is stored.
func (w *world) pauseBackfill() (resume func()) {
	gate := make(chan struct{})
	w.intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		reply := next()
		if call.Method == "eth_getLogs" && bytes.Contains(reply.Result, []byte(`"blockNumber":"0x190"`)) {
			select {
			case <-gate:
			case <-w.t.Context().Done():
			}
		}
		return reply
	})
	w.start()
	w.until("some history is stored", func(c store.ChainStatus) bool { return c.Indexed >= 300 })
	return func() { close(gate) }
}

func TestB1B2B4DatabaseRestarts(t *testing.T) {
	w, cluster := onOwnServer(t)
	resume := w.pauseBackfill()
	cluster.Stop()
	resume()
	cluster.Start()
	w.settles()

	cluster.Kill()
	must(w.Append(transfers(901, 3)...))
	cluster.Start()
	w.settles()
}

func TestB3FrozenDatabase(t *testing.T) {
	w, cluster := onOwnServer(t)
	resume := w.pauseBackfill()
	cluster.Freeze()
	resume()
	w.awaitLog("reach the database")
	cluster.Thaw()
	w.settles()
}

// cutAfterCommit relays to a database, and cuts every third connection that
// sends a commit before it can hear the reply.
func cutAfterCommit(t *testing.T, database string) (relayed string, cuts *atomic.Int64) {
	target := must(url.Parse(database))
	listener, address := must(net.Listen("tcp", "127.0.0.1:0")), target.Host
	t.Cleanup(func() { listener.Close() })
	var commits atomic.Int64
	cuts = new(atomic.Int64)
	relay := func(client net.Conn) {
		server, err := net.Dial("tcp", address)
		if err != nil {
			client.Close()
			return
		}
		defer server.Close()
		go func() {
			_, _ = io.Copy(client, server)
			client.Close()
		}()
		for buffer, copied := make([]byte, 1<<16), false; ; {
			n, err := client.Read(buffer)
			if err != nil {
				return
			}
			copied = copied || bytes.Contains(buffer[:n], []byte("from stdin"))
			if copied && bytes.Contains(buffer[:n], []byte("commit\x00")) && commits.Add(1)%3 == 1 {
				cuts.Add(1)
				client.Close()
			}
			_, _ = server.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	target.Host = listener.Addr().String()
	return target.String(), cuts
}

func TestB5ConnectionCutAfterCommitIsSent(t *testing.T) {
	w, _ := onOwnServer(t)
	var cuts *atomic.Int64
	w.url, cuts = cutAfterCommit(t, w.url)
	w.once()
	w.isExact()
	if cuts.Load() == 0 {
		t.Error("no commit was cut")
	}
}

func TestP5FailoverToACopyThatLacksTheLastCommits(t *testing.T) {
	w, cluster := onOwnServer(t)
	w.start()
	w.settles()
	cluster.Snapshot()
	for i := range 2 {
		must(w.Append(transfers(901+i, 1)...))
		w.settles()
	}
	w.exec("alter system set default_transaction_read_only = on")
	w.exec("select pg_reload_conf()")
	must(w.Append(transfers(903, 1)...))
	w.awaitLog("25006")
	cluster.Restore()
	w.settles()
}

// A trigger raises what PostgreSQL does when it cannot extend a file.
func TestP6FullDiskIsWaitedOutAndNamed(t *testing.T) {
	w := scripted(t, 10)
	w.start()
	w.settles()
	w.exec(`
		create function fail() returns trigger language plpgsql as $$
		begin raise disk_full using message = 'No space left on device'; end $$;
		create trigger full_disk before insert on sluice.token_transfer execute function fail()`)
	must(w.Append(transfers(11, 2)...))
	w.until("status names the cause", func(c store.ChainStatus) bool { return strings.Contains(c.Problem, "No space left") })
	if indexed := w.status().Indexed; indexed != 10 || strings.Contains(w.logged.String(), "transaction is aborted") {
		t.Errorf("indexed is %d, or the log hides the first error", indexed)
	}
	w.exec("drop trigger full_disk on sluice.token_transfer")
	w.settles()
	w.until("the problem is gone", func(c store.ChainStatus) bool { return c.Problem == "" })
}

func TestP1C5TwoInstancesBehindPgBouncer(t *testing.T) {
	w, _ := onOwnServer(t)
	w.url = pgtest.Bouncer(t, w.url)
	first := w.start()
	w.settles()
	w.ready()
	const holder = "select holder::text from sluice._leases where name = 'chain 1'"
	held := must(w.strings(holder))
	w.start()
	w.awaitLog("standing by")
	must(w.Replace(3, transfers(9000, 5)...))
	w.settles()
	w.holds(holder, held...)

	first.stop()
	must(w.Append(transfers(903, 2)...))
	w.settles()
}

func TestP4BookkeepingStaysSmall(t *testing.T) {
	w := scripted(t, 100)
	w.options = "finality: 8"
	w.start()
	for i := range 60 {
		must(w.Append(transfers(101+i*25, 25)...))
		w.until("the blocks are stored", w.verifiedToHead)
	}
	w.isExact()
	w.eventually(func() string {
		return w.differs([]string{"true"}, "select (count(*) < 100)::text from sluice._checkpoints")
	})
	// The cursor's span, one range of its endpoint, and two proved ranges, which its summary repeats.
	w.holds(`select (regexp_count(progress::text, '"from"') <= 6)::text from sluice._cursors`, "true")
}
