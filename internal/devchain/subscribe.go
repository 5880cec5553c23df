package devchain

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"sluice/internal/devchain/ledger"
	"sluice/internal/devchain/render"
)

// headFeed hands new heads to the newHeads subscriptions.
type headFeed struct {
	mu            sync.Mutex
	issued        int
	subscriptions map[string]*subscription
}

type subscription struct {
	socket *socket
	queue  chan announcement
	cancel context.CancelFunc
}

type announcement struct {
	blocks []*ledger.Block
	due    time.Time
}

// announce never waits: a subscriber that cannot keep up is disconnected.
func (f *headFeed) announce(a announcement) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, sub := range f.subscriptions {
		select {
		case sub.queue <- a:
		default:
			sub.socket.hangUp()
		}
	}
}

func (f *headFeed) add(sub *subscription) (id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.subscriptions == nil {
		f.subscriptions = map[string]*subscription{}
	}
	f.issued++
	id = fmt.Sprintf("0x1%031x", f.issued)
	f.subscriptions[id] = sub
	return id
}

func (f *headFeed) remove(id string, owner *socket) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	sub := f.subscriptions[id]
	if sub == nil || sub.socket != owner {
		return false
	}
	sub.cancel()
	delete(f.subscriptions, id)
	return true
}

func (x *exchange) subscribe(_ ledger.View, p params) (result, error) {
	var kind string
	if err := p.into(1, &kind, new(any)); err != nil {
		return nil, err
	}
	if x.socket == nil {
		return nil, &rpcError{Code: -32601, Message: "notifications not supported"}
	}
	if kind != "newHeads" {
		return nil, &rpcError{Code: -32601, Message: fmt.Sprintf("no %q subscription in eth namespace", kind)}
	}
	ctx, cancel := context.WithCancel(x.socket.ctx)
	sub := &subscription{x.socket, make(chan announcement, 4096), cancel}
	id := x.heads.add(sub)
	go x.notify(ctx, id, sub)
	return value(id)
}

func (x *exchange) unsubscribe(_ ledger.View, p params) (result, error) {
	var id string
	if err := p.into(1, &id); err != nil {
		return nil, err
	}
	if !x.heads.remove(id, x.socket) {
		return nil, errors.New("subscription not found")
	}
	return value(true)
}

func (n *Node) notify(ctx context.Context, id string, sub *subscription) {
	defer n.heads.remove(id, sub.socket)
	for {
		select {
		case <-ctx.Done():
			return
		case a := <-sub.queue:
			time.Sleep(time.Until(a.due))
			for _, b := range a.blocks {
				if x := (exchange{Node: n, faults: n.faults.Load()}); x.injects(DropSocket) {
					sub.socket.hangUp()
					return
				}
				n.sendHead(sub.socket, id, b)
			}
		}
	}
}

func (n *Node) sendHead(sock *socket, id string, b *ledger.Block) {
	sock.send(n.timestamps(), func(w *render.Writer) {
		w.Text(`{"jsonrpc":"2.0","method":"eth_subscription","params":{"subscription":"` + id + `","result":`)
		w.Header(b)
		w.Text("}}")
		sent, _ := w.Close()
		n.stats.update(func(c *Stats) { c.BytesSent += sent })
	})
}
