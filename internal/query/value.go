package query

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"sluice/internal/table"
)

const maxDigits = 100 // 2^256 has 78

// NumericPattern matches a Numeric as it is shown.
const NumericPattern = `^(-?[0-9]+(\.[0-9]+)?|NaN|-?Infinity)$`

var numeric = regexp.MustCompile(NumericPattern)

const maxDecimalSize = 1000 // A quotient of two whole numbers has far more digits than either.

// parseValue turns a user's text into PostgreSQL's for a column, or an element of
// it. If the text is no such value, want says what would be.
func parseValue(c table.Column, text string) (value, want string) {
	switch c.Type {
	case table.Boolean:
		if v, err := strconv.ParseBool(text); err == nil {
			return strconv.FormatBool(v), ""
		}
		return "", "true or false"
	case table.Integer:
		return parseInteger(text, math.MinInt32, math.MaxInt32)
	case table.Number, table.Bigint:
		return parseInteger(text, math.MinInt64, math.MaxInt64)
	case table.Numeric:
		if n, ok := parseWhole(text); ok {
			return n.String(), ""
		}
		if len(text) <= maxDecimalSize && numeric.MatchString(text) {
			return text, ""
		}
		return "", fmt.Sprintf("a number such as 15 or 1.5, of up to %d digits", maxDecimalSize)
	case table.Bytes:
		return parseBytes(text, c.Size)
	case table.Time:
		return parseTime(text)
	}
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return "", "UTF-8 text without NUL; such bytes are stored as U+FFFD"
	}
	return text, ""
}

func cutHexPrefix(text string) (digits string, ok bool) {
	return strings.CutPrefix(strings.ToLower(text), "0x")
}

func parseWhole(text string) (*big.Int, bool) {
	if len(text) > maxDigits {
		return nil, false
	}
	if digits, ok := cutHexPrefix(text); ok && !strings.ContainsAny(digits, "+-") {
		return new(big.Int).SetString(digits, 16)
	}
	return new(big.Int).SetString(text, 10)
}

func parseInteger(text string, least, most int64) (value, want string) {
	if n, ok := parseWhole(text); ok && n.IsInt64() && least <= n.Int64() && n.Int64() <= most {
		return n.String(), ""
	}
	return "", fmt.Sprintf("a whole number from %d to %d", least, most)
}

func parseBytes(text string, size int) (value, want string) {
	digits, prefixed := cutHexPrefix(text)
	raw, err := hex.DecodeString(digits)
	switch {
	case prefixed && err == nil && (size == 0 || len(raw) == size):
		return `\x` + digits, ""
	case size == 0:
		return "", "0x and an even number of hex digits"
	}
	return "", fmt.Sprintf("0x and %d hex digits", 2*size)
}

func parseTime(text string) (value, want string) {
	if text == "infinity" || text == "-infinity" {
		return text, ""
	}
	// An offset's plus sign, typed into a URL, arrives as a space.
	t, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1))
	if err != nil {
		t, err = time.Parse(time.DateOnly, text)
	}
	if t = t.UTC(); err != nil || t.Year() < 1 || t.Year() > 9999 {
		return "", "a time such as 2024-05-01T12:00:00Z, or a date"
	}
	return t.Format(time.RFC3339Nano), ""
}
