// Package scaffold writes a first sluice.yaml.
//
// It finds out what the node, a Foundry or Hardhat project and the explorers
// can tell, and asks only for the rest. What it writes loads; it overwrites
// nothing, and after a failure every file is as it was. Text from outside
// reaches a file only as a validated signature, a name in snake case or a quoted path.
package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/explorer"
	"sluice/internal/rpc"
)

// Options are the flags of `sluice init`, any of which may be empty, and its surroundings.
type Options struct {
	RPC, Address, Template, Project, Name, Start string
	ABIs, Contracts                              []string

	Config    string // the file to write
	Program   config.Program
	Explorers []explorer.Explorer
	Ask       func(question string) (answer string, err error) // nil if nobody is there
	Findings  io.Writer                                        // is told what has been found out
	Log       *slog.Logger
}

// Result says what was written.
type Result struct {
	Config    *config.Config
	Changes   []string // a sentence for each file
	Request   string   // a path to try
	HeadBlock int64
}

// InputError is a flag or an answer that is missing or will not do.
type InputError struct{ error }

func refuse(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

// A survey is what is known so far.
type survey struct {
	Options
	dir     string // the config's, absolute
	node    *rpc.Client
	chain   config.Chain
	head    chain.Ref
	project *project
}

// Run writes the config and the files that go with it.
func Run(ctx context.Context, o Options) (*Result, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(o.Config))
	if err != nil {
		return nil, err
	}
	s := &survey{Options: o, dir: dir}
	var entries, request string
	if err = s.connect(ctx); err == nil {
		defer s.node.Close()
		entries, request, err = s.entries(ctx)
	}
	if ctx.Err() != nil { // An interrupted search is not one that found nothing.
		return nil, errors.New("interrupted; nothing was written")
	} else if err != nil {
		return nil, err
	}
	result, err := s.write(entries)
	if err != nil {
		return nil, err
	}
	result.HeadBlock = s.head.Number
	if result.Request = request; request == "" {
		events := result.Config.Contracts[0].Events // Of a token's, the first to have rows is Transfer.
		busiest := max(0, slices.IndexFunc(events, func(e config.Event) bool { return e.ABI.Name == "Transfer" }))
		result.Request = "/v1/tables/" + events[busiest].Table + "?limit=3"
	}
	return result, nil
}

// check refuses what it can before anything is asked.
func (o *Options) check() error {
	if _, err := os.Lstat(o.Config); err == nil {
		return refuse("%s exists, and init overwrites nothing; edit it, or name another file with --config", o.Config)
	}
	switch {
	case o.Template != "" && o.ABIs != nil:
		return refuse("give --template or --abi, not both")
	case o.Contracts != nil && (o.Address != "" || o.Template != "" || o.ABIs != nil):
		return refuse("--contract picks among a project's deployments, so it does not go with --address, --abi or --template")
	case o.Name != "" && entryName(o.Name) != o.Name:
		return refuse("--name goes into the names of tables, so write it in snake case and start it with a letter, as in %s", entryName(o.Name))
	}
	if o.Template != "" {
		if _, err := findTemplate(o.Template); err != nil {
			return err
		}
	}
	if o.Address != "" {
		if _, err := parseAddress(o.Address); err != nil {
			return refuse("--address: %w", err)
		}
	}
	if o.Start != "" {
		_, err := o.givenStart()
		return err
	}
	return nil
}

// entries returns all of the config that follows its chains and, if it knows one, a request to try.
func (s *survey) entries(ctx context.Context) (text, request string, err error) {
	if s.project, err = s.openProject(); err != nil {
		return "", "", err
	}
	if s.Address == "" && s.Template == "" && s.ABIs == nil {
		contracts, err := s.deployed(ctx)
		if err != nil || contracts != nil {
			return s.render(contracts), "", err
		}
		if err := s.askSubject(); err != nil {
			return "", "", err
		}
	}
	if s.Template == "" {
		c, err := s.single(ctx)
		if err != nil {
			return "", "", err
		} else if c != nil {
			return s.render([]*contract{c}), "", nil
		}
	}
	t, _ := findTemplate(s.Template) // It was checked when it was given.
	text, err = t.fill(ctx, s)
	return text, t.request, err
}

// say reports a finding on one printable line, whoever chose the words in it.
func (s *survey) say(format string, args ...any) {
	fmt.Fprintln(s.Findings, printable(fmt.Sprintf(format, args...)))
}

// printable replaces whatever a terminal would act on.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
