package graphql

import (
	"fmt"

	"github.com/go-faster/jx"

	"sluice/internal/query"
	"sluice/internal/store"
)

// A writer makes a response. Once that is too large it writes no more.
type writer struct {
	jx.Writer
	*plan
	end int
}

func (p *plan) write(dst []byte) ([]byte, error) {
	w := &writer{jx.Writer{Buf: dst}, p, len(dst) + maxBytes}
	w.RawStr(`{"data":`)
	w.object(&p.root, func(f *field) {
		switch f.Name {
		case "_meta":
			w.meta(f)
		case "__schema":
			w.describeSchema(f)
		case "__type":
			w.describeNamed(f, w.schema.Types[f.arguments.text("name")])
		default:
			w.related(f, nil)
		}
	})
	if w.ObjEnd(); w.full() {
		return nil, tooLarge(nil)
	}
	return w.Buf, nil
}

func (w *writer) full() bool { return len(w.Buf) > w.end }

// object writes f, and has value write each of its children.
func (w *writer) object(f *field, value func(child *field)) {
	w.ObjStart()
	for i, child := range f.children {
		if w.full() {
			return
		}
		if i > 0 {
			w.Comma()
		}
		w.Buf = append(append(append(w.Buf, '"'), child.Alias...), `":`...) // A name needs no escapes.
		if child.Name == "__typename" {
			w.Str(child.ObjectDefinition.Name)
		} else {
			value(child)
		}
	}
	w.ObjEnd()
}

func writeList[T any](w *writer, f *field, items []T, item func(*field, T)) {
	w.ArrStart()
	for i := 0; i < len(items) && !w.full(); i++ {
		if i > 0 {
			w.Comma()
		}
		item(f, items[i])
	}
	w.ArrEnd()
}

// text writes null for none.
func (w *writer) text(text string) {
	if text == "" {
		w.Null()
	} else {
		w.StrEscape(text)
	}
}

// related writes what a field has read for parent.
func (w *writer) related(f *field, parent query.Row) {
	switch list := f.read.listOf(parent); {
	case f.read.source.many:
		w.page(f, list)
	case len(list.Rows) == 0:
		w.Null()
	default:
		w.row(f, list.Rows[0])
	}
}

func (w *writer) row(f *field, row query.Row) {
	w.object(f, func(f *field) {
		if f.column != nil {
			w.Buf = query.AppendJSON(w.Buf, f.column, row[f.position])
		} else {
			w.related(f, row)
		}
	})
}

// page writes a page, or its pageInfo.
func (w *writer) page(f *field, list *query.List) {
	w.object(f, func(f *field) {
		switch f.Name {
		case "items":
			writeList(w, f, list.Rows, w.row)
		case "totalCount":
			w.Int64(list.Count)
		case "pageInfo":
			w.page(f, list)
		case "hasNextPage":
			w.Bool(list.HasNext)
		case "hasPreviousPage":
			w.Bool(list.HasPrevious)
		case "startCursor":
			w.text(list.Start())
		case "endCursor":
			w.text(list.End())
		}
	})
}

func (w *writer) meta(f *field) {
	w.object(f, func(f *field) {
		switch f.Name {
		case "ready":
			w.Bool(w.status.Ready())
		case "chains":
			writeList(w, f, w.status.Chains, w.chainMeta)
		case "tables":
			writeList(w, f, w.status.Tables, w.tableMeta)
		case "status":
			w.blocksByChain()
		}
	})
}

func (w *writer) blocksByChain() {
	w.ObjStart()
	for i, c := range w.status.Chains {
		if i > 0 {
			w.Comma()
		}
		w.StrEscape(c.Name)
		w.Buf = fmt.Appendf(w.Buf, `:{"id":%d,"block":{"number":%d}}`, c.ID, c.Indexed)
	}
	w.ObjEnd()
}

func (w *writer) chainMeta(f *field, c store.ChainStatus) {
	numbers := map[string]int64{"id": c.ID, "head": c.Head, "finalized": c.Finalized, "indexed": c.Indexed, "verified": c.Verified}
	w.object(f, func(f *field) {
		switch f.Name {
		case "name":
			w.StrEscape(c.Name)
		case "problem":
			w.text(c.Problem)
		default:
			w.Int64(numbers[f.Name])
		}
	})
}

func (w *writer) tableMeta(f *field, t store.TableStatus) {
	numbers := map[string]int64{"chainId": t.ChainID, "indexed": t.Indexed, "verified": t.Verified}
	w.object(f, func(f *field) {
		switch f.Name {
		case "name":
			w.StrEscape(t.Name)
		case "ready":
			w.Bool(t.Ready)
		default:
			w.Int64(numbers[f.Name])
		}
	})
}
