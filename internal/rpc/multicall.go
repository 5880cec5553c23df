package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"
	"github.com/go-faster/jx"

	"sluice/internal/chain"
	"sluice/internal/convert"
)

const (
	maxAggregated      = 100 // calls in one aggregate3, which share a node's allowance of gas
	maxAggregateAnswer = 1 << 20

	overrideFeature = "eth_call with a state override"
)

var (
	multicall3 = common.HexToAddress("0xcA11bde05977b3631167028862bE2a173976CA11")

	aggregate3 = abi.NewMethod("aggregate3", "aggregate3", abi.Function, "", false, false,
		tuples([]abi.ArgumentMarshaling{{Name: "target", Type: "address"}, {Name: "allowFailure", Type: "bool"}, {Name: "callData", Type: "bytes"}}),
		tuples([]abi.ArgumentMarshaling{{Name: "success", Type: "bool"}, {Name: "returnData", Type: "bytes"}}))
)

// forwarderOverride puts a forwarder at the zero address. Multicall3 makes each call through it, so that
// msg.sender is zero, as in a plain eth_call, and the call's writes are reverted before the next.
// Its input is the target as a word, then the calldata. It reverts with a success word, then the output.
var forwarderOverride = fmt.Sprintf(`{"%#x":{"code":"0x%s"}}`, chain.Address{}.Bytes(),
	fmt.Sprintf("73%x", multicall3[:])+"3314601b57005b"+ // if caller != multicall3 { stop }
		"366000600037"+ // calldatacopy(0, 0, calldatasize)
		"6000600060203603602060006000515af1"+ // call(gas, mload(0), 0, 32, calldatasize - 32, 0, 0)
		"600052"+ // mstore(0, success)
		"3d600060203e"+ // returndatacopy(32, 0, returndatasize)
		"3d6020016000fd") // revert(0, returndatasize + 32)

type aggregatedCall struct {
	Target       chain.Address
	AllowFailure bool
	CallData     []byte
}

type aggregatedResult struct {
	Success    bool
	ReturnData []byte
}

func tuples(fields []abi.ArgumentMarshaling) abi.Arguments {
	t, _ := abi.NewType("tuple[]", "", fields) // The types are constant.
	return abi.Arguments{{Type: t}}
}

// aggregateCalls fills results through Multicall3, and returns the indexes of the calls that need a plain eth_call.
func (c *Client) aggregateCalls(ctx context.Context, at chain.Ref, calls []Call, results [][]byte) (remaining []int, err error) {
	for groups := slices.Collect(slices.Chunk(indexes(len(calls)), maxAggregated)); ; {
		var aggregates [][]int
		for _, group := range groups {
			if len(group) == 1 {
				remaining = append(remaining, group[0])
			} else {
				aggregates = append(aggregates, group)
			}
		}
		if aggregates == nil {
			return remaining, nil
		}
		asks := convert.Each(aggregates, func(group []int) ask[[]aggregatedResult] { return newAggregateAsk(pickOut(calls, group), at) })
		responses, err := fetchWith(ctx, c, job{feature: overrideFeature, reach: at.Number}, heavyCalls, asks, sendAggregates)
		if errors.Is(err, ErrUnsupported) {
			return append(remaining, slices.Concat(aggregates...)...), nil
		} else if err != nil {
			return nil, err
		}
		groups = nil
		for i, group := range aggregates {
			groups = append(groups, distributeResults(responses[i], group, results)...)
		}
	}
}

// newAggregateAsk returns one eth_call that makes all of calls. Its value is nil if the response does not decode.
func newAggregateAsk(calls []Call, at chain.Ref) ask[[]aggregatedResult] {
	data, _ := aggregate3.Inputs.Pack(convert.Each(calls, func(c Call) aggregatedCall { // Any value of this type packs.
		return aggregatedCall{AllowFailure: true, CallData: slices.Concat(common.LeftPadBytes(c.To[:], wordSize), c.Data)}
	}))
	plain := askCall(Call{To: multicall3, Data: slices.Concat(aggregate3.ID, data)}, at, maxAggregateAnswer)
	return ask[[]aggregatedResult]{method: ethCall, params: plain.params + "," + forwarderOverride, read: func(d *jx.Decoder) (results []aggregatedResult, err error) {
		response, err := plain.read(d)
		if values, unpackErr := aggregate3.Outputs.Unpack(response); unpackErr != nil || aggregate3.Outputs.Copy(&results, values) != nil {
			return nil, err
		}
		return results, nil
	}}
}

// sendAggregates reports overrideFeature as unsupported at an endpoint that rejects or ignores the override.
// Nodes word a rejection in many ways, and a mistake only means plain calls for a minute.
func sendAggregates(ctx context.Context, t *try, asks []ask[[]aggregatedResult]) ([]outcome[[]aggregatedResult], *fault) {
	outcomes, f := someOf(ctx, t, nil, asks)
	if f != nil && (f.kind == unexplained || f.kind == refused || f.kind == transient && f.spoken) {
		return nil, &fault{kind: noMethod, text: f.text}
	}
	for _, o := range outcomes {
		if slices.ContainsFunc(o.value, func(r aggregatedResult) bool { return r.Success }) { // The forwarder always reverts.
			return nil, faultf(noMethod, "the state override of eth_call was ignored")
		}
	}
	return outcomes, f
}

// distributeResults stores the reliable results of an aggregate, and returns smaller groups for the rest.
// A failed call may have lacked gas, so it is repeated alone; it may have used the gas of later calls, so they are repeated too.
func distributeResults(response []aggregatedResult, group []int, results [][]byte) (retryGroups [][]int) {
	if len(response) != len(group) {
		return [][]int{group[:len(group)/2], group[len(group)/2:]}
	}
	var later []int
	for i, r := range response {
		output, succeeded := bytes.CutPrefix(r.ReturnData, chain.Hash{wordSize - 1: 1}.Bytes())
		switch {
		case !succeeded:
			retryGroups = append(retryGroups, group[i:i+1])
		case retryGroups != nil:
			later = append(later, group[i])
		case len(output) <= maxCallAnswer:
			results[group[i]] = bytes.Clone(output)
		}
	}
	if later != nil {
		retryGroups = append(retryGroups, later)
	}
	return retryGroups
}
