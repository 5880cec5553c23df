package chain

// Spans is a set of blocks, as ascending spans that do not touch.
type Spans []Span

// With returns the set with span added. The receiver is left as it was.
func (set Spans) With(span Span) Spans {
	if span.Empty() {
		return set
	}
	var below, above Spans
	for _, s := range set {
		switch {
		case s.Last+1 < span.First:
			below = append(below, s)
		case span.Last+1 < s.First:
			above = append(above, s)
		default:
			span = Span{min(span.First, s.First), max(span.Last, s.Last)}
		}
	}
	return append(append(below, span), above...)
}

// Within returns the part of the set that lies in span.
func (set Spans) Within(span Span) Spans {
	var inside Spans
	for _, s := range set {
		if s = s.Within(span); !s.Empty() {
			inside = append(inside, s)
		}
	}
	return inside
}

// Intersect returns the blocks that are in both sets.
func (set Spans) Intersect(other Spans) Spans {
	var both Spans
	for _, s := range other {
		both = append(both, set.Within(s)...)
	}
	return both
}

// Without returns the set less the blocks of the spans.
func (set Spans) Without(spans ...Span) Spans {
	for _, span := range spans {
		if !span.Empty() {
			set = append(set.Within(Span{0, span.First - 1}), set.Within(Span{span.Last + 1, Forever})...)
		}
	}
	return set
}

// Len counts the blocks.
func (set Spans) Len() (blocks int64) {
	for _, s := range set {
		blocks += s.Len()
	}
	return blocks
}
