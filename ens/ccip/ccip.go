// Package ccip follows a contract's requests for data from off the chain
// (EIP-3668), and is the local batch gateway that the Universal Resolver asks
// for (ENSIP-21).
//
// Strangers choose the gateways. So only public addresses are dialled, a call
// is bounded in time, requests and bytes, and an error names no more of a URL
// than its host.
package ccip

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"golang.org/x/sync/errgroup"
)

// The bounds of one Call.
const (
	defaultTimeout = 10 * time.Second
	maxLookups     = 8       // one after another
	maxRequests    = 128     // to gateways, the local one included
	maxReceived    = 4 << 20 // bytes, from all gateways
	maxParallel    = 8       // requests of one batch
)

// localGateway among a lookup's URLs asks the client to answer the batch itself.
const localGateway = "x-batch-gateway:true"

// ErrOffchain is a nil Follower's answer to a contract that asks for a lookup.
var ErrOffchain = errors.New("the answer is kept off the chain, and following gateways is turned off")

var errTooManyRequests = fmt.Errorf("the lookup needs more than %d requests", maxRequests)

// A Caller makes one eth_call. When it reverted, answer is the revert data.
type Caller func(ctx context.Context, to common.Address, data []byte) (answer []byte, reverted bool, err error)

// Options are what an operator may choose.
type Options struct {
	// Allow names addresses that may be dialled although they are not public.
	Allow []netip.Prefix
	// Timeout bounds a Call from its first lookup on; zero means ten seconds.
	// One gateway gets half, so that the next has its turn.
	Timeout time.Duration
}

// A Follower follows lookups. It is safe for concurrent use. A nil Follower follows none.
type Follower struct {
	client  *http.Client
	timeout time.Duration
}

// New returns a Follower.
func New(o Options) *Follower {
	timeout := cmp.Or(o.Timeout, defaultTimeout)
	return &Follower{client: newClient(o.Allow, timeout/2), timeout: timeout}
}

// Call calls a contract and answers its lookups until it returns, or reverts
// with something else. A gateway that fails is an error, except in a batch:
// there the contract is told, and decides.
func (f *Follower) Call(ctx context.Context, call Caller, to common.Address, data []byte) (answer []byte, reverted bool, err error) {
	answer, reverted, err = call(ctx, to, data)
	if err != nil || !asksLookup(answer, reverted) {
		return answer, reverted, err
	}
	if f == nil {
		return nil, false, ErrOffchain
	}
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("the lookup took more than %s", f.timeout))
	defer cancel()
	e := errand{client: f.client}
	for range maxLookups {
		callback, err := e.follow(ctx, to, answer)
		if err != nil {
			return nil, false, err
		}
		answer, reverted, err = call(ctx, to, callback)
		if err != nil || !asksLookup(answer, reverted) {
			return answer, reverted, err
		}
	}
	return nil, false, fmt.Errorf("the contract asked for more than %d lookups in a row", maxLookups)
}

func asksLookup(answer []byte, reverted bool) bool {
	return reverted && bytes.HasPrefix(answer, offchainLookup)
}

// An errand counts what one Call has spent.
type errand struct {
	client             *http.Client
	requests, received atomic.Int64
}

// follow answers the lookup with which the contract at to reverted, and returns the call that hands the answer over.
func (e *errand) follow(ctx context.Context, to common.Address, revert []byte) ([]byte, error) {
	l, err := decodeLookup(revert)
	if err != nil {
		return nil, err
	}
	if l.sender != to {
		return nil, fmt.Errorf("%s passed on a lookup of another contract, %s", to, l.sender)
	}
	response, err := e.answer(ctx, l.request)
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, err
	}
	return l.encodeCallback(response), nil
}

// answer asks a request's gateways in turn, until one answers or refuses.
func (e *errand) answer(ctx context.Context, r request) ([]byte, error) {
	if slices.ContainsFunc(r.urls, func(url []byte) bool { return string(url) == localGateway }) {
		return e.answerBatch(ctx, r.data)
	}
	failure := errors.New("the lookup names no gateway")
	for _, template := range r.urls {
		if e.requests.Add(1) > maxRequests {
			return nil, errTooManyRequests
		}
		response, err := e.ask(ctx, string(template), r)
		if err == nil {
			return response, nil
		}
		failure = err
		if refusal, ok := errors.AsType[*statusError](err); ok && refusal.status/100 == 4 {
			break
		}
	}
	return nil, failure
}

// answerBatch answers each request of a batch, which may itself be a batch.
func (e *errand) answerBatch(ctx context.Context, query []byte) ([]byte, error) {
	spent := e.requests.Add(1)
	if spent > maxRequests {
		return nil, errTooManyRequests
	}
	requests, err := decodeBatch(query)
	if err != nil {
		return nil, err
	}
	if spent+int64(len(requests)) > maxRequests {
		return nil, errTooManyRequests
	}
	failed, responses := make([]bool, len(requests)), make([][]byte, len(requests))
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for i, r := range requests {
		group.Go(func() error {
			response, err := e.answer(ctx, r)
			if errors.Is(err, errTooManyRequests) {
				return err
			}
			if err != nil {
				failed[i], response = true, encodeFailure(err)
			}
			responses[i] = response
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return encodeBatch(failed, responses), nil
}
