package scaffold

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sluice/internal/abi"
	"sluice/internal/chain"
)

// ask repeats a question until accept takes the answer. With nobody to answer, it fails with missing.
func (s *survey) ask(question, missing string, accept func(answer string) error) error {
	for s.Ask != nil {
		answer, err := s.Ask(question)
		if err != nil {
			break
		}
		// A path that is dragged into a terminal comes in quotes.
		if answer = strings.TrimSpace(answer); len(answer) > 1 && strings.ContainsAny(answer[:1], `'"`) && answer[0] == answer[len(answer)-1] {
			answer = answer[1 : len(answer)-1]
		}
		if err = accept(answer); err == nil || errors.Is(err, context.Canceled) {
			return err
		}
		s.say("  %v", err)
	}
	return refuse("%s", missing)
}

func (s *survey) askSubject() error {
	names := TemplateNames()
	question := fmt.Sprintf("What to index: a contract's address, or a template (%s)", names)
	missing := fmt.Sprintf("say what to index, with --address or with --template (%s)", names)
	return s.ask(question, missing, func(answer string) (err error) {
		if strings.HasPrefix(strings.ToLower(answer), "0x") {
			if _, err = parseAddress(answer); err == nil {
				s.Address = answer
			}
		} else if _, err = findTemplate(answer); err == nil {
			s.Template = answer
		}
		return err
	})
}

// askABI sets either ABIs or Template.
func (s *survey) askABI(why error) error {
	names := templateNames(func(t template) bool { return t.entry != "" })
	if s.Ask != nil {
		s.say("%v", why)
	}
	question := fmt.Sprintf("Its ABI file, or a template (%s)", names)
	missing := fmt.Sprintf("%v; give its ABI with --abi, or use --template (%s)", why, names)
	return s.ask(question, missing, func(answer string) error {
		if t, err := findTemplate(answer); err == nil && t.entry != "" {
			s.Template = answer
			return nil
		}
		_, err := readSource(answer)
		if err == nil {
			s.ABIs = []string{answer}
		}
		return err
	})
}

func (s *survey) address() (address chain.Address, err error) {
	if s.Address != "" {
		return parseAddress(s.Address)
	}
	err = s.ask("The contract's address", "give the contract's address with --address", func(answer string) error {
		if address, err = parseAddress(answer); err == nil {
			s.Address = answer
		}
		return err
	})
	return address, err
}

// parseAddress does not repeat text, which could be a private key.
func parseAddress(text string) (chain.Address, error) {
	address, err := abi.ParseAddress(strings.TrimSpace(text))
	if err != nil {
		return address, refuse("that is not an address: %w", err)
	}
	return address, nil
}
