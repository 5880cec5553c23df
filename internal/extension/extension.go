// Package extension lets a program add to sluice what one config key asks for:
// handlers, tables of its own, background jobs, routes and commands.
//
// An extension only declares these. Leases, retries, snapshots and error
// documents are sluice's. Package sluice exports this API by aliases.
package extension

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"sluice/internal/handler"
)

// Extension is what a top-level key of the config turns on.
type Extension struct {
	key      string
	setUp    func(s *Setup, decode func(into any)) error
	commands []Command
}

// New declares an extension whose key holds a C.
func New[C any](key string, setUp func(*Setup, C) error) *Extension {
	return &Extension{key: key, setUp: func(s *Setup, decode func(any)) error {
		var settings C
		decode(&settings)
		s.added.Settings = settings
		return setUp(s, settings)
	}}
}

// Name is the extension's key.
func (e *Extension) Name() string { return e.key }

// Command is a subcommand, and what it does.
type Command struct {
	*cobra.Command
	Do func(ctx context.Context, db *Database, args []string) error
}

// AddCommand puts command under the extension's name, as in `sluice ens import-labels`.
// do is given the configured database, with the extension's own tables made.
func (e *Extension) AddCommand(command *cobra.Command, do func(ctx context.Context, db *Database, args []string) error) {
	e.commands = append(e.commands, Command{command, do})
}

// CommandsOf returns what AddCommand was given.
func CommandsOf(e *Extension) []Command { return e.commands }

// Chain is one of the config's chains.
type Chain struct {
	Name string
	ID   int64
}

// Setup shows an extension the config, and takes what the extension adds to it.
type Setup struct {
	Dir    string // that paths in the config are relative to
	Chains []Chain

	added Additions
}

// Additions are what an extension has added to one config.
type Additions struct {
	Key      string
	Settings any // the key's value
	Handlers []*handler.Handler
	SQL      []string
	Jobs     []Work
	Routes   []Route
	Views    []View
	// Callers has, by handler, the endpoints that routes may call. Whoever serves them sets it.
	Callers map[*handler.Handler]Caller
}

// View is a view as it was declared.
type View struct {
	Name, Select string
	Key          []string
}

// SetUp asks e what it adds. decode fills a pointer from the value of e's key.
func SetUp(e *Extension, dir string, chains []Chain, decode func(into any)) (*Additions, error) {
	s := &Setup{Dir: dir, Chains: chains, added: Additions{Key: e.key}}
	if err := e.setUp(s, decode); err != nil {
		return nil, err
	}
	for i, work := range s.added.Jobs {
		if !slices.Contains(s.added.Handlers, work.Handler) {
			return nil, fmt.Errorf("the program is at fault, not this file: the handler of the job %s was not added", work.Name)
		}
		s.added.Jobs[i].Name = e.key + " " + work.Name
	}
	for i := range s.added.Routes {
		s.added.Routes[i].of = &s.added
	}
	return &s.added, nil
}

// AddHandler has h run, as if it had been given to Main.
func (s *Setup) AddHandler(h *handler.Handler) { s.added.Handlers = append(s.added.Handlers, h) }

// AddSQL has statements run at each start, so they must say "if not exists". The
// tables that they make are the extension's own: no reorg, rebuild or drop touches them.
func (s *Setup) AddSQL(statements string) { s.added.SQL = append(s.added.SQL, statements) }

// AddView adds a view, as if it were under the config's views key: it is served,
// and is recreated when a handler's tables are. query may use what AddSQL creates.
func (s *Setup) AddView(name, query string, key ...string) {
	s.added.Views = append(s.added.Views, View{name, query, key})
}

// AddJob has step called again and again beside h, which must have been added, by
// one instance at a time. The next call comes at once if step reports more to do,
// after a moment if not, and after a growing pause if it fails. `run --once` ends
// when there is no more.
func (s *Setup) AddJob(name string, h *handler.Handler, step func(context.Context, *Job) (more bool, err error)) {
	s.added.Jobs = append(s.added.Jobs, Work{name, h, step})
}
