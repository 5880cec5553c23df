package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"sluice/internal/chain"
	"sluice/internal/convert"
)

// ErrFailedProbe means that no endpoint returned the known result of an eth_call.
var ErrFailedProbe = errors.New("eth_call results are unreliable")

const failedProbe kind = "failed_probe"

var (
	probeResult = chain.Hash{31: 42}.Bytes()
	// The identity precompile returns its input.
	identityCall = Call{To: chain.Address{19: 4}, Data: probeResult}
)

// creationMessage runs init code that returns probeResult, for chains without that precompile.
const creationMessage = `{"data":"0x602a60005260206000f3"}`

// ConfirmCalls is Calls with up to rereadCount further reads of each call that
// failed or returned less than an ABI word.
func (c *Client) ConfirmCalls(ctx context.Context, at chain.Ref, calls []Call, rereadCount int) ([][]byte, error) {
	results, err := c.Calls(ctx, at, calls)
	if err != nil {
		return nil, err
	}
	for range rereadCount {
		nullIndexes := slices.DeleteFunc(indexes(len(calls)), func(i int) bool { return len(results[i]) >= wordSize })
		rereadResults, err := c.RereadCalls(ctx, at, pickOut(calls, nullIndexes))
		if err != nil {
			return nil, err
		}
		for i, index := range nullIndexes {
			results[index] = rereadResults[i]
		}
	}
	return results, nil
}

// RereadCalls is Calls for calls that have returned null. Each runs outside Multicall3,
// with a gas limit of its own, on an endpoint that has just passed the probe.
func (c *Client) RereadCalls(ctx context.Context, at chain.Ref, calls []Call) ([][]byte, error) {
	asks := convert.Each(calls, func(call Call) ask[[]byte] { return askCall(call, at, maxCallAnswer) })
	var probeFailed atomic.Bool // in the last attempt that was not cancelled
	results, err := fetchWith(ctx, c, job{reach: at.Number}, lightCalls, asks, func(ctx context.Context, t *try, asks []ask[[]byte]) ([]outcome[[]byte], *fault) {
		f := t.probeCalls(ctx, at)
		if ctx.Err() == nil {
			probeFailed.Store(f != nil && f.kind == failedProbe)
		}
		if f != nil {
			return nil, f
		}
		return someOf(ctx, t, nil, asks)
	})
	if err != nil && ctx.Err() == nil && probeFailed.Load() {
		return nil, fmt.Errorf("%w: %w; add an endpoint that supports eth_call by block hash (EIP-1898) to rpc", ErrFailedProbe, err)
	}
	return convert.Each(results, discardRevertData), err
}

// probeCalls returns a fault unless the endpoint returns a known result at a block.
func (t *try) probeCalls(ctx context.Context, at chain.Ref) *fault {
	send := func(a ask[[]byte]) outcome[[]byte] { return exchange(ctx, t, nil, []ask[[]byte]{a})[0] }
	identity := askCall(identityCall, at, maxCallAnswer)
	result := send(identity)
	if result.fault != nil || bytes.Equal(result.value, probeResult) {
		return result.fault
	}
	if creation := send(stateAsk(ethCall, creationMessage, at, maxCallAnswer)); bytes.Equal(creation.value, probeResult) {
		return nil
	}
	description := fmt.Sprintf("returned 0x%.32x", result.value)
	if result.value == nil {
		// A node that emulates the EVM may reject the probe at every block, which says nothing about this one.
		identity.params = messageOf(identityCall) + `,"latest"`
		if latest := send(identity); latest.value == nil {
			return latest.fault
		}
		description = "failed"
	}
	return faultf(failedProbe, "the identity precompile %s for the input %#x at block %d", description, probeResult, at.Number)
}
