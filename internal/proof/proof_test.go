package proof_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/trie"

	"sluice/internal/chain"
	"sluice/internal/proof"
	"sluice/internal/wire/wiretest"
)

// check runs every check that the answers allow.
func check(r proof.Rules, chainID int64, b *chain.Block, logs []chain.Log) (proved bool, err error) {
	if b.Receipts != nil {
		proved, err = r.Receipts(b.Header, b.Receipts)
	}
	if err = cmp.Or(err, proof.Links(b, logs), r.Header(b.Header)); err == nil && logs != nil {
		err = r.Bloom(b.Header, logs)
	}
	if err == nil {
		err = r.Transactions(chainID, b)
	}
	return proved, err
}

func wantMismatch(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, proof.ErrMismatch) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a mismatch that says %q", err, text)
	}
}

// catalogued returns the rules that the catalogue says hold for a run.
func catalogued(run wiretest.Run) proof.Rules {
	standing := func(i int) proof.Standing {
		if strings.ContainsAny(run.Checks[i:i+1], "YC=") {
			return proof.Holds
		}
		return proof.Absent
	}
	r := proof.Rules{HeaderHash: standing(0), TxRoot: standing(1), Sender: standing(3), ReceiptsRoot: standing(4), LogsBloom: standing(5)}
	if r.Dialect = proof.Known(run.ChainID).Dialect; strings.HasPrefix(run.Name, "arbitrum") {
		r.Dialect = proof.Arbitrum
	}
	return r
}

func TestRecordedBlocks(t *testing.T) {
	for _, run := range wiretest.Runs(t) {
		t.Run(run.Name, func(t *testing.T) {
			rules, known := catalogued(run), proof.Known(run.ChainID)
			altered := strings.Contains(run.Name, "standin") || strings.Contains(run.Name, "truncated")
			if known.Sender == rules.Sender {
				known.Sender = proof.Absent // Recovering them once is enough.
			}
			for _, answers := range run.Read(t) {
				b, logs := answers.Decoded(t)
				proved, err := check(rules, run.ChainID, b, logs)
				if want := rules.ReceiptsRoot == proof.Holds && b.Receipts != nil; err != nil || proved != want {
					t.Errorf("block %d by the catalogue's rules: proved is %t, with %v", b.Number, proved, err)
				}
				if _, err := check(known, run.ChainID, b, logs); altered != (err != nil) {
					t.Errorf("block %d by the built-in rules: %v", b.Number, err)
				}
			}
		})
	}
}

func TestSealedBlocks(t *testing.T) {
	for _, count := range []int{0, 1, 5, 130} { // Keys in the trie change form at 128.
		b, logs := wiretest.Sealed(t, 1, 1, count).Decoded(t)
		if proved, err := check(proof.Known(1), 1, b, logs); !proved || err != nil {
			t.Errorf("%d transactions: proved is %t, with %v", count, proved, err)
		}
	}
}

func TestAnotherChainsTransactions(t *testing.T) {
	b, _ := wiretest.Sealed(t, 5, 9, 1).Decoded(t)
	wantMismatch(t, proof.Known(1).Transactions(1, b), "block 9: transaction 0 is for chain 5, not 1")
}

func TestOmissions(t *testing.T) {
	rules := proof.Known(1)
	b, logs := wiretest.Sealed(t, 1, 1, 5).Decoded(t)
	wantMismatch(t, rules.Bloom(b.Header, nil), "not among the 0 given")
	wantMismatch(t, rules.Bloom(b.Header, logs[1:]), "log 1 comes where log 0 should")
	wantMismatch(t, rules.Bloom(b.Header, logs[:9]), "not among the 9 given")
	wantMismatch(t, rules.Transactions(1, &chain.Block{Header: b.Header, Transactions: b.Transactions[:4]}), "4 transactions give the root")

	_, err := rules.Receipts(b.Header, b.Receipts[:4])
	wantMismatch(t, err, "4 receipts for 5 transactions")
	b.TxHashes = nil
	_, err = rules.Receipts(b.Header, nil)
	wantMismatch(t, err, "0 receipts give the root")
	b.Receipts[4].Logs = b.Receipts[4].Logs[:1]
	_, err = rules.Receipts(b.Header, b.Receipts)
	wantMismatch(t, err, "5 receipts give the root")
}

func TestReceiptsWithoutBlooms(t *testing.T) {
	b, _ := wiretest.Sealed(t, 1, 1, 5).Decoded(t)
	for i := range b.Receipts {
		b.Receipts[i].Bloom = chain.Optional[types.Bloom]{}
	}
	if proved, err := proof.Known(1).Receipts(b.Header, b.Receipts); !proved {
		t.Error(err)
	}
}

func TestReceiptsThatLostTheirStateRootAreNotProved(t *testing.T) {
	b, _ := wiretest.Recorded(t, "mainnet/1000000").Decoded(t)
	for i := range b.Receipts {
		b.Receipts[i].PostState, b.Receipts[i].Status = nil, chain.Some[uint64](1)
	}
	if proved, err := proof.Known(1).Receipts(b.Header, b.Receipts); proved || err != nil {
		t.Errorf("proved is %t, with %v", proved, err)
	}
}

func TestR7LogsOutsideTheBloom(t *testing.T) {
	b, logs := wiretest.Sealed(t, 1, 1, 5).Decoded(t)
	extra := append(slices.Clip(logs), chain.Log{BlockNumber: 1, BlockHash: b.Hash, Index: 10, Address: chain.Address{0xee}})
	wantMismatch(t, proof.Known(1).Bloom(b.Header, extra), "not in the header's bloom")
	wantMismatch(t, proof.Known(999).Bloom(b.Header, logs[1:]), "not among")
	if err := proof.Known(999).Bloom(b.Header, extra); err != nil {
		t.Errorf("a chain with system logs: %v", err)
	}
	for _, b.Bloom = range []*types.Bloom{nil, {}} {
		if err := proof.Known(1).Bloom(b.Header, logs); err != nil {
			t.Errorf("no bloom: %v", err)
		}
	}
}

func TestRelabellingCannotSwitchTheRootOff(t *testing.T) {
	ethereum, learned := proof.Known(1), proof.Rules{TxRoot: proof.Holds}
	b, _ := wiretest.Sealed(t, 1, 1, 5).Decoded(t)
	b.Transactions[2].Type = 0x50
	wantMismatch(t, learned.Transactions(1, b), "hashes as type 0x2")

	b.Transactions[2].Gas++
	if err := learned.Transactions(1, b); err != nil {
		t.Errorf("on a chain that may have types of its own: %v", err)
	}
	if err := ethereum.Transactions(1, &chain.Block{Header: b.Header, Transactions: b.Transactions}); !errors.Is(err, proof.ErrNeedsReceipts) {
		t.Errorf("without receipts: %v", err)
	}
	wantMismatch(t, ethereum.Transactions(1, b), "does not show that transaction 2 has type 0x50")
	b.Receipts[2].Type = 0x50
	wantMismatch(t, ethereum.Transactions(1, b), "receipts give the root")
}

type encoded [][]byte

func (e encoded) Len() int                             { return len(e) }
func (e encoded) EncodeIndex(i int, out *bytes.Buffer) { out.Write(e[i]) }

func TestR11AForksNewTypePasses(t *testing.T) {
	answers := wiretest.Sealed(t, 1, 1, 5)
	var leaves encoded
	for _, receipt := range wiretest.Parse[[]*types.Receipt](answers.Receipts) {
		leaves = append(leaves, wiretest.Must(receipt.MarshalBinary()))
	}
	b, _ := answers.Decoded(t)
	leaves[2][0], b.Receipts[2].Type, b.Transactions[2].Type = 6, 6, 6
	b.Transactions[2].Input = crypto.Keccak256(nil)
	b.ReceiptsRoot.Value = types.DeriveSha(leaves, trie.NewStackTrie(nil))
	if err := proof.Known(1).Transactions(1, b); err != nil {
		t.Error(err)
	}
}

func TestLinks(t *testing.T) {
	traced := func(b *chain.Block) {
		for _, tx := range b.Transactions {
			b.Traces = append(b.Traces, chain.Trace{TxIndex: tx.Index, From: tx.From})
		}
	}
	for name, tc := range map[string]struct {
		edit func(*chain.Block, []chain.Log)
		want string
	}{
		"a system log passes":      {func(_ *chain.Block, l []chain.Log) { l[0].TxHash, l[0].TxIndex = chain.Hash{}, 99 }, ""},
		"a shared position passes": {func(_ *chain.Block, l []chain.Log) { l[1].Index = 0 }, ""},
		"traces pass":              {func(b *chain.Block, _ []chain.Log) { traced(b) }, ""},
		"another branch's log":     {func(_ *chain.Block, l []chain.Log) { l[0].BlockHash[0]++ }, "log 0 is of block"},
		"a log's transaction":      {func(_ *chain.Block, l []chain.Log) { l[0].TxIndex = 1 }, "which it is not"},
		"logs out of order":        {func(_ *chain.Block, l []chain.Log) { l[0].Index = 7 }, "comes after log 7"},
		"a transaction's place":    {func(b *chain.Block, _ []chain.Log) { b.Transactions[1].Index = 5 }, "comes where"},
		"a receipt missing":        {func(b *chain.Block, _ []chain.Log) { b.Receipts = b.Receipts[:1] }, "1 receipts for 2"},
		"another's receipt":        {func(b *chain.Block, _ []chain.Log) { b.Receipts[0].TxHash[0]++ }, "has the receipt of"},
		"a trace missing":          {func(b *chain.Block, _ []chain.Log) { traced(b); b.Traces = b.Traces[:1] }, "1 has no trace"},
		"another's trace":          {func(b *chain.Block, _ []chain.Log) { traced(b); b.Traces[0].From[0]++ }, "trace of another"},
		"a trace too many":         {func(b *chain.Block, _ []chain.Log) { traced(b); traced(b) }, "the block lacks"},
	} {
		t.Run(name, func(t *testing.T) {
			b, logs := wiretest.Sealed(t, 1, 1, 2).Decoded(t)
			tc.edit(b, logs)
			if err := proof.Links(b, logs); tc.want != "" {
				wantMismatch(t, err, tc.want)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestLearn(t *testing.T) {
	const id, holds, absent = 777, proof.Holds, proof.Absent
	sealed := func(count int, edits ...func(*chain.Block)) *chain.Block {
		b, _ := wiretest.Sealed(t, id, 1, count).Decoded(t)
		for _, edit := range edits {
			edit(b)
		}
		return b
	}
	noReceipts := func(b *chain.Block) { b.Receipts = nil }
	oddHeader := func(b *chain.Block) { b.ExtraData = nil }
	headerIs := func(s proof.Standing) proof.Rules { return proof.Rules{HeaderHash: s} }
	for name, tc := range map[string]struct {
		before proof.Rules
		blocks []*chain.Block
		want   proof.Rules
	}{
		"a full block settles all":       {proof.Rules{}, []*chain.Block{sealed(5)}, proof.Rules{HeaderHash: holds, TxRoot: holds, Sender: holds, ReceiptsRoot: holds, LogsBloom: holds}},
		"no receipts leave two untested": {proof.Rules{}, []*chain.Block{sealed(5, noReceipts)}, proof.Rules{HeaderHash: holds, TxRoot: holds, Sender: holds}},
		"an empty block shows its hash":  {proof.Rules{}, []*chain.Block{sealed(0)}, headerIs(holds)},
		"one failure settles nothing":    {proof.Rules{}, []*chain.Block{sealed(0, oddHeader)}, proof.Rules{}},
		"mixed results settle nothing":   {proof.Rules{}, []*chain.Block{sealed(0), sealed(0, oddHeader), sealed(0, oddHeader)}, proof.Rules{}},
		"two failures mean absent":       {proof.Rules{}, []*chain.Block{sealed(0, oddHeader), sealed(0, oddHeader)}, headerIs(absent)},
		"what holds is never lowered":    {headerIs(holds), []*chain.Block{sealed(0, oddHeader), sealed(0, oddHeader)}, headerIs(holds)},
	} {
		got := tc.before.Learn(id, tc.blocks)
		if got != tc.want || got.Settled() != (len(got.Names()) == 5) {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestLearnKnowsRollups(t *testing.T) {
	for _, tc := range []struct {
		run     string
		chainID int64
		dialect proof.Dialect
		names   string
	}{
		{"optimism/154497277", 10, proof.OPStack, "header_hash transactions_root sender receipts_root bloom"},
		{"arbitrum/150000000", 42161, proof.Arbitrum, "header_hash transactions_root sender receipts_root bloom"},
		{"arbitrum-orbit/1", 3666643831, proof.Arbitrum, "header_hash transactions_root"},
		{"cronos/11446765", 25, proof.Ethereum, "sender"},
	} {
		b, _ := wiretest.Recorded(t, tc.run).Decoded(t)
		if got := (proof.Rules{}).Learn(tc.chainID, []*chain.Block{b}); got.Dialect != tc.dialect || strings.Join(got.Names(), " ") != tc.names {
			t.Errorf("%s: got %+v", tc.run, got)
		}
	}
}

func TestRulesSurviveStorage(t *testing.T) {
	for _, id := range []int64{1, 137, 999, 42161, 777} {
		if want := proof.Known(id); wiretest.Parse[proof.Rules](wiretest.Must(json.Marshal(want))) != want {
			t.Errorf("chain %d", id)
		}
	}
}

func BenchmarkChecks(b *testing.B) {
	block, logs := wiretest.Sealed(b, 1, 1, 150).Decoded(b)
	all, noSender := proof.Known(1), proof.Rules{TxRoot: proof.Holds}
	for name, run := range map[string]func() error{
		"header":            func() error { return all.Header(block.Header) },
		"transactions_root": func() error { return noSender.Transactions(1, block) },
		"with_senders":      func() error { return all.Transactions(1, block) },
		"receipts_root":     func() error { _, err := all.Receipts(block.Header, block.Receipts); return err },
		"bloom":             func() error { return all.Bloom(block.Header, logs) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
