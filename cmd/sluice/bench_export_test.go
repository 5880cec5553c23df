//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"sluice/internal/devchain"
	"sluice/internal/export"
)

// BenchmarkExport measures the peak memory and the pace of writing ten million transfers to a file.
func BenchmarkExport(b *testing.B) {
	rows := sized(10_000_000)
	d := newLab(b).project(young(devchain.Dense, devchain.Limits{}))
	d.fillWithTransfers(rows)
	for _, format := range export.Formats {
		for _, way := range []struct {
			name   string
			export func(p *project, format *export.Format, path string) (took time.Duration, peak float64)
		}{{"command", exportByCommand}, {"HTTP", exportByHTTP}} {
			b.Run(format.Name+" by "+way.name, func(b *testing.B) {
				path := filepath.Join(b.TempDir(), "transfers."+format.Name)
				took, peak := way.export(&project{b, d.dir, d.database}, format, path)
				if got := rowsIn(format, path); got != rows {
					b.Fatalf("the file has %d rows; want %d", got, rows)
				}
				figures{"peak-MB": peak, "rows/s": float64(rows) / took.Seconds(), "file-MB": float64(must(os.Stat(path)).Size()) / 1e6}.report(b)
			})
		}
	}
}

// fillWithTransfers leaves the table only the index that an export reads.
func (d *tokenProject) fillWithTransfers(rows int) {
	d.once().exits(0)
	d.holds("truncate sluice.token_transfer")
	for _, index := range must(d.query("select indexrelid::regclass::text from pg_index where indrelid = 'sluice.token_transfer'::regclass and not indisprimary")) {
		d.holds("drop index " + index)
	}
	d.holds("alter table sluice.token_transfer set unlogged")
	d.holds(fmt.Sprintf(`
		insert into sluice.token_transfer (chain_id, block_number, log_index, block_time, tx_hash, address, "from", "to", value)
		select 1, n / 50, n %% 50, to_timestamp(1600000000 + n / 50 * 12), hash, sluice.unhex('%s'),
		       substr(hash, 13), substr(hash, 1, 20), n * 2654435761::numeric * 1000003
		from (select n, sha256(int4send(n)) as hash from (select generate_series(1, %d) as n) numbers offset 0) hashed`, devchain.Token, rows))
	d.holds("vacuum analyze sluice.token_transfer")
}

func exportByCommand(p *project, _ *export.Format, path string) (took time.Duration, peak float64) {
	began := time.Now()
	run := p.sluice("export", "token_transfer", "--output", path)
	// What the kernel reports after the exit can be this process's peak, from before the exec.
	for ; run.running(); time.Sleep(2 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", run.cmd.Process.Pid))
		_, field, _ := strings.Cut(string(status), peakMemory+":")
		var kibibytes float64
		_, _ = fmt.Sscan(field, &kibibytes) // It is gone once the process has ended.
		peak = max(peak, kibibytes*1024/1e6)
	}
	took = time.Since(began)
	run.exits(0)
	return took, peak
}

func exportByHTTP(p *project, format *export.Format, path string) (took time.Duration, peak float64) {
	serve := p.sluice("serve", "--listen", "127.0.0.1:0")
	ask := must(http.NewRequest(http.MethodGet, serve.url()+"/v1/tables/token_transfer", nil))
	ask.Header.Set("Accept", format.MediaTypes[0])
	file := must(os.Create(path))
	defer file.Close()
	began := time.Now()
	response, err := http.DefaultClient.Do(ask)
	check(p.t, err)
	defer response.Body.Close()
	must(io.Copy(file, response.Body))
	return time.Since(began), serve.megabytes(peakMemory)
}

func rowsIn(format *export.Format, path string) (rows int) {
	file := must(os.Open(path))
	defer file.Close()
	switch format {
	case export.Parquet:
		return int(must(parquet.OpenFile(file, must(file.Stat()).Size())).NumRows())
	case export.CSV:
		rows-- // the header
	}
	for lines := bufio.NewScanner(file); lines.Scan(); {
		rows++
	}
	return rows
}
