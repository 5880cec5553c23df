//go:build unix

package ens

import (
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"sluice"
	"sluice/ens/index"
	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
)

// A namesRow is a row of ens_names, with zero values for nulls.
type namesRow struct {
	Node                          sluice.Hash
	Name, Version, Status, Expiry string
	Owner, Resolver               sluice.Address
	IsWrapped, IsIndexed          bool
}

func (n *node) listNamesView() []namesRow {
	n.Helper()
	rows, _ := n.db.Query(n.Context(), `
		select node, coalesce(name, ''), version, coalesce(status, ''), coalesce(expiry_timestamp::text, ''),
		       coalesce(effective_owner_address, $1), coalesce(resolver_address, $1), is_wrapped, is_indexed
		from sluice.ens_names`, nobody[:])
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[namesRow])
	check(n.T, err)
	return all
}

// assertNamesViewMatchesAPI compares every row of ens_names with whois, and returns the rows by node.
func (n *node) assertNamesViewMatchesAPI() map[sluice.Hash]namesRow {
	n.Helper()
	rows, request := n.listNamesView(), bulkNames{}
	for _, row := range rows {
		request.Namehashes = append(request.Namehashes, row.Node.Hex())
	}
	byNode := map[sluice.Hash]namesRow{}
	for i, result := range post[bulkResults](n, "/api/whois/bulk", request, http.StatusOK).Results {
		d := result.Domain
		if d == nil {
			n.Fatalf("whois lacks %+v", rows[i])
		}
		same(n, "the row of ens_names", rows[i], namesRow{
			d.Namehash, d.FullName, d.Version, d.Status, d.Expiry, sluice.Address(d.Effective), sluice.Address(d.Resolver), d.IsWrapped, true,
		})
		byNode[d.Namehash] = rows[i]
	}
	return byNode
}

func (n *node) assertNamesViewMatchesRecording(r *recording) {
	rows := n.assertNamesViewMatchesAPI()
	for _, name := range r.Names {
		// A registry under several names has rows only under the first.
		if row, found := rows[name.Node]; found || name.Derived.Version != "v2" {
			same(n, "the owner in ens_names of "+name.typed(), address(row.Owner), name.Derived.EffectiveOwner)
			same(n, "the status in ens_names of "+name.typed(), row.Status == name.Derived.Status || !found, true)
		}
	}
}

func TestNamesViewHasHealedNamesAndIsServed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	long, healedLong := strings.Repeat("a", 9000), strings.Repeat("b", 300)
	w.importLabels("vitalik\n" + healedLong + "\n")
	w.mine(reveal(long), reveal("NOT NORMALIZED"), newOwner(aliceNode, "NOT NORMALIZED", bob), newOwner(aliceNode, healedLong, bob),
		newOwner(aliceNode, long, bob), newOwner(index.Subnode(aliceNode, hash(long)), long, alice))
	rows := w.assertNamesViewMatchesAPI()
	same(w.node, "the number of rows", len(rows), 6)
	same(w.node, "the healed name", rows[index.Subnode(aliceNode, hash(healedLong))].Name, healedLong+".vitalik.eth")

	served := get[struct{ Data []struct{ Name string } }](w.node, "/v1/tables/ens_names?effective_owner_address="+bob.Hex(), http.StatusOK)
	same(w.node, "the number of names served for an owner", len(served.Data), 3)
	get[struct{}](w.node, "/v1/tables/ens_domains?owner="+bob.Hex(), http.StatusBadRequest)
}

// Before the registrar's first block, ens_domains has the old registry's names with no expiry.
func TestNamesViewIsEmptyWhileTheNodeIsBelowTheFirstUsableBlock(t *testing.T) {
	t.Parallel()
	chain := devchaintest.Start(t, devchain.Config{Workload: devchain.Scripted})
	_, err := chain.Append([]devchain.Log{newOwner(index.ETH, "vitalik", alice)})
	check(t, err)
	n := startNode(t, chain.URL, "{start: 1}")
	same(n, "the number of rows at the first usable block", len(n.listNamesView()), 1)
	n.exec("update sluice._chains set head = 0") // ens.start cannot give the old registry an earlier block.
	get[struct{}](n, "/api/whois/vitalik.eth", http.StatusServiceUnavailable)
	same(n, "the number of rows below the first usable block", len(n.listNamesView()), 0)
}
