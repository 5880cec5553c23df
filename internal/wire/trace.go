package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-faster/jx"
	"github.com/holiman/uint256"

	"sluice/internal/chain"
)

// maxCallDepth is the EVM's limit, and the call that failed by passing it.
const maxCallDepth = 1025

// CallTraces reads the result of debug_traceBlockByNumber with callTracer.
func CallTraces(d *jx.Decoder) ([]chain.Trace, error) {
	return decode(d, "traces", func(r *reader) []chain.Trace {
		traces := []chain.Trace{}
		var txIndex int64
		r.array(func() {
			first := len(traces)
			hash := r.tracedTransaction(&traces)
			for i := first; i < len(traces); i++ {
				traces[i].TxIndex, traces[i].TxHash = txIndex, hash
			}
			txIndex++
		})
		return numbered(traces)
	})
}

func (r *reader) tracedTransaction(traces *[]chain.Trace) (hash chain.Optional[chain.Hash]) {
	r.object(func(key []byte) {
		switch string(key) {
		case "txHash":
			r.maybeHash(&hash)
		case "result":
			r.call(traces, 0)
		case "error":
			raw, _ := r.d.Raw() // The answer is refused either way.
			r.failf("the node could not trace a transaction: %.200s", raw)
		default:
			r.skip()
		}
	})
	return hash
}

// call appends a call and then those that it made.
func (r *reader) call(traces *[]chain.Trace, depth int32) {
	if depth > maxCallDepth {
		r.failf("calls are nested more than %d deep", maxCallDepth)
		return
	}
	t, place := chain.Trace{Depth: depth}, len(*traces)
	*traces = append(*traces, t)
	r.object(func(key []byte) {
		if string(key) == "calls" {
			r.array(func() { r.call(traces, depth+1) })
		} else {
			r.traceField(&t, key)
		}
	})
	r.finishTrace(&t)
	(*traces)[place] = t
}

// traceField reads the fields that the two formats share.
func (r *reader) traceField(t *chain.Trace, key []byte) {
	switch string(key) {
	case "type":
		t.Type = r.text()
	case "from":
		r.maybe(t.From[:])
	case "to":
		r.maybeAddress(&t.To)
	case "value":
		t.Value = chain.Some(r.uint256())
	case "gas":
		t.Gas = chain.Some(r.uint64())
	case "gasUsed":
		t.GasUsed = chain.Some(r.uint64())
	case "input":
		t.Input = r.bytes()
	case "output":
		t.Output = r.bytes()
	case "error":
		t.Error = r.text()
	default:
		r.skip()
	}
}

// finishTrace evens out what formats and nodes say differently.
func (r *reader) finishTrace(t *chain.Trace) {
	switch t.Type = strings.ToLower(t.Type); t.Type {
	case "":
		r.failf("a trace has no type")
	case "suicide":
		t.Type = "selfdestruct"
	case "delegatecall", "staticcall": // They move nothing, but some nodes repeat the caller's value.
		t.Value = chain.Optional[uint256.Int]{}
	}
}

// numbered gives each trace its place within its transaction.
func numbered(traces []chain.Trace) []chain.Trace {
	for i := 1; i < len(traces); i++ {
		if traces[i].TxIndex == traces[i-1].TxIndex {
			traces[i].Index = traces[i-1].Index + 1
		}
	}
	return traces
}

// ParityTraces reads the result of trace_block. It leaves out what belongs to
// no transaction, such as a miner's reward.
func ParityTraces(d *jx.Decoder) ([]chain.Trace, error) {
	return decode(d, "traces", func(r *reader) []chain.Trace {
		traces := []chain.Trace{}
		r.array(func() {
			if t, placed := r.parityTrace(); placed && t.Type != "reward" {
				traces = append(traces, t)
			}
		})
		slices.SortStableFunc(traces, func(a, b chain.Trace) int { return cmp.Compare(a.TxIndex, b.TxIndex) })
		return numbered(traces)
	})
}

func (r *reader) parityTrace() (t chain.Trace, placed bool) {
	var preciseType string
	r.object(func(key []byte) {
		switch string(key) {
		case "action":
			preciseType = r.parityAction(&t)
		case "result":
			r.parityResult(&t)
		case "traceAddress":
			r.array(func() { r.position(); t.Depth++ })
		case "transactionPosition":
			t.TxIndex, placed = r.position(), true
		case "transactionHash":
			r.maybeHash(&t.TxHash)
		case "blockHash":
			r.maybeHash(&t.BlockHash)
		default:
			r.traceField(&t, key)
		}
	})
	t.Type = cmp.Or(preciseType, t.Type)
	r.finishTrace(&t)
	return t, placed
}

func (r *reader) parityAction(t *chain.Trace) (preciseType string) {
	r.object(func(key []byte) {
		switch string(key) {
		case "callType", "creationMethod":
			preciseType = r.text()
		case "init":
			t.Input = r.bytes()
		case "address": // This and the next two describe a selfdestruct.
			r.maybe(t.From[:])
		case "refundAddress":
			r.maybeAddress(&t.To)
		case "balance":
			t.Value = chain.Some(r.uint256())
		default:
			r.traceField(t, key)
		}
	})
	return preciseType
}

func (r *reader) parityResult(t *chain.Trace) {
	r.object(func(key []byte) {
		switch string(key) {
		case "address":
			r.maybeAddress(&t.To)
		case "code":
			t.Output = r.bytes()
		default:
			r.traceField(t, key)
		}
	})
}
