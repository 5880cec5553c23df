// Package config turns sluice.yaml into validated values.
//
// What it returns is complete, with defaults filled in and ABIs read. What it
// refuses, it refuses with the line and the fix, and without repeating a URL,
// a header, a variable's value or a line of the file, any of which may be a key.
package config

import (
	"fmt"

	"sluice/internal/abi"
	"sluice/internal/chain"
	"sluice/internal/extension"
	"sluice/internal/table"
)

// Config is a whole sluice.yaml.
type Config struct {
	Dir       string // absolute; paths in the file are relative to it
	Database  string // a connection string, or empty for the private database
	Schema    string
	Listen    string
	Chains    []Chain    // in the order of the file
	Contracts []Contract // each after its factories
	Blocks    []Blocks   // at most one for each chain
	Calls     []Calls
	Rollups   []Rollup
	Views     []View
	Feeds     []Feed
	Relations []Relation
	API       API
	Handlers  []Handler
	// Extensions has what each extension whose key is present adds. Its handlers are among Handlers.
	Extensions []*extension.Additions
	Files      Files // this one, the .env beside it and the ABI files
}

// Chain says where a chain is read from, and how closely it is followed.
type Chain struct {
	Name          string
	ID            int64
	Endpoints     []Endpoint
	Follow        chain.Tag
	Confirmations int64
	Finality      Finality
	Verify        Verify

	MaxProofCallsPerDay int64 // of the background proof; 0 disables it
}

// Endpoint is one node. Its URL and headers are secrets.
type Endpoint struct {
	URL     string
	Rate    float64 // calls a second; 0 if none was given
	Headers map[string]string
}

// Finality says which blocks can no longer change.
type Finality struct {
	Tag   chain.Tag // empty if a depth was given
	Depth int64     // the depth given, or the one for nodes that lack Tag
}

// Verify says how much of a node's word is checked.
type Verify string

// The modes of checking.
const (
	VerifyAuto  Verify = "auto"
	VerifyFull  Verify = "full"
	VerifyBasic Verify = "basic"
)

// Contract is an entry under contracts. Each of its events fills one table
// from all of its deployments.
type Contract struct {
	Name        string
	Deployments []Deployment // one for each chain that it is on
	Events      []Event
	Declared    []*abi.Event // all that its ABI files have, chosen or not
	Factories   []Factory    // if any, its addresses are those that they create
}

// Deployment is a contract on one chain.
type Deployment struct {
	ChainID   int64
	Addresses []chain.Address // sorted; empty for any address, or for those of factories
	Start     int64           // a block, or sink.FromLatest
	End       int64           // a block, or chain.Forever
	Keep      int64           // if positive, the length of a moving window
}

// Event is an event and the table that it fills.
type Event struct {
	ABI   *abi.Event
	Table string
	Route string
	// Params has a column for each parameter of ABI. With has the optional
	// columns, in an order that does not depend on the file's.
	Params, With []table.Column
	// Where selects the logs that meet any of its members; if empty, all logs.
	Where []Match
	// Indexes is nil for the default indexes.
	Indexes [][]string
}

// Match has, for each parameter, the sorted values that it may take, or none
// if any will do. Values are in the form that a topic would give them.
type Match [][]chain.Hash

// Blocks asks for the whole blocks of one chain.
type Blocks struct {
	Entry   string
	ChainID int64
	Start   int64 // a block, or sink.FromLatest
	End     int64 // a block, or chain.Forever
	Keep    int64 // if positive, the length of a moving window

	Transactions, Logs, Receipts, Traces bool
}

// Error is a fault in the config or in a file that it names.
type Error struct {
	Path    string
	Line    int // 0 for the file as a whole
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %s", e.Path, e.Message)
	}
	return fmt.Sprintf("%s:%d: %s", e.Path, e.Line, e.Message)
}
