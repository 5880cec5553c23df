package anviltest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"
)

// Contract is what the compiler made of one contract.
type Contract struct {
	ABI      abi.ABI
	ABIJSON  json.RawMessage // As a user would save it.
	Bytecode []byte
}

// solc reads sources, by file name, and writes the compiler's standard JSON.
const solc = `
const fs = require("fs");
const files = Object.entries(JSON.parse(fs.readFileSync(0, "utf8")));
const input = {
	language: "Solidity",
	sources: Object.fromEntries(files.map(([name, content]) => [name, { content }])),
	settings: {
		evmVersion: "cancun",
		optimizer: { enabled: true },
		outputSelection: Object.fromEntries(files.map(([name]) => [name, { "*": ["abi", "evm.bytecode.object"] }])),
	},
};
process.stdout.write(require("solc").compile(JSON.stringify(input), {
	import: (path) => ({ contents: fs.readFileSync(require.resolve(path), "utf8") }),
}));`

type solcOutput struct {
	Errors    []struct{ Severity, FormattedMessage string }
	Contracts map[string]map[string]struct {
		ABI json.RawMessage
		EVM struct{ Bytecode struct{ Object string } }
	}
}

// Compile turns Solidity sources, by file name, into their contracts, by name.
// Sources may import one another and @openzeppelin/contracts.
func Compile(t testing.TB, sources map[string]string) map[string]Contract {
	t.Helper()
	output := runSolc(t, sources)
	for _, problem := range output.Errors {
		if problem.Severity == "error" {
			t.Fatal(problem.FormattedMessage)
		}
	}
	contracts := map[string]Contract{}
	for _, file := range output.Contracts {
		for name, compiled := range file {
			if _, taken := contracts[name]; taken {
				t.Fatalf("two contracts are named %s; rename one", name)
			}
			contracts[name] = newContract(t, compiled.ABI, compiled.EVM.Bytecode.Object)
		}
	}
	return contracts
}

func runSolc(t testing.TB, sources map[string]string) (output solcOutput) {
	t.Helper()
	dir := tools(t)
	input, err := json.Marshal(sources)
	check(t, err)
	text := cached(t, filepath.Join(dir, digest(append([]byte(solc), input...))+".json"), func() []byte {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), "node", "-e", solc)
		cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(input), &stderr
		text, err := cmd.Output()
		if err != nil {
			t.Fatalf("solc: %v\n%s", err, &stderr)
		}
		return text
	})
	check(t, json.Unmarshal(text, &output))
	return output
}

// ERC20 is OpenZeppelin's token. Its constructor takes the supply, a *big.Int,
// and mints it to the deployer.
func ERC20(t testing.TB) Contract {
	t.Helper()
	const source = `// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";

contract Token is ERC20 {
    constructor(uint256 supply) ERC20("Token", "TKN") { _mint(msg.sender, supply); }
}`
	return Compile(t, map[string]string{"Token.sol": source})["Token"]
}

// UniswapV2 is one of Uniswap's contracts as it was published: Factory or Pair.
func UniswapV2(t testing.TB, name string) Contract {
	t.Helper()
	return published(t, filepath.Join(tools(t), "node_modules", "@uniswap", "v2-core", "build", "UniswapV2"+name+".json"))
}

// ENS is one of ENS's contracts of 2017 to 2020 as it was published, such as ens/ENSRegistry.
func ENS(t testing.TB, name string) Contract {
	t.Helper()
	dir := install(t, "@ensdomains/ens-archived-contracts@0.0.2")
	return published(t, filepath.Join(dir, "node_modules", "@ensdomains", "ens-archived-contracts", "abis", name+".json"))
}

func published(t testing.TB, path string) Contract {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	var artifact struct {
		ABI         json.RawMessage
		Bytecode    string
		OldBytecode string `json:"unlinked_binary"`
	}
	check(t, json.Unmarshal(text, &artifact))
	return newContract(t, artifact.ABI, cmp.Or(artifact.Bytecode, artifact.OldBytecode))
}

func newContract(t testing.TB, abiJSON json.RawMessage, bytecode string) Contract {
	t.Helper()
	parsed, err := abi.JSON(bytes.NewReader(abiJSON))
	check(t, err)
	return Contract{parsed, abiJSON, common.FromHex(bytecode)}
}
