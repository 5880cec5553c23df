package index_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"

	"sluice"
	"sluice/ens/index"
)

// A world is an index in a trial. It is also the Rows of its view.
type world struct {
	*sluice.Trial
	tb testing.TB
	x  *index.Index
}

func newWorld(tb testing.TB, d index.Deployment) *world {
	tb.Helper()
	x := index.New(d)
	trial, err := sluice.NewTrial(x.Handler)
	if err != nil {
		tb.Fatal(err)
	}
	return &world{trial, tb, x}
}

func (w *world) view() index.View {
	return index.View{Deployment: &w.x.Deployment, Rows: w, Block: w.Block, Now: uint64(w.Time.Unix())}
}

func (w *world) Domain(k sluice.Hash) (index.Domain, bool)     { return w.x.Domains.In(w.Trial, k) }
func (w *world) Account(k sluice.Hash) (index.Account, bool)   { return w.x.Accounts.In(w.Trial, k) }
func (w *world) Label(k sluice.Hash) (index.Label, bool)       { return w.x.Labels.In(w.Trial, k) }
func (w *world) Claim(k sluice.Hash) (index.Claim, bool)       { return w.x.Claims.In(w.Trial, k) }
func (w *world) Record(k index.RecordKey) (index.Record, bool) { return w.x.Records.In(w.Trial, k) }
func (w *world) Shelf(k index.ShelfKey) (index.Shelf, bool)    { return w.x.Shelves.In(w.Trial, k) }
func (w *world) Entry(k index.EntryKey) (index.Entry, bool)    { return w.x.Entries.In(w.Trial, k) }
func (w *world) Registry(k sluice.Address) (index.Registry, bool) {
	return w.x.Registries.In(w.Trial, k)
}

func (w *world) Proxy(k sluice.Address) (index.Proxy, bool) { return w.x.Proxies.In(w.Trial, k) }

func same[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s is %v, want %v", what, got, want)
	}
}

const (
	day   = 24 * 60 * 60
	start = 1_700_000_000
	year  = start + 365*day

	newOwner    = "NewOwner(bytes32 indexed, bytes32 indexed, address)"
	newResolver = "NewResolver(bytes32 indexed, address)"
	setOwner    = "Transfer(bytes32 indexed, address)"
	single      = "TransferSingle(address indexed, address indexed, address indexed, uint256, uint256)"
	wrapped     = "NameWrapped(bytes32 indexed, bytes, address, uint32, uint64)"
	renewed     = "NameRenewed(string, bytes32 indexed, uint256, uint256)"
	addrChanged = "AddrChanged(bytes32 indexed, address)"
	nameChanged = "NameChanged(bytes32 indexed, string)"
	textChanged = "TextChanged(bytes32 indexed, string indexed, string, string)"
)

var (
	nobody                     sluice.Address
	alice, bob, carol, mallory = sluice.Address{0xa}, sluice.Address{0xb}, sluice.Address{0xc}, sluice.Address{0xd}

	mainnet                      = index.Mainnet()
	registry, registrar, wrapper = mainnet.Registry.Address, mainnet.Registrar.Address, mainnet.Wrapper.Address
	controller3                  = common.HexToAddress("0x283af0b28c62c092c9727f1ee09c02ca627eb7f5")
	resolver2020                 = common.HexToAddress("0x4976fb03c32e5b8cfe2b6ccb31c09ba78ebaba41")
	resolver2023                 = common.HexToAddress("0x231b0ee14048e9dccd1d247744d114a4eb5e8e63")
)

// v1 is mainnet just before ENSv2.
func v1(tb testing.TB) *world {
	w := newWorld(tb, mainnet)
	w.Block = mainnet.V2Block - 1
	w.at(start)
	return w
}

func hash(label string) sluice.Hash { return crypto.Keccak256Hash([]byte(label)) }
func node(name string) sluice.Hash  { return index.PathOf(name).Node() }

func (w *world) at(seconds int64)            { w.Time = time.Unix(seconds, 0) }
func (w *world) name(name string) index.Name { return w.view().Name(index.PathOf(name)) }

func (w *world) emit(from sluice.Address, signature string, args ...any) {
	w.tb.Helper()
	if err := w.Emit(from, signature, args...); err != nil {
		w.tb.Fatal(err)
	}
}

// create makes a name in the registry, with no word of its label.
func (w *world) create(name string, owner sluice.Address) {
	w.tb.Helper()
	label, parent, _ := strings.Cut(name, ".")
	w.emit(registry, newOwner, node(parent), hash(label), owner)
}

// mint is the registrar's part of a registration.
func (w *world) mint(label string, owner sluice.Address, expiry any) {
	w.tb.Helper()
	w.emit(registrar, "Transfer(address indexed, address indexed, uint256 indexed)", nobody, owner, hash(label).Big())
	w.emit(registry, newOwner, index.ETH, hash(label), owner)
	w.emit(registrar, "NameRegistered(uint256 indexed, address indexed, uint256)", hash(label).Big(), owner, expiry)
}

func (w *world) reveal(label string) {
	w.tb.Helper()
	w.emit(controller3, "NameRegistered(string, bytes32 indexed, address indexed, uint256, uint256)", []byte(label), hash(label), alice, 1, 1)
}

func (w *world) renew(controller sluice.Address, label string, expiry int64) {
	w.tb.Helper()
	w.emit(registrar, "NameRenewed(uint256 indexed, uint256)", hash(label).Big(), expiry)
	w.emit(controller, renewed, label, hash(label), 1, expiry)
}

func wire(labels ...string) (name []byte) {
	for _, label := range labels {
		name = append(append(name, byte(len(label))), label...)
	}
	return append(name, 0)
}

// wrap is the wrapper's part of a wrapping.
func (w *world) wrap(name string, owner sluice.Address, fuses uint32, expiry int64) {
	w.tb.Helper()
	w.emit(wrapper, single, owner, nobody, owner, node(name).Big(), 1)
	w.emit(wrapper, wrapped, node(name), wire(strings.Split(name, ".")...), owner, fuses, expiry)
}

func (w *world) record(name string, kind index.Kind, slot sluice.Hash) index.Record {
	return w.view().Record(w.view().Resolve(index.PathOf(name)), kind, slot)
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
