package store

import (
	"maps"
	"slices"

	"sluice/internal/chain"
)

// UnknownEndpoint is the key in Verification.Endpoints for rows whose endpoint was not recorded.
const UnknownEndpoint = ""

// Verification records the verification level and the source of each range of a
// cursor. A filled block that is in none of the sets has passed stages 1 to 3,
// and awaits the background proof.
type Verification struct {
	Unverified  chain.Spans `json:"unverified,omitempty"`  // history that awaits stages 1 to 3
	Provisional chain.Spans `json:"provisional,omitempty"` // the same, but it has been reported as verified, and still is
	Unproved    chain.Spans `json:"unproved,omitempty"`    // blocks that are verified only once they are proved
	Unprovable  chain.Spans `json:"unprovable,omitempty"`  // the configured endpoints gave no proof
	Proved      chain.Spans `json:"proved,omitempty"`

	// Endpoints has the unproved history that only one endpoint has confirmed, by endpoint name.
	Endpoints map[string]chain.Spans `json:"endpoints,omitempty"`
}

// Remove deletes every record of span.
func (v *Verification) Remove(span chain.Span) {
	for _, set := range []*chain.Spans{&v.Unverified, &v.Provisional, &v.Unproved, &v.Unprovable, &v.Proved} {
		*set = set.Without(span)
	}
	v.RemoveEndpoint(span)
}

// RemoveEndpoint records that span no longer depends on a single endpoint.
func (v *Verification) RemoveEndpoint(span chain.Span) {
	var remaining map[string]chain.Spans
	for name, set := range v.Endpoints {
		if set = set.Without(span); len(set) == 0 {
			continue
		}
		if remaining == nil {
			remaining = map[string]chain.Spans{}
		}
		remaining[name] = set
	}
	v.Endpoints = remaining
}

// MaxEndpointRanges bounds Verification.Endpoints, which every commit rewrites.
const MaxEndpointRanges = 512

// SetEndpoint records that span depends on the named endpoint alone.
func (v *Verification) SetEndpoint(span chain.Span, name string) {
	if span.Empty() {
		return
	}
	v.RemoveEndpoint(span)
	if v.CountEndpointRanges() >= MaxEndpointRanges {
		name = UnknownEndpoint
	}
	endpoints := map[string]chain.Spans{}
	maps.Copy(endpoints, v.Endpoints)
	endpoints[name] = endpoints[name].With(span)
	v.Endpoints = endpoints
}

// CountEndpointRanges returns the number of spans in Endpoints.
func (v *Verification) CountEndpointRanges() (count int) {
	for _, set := range v.Endpoints {
		count += len(set)
	}
	return count
}

// FindEndpoint returns the endpoint that block depends on, and the range of that record.
func (v *Verification) FindEndpoint(block int64) (name string, span chain.Span, found bool) {
	for name, set := range v.Endpoints {
		if i := slices.IndexFunc(set, func(s chain.Span) bool { return s.Contains(block) }); i >= 0 {
			return name, set[i], true
		}
	}
	return UnknownEndpoint, chain.Span{}, false
}

// ProofSummary is what status reports of a cursor's proofs. It is derived from the
// cursor and its sources, and stored for the view _status.
type ProofSummary struct {
	Ranges   chain.Spans `json:"ranges,omitempty"`
	Fraction float64     `json:"fraction"`
}

// summarizeProofs limits the proofs of c to those of its sources.
func (s *State) summarizeProofs(c *Cursor) ProofSummary {
	summary := ProofSummary{Fraction: 1}
	if c.Kind == Fetched {
		summary.Ranges = c.Proved
	}
	for _, name := range c.Sources {
		source := s.Cursor(name)
		sourceSummary := s.summarizeProofs(source)
		if source.Placed() && source.Empty() && c.Kind != Fetched { // It starts above the head.
			continue
		}
		summary.Fraction = min(summary.Fraction, sourceSummary.Fraction)
		// An announcement that is missing in one block loses the child's logs in every later block.
		if unproved := (chain.Spans{source.Span}).Without(sourceSummary.Ranges...); len(unproved) > 0 {
			summary.Ranges = summary.Ranges.Within(chain.Span{Last: unproved[0].First - 1})
		}
	}
	switch {
	case !c.Placed() || c.Empty():
		return ProofSummary{}
	case c.Kind == Fetched:
		summary.Fraction = min(summary.Fraction, float64(summary.Ranges.Len())/float64(c.Len()))
	}
	return summary
}
