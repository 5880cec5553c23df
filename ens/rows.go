package ens

import (
	"fmt"
	"net/http"
	"slices"

	"sluice"
	"sluice/ens/index"
)

// rows is index.Rows for one request. It takes a row that it has not fetched to be
// absent, and notes it, so that all that an answer needs comes in a round trip or two.
type rows struct {
	query   fetcher
	at      *stamp // of all that is known; nil before the first fetch
	known   map[string][]byte
	lacking [][]byte
	labels  map[sluice.Hash][]byte // that need no fetching
}

// A fetcher calls ens_rows, and gives a row for each key and then the stamp.
type fetcher func(keys [][]byte) ([][]byte, error)

func withStamp(keys [][]byte) [][]byte { return append(keys, []byte{byte(stampRow)}) }

// A stamp is the same for two statements only if the tables are.
type stamp struct{ block, epoch int64 }

func (r *rows) get(kind rowKind, parts ...[]byte) *fields {
	key := append(make([]byte, 0, 128), byte(kind))
	for _, part := range parts {
		key = append(key, part...)
	}
	row, asked := r.known[string(key)]
	if !asked {
		r.known[string(key)], r.lacking = nil, append(r.lacking, slices.Clone(key))
	}
	return fieldsOf(row)
}

// guessing says that what has been read so far may be wrong.
func (r *rows) guessing() bool { return r.at == nil || len(r.lacking) > 0 }

// An owner or an address of years ago must not pass for today's.
var errCatchingUp = sluice.Refuse(http.StatusServiceUnavailable, "the ENS index is still catching up; /v1/status says how far it is")

// fetch forgets what it knew if a block has come since.
func (r *rows) fetch() error {
	found, err := r.query(r.lacking)
	if err != nil {
		return err
	}
	f := fieldsOf(found[len(r.lacking)])
	if f == nil {
		return errCatchingUp
	}
	now := stamp{f.integer(), f.integer()}
	if r.at != nil && *r.at != now {
		clear(r.known)
	}
	for i, key := range r.lacking {
		r.known[string(key)] = found[i]
	}
	r.at, r.lacking = &now, nil
	return nil
}

func (r *rows) Domain(node sluice.Hash) (d index.Domain, found bool) {
	f := r.get(domainRow, node[:])
	if f == nil {
		return d, false
	}
	if d = f.domain(); d.Label != nil {
		r.labels[d.Labelhash] = []byte(*d.Label)
	}
	return d, true
}

func (r *rows) Account(node sluice.Hash) (index.Account, bool) {
	if f := r.get(accountRow, node[:]); f != nil {
		return index.Account{ReverseNode: node, Address: f.address()}, true
	}
	return index.Account{}, false
}

func (r *rows) Label(labelhash sluice.Hash) (index.Label, bool) {
	if text, known := r.labels[labelhash]; known {
		return index.Label{Labelhash: labelhash, Bytes: text}, true
	}
	if f := r.get(labelRow, labelhash[:]); f != nil {
		return index.Label{Labelhash: labelhash, Bytes: f.bytes()}, true
	}
	return index.Label{}, false
}

func (r *rows) Claim(node sluice.Hash) (index.Claim, bool) {
	if f := r.get(claimRow, node[:]); f != nil {
		return index.Claim{ReverseNode: node, Resolver: f.address(), Claimed: f.bytes(), UnknownAt: f.optionalHash()}, true
	}
	return index.Claim{}, false
}

func shelfKey(k index.RecordKey) []byte {
	return fmt.Appendf(slices.Concat(k.Resolver[:], k.Node[:]), "%020d", k.Version)
}

func (r *rows) Record(k index.RecordKey) (record index.Record, found bool) {
	f := r.get(recordRow, shelfKey(k), k.Slot[:], []byte(k.Kind))
	if f == nil {
		return record, false
	}
	record = f.record()
	record.RecordKey = k
	return record, true
}

// recordsOf returns as many of a name's records as one answer holds.
func (r *rows) recordsOf(k index.RecordKey) (records []index.Record, truncated bool) {
	if f := r.get(recordsRow, shelfKey(k)); f != nil {
		for truncated = f.flag(); len(*f) > 0; {
			records = append(records, f.record().ClearZeroAddress())
		}
	}
	return records, truncated
}

func (r *rows) Shelf(k index.ShelfKey) (index.Shelf, bool) {
	if f := r.get(shelfRow, k.Resolver[:], k.Node[:]); f != nil {
		return index.Shelf{ShelfKey: k, Version: f.unsigned(), Link: f.optionalHash()}, true
	}
	return index.Shelf{}, false
}

func (r *rows) Entry(k index.EntryKey) (index.Entry, bool) {
	if f := r.get(entryRow, k.Registry[:], k.ID[:]); f != nil {
		return index.Entry{
			EntryKey: k, Labelhash: f.hash(), Node: f.hash(), TokenVersion: uint32(f.integer()), Registered: f.flag(),
			Owner: f.address(), Expiry: f.unsigned(), Resolver: f.address(), Subregistry: f.address(),
		}, true
	}
	return index.Entry{}, false
}

func (r *rows) Registry(address sluice.Address) (index.Registry, bool) {
	if f := r.get(registryRow, address[:]); f != nil {
		return index.Registry{Address: address, Home: f.hash(), Wraps: f.hash()}, true
	}
	return index.Registry{}, false
}

func (r *rows) Proxy(address sluice.Address) (index.Proxy, bool) {
	if f := r.get(proxyRow, address[:]); f != nil {
		return index.Proxy{Address: address, Kind: index.ProxyKind(f.bytes()), IsDeployed: f.flag(), IsDistrusted: f.flag(), IsRevised: f.flag()}, true
	}
	return index.Proxy{}, false
}
