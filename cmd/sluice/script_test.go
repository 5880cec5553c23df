//go:build unix

package main

import (
	"errors"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/rogpeppe/go-internal/testscript"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/localpg/pgtest"
)

func topicOf(signature string) common.Hash { return crypto.Keccak256Hash([]byte(signature)) }

var transferTopic = topicOf("Transfer(address,address,uint256)")

// transfer is a log of the token, from account 0x…0a to 0x…0b.
func transfer(value int64) devchain.Log {
	return devchain.Log{
		Address: devchain.Token,
		Topics:  []common.Hash{transferTopic, {31: 0xa}, {31: 0xb}},
		Data:    common.BigToHash(big.NewInt(value)).Bytes(),
	}
}

// smallChain has ten blocks, and block n has one transfer of 100 × n.
func smallChain(t testing.TB) *devchaintest.Chain {
	node := devchaintest.Start(t, devchain.Config{Workload: devchain.Scripted})
	for n := range int64(10) {
		must(node.Append([]devchain.Log{transfer(100 * (n + 1))}))
	}
	return node
}

const scriptConfig = `chains:
  local:
    id: ${CHAIN_ID:-1}
    rpc: ${RPC_URL}
contracts:
  token:
    address: ${TOKEN}
    start: 1
    events:
      - ` + transferEvent + "\n"

// Each transcript has a smallChain at $RPC_URL, an empty database at
// $DATABASE_URL, and scriptConfig as its sluice.yaml.
func TestTranscripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			t := env.T().(testing.TB)
			env.Setenv("RPC_URL", smallChain(t).URL)
			env.Setenv("DATABASE_URL", pgtest.URL(t))
			env.Setenv("TOKEN", devchain.Token.Hex())
			env.Setenv("HOME", os.Getenv("HOME")) // where a downloaded PostgreSQL is kept
			return os.WriteFile(filepath.Join(env.WorkDir, "sluice.yaml"), []byte(scriptConfig), 0o600)
		},
	})
}

// exits CODE PROGRAM ARGS… is exec, for a program that must fail with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, failed := errors.AsType[*exec.ExitError](err); !failed || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v; want exit status %s", err, args[0])
	}
}
