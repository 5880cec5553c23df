package sluice

import (
	"context"
	"net/http"

	"sluice/internal/extension"
)

type (
	// Extension is what a top-level key of the config turns on. It can also have commands, by AddCommand.
	Extension = extension.Extension
	// Setup shows an extension the config, and takes what it adds: AddHandler, AddSQL, AddView, AddJob, [Get] and [Post].
	Setup = extension.Setup
	// Chain is the name and id of one of the config's chains.
	Chain = extension.Chain

	// Job is one step of a background job, with Call, Parties, Transact, Keep and Report.
	Job = extension.Job
	// Call is a message to a contract. A [Function] packs its data and unpacks its answer.
	Call = extension.Call
	// Progress says how far a handler's tables are filled.
	Progress = extension.Progress
	// Server is what a route is given, with Read, Function and Try.
	Server = extension.Server
	// Snapshot is a read-only transaction that sees one moment.
	Snapshot = extension.Snapshot
	// Database is what a command is given, with Transact.
	Database = extension.Database
)

// ErrNoNode means that a route's server has no endpoint for the chain.
var ErrNoNode = extension.ErrNoNode

// NewExtension declares an extension. Each time that a config with this key is
// read, setUp is given the key's value, and should do nothing but declare.
//
// C is a struct with a field for each setting, named like it or tagged
// `sluice:"name"`. A field is a string, a bool, an int64 from 0, an Address, or a
// struct, slice or map by string of those; or a pointer, to tell a setting that is left out.
func NewExtension[C any](key string, setUp func(*Setup, C) error) *Extension {
	return extension.New(key, setUp)
}

// Get serves a path such as /api/whois/{name}, and describes it in /openapi.json.
//
// In is a struct of strings, bools and integers tagged `path:"name"` or
// `query:"name"`. The tags doc, default, enum, minimum and maximum describe a field
// and are enforced. The answer is sent as JSON. An error's text reaches the client
// only if it is from [Refuse].
func Get[In, Out any](s *Setup, path, summary string, answer func(context.Context, *Server, In) (Out, error)) {
	extension.AddRoute(s, http.MethodGet, path, summary, answer)
}

// Post is [Get] for a question that comes as JSON, of up to 1 MiB, in In's field Body.
func Post[In, Out any](s *Setup, path, summary string, answer func(context.Context, *Server, In) (Out, error)) {
	extension.AddRoute(s, http.MethodPost, path, summary, answer)
}

// Refuse returns an error that a route answers with this status, and with the text as the problem's detail.
func Refuse(status int, format string, args ...any) error {
	return extension.Refuse(status, format, args...)
}
