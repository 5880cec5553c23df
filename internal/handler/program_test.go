package handler_test

import (
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/jackc/pgx/v5"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/localpg/pgtest"
)

func TestTheExampleBuildsOutsideTheModuleAndIsExactAfterACodeChange(t *testing.T) {
	node, url := devchaintest.Start(t, devchain.Config{Workload: devchain.Dense, Seed: 1, Scale: 0.005}), pgtest.URL(t)
	root, dir := must(filepath.Abs("../..")), t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS(filepath.Join(root, "examples", "handler"))))
	must(0, os.WriteFile(filepath.Join(dir, "go.sum"), must(os.ReadFile(filepath.Join(root, "go.sum"))), 0o600))
	runCommand := func(words ...string) {
		command := exec.CommandContext(t.Context(), words[0], words[1:]...)
		command.Dir = dir
		command.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off",
			"TOKEN="+devchain.Token.Hex(), "START=1", fmt.Sprint("CHAIN_ID=", node.Info().ChainID), "RPC_URL="+node.URL, "DATABASE_URL="+url)
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", words, err, output)
		}
	}
	runCommand("go", "mod", "edit", "-replace", "sluice="+root)
	runCommand("go", "test", "-mod=mod", "-vet=off")

	// The first build has a bug. The second has the same version, and must replace its rows.
	mainPath := filepath.Join(dir, "main.go")
	source := string(must(os.ReadFile(mainPath)))
	for _, code := range []string{strings.Replace(source, "Balance.Sub(", "Balance.Add(", 1), source} {
		must(0, os.WriteFile(mainPath, []byte(code), 0o600))
		runCommand("go", "run", ".", "run", "--once", "--listen", "127.0.0.1:0")
	}

	balances, transfer := map[common.Hash]*big.Int{}, crypto.Keccak256Hash([]byte("Transfer(address,address,uint256)"))
	for _, l := range node.Logs(1, node.Info().Head) {
		if l.Address != devchain.Token || l.Topics[0] != transfer {
			continue
		}
		for i, sign := range []int64{-1, 1} {
			change := new(big.Int).Mul(new(big.Int).SetBytes(l.Data), big.NewInt(sign))
			if before := balances[l.Topics[1+i]]; before != nil {
				change.Add(change, before)
			}
			balances[l.Topics[1+i]] = change
		}
	}
	var want []string
	for holder, balance := range balances {
		want = append(want, fmt.Sprintf(`\x%x %d`, holder[12:], balance))
	}
	slices.Sort(want)
	w := &world{t: t, sql: must(pgx.Connect(t.Context(), url))}
	defer w.sql.Close(t.Context())
	if equal(t, w.strings("select format('%s %s', holder, balance) from sluice.balances order by holder"), want); len(want) == 0 {
		t.Error("the chain has no transfers")
	}
}
