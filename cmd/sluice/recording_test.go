//go:build unix

package main

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"sluice/internal/sharedtest"
)

// A recording is the folders of consecutive real blocks.
type recording []string

func recorded(t *testing.T, chain string, first, last int) (r recording) {
	t.Helper()
	for n := first; n <= last; n++ {
		r = append(r, sharedtest.Path(t, "chaindata", chain, strconv.Itoa(n)))
	}
	return r
}

// replay serves the recording as a node, and returns its URL.
func (r recording) replay(t *testing.T, chainID int64) string {
	t.Helper()
	dir := t.TempDir()
	for _, block := range r {
		check(t, os.Symlink(block, filepath.Join(dir, filepath.Base(block))))
	}
	replay := sharedtest.Path(t, "chaindata", "replay")
	return spawn(t, exec.Command("python3", replay, dir, "--port", "0", "--chain-id", fmt.Sprint(chainID))).says(`(http://\S+) blocks`)
}

// readPart returns the zero value where that part of a block was not recorded.
func readPart[T any](block, part string) (value T) {
	file, err := os.Open(filepath.Join(block, part+".json.gz"))
	if errors.Is(err, os.ErrNotExist) {
		return value
	}
	defer must(file, err).Close()
	err = json.NewDecoder(must(gzip.NewReader(file))).Decode(&value)
	return must(value, err)
}

type recordedBlock struct {
	Hash         string
	Timestamp    hexutil.Uint64
	Transactions []struct{ Hash, From, To string }
}

type recordedLog struct {
	BlockNumber, LogIndex hexutil.Uint64
	TransactionHash       common.Hash
	Address               common.Address
	Topics                []common.Hash
	Data                  hexutil.Bytes
}

func logsOf(block string) []recordedLog {
	logs := readPart[[]recordedLog](block, "logs")
	if logs == nil {
		for _, receipt := range readPart[[]struct{ Logs []recordedLog }](block, "receipts") {
			logs = append(logs, receipt.Logs...)
		}
	}
	return logs
}

// has reports whether every block with transactions has one of these parts.
func (r recording) has(parts string) bool {
	found := false
	for _, block := range r {
		if len(must(filepath.Glob(filepath.Join(block, parts+".json.gz")))) > 0 {
			found = true
		} else if len(readPart[recordedBlock](block, "block").Transactions) > 0 {
			return false
		}
	}
	return found
}

// A listedRun is a row of the tables in the recordings' README.
type listedRun struct {
	chain              string
	chainID            int64
	first, last        int
	transactions, logs string
}

func listedRuns(t *testing.T) (runs []listedRun) {
	readme := string(must(os.ReadFile(sharedtest.Path(t, "chaindata", "README.md"))))
	ids := map[string]int64{}
	for _, m := range regexp.MustCompile(`([a-z-]+)(?: \(.*\))? (\d+)[,.]`).FindAllStringSubmatch(regexp.MustCompile(`(?s)Chain ids:.*?\n\n`).FindString(readme), -1) {
		ids[m[1]] = must(strconv.ParseInt(m[2], 10, 64))
	}
	row := regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\| (\\d+)(?:–(\\d+))? \\|[^|]*\\|[^|]*\\| (\\d+) \\| (\\S+) \\|")
	listed := 0
	for _, m := range row.FindAllStringSubmatch(readme, -1) {
		run := listedRun{chain: m[1], chainID: ids[m[1]], first: must(strconv.Atoi(m[2])), transactions: m[4], logs: m[5]}
		if run.last = run.first; m[3] != "" {
			run.last = must(strconv.Atoi(m[3]))
		}
		if family, _, _ := strings.Cut(run.chain, "-"); run.chainID == 0 {
			run.chainID = ids[family]
		}
		runs, listed = append(runs, run), listed+run.last-run.first+1
	}
	// The table of recent forks has single blocks, and no columns for their counts.
	for _, m := range regexp.MustCompile("(?m)^\\| `([a-z-]+)/(\\d+)` \\((?:chain )?(\\d+)\\)").FindAllStringSubmatch(readme, -1) {
		number := must(strconv.Atoi(m[2]))
		r := recorded(t, m[1], number, number)
		run := listedRun{chain: m[1], chainID: must(strconv.ParseInt(m[3], 10, 64)), first: number, last: number}
		run.transactions = fmt.Sprint(len(readPart[recordedBlock](r[0], "block").Transactions))
		if r.has("receipts") {
			run.logs = fmt.Sprint(len(logsOf(r[0])))
		}
		runs, listed = append(runs, run), listed+1
	}
	if files := must(filepath.Glob(filepath.Join(sharedtest.Path(t, "chaindata"), "*", "*", "block.json.gz"))); len(files) != listed {
		t.Fatalf("the README lists %d blocks, and there are %d", listed, len(files))
	}
	return runs
}
