package normalize

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

//go:generate node generate.mjs

//go:embed tables.json.gz
var packedTables []byte

// tables is the standard's data. It is unpacked for the first label that is not plain ASCII.
type tables struct {
	Valid, Ignored    runeSet
	Mapped            map[rune]string
	Marks, NonSpacing runeSet
	Fenced            map[rune]string // Named characters that must have others on both sides.
	Groups            []group         // In order of preference.
	Unique            runeSet         // In one group only, and like nothing in any other.
	LookAlikes        map[rune][]int  // The groups that have another character like this one.
	Emoji             []string

	Ranks          map[rune]uint8 // The order of the combining classes; 0 for a starter.
	Decompositions map[rune][]rune
	NeverComposed  runeSet

	compositions  map[[2]rune]rune
	emojiPrefixes map[string]bool // True for a whole emoji.
}

// A group is a set of characters that may share a label.
type group struct {
	Name        string
	Members     runeSet
	LimitsMarks bool
}

// A runeSet lists, in ascending order, the runes at which membership changes.
type runeSet []rune

func (s runeSet) has(r rune) bool {
	edgesPassed, _ := slices.BinarySearch(s, r+1)
	return edgesPassed%2 == 1
}

var loadTables = sync.OnceValue(func() *tables {
	t := &tables{compositions: map[[2]rune]rune{}, emojiPrefixes: map[string]bool{}}
	text, err := gzip.NewReader(bytes.NewReader(packedTables))
	if err == nil {
		err = json.NewDecoder(text).Decode(t)
	}
	if err != nil {
		panic("normalize: the embedded tables are damaged: " + err.Error())
	}
	for whole, parts := range t.Decompositions {
		if len(parts) == 2 && !t.NeverComposed.has(whole) {
			t.compositions[[2]rune(parts)] = whole
		}
	}
	for _, emoji := range t.Emoji {
		t.addEmoji("", emoji)
	}
	return t
})

// emojiStyle may be left out of an emoji as typed, and is left out of its normal form.
const emojiStyle = "\uFE0F"

// addEmoji records every spelling of the emoji that starts with prefix and goes on with rest.
func (t *tables) addEmoji(prefix, rest string) {
	t.emojiPrefixes[prefix] = t.emojiPrefixes[prefix] || rest == ""
	if rest == "" {
		return
	}
	if unstyled, ok := strings.CutPrefix(rest, emojiStyle); ok {
		t.addEmoji(prefix, unstyled)
	}
	_, size := utf8.DecodeRuneInString(rest)
	t.addEmoji(prefix+rest[:size], rest[size:])
}

// leadingEmoji returns the longest emoji that text starts with, if any.
func (t *tables) leadingEmoji(text string) (emoji string) {
	for i, r := range text {
		prefix := text[:i+utf8.RuneLen(r)]
		whole, known := t.emojiPrefixes[prefix]
		if !known {
			break
		}
		if whole {
			emoji = prefix
		}
	}
	return emoji
}
