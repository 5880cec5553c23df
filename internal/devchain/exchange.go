package devchain

import (
	"context"
	"fmt"
	"time"

	"sluice/internal/devchain/ledger"
	"sluice/internal/devchain/render"
)

var (
	errBatchTooLarge = &rpcError{Code: -32600, Message: "batch too large"}
	errRateLimited   = &rpcError{Code: -32005, Message: "project ID request rate exceeded"}
	errInjected      = &rpcError{Code: -32603, Message: "internal error"}
)

// An exchange is the answering of one message, whatever the transport.
type exchange struct {
	*Node
	message
	faults *faults
	node   *ledger.Chain // the chain that answers, and how far behind its head
	lag    uint64
	socket *socket // nil over HTTP
}

// begin counts a message, waits out its latency and picks the node that answers.
func (n *Node) begin(ctx context.Context, m message) *exchange {
	x := &exchange{Node: n, message: m, faults: &faults{}, node: n.chain}
	if m.metered() == 0 {
		return x
	}
	n.stats.countCalls(m)
	x.faults = n.faults.Load()

	delay := n.limits.Latency
	if x.injects(Stall) {
		delay += x.faults.stall
	}
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	if x.injects(LaggingReplica) {
		x.lag = x.faults.lag
	}
	if x.injects(WrongChain) {
		x.node = x.faults.otherChain
	}
	return x
}

// injects decides whether a fault happens now, and counts it if so.
func (x *exchange) injects(f Fault) bool {
	hit := x.faults.roll(f)
	if hit {
		x.stats.update(func(c *Stats) { c.Faults[f]++ })
	}
	return hit
}

// admit applies the limits on a whole message.
func (x *exchange) admit() error {
	n := x.metered()
	if exceeds(n, x.limits.MaxBatch) {
		return x.refuse("batch", errBatchTooLarge)
	}
	if !x.rate.AllowN(time.Now(), n) {
		x.stats.update(func(c *Stats) { c.RateLimitedCalls += n })
		return errRateLimited
	}
	return nil
}

func (x *exchange) refuse(limit string, err error) error {
	x.stats.update(func(c *Stats) { c.Refusals[limit]++ })
	return err
}

// answer runs the calls and writes their responses.
func (x *exchange) answer(w *render.Writer) {
	one := func(i int) {
		answer, err := x.run(&x.calls[i])
		writeResponse(w, x.calls[i].ID, answer, err)
	}
	if !x.batch {
		one(0)
		return
	}
	if len(x.calls) > 1 && x.injects(ShuffleBatch) {
		shuffle(x.faults, x.calls)
	}
	w.Array(len(x.calls), one)
}

func (x *exchange) run(c *call) (answer result, err error) {
	if c.Method == "" {
		return nil, errInvalidRequest
	}
	if method, ok := controlMethods[c.Method]; ok {
		v, err := method(x.Node, c.Params)
		if err != nil {
			return nil, err
		}
		return value(v)
	}
	method, ok := nodeMethods[c.Method]
	if !ok {
		return nil, &rpcError{Code: -32601, Message: fmt.Sprintf("the method %s does not exist/is not available", c.Method)}
	}
	if x.injects(RPCError) {
		return nil, errInjected
	}
	x.node.Read(x.lag, func(v ledger.View) { answer, err = method(x, v, c.Params) })
	return answer, err
}

// close finishes a response and counts its bytes.
func (x *exchange) close(w *render.Writer) {
	sent, _ := w.Close() // a client that has gone away is not the node's problem
	if x.metered() > 0 {
		x.stats.update(func(c *Stats) { c.BytesSent += sent })
	}
}
