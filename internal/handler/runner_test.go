package handler_test

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"sluice/internal/chain"
	"sluice/internal/handler"
	"sluice/internal/store"
)

type cells interface {
	get(key int64) (int64, bool)
	put(key, value int64)
	delete(key int64)
	append(key, value int64)
}

// play is a program in which what is read decides which rows come next.
func play(c cells, n int64) {
	const keys = 40
	key := n % keys
	for ; n > keys; n /= 5 {
		value, found := c.get(key)
		switch n % 5 {
		case 0:
			c.delete(key)
		case 1:
			c.append(key, value)
		case 2:
			c.put(n%keys, n)
		default:
			c.put(key, value/2+n)
		}
		if found {
			key = value % keys
		}
	}
}

type realCells struct {
	*handler.Context
	rows *handler.Table[int64, cell[int64]]
	list *handler.List[cell[int64]]
}

func (r realCells) put(key, value int64)    { r.rows.Put(r.Context, cell[int64]{key, value}) }
func (r realCells) delete(key int64)        { r.rows.Delete(r.Context, key) }
func (r realCells) append(key, value int64) { r.list.Append(r.Context, cell[int64]{key, value}) }
func (r realCells) get(key int64) (int64, bool) {
	row, found := r.rows.Get(r.Context, key)
	return row.Value, found
}

type modelCells struct {
	block, index int64
	rows         map[int64][3]int64 // to the value and the position
	list         map[[3]int64]int64 // from the key and the position
}

func (m *modelCells) put(key, value int64) { m.rows[key] = [3]int64{value, m.block, m.index} }
func (m *modelCells) delete(key int64)     { delete(m.rows, key) }
func (m *modelCells) get(key int64) (int64, bool) {
	row, found := m.rows[key]
	return row[0], found
}

func (m *modelCells) append(key, value int64) {
	if _, taken := m.list[[3]int64{key, m.block, m.index}]; !taken {
		m.list[[3]int64{key, m.block, m.index}] = value
	}
}

func modelOf(logs []chain.Log) (rows []string) {
	m := &modelCells{rows: map[int64][3]int64{}, list: map[[3]int64]int64{}}
	for _, l := range logs {
		m.block, m.index = l.BlockNumber, l.Index
		play(m, new(big.Int).SetBytes(l.Data).Int64())
	}
	for key, row := range m.rows {
		rows = append(rows, fmt.Sprint("row ", key, row[0], row[1], row[2]))
	}
	for key, value := range m.list {
		rows = append(rows, fmt.Sprint("list ", key[0], value, key[1], key[2]))
	}
	slices.Sort(rows)
	return rows
}

// As in the engine, each step runs before the last one is committed.
func TestTablesAreAMapThroughStepsRewindsAndEvictions(t *testing.T) {
	for seed, cacheBytes := range []int{0, 0, 1000, 3000, 8000, roomy} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h, random := handler.New("cells", 1), rand.New(rand.NewPCG(uint64(seed), 0))
			rows, list := handler.NewTable[int64, cell[int64]](h, "rows"), handler.NewList[cell[int64]](h, "list")
			onTick(h, func(c *handler.Context, n int64) error { play(realCells{c, rows, list}, n); return nil })
			w := newWorld(t, h)
			w.restart(true, cacheBytes)
			var all []chain.Log
			var last, final int64
			pending := &handler.Outcome{}
			agrees := func() {
				const query = `select concat_ws(' ', kind, id, value, block_number, log_index) collate "C"
					from (select 'row' kind, * from sluice.rows union all select 'list', * from sluice.list) r order by 1`
				equal(t, w.strings(query), modelOf(chain.LogsIn(all, chain.Span{Last: pending.Last})))
			}
			for range 60 {
				var logs []chain.Log
				for range 1 + random.IntN(4) {
					numbers := make([]int64, []int{0, 1, 2, 25}[random.IntN(4)])
					for i := range numbers {
						numbers[i] = random.Int64N(100_000)
					}
					last++
					logs = append(logs, ticks(last, numbers...)...)
				}
				all, final = append(all, logs...), max(final, last-random.Int64N(30))
				outcome := must(w.runner.Step(t.Context(), logs, last, final))
				w.commit(pending)
				agrees()
				if pending = outcome; random.IntN(6) == 0 {
					w.commit(pending)
					last = final + random.Int64N(last-final+1)
					w.write(store.Writes{Deletes: []store.Delete{{Cursor: w.cursor, Span: chain.Span{First: last + 1, Last: chain.Forever}}}})
					all, pending = chain.LogsIn(all, chain.Span{Last: last}), &handler.Outcome{Last: last}
					w.restart(false, cacheBytes)
					agrees()
				}
			}
		})
	}
}

// counter returns a world in which handle has a table.
func counter(t *testing.T, handle func(c realCells, n int64) error, more ...declaration) *world {
	h := handler.New("counter", 1)
	rows, list := handler.NewTable[int64, cell[int64]](h, "rows"), handler.NewList[cell[int64]](h, "list")
	onTick(h, func(c *handler.Context, n int64) error { return handle(realCells{c, rows, list}, n) })
	for _, declare := range more {
		declare(h)
	}
	return newWorld(t, h)
}

func TestAStepWritesEachRowOnceAndReadsInOneGo(t *testing.T) {
	w := counter(t, func(c realCells, n int64) error {
		count, _ := c.get(n % 100)
		c.put(n%100, count+1)
		return nil
	})
	for block, tc := range []struct {
		name                string
		prepare             func()
		reads, rowsReplaced int
	}{
		{"tables that are known to be empty", func() { w.restart(true, roomy) }, 0, 0},
		{"after a restart", func() { w.restart(false, roomy) }, 1, 100},
		{"from the cache", func() {}, 0, 100},
	} {
		tc.prepare()
		w.reads = 0
		outcome := w.succeed(ticks(int64(block), upTo(5000)...))
		if w.reads != tc.reads || outcome.Rows[0].Len() != 100 || len(outcome.Removed[0]) != tc.rowsReplaced {
			t.Errorf("%s: %d reads, and %d rows in place of %d", tc.name, w.reads, outcome.Rows[0].Len(), len(outcome.Removed[0]))
		}
	}
	equal(t, w.strings("select distinct value::text from sluice.rows"), []string{"150"})
}

func TestTheCacheLetsOldRowsGo(t *testing.T) {
	w := counter(t, func(c realCells, n int64) error { c.get(n); return nil })
	w.restart(false, 0)
	for block, n := range []int64{1, 1, 2, 3, 1} {
		w.succeed(ticks(int64(block), n))
	}
	equal(t, w.reads, 4)
}

func TestCallsAreBatchedAndNoneFollowsFromAGuess(t *testing.T) {
	var next *handler.Function[int64, int64]
	w := counter(t, func(c realCells, n int64) error {
		if _, known := c.get(n % 50); known {
			return nil
		}
		first, _ := next.Call(c.Context, chain.Address{}, 1000+n)
		second, err := next.Call(c.Context, chain.Address{}, 1000*first)
		if err == nil {
			c.put(n%50, second)
		}
		return err
	}, func(h *handler.Handler) { next = handler.NewFunction[int64, int64](h, "next(int64) returns (int64)") })
	w.node = func(c handler.Call) []byte {
		return word(new(big.Int).SetBytes([]byte(c.Data[4:])).Int64() + 1).Bytes()
	}
	w.succeed(ticks(1, upTo(10)...))
	w.restart(false, roomy)
	w.reads, w.batches = 0, nil
	w.succeed(ticks(2, upTo(1000)...))
	var sizes []int
	for _, batch := range w.batches {
		sizes = append(sizes, len(batch))
	}
	equal(t, sizes, []int{40, 40})
	equal(t, w.reads, 1)
	equal(t, w.strings("select count(*)::text from sluice.rows where value = (1001 + id) * 1000 + 1"), []string{"50"})
}

func TestAGuessCausesNoFailureAndNoEndlessLoop(t *testing.T) {
	const root = 7
	w := counter(t, func(c realCells, n int64) error {
		if c.Block == 1 {
			c.put(n, n+1)
			return nil
		}
		if parent, _ := c.get(n); n == 1 {
			c.put(100, 100/parent)
		}
		for n != root {
			func() {
				defer func() { _ = recover() }()
				n, _ = c.get(n)
			}()
		}
		return nil
	})
	w.succeed(ticks(1, 1, 2, 3, 4, 5, 6))
	w.restart(false, roomy)
	w.succeed(ticks(2, 1, 2))
	equal(t, w.strings("select value::text from sluice.rows where id = 100"), []string{"50"})
}

func TestAHandlerCannotRecoverFromAnOutage(t *testing.T) {
	w := counter(t, func(c realCells, n int64) error {
		defer func() { _ = recover() }()
		for {
			c.get(n)
		}
	})
	w.outage = errors.New("the database is down")
	if _, err := w.runner.Step(t.Context(), ticks(1, 1), 1, 1); !errors.Is(err, w.outage) {
		t.Errorf("got %v; want the outage", err)
	}
}

func TestAHandlerThatNeverReturnsDoesNotHoldUpAStop(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	w := counter(t, func(realCells, int64) error {
		cancel()
		<-t.Context().Done()
		return nil
	})
	if _, err := w.runner.Step(ctx, ticks(1, 1), 1, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAFailureKeepsOnlyTheBlocksBeforeIt(t *testing.T) {
	for says, fail := range map[string]func() error{
		"no good":             func() error { return errors.New("no good") },
		"panic: no good":      func() error { panic("no good") },
		"ended its goroutine": func() error { runtime.Goexit(); return nil },
	} {
		w := counter(t, func(c realCells, n int64) error {
			c.get(n)
			c.put(n, n)
			if c.append(n, n); n == 3 {
				return fail()
			}
			return nil
		})
		outcome := w.step(slices.Concat(ticks(1, 1), ticks(5, 2, 3), ticks(6, 4)))
		if said := fmt.Sprint(outcome.Failure); outcome.Last != 4 || !strings.Contains(said, "Tick, log 1 of block 5") || !strings.Contains(said, says) {
			t.Errorf("through block %d: %s", outcome.Last, said)
		}
		equal(t, w.strings("select id::text from sluice.rows union all select id::text from sluice.list"), []string{"1", "1"})
	}
}

func TestOneEventMayAppendManyRows(t *testing.T) {
	w := counter(t, func(c realCells, n int64) error {
		c.get(0)
		for i := range 2 * n {
			c.append(i%n, i)
		}
		return nil
	})
	w.succeed(ticks(1, 60_000, 1))
	equal(t, w.strings("select count(*)::text from sluice.list where id = value"), []string{"60001"})
}

func BenchmarkBalances(b *testing.B) {
	h := handler.New("ledger", 1)
	accounts := handler.NewTable[int64, cell[big.Int]](h, "rows")
	amount := new(big.Int).Lsh(big.NewInt(12345), 70)
	onTick(h, func(c *handler.Context, n int64) error {
		row, _ := accounts.Get(c, n%1000)
		row.Value.Add(&row.Value, amount)
		accounts.Put(c, row)
		return nil
	})
	tables := must(h.Derive(b.Context(), nil, nil)).Tables
	runner, logs := handler.NewRunner(h, nil, 1, "ledger", tables, true, roomy), ticks(1, upTo(50_000)...)
	for b.Loop() {
		must(runner.Step(b.Context(), logs, 1, 1))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(logs)), "ns/log")
}
