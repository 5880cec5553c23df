package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/crypto"
	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/convert"
	"sluice/internal/handler"
	"sluice/internal/pause"
	"sluice/internal/rpc"
	"sluice/internal/table"
)

const (
	// handlerRereadCount is higher than a calls table's, since a handler's null is final at once.
	handlerRereadCount = 3
	probeRetryInterval = time.Second
)

// handlerWorld gives one handler its stored rows and its call results.
type handlerWorld struct {
	attempt     *attempt
	handlerName string
	// skipsConfirmation is set once the node has failed to confirm a cached null.
	skipsConfirmation bool
}

func (w *handlerWorld) Rows(ctx context.Context, t *table.Table, keys []string) ([][]byte, error) {
	return w.attempt.Store.RowsByKey(ctx, w.attempt.Chain.ID, t, keys)
}

// Answers sends uncached calls to the node only if the first call is one of them. The
// others may follow from a guess, and a replay must not wait for those.
func (w *handlerWorld) Answers(ctx context.Context, calls []handler.Call) (map[handler.Call][]byte, error) {
	cached, err := w.attempt.Store.GetCachedCalls(ctx, convert.Each(calls, getCacheKey))
	if err != nil {
		return nil, err
	}
	results := map[handler.Call][]byte{}
	var uncached, unconfirmed []handler.Call
	for i, call := range calls {
		entry, found := cached[i]
		if !found {
			uncached = append(uncached, call)
			continue
		}
		results[call] = entry.Result
		if entry.NeedsConfirmation {
			unconfirmed = append(unconfirmed, call)
		}
	}
	if len(unconfirmed) > 0 && !w.skipsConfirmation {
		// A replay needs no node, so the cached null stands if none has that block's state.
		if err := w.fetchResults(ctx, unconfirmed, results); err != nil && ctx.Err() == nil {
			w.skipsConfirmation = true
			w.attempt.Log.Warn("cannot confirm cached null results, so the replay uses them", "handler", w.handlerName, "cause", err)
		}
	}
	if _, found := cached[0]; found {
		return results, ctx.Err()
	}
	for {
		err := w.fetchResults(ctx, uncached, results)
		if !errors.Is(err, rpc.ErrFailedProbe) {
			return results, err
		}
		if err := w.attempt.reportCallError(ctx, w.handlerName, err); !errors.Is(err, rpc.ErrFailedProbe) {
			return nil, err
		}
		pause.For(ctx, probeRetryInterval)
	}
}

func getCacheKey(call handler.Call) []byte {
	return crypto.Keccak256(call.Block.Hash[:], call.To[:], []byte(call.Data))
}

// fetchResults adds the node's results to results and to the cache, even if some calls fail.
func (w *handlerWorld) fetchResults(ctx context.Context, calls []handler.Call, results map[handler.Call][]byte) error {
	callsByBlock := map[chain.Ref][]handler.Call{}
	for _, call := range calls {
		callsByBlock[call.Block] = append(callsByBlock[call.Block], call)
	}
	var mu sync.Mutex // guards fetched
	fetched := map[handler.Call][]byte{}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(2 * w.attempt.Client.Limits().Requests)
	for block, calls := range callsByBlock {
		group.Go(func() error {
			messages := convert.Each(calls, func(call handler.Call) rpc.Call { return rpc.Call{To: call.To, Data: []byte(call.Data)} })
			blockResults, err := w.attempt.Client.ConfirmCalls(groupCtx, block, messages, handlerRereadCount)
			if err != nil {
				return &nodeError{fmt.Errorf("call at block %d, which needs a node that keeps that block's state: %w", block.Number, err)}
			}
			mu.Lock()
			defer mu.Unlock()
			for i, call := range calls {
				fetched[call] = blockResults[i]
			}
			return nil
		})
	}
	fetchErr := group.Wait()
	maps.Copy(results, fetched)
	var keys, values [][]byte
	for call, result := range fetched {
		keys, values = append(keys, getCacheKey(call)), append(values, result)
	}
	return cmp.Or(w.attempt.Store.CacheCalls(ctx, keys, values), fetchErr)
}
