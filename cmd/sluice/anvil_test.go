//go:build unix

package main

import (
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/anviltest"
	"sluice/internal/localpg/pgtest"
)

func TestAnvilRowsMatchWhatWasSent(t *testing.T) {
	t.Parallel()
	node, p := anviltest.Start(t), newProject(t, pgtest.URL(t))
	token := node.Deploy(anviltest.ERC20(t), big.NewInt(1_000_000))
	check(t, os.WriteFile(filepath.Join(p.dir, "token.json"), token.ABIJSON, 0o600))
	p.configure("chains: {anvil: {id: 31337, rpc: %s}}\ncontracts: {token: {address: %s, start: 0, abi: token.json}}", node.URL, token.Address)

	row := func(block *big.Int, from, to common.Address, value int64) string {
		return fmt.Sprintf("%d %x %x %d", block, from, to, value)
	}
	owner := node.Accounts[0]
	sent := []string{row(big.NewInt(1), common.Address{}, owner, 1_000_000)}
	send := func(values ...int64) {
		for i, value := range values {
			to := node.Accounts[1+i]
			sent = append(sent, row(node.Send(owner, token, "transfer", to, big.NewInt(value)).BlockNumber, owner, to, value))
		}
	}
	send(1, 2, 3)
	run := p.run()
	settles := func() {
		t.Helper()
		run.until(func() string {
			return p.differs(`
				select concat_ws(' ', block_number, encode("from", 'hex'), encode("to", 'hex'), value)
				from sluice.token_transfer order by block_number, log_index`, sent...)
		})
	}
	settles()
	send(4, 5, 6)
	settles()

	node.Call(nil, "anvil_reorg", 2, []any{})
	sent = sent[:len(sent)-2]
	settles()
	send(7, 8)
	settles()
	run.until(func() string { return p.reached("verified", 9) })
	p.sluice("verify").exits(0)
}
