package anviltest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

// The cache directory is read before any test can change the environment.
var cacheDir, errCacheDir = os.UserCacheDir()

// tools installs what most tests need.
func tools(t testing.TB) string {
	t.Helper()
	return install(t, "@foundry-rs/anvil@1.7.1", "solc@0.8.39", "@openzeppelin/contracts@5.7.0", "@uniswap/v2-core@1.0.1")
}

// install returns a directory whose node_modules holds the packages.
func install(t testing.TB, packages ...string) string {
	t.Helper()
	if _, err := exec.LookPath("npm"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal("npm is not installed, and CI must run this test")
		}
		t.Skip("npm is not installed; anvil and solc come from it")
	}
	check(t, errCacheDir)
	dir := filepath.Join(cacheDir, "sluice-test", "evm-"+digest(fmt.Append(nil, packages)))
	check(t, os.MkdirAll(dir, 0o755))
	cached(t, filepath.Join(dir, "installed"), func() []byte {
		check(t, os.RemoveAll(filepath.Join(dir, "node_modules"))) // An interrupted install may be partial.
		args := append([]string{"install", "--prefix", dir, "--save-exact", "--include=optional", "--ignore-scripts", "--no-audit", "--no-fund"}, packages...)
		output, err := exec.CommandContext(t.Context(), "npm", args...).CombinedOutput()
		if err != nil {
			t.Fatalf("npm install: %v\n%s", err, output)
		}
		return output
	})
	return dir
}

// cached returns the file at path, which is built once however many processes ask.
func cached(t testing.TB, path string, build func() []byte) []byte {
	t.Helper()
	lock := flock.New(path + ".lock")
	check(t, lock.Lock())
	defer lock.Close()
	content, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		content = build()
		check(t, os.WriteFile(path+".new", content, 0o644))
		err = os.Rename(path+".new", path)
	}
	check(t, err)
	return content
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return fmt.Sprintf("%x", sum[:12])
}
