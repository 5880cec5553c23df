package verify

import (
	"maps"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/convert"
	"sluice/internal/fetch"
	"sluice/internal/store"
)

// SetLevel records what the rows of span await, replacing what they awaited before.
func SetLevel(c *store.Cursor, span chain.Span, level fetch.Standing) {
	c.Unverified, c.Provisional, c.Unproved = c.Unverified.Without(span), c.Provisional.Without(span), c.Unproved.Without(span)
	switch level {
	case fetch.Unverified:
		c.Unverified = c.Unverified.With(span)
	case fetch.Unproved:
		c.Unproved = c.Unproved.With(span)
		c.RemoveEndpoint(span)
	case fetch.Proved:
		c.Remove(span)
		c.Proved = c.Proved.With(span)
	case fetch.Checked:
	}
}

// Fault is an endpoint's response that the chain's hashes contradict.
type Fault struct{ Endpoint, Cause string }

// Policy decides which verification stored rows need, from the chain's config and
// its distrusted endpoints. The methods that change a state must not run concurrently.
type Policy struct {
	Mode            config.Verify
	Endpoints       []string // names
	EndpointDigests []string

	newlyDistrusted []string // by this process; they may be a worker's
}

// RequiresProof reports whether history counts as verified only once it is proved.
func (p *Policy) RequiresProof(state *store.State) bool {
	return requiresProof(p.Mode, p.Endpoints, state.Trust.Distrusted)
}

func requiresProof(mode config.Verify, endpoints, distrusted []string) bool {
	hasTrustedEndpoint := slices.ContainsFunc(endpoints, func(name string) bool { return !slices.Contains(distrusted, name) })
	return mode == config.VerifyFull || mode == config.VerifyAuto && !hasTrustedEndpoint
}

// ApplyConfig applies an edit of verify or of the endpoints to the stored rows.
func (p *Policy) ApplyConfig(state *store.State) {
	previous := state.Trust
	if previous.Endpoints == nil {
		previous.Endpoints = p.Endpoints
	}
	p.renameEndpoints(state)
	state.Trust.Verify, state.Trust.Endpoints, state.Trust.EndpointDigests = string(p.Mode), p.Endpoints, p.EndpointDigests
	state.Trust.Distrusted = slices.DeleteFunc(slices.Clone(state.Trust.Distrusted), func(name string) bool {
		return !slices.Contains(p.Endpoints, name) && !slices.Contains(p.newlyDistrusted, name)
	})
	previousMode := config.Verify(previous.Verify)
	if previousMode == p.Mode && slices.Equal(previous.Endpoints, p.Endpoints) {
		return
	}
	for i := range state.Cursors {
		c := &state.Cursors[i]
		c.Unprovable = nil
		if len(p.Endpoints) > len(previous.Endpoints) { // The new one reads what only one has confirmed.
			for _, span := range slices.Concat(slices.Collect(maps.Values(c.Endpoints))...) {
				c.Provisional = c.Provisional.With(span)
			}
			c.Provisional = c.Provisional.Without(c.Unverified...)
		}
	}
	if previousMode != p.Mode || requiresProof(previousMode, previous.Endpoints, previous.Distrusted) != p.RequiresProof(state) {
		p.resetLevels(state, selectFilled)
	}
}

// renameEndpoints keeps the records of endpoints that share a domain with their URLs,
// when an edit has changed their positions and so their names.
func (p *Policy) renameEndpoints(state *store.State) {
	previous := state.Trust
	if previous.EndpointDigests == nil || slices.Equal(previous.EndpointDigests, p.EndpointDigests) {
		return
	}
	getCurrentName := func(name string) string {
		if i := slices.Index(previous.Endpoints, name); i >= 0 && slices.Contains(p.EndpointDigests, previous.EndpointDigests[i]) {
			return p.Endpoints[slices.Index(p.EndpointDigests, previous.EndpointDigests[i])]
		}
		if i := slices.Index(p.Endpoints, name); i >= 0 && slices.Contains(previous.EndpointDigests, p.EndpointDigests[i]) {
			return name + " (removed)" // Another stored endpoint now has its name.
		}
		return name
	}
	state.Trust.Distrusted = convert.Each(previous.Distrusted, getCurrentName)
	for i := range state.Cursors {
		c := &state.Cursors[i]
		for name, spans := range c.Endpoints {
			for _, span := range spans {
				c.SetEndpoint(span, getCurrentName(name))
			}
		}
	}
}

// Distrust has the rows that depend on the faults' endpoints verified again: by the other
// endpoints or, if none is left, by a proof. It returns the faults whose endpoint was trusted.
func (p *Policy) Distrust(state *store.State, faults []Fault) (newFaults []Fault) {
	for _, fault := range faults {
		if p.Mode == config.VerifyBasic || slices.Contains(state.Trust.Distrusted, fault.Endpoint) {
			continue
		}
		newFaults = append(newFaults, fault)
		p.newlyDistrusted = append(p.newlyDistrusted, fault.Endpoint)
		state.Trust.Distrusted = append(slices.Clip(state.Trust.Distrusted), fault.Endpoint)
		// A range that two endpoints have confirmed does not record which two.
		if p.RequiresProof(state) || len(state.Trust.Distrusted) > 1 {
			p.resetLevels(state, selectFilled)
			continue
		}
		p.resetLevels(state, func(c *store.Cursor) chain.Spans {
			return slices.Concat(c.Endpoints[fault.Endpoint], c.Endpoints[store.UnknownEndpoint])
		})
	}
	return newFaults
}

// BlameAllEndpoints is for a fault that cannot be attributed to one of them.
func (p *Policy) BlameAllEndpoints(cause string) []Fault {
	faults := make([]Fault, len(p.Endpoints))
	for i, name := range p.Endpoints {
		faults[i] = Fault{name, cause}
	}
	return faults
}

func selectFilled(c *store.Cursor) chain.Spans { return c.Filled().Without(c.Proved...) }

// resetLevels gives the selected ranges the level of rows that have just been fetched.
func (p *Policy) resetLevels(state *store.State, selectRanges func(*store.Cursor) chain.Spans) {
	for i := range state.Cursors {
		c := &state.Cursors[i]
		if c.Kind != store.Fetched {
			continue
		}
		for _, span := range selectRanges(c) {
			switch {
			case p.Mode == config.VerifyBasic:
				c.Remove(span)
			case p.RequiresProof(state):
				SetLevel(c, span, fetch.Unproved)
			default:
				history := span.Within(chain.Span{Last: state.Finalized})
				SetLevel(c, history, fetch.Unverified)
				SetLevel(c, span.After(state.Finalized), fetch.Unproved)
			}
		}
	}
}
