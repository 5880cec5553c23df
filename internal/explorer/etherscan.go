package explorer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"sluice/internal/chain"
)

// Etherscan is a server of Etherscan's API, version 2, or of one like it.
type Etherscan struct{ URL, Key string }

// etherscanRecord has the fields of both actions.
type etherscanRecord struct{ ABI, ContractName, Implementation, BlockNumber string }

// Name implements Explorer.
func (Etherscan) Name() string { return "Etherscan" }

// Contract implements Explorer.
func (e Etherscan) Contract(ctx context.Context, chainID int64, address chain.Address) (Contract, error) {
	record, err := e.lookUp(ctx, chainID, url.Values{"action": {"getsourcecode"}, "address": {address.Hex()}})
	if err != nil {
		return Contract{}, err
	}
	if !strings.HasPrefix(record.ABI, "[") { // It says in words that there is none.
		return Contract{}, ErrUnknown
	}
	return newContract(record.ContractName, []byte(record.ABI), record.Implementation)
}

// Deployment implements Explorer.
func (e Etherscan) Deployment(ctx context.Context, chainID int64, address chain.Address) (int64, error) {
	record, err := e.lookUp(ctx, chainID, url.Values{"action": {"getcontractcreation"}, "contractaddresses": {address.Hex()}})
	if err != nil {
		return 0, err
	}
	return parseBlock(record.BlockNumber)
}

func (e Etherscan) lookUp(ctx context.Context, chainID int64, query url.Values) (etherscanRecord, error) {
	query.Set("chainid", strconv.FormatInt(chainID, 10))
	query.Set("module", "contract")
	query.Set("apikey", e.Key)
	return patiently(ctx, func() (none etherscanRecord, _ error) {
		var answer struct {
			Message string
			Result  json.RawMessage // records, or the reason for a refusal
		}
		if _, err := get(ctx, e.URL, "", query, e.Key, &answer); err != nil {
			return none, err
		}
		var records []etherscanRecord
		if json.Unmarshal(answer.Result, &records) == nil && len(records) > 0 {
			return records[0], nil
		}
		var reason string
		_ = json.Unmarshal(answer.Result, &reason) // Message stands in.
		refusal := fmt.Errorf("it answered %s", quote(cmp.Or(reason, answer.Message)))
		if strings.Contains(reason, "rate limit") {
			return none, busyError{refusal}
		}
		return none, refusal
	})
}
