package cli

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"

	"sluice/internal/api"
	"sluice/internal/export"
	"sluice/internal/extension"
	"sluice/internal/query"
	"sluice/internal/store"
)

func (a *app) export() *cobra.Command {
	var formatName, path string
	var force bool
	command := &cobra.Command{
		Use:   "export TABLE [FILTER...]",
		Short: "Write a table as CSV, JSON Lines or Parquet",
		Long: "Write a table as CSV, JSON Lines or Parquet, all from one moment.\n" +
			"Each FILTER is NAME=VALUE, as in the API: a column, col.gte, chain, finalized, order, limit and so on.",
		Example: "  sluice export token_transfer -o transfers.parquet\n" +
			"  sluice export token_transfer value.gte=1000000 order=block_number --format jsonl",
		Args: takes(1, query.MaxValues, "a table, and then any filters"),
		RunE: func(command *cobra.Command, args []string) error {
			format, formatErr := chooseFormat(formatName, path)
			params, paramsErr := parseFilters(args[1:])
			if err := cmp.Or(formatErr, paramsErr); err != nil {
				return err
			}
			write := func(out io.Writer) error {
				return a.exportTo(command, out, api.Export{Table: args[0], Params: params, Format: format})
			}
			switch {
			case path != "-":
				return writeWhole(path, force, write)
			case !isTerminal(os.Stdout):
				return write(command.OutOrStdout())
			case format.Binary:
				return usage("%s is not for a terminal; name a file with --output", format.Name)
			}
			return write(harmless{command.OutOrStdout()})
		},
	}
	flags := command.Flags()
	flags.StringVarP(&path, "output", "o", "-", "the `file` to write, or - for stdout")
	flags.StringVar(&formatName, "format", "", "csv, jsonl or parquet (default: by the file's extension, or csv for stdout)")
	flags.BoolVar(&force, "force", false, "replace the file if it exists")
	return command
}

func (a *app) exportTo(command *cobra.Command, out io.Writer, job api.Export) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // Dying of it would leave a private database running.
	p, err := a.openIndexed(command.Context(), a.program.LoadServing)
	if err != nil {
		return err
	}
	defer p.close()
	var ready bool
	var indexed string
	job.Begin = func(t *store.Served) io.Writer {
		ready, indexed = api.Progress(t)
		return out
	}
	rows, err := job.Run(command.Context(), p.db)
	if _, refused := errors.AsType[*extension.RefusalError](err); refused || errors.Is(err, query.ErrInvalid) {
		return usageError{err}
	} else if err != nil {
		return fmt.Errorf("the export is not complete: %w", err)
	}
	if a.log.Info("exported", "rows", rows, "indexed", indexed); !ready {
		a.log.Warn("the table has not caught up yet", "table", job.Table)
	}
	return nil
}

func chooseFormat(name, path string) (*export.Format, error) {
	if name == "" && path == "-" {
		return export.CSV, nil
	}
	wanted := strings.ToLower(cmp.Or(name, strings.TrimPrefix(filepath.Ext(path), ".")))
	if wanted == "ndjson" {
		return export.JSONLines, nil
	}
	if i := slices.IndexFunc(export.Formats, func(f *export.Format) bool { return f.Name == wanted }); i >= 0 {
		return export.Formats[i], nil
	}
	if name == "" {
		return nil, usage("the name %q does not tell its format; add --format csv, jsonl or parquet", path)
	}
	return nil, usage("there is no format %q; choose csv, jsonl or parquet", name)
}

func parseFilters(args []string) (url.Values, error) {
	params := url.Values{}
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, usage("%q is not a filter such as value.gte=100; a file's name goes after --output", arg)
		}
		params.Add(name, value)
	}
	return params, nil
}

// harmless keeps text from moving a terminal's cursor. It must be given whole characters.
type harmless struct{ io.Writer }

func (h harmless) Write(text []byte) (int, error) {
	_, err := h.Writer.Write(bytes.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text))
	return len(text), err
}

// writeWhole makes a file that is not at path until all of it is on disk.
func writeWhole(path string, replace bool, write func(io.Writer) error) error {
	mode, err := vacancy(path, replace)
	if err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(path), ".sluice-"+rand.Text()[:8]+".partial")
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(partial)
	defer file.Close()
	if err := write(file); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	if _, err := vacancy(path, replace); err != nil { // One may have come meanwhile.
		return err
	}
	return os.Rename(partial, path)
}

// vacancy checks that a file may go at path, and returns a mode no wider than that of the one there.
func vacancy(path string, replace bool) (fs.FileMode, error) {
	switch old, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return 0o666, nil
	case err != nil:
		return 0, err
	case !old.Mode().IsRegular():
		return 0, usage("%s is not a plain file; name another, or redirect stdout to it", path)
	case !replace:
		return 0, usage("%s exists; name another file, or replace it with --force", path)
	default:
		return old.Mode().Perm(), nil
	}
}
