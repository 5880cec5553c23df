//go:build linux

package main

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"sluice/internal/devchain"
	"sluice/internal/feed/feedtest"
)

// BenchmarkStreams times each commit until the last of 1,000 clients has its first row.
func BenchmarkStreams(b *testing.B) {
	l := newLab(b)
	for name, filter := range map[string]string{"same": "block_number.gt=0%.0s", "different": "value.ne=%s"} {
		b.Run(name+" filters", func(b *testing.B) {
			d := l.project(young(devchain.Dense, devchain.Limits{}))
			run := d.run()
			run.ready()
			d.settles(run)
			clients := sized(1000)
			arrivals := make(chan arrival, 16*clients)
			for i := range clients {
				url := run.url() + "/v1/tables/token_transfer/stream?" + fmt.Sprintf(filter, strconv.Itoa(i))
				answer := must(http.DefaultClient.Do(must(http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)))) //nolint:bodyclose // The reader does.
				go noteArrivals(answer, arrivals)
			}
			var took delays
			for w := d.watch("token_transfer"); len(took) < max(2, sized(50)); time.Sleep(230 * time.Millisecond) {
				block := w.await(int64(must(d.node.Mine(1)).Head))
				committed, last := time.Now(), time.Time{}
				for heard := 0; heard < clients; {
					select {
					case a := <-arrivals:
						if a.block == block {
							heard, last = heard+1, a.at
						}
					case <-time.After(time.Minute):
						b.Fatalf("block %d reached %d of %d clients", block, heard, clients)
					}
				}
				took = append(took, last.Sub(committed))
			}
			figures{"p50-ms": took.milliseconds(0.5), "max-ms": took.milliseconds(1), "peak-MB": run.megabytes(peakMemory)}.report(b)
			run.stop()
		})
	}
}

type arrival struct {
	block int64
	at    time.Time
}

// noteArrivals does as little as it can, since it shares the cores with the server.
func noteArrivals(answer *http.Response, arrivals chan<- arrival) {
	defer answer.Body.Close()
	buffer := make([]byte, 64<<10)
	for newest := int64(0); ; {
		n, err := answer.Body.Read(buffer)
		if err != nil {
			return
		}
		_, rest, _ := bytes.Cut(buffer[:n], []byte(`"block_number":`))
		digits, _, _ := bytes.Cut(rest, []byte(","))
		if block, _ := strconv.ParseInt(string(digits), 10, 64); block > newest {
			newest = block
			arrivals <- arrival{block, time.Now()}
		}
	}
}

// BenchmarkFeeds times a run that has only to send a stored table. The consumer,
// which decodes every message, and the broker are on the same cores.
func BenchmarkFeeds(b *testing.B) {
	d := newLab(b).project(history(devchain.Dense, 0.5))
	d.once().exits(0)
	rows := must(strconv.ParseFloat(must(d.query("select count(*)::text from sluice.token_transfer"))[0], 64))
	for kind, start := range map[string]func(testing.TB) *feedtest.Consumer{
		"webhook": func(b testing.TB) *feedtest.Consumer { return feedtest.Webhook(b, 1<<20) },
		"kafka":   feedtest.Kafka,
		"rabbitmq": func(b testing.TB) *feedtest.Consumer {
			broker := feedtest.StartBroker(b)
			if broker == nil {
				b.SkipNow()
			}
			queue, declare := broker.Queue(b)
			declare()
			return queue
		},
	} {
		b.Run(kind, func(b *testing.B) {
			consumer := start(b)
			d.use("rpc: " + d.node.URL)
			d.extend(fmt.Sprintf("feeds: {%s_%d: {table: token_transfer, %s}}\n", kind, time.Now().UnixNano(), consumer.Config))
			began := time.Now()
			d.once().exits(0)
			figures{"rows/s": rows / time.Since(began).Seconds()}.report(b)
			eventually(b, func() string { return d.isRebuiltBy(consumer) })
		})
	}
}
