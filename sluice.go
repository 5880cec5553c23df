// Package sluice builds a sluice that runs your own Go code over events.
//
// A [Handler] declares contracts, tables, and a function for each event. sluice
// calls those in chain order and keeps the tables exact: the code never sees a
// reorg, a batch or a transaction. An [Extension] adds a key to the config, and
// with it handlers, routes, background jobs and commands. [Main] is the whole
// sluice command with those in it.
package sluice

import (
	"fmt"
	"os"

	"sluice/internal/chain"
	"sluice/internal/cli"
	"sluice/internal/config"
	"sluice/internal/handler"
)

// Part is a *Handler or an *Extension.
type Part interface{ Name() string }

// Main runs the sluice command line with these handlers and extensions, and exits.
func Main(parts ...Part) {
	var program config.Program
	for _, part := range parts {
		switch part := part.(type) {
		case *Handler:
			program.Handlers = append(program.Handlers, part)
		case *Extension:
			program.Extensions = append(program.Extensions, part)
		default:
			panic(fmt.Sprintf("sluice.Main takes handlers and extensions, and a %T is neither", part))
		}
	}
	os.Exit(cli.Main(program))
}

type (
	// Address is go-ethereum's common.Address.
	Address = chain.Address
	// Hash is go-ethereum's common.Hash.
	Hash = chain.Hash

	// Handler is a set of event functions on one chain, and the tables that they
	// keep. Its methods At, Anywhere and Added declare contracts.
	Handler = handler.Handler
	// Contract is where some of a handler's events come from.
	Contract = handler.Contract
	// Context says where the event being handled is. Tables and calls take it.
	Context = handler.Context

	// Table holds one row R for each key K, with Get, Put and Delete.
	Table[K comparable, R any] = handler.Table[K, R]
	// List holds rows that are only ever added, with Append.
	List[R any] = handler.List[R]
	// Option is a setting of a table or a list.
	Option = handler.Option
	// Function is a contract's function that takes an A and returns an R, with Call.
	Function[A, R any] = handler.Function[A, R]

	// Trial runs a handler in memory, for its unit tests.
	Trial = handler.Trial
)

// ErrReverted means that a call reverted, or that its answer was not of the declared types.
var ErrReverted = handler.ErrReverted

// NewHandler declares a handler. Its raw logs are kept in the table name_events.
// When its code or its version changes, it is replayed from those logs, beside its
// old tables, with no need of the node. Any change to the executable counts as one to
// its code, unless it calls FingerprintSource or IgnoreCodeChanges.
func NewHandler(name string, version int) *Handler { return handler.New(name, version) }

// On has handle called for each event with this signature from the contracts.
//
// E is a struct with a field for each parameter that is wanted, named like it or
// tagged `sluice:"name"`. handle may be run more than once for an event, with only
// the last run counting. So it must depend on nothing but its event, tables and
// calls, and change nothing but its tables. An error or a panic stops the handler
// before that event's block.
func On[E any](c *Contract, signature string, handle func(*Context, E) error) {
	handler.On(c, signature, handle)
}

// NewTable declares a table of h. R is a struct whose first field is its key, of
// type K; each field is a column, and so is each field of a K that is a struct.
func NewTable[K comparable, R any](h *Handler, name string, options ...Option) *Table[K, R] {
	return handler.NewTable[K, R](h, name, options...)
}

// NewList declares a list of h. R is a struct, and an event can add one row for
// each value of its first field.
func NewList[R any](h *Handler, name string, options ...Option) *List[R] {
	return handler.NewList[R](h, name, options...)
}

// Index adds an index on columns, which gives the rows with equal values in chain order.
func Index(columns ...string) Option { return handler.Index(columns...) }

// Route serves a table under a path of its own too.
func Route(path string) Option { return handler.Route(path) }

// NewFunction declares a function such as "balanceOf(address) returns (uint256)".
// With one argument or output, A or R is its Go type. Otherwise A is a struct of
// the arguments in order, and R a struct with fields named for outputs.
func NewFunction[A, R any](h *Handler, signature string) *Function[A, R] {
	return handler.NewFunction[A, R](h, signature)
}

// NewTrial starts h on empty tables in memory, or says what is wrong with its declarations.
func NewTrial(h *Handler) (*Trial, error) { return handler.NewTrial(h) }
