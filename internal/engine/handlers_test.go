package engine_test

import (
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sluice"
	"sluice/internal/api"
	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/store"
)

type account struct {
	Holder  sluice.Address
	Balance big.Int
}

type transferred struct {
	From, To sluice.Address
	Value    *big.Int
}

// balancesHandler keeps the same table as balancesEntry. before may fail an event.
func balancesHandler(version int, before func(*sluice.Context) error) *sluice.Handler {
	h := sluice.NewHandler("ledger", version)
	accounts := sluice.NewTable[sluice.Address, account](h, "balances")
	sluice.On(h.At(1, devchain.Token), transferEvent, func(c *sluice.Context, e transferred) error {
		from, _ := accounts.Get(c, e.From)
		from.Balance.Sub(&from.Balance, e.Value)
		accounts.Put(c, from)
		if err := before(c); err != nil {
			return err
		}
		to, _ := accounts.Get(c, e.To)
		to.Balance.Add(&to.Balance, e.Value)
		accounts.Put(c, to)
		return nil
	})
	return h
}

func (w *world) handle(handlers ...*sluice.Handler) { w.program.Handlers = handlers }

func succeed(*sluice.Context) error { return nil }

func TestHandlerIsExactThroughRestartsAndReorgs(t *testing.T) {
	w := dense(t, 0.01)
	w.handle(balancesHandler(1, succeed))
	w.once()
	w.balancesAgree()
	w.start()
	for _, reorg := range [][2]uint64{{0, 6}, {3, 4}, {6, 2}, {400, 401}} {
		must(w.Reorg(reorg[0], reorg[1]))
		w.settles()
		w.balancesAgree()
	}
}

func TestNewVersionReplaysWithTheNodeSwitchedOff(t *testing.T) {
	w := dense(t, 0.005)
	w.rpc, w.entries = w.URL, ""
	withSymbol := func(version int) *sluice.Handler {
		var symbol *sluice.Function[struct{}, string]
		h := balancesHandler(version, func(c *sluice.Context) error {
			if text, err := symbol.Call(c, c.Address, struct{}{}); err != nil || text != "USDC" {
				return errors.Join(err, errors.New("wrong symbol"))
			}
			return nil
		})
		symbol = sluice.NewFunction[struct{}, string](h, "symbol() returns (string)")
		return h
	}
	w.handle(withSymbol(1))
	w.once()
	const rows, identity = "select b::text from sluice.balances b order by 1", "select 'sluice.balances'::regclass::oid::text"
	before, old := must(w.strings(rows)), must(w.strings(identity))

	w.InterceptHTTP(devchaintest.Drop)
	w.handle(withSymbol(2))
	w.start()
	w.await("the new table is swapped in", func() bool { return w.differs(old, identity) != "" })
	w.holds(rows, before...)
	w.balancesAgree()
}

func TestFailingHandlerStopsAtItsEventAndNothingElseDoes(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func() error{"an error": func() error { return errors.New("no good") }, "a panic": func() error { panic("no good") }} {
		t.Run(name, func(t *testing.T) {
			w := scripted(t, 9)
			must(w.Append([]devchain.Log{transfer(100), transfer(200)}))
			w.handle(balancesHandler(1, func(c *sluice.Context) error {
				if c.Block == 10 && c.LogIndex == 1 {
					return fail()
				}
				return nil
			}))
			running := w.start()
			w.awaitLog("handler ledger has stopped at Transfer, log 1 of block 10")
			must(w.Append(transfers(11, 2)...))
			w.settlesOn("token_transfer", 1, 12)
			w.holds("select balance::text from sluice.balances order by balance", "-45", "45")
			w.holds("select format('%s %s', indexed, ready) from sluice._status where table_name = 'balances'", "9 f")
			wantError(t, errors.New(w.status().Problem), "log 1 of block 10", "no good")
			const problemQuery = "select table_name from sluice._status where problem like '%log 1 of block 10%'"
			w.holds(problemQuery, "balances")
			running.stop()

			wantError(t, w.wait(w.launch(w.config(), true)), "no good")
			w.handle(balancesHandler(1, succeed))
			w.once()
			w.holds(problemQuery)
			w.holds("select balance::text from sluice.balances b order by b.balance", "-368", "368")
		})
	}
}

// membersHandler lists the transfers of what the factory at address 9 creates.
func membersHandler() *sluice.Handler {
	type payment struct{ Value big.Int }
	h := sluice.NewHandler("club", 1)
	members, payments := h.Added("members", 1), sluice.NewList[payment](h, "payments")
	sluice.On(h.At(1, address(9)), createdEvent, func(c *sluice.Context, e struct{ Child sluice.Address }) error {
		members.Add(c, e.Child)
		return nil
	})
	sluice.On(members, transferEvent, func(c *sluice.Context, e payment) error {
		payments.Append(c, e)
		return nil
	})
	return h
}

func TestAddedContractCountsFromItsBlockUntilAReorgRemovesThat(t *testing.T) {
	w := scripted(t, 3)
	kept, lost := address(10), address(11)
	must(w.Append(
		[]devchain.Log{emitted(kept, 1), created(address(9), kept), emitted(kept, 2), emitted(lost, 3)},
		[]devchain.Log{created(address(9), lost), emitted(lost, 4), emitted(kept, 5)}))
	w.handle(membersHandler())
	w.start()
	const payments = "select value::text from sluice.payments order by 1"
	w.eventually(func() string { return w.differs([]string{"1", "2", "4", "5"}, payments) })

	must(w.Replace(1, []devchain.Log{created(address(8), lost), emitted(lost, 6)}, []devchain.Log{emitted(lost, 7), emitted(kept, 8)}))
	w.eventually(func() string { return w.differs([]string{"1", "2", "8"}, payments) })
	w.holds("select get_byte(address, 19)::text from sluice.members", "10")
}

func TestAListIsReadAsAHandlersTable(t *testing.T) {
	type payment struct {
		Value big.Int
		Parts []*big.Int
	}
	w, h := scripted(t, 1), sluice.NewHandler("club", 1)
	payments := sluice.NewList[payment](h, "payments")
	sluice.On(h.At(1, devchain.Token), transferEvent, func(c *sluice.Context, e transferred) error {
		payments.Append(c, payment{*e.Value, []*big.Int{e.Value, nil}})
		return nil
	})
	w.handle(h)
	w.once()

	server := api.New(api.Options{Sources: []api.Source{{Store: w.db}}})
	for query, want := range map[string]string{
		"{payments {items {parts}}}": `"parts":["1",null]`,
		`{__type(name: "Payment") {fields {name type {ofType {ofType {kind}}}}}}`: `"name":"parts","type":{"ofType":{"ofType":{"kind":"SCALAR"}}}`,
	} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost/graphql", strings.NewReader(fmt.Sprintf(`{"query": %q}`, query)))
		request.Header.Set("Content-Type", "application/json")
		answer := httptest.NewRecorder()
		if server.ServeHTTP(answer, request); !strings.Contains(answer.Body.String(), want) {
			t.Errorf("%s gives %s; want %s", query, answer.Body, want)
		}
	}

	// A new version swaps lists too, so a reader must hold the one whose description it has.
	err := w.db.Read(t.Context(), func(snapshot *store.Snapshot) error {
		_, err := snapshot.Table(t.Context(), "payments")
		w.holds("select distinct mode from pg_locks where relation = 'sluice.payments'::regclass and mode = 'AccessShareLock' "+
			"and database = (select oid from pg_database where datname = current_database())", "AccessShareLock")
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestNewVersionFetchesOnlyTheEventThatItAdds(t *testing.T) {
	w := scripted(t, 200)
	must(w.Append([]devchain.Log{created(address(9), address(10)), created(address(9), address(11)), transfer(1)}))
	must(w.Append(empty(100)...))
	w.entries, w.options = "", "verify: basic"
	w.handle(balancesHandler(1, succeed))
	w.once()
	sent := w.count(logsSent)

	type child struct{ Child sluice.Address }
	h := balancesHandler(2, succeed)
	children := sluice.NewList[child](h, "children")
	sluice.On(h.At(1, address(9)), createdEvent, func(c *sluice.Context, e child) error {
		children.Append(c, e)
		return nil
	})
	w.handle(h)
	w.once()
	if fetched := sent(); fetched != 2 {
		t.Errorf("%d logs were fetched; want 2", fetched)
	}
	w.holds("select get_byte(child, 19)::text from sluice.children order by 1", "10", "11")
	w.holds("select balance::text from sluice.balances b order by b.balance", "-20101", "20101")
}
