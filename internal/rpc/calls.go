package rpc

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-faster/jx"

	"sluice/internal/chain"
	"sluice/internal/convert"
)

const (
	ethCall = "eth_call"
	getCode = "eth_getCode"

	wordSize      = 32
	maxCallAnswer = 256 << 10 // bytes; a longer answer counts as a failure
)

// Call is a message to a contract.
type Call = chain.Call

// Calls returns what each call answers in the state after exactly that block.
// An answer is nil if the EVM failed the call, or if it is over 256 KiB. State
// that the endpoints do not have, yet or any more, is ErrUnavailable.
func (c *Client) Calls(ctx context.Context, at chain.Ref, calls []Call) ([][]byte, error) {
	results, pending := make([][]byte, len(calls)), indexes(len(calls))
	if len(calls) > 1 {
		isDeployed, err := c.hasMulticall(ctx, at)
		if isDeployed {
			pending, err = c.aggregateCalls(ctx, at, calls, results)
		}
		if err != nil {
			return nil, err
		}
	}
	plainResults, err := fetch(ctx, c, job{reach: at.Number}, nil, lightCalls, convert.Each(pending, func(i int) ask[[]byte] {
		return askCall(calls[i], at, maxCallAnswer)
	}))
	if err != nil {
		return nil, err
	}
	for i, index := range pending {
		results[index] = plainResults[i]
	}
	return convert.Each(results, discardRevertData), nil
}

// discardRevertData returns nil for an encoded Error(string) or Panic(uint256), which some
// nodes and proxy contracts return as a result. ABI-encoded outputs are whole words.
func discardRevertData(result []byte) []byte {
	const errorSelector, panicSelector = "\x08\xc3\x79\xa0", "\x4e\x48\x7b\x71"
	if len(result)%wordSize == len(errorSelector) {
		if selector := string(result[:len(errorSelector)]); selector == errorSelector || selector == panicSelector {
			return nil
		}
	}
	return result
}

// hasMulticall asks only until it has an answer.
func (c *Client) hasMulticall(ctx context.Context, at chain.Ref) (bool, error) {
	if known := c.multicall.Load(); known != nil {
		return *known, nil
	}
	asks := []ask[[]byte]{stateAsk(getCode, fmt.Sprintf(`"%#x"`, multicall3[:]), at, maxCallAnswer)}
	code, err := fetch(ctx, c, job{reach: at.Number}, nil, 1, asks)
	if err != nil && !errors.Is(err, ErrUnsupported) {
		return false, err
	}
	present := err == nil && len(code[0]) > 0
	c.multicall.Store(&present)
	return present, nil
}

func askCall(c Call, at chain.Ref, most int) ask[[]byte] {
	return stateAsk(ethCall, messageOf(c), at, most)
}

func messageOf(c Call) string { return fmt.Sprintf(`{"to":"%#x","data":"0x%x"}`, c.To[:], c.Data) }

// stateAsk names the block by its hash (EIP-1898), so that a node that lags, has
// forked or serves another chain cannot answer. It gives nil for more than most bytes.
func stateAsk(method, subject string, at chain.Ref, most int) ask[[]byte] {
	params := fmt.Sprintf(`%s,{"blockHash":%s}`, subject, quoted(at.Hash))
	return ask[[]byte]{method: method, params: params, read: func(d *jx.Decoder) ([]byte, error) {
		text, err := d.StrBytes()
		switch {
		case err != nil:
			return nil, err
		case len(text) < 2 || string(text[:2]) != "0x":
			return nil, errors.New("a result does not start with 0x")
		case len(text)-2 > 2*most:
			return nil, nil
		}
		return hex.AppendDecode([]byte{}, text[2:])
	}}
}
