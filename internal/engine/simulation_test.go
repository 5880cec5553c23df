package engine_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
)

var seeds = flag.Uint64("seeds", 12, "how many seeds FuzzSimulation runs when it is not fuzzing")

// FuzzSimulation runs the real engine and database against two chains that a
// seed disturbs, and compares every table with a model that knows only the chains.
// The seed decides the disturbances; how they interleave with the engine is up
// to the scheduler.
func FuzzSimulation(f *testing.F) {
	for seed := range *seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		t.Parallel()
		s := buildSimulation(t, seed)
		s.drawOmissions()
		s.restart()
		for range 40 {
			s.disturb()
			s.letEngineRun()
			if diff := s.compare(false); diff != "" {
				t.Fatal(diff)
			}
		}
		for _, c := range s.chains {
			c.setFaults(nil)
			c.replace(0, 1)
		}
		s.eventually(func() string { return s.compare(true) })
		if s.mode != "basic" {
			s.eventually(func() string {
				return cmp.Or(s.differs(nil, "select table_name from sluice._status where proved_fraction < 1"), s.compare(true))
			})
		}
	})
}

type simulation struct {
	*world
	random  *rand.Rand
	mode    string
	chains  []*simulatedChain
	model   model
	running *instance
	saved   bool   // whether there is a copy of the database to fail over to
	second  string // more settings of the second chain
	feeds   string // more of the config, if there are followers
	began   int64  // the window's first block when they joined

	// isDetectable means that stages 1 to 3 detect every omission that the nodes make.
	isDetectable bool
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := buildSimulation(t, seed)
	s.restart()
	return s
}

func buildSimulation(t *testing.T, seed uint64) *simulation {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{random: random, mode: []string{"full", "auto", "auto", "basic"}[seed%4]}
	s.world = newWorld(t, devchain.Config{Workload: devchain.Scripted, Seed: seed, Limits: s.limits(), OmitLogTimestamps: s.chance(4)})
	second := devchaintest.Start(t, devchain.Config{Workload: devchain.Scripted, Seed: seed + 7, ChainID: 17000, Limits: s.limits()})
	for _, node := range []*devchaintest.Chain{s.Chain, second} {
		c := newSimulatedChain(node, random)
		c.replace(0, 20+random.IntN(100))
		s.chains = append(s.chains, c)
	}
	if s.chance(4) {
		s.rpc = s.URL
	}
	s.options = "verify: " + s.mode + "\nfinality: " + []string{"finalized", "12"}[random.IntN(2)]
	s.model.handler = s.chance(2)
	for range random.IntN(8) {
		s.model.edit(random)
	}
	return s
}

// drawOmissions gives each node an omission that lasts through the simulation.
func (s *simulation) drawOmissions() {
	if s.mode == "basic" { // Without checks nothing can show that a log was left out.
		return
	}
	s.isDetectable = s.chance(2)
	s.options += "\nmax_proof_calls_per_day: 10_000_000"
	s.second += ", max_proof_calls_per_day: 10_000_000"
	for _, c := range s.chains {
		first := uint64(s.random.IntN(len(c.canonical)))
		last := first + []uint64{0, 5, 40}[s.random.IntN(3)]
		var servedLogs sync.Map
		kind := s.random.IntN(pick(s.isDetectable, 3, 5))
		s.t.Logf("chain %d: omission kind %d in blocks %d to %d", c.id, kind, first, last)
		c.OmitLogs(func(block uint64, logIndex int) bool {
			switch {
			case block < first || block > last || kind == 0:
				return false
			case kind == 1: // whole blocks, always
				return true
			case kind == 2: // single logs, in their first response
				_, wasServed := servedLogs.LoadOrStore([2]uint64{block, uint64(logIndex)}, true)
				return !wasServed && logIndex%3 == 1
			}
			return logIndex%3 == 1 // single logs, always
		})
	}
}

func (s *simulation) chance(oneIn int) bool { return s.random.IntN(oneIn) == 0 }

func (s *simulation) limits() devchain.Limits {
	return []devchain.Limits{{}, {MaxBlocks: 17}, {MaxResults: 40}, {MaxBatch: 10, MaxAddresses: 2}}[s.random.IntN(4)]
}

// restart is a crash: whatever is in flight is cut off.
func (s *simulation) restart() {
	if s.running != nil {
		s.running.stop()
	}
	s.model.window = s.model.window || s.feeds != ""
	s.entries = fmt.Sprintf("  second: {id: 17000, rpc: %q, verify: %s%s}\n%s%s", s.chains[1].WSURL, s.mode, s.second, s.model.config(), s.feeds)
	s.handle(s.model.handlers()...)
	s.running = s.start()
}

func (s *simulation) disturb() {
	c := s.chains[s.random.IntN(2)]
	step := func(name string) { s.t.Logf("chain %d at %d: %s", c.id, c.head().number, name) }
	switch n := s.random.IntN(100); {
	case n < 30:
		step("mine")
		c.replace(0, 1+s.random.IntN(3))
	case n < 35:
		step("mine many")
		c.replace(0, 30+s.random.IntN(40))
	case n < 58:
		step("reorg")
		depth := 1 + s.random.IntN(6)
		c.replace(depth, 1+s.random.IntN(depth+3))
	case n < 61:
		step("deep reorg")
		depth := 10 + s.random.IntN(70)
		c.replace(depth, depth+s.random.IntN(3))
	case n < 73:
		faults := s.drawFaults()
		step(fmt.Sprint("faults ", faults))
		c.setFaults(faults)
	case n < 79:
		step("crash")
		s.restart()
	case n < 83:
		step("connections are cut")
		s.exec(`select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and application_name = 'sluice'`)
	case n < 89 && s.feeds == "": // A failover that loses commits also loses what was known to have been sent.
		step("failover")
		s.failOver()
	default:
		s.model.edit(s.random)
		step(fmt.Sprintf("edit to %+v", s.model))
		s.saved = false
		s.restart()
	}
}

func (s *simulation) drawFaults() map[devchain.Fault]float64 {
	faults := map[devchain.Fault]float64{devchain.StallMs: 200, devchain.FaultSeed: float64(s.random.Uint32())}
	for range s.random.IntN(4) {
		fault := everyFault[s.random.IntN(len(everyFault))]
		// Without checks nothing can show that a log was left out.
		// A random omission can also recur in the second read, and only a proof shows that.
		isRecoverable := s.mode == "full" || s.mode == "auto" && !s.isDetectable
		if isRecoverable || fault != devchain.DropLogs && fault != devchain.DropOneLog {
			faults[fault] = 0.05 + 0.2*s.random.Float64()
		}
	}
	return faults
}

// failOver takes a copy of the tables, or else goes back to the copy behind the
// engine's back, as a pooler that turns to a lagging replica would.
func (s *simulation) failOver() {
	const each = `
		set local session_replication_role = replica;
		lock sluice._chains in exclusive mode;
		create schema if not exists copy;
		do $$ declare t text; begin
			if %t then
				assert not exists (select description from sluice._tables except select description from copy._tables), 'a rollup was swapped in';
			end if;
			for t in select tablename from pg_tables where schemaname = 'sluice' and tablename <> '_leases' and (tablename <> '_tables' or not %[1]t) loop
				execute format(%s, t);
			end loop;
		end $$`
	statement := `'drop table if exists copy.%1$I; create table copy.%1$I as table sluice.%1$I'`
	if s.saved {
		statement = `'delete from sluice.%1$I; insert into sluice.%1$I table copy.%1$I'`
	}
	if _, err := s.sql.Exec(s.t.Context(), fmt.Sprintf(each, s.saved, statement)); err != nil { // as when it deadlocks with the builder
		s.t.Log(err)
		s.saved = false
		return
	}
	s.saved = !s.saved
}

// letEngineRun sometimes lets it catch up, and sometimes strikes again at once.
func (s *simulation) letEngineRun() {
	const query = "select coalesce(sum(indexed), 0)::text from (select min(indexed) indexed from sluice._cursors where configured group by chain_id) c"
	heads := []string{fmt.Sprint(s.chains[0].head().number + s.chains[1].head().number)}
	for range []int{0, 1, 4, 20}[s.random.IntN(4)] {
		select {
		case <-s.running.ended:
			s.t.Fatalf("the engine stopped: %v", s.running.err)
		case <-time.After(10 * time.Millisecond):
		}
		if s.differs(heads, query) == "" {
			return
		}
	}
}

// compare sets each table against the model, in one snapshot. Unless whole, it
// takes the branch that the database is on, and the rows through verified.
func (s *simulation) compare(whole bool) (diff string) {
	select {
	case <-s.running.ended:
		s.t.Fatalf("the engine stopped: %v", s.running.err)
	default:
	}
	ctx := s.t.Context()
	err := pgx.BeginTxFunc(ctx, s.sql, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) error {
		var status map[tableOnChain]progress // read once, since the view is slow to plan
		for _, c := range s.chains {
			var tip []byte
			const query = "select (select hash from sluice._checkpoints where chain_id = $1 order by number desc limit 1)"
			if err := tx.QueryRow(ctx, query, c.id).Scan(&tip); err != nil {
				return err
			}
			branch, known := c.branchTo(tip)
			if whole {
				branch = c.canonical
			}
			if !known {
				return fmt.Errorf("chain %d never had the stored block %x", c.id, tip)
			}
			for _, rollup := range s.model.rollups() {
				if err := rollup.compare(ctx, tx, c.id, c.head().number, whole); err != nil {
					return fmt.Errorf("%s on chain %d: %w", rollup.name, c.id, err)
				}
			}
			if s.model.handler && c.id == handlerChain {
				if err := s.model.compareHandler(ctx, tx, branch, whole); err != nil {
					return fmt.Errorf("the handler: %w", err)
				}
			}
			if !whole && s.mode == "basic" {
				continue
			}
			if status == nil {
				var err error
				if status, err = readStatus(ctx, tx); err != nil {
					return err
				}
			}
			for _, table := range s.model.tables(c.id) {
				tableStatus := status[tableOnChain{table.name, c.id}]
				if !whole && s.mode == "auto" && !s.isDetectable && tableStatus.provedFraction < 1 {
					continue
				}
				if err := table.compare(ctx, tx, c.id, tableStatus, branch, whole); err != nil {
					return fmt.Errorf("%s on chain %d: %w", table.name, c.id, err)
				}
			}
		}
		return nil
	})
	if err != nil {
		return strings.TrimSpace(err.Error())
	}
	return ""
}
