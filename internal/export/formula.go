package export

import (
	"bytes"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// formulaTriggers are the characters with which a spreadsheet's formula starts.
const formulaTriggers = "=+-@＝＋－＠"

// needsApostrophe reports whether a spreadsheet could run text as a formula. Text
// that has an apostrophe gets another, so that taking one off is always right.
func needsApostrophe(text []byte) bool {
	first, _ := utf8.DecodeRune(text)
	return first == '\'' || strings.ContainsRune(formulaTriggers, first) || isBlank(first)
}

func isBlank(r rune) bool { return unicode.In(r, unicode.Z, unicode.Cc, unicode.Cf) }

// findInnerFormulas yields the offset of each trigger that would start a cell if the
// file were split at another separator than the comma, where quotes protect nothing.
func findInnerFormulas(text []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for offset := 0; ; {
			distance := bytes.IndexAny(text[offset:], formulaTriggers)
			if distance < 0 {
				return
			}
			if offset += distance; startsCell(text[:offset], text[offset:]) && !yield(offset) {
				return
			}
			_, size := utf8.DecodeRune(text[offset:])
			offset += size
		}
	}
}

func startsCell(before, rest []byte) bool {
	// As in "a - b": an operator between spaces is a cell of its own, unless another separator precedes it.
	_, triggerSize := utf8.DecodeRune(rest)
	if bytes.HasSuffix(before, []byte(" ")) && bytes.HasPrefix(rest[triggerSize:], []byte(" ")) {
		before = bytes.TrimRight(before, ` "'`)
	}
	last, _ := utf8.DecodeLastRune(bytes.TrimRight(before, `"'`))
	return last == ';' || last == '|' || isBlank(last)
}

// appendEscapedText puts an apostrophe before each formula in text.
func appendEscapedText(dst, text []byte) []byte {
	if needsApostrophe(text) {
		dst = append(dst, '\'')
	}
	copied := 0
	for offset := range findInnerFormulas(text) {
		dst, copied = append(append(dst, text[copied:offset]...), '\''), offset
	}
	return append(dst, text[copied:]...)
}

// negativeNumber matches a whole JSON number, or a string of digits. Any other trigger is inside a string.
var negativeNumber = regexp.MustCompile(`^-[0-9.]+(["\]}]|, )`)

// appendEscapedJSON writes the trigger of each formula in a document as \uXXXX, which keeps its value.
func appendEscapedJSON(dst, document []byte) []byte {
	copied := 0
	for offset := range findInnerFormulas(document) {
		if !negativeNumber.Match(document[offset:]) {
			trigger, size := utf8.DecodeRune(document[offset:])
			dst, copied = fmt.Appendf(append(dst, document[copied:offset]...), `\u%04x`, trigger), offset+size
		}
	}
	return append(dst, document[copied:]...)
}
