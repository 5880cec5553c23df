//go:build unix

package main

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/localpg/pgtest"
)

func TestEveryFaultAtOnceAndTheDatabaseKilledTwice(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	d := onNode(t, server.URL(), devchaintest.Start(t, devchain.Config{Workload: devchain.Dense, Seed: 1, Scale: *storm}))
	d.createTables()
	faults := map[devchain.Fault]float64{}
	for _, fault := range []devchain.Fault{
		devchain.HTTP500, devchain.HTTP429, devchain.TruncatedBody, devchain.DropSocket, devchain.Stall,
		devchain.LaggingReplica, devchain.WrongChain, devchain.ShuffleBatch, devchain.RPCError, devchain.NullBlock,
		devchain.DuplicateLogs, devchain.ShuffleLogs,
	} {
		faults[fault] = 0.1
	}
	check(t, d.node.SetFaults(faults))

	// The gates see to it that both kills come on the way, in mid-commit.
	third := int64(d.node.Info().LastEventBlock) / 3
	gate := d.shutGate(third)
	run := d.run()
	gate.catches(run)
	server.Kill()
	run.freeze()
	server.Start()
	gate = d.shutGate(2 * third)
	run.signal(syscall.SIGCONT)
	gate.catches(run)
	// Omissions start only now, since one could take away the row that a gate waits for.
	faults[devchain.DropLogs], faults[devchain.DropOneLog] = 0.1, 0.1
	check(t, d.node.SetFaults(faults))
	server.Kill()
	server.Start()
	// A caught omission has every block proved, which in such a storm takes minutes. So it then dies down.
	run.until(func() string {
		if d.differs("select (trust ? 'distrusted')::text from sluice._chains", "true") == "" {
			check(t, d.node.SetFaults(nil))
		}
		return d.reached("verified", d.head())
	})
	d.settles(run)
	t.Log("faults met:", d.node.Stats(false).Faults)
}

func TestStatusNamesAnOutageAtTheHead(t *testing.T) {
	t.Parallel()
	d := onNode(t, pgtest.URL(t), smallChain(t))
	run := d.run()
	run.ready()
	run.until(func() string { return d.reached("verified", d.head()) })
	d.node.InterceptHTTP(devchaintest.Fail(http.StatusBadGateway, "down for repairs"))
	run.until(func() string { return d.hasProblem("%down for repairs%") })
	d.node.InterceptHTTP(nil)
	run.until(func() string { return d.hasProblem("") })
}

func (p *project) hasProblem(pattern string) (fault string) {
	return p.differs("select (problem like '"+pattern+"')::text from sluice._chains", "true")
}

func TestOmissionsAreMendedWithNoRestart(t *testing.T) {
	t.Parallel()
	for _, fault := range []devchain.Fault{devchain.DropLogs, devchain.DropOneLog, devchain.LaggingReplica} {
		for settings, chance := range map[string]float64{"": 0.3, ", verify: full": 0.01} {
			for seed := uint64(1); seed <= *seeds; seed++ {
				t.Run(fmt.Sprintf("%s at %v%s, seed %d", fault, chance, settings, seed), func(t *testing.T) {
					t.Parallel()
					var limits devchain.Limits
					if chance < 0.1 { // A rare fault needs many answers to show in.
						limits.MaxBlocks = partOfChain(400)
					}
					d := newDenseAt(t, seed, pgtest.URL(t), limits)
					d.use("rpc: " + d.node.URL + settings)
					check(t, d.node.SetFaults(map[devchain.Fault]float64{fault: chance, devchain.FaultSeed: float64(seed)}))
					run := d.run()
					d.settles(run)
					for range 8 {
						d.mine(2)
						run.until(func() string { return d.reached("indexed", d.head()) })
					}
					d.settles(run)
					if d.node.Stats(false).Faults[fault] == 0 {
						t.Skip("no answer was faulty; raise -scale")
					}
				})
			}
		}
	}
}
