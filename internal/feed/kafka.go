package feed

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// kafka writes a record for each message, all to partition 0, since Kafka keeps
// order only within a partition.
type kafka struct {
	client   *kgo.Client
	shut     func() // closes it, once
	maxBytes int
	located  <-chan struct{} // closes once the client has found the partition
}

// A queuedHook is called for each record that joins a partition's queue.
type queuedHook func()

func (h queuedHook) OnProduceRecordPartitioned(*kgo.Record, int32) { h() }

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

const recordOverhead = 512

func newKafka(u *url.URL) (*kafka, error) {
	params, topic := u.Query(), strings.TrimPrefix(u.Path, "/")
	if !topicName.MatchString(topic) {
		return nil, ownErrorf("its path must be a topic, as in kafka://host:9092/topic")
	}
	maxBytes, err := strconv.ParseInt(cmp.Or(params.Get("max_message_bytes"), "1000000"), 10, 32)
	if err != nil {
		return nil, ownErrorf("max_message_bytes must be a number")
	}
	located := make(chan struct{})
	options := []kgo.Opt{
		kgo.SeedBrokers(append([]string{u.Host}, params["broker"]...)...), kgo.ClientID("sluice"),
		kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(int32(maxBytes)), kgo.ProducerLinger(0), kgo.RecordRetries(3),
		kgo.ManualFlushing(), kgo.WithHooks(queuedHook(sync.OnceFunc(func() { close(located) }))),
	}
	if u.User != nil || params.Has("sasl") {
		mechanism, err := saslOf(u)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	if u.Scheme == "kafkas" {
		settings, err := tlsOf(params)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(settings))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	return &kafka{client, sync.OnceFunc(client.Close), int(maxBytes), located}, nil
}

func saslOf(u *url.URL) (sasl.Mechanism, error) {
	user := u.User.Username()
	password, given := u.User.Password()
	switch name := strings.ToLower(u.Query().Get("sasl")); {
	case given && name == "plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case given && name == "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	case given && name == "scram-sha-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	}
	return nil, ownErrorf("SASL takes user:password@ before the host, and sasl=plain, scram-sha-256 or scram-sha-512")
}

func tlsOf(params url.Values) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if params.Has("cacertfile") {
		authorities, err := os.ReadFile(params.Get("cacertfile"))
		if settings.RootCAs = x509.NewCertPool(); err != nil || !settings.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, ownErrorf("cacertfile must name a readable file of PEM certificates")
		}
	}
	if params.Has("certfile") || params.Has("keyfile") {
		pair, err := tls.LoadX509KeyPair(params.Get("certfile"), params.Get("keyfile"))
		if err != nil {
			return nil, ownErrorf("certfile and keyfile: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}

func (k *kafka) send(ctx context.Context, messages [][]byte) (int, error) {
	// The client would refuse such a record alone, and send those after it.
	if i := slices.IndexFunc(messages, func(m []byte) bool { return len(m)+recordOverhead > k.maxBytes }); i == 0 {
		return 0, ownErrorf("a row takes %d bytes; raise max_message_bytes in the url, and the topic's own limit", len(messages[0]))
	} else if i > 0 {
		messages = messages[:i]
	}
	if err := k.produce(ctx, messages); err != nil {
		return 0, err
	}
	return len(messages), nil
}

// produce has all the records in the partition's queue before any is sent. A
// refusal fails those in the queue, and one that joined later would overtake them.
func (k *kafka) produce(ctx context.Context, messages [][]byte) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer context.AfterFunc(ctx, k.shut)() // Records that are in flight outlast their context.
	var answers sync.WaitGroup
	answered := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
		answers.Done()
	}
	for i := 0; i < len(messages) && ctx.Err() == nil; i++ {
		answers.Add(1)
		k.client.Produce(ctx, &kgo.Record{Key: idOf(messages[i]), Value: messages[i]}, answered)
		select {
		case <-k.located: // Until then records wait elsewhere.
		case <-ctx.Done():
		}
	}
	_ = k.client.Flush(ctx) // It fails only when ctx has.
	answers.Wait()
	return context.Cause(ctx)
}

func (k *kafka) close() { k.shut() }
