package wire_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/go-faster/jx"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"sluice/internal/chain"
	"sluice/internal/wire"
	"sluice/internal/wire/wiretest"
)

type object = wiretest.Object

func hex(pair string, size int) string { return "0x" + strings.Repeat(pair, size) }

func logJSON(edits object) []byte {
	l := object{
		"address": hex("aA", 20), "topics": []string{hex("01", 32), hex("f2", 32), hex("9c", 32)}, "data": hex("0b", 32),
		"blockNumber": "0x10", "blockHash": hex("cd", 32), "blockTimestamp": "0x6553f100", "logIndex": "0x2",
		"transactionHash": hex("ef", 32), "transactionIndex": "0x1", "removed": false,
	}
	maps.Copy(l, edits)
	return wiretest.Must(json.Marshal([]object{l}))
}

func referenceLogs(logs []*types.Log) []chain.Log {
	var converted []chain.Log
	for _, l := range logs {
		c := chain.Log{Data: l.Data, BlockNumber: int64(l.BlockNumber), Index: int64(l.Index), TxIndex: int64(l.TxIndex),
			Time: int64(l.BlockTimestamp), BlockHash: l.BlockHash, TxHash: l.TxHash, Address: l.Address, TopicCount: uint8(len(l.Topics))}
		copy(c.Topics[:], l.Topics)
		converted = append(converted, c)
	}
	return converted
}

func sameLogs(t *testing.T, got []chain.Log, want []*types.Log) {
	t.Helper()
	text := func(l chain.Log) string { return fmt.Sprintf("%x", l) }
	if diff := cmp.Diff(referenceLogs(want), got, cmpopts.EquateEmpty(), cmp.Transformer("text", text)); diff != "" {
		t.Fatalf("(-go-ethereum +ours):\n%s", diff)
	}
}

func TestBadLogsAreRefused(t *testing.T) {
	for _, tc := range []struct {
		edits object
		want  string
	}{
		{object{"address": nil}, "no address"},
		{object{"topics": nil}, "no topics"},
		{object{"data": nil}, "no data"},
		{object{"blockNumber": nil}, "no blockNumber"},
		{object{"blockHash": nil}, "no blockHash"},
		{object{"logIndex": nil}, "no logIndex"},
		{object{"transactionIndex": nil}, "no transactionIndex"},
		{object{"removed": true}, "left the chain"},
		{object{"topics": slicesOf(hex("00", 32), 5)}, "more than 4 topics"},
		{object{"topics": []any{nil}}, `"topics"`},
		{object{"address": hex("aa", 19)}, "not 20 bytes"},
		{object{"data": "0x123"}, `"data"`},
		{object{"data": "1234"}, "start with 0x"},
		{object{"logIndex": "0x"}, "not a hex number"},
		{object{"logIndex": -1}, "not a whole number"},
		{object{"logIndex": "0x10000000000000000"}, "64 bits"},
		{object{"blockNumber": "0x20000000000000"}, "above the limit"},
		{object{"blockTimestamp": "0x8000000000000000"}, "above the limit"},
	} {
		if _, err := wiretest.Logs(logJSON(tc.edits)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%v: got %v, want %q", tc.edits, err, tc.want)
		}
	}
}

func slicesOf(value string, n int) []string { return strings.Fields(strings.Repeat(value+" ", n)) }

func TestR8TimestampForms(t *testing.T) {
	for given, want := range map[any]int64{nil: 0, "0x0": 0, 1700000000: 1700000000, "0x006553F100": 1700000000} {
		logs, err := wiretest.Logs(logJSON(object{"blockTimestamp": given}))
		if err != nil || logs[0].Time != want {
			t.Errorf("%v: got %v, %v; want %d", given, logs, err, want)
		}
	}
}

func TestR9SystemLogHasNoTransaction(t *testing.T) {
	logs, err := wiretest.Logs(logJSON(object{"transactionHash": nil, "transactionIndex": nil, "l1BatchNumber": object{"a": 1}}))
	if err != nil || logs[0].TxHash != (chain.Hash{}) {
		t.Errorf("got %v, %v", logs, err)
	}
}

func TestR11UnknownTypeAndMissingFields(t *testing.T) {
	b, err := wire.Block(jx.DecodeStr(fmt.Sprintf(`{"number":"0x1","hash":%[1]q,"parentHash":%[1]q,"timestamp":"0x2","stateRoot":"0x","mixHash":{},
		"transactions":[{"type":"0x7e","hash":%[1]q,"blockHash":%[1]q,"blockNumber":"0x1","transactionIndex":"0x0","from":%q,"calls":[{}]}]}`,
		hex("11", 32), hex("22", 20))))
	if err != nil {
		t.Fatal(err)
	}
	if tx := b.Transactions[0]; tx.Type != 0x7e || tx.To.Valid || tx.Nonce.Valid || b.Bloom != nil || b.Size.Valid || b.StateRoot.Valid || b.TxHashes[0] != tx.Hash {
		t.Errorf("got %+v with %+v", b.Header, tx)
	}
}

func TestHeaderTellsNoListFromAnEmptyOne(t *testing.T) {
	const start = `{"number":"0x1","hash":%[1]q,"parentHash":%[1]q,"timestamp":"0x2"%s}`
	for list, want := range map[string][]chain.Hash{"": nil, `,"transactions":[]`: {}, `,"transactions":["0x01` + hex("00", 31)[2:] + `"]`: {{1}}} {
		h, err := wire.Header(jx.DecodeStr(fmt.Sprintf(start, hex("11", 32), list)))
		if err != nil || !cmp.Equal(h.TxHashes, want) {
			t.Errorf("%s: got %+v, %v", list, h, err)
		}
	}
}

func dropValue[T any](read func(*jx.Decoder) (T, error)) func(*jx.Decoder) error {
	return func(d *jx.Decoder) error { _, err := read(d); return err }
}

var decoders = []func(*jx.Decoder) error{
	dropValue(new(wire.Sieve).Logs), dropValue(wire.Header), dropValue(wire.Block), dropValue(wire.Transaction), dropValue(wire.Receipt),
	dropValue(wire.Receipts), dropValue(wire.CallTraces), dropValue(wire.ParityTraces), dropValue(wire.Quantity),
}

func TestNull(t *testing.T) {
	for i, decode := range decoders {
		if err := decode(jx.DecodeStr(" null")); !errors.Is(err, wire.ErrNull) {
			t.Errorf("decoder %d: got %v", i, err)
		}
	}
}

func TestValuesOutliveTheBuffer(t *testing.T) {
	answers := wiretest.Sealed(t, 1, 1, 5)
	want, _ := wiretest.Answers{Block: bytes.Clone(answers.Block), Receipts: bytes.Clone(answers.Receipts)}.Decoded(t)
	got, _ := answers.Decoded(t)
	clear(answers.Block)
	clear(answers.Receipts)
	wiretest.Sealed(t, 2, 2, 9).Decoded(t) // This uses the pooled lists again.
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRecordedLogsMatchGoEthereum(t *testing.T) {
	for _, run := range wiretest.Runs(t) {
		for _, answers := range run.Read(t) {
			var want []*types.Log
			if answers.Logs != nil {
				want = wiretest.Parse[[]*types.Log](answers.Logs)
			} else if answers.Receipts != nil {
				for _, receipt := range wiretest.Parse[[]struct{ Logs []*types.Log }](answers.Receipts) {
					want = append(want, receipt.Logs...)
				}
			}
			_, got := answers.Decoded(t)
			sameLogs(t, got, want)
		}
	}
}

// FuzzLogValues leaves the keys alone, since encoding/json matches them in any case.
func FuzzLogValues(f *testing.F) {
	f.Add(hex("aB", 20), hex("09", 32), "0x00ff10", "0x1f")
	f.Add(hex("g0", 20), hex("/:", 32), hex("@`", 4), "0xG")
	f.Add(hex("00", 20), hex("00", 32), hex("\x10\x19", 4), "0x0")
	f.Fuzz(func(t *testing.T, address, topic, data, index string) {
		text := logJSON(object{"address": address, "topics": []string{topic}, "data": data, "logIndex": index})
		got, err := wiretest.Logs(text)
		var want []*types.Log
		switch wantErr := json.Unmarshal(text, &want); {
		case wantErr == nil && err == nil:
			sameLogs(t, got, want)
		case wantErr == nil && index != "" && want[0].Index < 1<<53:
			t.Fatalf("go-ethereum reads %s, but we say: %v", text, err)
		case wantErr != nil && err == nil && !strings.HasPrefix(strings.ToLower(index), "0x0"):
			t.Fatalf("we read %s, but go-ethereum says: %v", text, wantErr)
		}
	})
}

func FuzzAmount(f *testing.F) {
	for _, seed := range []string{"0x0", "0xde0b6b3a7640000", hex("fF", 32), hex("11", 33), "0x12z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, amount string) {
		text := wiretest.Must(json.Marshal([]object{{"result": object{"type": "CALL", "value": amount}}}))
		got, err := wire.CallTraces(jx.DecodeBytes(text))
		want, wantErr := hexutil.DecodeBig(amount)
		lenient := errors.Is(wantErr, hexutil.ErrLeadingZero) || errors.Is(wantErr, hexutil.ErrEmptyNumber) || amount == ""
		if !lenient && ((err == nil) != (wantErr == nil) || err == nil && got[0].Value.Value.CmpBig(want) != 0) {
			t.Fatalf("%q: got %v, %v; want %v, %v", amount, got, err, want, wantErr)
		}
	})
}

func FuzzOnlyJSONIsRead(f *testing.F) {
	sealed := wiretest.Sealed(f, 1, 1, 5)
	for _, seed := range [][]byte{sealed.Block, sealed.Receipts, logJSON(nil), []byte(callTraces), []byte(parityTraces), []byte(`"0x1"`), []byte(`[{},]`)} {
		f.Add(seed)
		f.Add(seed[:len(seed)-1])
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for i, decode := range decoders {
			if decode(jx.DecodeBytes(text)) == nil && json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)) != nil {
				t.Fatalf("decoder %d read %q", i, text)
			}
		}
	})
}
