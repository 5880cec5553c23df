//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/google/go-cmp/cmp"

	"sluice/internal/anviltest"
	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/localpg/pgtest"
)

const exampleContracts = `// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC721} from "@openzeppelin/contracts/token/ERC721/ERC721.sol";
import {ERC1155} from "@openzeppelin/contracts/token/ERC1155/ERC1155.sol";

contract Coin is ERC20 {
    constructor(string memory symbol) ERC20(symbol, symbol) { _mint(msg.sender, 1e30); }
}
contract Art is ERC721("Art", "ART") {
    constructor() { for (uint256 id; id < 8; id++) _mint(msg.sender, id); }
}
contract Items is ERC1155("") {
    constructor() { for (uint256 id; id < 3; id++) _mint(msg.sender, id, 1e20, ""); }
}`

func compiled(t *testing.T, name string) anviltest.Contract {
	return anviltest.Compile(t, map[string]string{"Examples.sol": exampleContracts})[name]
}

// runExample runs a copy of an example, with these lines in its .env.
func runExample(t *testing.T, name string, env ...string) (*project, *process) {
	p := newProject(t, pgtest.URL(t))
	p.configure("%s", must(os.ReadFile(filepath.Join("..", "..", "examples", name, "sluice.yaml"))))
	check(t, os.WriteFile(filepath.Join(p.dir, ".env"), []byte(strings.Join(env, "\n")), 0o600))
	return p, p.run()
}

// A market is anvil with an example running beside it.
type market struct {
	*anviltest.Anvil
	*rand.Rand
	*project
	live *process
}

func newMarket(t *testing.T) *market {
	t.Parallel()
	return &market{Anvil: anviltest.Start(t), Rand: rand.New(rand.NewPCG(5, 0))}
}

func (m *market) open(t *testing.T, example string, env ...string) {
	m.project, m.live = runExample(t, example, append(env, "CHAIN_ID=31337", "START=0", "RPC_URL="+m.URL)...)
}

// trade acts at random, undoes the last few blocks now and then, and before and
// after each reorg waits until differs has nothing to say.
func (m *market) trade(act func(), differs func() string) {
	m.t.Helper()
	for range 3 {
		for range 15 {
			act()
		}
		m.live.until(differs)
		m.Call(nil, "anvil_reorg", 1+m.IntN(10), []any{})
		m.live.until(differs)
	}
	m.live.ready()
	if plan := m.sluice("check").exits(0); !strings.Contains(plan, "nothing to change") || strings.Contains(plan, "not tried") {
		m.t.Errorf("check says:\n%s", plan)
	}
}

func (m *market) someone() common.Address { return m.Accounts[m.IntN(len(m.Accounts))] }

func (m *market) number(contract anviltest.Deployed, method string, args ...any) *big.Int {
	return m.Read(contract, method, args...)[0].(*big.Int)
}

// partOf is up to half of an amount.
func (m *market) partOf(amount *big.Int) *big.Int {
	return new(big.Int).Div(amount, big.NewInt(2+m.Int64N(5)))
}

// served lists the given fields of each row under a path, which must have a query.
// If a page is refused, as when a reorg overtakes the cursor, it lists the refusal.
func served(run *process, path, fields string) (rows []string) {
	for url := run.url() + path; ; {
		code, body := request(run.t, url)
		if code != http.StatusOK {
			return []string{body}
		}
		var p page[map[string]any]
		check(run.t, json.Unmarshal([]byte(body), &p))
		for _, row := range p.Data {
			var values []string
			for field := range strings.FieldsSeq(fields) {
				values = append(values, fmt.Sprint(row[field]))
			}
			rows = append(rows, strings.Join(values, " "))
		}
		if url = run.url() + path + "&cursor=" + p.NextCursor; !p.HasMore {
			return rows
		}
	}
}

// serves compares what is served with want, in any order.
func (m *market) serves(path, fields string, want []string) (diff string) {
	return cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(served(m.live, path, fields))))
}

func hexOf(address common.Address) string { return hexutil.Encode(address[:]) }

func TestExampleBalances(t *testing.T) {
	m := newMarket(t)
	coin := m.Deploy(compiled(t, "Coin"), "COIN")
	m.open(t, "balances", "TOKEN="+coin.Address.Hex())
	m.trade(func() {
		from := m.someone()
		if m.number(coin, "balanceOf", from).Sign() == 0 {
			from = m.Accounts[0]
		}
		m.Send(from, coin, "transfer", m.someone(), m.partOf(m.number(coin, "balanceOf", from)))
	}, func() string {
		var want []string
		for _, holder := range m.Accounts {
			if balance := m.number(coin, "balanceOf", holder); balance.Sign() > 0 {
				want = append(want, fmt.Sprint(hexOf(holder), " ", balance))
			}
		}
		return m.serves("/balances?balance.gt=0&limit=4", "holder balance", want)
	})
}

func TestExampleNFTs(t *testing.T) {
	m := newMarket(t)
	art, items := m.Deploy(compiled(t, "Art")), m.Deploy(compiled(t, "Items"))
	m.open(t, "nfts", "ERC721="+art.Address.Hex(), "ERC1155="+items.Address.Hex())
	ownerOf := func(id *big.Int) common.Address { return m.Read(art, "ownerOf", id)[0].(common.Address) }
	m.trade(func() {
		token := big.NewInt(m.Int64N(8))
		m.Send(ownerOf(token), art, "transferFrom", ownerOf(token), m.someone(), token)

		from := m.Accounts[m.IntN(2)*m.IntN(len(m.Accounts))]
		var ids, amounts []*big.Int // A batch may name an item twice.
		for range 1 + m.IntN(2) {
			id := big.NewInt(m.Int64N(3))
			ids, amounts = append(ids, id), append(amounts, m.partOf(m.number(items, "balanceOf", from, id)))
		}
		if len(ids) == 1 {
			m.Send(from, items, "safeTransferFrom", from, m.someone(), ids[0], amounts[0], []byte{})
		} else {
			m.Send(from, items, "safeBatchTransferFrom", from, m.someone(), ids, amounts, []byte{})
		}
	}, func() string {
		var owners, holdings []string
		for id := range int64(8) {
			owners = append(owners, fmt.Sprint(id, " ", hexOf(ownerOf(big.NewInt(id)))))
		}
		for id := range int64(3) {
			for _, holder := range m.Accounts {
				if balance := m.number(items, "balanceOf", holder, big.NewInt(id)); balance.Sign() > 0 {
					holdings = append(holdings, fmt.Sprint(id, " ", hexOf(holder), " ", balance))
				}
			}
		}
		return m.serves("/owners?limit=5", "token_id owner", owners) + m.serves("/holdings?balance.gt=0", "id holder balance", holdings)
	})
	m.holds("select (count(*) > 0)::text from sluice.item_transfer_batch where ids[1] = ids[2] and amounts[1] > 0", "true")
}

func TestExampleLoans(t *testing.T) {
	t.Parallel()
	node := devchaintest.Start(t, devchain.Config{Workload: devchain.Loans, Seed: 1, Scale: 0.2})
	_, run := runExample(t, "loans", "RPC_URL="+node.URL)
	statuses := map[common.Hash]string{
		topicOf("LoanCreated(uint256,address,uint256,uint64)"): "open",
		topicOf("LoanRepaid(uint256,address,uint256)"):         "repaid",
		topicOf("LoanLiquidated(uint256,address,uint256)"):     "liquidated",
	}
	run.ready()
	for _, depth := range []uint64{0, 20, 5} {
		must(node.Reorg(depth, depth+10))
		var want []string // Ids count from 1.
		for _, log := range node.Logs(1, node.Info().Head) {
			if status := statuses[log.Topics[0]]; status == "open" {
				want = append(want, fmt.Sprint(log.Topics[1].Big(), " open"))
			} else if status != "" {
				want[log.Topics[1].Big().Int64()-1] = fmt.Sprint(log.Topics[1].Big(), " ", status)
			}
		}
		slices.Reverse(want)
		run.until(func() string { return cmp.Diff(want, served(run, "/loans?limit=50", "loan_id status")) })
		for _, status := range statuses {
			if !slices.ContainsFunc(want, func(loan string) bool { return strings.HasSuffix(loan, status) }) {
				t.Fatalf("no loan is %s", status)
			}
		}
	}
}
