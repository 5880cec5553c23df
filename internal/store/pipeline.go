package store

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
)

// Pipeline sends a transaction's statements in as few round trips as their results
// allow, and has each planned for its own arguments.
type Pipeline struct {
	conn  *pgconn.PgConn
	batch *pgconn.Batch // nil if nothing is queued
}

// Queue adds a statement. Its error is returned by the next call that sends it.
func (p *Pipeline) Queue(statement string, args ...int64) {
	if p.batch == nil {
		p.batch = &pgconn.Batch{}
	}
	values := make([][]byte, len(args))
	for i, arg := range args {
		values[i] = strconv.AppendInt(nil, arg, 10)
	}
	p.batch.ExecParams(statement, values, nil, nil, nil)
}

// QueryText sends the queued statements and then query. It returns the first value
// of the query's result, or "" if that has no row.
func (p *Pipeline) QueryText(ctx context.Context, query string) (string, error) {
	p.Queue(query)
	results, err := p.sendBatch(ctx)
	if err != nil || len(results[len(results)-1].Rows) == 0 {
		return "", err
	}
	return string(results[len(results)-1].Rows[0][0]), nil
}

func (p *Pipeline) sendBatch(ctx context.Context) ([]*pgconn.Result, error) {
	batch := p.batch
	if batch == nil {
		return nil, nil
	}
	p.batch = nil
	return p.conn.ExecBatch(ctx, batch).ReadAll()
}
