package query

import (
	"bytes"
	"encoding/base64"

	"uuid"
)

// A cursor's database follows its signature at a fixed place. In base 64, `d":`
// is issuerMark there, and the next issuerSize characters hold the id in its quotes.
const (
	issuerMark = "ZCI6"
	issuerSize = 52
)

// Issuer finds the first cursor in any text, such as a URL or a GraphQL request,
// and returns the id of the database that it claims to come from, or "".
func Issuer(text []byte) string {
	var quoted [issuerSize / 4 * 3]byte
	for {
		_, text, _ = bytes.Cut(text, []byte(issuerMark))
		if len(text) < issuerSize {
			return ""
		}
		if _, err := base64.RawURLEncoding.Decode(quoted[:], text[:issuerSize]); err != nil || quoted[0] != '"' {
			continue
		}
		if id, err := uuid.Parse(string(quoted[1:37])); err == nil {
			return id.String()
		}
	}
}
