package handler_test

import (
	"math/big"
	"strings"
	"testing"

	"github.com/holiman/uint256"

	"sluice/internal/chain"
	"sluice/internal/handler"
)

type declaration = func(*handler.Handler)

func tableOf[K comparable, R any](options ...handler.Option) declaration {
	return func(h *handler.Handler) { handler.NewTable[K, R](h, "rows", options...) }
}

func event[E any](signature string) declaration {
	return func(h *handler.Handler) {
		handler.On(h.Anywhere(0), signature, func(*handler.Context, E) error { return nil })
	}
}

func function[A, R any](t *testing.T, signature string) declaration {
	return func(h *handler.Handler) {
		if _, err := handler.NewFunction[A, R](h, signature).Pack(*new(A)); err == nil {
			t.Errorf("%s packs though it is faulty", signature)
		}
	}
}

type tree []tree

func TestAFaultyDeclarationSaysWhatIsWrong(t *testing.T) {
	for says, declare := range map[string]declaration{
		"at least one event and one table": func(*handler.Handler) {},
		"cannot start at block -1":         func(h *handler.Handler) { h.Anywhere(-1) },
		`the name "Rows" must`:             func(h *handler.Handler) { handler.NewList[cell[int]](h, "Rows") },
		"two tables named faulty_events":   func(h *handler.Handler) { h.Added("faulty_events", 0) },

		"int must be a struct":          tableOf[int, int](),
		"must be its key, a string":     tableOf[string, cell[int]](),
		"for one row, use a bool":       tableOf[struct{}, struct{ Key struct{} }](),
		"a *big.Int cannot be in the":   tableOf[*big.Int, struct{ ID *big.Int }](),
		"the field id of":               tableOf[int, struct{ id int }](),
		"the field hidden of":           tableOf[int64, cell[struct{ hidden int }]](),
		`"block_number" is taken`:       tableOf[int, struct{ BlockNumber int }](),
		`have the name "id"`:            tableOf[int, struct{ ID, Id int }](),
		"interface {} cannot be stored": tableOf[int64, cell[map[string]any]](),
		"can contain itself":            tableOf[int64, cell[tree]](),
		"use a big.Int":                 tableOf[int64, cell[*uint256.Int]](),
		`the index on ["valu"] must`:    tableOf[int64, cell[int]](handler.Index("valu")),
		"value can be of any size":      tableOf[int64, cell[string]](handler.Index("id", "value")),
		"must have a column":            tableOf[int64, cell[int]](handler.Index()),
		"at most 1400 bytes":            tableOf[int64, cell[[4000]byte]](handler.Index("value")),
		`only option is "number"`: tableOf[int, struct {
			ID int `sluice:",numeric"`
		}](),

		"Ping(uint7 a):":                     event[struct{}]("Ping(uint7 a)"),
		"no topic":                           event[struct{}]("Ping() anonymous"),
		`Amount must be the only one`:        event[struct{ Amount int }]("Ping(uint8 value)"),
		"int64 cannot hold every uint64":     event[struct{ A int64 }]("Ping(uint64 a)"),
		"uint64 cannot hold every int8":      event[struct{ A []uint64 }]("Ping(int8[] a)"),
		"cannot hold the Keccak-256 hash of": event[struct{ A string }]("Ping(string indexed a)"),
		"cannot hold bytes32 a":              event[struct{ A chain.Address }]("Ping(bytes32 a)"),
		"int cannot hold every uint256":      event[struct{ A []struct{ B int } }]("Ping((uint256 b)[] a)"),
		"the field C of":                     event[struct{ A struct{ C bool } }]("Ping((bool b) a)"),

		"a struct of 2 fields":         function[int, bool](t, "f(uint8, uint8) returns (bool)"),
		"argument 1: a string cannot":  function[string, bool](t, "f(address) returns (bool)"),
		"bool is not a struct":         function[struct{}, bool](t, "f() returns (bool a, bool b)"),
		"uint8 cannot hold every uint": function[struct{}, uint8](t, "f() returns (uint256)"),
	} {
		h := handler.New("faulty", 1)
		declare(h)
		if _, err := handler.NewTrial(h); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v; want an error that says %q", err, says)
		}
	}
}

func TestATrialRefusesEventsThatWouldTestNothing(t *testing.T) {
	h := handler.New("trial", 1)
	handler.NewList[cell[int]](h, "rows")
	foreign := handler.NewList[cell[int]](handler.New("other", 1), "foreign")
	onTick(h, func(c *handler.Context, _ int64) error {
		foreign.Append(c, cell[int]{})
		return nil
	})
	trial := must(handler.NewTrial(h))
	for says, err := range map[string]error{
		"no function for Tock(int64)":            trial.Emit(chain.Address{}, "Tock(int64)", 1),
		"takes 1 arguments, not 0":               trial.Emit(chain.Address{}, "Tick(int64)"),
		"argument 1 of Tick is nil":              trial.Emit(chain.Address{}, "Tick(int64)", nil),
		"foreign is not a table of this handler": trial.Emit(chain.Address{}, "Tick(int64)", 1),
	} {
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v; want an error that says %q", err, says)
		}
	}
}
