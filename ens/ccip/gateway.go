package ccip

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"code.dny.dev/ssrf"
	"github.com/ethereum/go-ethereum/common/hexutil"
)

// The bounds of one request.
const (
	maxRedirects = 3
	maxSent      = 128 << 10
	maxResponse  = 1 << 20
	maxHeader    = 32 << 10
)

var errRedirects = fmt.Errorf("it redirects more than %d times", maxRedirects)

// A statusError is a gateway's answer other than success. Its body is left
// out, because it may repeat the URL.
type statusError struct{ status int }

func (e *statusError) Error() string { return fmt.Sprintf("it answered with status %d", e.status) }

// addressRule judges the address that a socket is about to connect to, which
// is after any DNS answer or redirect has had its say.
func addressRule(allow []netip.Prefix) func(network, address string, _ syscall.RawConn) error {
	return ssrf.New(ssrf.WithAnyPort(), ssrf.WithAllowedV4Prefixes(allow...), ssrf.WithAllowedV6Prefixes(allow...)).Safe
}

func newClient(allow []netip.Prefix, timeout time.Duration) *http.Client {
	return &http.Client{
		Timeout: timeout,
		// No Proxy: one would dial for us, past the rule.
		Transport: &http.Transport{
			DialContext:            (&net.Dialer{Timeout: timeout, Control: addressRule(allow)}).DialContext,
			TLSHandshakeTimeout:    timeout,
			MaxResponseHeaderBytes: maxHeader,
			MaxIdleConns:           64,
			MaxIdleConnsPerHost:    maxParallel,
			IdleConnTimeout:        time.Minute,
		},
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects {
				return errRedirects
			}
			return nil
		},
	}
}

// ask sends a request to the gateway at a URL template.
func (e *errand) ask(ctx context.Context, template string, r request) ([]byte, error) {
	req, err := fill(ctx, template, r)
	if err != nil {
		return nil, err
	}
	response, err := e.exchange(req)
	if err != nil {
		return nil, fmt.Errorf("gateway %.100q: %w", req.URL.Host, err)
	}
	return response, nil
}

// fill makes a GET of a template that has a place for the data, and a POST of any other.
func fill(ctx context.Context, template string, r request) (*http.Request, error) {
	places := strings.Count(template, "{data}")
	if 2*len(r.data) > maxSent/max(places, 1) {
		return nil, fmt.Errorf("the lookup would send a gateway more than %d bytes", maxSent)
	}
	sender, data := hexutil.Encode(r.sender[:]), hexutil.Encode(r.data)
	method, body := http.MethodGet, ""
	if places == 0 {
		method, body = http.MethodPost, fmt.Sprintf(`{"data":%q,"sender":%q}`, data, sender)
	}
	url := strings.NewReplacer("{sender}", sender, "{data}", data).Replace(template)
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return nil, errors.New("the lookup names a gateway that is not an http(s) URL")
	}
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	return req, nil
}

func (e *errand) exchange(req *http.Request) ([]byte, error) {
	tooMuch := fmt.Errorf("more than %d bytes in one answer, or %d in all", maxResponse, maxReceived)
	if e.received.Load() > maxReceived {
		return nil, tooMuch
	}
	resp, err := e.client.Do(req)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return nil, &statusError{resp.StatusCode}
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponse+1))
	if e.received.Add(int64(len(body))) > maxReceived || len(body) > maxResponse {
		return nil, tooMuch
	}
	if err != nil {
		return nil, withoutURL(err)
	}
	var answer struct{ Data *hexutil.Bytes }
	if json.Unmarshal(body, &answer) == nil && answer.Data != nil {
		return *answer.Data, nil
	}
	// Some gateways answer with the bare hex.
	if data, err := hexutil.Decode(strings.TrimSpace(string(body))); err == nil {
		return data, nil
	}
	return nil, errors.New(`its answer is not {"data": "0x…"}`)
}

// withoutURL says what kind of failure err is. net/http's own words quote
// URLs, headers and the addresses that a name resolved to.
func withoutURL(err error) error {
	switch {
	case errors.Is(err, ssrf.ErrProhibitedIP):
		return errors.New("it leads to an address that is not public")
	case errors.Is(err, errRedirects):
		return errRedirects
	case os.IsTimeout(err):
		return errors.New("it did not answer in time")
	case errors.As(err, new(*net.DNSError)):
		return errors.New("its name does not resolve")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("its certificate is not valid")
	}
	return errors.New("it gave no HTTP answer")
}
