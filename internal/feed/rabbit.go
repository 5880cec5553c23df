package feed

import (
	"cmp"
	"context"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"sluice/internal/config"
)

// rabbit publishes each batch as one persistent message, and waits for its confirm.
type rabbit struct {
	config.Feed
	exchange, key string
	settings      amqp.Config

	socket   net.Conn
	channel  *amqp.Channel
	returned chan amqp.Return
	closed   chan *amqp.Error
}

func newRabbit(f config.Feed) (*rabbit, error) {
	params := f.URL.Query()
	r := &rabbit{Feed: f, exchange: params.Get("exchange"), key: cmp.Or(params.Get("routing_key"), f.Name)}
	_, err := amqp.ParseURI(f.URL.String())
	if err == nil && f.URL.Scheme == "amqps" {
		r.settings.TLSClientConfig, err = tlsOf(params)
	}
	return r, err
}

// connect leaves it to ctx to end the handshake.
func (r *rabbit) connect(ctx context.Context) error {
	stop := func() bool { return true }
	defer func() { stop() }()
	r.settings.Dial = func(network, address string) (_ net.Conn, err error) {
		if r.socket, err = new(net.Dialer).DialContext(ctx, network, address); err == nil {
			stop = context.AfterFunc(ctx, r.close)
		}
		return r.socket, err
	}
	r.settings.Heartbeat = 10 * time.Second
	conn, err := amqp.DialConfig(r.URL.String(), r.settings)
	if err == nil {
		r.channel, err = conn.Channel()
	}
	if err != nil {
		return err
	}
	r.returned, r.closed = r.channel.NotifyReturn(make(chan amqp.Return, 1)), r.channel.NotifyClose(make(chan *amqp.Error, 1))
	return r.channel.Confirm(false)
}

func (r *rabbit) send(ctx context.Context, messages [][]byte) (int, error) {
	if r.channel == nil {
		if err := r.connect(ctx); err != nil {
			return 0, err
		}
	}
	defer context.AfterFunc(ctx, r.close)() // A broker that is short of memory stops reading.
	b := newBundle(messages, r.Batch, batchBytes)
	const mandatory, immediate = true, false
	confirm, err := r.channel.PublishWithDeferredConfirmWithContext(ctx, r.exchange, r.key, mandatory, immediate, amqp.Publishing{
		MessageId: b.id, ContentType: "application/json", DeliveryMode: amqp.Persistent, Body: b.body,
	})
	if err != nil {
		return 0, err
	}
	// A message that no queue took is returned first, and then confirmed all the same.
	switch confirmed := confirm.Wait(); {
	case len(r.returned) > 0:
		return 0, ownErrorf("no queue takes the routing key %q; declare a queue of that name, or bind one to the exchange", r.key)
	case confirmed:
		return b.count, nil
	case len(r.closed) > 0:
		return 0, cmp.Or(ctx.Err(), error(<-r.closed))
	}
	return 0, ownErrorf("the broker did not accept the message; its queue may be full")
}

// close does not wait for a broker that may be gone.
func (r *rabbit) close() {
	if r.socket != nil {
		_ = r.socket.Close()
	}
}
