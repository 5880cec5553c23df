package rpc

import (
	"bytes"
	"errors"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"sluice/internal/anviltest"
	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/convert"
	"sluice/internal/devchain"
	"sluice/internal/devchain/gen"
)

var decimals = Call{To: gen.Token, Data: common.FromHex("0x313ce567")}

func tokenNode() *devchain.Node {
	return must(devchain.New(devchain.Config{Workload: devchain.Dense, Scale: 0.001}))
}

func TestCallsWithoutMulticallGoInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := tokenNode()
		c := connect(node)
		calls := slices.Repeat([]Call{decimals, {To: gen.Token, Data: common.FromHex("0x95d89b41")}, {To: gen.Token, Data: []byte{1}}}, 10)
		for range 2 {
			for got := range slices.Chunk(must(c.Calls(t.Context(), tip(node), calls)), 3) {
				if got[0][31] != 6 || !bytes.HasPrefix(got[1][64:], []byte("USDC")) || got[2] != nil {
					t.Fatalf("got %x", got)
				}
			}
		}
		if s := node.Stats(false); s.Calls[getCode] != 1 || s.Calls[ethCall] != 60 || s.HTTPRequests != 3 {
			t.Errorf("it took %v in %d requests", s.Calls, s.HTTPRequests)
		}
		if _, err := c.Calls(t.Context(), chain.Ref{Number: tip(node).Number, Hash: chain.Hash{1}}, calls); !errors.Is(err, ErrUnavailable) {
			t.Errorf("at a block of another branch: %v", err)
		}
	})
}

func TestOnlyTheEVMsFailuresAreNil(t *testing.T) {
	for want, messages := range map[string][]string{
		"nil": {
			"execution reverted", "execution reverted: rate limit", "execution reverted: missing trie node", "Execution reverted 0x",
			"out of gas", "invalid opcode: INVALID", "invalid jump destination", "stack underflow (0 <=> 1)", "return data out of bounds",
			"EVM error: InvalidFEOpcode", "EVM error: OpcodeNotFound", "EVM error MemoryOOG", "out of gas: gas required exceeds: 50000000",
			"VM execution error. Reverted 0x", "VM execution error revert", "VM execution error BadInstruction", "Bad jump destination",
			"call returned result on length 200000 exceeding --rpc.returndata.limit 100000",
		},
		"unavailable": {
			"missing trie node 9a3d (path ) state 0x9a3d is not available", "historical state 177d is not available", "header for hash not found",
			"No state available for block 0x3f", "World state unavailable", "state at block #5 is pruned", "VM execution error MissingTrieNodeException",
		},
		"later": {"rate limit exceeded", "execution aborted (timeout = 5s)", "internal error", "EVM error FatalExternalError", "VM execution error"},
	} {
		for _, message := range messages {
			bubble(t, message, func(t *testing.T) {
				node := tokenNode()
				answers, err := connect(editing(node, func(q request, a *answer) {
					if q.Method == ethCall && !bytes.Contains(q.Params[0], []byte("313ce567")) {
						a.fail(-32000, message)
					}
				})).Calls(t.Context(), tip(node), []Call{{To: gen.Token}, decimals})
				var got string
				switch {
				case err == nil && answers[0] == nil && len(answers[1]) == 32:
					got = "nil"
				case errors.Is(err, ErrUnavailable):
					got = "unavailable"
				case err != nil && !Stops(err):
					got = "later"
				}
				if got != want {
					t.Errorf("got %x, %v; want %s", answers, err, want)
				}
			})
		}
	}
}

const callees = `// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

contract Aggregator {
    struct Job { address to; bool optional; bytes input; }
    struct Done { bool ok; bytes output; }

    function aggregate3(Job[] calldata jobs) external returns (Done[] memory done) {
        done = new Done[](jobs.length);
        for (uint i; i < jobs.length; i++) {
            (done[i].ok, done[i].output) = jobs[i].to.call(jobs[i].input);
            require(done[i].ok || jobs[i].optional);
        }
    }
}

contract Callee {
    function echo(uint n) external pure returns (uint) { return n; }
    function fed(uint n) external view returns (uint) { return gasleft() > 2_000_000 ? n : 0; }
    function refuse(uint) external pure { revert("rate limit"); }
    function burn(uint) external pure { assembly { invalid() } }
    function exhaust(uint) external pure { assembly { return(0, 0xffffffff) } }
    function flood(uint n) external pure { assembly { return(0, n) } }

    uint counter;
    function increment() external returns (uint) { return ++counter; }
    function getCounter() external view returns (uint) { return counter; }
    function getSender() external view returns (address) { return msg.sender; }
    function callZeroAddress() external view returns (bool ok, bytes memory output) { return address(0).staticcall("x"); }
}`

// startMulticallNode returns a node that has Multicall3, and the Callee deployed on it.
func startMulticallNode(t *testing.T) (*anviltest.Anvil, anviltest.Deployed) {
	node, contracts := anviltest.Start(t, "--chain-id", "1"), anviltest.Compile(t, map[string]string{"Callees.sol": callees})
	var code hexutil.Bytes
	node.Call(&code, getCode, node.Deploy(contracts["Aggregator"]).Address, "latest")
	node.Call(nil, "anvil_setCode", "0xcA11bde05977b3631167028862bE2a173976CA11", code)
	return node, node.Deploy(contracts["Callee"])
}

func TestCallsThroughMulticall(t *testing.T) {
	node, callee := startMulticallNode(t)
	call := func(name string, n int) Call {
		return Call{To: callee.Address, Data: must(callee.ABI.Pack(name, big.NewInt(int64(n))))}
	}

	var sent atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(node.URL)))
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls, _ := peek(r)
		sent.Add(int64(len(calls)))
		proxy.ServeHTTP(w, r)
	}))
	defer counter.Close()
	c := dial(t, config.Endpoint{URL: counter.URL})
	at := must(c.Head(t.Context(), chain.Latest)).Ref()
	must(c.hasMulticall(t.Context(), at))
	c.endpoints[0].slowest[ethCall] = requestTimeout // On a busy machine, a hedge would spoil the count.

	for name, tc := range map[string]struct {
		odd       Call
		want      []byte
		neighbour string
		n, most   int
	}{
		"all is well":        {call("flood", 3), make([]byte, 3), "echo", 250, 3},
		"B39 no code":        {Call{To: address(1000)}, []byte{}, "echo", 20, 1},
		"a revert":           {call("refuse", 0), nil, "echo", 20, 3},
		"an invalid opcode":  {call("burn", 0), nil, "fed", 20, 3},
		"out of gas":         {call("exhaust", 0), nil, "fed", 20, 3},
		"too long an answer": {call("flood", maxCallAnswer+1), nil, "echo", 20, 1},
		"megabytes":          {call("flood", 2<<20), nil, "echo", 20, 11},
	} {
		t.Run(name, func(t *testing.T) {
			calls := convert.Each(indexes(tc.n), func(i int) Call { return call(tc.neighbour, i) })
			calls[1] = tc.odd
			sent.Store(0)
			for i, got := range must(c.Calls(t.Context(), at, calls)) {
				want := common.LeftPadBytes([]byte{byte(i)}, 32)
				if i == 1 {
					want = tc.want
				}
				if !bytes.Equal(got, want) || (got == nil) != (want == nil) {
					t.Errorf("call %d gave %.40x, want %x", i, got, want)
				}
			}
			if t.Log(sent.Load(), "calls"); sent.Load() > int64(tc.most) {
				t.Errorf("want at most %d", tc.most)
			}
		})
	}
	if _, err := c.Calls(t.Context(), chain.Ref{Number: at.Number, Hash: chain.Hash{1}}, []Call{call("echo", 1)}); !errors.Is(err, ErrUnavailable) {
		t.Errorf("at an unknown block: %v", err)
	}
}
