package labels

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/jackc/pgx/v5"

	"sluice"
)

// A row for each label would take about 130 bytes, most of them its hash, twice.
// But a label proves its own hash. So ens_rainbow keeps packs of the labels whose
// hashes start alike, each with only the next few bytes of its hash to find it by.
const (
	buckets  = 1 << 16
	tagBytes = 3
)

func bucketOf(labelhash sluice.Hash) int32 { return int32(binary.BigEndian.Uint16(labelhash[:])) }

func tagOf(labelhash sluice.Hash) []byte { return labelhash[2:][:tagBytes] }

// A pack has each label after its length, and their tags in the same order.
type pack struct{ tags, labels []byte }

// A load is what one commit adds.
type load struct {
	packs [buckets]pack
	bytes int64
}

func (l *load) add(labelhash sluice.Hash, label []byte) {
	p := &l.packs[bucketOf(labelhash)]
	p.tags = append(p.tags, tagOf(labelhash)...)
	p.labels = append(binary.AppendUvarint(p.labels, uint64(len(label))), label...)
	l.bytes += int64(tagBytes + 1 + len(label))
}

// store empties the load.
func (l *load) store(ctx context.Context, tx pgx.Tx) error {
	var rows [][]any
	for bucket := range l.packs {
		if p := &l.packs[bucket]; len(p.tags) > 0 {
			rows = append(rows, []any{int32(bucket), p.tags, p.labels})
			*p = pack{} // The next load may fill others, if the file is in order of hash.
		}
	}
	l.bytes = 0
	_, err := tx.CopyFrom(ctx, pgx.Identifier{"ens_rainbow"}, []string{"bucket", "tags", "labels"}, pgx.CopyFromRows(rows))
	return err
}

// lookUp offers the imported labels that may have these hashes.
func lookUp(ctx context.Context, tx pgx.Tx, hashes []sluice.Hash, offer func(label []byte)) error {
	const query = `
		select tag, tags, labels from unnest($1::integer[], $2::bytea[]) wanted (bucket, tag), lateral (
			select * from ens_rainbow r where r.bucket = wanted.bucket and position(tag in tags) > 0 offset 0) packs`
	inBuckets, tags := make([]int32, len(hashes)), make([][]byte, len(hashes))
	for i, labelhash := range hashes {
		inBuckets[i], tags[i] = bucketOf(labelhash), tagOf(labelhash)
	}
	var tag []byte
	var p pack
	rows, _ := tx.Query(ctx, query, inBuckets, tags)
	_, err := pgx.ForEachRow(rows, []any{&tag, &p.tags, &p.labels}, func() error {
		for ; len(p.tags) > 0; p.tags = p.tags[tagBytes:] {
			size, start := binary.Uvarint(p.labels)
			if p.labels = p.labels[start:]; bytes.HasPrefix(p.tags, tag) {
				offer(p.labels[:size])
			}
			p.labels = p.labels[size:]
		}
		return nil
	})
	return err
}
