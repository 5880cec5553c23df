package web

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sluice/internal/anviltest"
)

// The pages are tested in a browser, against the whole program, in cmd/sluice.

func TestTheScriptsTypeCheck(t *testing.T) {
	dir := anviltest.Workspace(t, "typescript@7.0.2")
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	scripts, _ := filepath.Glob(filepath.Join(dir, "static", "*.js"))
	tsc := exec.CommandContext(t.Context(), filepath.Join(dir, "node_modules", ".bin", "tsc"), append([]string{
		"--allowJs", "--checkJs", "--strict", "--noEmit", "--noUnusedLocals", "--target", "es2024", "--module", "preserve",
	}, scripts...)...)
	tsc.Dir = dir
	if output, err := tsc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
