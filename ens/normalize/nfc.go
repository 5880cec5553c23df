package normalize

import "slices"

// Unicode's normal forms are computed here so that they follow the same version
// of Unicode as the other tables, whichever Go builds the program.

// Hangul syllables are composed by arithmetic from a lead, a vowel and an optional tail.
const (
	firstSyllable, firstLead, firstVowel, noTail = 0xAC00, 0x1100, 0x1161, 0x11A7
	leads, vowels, tails                         = 19, 21, 28
)

func within(r, first, count rune) bool { return first <= r && r < first+count }

func isSyllable(r rune) bool { return within(r, firstSyllable, leads*vowels*tails) }

func (t *tables) nfd(text []rune) []rune {
	parts := make([]rune, 0, len(text))
	for _, r := range text {
		parts = t.appendParts(parts, r)
	}
	for start := 0; start < len(parts); start++ {
		end := start
		for end < len(parts) && t.Ranks[parts[end]] != 0 {
			end++
		}
		t.sortMarks(parts[start:end])
		start = end
	}
	return parts
}

func (t *tables) appendParts(parts []rune, r rune) []rune {
	if isSyllable(r) {
		n := r - firstSyllable
		parts = append(parts, firstLead+n/tails/vowels, firstVowel+n/tails%vowels)
		if n%tails != 0 {
			parts = append(parts, noTail+n%tails)
		}
		return parts
	}
	decomposition, ok := t.Decompositions[r]
	if !ok {
		return append(parts, r)
	}
	for _, part := range decomposition {
		parts = t.appendParts(parts, part)
	}
	return parts
}

// sortMarks is a stable counting sort, as a hostile label can be one long run of marks.
func (t *tables) sortMarks(marks []rune) {
	if len(marks) < 2 {
		return
	}
	var place [257]int
	for _, mark := range marks {
		place[int(t.Ranks[mark])+1]++
	}
	for rank := 1; rank < len(place); rank++ {
		place[rank] += place[rank-1]
	}
	for _, mark := range slices.Clone(marks) {
		rank := t.Ranks[mark]
		marks[place[rank]] = mark
		place[rank]++
	}
}

func (t *tables) nfc(text []rune) []rune {
	parts := t.nfd(text)
	composed := parts[:0]
	starter, lastRank := -1, uint8(0)
	for _, r := range parts {
		rank := t.Ranks[r]
		if starter >= 0 && (lastRank == 0 || lastRank < rank) { // Nothing between them blocks.
			if whole, ok := t.compose(composed[starter], r); ok {
				composed[starter] = whole
				continue
			}
		}
		if rank == 0 {
			starter = len(composed)
		}
		composed, lastRank = append(composed, r), rank
	}
	return composed
}

func (t *tables) compose(a, b rune) (whole rune, ok bool) {
	switch {
	case within(a, firstLead, leads) && within(b, firstVowel, vowels):
		return firstSyllable + ((a-firstLead)*vowels+b-firstVowel)*tails, true
	case isSyllable(a) && (a-firstSyllable)%tails == 0 && within(b, noTail+1, tails-1):
		return a + b - noTail, true
	}
	whole, ok = t.compositions[[2]rune{a, b}]
	return whole, ok
}
