package postmaster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

const newestMajor = 18

// pinned names the releases whose SHA-256 sums the library carries.
var pinned = map[int]embedded.PostgresVersion{15: embedded.V15, 16: embedded.V16, 17: embedded.V17, 18: embedded.V18}

type provider = embedded.BinaryProvider

func downloader() embedded.DownloadProvider {
	cache, err := os.UserCacheDir()
	if isRoot() || err != nil { // The server's user cannot enter root's home.
		cache = "/var/cache"
	}
	return embedded.DownloadProvider{CacheDir: filepath.Join(cache, "sluice-postgres")}
}

func download(ctx context.Context, source provider, major int) (string, error) {
	version, ok := pinned[cmp.Or(major, newestMajor)]
	if !ok {
		return "", fmt.Errorf("no release of version %d is pinned", major)
	}
	slog.Info("downloading PostgreSQL", "version", version)
	got, err := source.Acquire(ctx, embedded.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", err
	}
	if isRoot() {
		err = publish(got.Dir)
	}
	if err := errors.Join(err, got.Release()); err != nil {
		return "", err
	}
	found, err := probe(ctx, filepath.Join(got.Dir, "bin"))
	return found.bin, err
}

// publish lets the server's user run a download, which the library keeps two
// levels below the cache directory and for its owner alone.
func publish(dir string) error {
	entry := filepath.Dir(dir)
	return errors.Join(os.Chmod(filepath.Dir(entry), 0o755), exec.Command("chmod", "-R", "a+rX", entry).Run())
}
