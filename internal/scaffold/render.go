package scaffold

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/abi"
	"sluice/internal/config"
	"sluice/internal/table"
)

const schemaFile = "sluice.schema.json"

const preamble = `# yaml-language-server: $schema=` + schemaFile + `

chains:
  %s:
    id: %d
    rpc: ${%s}

`

func (s *survey) render(contracts []*contract) string {
	var text strings.Builder
	text.WriteString("contracts:\n")
	tables := map[string]int{}
	for _, c := range contracts {
		fmt.Fprintf(&text, "  %s:\n%s", c.name, c.place())
		events, renamed := c.eventLines(tables)
		// A config that names the files follows them as they are built again.
		if !slices.ContainsFunc(c.sources, source.published) {
			var paths []string
			for _, source := range c.sources {
				paths = append(paths, scalar(s.relative(source.path)))
			}
			if !renamed {
				text.WriteString(oneOrList("abi", paths, "every event; to choose, list their names under events"))
				continue
			}
			text.WriteString(oneOrList("abi", paths, ""))
		}
		text.WriteString("    events:\n" + events)
	}
	return text.String()
}

func (c *contract) place() string {
	var addresses []string
	for _, address := range c.addresses {
		addresses = append(addresses, address.Hex())
	}
	var comment string
	if c.implementations != nil && len(addresses) == 1 {
		comment = "a proxy, now for " + c.implementations[0].Hex()
	}
	return oneOrList("address", addresses, comment) + fmt.Sprintf("    start: %s\n", c.start)
}

// eventLines lists the events, and gives each one whose table is taken another.
// tables counts how often each name has been wanted.
func (c *contract) eventLines(tables map[string]int) (lines string, renamed bool) {
	var text strings.Builder
	for _, e := range c.events() {
		usual := table.Fit(c.name + "_" + abi.Snake(e.Name))
		if tables[usual]++; tables[usual] == 1 {
			fmt.Fprintf(&text, "      - %s\n", e)
			continue
		}
		other := usual
		for n := tables[usual]; tables[other] > 0; n++ {
			other = table.Fit(fmt.Sprintf("%s_%d", usual, n))
		}
		tables[other], renamed = 1, true
		fmt.Fprintf(&text, "      - event: %s\n        table: %s\n", e, other)
	}
	return text.String(), renamed
}

func oneOrList(key string, values []string, comment string) string {
	if comment != "" {
		comment = "  # " + comment
	}
	if len(values) == 1 {
		return fmt.Sprintf("    %s: %s%s\n", key, values[0], comment)
	}
	return fmt.Sprintf("    %s:%s\n      - %s\n", key, comment, strings.Join(values, "\n      - "))
}

// relative spells a path as the config does.
func (s *survey) relative(path string) string {
	if inner, err := filepath.Rel(s.dir, path); err == nil {
		path = inner
	}
	return filepath.ToSlash(path)
}

var plainPath = regexp.MustCompile(`^[\w.][\w./#@-]*\.[a-z]+$`)

func scalar(path string) string {
	if plainPath.MatchString(path) {
		return path
	}
	return strconv.Quote(config.Literal(path))
}
