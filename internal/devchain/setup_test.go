package devchain

import (
	"math/big"
	"net/http/httptest"
	"testing"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/ethclient"
)

// smallScale gives each workload a chain that generates in well under a second.
var smallScale = map[string]float64{"dense": 0.003, "sparse": 0.002, "factory": 0.004, "blocks": 0.01, "loans": 0.03, "ens": 0.0003}

// testRig is a rig on a free local port, and go-ethereum's client for it.
type testRig struct {
	*ethclient.Client
	t    *testing.T
	node *Node
	url  string
}

func start(t *testing.T, workload string, changes ...func(*Config)) *testRig {
	config := Config{Workload: workload, Seed: 1, Scale: smallScale[workload]}
	for _, change := range changes {
		change(&config)
	}
	s := must(New(config))
	web := httptest.NewServer(s)
	t.Cleanup(web.Close)
	return &testRig{must(ethclient.Dial(web.URL)), t, s, web.URL}
}

func (r *testRig) call(result any, method string, args ...any) {
	r.t.Helper()
	if err := r.Client.Client().Call(result, method, args...); err != nil {
		r.t.Fatalf("%s: %v", method, err)
	}
}

func (r *testRig) info() (info Info) {
	r.call(&info, "rig_info")
	return info
}

func (r *testRig) logs(q ethereum.FilterQuery) []types.Log {
	return must(r.FilterLogs(r.t.Context(), q))
}

func (r *testRig) header(n uint64) *types.Header {
	return must(r.HeaderByNumber(r.t.Context(), bigOf(n)))
}

func bigOf(n uint64) *big.Int { return new(big.Int).SetUint64(n) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
