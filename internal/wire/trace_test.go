package wire_test

import (
	"strings"
	"testing"

	"github.com/go-faster/jx"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/holiman/uint256"

	"sluice/internal/chain"
	"sluice/internal/wire"
	"sluice/internal/wire/wiretest"
)

var accounts = strings.NewReplacer("@a", "0x0a"+hex("00", 19)[2:], "@b", "0x0b"+hex("00", 19)[2:])

var callTraces = accounts.Replace(`[
	{"result": {"calls": [
		{"type": "CREATE2", "from": "@b", "to": "@a", "input": "0x60", "output": "0x61", "calls": [
			{"type": "SELFDESTRUCT", "from": "@a", "to": "@b", "value": "0x3"}]},
		{"type": "DELEGATECALL", "from": "@b", "to": "@a", "error": "out of gas"}],
		"type": "CALL", "from": "@a", "to": "@b", "value": "0x5", "gas": "0x9", "gasUsed": "0x8"}},
	{"result": {"type": "CALL", "from": "@b", "to": "@a"}}]`)

var parityTraces = accounts.Replace(`[
	{"action": {"callType": "call", "from": "@a", "to": "@b", "value": "0x5", "gas": "0x9"}, "result": {"gasUsed": "0x8"},
		"type": "call", "traceAddress": [], "transactionPosition": 0},
	{"action": {"creationMethod": "create2", "from": "@b", "init": "0x60"}, "result": {"address": "@a", "code": "0x61"},
		"type": "create", "traceAddress": [0], "transactionPosition": 0},
	{"action": {"address": "@a", "refundAddress": "@b", "balance": "0x3"}, "result": null,
		"type": "suicide", "traceAddress": [0, 0], "transactionPosition": 0},
	{"action": {"callType": "delegatecall", "from": "@b", "to": "@a", "value": "0x5"}, "error": "out of gas",
		"type": "call", "traceAddress": [1], "transactionPosition": 0},
	{"action": {"callType": "call", "from": "@b", "to": "@a"}, "type": "call", "traceAddress": [], "transactionPosition": 1},
	{"action": {"author": "@a", "value": "0x1"}, "type": "reward", "traceAddress": [], "transactionPosition": null}]`)

func TestBothTraceFormatsGiveOneForm(t *testing.T) {
	a, b := chain.Address{0xa}, chain.Address{0xb}
	want := []chain.Trace{
		{Type: "call", From: a, To: chain.Some(b), Value: chain.Some(uint256.Int{5}), Gas: chain.Some[uint64](9), GasUsed: chain.Some[uint64](8)},
		{Index: 1, Depth: 1, Type: "create2", From: b, To: chain.Some(a), Input: []byte{0x60}, Output: []byte{0x61}},
		{Index: 2, Depth: 2, Type: "selfdestruct", From: a, To: chain.Some(b), Value: chain.Some(uint256.Int{3})},
		{Index: 3, Depth: 1, Type: "delegatecall", From: b, To: chain.Some(a), Error: "out of gas"},
		{TxIndex: 1, Type: "call", From: b, To: chain.Some(a)},
	}
	for name, got := range map[string][]chain.Trace{
		"callTracer":  wiretest.Must(wire.CallTraces(jx.DecodeStr(callTraces))),
		"trace_block": wiretest.Must(wire.ParityTraces(jx.DecodeStr(parityTraces))),
	} {
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestRecordedTraceFormatsAgree(t *testing.T) {
	answers := wiretest.Recorded(t, "mainnet/1000000")
	calls := wiretest.Must(wire.CallTraces(jx.DecodeBytes(answers.CallTraces)))
	parity := wiretest.Must(wire.ParityTraces(jx.DecodeBytes(answers.ParityTraces)))
	// The nodes differ on a transaction's base cost, and on a callcode's callee and output.
	parity[1].To, parity[1].Output = calls[1].To, calls[1].Output
	ignore := cmpopts.IgnoreFields(chain.Trace{}, "Gas", "GasUsed", "TxHash", "BlockHash")
	if diff := cmp.Diff(calls, parity, ignore, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%d traces:\n%s", len(calls), diff)
	}
}

func TestCallTracesAreBounded(t *testing.T) {
	nested := func(depth int) string {
		return `[{"result":` + strings.Repeat(`{"type":"CALL","calls":[`, depth+1) + strings.Repeat("]}", depth+1) + "}]"
	}
	if traces, err := wire.CallTraces(jx.DecodeStr(nested(1025))); err != nil || traces[1025].Depth != 1025 {
		t.Errorf("the EVM's deepest: %v", err)
	}
	for text, want := range map[string]string{nested(100_000): "nested more than", `[{"error":"execution timeout"}]`: "execution timeout"} {
		if _, err := wire.CallTraces(jx.DecodeStr(text)); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 200 {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
