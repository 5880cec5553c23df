// Package live calls the Universal Resolver, resolvers and registries for what logs do not tell.
//
// An answer is the resolver's own, or an error: a gateway that fails is never
// taken to mean that a record is not set, unless it says 404.
package live

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"

	"sluice"
	"sluice/ens/ccip"
	"sluice/ens/index"
)

var contracts, _ = abi.JSON(strings.NewReader(`[
	{"type": "function", "name": "resolve", "inputs": [{"type": "bytes"}, {"type": "bytes"}], "outputs": [{"type": "bytes"}, {"type": "address"}]},
	{"type": "function", "name": "multicall", "inputs": [{"type": "bytes[]"}], "outputs": [{"type": "bytes[]"}]},
	{"type": "function", "name": "addr", "inputs": [{"type": "bytes32"}], "outputs": [{"type": "address"}]},
	{"type": "function", "name": "addr", "inputs": [{"type": "bytes32"}, {"type": "uint256"}], "outputs": [{"type": "bytes"}]},
	{"type": "function", "name": "text", "inputs": [{"type": "bytes32"}, {"type": "string"}], "outputs": [{"type": "bytes"}]},
	{"type": "function", "name": "contenthash", "inputs": [{"type": "bytes32"}], "outputs": [{"type": "bytes"}]},
	{"type": "function", "name": "name", "inputs": [{"type": "bytes32"}], "outputs": [{"type": "bytes"}]},
	{"type": "function", "name": "getResolver", "inputs": [{"type": "string"}], "outputs": [{"type": "address"}]},
	{"type": "function", "name": "getSubregistry", "inputs": [{"type": "string"}], "outputs": [{"type": "address"}]},
	{"type": "function", "name": "findOwner", "inputs": [{"type": "string"}], "outputs": [{"type": "address"}]},
	{"type": "function", "name": "findExpiry", "inputs": [{"type": "string"}], "outputs": [{"type": "uint64"}]},
	{"type": "function", "name": "findTokenId", "inputs": [{"type": "string"}], "outputs": [{"type": "uint256"}]},
	{"type": "error", "name": "ResolverNotFound", "inputs": [{"type": "bytes"}]},
	{"type": "error", "name": "ResolverNotContract", "inputs": [{"type": "bytes"}, {"type": "address"}]},
	{"type": "error", "name": "UnsupportedResolverProfile", "inputs": [{"type": "bytes4"}]},
	{"type": "error", "name": "HttpError", "inputs": [{"type": "uint16"}, {"type": "string"}]}
]`))

// Ether is the record of a name's address on Ethereum.
var Ether = index.CoinRecord(index.CoinSlot(60), nil)

// Universal is a Universal Resolver.
type Universal struct {
	Address  sluice.Address
	Gateways *ccip.Follower // nil to follow none
}

// Question is records of one name. Only their Kind, Slot and Key count.
type Question struct {
	Name    []byte // in DNS wire format
	Node    sluice.Hash
	Records []index.Record
}

// Answer has the records that are set, and the resolver that has them, which is zero if there is none.
type Answer struct {
	Resolver sluice.Address
	Records  []index.Record
}

// Ask takes one call, and one more for each lookup off the chain.
func (u Universal) Ask(ctx context.Context, call ccip.Caller, q Question) (answer Answer, err error) {
	questions := make([][]byte, len(q.Records))
	for i, r := range q.Records {
		questions[i] = ask(q.Node, r)
	}
	calls := 0
	data, reverted, err := u.Gateways.Call(ctx, func(ctx context.Context, to common.Address, data []byte) ([]byte, bool, error) {
		calls++
		return call(ctx, to, data)
	}, u.Address, pack("resolve", q.Name, pack("multicall", questions)))
	switch {
	case err != nil:
		return answer, err
	case reverted && isError(data, "ResolverNotFound", "ResolverNotContract", "UnsupportedResolverProfile"):
		return answer, nil
	case reverted:
		return answer, fmt.Errorf("the Universal Resolver reverted with 0x%x", data[:min(len(data), selectorBytes)])
	}
	var results [][]byte
	if outer, err := contracts.Unpack("resolve", data); err == nil {
		answer.Resolver, results = outer[1].(common.Address), unpack[[][]byte]("multicall", outer[0].([]byte))
	}
	if len(results) != len(questions) {
		return Answer{}, errors.New("the Universal Resolver gave no answer that can be read; is there one at its address?")
	}
	size := 0
	for i, result := range results {
		if err := gatewayFailure(questions[i], result); err != nil && (calls > 1 || isError(result, "HttpError")) {
			return Answer{}, err
		}
		if size += len(result); size > len(data) { // Results can overlap, and so come to far more than was sent.
			return Answer{}, errors.New("the resolver's answer is malformed")
		}
		if r := read(q.Records[i], result); len(r.Value) > 0 {
			answer.Records = append(answer.Records, r)
		}
	}
	return answer, nil
}

func isEther(r index.Record) bool { return r.Kind == Ether.Kind && r.Slot == Ether.Slot }

// Ether is asked for in the old way, which every resolver knows.
func ask(node sluice.Hash, r index.Record) []byte {
	switch {
	case isEther(r):
		return pack("addr", node)
	case r.Kind == index.Coin:
		return pack("addr0", node, r.Slot.Big())
	case r.Kind == index.Text:
		return pack("text", node, string(r.Key))
	case r.Kind == index.Reverse:
		return pack("name", node)
	}
	return pack("contenthash", node)
}

const selectorBytes, wordBytes = 4, 32

// read leaves a record empty if the resolver reverted, which shows in the length.
func read(r index.Record, result []byte) index.Record {
	r.Value, r.UnknownAt = nil, nil
	switch {
	case len(result)%wordBytes != 0:
	case isEther(r):
		r = index.CoinRecord(r.Slot, unpack[common.Address]("addr", result).Bytes())
	case r.Kind == index.Coin:
		r = index.CoinRecord(r.Slot, unpack[[]byte]("addr0", result))
	default:
		r.Value = unpack[[]byte]("text", result)
	}
	return r
}

// gatewayFailure judges a result after a lookup off the chain. An error may then be
// a gateway's, or the resolver's refusal of what a gateway said.
func gatewayFailure(question, result []byte) error {
	switch {
	case len(result)%wordBytes != selectorBytes, isError(result, "UnsupportedResolverProfile"), bytes.Equal(result, question[:selectorBytes]):
		return nil
	case isError(result, "HttpError") && len(result) >= selectorBytes+wordBytes:
		if status := common.BytesToHash(result[selectorBytes:][:wordBytes]).Big().Int64(); status != http.StatusNotFound {
			return fmt.Errorf("the name's gateway answered %d", status)
		}
		return nil
	}
	return errors.New("the name's gateway could not be reached, or its resolver refused the answer")
}

func isError(data []byte, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return bytes.HasPrefix(data, contracts.Errors[name].ID.Bytes()[:selectorBytes])
	})
}

func pack(method string, args ...any) []byte {
	data, err := contracts.Pack(method, args...)
	if err != nil {
		panic(err) // The types are this file's own.
	}
	return data
}

// unpack gives the zero value for what is not of the method's type.
func unpack[T any](method string, data []byte) (value T) {
	if values, err := contracts.Unpack(method, data); err == nil {
		value = values[0].(T)
	}
	return value
}
