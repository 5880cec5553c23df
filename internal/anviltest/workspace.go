package anviltest

import (
	"os"
	"path/filepath"
	"testing"
)

// Workspace returns a new directory in which Node finds the npm packages.
func Workspace(t testing.TB, packages ...string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.Symlink(filepath.Join(install(t, packages...), "node_modules"), filepath.Join(dir, "node_modules")))
	return dir
}
