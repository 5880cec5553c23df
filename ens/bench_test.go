//go:build linux

package ens

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/jackc/pgx/v5"

	"sluice"
	"sluice/ens/index"
	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
	"sluice/internal/localpg"
)

// Each benchmark is one long run: go test ./ens -run '^$' -bench . -benchtime 1x
var size = flag.Float64("size", 1, "multiplies the names and labels of the benchmarks")

// A lab is a project on a PostgreSQL whose commits are durable.
type lab struct {
	*testing.B
	dir, database string
	db            *pgx.Conn
	chain         *devchaintest.Chain
}

func newLab(b *testing.B) *lab {
	l := &lab{B: b, dir: b.TempDir(), chain: devchaintest.Start(b, devchain.Config{Workload: devchain.Scripted, HeadTime: time.Now()})}
	server, err := localpg.Start(b.Context(), filepath.Join(l.dir, "postgres"))
	check(b, err)
	b.Cleanup(func() { check(b, server.Close()) })
	l.database = server.URL()
	l.db, err = pgx.Connect(b.Context(), l.database)
	check(b, err)
	config := "chains: {mainnet: {id: 1, rpc: '" + l.chain.URL + "'}}\nens: {start: 0, v2_block: 0}"
	check(b, os.WriteFile(filepath.Join(l.dir, "sluice.yaml"), []byte(config), 0o600))
	b.ReportMetric(0, "ns/op") // hides it, since it is mostly set-up
	return l
}

func (l *lab) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.Context(), "sluice", args...)
	cmd.Dir, cmd.Env = l.dir, append(os.Environ(), "DATABASE_URL="+l.database)
	return cmd
}

// run returns the command's peak memory in MB. The figure that comes with its exit would include ours.
func (l *lab) run(args ...string) (peak float64) {
	cmd, output, ended := l.command(args...), &bytes.Buffer{}, make(chan error)
	cmd.Stderr = output
	check(l, cmd.Start())
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-time.After(20 * time.Millisecond):
			peak = max(peak, peakMemory(cmd))
		case err := <-ended:
			if err != nil {
				l.Fatalf("%v\n%s", err, output)
			}
			return peak
		}
	}
}

// peakMemory is 0 once the process has ended.
func peakMemory(cmd *exec.Cmd) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024 / 1e6
}

func (l *lab) exec(sql string) {
	_, err := l.db.Exec(l.Context(), sql)
	check(l, err)
}

// labelOf gives each number a label of its own, of 10 bytes on average.
func labelOf(i int) string {
	const consonants, vowels = "bdfghklmnprstvwz", "aeiou"
	dice := rand.New(rand.NewPCG(uint64(i), 0))
	if dice.IntN(6) == 0 {
		return strconv.Itoa(100 + i)
	}
	var label []byte
	for n := i*3 + dice.IntN(3); n > 0; n /= len(consonants) * len(vowels) {
		label = append(label, consonants[n%len(consonants)], vowels[n/len(consonants)%len(vowels)])
	}
	return string(label) + []string{"", "", "-dao", "x", "🚀", "-wallet"}[dice.IntN(6)]
}

var whale = common.HexToAddress("0x1111111111111111111111111111111111111111")

// fill stores names as the index would. Of ten, three are subnames, one of those with an
// unknown label. One in twenty is the whale's. Each .eth name is reserved in ENSv2.
func (l *lab) fill(count int) (names []string) {
	l.run("run", "--once", "--no-api")
	l.exec(`do $$ declare i text; begin
		for i in select indexrelid::regclass from pg_index where not indisunique and indrelid::regclass::text ~ 'ens_(domains|entries)$' loop
			execute 'drop index ' || i;
		end loop; end $$; update sluice._tables set built = false`)
	dice, now, none := rand.New(rand.NewPCG(1, 0)), uint64(time.Now().Unix()), make([]byte, 20)
	var entries [][]any
	_, err := l.db.CopyFrom(l.Context(), pgx.Identifier{"sluice", "ens_domains"}, strings.Fields(`chain_id node parent labelhash label name v2_owner expiry
		grace v2_resolver v2 registry_owner registry_resolver ttl migrated registrar_owner registrar_expiry wrapper_owner fuses wrapper_expiry block_number log_index`),
		pgx.CopyFromSlice(count, func(i int) ([]any, error) {
			label, parent, owner, resolver := labelOf(i), "eth", hash(fmt.Sprint(dice.IntN(count / 3))).Bytes()[:20], mainnet.Resolvers[0][:]
			if i%20 == i/20%20 {
				owner = whale[:]
			}
			labelhash, expiry, grace, registrant := hash(label), now-1e8+dice.Uint64N(2e8), 90*24*3600, owner
			if i%10 > 6 {
				parent, expiry, grace, registrant = names[dice.IntN(i/10+1)*10], 0, 0, none
			}
			parentNode, name := index.PathOf(parent).Node(), label+"."+parent
			node, shown := index.Subnode(parentNode, labelhash), [2]*string{&label, &name}
			if names = append(names, name); i%10 == 9 {
				shown = [2]*string{}
			} else if parent == "eth" {
				key := index.EntryOf(mainnet.ETHRegistry.Address, labelhash)
				entries = append(entries, []any{1, key.Registry[:], key.ID[:], labelhash[:], node[:], 0, false, none, expiry, mainnet.V1Resolver[:], none, -2000, i})
			}
			return []any{1, node[:], parentNode[:], labelhash[:], shown[0], shown[1], none, expiry, grace, none, false, owner, resolver, 0, true, registrant, expiry, none, 0, 0, -2000, i}, nil
		}))
	check(l, err)
	_, err = l.db.CopyFrom(l.Context(), pgx.Identifier{"sluice", "ens_entries"},
		strings.Fields("chain_id registry id labelhash node token_version registered owner expiry resolver subregistry block_number log_index"), pgx.CopyFromRows(entries))
	check(l, err)
	l.run("run", "--once", "--no-api")
	l.exec("vacuum")
	l.exec("checkpoint")
	return names
}

// A client has one connection, and costs little, since it shares the processors.
type client struct {
	*lab
	conn net.Conn
	in   *bufio.Reader
	body bytes.Buffer
}

func (l *lab) connect(url string) *client {
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	check(l, err)
	l.Cleanup(func() { _ = conn.Close() })
	return &client{lab: l, conn: conn, in: bufio.NewReader(conn)}
}

// ask returns the milliseconds that an answer took, which must have the text wanted.
func (c *client) ask(method, path string, body []byte, wanted string) float64 {
	began := time.Now()
	_, err := fmt.Fprintf(c.conn, "%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", method, path, len(body), body)
	response, readErr := http.ReadResponse(c.in, nil)
	if c.body.Reset(); err == nil && readErr == nil {
		_, err = io.Copy(&c.body, response.Body)
		_ = response.Body.Close()
	}
	if err != nil || !bytes.Contains(c.body.Bytes(), []byte(wanted)) {
		c.Errorf("%s: %v, %v, %.300s", path, err, readErr, &c.body)
	}
	return time.Since(began).Seconds() * 1000
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}

// BenchmarkService asks `sluice run`, which follows the head meanwhile, about two million names.
func BenchmarkService(b *testing.B) {
	l := newLab(b)
	names := l.fill(int(2e6 * *size))
	server := l.command("run", "--listen", "127.0.0.1:0")
	url := listening(b, server)
	for caughtUp := false; !caughtUp; time.Sleep(time.Second) {
		check(b, l.db.QueryRow(b.Context(), "select caught_up from sluice._progress").Scan(&caughtUp))
	}
	const clients, loaded = 16, 10 * time.Second
	var mu sync.Mutex
	var running sync.WaitGroup
	var took []float64
	for range clients {
		c, began := l.connect(url), time.Now()
		running.Go(func() {
			var mine []float64
			for time.Since(began) < loaded {
				mine = append(mine, c.ask("GET", "/api/whois/"+names[rand.IntN(len(names))], nil, `"found":true`))
			}
			mu.Lock()
			defer mu.Unlock()
			took = append(took, mine...)
		})
	}
	running.Wait()
	b.ReportMetric(float64(len(took))/loaded.Seconds(), "whois/s")
	b.ReportMetric(quantile(took, 0.99), "whois-p99-ms")

	c := l.connect(url)
	for _, byHash := range []bool{false, true} {
		took = nil
		for range 21 {
			var question bulkNames
			for range maxBulk {
				if name := names[rand.IntN(len(names))]; byHash {
					question.Namehashes = append(question.Namehashes, index.PathOf(name).Node().Hex())
				} else {
					question.Names = append(question.Names, name)
				}
			}
			body, _ := json.Marshal(question)
			took = append(took, c.ask("POST", "/api/whois/bulk", body, `"found":500`))
		}
		b.Logf("bulk, by hash %t: median %.1f ms, worst %.1f", byHash, quantile(took, 0.5), quantile(took, 1))
	}
	b.ReportMetric(c.ask("GET", "/api/search-domains", nil, `"total"`)/1000, "first-list-s")
	c.timeLists(names[0], whale)
	b.ReportMetric(peakMemory(server), "peak-MB")
}

func (c *client) timeLists(parent string, owner sluice.Address) {
	paths := []string{"expiring-domains", "domain/" + parent + "/subnames", "domain/eth/subnames", "address/" + mainnet.Resolvers[0].Hex() + "/domains?address_type=resolver"}
	for _, rest := range []string{"domains", "domains?sort_by=expiry_timestamp&include_expired=true", "domain-count"} {
		paths = append(paths, "address/"+owner.Hex()+"/"+rest)
	}
	for query := range strings.FieldsSeq(`q= q=a q=zq q=wallet q=🚀 q=ba&match=prefix q=a&status=grace q=1&min_length=12 q=a&max_length=4&status=premium
		q=a&search_full_name=true q=.eth q=a.b q=e&search_full_name=true&sort_by=expiry_timestamp q=a&page=400 q=a&page=8000`) {
		paths = append(paths, "search-domains?"+query)
	}
	var report strings.Builder
	for _, path := range paths {
		var took []float64
		for range 5 {
			took = append(took, c.ask("GET", "/api/"+path, nil, `"as_of"`))
		}
		fmt.Fprintf(&report, "%5.1f ms, worst %5.1f  %s  %s\n", quantile(took, 0.5), quantile(took, 1), path, regexp.MustCompile(`"(total|count)":\d+`).Find(c.body.Bytes()))
	}
	fmt.Print(report.String()) // The log of a benchmark is cut short.
}

// BenchmarkImport times the slowest format, a gzipped dump, at two sizes.
func BenchmarkImport(b *testing.B) {
	for _, millions := range []float64{5, 20} {
		count := int(millions * 1e6 * *size)
		b.Run(fmt.Sprint(count, " labels"), func(b *testing.B) {
			l := newLab(b)
			file, err := os.Create(filepath.Join(l.dir, "ens_names.sql.gz"))
			check(b, err)
			zipped, _ := gzip.NewWriterLevel(file, gzip.BestSpeed)
			out := bufio.NewWriter(zipped)
			fmt.Fprintln(out, "COPY public.ens_names (hash, name) FROM stdin;")
			for i := range count {
				label := labelOf(i)
				fmt.Fprint(out, hash(label).Hex(), "\t", label, "\n")
			}
			fmt.Fprintln(out, `\.`)
			check(b, errors.Join(out.Flush(), zipped.Close(), file.Close()))

			began := time.Now()
			peak := l.run("ens", "import-labels", file.Name())
			b.ReportMetric(float64(count)/time.Since(began).Seconds(), "labels/s")
			b.ReportMetric(peak, "peak-MB")
			var disk, stored float64
			const query = "select pg_total_relation_size('sluice.ens_rainbow'), sum(length(tags)) / 3 from sluice.ens_rainbow"
			if check(b, l.db.QueryRow(b.Context(), query).Scan(&disk, &stored)); int(stored) != count {
				b.Errorf("%f labels are stored", stored)
			}
			b.ReportMetric(disk/stored, "disk-bytes/label")
		})
	}
}
