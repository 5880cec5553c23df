//go:build linux

package main

import (
	"maps"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/devchain"
)

// BenchmarkB45ToB50Head runs all its cases at once, since they mostly wait.
func BenchmarkB45ToB50Head(b *testing.B) {
	hosted := young(devchain.Dense, devchain.Limits{})
	hosted.Profile = devchain.Hosted
	l := newLab(b)
	var (
		running sync.WaitGroup
		starts  []func()
		results = map[string]*figures{}
	)
	for name, tc := range map[string]struct {
		chain          devchain.Config
		bytesPerSecond int
		measure        func(watch) figures
	}{
		"B45 to B48 a block every 2s": {young(devchain.Dense, devchain.Limits{}), 0, steadyAndThenAReorg},
		"B49 B50 full blocks far away": {
			young(devchain.Blocks, devchain.Limits{Latency: 150 * time.Millisecond}), 3e6, every(203*time.Millisecond, 302),
		},
		"hosted a block every 100ms": {hosted, 0, every(100*time.Millisecond, 600)},
		"idle":                       {hosted, 0, idle},
	} {
		for _, scheme := range []string{"http", "ws"} {
			d, result := l.project(tc.chain), new(figures)
			url := d.node.URL
			if tc.bytesPerSecond > 0 {
				url = d.throttled(tc.bytesPerSecond)
			}
			d.use("rpc: " + strings.Replace(url, "http", scheme, 1))
			run := d.run()
			run.ready()
			d.settles(run)
			results[name+"/"+scheme] = result
			starts = append(starts, func() {
				*result = tc.measure(d.watch("token_transfer", "token_approval"))
				d.settles(run)
			})
		}
	}
	for _, start := range starts {
		running.Go(start)
		time.Sleep(37 * time.Millisecond) // so that the chains do not mine in step
	}
	if running.Wait(); b.Failed() {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(results)) {
		b.Run(name, results[name].report)
	}
}

func every(interval time.Duration, blocks int) func(watch) figures {
	return func(w watch) figures {
		w.node.Stats(true)
		took, behind := w.follow(interval, upTo(sized(blocks)))
		return figures{
			"median-ms": took.milliseconds(0.5), "p99-ms": took.milliseconds(0.99), "most-blocks-behind": float64(behind),
			"calls/block": float64(w.node.Stats(false).TotalCalls) / float64(len(took)),
		}
	}
}

func steadyAndThenAReorg(w watch) figures {
	const interval = 2 * time.Second
	result := every(interval, 90)(w)
	time.Sleep(interval)
	tip := must(w.node.Reorg(4, 5))
	w.await(int64(tip.Head))
	result["reorg-ms"] = time.Since(tip.Time).Seconds() * 1000
	result["median-after-reorg-ms"] = every(interval, 15)(w)["median-ms"]
	return result
}

// idle counts the calls after a chain that was moving has stopped.
func idle(w watch) figures {
	w.follow(time.Second, upTo(sized(10)))
	w.node.Stats(true)
	period := time.Duration(sized(120)) * time.Second
	time.Sleep(period)
	return figures{"calls/s": float64(w.node.Stats(false).TotalCalls) / period.Seconds()}
}

// throttled serves the chain at a second URL, where an answer takes time by its size.
func (d *tokenProject) throttled(bytesPerSecond int) (url string) {
	server := httptest.NewUnstartedServer(d.node.Node)
	server.Listener = slowListener{server.Listener, bytesPerSecond}
	server.Start()
	d.t.Cleanup(server.Close)
	return server.URL
}

type slowListener struct {
	net.Listener
	bytesPerSecond int
}

func (l slowListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return slowConn{conn, l.bytesPerSecond}, err
}

type slowConn struct {
	net.Conn
	bytesPerSecond int
}

func (c slowConn) Write(data []byte) (int, error) {
	time.Sleep(time.Duration(len(data)) * time.Second / time.Duration(c.bytesPerSecond))
	return c.Conn.Write(data)
}
