package handler_test

import (
	"fmt"
	"strings"
	"testing"

	gethabi "github.com/ethereum/go-ethereum/accounts/abi"

	"sluice/internal/chain"
	"sluice/internal/handler"
)

func TestAnAddedContractCountsFromTheNextEvent(t *testing.T) {
	for _, adderFirst := range []bool{true, false} {
		t.Run(fmt.Sprint("the function that adds is declared first: ", adderFirst), func(t *testing.T) {
			h := handler.New("finder", 1)
			found, heard := h.Added("found", 0), handler.NewList[cell[bool]](h, "heard")
			add := func(c *handler.Context, _ int64) error { found.Add(c, c.Address); return nil }
			if adderFirst {
				onTick(h, add)
			}
			handler.On(found, "Tick(int64 n)", func(c *handler.Context, e struct{ N int64 }) error {
				heard.Append(c, cell[bool]{ID: e.N})
				return nil
			})
			if !adderFirst {
				onTick(h, add)
			}
			trial := must(handler.NewTrial(h))
			for n := range 3 {
				must(0, trial.Emit(chain.Address{1}, "Tick(int64)", n))
			}
			equal(t, heard.In(trial), []cell[bool]{{ID: 1}, {ID: 2}})
		})
	}
}

func TestEarlierLogsOfTheBlockFollowTheEventThatAddsTheirContract(t *testing.T) {
	const createdEvent, setupEvent = "Created(address child)", "Setup(int64 n)"
	factory, child, grandchild := chain.Address{1}, chain.Address{2}, chain.Address{3}
	h := handler.New("finder", 1)
	children, received := h.Added("children", 0), handler.NewList[cell[bool]](h, "received")
	addChild := func(c *handler.Context, e struct{ Child chain.Address }) error {
		received.Append(c, cell[bool]{ID: -int64(e.Child[0])})
		children.Add(c, e.Child)
		return nil
	}
	handler.On(h.At(0, factory), createdEvent, addChild)
	handler.On(children, createdEvent, addChild)
	handler.On(children, setupEvent, func(c *handler.Context, e struct{ N int64 }) error {
		received.Append(c, cell[bool]{ID: e.N})
		return nil
	})
	trial := must(handler.NewTrial(h))
	must(0, trial.Emit(child, setupEvent, 1))
	trial.Block++
	must(0, trial.Emit(child, setupEvent, 2))
	must(0, trial.Emit(child, createdEvent, grandchild))
	must(0, trial.Emit(child, setupEvent, 3))
	must(0, trial.Emit(grandchild, setupEvent, 4))
	must(0, trial.Emit(factory, createdEvent, child))
	must(0, trial.Emit(factory, createdEvent, child))
	must(0, trial.Emit(child, setupEvent, 5))
	equal(t, received.In(trial), []cell[bool]{{ID: -2}, {ID: 2}, {ID: -3}, {ID: 3}, {ID: 4}, {ID: -2}, {ID: 5}})
}

func TestEarlierLogAppendsEachKeyOnce(t *testing.T) {
	h := handler.New("finder", 1)
	found, received := h.Added("found", 0), handler.NewList[cell[bool]](h, "received")
	onTick(h, func(c *handler.Context, n int64) error {
		received.Append(c, cell[bool]{ID: n})
		if n == 1 {
			found.Add(c, c.Address)
		}
		return nil
	})
	handler.On(found, "Tick(int64 n)", func(c *handler.Context, e struct{ N int64 }) error {
		received.Append(c, cell[bool]{ID: e.N})
		received.Append(c, cell[bool]{ID: e.N + 10})
		return nil
	})
	w := newWorld(t, h)
	w.succeed(ticks(1, 0, 1))
	equal(t, w.strings("select format('%s %s', log_index, id) from sluice.received order by 1"), []string{"0 0", "0 10", "1 1"})
}

func TestAMisplacedIndexedShowsForEveryKnownContract(t *testing.T) {
	listed, added, stranger := chain.Address{1}, chain.Address{2}, chain.Address{3}
	h := handler.New("topics", 1)
	found := h.Added("found", 0)
	ignore := func(*handler.Context, struct{}) error { return nil }
	onTick(h, func(c *handler.Context, _ int64) error { found.Add(c, added); return nil })
	handler.On(h.At(0, listed), "Tick(int64 n)", ignore)
	handler.On(found, "Tick(int64 n)", ignore)
	// This one would take the listed contract's log, had that been added.
	handler.On(h.Added("others", 0), "Tick(int64 indexed n)", ignore)

	logs := ticks(1, 0, 1, 2, 3)
	for i, from := range []chain.Address{listed, added, stranger} {
		logs[1+i].Address, logs[1+i].TopicCount, logs[1+i].Data = from, 2, nil
	}
	w := newWorld(t, h)
	w.succeed(logs)
	var kept []int64
	must(0, w.sql.QueryRow(t.Context(), "select array_agg(log_index order by log_index) from sluice._undecoded").Scan(&kept))
	equal(t, kept, []int64{1, 2})
}

func TestAPointerIsPassedAsWhatItPointsTo(t *testing.T) {
	const signature = "price(string) returns (bool)"
	h := handler.New("pointers", 1)
	raw, text := handler.NewFunction[*[]byte, bool](h, signature), handler.NewFunction[*string, bool](h, signature)
	theirs := must(gethabi.JSON(strings.NewReader(`[{"type": "function", "name": "price", "inputs": [{"type": "string"}]}]`)))
	equal(t, must(text.Pack(new("abc"))), must(theirs.Pack("price", "abc")))
	equal(t, must(raw.Pack(new([]byte("abc")))), must(theirs.Pack("price", "abc")))
}

func TestAnArgumentThatHasNoValueIsRefused(t *testing.T) {
	h := handler.New("arguments", 1)
	handler.NewList[cell[int]](h, "unused")
	event[struct{}]("Named(string name)")(h)
	_, packing := handler.NewFunction[*string, bool](h, "price(string) returns (bool)").Pack(nil)
	trial := must(handler.NewTrial(h))
	for says, err := range map[string]error{
		"argument 1 of price is nil":        packing,
		"argument 1 of Named is nil":        trial.Emit(chain.Address{}, "Named(string)", (*string)(nil)),
		"argument 1 of Named is a []string": trial.Emit(chain.Address{}, "Named(string)", []string{"a"}),
	} {
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v; want an error that says %q", err, says)
		}
	}
}
