package rpc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/convert"
	"sluice/internal/wire"
)

const (
	getBlockReceipts = "eth_getBlockReceipts"
	getReceipt       = "eth_getTransactionReceipt"
	debugTrace       = "debug_traceBlockByNumber"
	parityTrace      = "trace_block"
)

func quoted(hash chain.Hash) string { return `"` + hash.Hex() + `"` }

func knownEmpty(h *chain.Header) bool { return h.TxHashes != nil && len(h.TxHashes) == 0 }

// stateSync is how many transactions at the end of a block may be listed on
// one side only: Polygon's state sync, on its main and test networks.
func (c *Client) stateSync() int {
	return int(oneIf(c.id == 137 || c.id == 80001 || c.id == 80002))
}

// Receipts returns the receipts of exactly these blocks.
func (c *Client) Receipts(ctx context.Context, blocks []*chain.Header) ([][]chain.Receipt, error) {
	wanted := slices.DeleteFunc(indexes(len(blocks)), func(i int) bool { return knownEmpty(blocks[i]) })
	headers := pickOut(blocks, wanted)
	found, err := fetch(ctx, c, job{}, nil, heavyCalls, convert.Each(headers, c.blockReceipts))
	if errors.Is(err, ErrUnsupported) {
		found, err = c.receiptsOneByOne(ctx, headers)
	}
	if err != nil {
		return nil, err
	}
	receipts := make([][]chain.Receipt, len(blocks))
	for i, index := range wanted {
		receipts[index] = found[i]
	}
	return receipts, nil
}

func (c *Client) blockReceipts(h *chain.Header) ask[[]chain.Receipt] {
	return checked(getBlockReceipts, quoted(h.Hash), wire.Receipts, func(receipts []chain.Receipt) *fault {
		if extra := len(receipts) - len(h.TxHashes); h.TxHashes != nil && max(extra, -extra) > c.stateSync() {
			return faultf(invalid, "block %d has %d transactions but %d receipts", h.Number, len(h.TxHashes), len(receipts))
		}
		for i := range receipts {
			if f := checkRef(receiptBlock(&receipts[i]), h.Ref()); f != nil {
				return f
			}
			if i < len(h.TxHashes) && receipts[i].TxHash != h.TxHashes[i] {
				return faultf(invalid, "receipt %d of block %d is not that of its transaction", i, h.Number)
			}
		}
		return nil
	})
}

func receiptBlock(r *chain.Receipt) chain.Ref {
	return chain.Ref{Number: r.BlockNumber, Hash: r.BlockHash}
}

func (c *Client) receiptsOneByOne(ctx context.Context, blocks []*chain.Header) ([][]chain.Receipt, error) {
	if slices.ContainsFunc(blocks, func(h *chain.Header) bool { return h.TxHashes == nil }) {
		var err error
		if blocks, err = c.HeadersOf(ctx, convert.Each(blocks, (*chain.Header).Ref)); err != nil {
			return nil, err
		}
	}
	var asks []ask[*chain.Receipt]
	for _, h := range blocks {
		for _, tx := range h.TxHashes {
			asks = append(asks, checked(getReceipt, quoted(tx), wire.Receipt, func(r *chain.Receipt) *fault {
				if receiptBlock(r) != h.Ref() || r.TxHash != tx {
					return faultf(otherBranch, "the receipt of %s is not from block %d (%s)", tx, h.Number, h.Hash)
				}
				return nil
			}))
		}
	}
	all, err := fetch(ctx, c, job{}, nil, lightCalls, asks)
	if err != nil {
		return nil, err
	}
	return convert.Each(blocks, func(h *chain.Header) []chain.Receipt {
		own := all[:len(h.TxHashes)]
		all = all[len(own):]
		return convert.Each(own, func(r *chain.Receipt) chain.Receipt { return *r })
	}), nil
}

// Traces returns the calls made in exactly these blocks.
func (c *Client) Traces(ctx context.Context, blocks []*chain.Header) ([][]chain.Trace, error) {
	traces := make([][]chain.Trace, len(blocks))
	err := each(ctx, c.Limits().Requests, len(blocks), func(ctx context.Context, i int) (err error) {
		if !knownEmpty(blocks[i]) {
			err = c.trace(ctx, blocks[i], len(blocks) <= urgentCalls, traces[i:i+1])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return traces, nil
}

// trace asks by number, as both methods do, and older nodes name neither block
// nor transaction in the answer; so the block is its own witness.
func (c *Client) trace(ctx context.Context, h *chain.Header, urgent bool, into [][]chain.Trace) (err error) {
	check := func(traces []chain.Trace) *fault { return c.checkTraces(h, traces) }
	for _, a := range []ask[[]chain.Trace]{
		checked(debugTrace, fmt.Sprintf(`"%#x",{"tracer":"callTracer"}`, h.Number), wire.CallTraces, check),
		checked(parityTrace, fmt.Sprintf(`"%#x"`, h.Number), wire.ParityTraces, check),
	} {
		e := c.begin(job{feature: a.method, urgent: urgent})
		if err = fetchPart(ctx, e, newGuardedSend[[]chain.Trace](witnessGuard(h.Ref())), []ask[[]chain.Trace]{a}, into); !errors.Is(err, ErrUnsupported) {
			break
		}
	}
	return err
}

func (c *Client) checkTraces(h *chain.Header, traces []chain.Trace) *fault {
	traced := 0
	for i := range traces {
		t := &traces[i]
		if i == 0 || t.TxIndex != traces[i-1].TxIndex {
			traced++
		}
		listed := 0 <= t.TxIndex && t.TxIndex < int64(len(h.TxHashes))
		if t.BlockHash.Valid && t.BlockHash.Value != h.Hash || listed && t.TxHash.Valid && t.TxHash.Value != h.TxHashes[t.TxIndex] {
			return faultf(otherBranch, "the traces are not those of block %d (%s)", h.Number, h.Hash)
		}
	}
	if extra := traced - len(h.TxHashes); h.TxHashes != nil && max(extra, -extra) > c.stateSync() {
		return faultf(invalid, "block %d has %d transactions but traces of %d", h.Number, len(h.TxHashes), traced)
	}
	return nil
}
