package rpc

import (
	"cmp"
	"encoding/base64"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"sluice/internal/config"
)

const (
	maxQuoted = 240 // characters of a server's words that are repeated
	// A secret shorter than this is hidden only where it stands as a word, or
	// the user name "u" would be cut out of every message.
	longSecret = 6
)

// label names an endpoint by the part of its host that cannot hold a key.
func label(rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil || u.Host == "" {
		return "endpoint"
	}
	return strings.TrimPrefix(u.Host[len(subdomain(u)):], ".")
}

// subdomain returns all but the last two parts of a host's name.
func subdomain(u *url.URL) string {
	parts := strings.Split(u.Hostname(), ".")
	if len(parts) <= 2 || strings.HasPrefix(u.Host, "[") || net.ParseIP(u.Hostname()) != nil {
		return ""
	}
	return strings.Join(parts[:len(parts)-2], ".")
}

// A scrubber makes text from outside fit to show.
type scrubber struct{ secrets *regexp.Regexp }

func newScrubber(e config.Endpoint) scrubber {
	secrets := append(secretsIn(e.URL), e.URL)
	for _, value := range e.Headers {
		secrets = append(secrets, strings.Fields(value)...)
	}
	for _, s := range secrets {
		plain, _ := url.PathUnescape(s)
		secrets = append(secrets, plain, url.QueryEscape(s), url.PathEscape(s), strings.ReplaceAll(s, "/", `\/`))
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })

	var patterns []string
	for _, s := range slices.Compact(secrets) {
		pattern := regexp.QuoteMeta(strings.ToValidUTF8(s, "\uFFFD"))
		if len(s) < longSecret && word.MatchString(s) {
			pattern = `(?:\b|%[0-9a-f]{2})` + pattern + `\b`
		}
		if s != "" {
			patterns = append(patterns, pattern)
		}
	}
	return scrubber{regexp.MustCompile("(?i)" + strings.Join(patterns, "|"))}
}

var word = regexp.MustCompile(`^\w+$`)

func secretsIn(rawURL string) []string {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil
	}
	secrets := strings.Split(u.EscapedPath(), "/")
	for parameter := range strings.SplitSeq(u.RawQuery, "&") {
		value := parameter[strings.Index(parameter, "=")+1:]
		plain, _ := url.QueryUnescape(value)
		secrets = append(secrets, value, plain)
	}
	secrets = append(secrets, subdomain(u))
	for part := range strings.SplitSeq(subdomain(u), ".") {
		if len(part) >= longSecret {
			secrets = append(secrets, part)
		}
	}
	if u.User != nil {
		password, _ := u.User.Password()
		basic := base64.RawStdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		secrets = append(secrets, u.User.String(), u.User.Username(), password, basic)
	}
	return secrets
}

// clean hides the secrets in text and makes one short, printable line of it.
func (s scrubber) clean(text string) string {
	words := strings.FieldsFunc(s.secrets.ReplaceAllLiteralString(text, "***"), func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	})
	line := []rune(strings.Join(words, " "))
	if len(line) > maxQuoted {
		line = append(line[:maxQuoted], '…')
	}
	return string(line)
}
