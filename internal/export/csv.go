package export

import (
	"bytes"
	"io"
	"regexp"

	"sluice/internal/query"
	"sluice/internal/store"
	"sluice/internal/table"
)

// The standard library's writer cannot tell a null from empty text, and takes only strings.
type csvRenderer struct {
	columns        []table.Column
	plain, escaped []byte // buffers for one value
}

var plainName = regexp.MustCompile(`^\w+$`)

func startCSV(out io.Writer, t *store.Served) encoder {
	var header []byte
	for _, name := range t.ColumnNames() {
		if plainName.MatchString(name) {
			header = append(header, name...)
		} else {
			header = appendQuoted(header, appendEscapedText(nil, []byte(name)))
		}
		header = append(header, ',')
	}
	header[len(header)-1] = '\n'
	return &lines{out, header, (&csvRenderer{columns: t.Columns}).append}
}

func (r *csvRenderer) append(dst []byte, row query.Row) []byte {
	for i, value := range row {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch c := &r.columns[i]; {
		case value == nil:
		case isJSON(c):
			r.plain = query.AppendPlain(r.plain[:0], c, value)
			r.escaped = appendEscapedJSON(r.escaped[:0], r.plain)
			dst = appendQuoted(dst, r.escaped)
		case c.Type == table.Text:
			r.escaped = appendEscapedText(r.escaped[:0], value)
			dst = appendQuoted(dst, r.escaped)
		default:
			dst = query.AppendPlain(dst, c, value)
		}
	}
	return dst
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		before, after, found := bytes.Cut(text, []byte{'"'})
		if dst = append(append(dst, before...), '"'); !found {
			return dst
		}
		dst, text = append(dst, '"'), after
	}
}
