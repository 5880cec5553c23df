package ens

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"sluice"
	"sluice/ens/ccip"
	"sluice/ens/index"
	"sluice/ens/live"
)

const (
	liveTimeout  = 7 * time.Second // within a request's own
	maxLiveReads = 128             // at once, most of which may be waiting for gateways
	maxLiveCalls = 16              // at once, since they share the endpoints with the index
)

type liveQuestion struct {
	Live bool `query:"live" default:"true" doc:"Whether to ask the chain for what the index cannot know. With false, the logs of unknown resolvers and registries are used, which may be false."`
}

// question returns what to ask the chain of a name, or nil if the index knows.
func (l *lookup) question(q liveQuestion, path index.Path, r index.Resolution, records ...index.Record) *live.Question {
	if !q.Live || !r.NeedsLiveRead {
		return nil
	}
	wire, _ := l.Wire(path)
	return &live.Question{Name: wire, Node: path.Node(), Records: records}
}

var (
	errNodeFailed = errors.New("the chain's endpoints did not answer")
	errCrowded    = errors.New("too many others are waiting for it")
	errSlow       = fmt.Errorf("the lookup took more than %s", liveTimeout)
)

// askLive reads the chain at the block that the rest of the answer is true of.
func (l *lookup) askLive(ctx context.Context, server *sluice.Server, q *live.Question) (live.Answer, error) {
	if l.universal.Address == nobody {
		return live.Answer{}, errors.New("no Universal Resolver is configured; set ens.universal_resolver")
	}
	if q.Name == nil {
		return live.Answer{}, errors.New("a resolver is asked by a name's labels, and one of these is unknown or too long")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, liveTimeout, errSlow)
	defer cancel()
	if l.liveReads.Acquire(ctx, 1) != nil {
		return live.Answer{}, errCrowded
	}
	defer l.liveReads.Release(1)
	return l.universal.Ask(ctx, l.newCaller(server, l.asOf.Block), *q)
}

// getLiveResolver returns the resolver of a live answer. For a name of ENSv1,
// the Universal Resolver names only the one that leads there.
func (l *lookup) getLiveResolver(logged index.Resolution, answer live.Answer) sluice.Address {
	if answer.Resolver == l.Deployment.V1Resolver && answer.Resolver != nobody && !logged.IsResolverUncertain {
		return logged.Resolver
	}
	return answer.Resolver
}

// newCaller returns a function that calls contracts in the state after block.
func (s *service) newCaller(server *sluice.Server, block int64) ccip.Caller {
	return func(ctx context.Context, to sluice.Address, data []byte) ([]byte, bool, error) {
		if s.liveCalls.Acquire(ctx, 1) != nil {
			return nil, false, errCrowded
		}
		defer s.liveCalls.Release(1)
		answer, reverted, err := server.Try(ctx, s.index.Handler, block, sluice.Call{To: to, Data: data})
		if err != nil && !errors.Is(err, sluice.ErrNoNode) { // Its text names the endpoint, which is not the client's business.
			err = fmt.Errorf("%w: %w", errNodeFailed, err)
		}
		return answer, reverted, err
	}
}

func badGateway(err error) error {
	why := err.Error()
	switch {
	case errors.Is(err, errNodeFailed):
		why = errNodeFailed.Error()
	case errors.Is(err, ccip.ErrOffchain):
		why += "; set ens.ccip_read to follow them"
	}
	refusal := sluice.Refuse(http.StatusBadGateway, "only the chain can answer for this name, and %s. With live=false, the index says what was logged", why)
	if errors.Is(err, errNodeFailed) {
		return fmt.Errorf("%w (%w)", refusal, err) // for the log
	}
	return refusal
}
