package index_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"sluice"
	"sluice/ens/index"
	"sluice/internal/chain"
	"sluice/internal/handler"
)

// registrations is names with a resolver, an address and, for every third, a subname and a primary name.
func registrations(count int) (logs []chain.Log) {
	text := func(s string) []byte {
		return append(words(number(int64(len(s)))), common.RightPadBytes([]byte(s), (len(s)+31)/32*32)...)
	}
	for i := range count {
		emit := func(from sluice.Address, signature string, data []byte, topics ...sluice.Hash) {
			l := chain.Log{Address: from, Data: data, BlockNumber: 20_000_000 + int64(i), Index: int64(len(logs)), Time: start}
			l.TopicCount = uint8(copy(l.Topics[:], append([]sluice.Hash{hash(signature)}, topics...)))
			logs = append(logs, l)
		}
		label := fmt.Sprint("name", i)
		id, name, address := hash(label), node(label+".eth"), common.BytesToAddress(hash(fmt.Sprint(i/3)).Bytes())
		owner := padded(address)
		emit(registrar, "Transfer(address,address,uint256)", nil, sluice.Hash{}, owner, id)
		emit(registry, "NewOwner(bytes32,bytes32,address)", owner[:], index.ETH, id)
		emit(registrar, "NameRegistered(uint256,address,uint256)", words(number(year)), id, owner)
		emit(registry, "NewResolver(bytes32,address)", words(padded(resolver2023)), name)
		emit(resolver2023, "AddressChanged(bytes32,uint256,bytes)", append(words(number(60), number(64)), text(string(address[:]))...), name)
		emit(resolver2023, "AddrChanged(bytes32,address)", owner[:], name)
		emit(controller3, "NameRegistered(string,bytes32,address,uint256,uint256)", append(words(number(96), number(1), number(year)), text(label)...), id, owner)
		if reverse := index.ReverseNode(address); i%3 == 0 {
			emit(registry, "NewOwner(bytes32,bytes32,address)", owner[:], name, hash("sub"+label))
			emit(registry, "NewOwner(bytes32,bytes32,address)", owner[:], index.AddrReverse, hash(hex.EncodeToString(address[:])))
			emit(registry, "NewResolver(bytes32,address)", words(padded(resolver2023)), reverse)
			emit(resolver2023, "NameChanged(bytes32,string)", append(words(number(32)), text(label+".eth")...), reverse)
		}
	}
	return logs
}

// BenchmarkHandler is the handler's own work, in steps as the engine takes them, with every row cached.
func BenchmarkHandler(b *testing.B) {
	const step, cacheBytes = 20_000, 1 << 30
	h, logs := index.New(mainnet).Handler, registrations(24_000)
	derived, err := h.Derive(context.Background(), nil, nil)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		runner := handler.NewRunner(h, nil, 1, "ens", derived.Tables, true, cacheBytes)
		for from := 0; from < len(logs); from += step {
			some := logs[from:min(from+step, len(logs))]
			if outcome, err := runner.Step(b.Context(), some, some[len(some)-1].BlockNumber, chain.Forever); err != nil || outcome.Failure != nil {
				b.Fatal(err, outcome)
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(logs)), "ns/log")
}
