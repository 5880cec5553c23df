package extension

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/handler"
	"sluice/internal/store"
)

// Caller is what routes need of a chain's endpoints.
type Caller interface {
	Try(ctx context.Context, block int64, call Call) (chain.Ending, error)
}

// Server is the database and the nodes, as a route has them. It may outlast the request.
type Server struct {
	db    *Database
	added *Additions
}

// Snapshot is a read-only transaction that sees one moment, with sluice's schema on the search path.
type Snapshot struct {
	pgx.Tx
	progress map[string]Progress
}

// Progress says how far the tables of h, which the extension has added, are filled.
func (s *Snapshot) Progress(h *handler.Handler) Progress { return s.progress[h.Name()] }

// Read runs fn on a snapshot.
func (s *Server) Read(ctx context.Context, fn func(*Snapshot) error) error {
	return s.db.store.Read(ctx, func(snapshot *store.Snapshot) error {
		progress, err := s.db.enter(ctx, snapshot, s.added.Handlers...)
		if err != nil {
			return err
		}
		return fn(&Snapshot{snapshot.Tx, progress})
	})
}

// Function calls an SQL function that the extension has added, in one round trip.
// One that is stable sees one moment, and PL/pgSQL keeps its plans even behind a pooler.
func (s *Server) Function(ctx context.Context, name string, args ...any) pgx.Row {
	places := make([]string, len(args))
	for i := range args {
		places[i] = fmt.Sprint("$", i+1)
	}
	return s.db.store.Statement(ctx, "select "+s.db.store.Qualified(name)+"("+strings.Join(places, ", ")+")", args...)
}

// ErrNoNode means that the server was started without the endpoints of a chain.
var ErrNoNode = errors.New("this server has no endpoint for the chain")

// Try asks a contract on h's chain, as it stood after a block. If the call reverts,
// answer is what it reverted with. Do not call it within Read.
func (s *Server) Try(ctx context.Context, h *handler.Handler, block int64, call Call) (answer []byte, reverted bool, err error) {
	caller := s.added.Callers[h]
	if caller == nil {
		return nil, false, ErrNoNode
	}
	ending, err := caller.Try(ctx, block, call)
	return ending.Data, ending.Reverted, err
}
