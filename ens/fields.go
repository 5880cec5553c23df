package ens

import (
	"encoding/binary"

	"sluice"
	"sluice/ens/index"
)

// fields are the rest of a row as PostgreSQL's record_send gives it: each a type, a length and bytes.
type fields []byte

// fieldsOf is nil for no row.
func fieldsOf(record []byte) *fields {
	if len(record) == 0 {
		return nil
	}
	return new(fields(record[4:]))
}

// bytes is nil for a null.
func (f *fields) bytes() []byte {
	size := int32(binary.BigEndian.Uint32((*f)[4:]))
	value := (*f)[8:][:max(0, size)]
	if *f = (*f)[8+len(value):]; size < 0 {
		return nil
	}
	return value
}

func (f *fields) hash() sluice.Hash       { return sluice.Hash(f.bytes()) }
func (f *fields) address() sluice.Address { return sluice.Address(f.bytes()) }
func (f *fields) flag() bool              { return f.bytes()[0] != 0 }
func (f *fields) integer() int64          { return int64(binary.BigEndian.Uint64(f.bytes())) }

func (f *fields) optionalHash() *sluice.Hash {
	if value := f.bytes(); value != nil {
		return new(sluice.Hash(value))
	}
	return nil
}

func (f *fields) optionalText() *string {
	if value := f.bytes(); value != nil {
		return new(string(value))
	}
	return nil
}

// unsigned reads a whole numeric: its count of digits, the weight of the first, a sign, a scale, and digits of base 10,000.
func (f *fields) unsigned() (n uint64) {
	value := f.bytes()
	weight, digits := int(int16(binary.BigEndian.Uint16(value[2:]))), value[8:]
	for range weight + 1 {
		if n *= 10_000; len(digits) > 0 {
			n, digits = n+uint64(binary.BigEndian.Uint16(digits)), digits[2:]
		}
	}
	return n
}

// domainFields is of a row d of ens_domains, and any row h of ens_healed with its label.
const domainFields = `record_send(row(node, parent, d.labelhash, coalesce(d.label, h.label), v2_owner, expiry, v2_resolver, v2,
	registry_owner, registry_resolver, registrar_owner, registrar_expiry, wrapper_owner, fuses, wrapper_expiry, block_number))`

// domain has what a View reads, and leaves the block of the last change.
func (f *fields) domain() index.Domain {
	return index.Domain{
		Node: f.hash(), Parent: f.hash(), Labelhash: f.hash(), Label: f.optionalText(),
		V2Owner: f.address(), Expiry: f.unsigned(), V2Resolver: f.address(), V2: f.flag(),
		RegistryOwner: f.address(), RegistryResolver: f.address(), RegistrarOwner: f.address(), RegistrarExpiry: f.unsigned(),
		WrapperOwner: f.address(), Fuses: uint32(f.integer()), WrapperExpiry: f.unsigned(),
	}
}

const recordFields = `record_send(row(kind, slot, key, coalesce(r.value, t.value), case when r.value is null then unknown_at end))`

func (f *fields) record() index.Record {
	return index.Record{
		Kind: index.Kind(f.bytes()), Slot: f.hash(),
		Key: f.bytes(), Value: f.bytes(), UnknownAt: f.optionalHash(),
	}
}
