package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"sluice/examples"
	"sluice/internal/chain"
	"sluice/internal/spelling"
)

// A template is a config's entries, ready but for an address and a start.
type template struct {
	name, purpose string
	text          string
	request       string

	entry   string   // the contract that is at the address, if there is one
	without []string // the entries of the example that serve another template
	common  bool     // whether, on mainnet, the example's own address is the one that people mean
}

var templates = []template{
	{name: "erc20", purpose: "a token's transfers and balances", request: "/balances?order=-balance&limit=3",
		text: examples.Balances, entry: "token"},
	{name: "erc721", purpose: "a collection's transfers and owners", request: "/owners?limit=3",
		text: examples.NFTs, entry: "nft", without: []string{"item", "holdings"}},
	{name: "erc1155", purpose: "transfers and holdings of items", request: "/holdings?limit=3",
		text: examples.NFTs, entry: "item", without: []string{"nft", "owners"}},
	{name: "uniswap", purpose: "a Uniswap V2 factory's pairs, reserves and candles", request: "/pairs?limit=3",
		text: examples.Uniswap, entry: "factory", common: true},
	{name: "ens", purpose: "all of ENS", request: "/api/whois/ens.eth",
		text: "ens: {}\n"},
	{name: "blocks", purpose: "whole blocks, with transactions and logs", request: "/v1/blocks/latest",
		text: "blocks:\n  keep: 1000  # a moving window; for history, give start instead\n"},
}

// Templates returns each template's name and, after a tab, its purpose.
func Templates() (all []string) {
	for _, t := range templates {
		all = append(all, t.name+"\t"+t.purpose)
	}
	return all
}

// TemplateNames lists the templates.
func TemplateNames() string { return templateNames(func(template) bool { return true }) }

func templateNames(fits func(template) bool) string {
	var names []string
	for _, t := range templates {
		if fits(t) {
			names = append(names, t.name)
		}
	}
	return strings.Join(names, ", ")
}

func findTemplate(name string) (template, error) {
	var names []string
	for _, t := range templates {
		if strings.EqualFold(t.name, strings.ReplaceAll(name, "-", "")) {
			return t, nil
		}
		names = append(names, t.name)
	}
	if nearest := spelling.Nearest(name, names); nearest != "" {
		return template{}, refuse("there is no such template; did you mean %s", nearest)
	}
	return template{}, refuse("there is no such template; choose one of %s", strings.Join(names, ", "))
}

// The lines of an example that say where its first contract is.
var placeLines = regexp.MustCompile(`(?m)^    address: \$\{\w+:-(\w+)\}.*\n    start: \$\{\w+:-(\d+)\}.*\n`)

func (t template) fill(ctx context.Context, s *survey) (string, error) {
	if t.entry == "" {
		return t.fillPlain(s)
	}
	text := t.text[strings.Index(t.text, "\ncontracts:")+1:]
	for _, name := range t.without {
		text = regexp.MustCompile(`(?m)(^  #.*\n)*^  `+name+`:\n(    .*\n)+`).ReplaceAllString(text, "")
	}
	if own := placeLines.FindStringSubmatch(text); t.common && s.chain.ID == 1 && s.Address == "" {
		s.Address, s.Start = own[1], cmp.Or(s.Start, own[2])
	}
	address, err := s.address()
	if err != nil {
		return "", err
	}
	if _, err := s.requireCode(ctx, address); err != nil {
		return "", err
	}
	c := &contract{name: cmp.Or(s.Name, t.entry), addresses: []chain.Address{address}}
	if c.start, err = s.findStart(ctx, c); err != nil {
		return "", err
	}
	if s.Start != "" && !t.common {
		s.say("Totals and owners are right only if start is no later than the contract's deployment.")
	}
	return strings.NewReplacer(
		"\n  "+t.entry+":\n", "\n  "+c.name+":\n",
		"contract: "+t.entry+",", "contract: "+c.name+",",
		"from "+t.entry+"_", "from "+c.name+"_",
	).Replace(placeLines.ReplaceAllLiteralString(text, c.place())), nil
}

// fillPlain is for a template that is one key, and about no contract.
func (t template) fillPlain(s *survey) (string, error) {
	if s.Address != "" || s.Name != "" {
		return "", refuse("the template %s takes no --address and no --name", t.name)
	}
	if s.Start == "" {
		return t.text, nil
	}
	start, err := s.givenStart()
	return fmt.Sprintf("%s:\n  start: %s\n", t.name, start), err
}
