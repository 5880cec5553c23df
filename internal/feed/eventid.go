package feed

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash"
	"strings"

	"uuid"

	"sluice/internal/query"
	"sluice/internal/store"
)

// An event's id is the position after it, and then the moment that it was read at.
// It is signed, since its values go to PostgreSQL as they are.
const (
	idPrefix      = "e." // which no page cursor has
	signatureSize = 12
)

// A signer writes and reads the event ids of one table.
type signer struct {
	*subject
	mac     hash.Hash
	scratch []byte
}

func newSigner(s *subject) *signer { return &signer{subject: s, mac: hmac.New(sha256.New, s.Secret)} }

// sign adds the signature to raw.
func (s *signer) sign(raw []byte) []byte {
	s.mac.Reset()
	s.mac.Write(raw)
	return s.mac.Sum(raw)[:len(raw)+signatureSize]
}

// appendID has From keep up with a moving window, so that streams at one block
// have one id, whenever they began.
func (s *signer) appendID(dst []byte, p store.Position) []byte {
	raw := s.scratch[:0]
	raw = append(raw, p.Made[:]...)
	for _, m := range p.Marks {
		if m.Timeline > 0 { // Its sign tells it from a chain id.
			raw = binary.AppendVarint(raw, -m.Timeline)
		}
		parts := int64(len(m.After))
		if m.Owed {
			parts = -1
		}
		for _, n := range [...]int64{m.ChainID, m.Epoch, s.source.Extents[m.ChainID].Start(), m.Next, parts} {
			raw = binary.AppendVarint(raw, n)
		}
		raw = appendKey(raw, m.After)
	}
	s.scratch = s.sign(binary.AppendVarint(raw, s.Moment))
	return base64.RawURLEncoding.AppendEncode(append(dst, idPrefix...), s.scratch)
}

// appendKey gives each value its size, which is -1 for a null.
func appendKey(dst []byte, key [][]byte) []byte {
	for _, value := range key {
		size := int64(len(value))
		if value == nil {
			size = -1
		}
		dst = append(binary.AppendVarint(dst, size), value...)
	}
	return dst
}

var errForged = fmt.Errorf("%w: the event id is not one that was given out; pass it exactly as it came", query.ErrInvalid)

func (s *signer) parseID(id string) (store.Position, error) {
	switch p, err := s.open(id); {
	case err == nil: // A replica may not have the table that it is of yet.
		return p, cmp.Or(s.Reached(p.Moment), s.recognise(p))
	case p.Made != uuid.Nil(): // Another database has another secret.
		return p, cmp.Or(s.recognise(p), err)
	default:
		return p, err
	}
}

// Reached fails if an event's id or a page's cursor, of any table, is ahead of a replica.
func Reached(now store.Stamp, cursor string) error {
	if p, err := (&signer{mac: hmac.New(sha256.New, now.Secret)}).open(cursor); err == nil {
		return now.Reached(p.Moment)
	}
	return query.Reached(now, cursor)
}

// open gives no more than Made if the signature is wrong.
func (s *signer) open(id string) (p store.Position, err error) {
	encoded, prefixed := strings.CutPrefix(id, idPrefix)
	signed, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if !prefixed || err != nil || len(signed) < len(p.Made)+signatureSize {
		return p, errForged
	}
	raw := bytes.Clone(signed[:len(signed)-signatureSize])
	fields := raw[copy(p.Made[:], raw):]
	if !hmac.Equal(s.sign(raw), signed) {
		return p, errForged
	}
	p.Marks, p.Moment = parseMarks(fields)
	return p, nil
}

func parseMarks(rest []byte) (marks []store.Mark, moment int64) {
	next := func() int64 {
		n, size := binary.Varint(rest)
		rest = rest[size:]
		return n
	}
	for len(rest) > 0 {
		first := next()
		if len(rest) == 0 {
			return marks, first
		}
		var timeline int64
		if first < 0 {
			timeline, first = -first, next()
		}
		m := store.Mark{ChainID: first, Timeline: timeline, Epoch: next(), From: next(), Next: next()}
		parts := next()
		for range parts {
			var value []byte
			if size := next(); size >= 0 {
				value, rest = rest[:size], rest[size:]
			}
			m.After = append(m.After, value)
		}
		m.Owed = parts < 0
		marks = append(marks, m)
	}
	return marks, 0
}
