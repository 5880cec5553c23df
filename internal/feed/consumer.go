package feed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"sluice/internal/config"
	"sluice/internal/table"
)

const (
	sendTimeout = 30 * time.Second
	// A batch is cut at about this size, which is below what proxies and brokers usually refuse.
	batchBytes = 512 << 10
)

// A consumer is the other end of a feed.
type consumer interface {
	// send takes some of messages, from the first on, and returns how many were acknowledged.
	send(ctx context.Context, messages [][]byte) (int, error)
	close()
}

// newConsumer checks a feed's URL, and does not connect yet.
func (c *connection) newConsumer() (consumer, error) {
	f := c.feed
	switch strings.TrimSuffix(f.URL.Scheme, "s") {
	case "kafka":
		return newKafka(f.URL)
	case "amqp":
		return newRabbit(f)
	}
	return newWebhook(f, &c.bundleBytes), nil
}

// Check reports what is wrong with the feeds' URLs. It sends nothing.
func Check(feeds []config.Feed) error {
	for _, f := range feeds {
		c, err := (&connection{feed: f}).newConsumer()
		if err != nil {
			return f.Table.Errorf("the url of feed %s: %v", f.Name, redact(f.URL, err))
		}
		c.close()
	}
	return nil
}

// A connection has a new consumer after each failure, and keeps the URL out of errors.
type connection struct {
	feed        config.Feed
	consumer    consumer
	bundleBytes int // which a webhook lowers for those after it too
}

func (c *connection) send(ctx context.Context, messages [][]byte) (n int, err error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if c.consumer == nil {
		opened, err := c.newConsumer()
		if err != nil {
			return 0, redact(c.feed.URL, err)
		}
		c.consumer = opened
	}
	if n, err = c.consumer.send(ctx, messages); err != nil {
		c.close()
		err = redact(c.feed.URL, err)
	}
	return n, err
}

func (c *connection) close() {
	if c.consumer != nil {
		c.consumer.close()
		c.consumer = nil
	}
}

// An ownError is in sluice's words, which have no part of a URL that may be a key.
type ownError struct{ error }

func ownErrorf(format string, args ...any) error { return ownError{fmt.Errorf(format, args...)} }

// redact words a library's error without the parts of u that may be keys.
func redact(u *url.URL, err error) error {
	if _, own := errors.AsType[ownError](err); own {
		return err
	}
	if ofURL, ok := errors.AsType[*url.Error](err); ok {
		err = ofURL.Err
	}
	text := err.Error()
	password, _ := u.User.Password()
	for _, secret := range []string{u.String(), u.Host, password, u.Hostname()} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "…")
		}
	}
	return errors.New(string(table.CleanText([]byte(text[:min(len(text), 500)]))))
}

// A bundle is several messages as one document.
type bundle struct {
	id    string // the same for the same messages
	body  []byte
	count int
}

// newBundle takes the first of messages, up to most of them and about mostBytes.
func newBundle(messages [][]byte, most, mostBytes int) bundle {
	count := 1
	for size := len(messages[0]); count < min(most, len(messages)) && size+len(messages[count]) < mostBytes; count++ {
		size += len(messages[count])
	}
	return bundle{
		id:    string(idOf(messages[0])) + "-" + string(idOf(messages[count-1])),
		body:  slices.Concat([]byte(`{"messages":[`), bytes.Join(messages[:count], []byte(",")), []byte("]}")),
		count: count,
	}
}
