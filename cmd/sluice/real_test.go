//go:build unix

package main

import (
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"testing"

	"sluice/internal/localpg/pgtest"
)

func (p *project) indexAnyTransfer(chain string, start int) {
	p.configure("chains: {real: {%s}}\ncontracts: {erc20: {address: any, start: %d, events: ['%s']}}", chain, start, transferEvent)
}

// hasTransfersOf requires the rows to be the ERC-20 transfers in the recording's files.
func (p *project) hasTransfersOf(r recording) {
	p.t.Helper()
	var want []string
	for _, block := range r {
		time := readPart[recordedBlock](block, "block").Timestamp
		for _, log := range logsOf(block) {
			if len(log.Topics) == 3 && log.Topics[0] == transferTopic && len(log.Data) >= 32 {
				want = append(want, fmt.Sprintf("%d %d %d %x %x %x %x %d", log.BlockNumber, log.LogIndex, time, log.TransactionHash,
					log.Address, log.Topics[1][12:], log.Topics[2][12:], new(big.Int).SetBytes(log.Data[:32])))
			}
		}
	}
	if len(want) == 0 {
		p.t.Fatal("the recording has no transfer")
	}
	p.holds(`
		select concat_ws(' ', block_number, log_index, extract(epoch from block_time)::bigint, encode(tx_hash, 'hex'),
		                 encode(address, 'hex'), encode("from", 'hex'), encode("to", 'hex'), value)
		from sluice.erc20_transfer order by block_number, log_index`, want...)
	p.t.Log(len(want), "transfers")
}

func TestEveryTransferOnMainnet(t *testing.T) {
	t.Parallel()
	const first, last = 19543670, 19543696
	r, p := recorded(t, "mainnet-standin", first, last), newProject(t, pgtest.URL(t))
	p.indexAnyTransfer("id: 1, rpc: "+r.replay(t, 1), first)
	p.once().exits(0)
	p.hasTransfersOf(r)
}

func TestEveryTransferAcrossPolygonsReorgs(t *testing.T) {
	t.Parallel()
	const first, last = 13522908, 13522962
	canonical, p := recorded(t, "polygon", first, last), newProject(t, pgtest.URL(t))
	var branches []recording
	for _, orphans := range [][2]int{{13522944, 13522946}, {13522952, 13522954}, {13522959, 13522959}} {
		branches = append(branches, slices.Concat(canonical[:orphans[0]-first], recorded(t, "polygon-orphaned", orphans[0], orphans[1])))
	}
	for _, branch := range append(branches, canonical) {
		p.indexAnyTransfer("id: 137, finality: 64, rpc: "+branch.replay(t, 137), first)
		p.once().exits(0)
		p.hasTransfersOf(branch)
	}
	p.holds("select count(*)::text from sluice._unwinds", "3")
}

func TestEveryRecordedBlockIsStored(t *testing.T) {
	t.Parallel()
	for _, run := range listedRuns(t) {
		t.Run(fmt.Sprint(run.chain, " ", run.first), func(t *testing.T) {
			t.Parallel()
			r, p := recorded(t, run.chain, run.first, run.last), newProject(t, pgtest.URL(t))
			include := "transactions"
			for part, files := range map[string]string{"logs": "logs", "logs, receipts": "receipts", "traces": "traces*"} {
				if r.has(files) {
					include += ", " + part
				}
			}
			const config = "chains: {real: {id: %d, rpc: %s%s}}\nblocks: {start: %d, include: [%s]}"
			url := r.replay(t, run.chainID)
			p.configure(config, run.chainID, url, "", run.first, include)
			if run.chain == "mainnet-standin" || run.chain == "polygon-truncated" {
				if refusal := p.once().exits(1); !strings.Contains(refusal, "verify: basic") {
					t.Errorf("the refusal names no remedy:\n%s", refusal)
				}
				p.holds("select count(*)::text from sluice.blocks", "0")
				p.configure(config, run.chainID, url, ", verify: basic", run.first, include)
			}
			p.once().exits(0)

			p.holds("select count(*)::text from sluice.blocks", fmt.Sprint(len(r)))
			p.holds("select count(*)::text from sluice.transactions", run.transactions)
			if strings.Contains(include, "logs") {
				p.holds("select count(*)::text from sluice.logs", run.logs)
			}
			if strings.Contains(include, "receipts") {
				p.holds("select count(gas_used)::text from sluice.transactions", run.transactions)
			}
			if strings.Contains(include, "traces") {
				p.holds("select count(*)::text from sluice.traces where depth = 0", run.transactions)
			}
		})
	}
}

func TestBlockRoutesOnRealBlocks(t *testing.T) {
	t.Parallel()
	const first, last, weth = 19433902, 19433903, "0xC02aaA39b223FE8D0A0e5C4F27eAD9083C756Cc2"
	r, p := recorded(t, "mainnet", first, last), newProject(t, pgtest.URL(t))
	p.configure("chains: {mainnet: {id: 1, rpc: %s}}\nblocks: {start: %d, include: [logs, receipts]}", r.replay(t, 1), first)
	run := p.run()
	run.ready()
	api := run.url() + "/v1"

	older, newer := readPart[recordedBlock](r[0], "block"), readPart[recordedBlock](r[1], "block")
	for id, want := range map[string]string{"latest": newer.Hash, fmt.Sprint(first): older.Hash, older.Hash: older.Hash} {
		if got := get[struct{ Hash string }](t, api+"/blocks/"+id).Hash; got != want {
			t.Errorf("block %s has hash %s; want %s", id, got, want)
		}
	}
	if code, body := request(t, fmt.Sprint(api, "/blocks/", last+1)); code != http.StatusNotFound {
		t.Errorf("a block past the head: %d %s", code, body)
	}

	type position struct {
		Block uint64 `json:"block_number"`
		Index uint64 `json:"log_index"`
	}
	logs := slices.Concat(logsOf(r[0]), logsOf(r[1]))
	var ofTransaction, ofWETH []position
	for _, log := range logs {
		at := position{uint64(log.BlockNumber), uint64(log.LogIndex)}
		if log.TransactionHash == logs[0].TransactionHash {
			ofTransaction = append(ofTransaction, at)
		}
		if log.Address.Hex() == weth {
			ofWETH = append(ofWETH, at)
		}
	}
	if got := get[struct{ Logs []position }](t, api+"/transactions/"+logs[0].TransactionHash.Hex()).Logs; !slices.Equal(got, ofTransaction) {
		t.Errorf("a transaction has logs %v; want %v", got, ofTransaction)
	}
	if got := pages[position](t, api+"/addresses/"+weth+"/events?limit=20"); len(got) <= 20 || !slices.Equal(got, ofWETH) {
		t.Errorf("WETH has events %v; want %v", got, ofWETH)
	}

	const usdt = "0xdac17f958d2ee523a2206206994597c13d831ec7"
	var want []struct{ Hash string }
	for _, tx := range slices.Backward(slices.Concat(older.Transactions, newer.Transactions)) {
		if tx.From == usdt || tx.To == usdt {
			want = append(want, struct{ Hash string }{tx.Hash})
		}
	}
	if got := pages[struct{ Hash string }](t, api+"/addresses/"+usdt+"/transactions?limit=3"); len(got) <= 3 || !slices.Equal(got, want) {
		t.Errorf("USDT has transactions %v; want %v", got, want)
	}
}
