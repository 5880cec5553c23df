// Package normalize puts ENS names in the normal form that ENSIP-15 defines.
//
// Normalise what a person types before hashing it. Never normalise a label that
// came from the chain, as that makes it another name: ask whether it [IsNormal].
//
// Time is linear in the input, and plain ASCII costs no allocation.
package normalize

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// UnicodeVersion is the version of Unicode by which labels are judged.
const UnicodeVersion = "17.0.0"

// Normalize returns the normal form of a dotted name, or says why it has none.
// The empty name, which is the root's, is normal.
func Normalize(name string) (string, error) {
	if name == "" || allPlain(name) {
		return name, nil
	}
	labels := strings.Split(name, ".")
	for i, label := range labels {
		normal, err := normalizeLabel(label)
		if err != nil {
			return "", fmt.Errorf("label %.64q %w", label, err)
		}
		labels[i] = normal
	}
	return strings.Join(labels, "."), nil
}

// Fragment returns the normal form of part of a label, to which the rules for a whole one do not apply.
func Fragment(text string) (string, error) {
	if !utf8.ValidString(text) {
		return "", fmt.Errorf("%.64q is not valid UTF-8", text)
	}
	const base = "0" // for a combining mark at the start; it composes with none
	normal, _, err := loadTables().scan(base + text)
	if err != nil {
		return "", fmt.Errorf("%.64q %w", text, err)
	}
	return normal[len(base):], nil
}

// IsNormal reports whether the bytes are one label, already in normal form.
func IsNormal(label []byte) bool {
	if !slices.ContainsFunc(label, func(b byte) bool { return b >= utf8.RuneSelf }) {
		return isPlain(label)
	}
	normal, err := normalizeLabel(string(label))
	return err == nil && normal == string(label)
}

func allPlain(name string) bool {
	for label := range strings.SplitSeq(name, ".") {
		if !isPlain(label) {
			return false
		}
	}
	return true
}

// isPlain reports whether the label is both ASCII and normal.
func isPlain[Text string | []byte](label Text) bool {
	for i := range len(label) {
		switch c := label[i]; {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c == '-', c == '$':
		case c == '_' && (i == 0 || label[i-1] == '_'):
		default:
			return false
		}
	}
	return len(label) > 0 && !isReserved(label)
}

// isReserved reports whether an ASCII label looks like an encoded one, such as xn--ls8h.
func isReserved[Text string | []byte](label Text) bool {
	return len(label) >= 4 && label[2] == '-' && label[3] == '-'
}

// normalizeLabel's errors complete a sentence that starts with the label.
func normalizeLabel(label string) (string, error) {
	if isPlain(label) {
		return label, nil
	}
	if !utf8.ValidString(label) {
		return "", errors.New("is not valid UTF-8")
	}
	t := loadTables()
	normal, text, err := t.scan(label)
	switch {
	case err != nil:
		return "", err
	case normal == "":
		return "", errors.New("is empty")
	case strings.Contains(strings.TrimLeft(normal, "_"), "_"):
		return "", errors.New("has an underscore that is not at the start")
	case len(text) == len(normal): // One byte for each character: ASCII.
		if isReserved(normal) {
			return "", errors.New("has hyphens as its third and fourth characters")
		}
		return normal, nil
	}
	if err := t.checkFenced(normal); err != nil {
		return "", err
	}
	return normal, t.checkScript(text)
}

// scan returns the label's normal form, and the characters in it that are not emoji.
func (t *tables) scan(label string) (string, []rune, error) {
	var normal strings.Builder
	var text []rune
	for label != "" {
		if emoji := t.leadingEmoji(label); emoji != "" {
			normal.WriteString(strings.ReplaceAll(emoji, emojiStyle, ""))
			label = label[len(emoji):]
			continue
		}
		run, rest, err := t.leadingText(label)
		if err != nil {
			return "", nil, err
		}
		if len(run) > 0 && t.Marks.has(run[0]) {
			return "", nil, fmt.Errorf("has the combining mark %U at the start or after an emoji", run[0])
		}
		normal.WriteString(string(run))
		text, label = append(text, run...), rest
	}
	return normal.String(), text, nil
}

// leadingText maps and composes the characters before the first emoji.
func (t *tables) leadingText(label string) (run []rune, rest string, err error) {
	for i, r := range label {
		if t.leadingEmoji(label[i:]) != "" {
			return t.nfc(run), label[i:], nil
		}
		if t.Valid.has(r) {
			run = append(run, r)
		} else if mapped, ok := t.Mapped[r]; ok {
			run = append(run, []rune(mapped)...)
		} else if !t.Ignored.has(r) {
			return nil, "", fmt.Errorf("has the disallowed character %#U", r)
		}
	}
	return t.nfc(run), "", nil
}

func (t *tables) checkFenced(label string) error {
	afterFence := true
	for i, r := range label {
		name, fenced := t.Fenced[r]
		if fenced && (afterFence || i+utf8.RuneLen(r) == len(label)) {
			return fmt.Errorf("has the %s %U at the start, at the end or beside a like sign", name, r)
		}
		afterFence = fenced
	}
	return nil
}
