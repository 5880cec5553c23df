package explorer

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/common"
)

const (
	key     = "K3YK3YK3YK3YK3YK3YK3YK3YK3YK3YK3YK"
	address = "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"
	logic   = "0x751D7C0Cf91a9b7704541b44E5fF7BeC3D2caA6F"
	events  = `[{"type":"event","name":"Paid","inputs":[{"name":"to","type":"address","indexed":true}]}]`
)

func sourcify(url string) Explorer  { return Sourcify{url + "/server/"} }
func etherscan(url string) Explorer { return Etherscan{url + "/v2/api", key} }

func mock(t *testing.T, answer http.HandlerFunc) string {
	server := httptest.NewServer(answer)
	t.Cleanup(server.Close)
	return server.URL
}

func TestRequestsAndAnswersAreThoseOfTheAPIs(t *testing.T) {
	answers := map[string]string{
		"/server/v2/contract/8453/" + address + "?fields=abi%2Ccompilation%2CproxyResolution": `{"match":"exact_match","abi":` + events +
			`,"compilation":{"name":"Till"},"proxyResolution":{"isProxy":true,"implementations":[{"address":"` + logic + `"}]}}`,
		"/server/v2/contract/8453/" + address + "?fields=deployment": `{"deployment":{"blockNumber":"693963"}}`,
		"/v2/api?action=getsourcecode&address=" + address + "&apikey=" + key + "&chainid=8453&module=contract": fmt.Sprintf(
			`{"status":"1","result":[{"ABI":%q,"ContractName":"Till","Proxy":"1","Implementation":%q}]}`, events, strings.ToLower(logic)),
		"/v2/api?action=getcontractcreation&apikey=" + key + "&chainid=8453&contractaddresses=" + address + "&module=contract": `{"status":"1","result":[{"blockNumber":"693963"}]}`,
	}
	url := mock(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, answers[r.RequestURI]) })
	for _, e := range []Explorer{sourcify(url), etherscan(url)} {
		c, err := e.Contract(t.Context(), 8453, common.HexToAddress(address))
		if got, want := fmt.Sprint(c), "{Till [Paid(address indexed to)] ["+logic+"]}"; err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", e.Name(), got, err, want)
		}
		if block, err := e.Deployment(t.Context(), 8453, common.HexToAddress(address)); block != 693963 {
			t.Errorf("%s: got block %d, %v", e.Name(), block, err)
		}
	}
}

func TestFailuresAreToldWithoutKeysOrControls(t *testing.T) {
	for _, tc := range []struct {
		name       string
		at         func(string) Explorer
		status     int
		body, want string
	}{
		{"unverified at Sourcify", sourcify, 404, `{"match":null}`, "not verified"},
		{"verified without an ABI", sourcify, 200, `{"match":"match","abi":null}`, "not verified"},
		{"an unknown chain", sourcify, 400, `{"message":"not supported\u001b[2J"}`, `400: "not supported\x1b[2J"`},
		{"a page", sourcify, 403, `<html>`, "status 403, is not that of its API"},
		{"an event that is no identifier", sourcify, 200, `{"abi":[{"type":"event","name":"A\nrpc: x"}]}`, "Solidity identifier"},
		{"an answer past the limit", sourcify, 200, strings.Repeat(" ", maxAnswer+1), "over the limit"},
		{"unverified at Etherscan", etherscan, 200, `{"status":"1","result":[{"ABI":"Contract source code not verified"}]}`, "not verified"},
		{"a key that is repeated", etherscan, 200, `{"status":"0","result":"Invalid API Key ` + key + `"}`, `"Invalid API Key ***"`},
		{"a redirect", etherscan, 302, ``, "status 302"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			url := mock(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(tc.status)
				_, _ = io.WriteString(w, tc.body)
			})
			_, err := tc.at(url).Contract(t.Context(), 1, common.Address{1})
			if err == nil || !strings.Contains(err.Error(), tc.want) || strings.ContainsAny(err.Error(), "\x1b\n") {
				t.Errorf("got %q; want %q", err, tc.want)
			}
		})
	}
}

func TestABrokenConnectionDoesNotShowTheKey(t *testing.T) {
	url := mock(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if _, err := etherscan(url).Contract(t.Context(), 1, common.Address{1}); err == nil || strings.Contains(err.Error(), "apikey") {
		t.Errorf("got %v", err)
	}
}

func TestARateLimitIsOutlasted(t *testing.T) {
	var asked atomic.Int32
	url := mock(t, func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 1 {
			fmt.Fprint(w, `{"status":"0","message":"NOTOK","result":"Max calls per sec rate limit reached (3/sec)"}`)
		} else {
			fmt.Fprint(w, `{"status":"1","result":[{"blockNumber":"7"}]}`)
		}
	})
	if block, err := etherscan(url).Deployment(t.Context(), 1, common.Address{1}); block != 7 {
		t.Errorf("got %d, %v", block, err)
	}
}
