//go:build unix

package main

import (
	"cmp"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"sluice/internal/config"
	"sluice/internal/feed"
	"sluice/internal/graphql"
	"sluice/internal/layout"
)

// tryConfig loads a whole config, or a part of one where it fits in the stage's.
func (s *stage) tryConfig(text string) {
	var part yaml.Node
	check(s.t, yaml.Unmarshal([]byte(text), &part))
	if part.IsZero() {
		s.t.Skip("it has only comments")
	}
	var faults []error
	for _, path := range [][]string{nil, {"chains", "mainnet"}, {"contracts", "token"}, {"contracts", "token", "events"}} {
		for _, source := range []string{text, s.edited(path, part.Content[0])} {
			cfg, err := program.Parse([]byte(withValues(source)), filepath.Join(s.dir, "sluice.yaml"))
			if err == nil {
				s.plan(cfg)
				return
			}
			faults = append(faults, err)
		}
	}
	s.t.Errorf("it loads neither alone nor as an edit to testdata/manual:\n%v", errors.Join(faults[:2]...))
}

// plan has PostgreSQL judge the tables and selects. `sluice check` would also probe the example's endpoints.
func (s *stage) plan(cfg *config.Config) {
	wanted := layout.Of(cfg)
	wanted.Feeds = feed.Specs(cfg.Feeds)
	plan, err := s.vacant.Plan(s.t.Context(), wanted)
	check(s.t, err)
	check(s.t, graphql.CheckRelations(plan.Tables, cfg.Relations))
}

// edited is the stage's config with part's keys set in the map at path. Named entries are replaced whole.
func (s *stage) edited(path []string, part *yaml.Node) string {
	var whole yaml.Node
	check(s.t, yaml.Unmarshal(must(os.ReadFile(filepath.Join(s.dir, "sluice.yaml"))), &whole))
	target := whole.Content[0]
	for _, key := range path {
		target = valueOf(target, key)
	}
	if target.Kind == yaml.SequenceNode {
		target = target.Content[0]
	}
	for pair := range slices.Chunk(part.Content, 2) {
		value := valueOf(target, pair[0].Value)
		if !slices.Contains([]string{"contracts", "calls", "rollups"}, pair[0].Value) {
			*value = *pair[len(pair)-1]
			continue
		}
		for entry := range slices.Chunk(pair[1].Content, 2) {
			*valueOf(value, entry[0].Value) = *entry[1]
		}
	}
	return string(must(yaml.Marshal(&whole)))
}

// valueOf finds a key of a map, or adds it.
func valueOf(object *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(object.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	value := &yaml.Node{Kind: yaml.MappingNode}
	object.Content = append(object.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

// withValues puts a value of the kind that its name suggests in the place of each variable.
func withValues(source string) string {
	return variable.ReplaceAllStringFunc(source, func(reference string) string {
		name := strings.Trim(reference, "${}")
		key := strings.Repeat(name, 24)[:24]
		if name == "DATABASE_URL" {
			return "postgres://database.example/chain"
		}
		kinds := map[string]string{"URL": "https://node.example/" + key, "SECRET": "whsec_" + base64.StdEncoding.EncodeToString([]byte(key))}
		return cmp.Or(kinds[name[strings.LastIndex(name, "_")+1:]], key)
	})
}
