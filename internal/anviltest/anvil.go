// Package anviltest gives tests a real EVM node and real compiled contracts.
//
// The tools come from npm on first use, at pinned versions. Every function
// fails the test rather than return an error.
package anviltest

import (
	"bufio"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/rpc"
)

// Anvil is a node that lasts as long as its test.
type Anvil struct {
	URL      string           // Serves HTTP, and WebSocket under ws://.
	Accounts []common.Address // Funded and unlocked.

	t      testing.TB
	stop   func()
	client *rpc.Client
}

// Start runs anvil, with any further flags, on a free loopback port.
func Start(t testing.TB, args ...string) *Anvil {
	t.Helper()
	return start(t, "0", args)
}

// Restart stops the node, and runs a new chain at the same URL.
func (a *Anvil) Restart(args ...string) {
	a.t.Helper()
	a.stop()
	*a = *start(a.t, a.URL[strings.LastIndex(a.URL, ":")+1:], args)
}

func start(t testing.TB, port string, args []string) *Anvil {
	t.Helper()
	// The package's launcher would stand between us and the process to kill.
	platform := strings.Replace(runtime.GOOS, "windows", "win32", 1) + "-" + runtime.GOARCH
	program := filepath.Join(tools(t), "node_modules", "@foundry-rs", "anvil-"+platform, "bin", "anvil")
	cmd := exec.CommandContext(t.Context(), program, append([]string{"--host", "127.0.0.1", "--port", port}, args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())

	address, ok := listeningAt(stdout)
	if !ok {
		err := cmd.Wait()
		t.Fatalf("anvil did not start: %v\n%s", err, &stderr)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_, _ = io.Copy(io.Discard, stdout) // It logs every call, and would block on a full pipe.
		_ = cmd.Wait()                     // It is killed when the test ends.
	}()
	a := &Anvil{URL: "http://" + address, t: t, stop: func() {
		_ = cmd.Process.Kill() // It may have exited.
		<-exited
	}}
	t.Cleanup(a.stop)
	a.client, err = rpc.Dial(a.URL)
	check(t, err)
	t.Cleanup(a.client.Close)
	a.Call(&a.Accounts, "eth_accounts")
	return a
}

func listeningAt(output io.Reader) (address string, ok bool) {
	for lines := bufio.NewScanner(output); !ok && lines.Scan(); {
		address, ok = strings.CutPrefix(lines.Text(), "Listening on ")
	}
	return address, ok
}

// Call makes a JSON-RPC call and decodes its answer into result, unless that is nil.
func (a *Anvil) Call(result any, method string, params ...any) {
	a.t.Helper()
	if err := a.client.CallContext(a.t.Context(), result, method, params...); err != nil {
		a.t.Fatalf("%s: %v", method, err)
	}
}

// Deployed is a contract at an address.
type Deployed struct {
	Contract
	Address common.Address
}

// Deploy creates the contract from the first account and waits until it is mined.
func (a *Anvil) Deploy(contract Contract, args ...any) Deployed {
	a.t.Helper()
	input, err := contract.ABI.Pack("", args...)
	check(a.t, err)
	hash := a.submit(transaction{From: a.Accounts[0], Input: slices.Concat(contract.Bytecode, input)})
	return Deployed{contract, a.Receipt(hash).ContractAddress}
}

// DeployAt is Deploy at a chosen address, where the constructor is run as a call.
func (a *Anvil) DeployAt(address common.Address, contract Contract, args ...any) Deployed {
	a.t.Helper()
	input, err := contract.ABI.Pack("", args...)
	check(a.t, err)
	a.Call(nil, "anvil_setCode", address, hexutil.Bytes(slices.Concat(contract.Bytecode, input)))
	construct := transaction{From: a.Accounts[0], To: &address, Gas: ampleGas}
	var code hexutil.Bytes
	a.Call(&code, "eth_call", construct, "latest")
	a.Receipt(a.submit(construct))
	a.Call(nil, "anvil_setCode", address, code)
	return Deployed{contract, address}
}

// Send calls a method in a transaction and waits until it is mined.
func (a *Anvil) Send(from common.Address, to Deployed, method string, args ...any) *types.Receipt {
	a.t.Helper()
	return a.Receipt(a.Submit(from, to, method, args...))
}

// Try is Send for a call that may revert, and reports whether it succeeded.
func (a *Anvil) Try(from common.Address, to Deployed, method string, args ...any) bool {
	a.t.Helper()
	return a.mined(a.Submit(from, to, method, args...)).Status == types.ReceiptStatusSuccessful
}

// Submit is Send without the wait, for tests that mine blocks themselves.
func (a *Anvil) Submit(from common.Address, to Deployed, method string, args ...any) common.Hash {
	a.t.Helper()
	input, err := to.ABI.Pack(method, args...)
	check(a.t, err)
	return a.submit(transaction{From: from, To: &to.Address, Input: input, Gas: ampleGas})
}

// Read calls a method at the head, outside a transaction, and returns its outputs.
func (a *Anvil) Read(contract Deployed, method string, args ...any) []any {
	a.t.Helper()
	input, err := contract.ABI.Pack(method, args...)
	check(a.t, err)
	var answer hexutil.Bytes
	a.Call(&answer, "eth_call", transaction{To: &contract.Address, Input: input}, "latest")
	outputs, err := contract.ABI.Unpack(method, answer)
	check(a.t, err)
	return outputs
}

// Receipt waits for a transaction to be mined, and requires that it succeeded.
func (a *Anvil) Receipt(hash common.Hash) *types.Receipt {
	a.t.Helper()
	receipt := a.mined(hash)
	if receipt.Status != types.ReceiptStatusSuccessful {
		a.t.Fatalf("transaction %s reverted; its receipt: %+v", hash, receipt)
	}
	return receipt
}

func (a *Anvil) mined(hash common.Hash) (receipt *types.Receipt) {
	a.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if a.Call(&receipt, "eth_getTransactionReceipt", hash); receipt != nil {
			return receipt
		}
	}
	a.t.Fatalf("transaction %s was not mined", hash)
	return nil
}

// ampleGas spares an estimate, which falls short where the cost depends on the block's time.
const ampleGas = 5_000_000

type transaction struct {
	From  common.Address  `json:"from"`
	To    *common.Address `json:"to,omitempty"`
	Input hexutil.Bytes   `json:"input"`
	Gas   hexutil.Uint64  `json:"gas,omitempty"`
}

func (a *Anvil) submit(tx transaction) (hash common.Hash) {
	a.t.Helper()
	a.Call(&hash, "eth_sendTransaction", tx)
	return hash
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal("anviltest:", err)
	}
}
