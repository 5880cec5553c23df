package query

import (
	"fmt"

	"github.com/jackc/pgx/v5"

	"sluice/internal/table"
)

// Link asks for a page for each of several parents, in one statement.
type Link struct {
	From    []table.Column // of the parents; each is Comparable with its column in To
	To      []string
	Parents []Row // their values for From
}

// Comparable reports whether a Link can tie two columns.
func Comparable(a, b table.Column) bool {
	isNumeric := func(t table.Type) bool {
		return t == table.Integer || t == table.Number || t == table.Bigint || t == table.Numeric
	}
	return !a.Array && !b.Array && a.Type != table.JSON && (a.Type == b.Type || isNumeric(a.Type) && isNumeric(b.Type))
}

func (p *plan) follow(link *Link) error {
	p.link = link
	for i, name := range link.To {
		column, err := findColumn(p.table.Table, name)
		if err != nil {
			return err
		}
		p.where = append(p.where, condition{columns: []table.Column{column}, op: Eq, parent: fmt.Sprintf(`"the parent".v%d`, i)})
	}
	return nil
}

// forEachParent has a linked statement run for each parent, whose number, from 1, it adds to the rows.
func (b *builder) forEachParent() *statement {
	if b.link == nil {
		return &b.statement
	}
	var arrays, names []string
	for i, c := range b.link.From {
		arrays = append(arrays, b.parameter(table.Column{Type: c.Type, Array: true}, pgx.BinaryFormatCode, b.link.array(i)))
		names = append(names, fmt.Sprint("v", i))
	}
	b.sql = fmt.Sprintf(`select page.*, "the parent".n from unnest(%s) with ordinality "the parent" (%s, n), lateral (%s) page`,
		list(arrays), list(names), b.sql)
	return &b.statement
}

// array gives one value of each parent, in PostgreSQL's binary form.
func (l *Link) array(column int) []byte {
	var encoder table.Rows
	start := encoder.BeginArray(l.From[column].Type, len(l.Parents))
	for _, parent := range l.Parents {
		if parent[column] == nil {
			encoder.Null()
		} else {
			encoder.Bytes(parent[column]) // It is already encoded.
		}
	}
	return encoder.Encoded()[start:]
}
