package proof_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sluice/internal/proof"
	"sluice/internal/wire/wiretest"
)

type object = wiretest.Object

// The fields that the checks cover, by kind of object.
const (
	headerFields = "number hash parentHash timestamp sha3Uncles miner stateRoot transactionsRoot receiptsRoot logsBloom difficulty " +
		"gasLimit gasUsed extraData baseFeePerGas withdrawalsRoot blobGasUsed excessBlobGas parentBeaconBlockRoot requestsHash " +
		"blockAccessListHash slotNumber auraStep auraSeal"
	receiptFields = "transactionHash transactionIndex blockHash blockNumber type status root cumulativeGasUsed gasUsed logsBloom"
	logFields     = "address topics data blockNumber blockHash blockTimestamp transactionHash transactionIndex logIndex"
	placeFields   = "hash blockHash blockNumber transactionIndex "
	signedFields  = "from nonce gas to value input r s "
	dynamicFields = signedFields + "chainId maxFeePerGas maxPriorityFeePerGas accessList yParity "
)

var txFields = map[any]string{
	nil:    signedFields + "gasPrice v",
	"0x0":  signedFields + "gasPrice v",
	"0x1":  signedFields + "type gasPrice chainId accessList yParity",
	"0x2":  dynamicFields + "type",
	"0x3":  dynamicFields + "type maxFeePerBlobGas blobVersionedHashes",
	"0x4":  dynamicFields + "type authorizationList",
	"0x7e": "type sourceHash from to mint value gas isSystemTx input",
	"0x6a": "type chainId input",
	"0x68": "type chainId nonce from maxFeePerGas gas to value input ticketId refundTo maxRefund submissionFeeRefund",
	"0x69": "type chainId requestId from l1BaseFee depositValue maxFeePerGas gas retryTo retryValue beneficiary maxSubmissionFee refundTo retryData",
}

// A site is one value in a JSON document.
type site struct {
	value any
	set   func(any)
}

// sites groups values by their kind of field, so that rare kinds get their turn.
type sites map[string][]site

func (s sites) addFields(kind string, o object, fields string) {
	for key := range strings.FieldsSeq(fields) {
		s.add(kind+"."+key, o[key], func(v any) { o[key] = v })
	}
}

func (s sites) add(kind string, value any, set func(any)) {
	switch value := value.(type) {
	case nil:
	case object:
		s.addFields(kind, value, "address storageKeys chainId nonce yParity r s")
	case []any:
		for i := range value {
			s.add(kind, value[i], func(v any) { value[i] = v })
		}
	default:
		if value != "0x" {
			s[kind] = append(s[kind], site{value, set})
		}
	}
}

func sitesOf(block object, receipts []object) sites {
	s := sites{}
	if s.addFields("header", block, headerFields); block["auraStep"] == nil {
		s.addFields("header", block, "mixHash nonce")
	}
	for _, tx := range block["transactions"].([]any) {
		tx := tx.(object)
		s.addFields(fmt.Sprint("transaction ", tx["type"]), tx, placeFields+txFields[tx["type"]])
	}
	for _, receipt := range receipts {
		if s.addFields("receipt", receipt, receiptFields); receipt["depositReceiptVersion"] != nil {
			s.addFields("receipt", receipt, "depositNonce depositReceiptVersion")
		}
		for _, l := range receipt["logs"].([]any) {
			s.addFields("log", l.(object), logFields)
		}
	}
	return s
}

// changed flips a boolean or changes one hex digit.
func changed(random *rand.Rand, value any) any {
	if truth, ok := value.(bool); ok {
		return !truth
	}
	const digits = "0123456789abcdef"
	text := []byte(strings.ToLower(value.(string)))
	i := 2 + random.IntN(len(text)-2)
	text[i] = digits[(strings.IndexByte(digits, text[i])+1+random.IntN(15))%16]
	return string(text)
}

func changeEachKindOfField(t *testing.T, rules proof.Rules, chainID int64, answers wiretest.Answers, seed uint64) {
	t.Helper()
	b, logs := answers.Decoded(t)
	if _, err := check(rules, chainID, b, logs); err != nil {
		t.Fatalf("before any change: %v", err)
	}
	block, receipts := wiretest.Parse[object](answers.Block), []object(nil)
	if answers.Receipts != nil {
		receipts = wiretest.Parse[[]object](answers.Receipts)
	}
	random, all := rand.New(rand.NewPCG(seed, 0)), sitesOf(block, receipts)
	for _, kind := range slices.Sorted(maps.Keys(all)) {
		s := all[kind][random.IntN(len(all[kind]))]
		value, altered := changed(random, s.value), wiretest.Answers{Block: answers.Block, Receipts: answers.Receipts}
		if s.set(value); strings.HasPrefix(kind, "receipt") || strings.HasPrefix(kind, "log") {
			altered.Receipts = wiretest.Must(json.Marshal(receipts))
		} else {
			altered.Block = wiretest.Must(json.Marshal(block))
		}
		s.set(s.value)
		b, logs, err := altered.Decode()
		if err == nil {
			_, err = check(rules, chainID, b, logs)
		}
		if err == nil {
			t.Errorf("seed %d: %s changed from %.70v to %.70v unnoticed", seed, kind, s.value, value)
		}
	}
}

func TestAnyChangeToASealedBlockIsCaught(t *testing.T) {
	for seed := range uint64(10) {
		changeEachKindOfField(t, proof.Known(1), 1, wiretest.Sealed(t, 1, 1, 5), seed)
	}
}

func TestAnyChangeToARecordedBlockIsCaught(t *testing.T) {
	orbit := proof.Known(42170)
	for _, tc := range []struct {
		block   string
		chainID int64
		rules   proof.Rules
	}{
		{"mainnet/1000000", 1, proof.Known(1)},
		{"mainnet/13998626", 1, proof.Known(1)},
		{"mainnet-rebuilt/22869878", 1, proof.Known(1)},
		{"op-sepolia/4089330", 11155420, proof.Known(11155420)},
		{"base-goerli/1041847", 84531, proof.Known(84531)},
		{"arbitrum/150000000", 42161, proof.Known(42161)},
		{"arbitrum-orbit/1", 3666643831, orbit},
		{"polygon/23887160", 137, proof.Known(137)},
		{"gnosis/20000000", 100, proof.Known(100)},
	} {
		t.Run(tc.block, func(t *testing.T) { changeEachKindOfField(t, tc.rules, tc.chainID, wiretest.Recorded(t, tc.block), 1) })
	}
}
