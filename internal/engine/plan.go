package engine

import (
	"cmp"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/sink"
	"sluice/internal/store"
)

// A job is a span that one sink is owed.
type job struct {
	jobID
	sink sink.Sink
	rank int // the sink's place among the engine's, which is after its sources'
	span chain.Span
	// adds marks a gap whose rows are kept, and added to. Any other gap's are replaced.
	adds bool
	// waiting marks a job with no rows yet, which can wait for a lane to reach its start.
	waiting bool
}

// A cursor has up to two jobs: the blocks after its last, and its first gap.
type jobID struct {
	cursor string
	gap    bool
}

// jobsOf returns what a cursor is owed up to target, apart from jobs that are busy.
func jobsOf(s sink.Sink, rank int, c *store.Cursor, target int64, busy map[jobID]bool) []job {
	ahead := job{jobID: jobID{c.Name, false}, sink: s, rank: rank, span: chain.Span{First: c.Last + 1, Last: min(c.End, target)}, waiting: c.Empty()}
	jobs := []job{ahead}
	if id := (jobID{c.Name, true}); len(c.Gaps) > 0 && !busy[id] {
		gap := job{jobID: id, sink: s, rank: rank, span: c.Gaps[0].Within(chain.Span{Last: target})}
		if widener, ok := s.(sink.Widener); ok && c.Gaps[0].Had != nil {
			if difference, err := widener.Since(c.Gaps[0].Had); err == nil && difference != nil {
				gap.sink, gap.adds = difference, true
			}
		}
		jobs = append(jobs, gap)
	}
	return slices.DeleteFunc(jobs, func(j job) bool { return busy[j.jobID] || j.span.Empty() })
}

// A route is jobs that share requests and transactions, and the span they make up.
type route struct {
	jobs   []job
	span   chain.Span
	atHead bool
}

// planRoutes groups jobs, lowest first. Those near the head go together. Behind
// them, a job rides along only if that does not make live rows wait for others.
func planRoutes(jobs []job, state *store.State, target int64) []route {
	slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Compare(a.span.First, b.span.First) })
	var routes []route
	for _, j := range jobs {
		atHead := j.span.First > target-nearHead
		if n := len(routes); n == 0 || !routes[n-1].takes(j, atHead) {
			routes = append(routes, route{span: j.span, atHead: atHead})
		}
		r := &routes[len(routes)-1]
		r.jobs, r.span.Last = append(r.jobs, j), max(r.span.Last, j.span.Last)
	}
	for i := range routes {
		slices.SortStableFunc(routes[i].jobs, func(a, b job) int { return cmp.Compare(a.rank, b.rank) })
		routes[i].confine(state)
	}
	return slices.DeleteFunc(routes, func(r route) bool { return len(r.jobs) == 0 })
}

func (r *route) takes(j job, atHead bool) bool {
	if j.span.First > r.span.Last+1 || atHead != r.atHead {
		return false
	}
	return j.waiting || j.span.First <= r.span.First+nearHead
}

// cut shortens span until the same jobs cover all of it, and returns those.
func (r *route) cut(span chain.Span) (chain.Span, []job) {
	var covering []job
	for _, j := range r.jobs {
		switch {
		case j.span.Contains(span.First):
			covering, span.Last = append(covering, j), min(span.Last, j.span.Last)
		case j.span.First > span.First:
			span.Last = min(span.Last, j.span.First-1)
		}
	}
	return span, covering
}

func sinksOf(jobs []job) []sink.Sink {
	sinks := make([]sink.Sink, len(jobs))
	for i, j := range jobs {
		sinks[i] = j.sink
	}
	return sinks
}
