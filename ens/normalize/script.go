package normalize

import (
	"fmt"
	"slices"
)

const maxStackedMarks = 4

// checkScript requires text to be in one script, and unlike any text in another.
func (t *tables) checkScript(text []rune) error {
	characters := distinct(text)
	script, err := t.groupOf(characters)
	if err != nil {
		return err
	}
	if script.LimitsMarks {
		if err := t.checkMarks(t.nfd(text)); err != nil {
			return err
		}
	}
	if other, ok := t.imitated(characters); ok {
		return fmt.Errorf("is in %s script but looks like a label in %s", script.Name, other.Name)
	}
	return nil
}

func distinct(text []rune) (characters []rune) {
	seen := map[rune]bool{}
	for _, r := range text {
		if !seen[r] {
			seen[r] = true
			characters = append(characters, r)
		}
	}
	return characters
}

// leading counts the characters before the first that is not in the group.
func (g group) leading(characters []rune) (n int) {
	for n < len(characters) && g.Members.has(characters[n]) {
		n++
	}
	return n
}

// groupOf returns the first group that has all the characters.
func (t *tables) groupOf(characters []rune) (group, error) {
	var closest group
	most := 0
	for _, g := range t.Groups {
		n := g.leading(characters)
		if n == len(characters) {
			return g, nil
		}
		if n > most {
			closest, most = g, n
		}
	}
	stray := characters[most]
	if !slices.ContainsFunc(t.Groups, func(g group) bool { return g.Members.has(stray) }) {
		return group{}, fmt.Errorf("has the disallowed character %#U", stray)
	}
	return group{}, fmt.Errorf("mixes %s script with %#U", closest.Name, stray)
}

func (t *tables) checkMarks(decomposed []rune) error {
	start := 0
	for i, r := range decomposed {
		switch {
		case !t.NonSpacing.has(r):
			start = i + 1
		case slices.Contains(decomposed[start:i], r):
			return fmt.Errorf("has the mark %U twice on one character", r)
		case i-start == maxStackedMarks:
			return fmt.Errorf("has more than %d marks on one character", maxStackedMarks)
		}
	}
	return nil
}

// imitated finds another group that has each of the characters, or one like it.
func (t *tables) imitated(characters []rune) (group, bool) {
	var suspects []int
	var shared []rune
	for _, r := range characters {
		groups, confusable := t.LookAlikes[r]
		switch {
		case t.Unique.has(r):
			return group{}, false
		case !confusable:
			shared = append(shared, r)
			continue
		case suspects == nil:
			suspects = slices.Clone(groups)
		default:
			suspects = slices.DeleteFunc(suspects, func(g int) bool { return !slices.Contains(groups, g) })
		}
		if len(suspects) == 0 {
			return group{}, false
		}
	}
	for _, i := range suspects {
		if g := t.Groups[i]; g.leading(shared) == len(shared) {
			return g, true
		}
	}
	return group{}, false
}
