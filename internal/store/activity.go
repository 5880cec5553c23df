package store

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
)

// A histogram reads only the two ends of each slice of each bucket, so its cost
// does not grow with the table.
const (
	buckets         = 48
	slicesPerBucket = 4
	rowsPerEnd      = 128  // and the rest of the block that they end in
	mostRowsPerEnd  = 5000 // however large that block is
)

// Bucket counts a table's rows in a span of blocks.
type Bucket struct {
	First     int64      `json:"from_block"`
	Last      int64      `json:"to_block"`
	Rows      int64      `json:"rows"`
	Estimated bool       `json:"estimated" doc:"Whether rows is scaled up from a sample."`
	Time      *time.Time `json:"time,omitempty" doc:"The block_time of its first row."`
}

// Histogram counts the rows of a chain's newest blocks, from the first of them
// that has any, in buckets of one width. The table needs an index on its key.
func (s *Snapshot) Histogram(ctx context.Context, t *Served, c Coverage, blocks int64) ([]Bucket, error) {
	clock := "null::timestamptz"
	if column, _ := t.Column("block_time"); column.SQLType() == "timestamptz" {
		clock = "block_time"
	}
	sql := strings.NewReplacer("$table", t.Relation, "$block", Quote(t.BlockColumn()), "$clock", clock).Replace

	span := chain.Span{Last: c.Indexed}
	const earliest = "select coalesce(min($block), $3 + 1) from $table where chain_id = $1 and $block between $2 and $3::bigint"
	err := s.QueryRow(ctx, sql(earliest), c.ChainID, c.Indexed+1-blocks, c.Indexed).Scan(&span.First)
	if err != nil || span.Empty() {
		return []Bucket{}, err
	}

	// Both ends, so that a burst at one is not taken for the whole slice. Where they meet, the count is exact.
	const sample = `
		select low, high, head.n, tail.n, tail_start - head_end - 1,
		       (select case when isfinite($clock) then $clock end from $table t
		        where chain_id = $1 and t.$block between slice.low and slice.high order by t.$block limit 1)
		from unnest($2::bigint[], $3::bigint[]) slice (low, high),
		lateral (select coalesce((select t.$block from $table t where chain_id = $1 and t.$block between slice.low and slice.high
		                          order by 1 offset $4 limit 1), high) as head_end offset 0) h,
		lateral (select coalesce((select t.$block from $table t where chain_id = $1 and t.$block between h.head_end + 1 and slice.high
		                          order by 1 desc offset $4 limit 1), head_end + 1) as tail_start offset 0) l,
		lateral (select count(*) from (select from $table t where chain_id = $1 and t.$block between slice.low and h.head_end
		                               order by t.$block limit $5) r) head (n),
		lateral (select count(*) from (select from $table t where chain_id = $1 and t.$block between l.tail_start and slice.high
		                               order by t.$block limit $5) r) tail (n)
		order by low`
	all := divide(span, buckets)
	var lows, highs []int64
	histogram := make([]Bucket, len(all))
	for i, bucket := range all {
		histogram[i] = Bucket{First: bucket.First, Last: bucket.Last}
		for _, slice := range divide(bucket, slicesPerBucket) {
			lows, highs = append(lows, slice.First), append(highs, slice.Last)
		}
	}
	rows, _ := s.Query(ctx, sql(sample), c.ChainID, lows, highs, rowsPerEnd-1, mostRowsPerEnd)
	samples, err := pgx.CollectRows(rows, pgx.RowToStructByPos[sliceSample])
	rest := histogram
	for _, sample := range samples {
		if sample.First > rest[0].Last {
			rest = rest[1:]
		}
		rest[0].add(sample)
	}
	return histogram, err
}

type sliceSample struct {
	chain.Span
	Head, Tail int64 // the rows at each end
	Unread     int64 // the blocks between them
	Time       *time.Time
}

func (b *Bucket) add(s sliceSample) {
	b.Rows += int64(math.Round(float64(s.Head+s.Tail) * float64(s.Len()) / float64(s.Len()-s.Unread)))
	b.Estimated = b.Estimated || s.Unread > 0 || max(s.Head, s.Tail) == mostRowsPerEnd
	if b.Time == nil && s.Time != nil {
		b.Time = new(s.Time.UTC())
	}
}

// divide cuts span into at most so many parts. Only the first can be shorter than the rest.
func divide(span chain.Span, most int64) []chain.Span {
	width := (span.Len() + most - 1) / most
	parts := make([]chain.Span, (span.Len()+width-1)/width)
	for i := range parts {
		last := span.Last - int64(len(parts)-1-i)*width
		parts[i] = chain.Span{First: max(span.First, last-width+1), Last: last}
	}
	return parts
}
