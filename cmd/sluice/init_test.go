//go:build unix

package main

import (
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"sluice/internal/anviltest"
)

const etherscanKey = "K3YK3YK3YK3YK3YK3YK3YK3YK3YK3YK3YK"

// A newcomer has a chain with a token on it, and once they have started it, a server.
type newcomer struct {
	t      testing.TB
	node   *anviltest.Anvil
	token  anviltest.Deployed
	server *process
}

// Each transcript starts in an empty folder. anvil is at $NODE, with id 1 so that
// explorers are asked, and the token at $TOKEN was deployed in block 3 with a
// supply of 1000. Only the mock of Etherscan knows its ABI, which is also at $ABI.
func TestInitTranscripts(t *testing.T) {
	t.Parallel()
	as := func(do func(*newcomer, *testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
		return func(ts *testscript.TestScript, _ bool, args []string) { do(ts.Value("newcomer").(*newcomer), ts, args) }
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/init",
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "start": as((*newcomer).start), "serves": as((*newcomer).serves),
			"transfer": as((*newcomer).transfer), "fits": as((*newcomer).fits),
		},
		Setup: func(env *testscript.Env) error {
			n := &newcomer{t: env.T().(testing.TB)}
			n.node = anviltest.Start(n.t, "--chain-id", "1")
			n.node.Call(nil, "anvil_mine", 2)
			n.token = n.node.Deploy(anviltest.ERC20(n.t), big.NewInt(1000))
			explorers := httptest.NewServer(http.HandlerFunc(n.explore))
			env.Defer(explorers.Close)
			env.Values["newcomer"], env.Cd = n, env.WorkDir+"/app"
			env.Vars = append(env.Vars, "NODE="+n.node.URL, "TOKEN="+n.token.Address.Hex(), "ABI="+env.WorkDir+"/Token.json", "KEY="+etherscanKey,
				"SOURCIFY_URL="+explorers.URL+"/sourcify", "ETHERSCAN_URL="+explorers.URL+"/etherscan", "HOME="+os.Getenv("HOME"))
			check(n.t, os.Mkdir(env.Cd, 0o755))
			return os.WriteFile(env.Getenv("ABI"), n.token.ABIJSON, 0o600)
		},
	})
}

func (n *newcomer) explore(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path != "/etherscan":
		http.Error(w, `{"match":null}`, http.StatusNotFound)
	case r.FormValue("apikey") != etherscanKey:
		fmt.Fprint(w, `{"status":"0","message":"NOTOK","result":"Missing/Invalid API Key"}`)
	default:
		fmt.Fprintf(w, `{"status":"1","result":[{"ContractName":"FiatTokenV2","ABI":%q,"blockNumber":"3"}]}`, n.token.ABIJSON)
	}
}

// start PROGRAM ARGS… runs a server until the transcript ends.
func (n *newcomer) start(ts *testscript.TestScript, args []string) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), []string{"PATH=" + ts.Getenv("PATH"), "HOME=" + ts.Getenv("HOME")}
	n.server = spawn(n.t, cmd)
	ts.Defer(func() {
		n.server.signal(os.Interrupt)
		n.server.exits(0)
	})
}

// serves PATH PATTERN waits for an answer that matches.
func (n *newcomer) serves(_ *testscript.TestScript, args []string) {
	n.server.until(func() string {
		code, body := request(n.t, n.server.url()+args[0])
		return unless(code == http.StatusOK && regexp.MustCompile(args[1]).MatchString(body), "%s gave %d: %s", args[0], code, body)
	})
}

// transfer VALUE sends that much of the token.
func (n *newcomer) transfer(_ *testscript.TestScript, args []string) {
	n.node.Send(n.node.Accounts[0], n.token, "transfer", n.node.Accounts[1], big.NewInt(must(strconv.ParseInt(args[0], 10, 64))))
}

// fits CONFIG validates it against the schema that its first line names.
func (n *newcomer) fits(ts *testscript.TestScript, args []string) {
	text := ts.ReadFile(args[0])
	schema := regexp.MustCompile(`^# yaml-language-server: \$schema=(.*)`).FindStringSubmatch(text)[1]
	ts.Check(compileSchema(n.t, ts.ReadFile(schema)).Validate(asEditorReads(n.t, text)))
}
