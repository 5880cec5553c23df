package devchaintest_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
)

const (
	blockNumber = `{"id":1,"method":"eth_blockNumber"}`
	headIsFive  = `{"jsonrpc":"2.0","id":1,"result":"0x5"}`
)

func start(t *testing.T) *devchaintest.Chain {
	return devchaintest.Start(t, devchain.Config{Workload: devchain.Scripted, EmptyBlocks: 5})
}

func post(ctx context.Context, url, body string) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, strings.TrimSpace(string(data)), err
}

func expect(t *testing.T, c *devchaintest.Chain, body string, wantStatus int, want string) {
	t.Helper()
	if status, got, err := post(t.Context(), c.URL, body); err != nil || status != wantStatus || got != want {
		t.Errorf("%s: got %d %s, %v; want %d %s", body, status, got, err, wantStatus, want)
	}
}

func TestIntercept(t *testing.T) {
	c := start(t)
	c.Intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		switch call.Method {
		case "eth_chainId":
			return c.Ask(devchaintest.Call{Method: "eth_blockNumber"})
		case "eth_getLogs":
			return devchaintest.Reply{Error: &devchaintest.Error{Code: 7, Message: "no", Data: call.Params}}
		case "eth_syncing":
			return devchaintest.Reply{}
		case "net_version":
			return devchaintest.Reply{Result: json.RawMessage(`"9"`)}
		}
		return next()
	})
	for body, want := range map[string]string{
		blockNumber:                                               headIsFive,
		`{"id":1,"method":"eth_chainId"}`:                         headIsFive,
		`{"id":1,"method":"eth_syncing"}`:                         `{"jsonrpc":"2.0","id":1,"result":null}`,
		`{"id":1,"method":"eth_getLogs","params":[{}]}`:           `{"jsonrpc":"2.0","id":1,"error":{"code":7,"message":"no","data":[{}]}}`,
		`{"id":1,"method":"eth_call","params":[{}]}`:              `{"jsonrpc":"2.0","id":1,"error":{"code":3,"message":"execution reverted","data":"0x"}}`,
		`[{"id":"a","method":"net_version"},` + blockNumber + `]`: `[{"jsonrpc":"2.0","id":"a","result":"9"},` + headIsFive + `]`,
	} {
		expect(t, c, body, http.StatusOK, want)
	}
	c.Intercept(nil)
	expect(t, c, `{"id":1,"method":"eth_chainId"}`, http.StatusOK, `{"jsonrpc":"2.0","id":1,"result":"0x1"}`)
}

func TestInterceptHTTP(t *testing.T) {
	c := start(t)
	c.InterceptHTTP(devchaintest.Fail(http.StatusBadGateway, "down"))
	expect(t, c, blockNumber, http.StatusBadGateway, "down")

	c.InterceptHTTP(devchaintest.Drop)
	if _, answer, err := post(t.Context(), c.URL, blockNumber); err == nil {
		t.Errorf("a dropped request was answered: %s", answer)
	}

	ctx, giveUp := context.WithCancel(t.Context())
	freed := make(chan struct{})
	c.InterceptHTTP(func(w http.ResponseWriter, r *http.Request, next func()) {
		defer close(freed)
		giveUp()
		devchaintest.Hang(w, r, next)
	})
	if _, _, err := post(ctx, c.URL, blockNumber); !errors.Is(err, context.Canceled) {
		t.Errorf("a hung request ended with %v", err)
	}
	<-freed

	c.InterceptHTTP(nil)
	expect(t, c, blockNumber, http.StatusOK, headIsFive)
}
