package postmaster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const (
	oldestMajor = 15
	anyMajor    = 0
)

var versionLine = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// installation is a directory that holds postgres and initdb.
type installation struct {
	bin   string
	major int
}

// Tool finds a program beside the newest PostgreSQL on this machine.
func Tool(name string) (string, error) {
	for _, found := range installations(context.Background(), places()) {
		if path, err := exec.LookPath(filepath.Join(found.bin, name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name) // A client may be installed without a server.
	if err != nil {
		return "", fmt.Errorf("%s is not installed; get it with: %s", name, installCommand(anyMajor))
	}
	return path, nil
}

// binFor finds the programs of the major version that created data.
func binFor(ctx context.Context, data string) (string, error) {
	text, err := os.ReadFile(filepath.Join(data, "PG_VERSION"))
	major, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || major < oldestMajor {
		return "", fmt.Errorf("%s is not a data directory of PostgreSQL %d or newer; move it away to start afresh", data, oldestMajor)
	}
	return find(ctx, major)
}

func find(ctx context.Context, major int) (string, error) {
	return findIn(ctx, places(), downloader(), major)
}

func findIn(ctx context.Context, dirs []string, source provider, major int) (string, error) {
	for _, found := range installations(ctx, dirs) {
		if major == anyMajor || major == found.major {
			return found.bin, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	bin, err := download(ctx, source, major)
	if err != nil {
		wanted := fmt.Sprintf("%d or newer", oldestMajor)
		if major != anyMajor {
			wanted = fmt.Sprintf("%d, which made this database,", major)
		}
		return "", fmt.Errorf("PostgreSQL %s is not installed where an ordinary user can run it, and downloading it failed (%w); "+
			"set `database` in the config, or install it with: %s", wanted, err, installCommand(major))
	}
	return bin, nil
}

// installations lists the usable servers in dirs, newest first.
func installations(ctx context.Context, dirs []string) []installation {
	var all []installation
	for _, dir := range dirs {
		if found, err := probe(ctx, dir); err == nil && found.major >= oldestMajor {
			all = append(all, found)
		}
	}
	slices.SortStableFunc(all, func(a, b installation) int { return cmp.Compare(b.major, a.major) })
	return all
}

// probe runs the server as the user it will have, who may lack access to it.
func probe(ctx context.Context, dir string) (installation, error) {
	if _, err := exec.LookPath(filepath.Join(dir, "initdb")); err != nil {
		return installation{}, err
	}
	output, err := Command(ctx, filepath.Join(dir, "postgres"), "--version").CombinedOutput()
	if err != nil {
		return installation{}, fmt.Errorf("%w: %s", err, output)
	}
	match := versionLine.FindSubmatch(output)
	if match == nil {
		return installation{}, fmt.Errorf("postgres gives its version as %q", output)
	}
	major, err := strconv.Atoi(string(match[1]))
	return installation{dir, major}, err
}

// places lists the directories where PostgreSQL may be.
func places() []string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	if bin, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(bin)))
	}
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*", "/usr/local/pgsql/bin",
		"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin", "/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
		"/Applications/Postgres.app/Contents/Versions/*/bin", "$ProgramFiles/PostgreSQL/*/bin",
		"$CONDA_PREFIX/bin", "$CONDA_PREFIX/Library/bin", "/opt/conda/bin", "$HOME/*conda3/bin", "$HOME/miniforge3/bin",
		filepath.Join(downloader().CacheDir, "postgresql-*", "postgresql-*", "bin"),
	} {
		matches, _ := filepath.Glob(os.ExpandEnv(pattern))
		dirs = append(dirs, matches...)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(dirs, func(dir string) bool {
		repeated := seen[dir]
		seen[dir] = true
		return repeated || !filepath.IsAbs(dir)
	})
}

func installCommand(major int) string {
	version := strconv.Itoa(cmp.Or(major, newestMajor))
	switch runtime.GOOS {
	case "darwin":
		return "brew install postgresql@" + version
	case "windows":
		return "winget install PostgreSQL.PostgreSQL." + version
	}
	for _, manager := range []struct{ name, current, exact string }{
		{"apt-get", "install postgresql", "install postgresql-%d"},
		{"dnf", "install postgresql-server", "install postgresql%d-server"},
		{"zypper", "install postgresql-server", "install postgresql%d-server"},
		{"apk", "add postgresql", "add postgresql%d"},
	} {
		if _, err := exec.LookPath(manager.name); err != nil {
			continue
		}
		if major == anyMajor {
			return "sudo " + manager.name + " " + manager.current
		}
		return "sudo " + manager.name + " " + fmt.Sprintf(manager.exact, major)
	}
	return "conda install -c conda-forge postgresql=" + version
}
