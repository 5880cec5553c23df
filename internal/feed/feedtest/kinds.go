package feedtest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"sluice/internal/pause"
)

// Secret signs webhooks, and without its prefix is the brokers' password.
const Secret = "whsec_c2x1aWNlIHRlc3RzIHNpZ24gd2l0aCB0aGlz" //nolint:gosec // It guards nothing.

// background runs work until the test's context has ended and it has returned.
func background(t testing.TB, work func()) {
	var running sync.WaitGroup
	running.Go(work)
	t.Cleanup(running.Wait)
}

func (c *Consumer) serve(handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	background(c.t, func() { _ = server.Serve(c.Line) })
	c.t.Cleanup(func() { _ = server.Close() })
}

// Webhook checks signatures with the library of the scheme's makers, and refuses a body over limit.
func Webhook(t testing.TB, limit int) *Consumer {
	c := newConsumer(t)
	c.Config = fmt.Sprintf("url: http://%s/hook, secret: %s", c.Addr(), Secret)
	verifier, err := standardwebhooks.NewWebhook(Secret)
	check(t, err)
	c.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || len(body) > limit {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		if err := verifier.Verify(body, r.Header); err != nil {
			t.Errorf("the signature: %v", err)
		}
		c.takeBatch(body)
	}))
	return c
}

// Kafka is a topic of three partitions on franz-go's stand-in for a broker, behind SCRAM.
func Kafka(t testing.TB) *Consumer {
	c, password := newConsumer(t), strings.TrimPrefix(Secret, "whsec_")
	c.Config = fmt.Sprintf(`url: "kafka://sluice:%s@%s/rows?sasl=scram-sha-256"`, password, c.Addr())
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "rows"), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "sluice", password),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return c.Line, nil }))
	check(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addr().String()), kgo.ConsumeTopics("rows"), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.SASL(scram.Auth{User: "sluice", Pass: password}.AsSha256Mechanism()))
	check(t, err)
	background(t, func() {
		defer client.Close()
		for t.Context().Err() == nil {
			client.PollFetches(t.Context()).EachRecord(func(r *kgo.Record) {
				var m message
				c.decode(r.Value, &m)
				c.take(m)
			})
		}
	})
	return c
}

// Stream follows a target of api, and resumes as a browser does.
func Stream(t testing.TB, api http.Handler, target string) *Consumer {
	c := newConsumer(t)
	c.serve(api)
	background(t, func() {
		for lastID := ""; pause.For(t.Context(), 10*time.Millisecond); {
			lastID = c.listen("http://"+c.Addr().String()+target, lastID)
		}
	})
	return c
}

func (c *Consumer) listen(url, lastID string) string {
	request, _ := http.NewRequestWithContext(c.t.Context(), http.MethodGet, url, nil)
	request.Header.Set("Last-Event-ID", lastID)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return lastID
	}
	defer answer.Body.Close()
	if answer.StatusCode/100 == 4 {
		problem, _ := io.ReadAll(answer.Body)
		c.t.Errorf("the stream was refused: %s", problem)
	}
	fields := map[string]string{}
	for lines := bufio.NewReader(answer.Body); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return lastID
		}
		if name, value, ok := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); ok {
			fields[name] = value
			continue
		}
		if m := (message{Type: fields["event"]}); m.Type == "row" || m.Type == "unwind" {
			c.decode([]byte(fields["data"]), &m.Data)
			c.take(m)
		}
		if fields["id"] != "" {
			lastID = fields["id"]
		}
		clear(fields)
	}
}
