// Package explorer asks Sourcify and Etherscan what is deployed at an address.
//
// Anyone can publish to an explorer, so its answers are bounded in size and
// time, and only validated events and addresses leave this package, beside a
// name that may be any text. No error has a key, a URL or a control character.
package explorer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"sluice/internal/abi"
	"sluice/internal/chain"
)

const (
	requestTimeout = 20 * time.Second
	maxAnswer      = 32 << 20 // Etherscan sends the sources along.
	maxTries       = 4
	// A shorter key is a placeholder, and cutting it out of an answer would maim that.
	shortestKey = 12
)

// ErrUnknown is a contract that an explorer has no record of.
var ErrUnknown = errors.New("it is not verified there")

// Contract is what an explorer says of an address.
type Contract struct {
	Name            string
	Events          []*abi.Event
	Implementations []chain.Address // if it is a proxy
}

// An Explorer knows the verified contracts of many chains.
type Explorer interface {
	Name() string
	Contract(ctx context.Context, chainID int64, address chain.Address) (Contract, error)
	// Deployment returns the block that created a contract.
	Deployment(ctx context.Context, chainID int64, address chain.Address) (int64, error)
}

// FromEnvironment returns the explorers to ask, in order. Their addresses are
// never read from a .env, which could come with a checkout and send the key elsewhere.
func FromEnvironment(etherscanKey string) (all []Explorer) {
	if base := cmp.Or(os.Getenv("SOURCIFY_URL"), "https://sourcify.dev/server"); base != "off" {
		all = append(all, Sourcify{URL: base})
	}
	if base := os.Getenv("ETHERSCAN_URL"); base != "off" && base+etherscanKey != "" {
		all = append(all, Etherscan{URL: cmp.Or(base, "https://api.etherscan.io/v2/api"), Key: etherscanKey})
	}
	return all
}

var client = &http.Client{
	Timeout: requestTimeout,
	// Following a redirect would hand the key, in the Referer, to another host.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// busyError is a refusal that is worth another try.
type busyError struct{ error }

func patiently[T any](ctx context.Context, try func() (T, error)) (T, error) {
	value, err := backoff.Retry(ctx, func() (T, error) {
		value, err := try()
		if _, busy := errors.AsType[busyError](err); err != nil && !busy {
			err = backoff.Permanent(err)
		}
		return value, err
	}, backoff.WithMaxTries(maxTries))
	return value, backoff.LastError(err)
}

// get decodes the JSON at a path under base, whatever its status, with key cut out.
func get(ctx context.Context, base, path string, query url.Values, key string, into any) (status int, err error) {
	u, err := url.Parse(base)
	if err != nil {
		return 0, errors.New("its address is not a URL")
	}
	u = u.JoinPath(path)
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+query.Encode(), "&")
	status, body, err := download(ctx, u)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	hide := func(text []byte) []byte {
		if len(key) < shortestKey {
			return text
		}
		return bytes.ReplaceAll(text, []byte(key), []byte("***"))
	}
	switch {
	case err != nil:
		return 0, errors.New(quote(string(hide([]byte(err.Error())))))
	case len(body) > maxAnswer:
		return 0, fmt.Errorf("its answer is over the limit of %d MiB", maxAnswer>>20)
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return 0, busyError{fmt.Errorf("it answered with status %d; try again later", status)}
	case json.Unmarshal(hide(body), into) != nil:
		return 0, fmt.Errorf("its answer, with status %d, is not that of its API", status)
	}
	return status, nil
}

func download(ctx context.Context, u *url.URL) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("User-Agent", "sluice")
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	return response.StatusCode, body, err
}

func quote(words string) string { return fmt.Sprintf("%.200q", words) }

func newContract(name string, source []byte, implementations ...string) (Contract, error) {
	events, err := abi.ParseFile(source)
	if err != nil {
		return Contract{}, fmt.Errorf("its ABI cannot be read: %w", err)
	}
	c := Contract{Name: name, Events: events}
	for _, text := range implementations {
		if address, err := abi.ParseAddress(text); err == nil && address != (chain.Address{}) {
			c.Implementations = append(c.Implementations, address)
		}
	}
	return c, nil
}

func parseBlock(text string) (int64, error) {
	block, err := strconv.ParseUint(text, 10, 53)
	if err != nil {
		return 0, errors.New("it does not know the block")
	}
	return int64(block), nil
}
