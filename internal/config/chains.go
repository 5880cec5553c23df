package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"sluice/internal/chain"
)

// defaultDepth is well above the deepest reorg known of a major chain, Polygon's 157 blocks.
const defaultDepth = 256

// defaultMaxProofCallsPerDay fits within the free plans of the large providers.
const defaultMaxProofCallsPerDay = 2000

func readChains(n *node) []Chain {
	var chains []Chain
	for _, f := range n.pairs() {
		c := readChain(f)
		if i := slices.IndexFunc(chains, func(other Chain) bool { return other.ID == c.ID }); i >= 0 {
			f.key.fail("%s has the same id as %s; list all of a chain's endpoints under one rpc", c.Name, chains[i].Name)
		}
		chains = append(chains, c)
	}
	if len(chains) == 0 {
		n.fail("chains is empty; add one with an id and an rpc")
	}
	return chains
}

func requireChains(top object) *node {
	return top.require("chains", "a map of names to an id and an rpc")
}

func identifyChain(f field) (Chain, object) {
	name, o := f.entry("id", "rpc", "follow", "confirmations", "finality", "verify", "max_proof_calls_per_day")
	c := Chain{Name: name, Follow: chain.Latest, Finality: Finality{chain.Finalized, defaultDepth}, Verify: VerifyAuto, MaxProofCallsPerDay: defaultMaxProofCallsPerDay}
	c.ID = o.require("id", "the chain's id, such as 1 for Ethereum").integer("a chain id", 1)
	return c, o
}

func readChain(f field) Chain {
	c, o := identifyChain(f)
	for _, n := range o.require("rpc", "the URL of a node, or a list of them").some() {
		c.Endpoints = append(c.Endpoints, readEndpoint(n))
	}
	if n := o.get("follow"); n != nil {
		c.Follow = oneOf[chain.Tag](n, "tag", "latest", "safe", "finalized")
	}
	if n := o.get("confirmations"); n != nil {
		c.Confirmations = n.integer("a number of blocks", 0)
	}
	if n := o.get("finality"); n != nil {
		if tag := chain.Tag(n.word()); tag == chain.Safe || tag == chain.Finalized {
			c.Finality.Tag = tag
		} else {
			c.Finality = Finality{Depth: n.integer("finalized, safe or a depth", 0)}
		}
	}
	if n := o.get("verify"); n != nil {
		c.Verify = oneOf[Verify](n, "mode", "auto", "full", "basic")
	}
	if n := o.get("max_proof_calls_per_day"); n != nil {
		c.MaxProofCallsPerDay = n.integer("a number of calls", 0)
	}
	return c
}

func readEndpoint(n *node) Endpoint {
	if n.shape != mapShape {
		return Endpoint{URL: readURL(n)}
	}
	o := n.object("url", "rate", "headers")
	e := Endpoint{URL: readURL(o.require("url", "the URL of a node"))}
	if n := o.get("rate"); n != nil {
		e.Rate = n.rate("calls")
	}
	if n := o.get("headers"); n != nil {
		e.Headers = readHeaders(n)
	}
	return e
}

var (
	schemes     = []string{"http", "https", "ws", "wss"}
	severalURLs = regexp.MustCompile(`\s|[,;](http|ws)s?://`)
	headerName  = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
)

func readURL(n *node) string {
	text := n.word()
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) || severalURLs.MatchString(text) {
		n.fail("expected one URL that starts with http://, https://, ws:// or wss://; write several as a list")
	}
	return text
}

func readHeaders(n *node) map[string]string {
	headers := map[string]string{}
	for _, f := range n.pairs() {
		value := f.value.word()
		if !headerName.MatchString(f.key.raw) || strings.ContainsFunc(value, unicode.IsControl) {
			f.key.fail("a header needs a name without spaces, and a value on one line")
		}
		headers[f.key.raw] = value
	}
	return headers
}
