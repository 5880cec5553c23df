//go:build linux

package main

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/feed/feedtest"
	"sluice/internal/localpg"
	"sluice/internal/localpg/pgtest"
)

var writeDump = flag.Bool("write-dump", false, "have TestOldDatabasesCarryOn first dump a database of today's format")

// needs skips a test whose tool was not found, except in CI.
func needs(t *testing.T, tool string, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI must have %s: %v", tool, err)
	} else if err != nil {
		t.Skipf("this test needs %s: %v", tool, err)
	}
}

func currentFormat() int {
	lastMigration := slices.Max(must(filepath.Glob("../../internal/store/migrations/*.sql")))
	return must(strconv.Atoi(filepath.Base(lastMigration)[:3]))
}

func TestEveryCommandRefusesANewerFormat(t *testing.T) {
	t.Parallel()
	d := onNode(t, pgtest.URL(t), smallChain(t))
	d.once().exits(0)
	dev := d.sluice("dev", "--listen", "127.0.0.1:0")
	dev.ready()
	dev.stop()
	writer := strings.TrimSpace(strings.Replace(d.sluice("--version").exits(0), "version ", "", 1))
	newer := currentFormat() + 1
	d.sql(fmt.Sprintf("update sluice._meta set version = %d; update sluice_dev._meta set version = %[1]d", newer))
	d.mine(1)

	for _, command := range []string{
		"run --listen 127.0.0.1:0", "run --once --no-api", "serve --listen 127.0.0.1:0", "dev --listen 127.0.0.1:0",
		"check", "status", "verify", "verify --repair", "export token_transfer", "drop token --yes", "sql checkpoint", "worker",
	} {
		said := d.sluice(strings.Fields(command)...).exits(2)
		if want := fmt.Sprintf("has format %d, written by %q", newer, writer); !strings.Contains(said, want) {
			t.Errorf("%s does not say %s:\n%s", command, want, said)
		}
	}
	for _, schema := range []string{"sluice", "sluice_dev"} {
		d.holds(fmt.Sprintf("select concat_ws(' ', count(*), max(version), max(head)) from %s.token_transfer, %[1]s._meta, %[1]s._chains", schema),
			fmt.Sprint("10 ", newer, " 10"))
	}
}

// A dumpProject has the config and the chains that every dump was made from.
// They must never change, or the dumps would be of other chains.
type dumpProject struct {
	*tokenProject
	pairs, ens *devchaintest.Chain
	hook       *feedtest.Consumer
}

const (
	dumpedTip   = 6 // blocks with events, not yet final, that end each dumped chain
	dumpedReorg = 4 // how many of those the test replaces
)

func newDumpProject(t *testing.T) *dumpProject {
	start := func(workload string, id uint64, scale float64) *devchaintest.Chain {
		node := devchaintest.Start(t, devchain.Config{Workload: workload, ChainID: id, Seed: 1, Scale: scale})
		must(node.Mine(dumpedTip))
		return node
	}
	d := &dumpProject{
		&tokenProject{newProject(t, pgtest.URL(t)), start(devchain.Loans, 10001, 0.01)},
		start(devchain.Factories, 10002, 0.0003), start(devchain.ENS, 1, 0.0001), feedtest.Webhook(t, 1<<20),
	}
	d.configure("%s", must(os.ReadFile("testdata/formats/sluice.yaml")))
	env := fmt.Appendf(nil, "LOANS_RPC=%s\nPAIRS_RPC=%s\nENS_RPC=%s\nTOKEN=%s\nFACTORY=%s\nHOOK=http://%s\nHOOK_SECRET=%s\n",
		d.node.URL, d.pairs.URL, d.ens.URL, devchain.Token, devchain.Factory, d.hook.Addr(), feedtest.Secret)
	check(t, os.WriteFile(filepath.Join(d.dir, ".env"), env, 0o600))
	return d
}

func (d *dumpProject) nodes() []*devchaintest.Chain {
	return []*devchaintest.Chain{d.node, d.pairs, d.ens}
}

// reorg is the one that every dump has already been through.
func (d *dumpProject) reorg() {
	for _, node := range d.nodes() {
		must(node.Reorg(1, 1))
	}
}

func (d *dumpProject) dump(t *testing.T, path string) {
	pgDump, err := localpg.Tool("pg_dump")
	needs(t, "pg_dump", err)
	d.once().exits(0)
	d.reorg()
	d.once().exits(0)
	d.isExact()
	script := spawn(t, exec.Command(pgDump, "--no-owner", "--no-privileges", "--schema=sluice", d.database)).exits(0)
	// Newer releases of pg_dump write these, which PostgreSQL 15.0 does not know.
	script = regexp.MustCompile(`(?m)^(\\(un)?restrict |SET transaction_timeout).*\n`).ReplaceAllString(script, "")
	var packed bytes.Buffer
	packer := must(gzip.NewWriterLevel(&packed, gzip.BestCompression))
	must(packer.Write([]byte(script)))
	check(t, packer.Close())
	check(t, os.WriteFile(path, packed.Bytes(), 0o644))
}

func (d *dumpProject) restore(t *testing.T, path string) {
	psql, err := localpg.Tool("psql")
	needs(t, "psql", err)
	cmd := exec.Command(psql, "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", d.database)
	cmd.Stdin = must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))
	spawn(t, cmd).exits(0)
	d.reorg()
}

// isExact sets every kind of table against its chain.
func (d *dumpProject) isExact() {
	d.t.Helper()
	head := uint64(d.head())
	d.isExactThrough(d.head())
	d.hasExactBalances(d.head())
	transfers := d.node.Expected(1, head).Events["Transfer"]
	d.holds("select symbol from sluice.tokens", "USDC")
	d.holds(checksumOf("payments", "value")+" where symbol = 'USDC'", checksum(transfers))

	var hashes []string
	for _, block := range d.node.Blocks(head-5, head) {
		hashes = append(hashes, block.Hash.Hex())
	}
	d.holds("select sluice.hex(hash) from sluice.blocks order by number", hashes...)
	window := d.node.Expected(head-5, head)
	d.holds("select concat_ws(' ', (select count(*) from sluice.transactions), count(*)) from sluice.logs", fmt.Sprint(window.Transactions, window.Logs))

	pairs := d.pairs.Expected(1, d.pairs.Info().Head).Events
	d.holds(checksumOf("factory_pair_created", "ordinal"), checksum(pairs["PairCreated"]))
	d.holds(checksumOf("pair_swap", "amount0_in + amount1_in + amount0_out + amount1_out"), checksum(pairs["Swap"]))

	names := d.ens.Expected(1, d.ens.Info().Head).ENS
	d.holds(`select concat_ws(' ', count(*), count(*) filter (where registrar_expiry > 0), sum(registrar_expiry))
		from sluice.ens_domains where node <> decode(repeat('00', 32), 'hex')`, fmt.Sprint(names.Nodes, names.Registered, names.SumExpiry))
	d.holds("select table_name from sluice._status where not ready")
}

// A release must carry on from the database of every earlier format. For a new one, run:
//
//	go test ./cmd/sluice -run TestOldDatabasesCarryOn -write-dump
func TestOldDatabasesCarryOn(t *testing.T) {
	t.Parallel()
	current := fmt.Sprintf("testdata/formats/%03d.sql.gz", currentFormat())
	if *writeDump {
		newDumpProject(t).dump(t, current)
	}
	dumps := must(filepath.Glob("testdata/formats/*.sql.gz"))
	if !slices.Contains(dumps, current) {
		t.Errorf("%s is missing; run this test with -write-dump, and commit it", current)
	}
	for _, path := range dumps {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			d := newDumpProject(t)
			d.restore(t, path)
			d.sql("grant select on all tables in schema sluice to public")
			const tables = "select name || made from sluice._tables where name = any ($1) order by name"
			// A release may rebuild the ENS handler's tables from their stored logs.
			names := must(d.query("select name from sluice._tables where name !~ 'ens_' or name = 'ens_events'"))
			made := must(d.query(tables, names))

			// The reorg reaches into the dump, so its journals and checkpoints must serve.
			fork := uint64(d.head()) - dumpedReorg + 1
			// A row's xmin changes if it is written again.
			oldRowVersions := fmt.Sprintf(`select distinct xmin::text from sluice.token_transfer where block_number < %d
				union select xmin::text from sluice.pair_swap where block_number < %d
				union select xmin::text from sluice.ens_events where block_number < %d order by 1`,
				fork, d.pairs.Info().Head-dumpedReorg+1, d.ens.Info().Head-dumpedReorg+1)
			versionsBefore := must(d.query(oldRowVersions))
			for _, node := range d.nodes() {
				must(node.Reorg(dumpedReorg, dumpedReorg+3))
			}
			d.once().exits(0)
			d.isExact()
			for _, node := range d.nodes() {
				must(node.Mine(3))
			}
			d.once().exits(0)
			d.isExact()

			d.holds(`select tablename::text from pg_tables where schemaname = 'sluice' and tablename ~ '^_' and tablename !~ 'ens_'
				and not has_table_privilege('public', format('sluice.%I', tablename), 'select')`)
			d.holds(oldRowVersions, versionsBefore...)
			d.holds("select version::text from sluice._meta", fmt.Sprint(currentFormat()))
			if diff := cmp.Diff(made, must(d.query(tables, names))); diff != "" {
				t.Errorf("tables were made anew (-before +after):\n%s", diff)
			}
			// The feed takes back the orphaned rows, and sends only what follows them.
			const since = `select concat_ws(' ', chain_id, block_number, log_index, sluice.hex(tx_hash), value)
				from sluice.token_transfer where block_number >= %d order by block_number, log_index`
			if diff := d.differs(fmt.Sprintf(since, fork), d.hook.Rows()...); diff != "" || d.hook.Unwinds() != 1 || len(d.hook.Rows()) == 0 {
				t.Errorf("the feed sent %d unwinds and %d rows: %s", d.hook.Unwinds(), len(d.hook.Rows()), diff)
			}
			served := get[page[struct{}]](t, d.sluice("serve", "--listen", "127.0.0.1:0").url()+"/v1/tables/payments?count=true")
			if want := d.node.Expected(1, uint64(d.head())).Events["Transfer"].Count; served.Count != want {
				t.Errorf("%d payments are served; want %d", served.Count, want)
			}
		})
	}
}

func TestUpgradeVerifiesSampledHistoryAgainAndKeepsVerified(t *testing.T) {
	t.Parallel()
	d := newDumpProject(t)
	d.restore(t, "testdata/formats/004.sql.gz")
	const verified = "select verified::text from sluice._status where table_name = 'pair_swap'"
	verifiedBefore := must(d.query(verified))
	// These are the rows that a node without an index of old blocks would have omitted.
	d.sql("delete from sluice.pair_swap where block_number < 5")

	d.pairs.Intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_getLogs" {
			return devchaintest.Reply{Error: &devchaintest.Error{Code: -32603, Message: "internal error"}}
		}
		return next()
	})
	run := d.sluice("run", "--listen", "127.0.0.1:0")
	run.url()
	d.holds("select version::text from sluice._meta", fmt.Sprint(currentFormat()))
	d.holds(verified, verifiedBefore...)
	run.stop()

	d.pairs.Intercept(nil)
	d.once().exits(0)
	d.isExact()
}
