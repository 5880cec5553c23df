package query

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"sluice/internal/table"
)

// ViewError is a fault in a view that shows only when it is read.
type ViewError struct {
	Detail string // fit to show
	cause  error
}

func (e *ViewError) Error() string { return fmt.Sprintf("%s (%v)", e.Detail, e.cause) }

// blame tells a failure of a view's own select from one of the database.
func (p *plan) blame(err error) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || p.table.View == nil {
		return err
	}
	if code := pgErr.Code; pgerrcode.IsConnectionException(code) || pgerrcode.IsOperatorIntervention(code) ||
		pgerrcode.IsInsufficientResources(code) || pgerrcode.IsTransactionRollback(code) || code == pgerrcode.InsufficientPrivilege {
		return err
	}
	// What is quoted can be a value that the view does not show.
	cause := pgErr.Message
	if i := strings.IndexAny(cause, `:"'(`); i >= 0 {
		cause = strings.TrimSpace(cause[:i])
	}
	return &ViewError{fmt.Sprintf("the select of view %s failed: %s (SQLSTATE %s); correct it in the config",
		p.table.Name, cause, pgErr.Code), err}
}

// checkKey fails if a view's row has the key of the one before, since a page
// that ended between them would lose it.
func (p *plan) checkKey(row, before Row) error {
	if p.table.View == nil || before == nil {
		return nil
	}
	for i, c := range p.sort {
		if slices.Contains(p.table.Key, c.Name) && !sameValue(c, row[p.sortAt[i]], before[i]) {
			return nil
		}
	}
	return &ViewError{fmt.Sprintf("view %s has several rows with the same %s; add columns to its `key` until it is unique",
		p.table.Name, list(p.table.Key)), fmt.Errorf("one is %.1000s", NewRenderer(p.table.Table).Append(nil, row))}
}

func sameValue(c table.Column, a, b []byte) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	if c.Type == table.Numeric { // 1.0 and 1.00 differ only in their scale.
		return bytes.Equal(a[:6], b[:6]) && bytes.Equal(a[8:], b[8:])
	}
	return bytes.Equal(a, b)
}
