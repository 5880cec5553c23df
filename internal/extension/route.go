package extension

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"sluice/internal/store"
)

// Route is an HTTP route as it was declared.
type Route struct {
	Method, Path, Summary string
	In, Out               reflect.Type

	answer func(ctx context.Context, s *Server, in any) (any, error)
	of     *Additions
}

// AddRoute declares a route that takes an In and answers with an Out, as JSON.
func AddRoute[In, Out any](s *Setup, method, path, summary string, answer func(context.Context, *Server, In) (Out, error)) {
	s.added.Routes = append(s.added.Routes, Route{method, path, summary, reflect.TypeFor[In](), reflect.TypeFor[Out](),
		func(ctx context.Context, s *Server, in any) (any, error) { return answer(ctx, s, in.(In)) }, nil})
}

// Answer runs the route. in is of the type In, and out of the type Out.
func (r Route) Answer(ctx context.Context, d *Database, in any) (out any, err error) {
	out, err = r.answer(ctx, &Server{d, r.of}, in)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains(notMade, pgErr.Code) {
		return nil, fmt.Errorf("%w (%s)", store.ErrNotSetUp, pgErr.Message)
	}
	return out, err
}

var notMade = []string{pgerrcode.InvalidSchemaName, pgerrcode.UndefinedTable, pgerrcode.UndefinedFunction}

// RefusalError is a failure whose message is meant for the client.
type RefusalError struct {
	Status int
	Detail string
}

func (e *RefusalError) Error() string { return e.Detail }

// Refuse returns an error that a route answers with this status and detail.
func Refuse(status int, format string, args ...any) error {
	if status < http.StatusBadRequest {
		panic(fmt.Sprintf("%d is not the status of a refusal", status))
	}
	return &RefusalError{status, fmt.Sprintf(format, args...)}
}
