//go:build unix

package main

import (
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/anviltest"
	"sluice/internal/localpg/pgtest"
)

// A desk is a project under `sluice dev`, with a token whose supply was minted in block 1.
type desk struct {
	*project
	node  *anviltest.Anvil
	token anviltest.Deployed
	dev   *process
}

const devConfig = `chains: {anvil: {id: 31337, rpc: "${NODE}"}}
contracts: {token: {address: "${TOKEN}", start: 0, abi: token.abi}}
`

func newDesk(t *testing.T) *desk {
	t.Parallel()
	d := &desk{project: newProject(t, pgtest.URL(t)), node: anviltest.Start(t)}
	d.history(1000, 1, 2)
	d.save(".env", fmt.Sprintf("NODE=%s\nTOKEN=%s", d.node.URL, d.token.Address))
	d.save("token.abi", transferEvent)
	d.save("sluice.yaml", devConfig)
	return d
}

// history deploys the token, which on a new chain gets the same address, and sends some.
func (d *desk) history(supply int64, values ...int64) {
	d.token = d.node.Deploy(anviltest.ERC20(d.t), big.NewInt(supply))
	d.send(values...)
}

func (d *desk) send(values ...int64) {
	for _, value := range values {
		d.node.Send(d.node.Accounts[0], d.token, "transfer", d.node.Accounts[1], big.NewInt(value))
	}
}

// save replaces a file as editors do.
func (d *desk) save(name, text string) {
	path := filepath.Join(d.dir, name)
	check(d.t, os.WriteFile(path+"~", []byte(text), 0o600))
	check(d.t, os.Rename(path+"~", path))
}

func (d *desk) start() { d.dev = d.sluice("dev", "--listen", "127.0.0.1:0") }

// shows waits until the API gives these values of a table's field, newest first.
func (d *desk) shows(table, field, want string) {
	d.t.Helper()
	d.dev.until(func() string {
		got := strings.Join(served(d.dev, "/v1/tables/"+table+"?limit=10", field), " ")
		return unless(got == want, "%s gives %s; want %s", table, got, want)
	})
}

func (d *desk) hasTables(want ...string) {
	d.t.Helper()
	d.dev.until(func() string {
		return d.differs(`select tablename::text from pg_tables where schemaname = 'sluice_dev' and tablename !~ '^_' order by 1`, want...)
	})
}

func TestDevFollowsEditsAndLeavesTheMainSchemaAlone(t *testing.T) {
	d := newDesk(t)
	d.once().exits(0)
	d.start()
	d.shows("token_transfer", "value", "2 1 1000")

	const rollup = devConfig + "rollups:\n  total:\n    key: []\n    merge: {v: sum}\n" +
		"    select: select chain_id, block_number, log_index, %s as v from token_transfer\n"
	d.save("sluice.yaml", fmt.Sprintf(rollup, "value"))
	d.shows("total", "v", "1003")

	d.save("sluice.yaml", devConfig+"rolups: {}")
	d.dev.says(`not applied.*sluice.yaml:3: unknown key`)
	d.save("sluice.yaml", fmt.Sprintf(rollup, "valeu"))
	d.dev.says(`not applied.*sluice.yaml:7: .*valeu`)
	d.send(3)
	d.shows("total", "v", "1006")

	d.save("sluice.yaml", fmt.Sprintf(rollup, "1 / (value - 3)"))
	d.dev.says(`rollup total failed at block 4: division by zero`)
	d.save("sluice.yaml", fmt.Sprintf(rollup, "2 * value"))
	d.shows("total", "v", "2012")

	d.save("sluice.yaml", strings.Replace(devConfig, "start: 0", "start: 3", 1))
	d.shows("token_transfer", "value", "3 2")
	d.hasTables("token_transfer")

	d.save("token.abi", strings.Replace(transferEvent, "value", "amount", 1)+"\n"+approvalEvent)
	d.shows("token_transfer", "amount", "3 2")
	d.hasTables("token_approval", "token_transfer")

	d.history(77)
	d.save(".env", fmt.Sprintf("NODE=%s\nTOKEN=%s", d.node.URL, d.token.Address))
	d.shows("token_transfer", "amount", "77")

	d.sluice("sql", "--dev", "select amount from token_transfer").says(`amount\n77\n`)
	d.sluice("status", "--dev").says("token_approval")
	d.dev.signal(syscall.SIGINT)
	d.dev.exits(0)
	d.sluice("drop", "--dev", "--yes", "token").exits(0)
	d.holds("select value::text from sluice.token_transfer order by block_number", "1000", "1", "2")
}

func TestDevSaysWhichEditsNeedARestart(t *testing.T) {
	t.Parallel()
	node := smallChain(t)
	for _, edit := range []string{
		"schema: other", "api: {keys: [0123456789abcdefgh]}", "ens: {}",
		"relations: {token_approval: {paid: {table: token_transfer, columns: {tx_hash: tx_hash}}}}",
	} {
		d := &desk{project: onNode(t, pgtest.URL(t), node).project}
		d.start()
		d.dev.url()
		d.extend(edit)
		d.dev.says("not applied.*restart `sluice dev`")
	}
}

func TestDevStartsOverWhenTheChainDoes(t *testing.T) {
	d := newDesk(t)
	d.start()
	d.shows("token_transfer", "value", "2 1 1000")

	d.node.Restart("--timestamp", "1000")
	d.history(500)
	d.shows("token_transfer", "value", "500")

	// Stored blocks are final by now, so no reorg could explain their loss.
	d.node.Call(nil, "anvil_mine", 70)
	d.send(9)
	d.shows("token_transfer", "value", "9 500")
	d.dev.signal(syscall.SIGINT)
	d.dev.exits(0)
	d.node.Restart("--timestamp", "2000")
	d.history(300, 4)
	d.node.Call(nil, "anvil_mine", 80)
	d.start()
	d.shows("token_transfer", "value", "4 300")

	d.node.Call(nil, "anvil_reset")
	d.history(200)
	d.shows("token_transfer", "value", "200")

	// No config can run on a node with another id, until one names it.
	d.node.Restart("--chain-id", "5")
	d.history(100)
	d.save("sluice.yaml", devConfig+"# saved again")
	d.dev.says(`(?s)not applied.*stopped until the next edit`)
	d.save("sluice.yaml", strings.Replace(devConfig, "31337", "5", 1))
	d.shows("token_transfer", "value", "100")
	d.holds("select nspname::text from pg_namespace where nspname = 'sluice'")
}

func TestDevRefusesASchemaThatWouldBeCutBackToTheMainOne(t *testing.T) {
	p := newProject(t, "")
	p.configure("schema: %s", strings.Repeat("s", 63))
	if text := p.sluice("drop", "--dev", "token").exits(2); !strings.Contains(text, "no room for _dev") {
		t.Error(text)
	}
}
