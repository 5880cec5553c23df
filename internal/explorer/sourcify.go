package explorer

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"sluice/internal/chain"
)

// Sourcify is a server of Sourcify's API, version 2.
type Sourcify struct{ URL string }

type sourcifyAnswer struct {
	Message         string // of an error
	ABI             json.RawMessage
	Compilation     struct{ Name string }
	Deployment      struct{ BlockNumber string }
	ProxyResolution struct{ Implementations []struct{ Address string } }
}

// Name implements Explorer.
func (Sourcify) Name() string { return "Sourcify" }

// Contract implements Explorer.
func (s Sourcify) Contract(ctx context.Context, chainID int64, address chain.Address) (Contract, error) {
	answer, err := s.lookUp(ctx, chainID, address, "abi,compilation,proxyResolution")
	if err != nil {
		return Contract{}, err
	}
	if answer.ABI == nil || string(answer.ABI) == "null" { // Yul has none.
		return Contract{}, ErrUnknown
	}
	var implementations []string
	for _, i := range answer.ProxyResolution.Implementations {
		implementations = append(implementations, i.Address)
	}
	return newContract(answer.Compilation.Name, answer.ABI, implementations...)
}

// Deployment implements Explorer.
func (s Sourcify) Deployment(ctx context.Context, chainID int64, address chain.Address) (int64, error) {
	answer, err := s.lookUp(ctx, chainID, address, "deployment")
	if err != nil {
		return 0, err
	}
	return parseBlock(answer.Deployment.BlockNumber)
}

func (s Sourcify) lookUp(ctx context.Context, chainID int64, address chain.Address, fields string) (sourcifyAnswer, error) {
	path := fmt.Sprintf("v2/contract/%d/%s", chainID, address)
	return patiently(ctx, func() (answer sourcifyAnswer, _ error) {
		switch status, err := get(ctx, s.URL, path, url.Values{"fields": {fields}}, "", &answer); {
		case err != nil || status == http.StatusOK:
			return answer, err
		case status == http.StatusNotFound:
			return answer, ErrUnknown
		default:
			return answer, fmt.Errorf("it answered with status %d: %s", status, quote(answer.Message))
		}
	})
}
