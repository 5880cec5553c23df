//go:build unix

package postmaster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

func TestFind(t *testing.T) {
	top := openDir(t)
	v14, v15, v17 := install(t, top+"/a", "14.9"), install(t, top+"/b c", "15.4 (Debian 15.4-1)"), install(t, top+"/d", "17beta1")
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "not the pinned archive")
	}))
	defer mirror.Close()
	source := embedded.DownloadProvider{CacheDir: t.TempDir(), BaseURL: mirror.URL}

	for _, tc := range []struct {
		name    string
		dirs    []string
		major   int
		want    string
		problem []string
	}{
		{"a new database gets the newest", []string{top, v15, v17, v14}, anyMajor, v17, nil},
		{"an existing one gets its own version", []string{v17, v15}, 15, v15, nil},
		{"14 is too old, and an altered download is refused", []string{v14}, anyMajor, "", []string{"15 or newer", "SHA-256 mismatch", "install postgresql"}},
		{"another version is no substitute", []string{v15, v17}, 16, "", []string{"16, which made this database", "install"}},
		{"nothing unpinned is fetched", nil, 99, "", []string{"no release of version 99 is pinned"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got, err := findIn(t.Context(), tc.dirs, source, tc.major)
			if got != tc.want {
				t.Errorf("got %q, %v; want %q", got, err, tc.want)
			}
			for _, words := range tc.problem {
				if !strings.Contains(fmt.Sprint(err), words) {
					t.Errorf("%v: lacks %q", err, words)
				}
			}
		})
	}
}

func TestADownloadCanBeRunByTheServersUser(t *testing.T) {
	unpacked := filepath.Join(openDir(t), "cache", "entry", "postgresql")
	source := embedded.ProviderFunc(func(_ context.Context, r embedded.BinaryRequest) (*embedded.Installation, error) {
		err := os.MkdirAll(unpacked, 0o700)
		install(t, unpacked, string(r.Version))
		return &embedded.Installation{Dir: unpacked, Release: func() error { return nil }}, err
	})
	bin, err := findIn(t.Context(), nil, source, 16)
	if found, _ := probe(t.Context(), bin); err != nil || found.major != 16 {
		t.Errorf("got %v, %v; want version 16", found, err)
	}
}

func TestAForeignDirectoryIsLeftAlone(t *testing.T) {
	in := Instance{Data: t.TempDir()}
	_, err := in.Start(t.Context())
	if err == nil || !strings.Contains(err.Error(), "move it away") {
		t.Errorf("got %v", err)
	}
}

// openDir is a temporary directory that the server's user can enter.
func openDir(t *testing.T) string {
	dir := filepath.Join(ShortTempDir(), fmt.Sprint("sluice-", t.Name(), os.Getpid()))
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// install makes programs that do nothing but state a version.
func install(t *testing.T, dir, version string) string {
	bin := filepath.Join(dir, "bin")
	script := []byte("#!/bin/sh\necho 'postgres (PostgreSQL) " + version + "'\n")
	err := errors.Join(os.MkdirAll(bin, 0o755), os.WriteFile(bin+"/postgres", script, 0o755), os.WriteFile(bin+"/initdb", script, 0o755))
	if err != nil {
		t.Fatal(err)
	}
	return bin
}
