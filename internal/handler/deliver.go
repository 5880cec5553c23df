package handler

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"sluice/internal/chain"
)

// run hands the logs from firstIndex on to the handler, and returns the first failure that no guess
// can have caused. It uses a goroutine so that stop can end it, whatever the
// handler recovers from.
func (p *pass) run(logs []chain.Log, firstIndex int) (*Failure, error) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		ctx := &Context{ChainID: p.chainID, pass: p}
		blockStart := 0
		for i := firstIndex; i < len(logs) && p.failure == nil; i++ {
			if logs[i].BlockNumber != logs[blockStart].BlockNumber {
				blockStart = i
			}
			p.dispatchWithEarlier(ctx, logs[blockStart:i+1], nil)
		}
	}()
	select {
	case <-ended:
		return p.failure, cmp.Or(p.outage, p.ctx.Err())
	case <-p.ctx.Done(): // Code that never returns must not keep the process from ending.
		return nil, p.ctx.Err()
	}
}

// stop ends the pass. err is of the database or the node, and not the handler's.
func (p *pass) stop(err error) {
	p.outage, p.stopped = err, true
	runtime.Goexit()
}

// dispatch runs the listeners of l, and returns the contracts that they add.
// If recipients is not nil, only their listeners get l.
func (p *pass) dispatch(ctx *Context, l *chain.Log, recipients []addition) []addition {
	p.begin(l)
	// They are all found before any runs, since a contract does not get the event that adds it.
	for _, listener := range p.listeners[l.Topics[0]] {
		if listener.mayEmit(l) && listener.has(ctx, l.Address) {
			p.event.audience = append(p.event.audience, listener)
		}
	}
	for _, listener := range p.event.audience {
		if p.failure == nil && (recipients == nil || slices.Contains(recipients, addition{listener.Contract, l.Address})) {
			ctx.ChainID, ctx.Block, ctx.BlockHash, ctx.Time = p.chainID, l.BlockNumber, l.BlockHash, time.Unix(l.Time, 0).UTC()
			ctx.TxHash, ctx.TxIndex, ctx.LogIndex, ctx.Address = l.TxHash, l.TxIndex, l.Index, l.Address
			p.guard(ctx, listener, l)
		}
	}
	return p.event.additions
}

// dispatchWithEarlier dispatches the last of blockLogs to recipients, and then the others, in chain order,
// to the contracts that it adds. It returns every contract that was added meanwhile.
func (p *pass) dispatchWithEarlier(ctx *Context, blockLogs []chain.Log, recipients []addition) (added []addition) {
	lastIndex := len(blockLogs) - 1
	for {
		additions := p.dispatch(ctx, &blockLogs[lastIndex], recipients)
		directCount := len(additions)
		for i := 0; directCount > 0 && i < lastIndex && p.failure == nil; i++ {
			if slices.ContainsFunc(additions, func(a addition) bool { return a.address == blockLogs[i].Address }) {
				additions = append(additions, p.dispatchWithEarlier(ctx, blockLogs[:i+1], additions)...)
			}
		}
		// A contract that an earlier log has added gets the last log too.
		added, recipients = append(added, additions...), additions[directCount:]
		if len(recipients) == 0 {
			return added
		}
	}
}

// guard turns every way in which the handler's code can fail into a Failure.
func (p *pass) guard(ctx *Context, to *listener, l *chain.Log) {
	err := errExited
	defer func() {
		cause := recover()
		if err == nil || p.stopped || p.guessed() {
			return
		}
		p.failure = &Failure{Handler: p.handler.name, Event: to.event.Name, Log: *l, Cause: err}
		if cause != nil {
			p.failure.Cause, p.failure.Stack = fmt.Errorf("panic: %v", cause), "\n"+string(debug.Stack())
		}
	}()
	err = p.deliver(ctx, to, l)
}

var errExited = errors.New("it ended its goroutine")

func (p *pass) deliver(ctx *Context, to *listener, l *chain.Log) error {
	if l.TopicCount != to.topicCount {
		if anywhere := to.addresses == nil && to.added == nil; !anywhere && !p.takenByAnother(l) {
			p.undecoded.Undecoded(p.chainID, p.owner, l, "the log has another number of `indexed` parameters than the signature")
		}
		return nil
	}
	err := to.handle(ctx, l)
	if bad, ok := errors.AsType[undecodable](err); ok {
		p.undecoded.Undecoded(p.chainID, p.owner, l, bad.Error())
		return nil
	}
	return err
}

func (p *pass) takenByAnother(l *chain.Log) bool {
	return slices.ContainsFunc(p.event.audience, func(other *listener) bool { return other.topicCount == l.TopicCount })
}
