// Package wiretest gives tests nodes' answers: recorded from real chains, or
// sealed by go-ethereum.
package wiretest

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/go-faster/jx"

	"sluice/internal/chain"
	"sluice/internal/sharedtest"
	"sluice/internal/wire"
)

// Answers are a node's results for one block. All but Block may be nil.
type Answers struct{ Block, Receipts, Logs, CallTraces, ParityTraces []byte }

// Decode returns the block, and its logs from whichever answer has them.
func (a Answers) Decode() (b *chain.Block, logs []chain.Log, err error) {
	if b, err = wire.Block(jx.DecodeBytes(a.Block)); err != nil {
		return nil, nil, err
	}
	var receiptsErr, logsErr, tracesErr error
	if a.Receipts != nil {
		b.Receipts, receiptsErr = wire.Receipts(jx.DecodeBytes(a.Receipts))
	}
	for i := range b.Receipts {
		logs = append(logs, b.Receipts[i].Logs...)
	}
	if a.Logs != nil {
		logs, logsErr = Logs(a.Logs)
	}
	if a.CallTraces != nil {
		b.Traces, tracesErr = wire.CallTraces(jx.DecodeBytes(a.CallTraces))
	} else if a.ParityTraces != nil {
		b.Traces, tracesErr = wire.ParityTraces(jx.DecodeBytes(a.ParityTraces))
	}
	return b, logs, errors.Join(receiptsErr, logsErr, tracesErr)
}

// Logs reads a result of eth_getLogs as a client does, through a sieve.
func Logs(result []byte) ([]chain.Log, error) {
	const key = `"result":`
	var sieve wire.Sieve
	var rest bytes.Buffer
	if err := sieve.Sift(&rest, io.MultiReader(strings.NewReader(key), bytes.NewReader(result))); err != nil {
		return nil, err
	}
	return sieve.Logs(jx.DecodeBytes(rest.Bytes()[len(key):]))
}

// Decoded is Decode for answers that must be sound.
func (a Answers) Decoded(t testing.TB) (*chain.Block, []chain.Log) {
	t.Helper()
	b, logs, err := a.Decode()
	if err != nil {
		t.Fatal(err)
	}
	return b, logs
}

// Run is some recorded blocks in a row, with what their catalogue says of them.
type Run struct {
	Name      string // folder and first block, as in mainnet/46147
	ChainID   int64
	Span      chain.Span
	Txs, Logs int
	// Checks has a letter each for header hash, transactions root, transaction
	// hashes, senders, receipts root and bloom. Y, C and = mean that it holds.
	Checks string
	folder string
}

var chainIDs = map[string]int64{
	"mainnet": 1, "mainnet-rebuilt": 1, "mainnet-standin": 1, "goerli": 5, "optimism": 10, "cronos": 25, "gnosis": 100,
	"polygon": 137, "polygon-orphaned": 137, "polygon-truncated": 137, "fantom": 250, "hyperevm": 999, "tempo": 4217,
	"arbitrum": 42161, "base-goerli": 84531, "base-sepolia": 84532, "op-sepolia": 11155420,
	"arbitrum-orbit": 3666643831, "testchain": 3503995874084926,
}

var catalogueRow = regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\| (\\d+)–?(\\d*) \\|.*\\| (\\d+) \\| (\\d+|–) \\| `(.{6})` \\|")

// forkRow is a single block of a recent fork, for which the catalogue gives no counts or checks.
var forkRow = regexp.MustCompile("(?m)^\\| `[a-z-]+/\\d+` \\(")

// Runs lists the recorded blocks that have checks, or skips the test when there are none.
func Runs(t testing.TB) []Run {
	t.Helper()
	root := sharedtest.Path(t, "chaindata")
	catalogue, err := os.ReadFile(filepath.Join(root, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	number := func(text string) int64 {
		n, _ := strconv.ParseInt(text, 10, 64) // What is not a number stands for none.
		return n
	}
	var runs []Run
	listed := int64(len(forkRow.FindAll(catalogue, -1)))
	for _, row := range catalogueRow.FindAllStringSubmatch(string(catalogue), -1) {
		span := chain.Span{First: number(row[2]), Last: max(number(row[2]), number(row[3]))}
		listed += span.Len()
		runs = append(runs, Run{row[1] + "/" + row[2], chainIDs[row[1]], span, int(number(row[4])), int(number(row[5])), row[6], filepath.Join(root, row[1])})
	}
	if stored, _ := filepath.Glob(filepath.Join(root, "*", "*", "block.json.gz")); int64(len(stored)) != listed {
		t.Fatalf("the catalogue lists %d blocks, but there are %d", listed, len(stored))
	}
	return runs
}

// Recorded reads the first block of the named run.
func Recorded(t testing.TB, name string) Answers {
	t.Helper()
	return readAnswers(t, sharedtest.Path(t, append([]string{"chaindata"}, strings.Split(name, "/")...)...))
}

// Read returns the answers for each block of the run.
func (r Run) Read(t testing.TB) []Answers {
	t.Helper()
	var all []Answers
	for _, number := range r.Span.Numbers() {
		all = append(all, readAnswers(t, filepath.Join(r.folder, strconv.FormatInt(number, 10))))
	}
	return all
}

func readAnswers(t testing.TB, folder string) Answers {
	t.Helper()
	read := func(name string) []byte {
		text, err := gunzip(filepath.Join(folder, name+".json.gz"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
		return text
	}
	return Answers{read("block"), read("receipts"), read("logs"), read("traces"), read("traces-parity")}
}

func gunzip(path string) ([]byte, error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(text)
}
