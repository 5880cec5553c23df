package engine

import (
	"fmt"
	"strings"
	"testing"

	"sluice/internal/chain"
	"sluice/internal/sink"
	"sluice/internal/store"
)

// plainSink is a sink whose spec has no children.
type plainSink struct{ sink.Sink }

func (plainSink) Spec() *sink.Spec { return &sink.Spec{} }

func TestPlanRoutes(t *testing.T) {
	const target = 1000
	covering := func(name string, first, last int64, sources ...string) store.Cursor {
		return store.Cursor{Name: name, End: chain.Forever, Sources: sources, First: first, Last: last}
	}
	for _, tc := range []struct {
		name    string
		cursors []store.Cursor
		want    string
	}{
		{"sinks at one block share a route", []store.Cursor{covering("a", 1, 500), covering("b", 1, 500)}, "a501-1000 b501-1000"},
		{"a later start rides along", []store.Cursor{covering("a", 1, 0), covering("b", 600, 599)}, "a1-1000 b600-1000"},
		{"live rows wait for no backfill", []store.Cursor{covering("a", 1, 0), covering("b", 1, 599)}, "a1-1000 | b600-1000"},
		{"a start near the head waits for none", []store.Cursor{covering("a", 1, 0), covering("b", 990, 989)}, "a1-1000 | b990-1000"},
		{"all near the head go together", []store.Cursor{covering("a", 1, 999), covering("b", 1, 980)}, "a1000-1000 b981-1000"},
		{"a sink that has caught up has no job", []store.Cursor{covering("a", 1, 1000)}, ""},
		{"a child goes as far as its factory on one route", []store.Cursor{covering("f", 1, 500), covering("c", 1, 500, "f")}, "f501-1000 c501-1000"},
		{"on another, as far as the factory has got", []store.Cursor{covering("f", 1, 500), covering("c", 1, 100, "f")}, "c101-500 | f501-1000"},
		{"a child that is ahead waits", []store.Cursor{covering("f", 1, 100), covering("c", 1, 500, "f")}, "f101-1000"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var jobs []job
			for rank := range tc.cursors {
				jobs = append(jobs, jobsOf(plainSink{}, rank, &tc.cursors[rank], target, nil)...)
			}
			var routes []string
			for _, r := range planRoutes(jobs, &store.State{Cursors: tc.cursors}, target) {
				var names []string
				for _, j := range r.jobs {
					names = append(names, fmt.Sprintf("%s%d-%d", j.cursor, j.span.First, j.span.Last))
				}
				routes = append(routes, strings.Join(names, " "))
			}
			if got := strings.Join(routes, " | "); got != tc.want {
				t.Errorf("got %q; want %q", got, tc.want)
			}
		})
	}
}
