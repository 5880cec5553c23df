// Package export writes all the rows that a query selects, as one file.
//
// They come from one statement on one snapshot, so a file is one moment of one
// branch, and they are written as they arrive, so memory does not grow with them.
package export

import (
	"cmp"
	"context"
	"io"
	"math"

	"sluice/internal/query"
	"sluice/internal/store"
	"sluice/internal/table"
)

// A Format is a kind of file.
type Format struct {
	Name       string   // also its usual extension
	MediaTypes []string // the usual one first
	Binary     bool
	start      func(io.Writer, *store.Served) encoder
}

// The formats.
var (
	CSV       = &Format{"csv", []string{"text/csv"}, false, startCSV}
	JSONLines = &Format{"jsonl", []string{"application/x-ndjson", "application/jsonl"}, false, startJSONLines}
	Parquet   = &Format{"parquet", []string{"application/vnd.apache.parquet"}, true, startParquet}

	Formats = []*Format{CSV, JSONLines, Parquet}
)

type encoder interface {
	add(query.Row) error
	finish() error
}

// All is the Limit of a query that has none.
const All = math.MaxInt - 1

// Write exports what q selects from t. After an error, what out has is not a whole file.
// A query that is refused, or fails at once, writes nothing.
func (f *Format) Write(ctx context.Context, out io.Writer, s *store.Snapshot, t *store.Served, q query.Query) (rows int64, err error) {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	file := f.start(out, t)
	var unwritten error
	_, err = q.Run(ctx, s, t, func(row query.Row) bool {
		if unwritten = file.add(row); unwritten != nil {
			abandon() // or the rest would be read to its end
		}
		rows++
		return unwritten == nil
	})
	if err := cmp.Or(unwritten, err); err != nil {
		return rows, err
	}
	return rows, file.finish()
}

const chunkBytes = 64 << 10

// lines is a file of text, which is written some whole rows at a time.
type lines struct {
	out     io.Writer
	pending []byte
	render  func(dst []byte, row query.Row) []byte
}

func (l *lines) add(row query.Row) error {
	if l.pending = append(l.render(l.pending, row), '\n'); len(l.pending) < chunkBytes {
		return nil
	}
	return l.finish()
}

func (l *lines) finish() error {
	_, err := l.out.Write(l.pending)
	l.pending = l.pending[:0]
	return err
}

func startJSONLines(out io.Writer, t *store.Served) encoder {
	return &lines{out: out, render: query.NewRenderer(t.Table).Append}
}

// isJSON reports whether the plain form of c's values is JSON.
func isJSON(c *table.Column) bool { return c.Array || c.Type == table.JSON }
