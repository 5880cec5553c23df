package scaffold

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/abi"
	"sluice/internal/chain"
	"sluice/internal/explorer"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A desk is a folder in which init is run.
type desk struct {
	*testing.T
	dir  string
	said strings.Builder
}

// newDesk takes pairs of a path and a file's text.
func newDesk(t *testing.T, files ...string) *desk {
	t.Setenv("RPC_URL", "")
	t.Setenv("DATABASE_URL", "")
	d := &desk{T: t, dir: t.TempDir()}
	for i := 0; i < len(files); i += 2 {
		if err := errors.Join(os.MkdirAll(filepath.Dir(d.path(files[i])), 0o755), os.WriteFile(d.path(files[i]), []byte(files[i+1]), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return d
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }
func (d *desk) read(name string) string { return string(must(os.ReadFile(d.path(name)))) }

func (d *desk) try(o Options) (*Result, error) {
	if o.Config == "" {
		o.Config = d.path("sluice.yaml")
	}
	o.Findings, o.Log = &d.said, slog.New(slog.DiscardHandler)
	return Run(d.Context(), o)
}

func (d *desk) run(o Options) *Result {
	d.Helper()
	result, err := d.try(o)
	if err != nil {
		d.Fatalf("%v\n%s", err, &d.said)
	}
	return result
}

// files has the mode and the text of everything in the folder.
func (d *desk) files() map[string]string {
	all := map[string]string{}
	_ = filepath.WalkDir(d.dir, func(path string, entry fs.DirEntry, _ error) error {
		text, _ := os.ReadFile(path)
		all[path] = must(entry.Info()).Mode().String() + string(text)
		return nil
	})
	return all
}

func (d *desk) contains(text string, parts ...string) {
	d.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			d.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func answering(answers ...string) func(string) (string, error) {
	return func(string) (answer string, _ error) {
		if len(answers) == 0 {
			return "", io.EOF
		}
		answer, answers = answers[0], answers[1:]
		return answer + "\n", nil
	}
}

// shelf is an explorer.
type shelf struct {
	contracts map[chain.Address]explorer.Contract
	block     int64
}

func (shelf) Name() string { return "Shelf" }

func (s shelf) Contract(_ context.Context, _ int64, address chain.Address) (explorer.Contract, error) {
	if c, ok := s.contracts[address]; ok {
		return c, nil
	}
	return explorer.Contract{}, explorer.ErrUnknown
}

func (s shelf) Deployment(context.Context, int64, chain.Address) (int64, error) {
	if s.block == 0 {
		return 0, explorer.ErrUnknown
	}
	return s.block, nil
}

func shelved(block int64, contracts map[chain.Address]explorer.Contract) []explorer.Explorer {
	return []explorer.Explorer{shelf{contracts, block}}
}

func verified(name, events string, implementations ...chain.Address) explorer.Contract {
	return explorer.Contract{Name: name, Events: must(abi.ParseFile([]byte(events))), Implementations: implementations}
}
