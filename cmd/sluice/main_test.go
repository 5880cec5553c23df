//go:build unix

package main

import (
	"flag"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"sluice/internal/localpg/pgtest"
)

// The full size is -scale 1 -storm 1 -kills 20 -seeds 10, with a longer -patience and -timeout.
var (
	scale    = flag.Float64("scale", 0.02, "the size of the generated chain; 1 is a million events")
	storm    = flag.Float64("storm", 0.002, "the same, for the test with every fault at once")
	kills    = flag.Int("kills", 5, "how often a backfill is killed")
	seeds    = flag.Uint64("seeds", 1, "how many seeds each omission is tried with")
	patience = flag.Duration("patience", defaultPatience, "how long a test waits for any one thing")
)

// TestMain puts this binary on the PATH as sluice.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // most of these tests wait; the command line still overrides it
	testscript.Main(pgtest.Wrap(m), map[string]func(){"sluice": main})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
