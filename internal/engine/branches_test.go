package engine_test

import (
	"sync/atomic"
	"testing"

	"sluice/internal/devchain/devchaintest"
)

func TestB34LogsFromAnAbandonedBranch(t *testing.T) {
	w := scripted(t, 97)
	must(w.Append(empty(3)...))
	w.intercept(nil)
	w.start()
	w.settles()
	var asked atomic.Int64
	abandoned := editLogs(func(_ object, logs []object) []object { return without(logs, 98, 100) })
	w.Intercept(func(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
		if call.Method == "eth_getLogs" {
			asked.Add(1)
		}
		return abandoned(call, next)
	})
	must(w.Replace(3, transfers(9000, 3)...))
	w.await("the abandoned branch has answered several times", func() bool { return asked.Load() >= 4 })
	w.Intercept(nil)
	w.settles()
}
