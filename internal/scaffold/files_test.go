package scaffold

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"sluice/internal/config"
	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
)

func anyNode(t *testing.T) string {
	return devchaintest.Start(t, devchain.Config{Workload: devchain.Scripted}).URL
}

func TestTheURLJoinsAnEnvAsItIs(t *testing.T) {
	url := anyNode(t)
	utf16 := func(text string) string {
		return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
	}
	for _, tc := range []struct{ name, before, after string }{
		{"no last newline", "A=1", "A=1\nRPC_URL=" + url + "\n"},
		{"a comment last", "# note", "# note\nRPC_URL=" + url + "\n"},
		{"Windows line ends", "A=1\r\n", "A=1\r\nRPC_URL=" + url + "\r\n"},
		{"UTF-16", utf16("A=1\r\nB=2"), utf16("A=1\r\nB=2\r\nRPC_URL=" + url + "\r\n")},
		{"a blank to fill in", "RPC_URL=\n", "RPC_URL=\nRPC_URL=" + url + "\n"},
		{"the same URL", "export RPC_URL='" + url + "'", "export RPC_URL='" + url + "'"},
		{"another URL", "RPC_URL=http://a\n", "RPC_URL=http://a\nMAINNET_RPC_URL=" + url + "\n"},
		{"two others", "RPC_URL=http://a\nMAINNET_RPC_URL=http://b\n", "RPC_URL=http://a\nMAINNET_RPC_URL=http://b\nMAINNET_RPC_URL_2=" + url + "\n"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			d := newDesk(t, ".env", tc.before)
			got := d.run(Options{RPC: url, Template: "blocks"}).Config.Chains[0].Endpoints[0].URL
			if got != url || d.read(".env") != tc.after {
				t.Errorf("the config has %s, and .env is %q; want %q", got, d.read(".env"), tc.after)
			}
			if mode := must(os.Stat(d.path(".env"))).Mode(); mode != 0o600 && tc.before != tc.after {
				t.Errorf("the mode is %s", mode)
			}
		})
	}
}

func FuzzAURLSurvivesEnv(f *testing.F) {
	for _, rest := range []string{"k", "?a=$b&c=$(d)", "${HOME}", "$${x}", "#x", "'", `"`, `'"`, `\n`, `'\`, "`a`'", "é", `\"`} {
		f.Add(rest)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		url := "https://u:p$w@node.example/" + rest
		d := newDesk(t, ".env", "RPC_URL="+envValue(url)+"\n")
		if !config.IsEndpoint(d.path("sluice.yaml"), url) {
			t.Skip()
		}
		if got, _, err := config.Variable(d.path("sluice.yaml"), "RPC_URL"); got != url {
			t.Errorf("%q came back as %q, %v", url, got, err)
		}
	})
}

func (d *desk) git(args ...string) (string, error) {
	if _, err := exec.LookPath("git"); err != nil {
		d.Skip("git is not installed")
	}
	output, err := exec.Command("git", append([]string{"-C", d.dir}, args...)...).Output()
	return string(output), err
}

func TestGitIgnoresTheSecrets(t *testing.T) {
	url := anyNode(t)
	for before, added := range map[string]string{
		"out":                "\n.env\n.sluice/\n",
		"/.env\r\n":          ".sluice/\r\n",
		".env*\n.sluice\n":   "",
		".env/\n.sluice/\n":  ".env\n",
		"[!.]*\n":            ".env\n.sluice/\n",
		".*\n!.env\n":        ".env\n",
		"# .env\n .sluice\n": ".env\n.sluice/\n",
	} {
		d := newDesk(t, ".gitignore", before, ".sluice/data", "")
		must(d.git("init"))
		d.run(Options{RPC: url, Template: "blocks"})
		if ignored, _ := d.git("check-ignore", ".env", ".sluice/data"); ignored != ".env\n.sluice/data\n" || d.read(".gitignore") != before+added {
			t.Errorf("from %q came %q, and git ignores %q", before, d.read(".gitignore"), ignored)
		}
	}
}

func TestATrackedEnvGetsNoKey(t *testing.T) {
	url, d := anyNode(t), newDesk(t, ".env", "A=1\n")
	must(d.git("init"))
	must(d.git("add", "-f", ".env"))
	if _, err := d.try(Options{RPC: url, Template: "blocks"}); err == nil || !strings.Contains(err.Error(), "git rm --cached") {
		t.Errorf("got %v", err)
	}
	t.Setenv("RPC_URL", url)
	if d.run(Options{Template: "blocks"}); d.read(".env") != "A=1\n" {
		t.Errorf(".env is %q", d.read(".env"))
	}
}

func TestNothingIsWrittenThroughALink(t *testing.T) {
	url := anyNode(t)
	for _, name := range []string{".env", ".gitignore"} {
		d := newDesk(t, "shared", "A=1\n")
		if err := os.Symlink("shared", d.path(name)); err != nil {
			t.Skip(err)
		}
		before := d.files()
		if _, err := d.try(Options{RPC: url, Template: "blocks"}); err == nil || !strings.Contains(err.Error(), "is a link") {
			t.Errorf("%s: got %v", name, err)
		}
		if diff := cmp.Diff(before, d.files()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAnInterruptIsNotAMissingAnswer(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	_, err := Run(ctx, Options{Config: newDesk(t).path("sluice.yaml"), Ask: answering()})
	if err == nil || !strings.Contains(err.Error(), "interrupted") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyFoundrysDefaultProfileNamesTheArtifacts(t *testing.T) {
	for settings, want := range map[string]string{
		"[profile.default]\nsrc = 'src'\n\n[doc]\nout = 'docs'\n":                      "out",
		"[profile.lite]\nout = 'lite'\n[profile.default]\nout = \"built\"":             "built",
		"[profile.default]\r\nlibs = [\r\n  'lib',\r\n]\r\nout = 'built'\r\n[fmt]\r\n": "built",
	} {
		d := newDesk(t, "foundry.toml", settings)
		if got := foundryFolder(d.dir, "out"); got != d.path(want) {
			t.Errorf("%q gave %s; want %s", settings, got, want)
		}
	}
}

func TestARefusalLeavesEveryFileAsItWas(t *testing.T) {
	url, token := anyNode(t), devchain.Token.Hex()
	for _, tc := range []struct {
		name  string
		o     Options
		files []string
		want  string
	}{
		{"a config", Options{RPC: url, Template: "blocks"}, []string{"sluice.yaml", "mine"}, "overwrites nothing"},
		{"no node", Options{Template: "blocks"}, nil, "--rpc"},
		{"no scheme", Options{RPC: "node.example/secret"}, nil, "starts with http://"},
		{"no subject", Options{RPC: url}, nil, "--address or with --template"},
		{"no address", Options{RPC: url, Template: "erc20"}, nil, "--address"},
		{"no ABI", Options{RPC: url, Address: token, Start: "1"}, nil, "--abi"},
		{"no contract", Options{RPC: url, Address: "0x" + strings.Repeat("1", 40), Template: "erc20"}, nil, "no contract at"},
		{"a misspelt template", Options{Template: "erc712"}, nil, "did you mean erc"},
		{"a bad start", Options{Start: "-4"}, nil, "--start"},
		{"a bad name", Options{Name: "My Token"}, nil, "as in my_token"},
		{"a folder called .env", Options{RPC: url, Template: "blocks"}, []string{".env/bin/python", ""}, "is a folder"},
		{"a config that does not load", Options{RPC: url, Template: "erc20", Address: token, Start: "1", Name: "balances"},
			[]string{".env", "A=1", ".gitignore", "out"}, "nothing was written"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			d := newDesk(t, tc.files...)
			before := d.files()
			_, err := d.try(tc.o)
			if _, ok := errors.AsType[InputError](err); !ok || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "secret") {
				t.Errorf("got %v; want %q", err, tc.want)
			}
			if diff := cmp.Diff(before, d.files()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNewFoldersAreMadeAndTakenBack(t *testing.T) {
	url, d := anyNode(t), newDesk(t)
	o := Options{RPC: url, Template: "ens", Config: d.path("a/b/c.yaml")}
	if _, err := d.try(o); err == nil || len(d.files()) != 1 { // This program has no ENS.
		t.Errorf("got %v, and %v", err, d.files())
	}
	o.Template = "blocks"
	d.run(o)
	d.contains(d.read("a/b/.env"), url)
}

func TestWrongAnswersAreAskedForAgain(t *testing.T) {
	node := devchaintest.Start(t, devchain.Config{Workload: devchain.Scripted})
	d := newDesk(t, "my abi/Till.json", "event Paid(address to);")
	d.run(Options{Start: "3", Ask: answering("localhost", node.URL, "erc2O", "0x12", devchain.Token.Hex(), "absent.json", "'"+d.path("my abi/Till.json")+"'")})
	d.contains(d.said.String(), "starts with http://", "did you mean erc20", "40 hex digits", "no ABI was found", "cannot read the ABI file")
	d.contains(d.read("sluice.yaml"), "  till:\n    address: "+devchain.Token.Hex()+"\n    start: 3\n    abi: \"my abi/Till.json\"")
}

func TestTemplatesKeepOnlyTheirOwnEntries(t *testing.T) {
	url := anyNode(t)
	for template, want := range map[string]string{
		"erc20": "mine_transfer balances", "ERC-721": "mine_transfer owners", "erc1155": "mine_transfer_single mine_transfer_batch holdings",
		"uniswap": "mine_pair_created pair_sync pair_swap reserves candles",
	} {
		d := newDesk(t)
		cfg := d.run(Options{RPC: url, Template: template, Address: devchain.Token.Hex(), Start: "1_000", Name: "mine"}).Config
		var tables []string
		for _, c := range cfg.Contracts {
			for _, e := range c.Events {
				tables = append(tables, e.Table)
			}
		}
		for _, r := range cfg.Rollups {
			tables = append(tables, r.Name)
		}
		text, at := d.read("sluice.yaml"), cfg.Contracts[0].Deployments[0]
		if strings.Join(tables, " ") != want || at.Start != 1000 || at.Addresses[0] != devchain.Token || strings.Count(text, "${") != 1 || !strings.Contains(text, "from mine_") {
			t.Errorf("%s gave:\n%s", template, text)
		}
	}
}
