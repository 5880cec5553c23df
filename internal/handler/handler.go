// Package handler runs Go code over events, and keeps its tables a function of the chain.
//
// A handler's logs are stored raw by a sink of their own. Its code runs over
// those stored logs on an overlay, which is flushed once a step, so a changed
// handler replays with no node. Package sluice exports this API by aliases.
package handler

import (
	"errors"
	"fmt"
	"regexp"
)

// Handler is a set of event functions on one chain, and the tables that they keep.
// Declare all of it before it runs.
type Handler struct {
	name    string
	version int
	chainID int64
	// computeFingerprint identifies the handler's code, or returns "" if only version does.
	computeFingerprint func() (string, error)

	contracts     []*Contract
	tables        []*layout
	listeners     []*listener
	makesCalls    bool
	addsContracts bool
	faults        []error
}

var validName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,49}$`)

// New declares a handler. Its raw logs are kept in the table name_events. It is
// replayed from those logs when its code or its version changes.
func New(name string, version int) *Handler {
	h := &Handler{name: name, version: version, computeFingerprint: hashExecutable}
	h.checkName(name)
	return h
}

// Name is what status and `sluice drop` call the handler.
func (h *Handler) Name() string { return h.name }

// OnChain says which of the config's chains the handler is on, where there are several.
func (h *Handler) OnChain(id int64) *Handler {
	h.chainID = id
	return h
}

// Err returns what is wrong with the handler's declarations, if anything.
func (h *Handler) Err() error {
	if len(h.faults) == 0 && (len(h.listeners) == 0 || len(h.tables) == 0) {
		return fmt.Errorf("handler %s: it needs at least one event and one table", h.name)
	}
	return errors.Join(h.faults...)
}

func (h *Handler) fault(format string, args ...any) {
	h.faults = append(h.faults, fmt.Errorf("handler %s: %w", h.name, fmt.Errorf(format, args...)))
}

func (h *Handler) checkName(name string) {
	if !validName.MatchString(name) {
		h.fault("the name %q must have at most 50 lower-case letters, digits and _, and start with a letter", name)
	}
}
