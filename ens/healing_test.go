//go:build unix

package ens

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"sluice/ens/index"
	"sluice/internal/devchain/devchaintest"
)

func (w *world) importLabels(content string) {
	w.Helper()
	file := filepath.Join(w.TempDir(), "labels.csv")
	check(w.T, os.WriteFile(file, []byte(content), 0o600))
	w.run("ens", "import-labels", file)
}

func (w *world) hasUnknown(want float64) {
	w.Helper()
	figures := get[struct{ Figures map[string]map[string]float64 }](w.node, "/v1/status", http.StatusOK).Figures["ens"]
	same(w.node, "the number and share of unknown labels", [2]float64{figures["unknown_labels"], figures["unknown_share"]}, [2]float64{want, want / figures["names"]})
}

func TestAnImportedLabelHealsItsNameAndDescendantsWheneverItComes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pay := index.Subnode(aliceNode, hash("pay"))
	bobs := "/api/address/" + bob.Hex() + "/domains?"
	w.importLabels("pay\nunused\n")
	w.mine(newOwner(aliceNode, "pay", alice), newOwner(pay, "me", bob), reveal("me"))
	w.lists(bobs, "me.pay."+bracketed("vitalik")+".eth")
	w.hasUnknown(1)
	_, counted, _ := strings.Cut(w.run("status"), "ens has counted: ")
	same(w.node, "what status has counted", counted, "names 4; unknown labels 1; unknown share 0.25\n")

	w.importLabels("vitalik\n")
	w.catchUp()
	isHealed := func() {
		t.Helper()
		w.lists(bobs, "me.pay.vitalik.eth")
		w.lists("/api/search-domains?q=talik&search_full_name=true", "me.pay.vitalik.eth", "pay.vitalik.eth", "vitalik.eth")
		var inSQL string
		check(t, w.db.QueryRow(t.Context(), "select sluice.ens_name(node) from sluice.ens_domains where label = 'me'").Scan(&inSQL))
		byHash := get[whoisAnswer](w.node, "/api/whois/me."+bracketed("pay")+"."+bracketed("vitalik")+".eth", http.StatusOK)
		same(w.node, "the name, in SQL and by whois,", inSQL+" "+byHash.Domain.FullName, "me.pay.vitalik.eth me.pay.vitalik.eth")
		w.hasUnknown(0)
	}
	isHealed()

	w.run("drop", "ens", "--yes")
	w.catchUp()
	isHealed()
}

// guess is a label source. It notes what it is asked, and knows one label under vitalik.eth.
func guess() {
	asked, _ := os.OpenFile("asked", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if fmt.Fprintln(asked, lines.Text()); strings.HasSuffix(lines.Text(), "\tvitalik.eth") {
			fmt.Print("wrong\r\n Shop.Vitalik.eth\n")
		}
	}
}

func TestEachSourceIsAskedOnceAndItsAnswersAreHashed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var requests atomic.Int64
	rainbow := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch common.HexToHash(path.Base(r.URL.Path)) {
		case hash("blog"):
			fmt.Fprint(rw, `{"status": "success", "label": "blog"}`)
		case hash("secret"):
			fmt.Fprint(rw, `{"status": "success", "label": "a-lie"}`)
		default:
			http.Error(rw, `{"status": "error", "error": "Label not found", "errorCode": 404}`, http.StatusNotFound)
		}
	}))
	defer rainbow.Close()
	w.chain.Intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_getTransactionByHash" {
			// The first contract of this sender is at 0xcd23…, as the yellow paper's rule gives it.
			return devchaintest.Reply{Result: json.RawMessage(`{"from": "0x6ac7ea33f8831ea9dcc53393aaa88b25a785dbf0", "to": null, "nonce": "0x0"}`)}
		}
		return w.answer(call, next)
	})
	const sender, created = "6ac7ea33f8831ea9dcc53393aaa88b25a785dbf0", "cd234a471b72ba2f1ccf0a70fcaba648a5eecd8d"
	w.configure("{start: 0, label_sources: [{rainbow: '" + rainbow.URL + "'}, {command: guess}]}")
	w.mine(reveal("vitalik"), newOwner(aliceNode, "blog", bob), newOwner(aliceNode, "shop", bob), newOwner(aliceNode, "secret", bob),
		newOwner(index.AddrReverse, sender, bob), newOwner(index.AddrReverse, created, bob))
	w.lists("/api/address/"+bob.Hex()+"/domains?",
		sender+".addr.reverse", "blog.vitalik.eth", created+".addr.reverse", "shop.vitalik.eth", bracketed("secret")+".vitalik.eth")
	w.hasUnknown(1)

	asked := func() string {
		text, err := os.ReadFile(filepath.Join(filepath.Dir(w.config), "asked"))
		check(t, err)
		return fmt.Sprint(requests.Load(), string(text))
	}
	before := asked()
	w.mine()
	same(w.node, "what has been asked after a restart", asked(), before)
}
