package rpc

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/convert"
	"sluice/internal/wire"
)

const getLogs = "eth_getLogs"

// Query asks for the logs of a span of one branch.
type Query struct {
	Filters chain.Filters
	Span    chain.Span
	Witness chain.Ref // a block of the branch, at or after the end of Span

	// AvoidEndpoint is not used if another endpoint can respond at a comparable cost.
	AvoidEndpoint string
	// PreferEndpoint is tried first.
	PreferEndpoint string
}

// Answer is the logs of a prefix of the span that was asked for.
type Answer struct {
	Span     chain.Span
	Logs     []chain.Log // in chain order; Time is 0 where the node gives none
	Endpoint string
}

// Logs answers as much of q as an endpoint takes at once, and at least its first block.
func (c *Client) Logs(ctx context.Context, q Query) (Answer, error) {
	if q.Span.Empty() || len(q.Filters) == 0 {
		return Answer{Span: q.Span}, nil
	}
	s := search{client: c, filters: q.Filters, span: q.Span, witness: q.Witness}
	urgent := q.Span.Len() <= urgentCalls && q.Span.Last >= c.highestHead()-urgentCalls
	j := job{urgent: urgent, reach: q.Witness.Number, span: q.Span.Len(), prefer: q.PreferEndpoint}
	if c.hasComparableAlternative(q.AvoidEndpoint, q.Span.Len()) {
		j.avoid = q.AvoidEndpoint
	}
	return s.run(ctx, j)
}

// maxCostRatio is how many times more requests an alternative endpoint may need.
const maxCostRatio = 4

func (c *Client) hasComparableAlternative(name string, blockCount int64) bool {
	i := slices.IndexFunc(c.endpoints, func(e *endpoint) bool { return e.name == name })
	if i < 0 {
		return false
	}
	minBlockCount := min(blockCount, c.endpoints[i].span.get()) / maxCostRatio
	return slices.ContainsFunc(c.endpoints, func(e *endpoint) bool {
		s := e.standing()
		return e.name != name && !s.benched() && !s.impostor && e.span.get() >= minBlockCount
	})
}

// isRoundCount reports whether a response may have been cut at a limit with no error.
func isRoundCount(logCount int) bool { return logCount > 0 && logCount%1000 == 0 }

// BlockLogs returns the logs of exactly these blocks.
func (c *Client) BlockLogs(ctx context.Context, filters chain.Filters, blocks []chain.Ref) ([][]chain.Log, error) {
	logs := make([][]chain.Log, len(blocks))
	if len(filters) == 0 {
		return logs, nil
	}
	// Each block is a request of its own, since each may need its own splitting.
	err := each(ctx, maxRequests, len(blocks), func(ctx context.Context, i int) error {
		n := blocks[i].Number
		s := search{client: c, filters: filters, span: chain.Span{First: n, Last: n}, witness: blocks[i], byHash: true}
		answer, err := s.run(ctx, job{urgent: len(blocks) <= urgentCalls, reach: n})
		logs[i] = answer.Logs
		return err
	})
	if err != nil {
		return nil, err
	}
	return logs, nil
}

// A search finds the logs of a span, or with byHash those of the witness itself.
type search struct {
	client  *Client
	filters chain.Filters
	span    chain.Span
	witness chain.Ref
	byHash  bool
}

// A finding is an answer, or word that the first block is too much for eth_getLogs.
type finding struct {
	Answer
	clash   bool
	crowded *fault
}

func (s search) run(ctx context.Context, j job) (Answer, error) {
	j.feature = getLogs
	if slices.ContainsFunc(s.filters, func(f chain.Filter) bool { return len(f.Addresses) == 0 }) {
		j.feature += " for any address"
	}
	var doubted *finding
	for range quickTries {
		found, err := persist(ctx, s.client.begin(j), s.attempt)
		if err == nil && found.crowded != nil {
			found, err = s.fromReceipts(ctx, found)
		}
		if err != nil {
			return Answer{}, err
		}
		// Two logs at one position are believed only when asking again gives the same.
		if !found.clash || doubted != nil && chain.SameLogs(chain.LogsIn(doubted.Logs, found.Span), found.Logs) {
			return found.Answer, nil
		}
		doubted, s.span, j.avoid = &found, found.Span, cmp.Or(j.avoid, found.Endpoint)
	}
	return Answer{}, fmt.Errorf("the logs of %s share positions, and differ each time they are read", s.span)
}

// ask sends the filters, in lists of up to the given length, behind the witness.
func (s search) ask(ctx context.Context, t *try, span chain.Span, list int64) ([]chain.Log, *fault) {
	where, guard := `"blockHash":`+quoted(s.witness.Hash), (*call)(nil)
	if !s.byHash {
		where, guard = fmt.Sprintf(`"fromBlock":"%#x","toBlock":"%#x"`, span.First, span.Last), witnessGuard(s.witness)
	}
	t.oneBlock = span.Len() == 1
	t.modest = t.oneBlock && list <= t.list.largestAccepted()
	sieve := new(wire.Sieve)
	parts, _, f := allOf(ctx, t, guard, convert.Each(splitLists(s.filters, int(max(1, list))), func(f chain.Filter) ask[[]chain.Log] {
		a := checked(getLogs, filterParams(where, f), sieve.Logs, func(logs []chain.Log) *fault {
			if isRoundCount(len(logs)) && !t.oneBlock {
				return faultf(manyResults, "the response has exactly %d logs, which may be a silent limit", len(logs))
			}
			t.results.accept(int64(len(logs)))
			return checkAsked(logs, &f, span)
		})
		a.sieve = sieve
		return a
	}))
	if f != nil {
		return nil, f
	}
	// The longest part is the likeliest to have room for the rest.
	slices.SortFunc(parts, func(a, b []chain.Log) int { return len(b) - len(a) })
	for _, part := range parts[1:] {
		parts[0] = append(parts[0], part...)
	}
	return parts[0], nil
}
