package devchain

import (
	"context"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ethereum/go-ethereum/common"
)

// auditLoans checks the life of every loan, and counts each borrower's.
func auditLoans(t *testing.T, n *Node) (taken map[common.Address]int) {
	t.Helper()
	taken = map[common.Address]int{}
	open, created := map[common.Hash]common.Hash{}, int64(0)
	logs := n.Logs(0, math.MaxUint64)
	for i, l := range logs {
		if l.Address != Lender {
			continue
		}
		id, who, paid := l.Topics[1], l.Topics[2], logs[i-1]
		equal(t, "the token moves in the same transaction", paid.Address == Token && paid.TxHash == l.TxHash, true)
		equal(t, "by the same amount", common.Hash(paid.Data), common.Hash(l.Data))
		if l.Topics[0] == loanCreated {
			created++
			equal(t, "id", id.Big().Int64(), created)
			equal(t, "due later", new(big.Int).SetBytes(l.Data[32:]).Uint64() > l.BlockTimestamp, true)
			open[id] = who
			taken[common.BytesToAddress(who[:])]++
			continue
		}
		borrower, isOpen := open[id]
		equal(t, "only an open loan closes", isOpen, true)
		equal(t, "liquidated, or repaid by its borrower", l.Topics[0] == loanLiquidated || l.Topics[0] == loanRepaid && who == borrower, true)
		delete(open, id)
	}
	return taken
}

func TestLoans(t *testing.T) {
	n := must(New(Config{Workload: Loans}))
	taken := auditLoans(t, n)
	equal(t, "a few dozen borrowers", len(taken) > 24, true)
	equal(t, "the regular's loans fill pages", taken[Borrower] > 60, true)

	counts := map[common.Hash]int{}
	for _, l := range n.Logs(0, math.MaxUint64) {
		counts[l.Topics[0]]++
	}
	events := n.Expected(0, math.MaxUint64).Events
	for name, topic := range map[string]common.Hash{
		"LoanCreated": loanCreated, "LoanRepaid": loanRepaid, "LoanLiquidated": loanLiquidated, "Transfer": transfer, "Approval": approval,
	} {
		equal(t, name+" occurs", counts[topic] > 0, true)
		equal(t, name, events[name].Count, counts[topic])
	}
}

func TestLoansSurviveReorgs(t *testing.T) {
	n := must(New(Config{Workload: Loans, Scale: 0.15}))
	random := rand.New(rand.NewPCG(1, 0))
	for range 60 {
		must(n.Reorg(random.Uint64N(2)*random.Uint64N(15), random.Uint64N(15)))
		auditLoans(t, n)
	}
}

func TestRunMinesByTheClockAndReorgs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := must(New(Config{Workload: Loans, Scale: 0.01, HeadTime: time.Now()}))
		ctx, stop := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- n.Run(ctx, 2*time.Second) }()

		head, reorgs := n.Blocks(20, 20)[0], 0
		equal(t, "generated head's time", int64(head.Time), time.Now().Unix())
		for range 100 {
			time.Sleep(2 * time.Second)
			synctest.Wait()
			next := n.Blocks(head.Number+1, math.MaxUint64)
			equal(t, "new blocks", len(next), 1)
			equal(t, "mined head's time", int64(next[0].Time), time.Now().Unix())
			if next[0].ParentHash != head.Hash {
				reorgs++
			}
			head = next[0]
		}
		equal(t, "reorgs now and then", reorgs > 0 && reorgs < 25, true)
		stop()
		equal(t, "error", <-done, nil)
	})
}

func BenchmarkGenerateLoans(b *testing.B) {
	for b.Loop() {
		must(New(Config{Workload: Loans}))
	}
}
