package rpc

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// wordings are tried in order, since neither a code nor a status says what an
// error means: a refused range may mention the plan, and a rate the word "limit".
var wordings = []struct {
	kind  kind
	words *regexp.Regexp
}{
	{nullRound, anyOf(`null round`)},
	{rateLimited, anyOf(`rate.?limit`, `request rate`, `rate exceeded`, `too many requests[^a-z]*($|reason|retry|please)`, `per second`,
		`/sec`, `\brps\b`, `compute units`, `quota`, `credits`, `balance exceeded`, `payment required`, `throttl`)},
	{largeBatch, anyOf(`batch.*(large|big|limit|max|more than|exceed|support|allowed|disabled)`, `(max|many).* batch`)},
	{noMethod, anyOf(`method.* (not (found|enabled|whitelisted|supported|allowed|available)|does not exist|disabled)`, `unsupported method`,
		`(receipts|traces) (are )?not (recorded|stored|kept|indexed|enabled)`)},
	{pruned, anyOf(`prun(ed|ing)`, `archive`, `missing trie node`, `histor(y|ical).* (unavailable|not available|expired)`)},
	{missing, anyOf(`beyond (the )?(current|latest)`, `out ?of ?range`, `unknown block`, `(header|block|hash)\b.* not found`, `unfinalized`,
		`after last accepted`, `invalid block (height|range params)`, `still syncing`)},
	{noAddress, anyOf(`specify an address`, `address(es)? (is |are )?required`)},
	{longList, anyOf(`(max|many|less|fewer|number of).* (address|topics)`, `\d+ filters`)},
	{manyResults, anyOf(`(more than|max|many).* (results|logs)\b`, `logs matched`, `response (size|(is )?too (large|big))`, `query timeout`)},
	{wideSpan, anyOf(`range`, `many blocks`, `blocks distance`, `requested blocks`, `smaller than size`, `(most|max\w*) [\d,]+k? blocks`)},
	{transient, anyOf(`time(d )?out`, `internal (server )?error`, `temporar`, `try again`, `unable to complete`, `cannot fulfill`, `healthy`)},
	{refused, anyOf(`unauthori[sz]ed`, `authenticat`, `api.?key`, `invalid (project|token|key)`, `forbidden`, `access denied`, `(free|paid|your) plan`)},
}

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

// classify says what an error means. code is 0 if the body was not JSON-RPC.
func classify(status int, code int64, text string) *fault {
	text = strings.ToLower(text)
	f := &fault{kind: kindOf(status, code, text)}
	switch f.kind {
	case rateLimited:
		f.isQuota = status == http.StatusPaymentRequired || quotaPattern.MatchString(text)
		if m := statedWait.FindStringSubmatch(text); m != nil {
			f.wait, _ = time.ParseDuration(m[1])
		}
	case wideSpan, manyResults, longList, largeBatch:
		f.limit, f.fits = statedLimit(f.kind, text), suggestedBlocks(text)
	}
	return f
}

func kindOf(status int, code int64, text string) kind {
	if status == http.StatusTooManyRequests || status == http.StatusPaymentRequired {
		return rateLimited
	}
	// The words of a gateway's error page are not about the request.
	if code == 0 && status >= http.StatusInternalServerError {
		return transient
	}
	if code == codeResponseTooLarge && text == "response too large" {
		return largeBatch
	}
	for _, w := range wordings {
		if w.words.MatchString(text) {
			return w.kind
		}
	}
	switch {
	case code == codeNoMethod:
		return noMethod
	case code == codePruned:
		return pruned
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return refused
	}
	return unexplained
}

const (
	codeNoMethod         = -32601
	codePruned           = 4444
	codeResponseTooLarge = -32003 // geth's, for the calls of a batch after its answer is full
)

var (
	quotaPattern = anyOf(`quota`, `credits`, `balance`, `payment`, `daily`, `monthly`)

	statedWait = regexp.MustCompile(`(?:retry|try.again).in\W+((?:[\d.]+(?:ms|s|m|h))+)`)
	suggestion = regexp.MustCompile(`\[(0x[0-9a-f]+), ?(0x[0-9a-f]+)\]|range (\d+)-(\d+)`)

	statedLimits = map[kind]*regexp.Regexp{
		wideSpan:    numberAfter(`limit|max|up to|most|over|than`),
		manyResults: numberAfter(`cap of|limit of|more than|max results|max logs|filter:`),
		longList:    numberAfter(`limit|max|most`),
		largeBatch:  numberAfter(`limit|max|more than|most`),
	}
)

func numberAfter(words string) *regexp.Regexp {
	return regexp.MustCompile(`(?:` + words + `)\D*?\b(\d+(?:,\d{3})*k?)\b`)
}

func statedLimit(k kind, text string) int64 {
	m := statedLimits[k].FindStringSubmatch(text)
	if m == nil {
		return 0
	}
	n, _ := strconv.ParseInt(strings.NewReplacer(",", "", "k", "000").Replace(m[1]), 10, 64)
	return n
}

func suggestedBlocks(text string) int64 {
	m := suggestion.FindStringSubmatch(text)
	if m == nil {
		return 0
	}
	first, _ := strconv.ParseInt(m[1]+m[3], 0, 64)
	last, _ := strconv.ParseInt(m[2]+m[4], 0, 64)
	return max(0, last-first+1)
}

// retryAfter reads the header of that name, which holds seconds or a date.
func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	wait, _ := time.ParseDuration(value + "s")
	return wait
}
