package engine

import (
	"testing"
	"time"
)

func TestCatchingUpTakesTimeInProportionToTheRows(t *testing.T) {
	const rows = 100_000_000
	for _, tc := range []struct {
		name          string
		fixed, perRow time.Duration
		longest       time.Duration
	}{
		{"a plain select keeps to short steps", 5 * time.Millisecond, 3 * time.Microsecond, 600 * time.Millisecond},
		{"so does a costly one", 5 * time.Millisecond, 100 * time.Microsecond, time.Second},
		{"a join that reads a whole table takes few", 15 * time.Second, 3 * time.Microsecond, 50 * time.Second},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var total, longest time.Duration
			for g, done := newGait(), int64(0); done < rows; {
				took := tc.fixed + time.Duration(g.rows)*tc.perRow
				done, total, longest = done+g.rows, total+took, max(longest, took)
				g.learn(took)
			}
			if total > 3*rows*tc.perRow || longest > tc.longest {
				t.Errorf("it takes %s, in steps of up to %s", total, longest)
			}
		})
	}
}
