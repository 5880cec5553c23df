package fetch

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/proof"
	"sluice/internal/rpc"
)

// recent reads blocks that may yet be replaced. When the last one has been
// announced, that takes one round trip however many there are.
func (f *Fetcher) recent(ctx context.Context, o Order) (*Result, error) {
	var err error
	headers := f.known(o)
	if len(headers) == 0 {
		if headers, err = f.linkedHeaders(ctx, o.Span, nil); err != nil {
			return nil, err
		}
	}
	last := headers[len(headers)-1].Ref()

	batch := &chain.Batch{Span: o.Span}
	both, bothCtx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		headers, err = f.linkedHeaders(bothCtx, o.Span, headers)
		return err
	})
	both.Go(func() error {
		if o.Span.Len() == 1 {
			logs, err := f.client.BlockLogs(bothCtx, o.Need.Logs, []chain.Ref{last})
			batch.Logs = slices.Concat(logs...)
			return err
		}
		answer, err := f.client.Logs(bothCtx, rpc.Query{Filters: o.Need.Logs, Span: o.Span, Witness: last})
		batch.Span, batch.Logs = answer.Span, answer.Logs
		return err
	})
	if err := both.Wait(); err != nil {
		return nil, err
	}

	result := &Result{Batch: batch, Standing: Unproved, Headers: headers[:batch.Span.Len()]}
	for _, h := range headers {
		f.Remember(h)
	}
	if f.mode == config.VerifyBasic {
		return result, nil
	}
	return result, f.askAgainWhereBloomHits(ctx, result, o.Need.Logs)
}

// askAgainWhereBloomHits looks into each block that gave no log though its bloom
// says that it may have one. That is how a lagging or forked log index shows.
func (f *Fetcher) askAgainWhereBloomHits(ctx context.Context, r *Result, filters chain.Filters) error {
	answered := blocksOf(r.Logs)
	doubtful := slices.DeleteFunc(slices.Clone(r.Headers), func(h *chain.Header) bool {
		_, gaveLogs := answered.At(h.Number)
		return gaveLogs || h.Bloom == nil || !filters.MayMatch(h.Bloom)
	})
	if len(doubtful) == 0 {
		return nil
	}
	found, err := f.logsByBloom(ctx, doubtful, filters)
	if errors.Is(err, proof.ErrMismatch) && f.CanProve() { // The log index may never have these blocks.
		found, _, err = f.proveLogs(ctx, doubtful, filters, true, func(*chain.Header) bool { return true })
	}
	r.Logs, _ = chain.SortLogs(append(r.Logs, found...))
	return err
}

// logsByBloom asks for all the logs of each block, since only those can be set
// against its bloom, and returns the ones that filters select.
func (f *Fetcher) logsByBloom(ctx context.Context, headers []*chain.Header, filters chain.Filters) (found []chain.Log, err error) {
	const tries = 4
	for try := 1; len(headers) > 0; try++ {
		all, err := f.client.BlockLogs(ctx, chain.Filters{{}}, refs(headers))
		if errors.Is(err, rpc.ErrUnsupported) {
			all, err = f.client.BlockLogs(ctx, filters, refs(headers))
			return append(found, slices.Concat(all...)...), err
		}
		if err != nil {
			return nil, err
		}
		var incomplete []*chain.Header
		for i, h := range headers {
			if err := f.Rules().Bloom(h, all[i]); err == nil {
				found = appendMatching(found, all[i], filters)
			} else if incomplete = append(incomplete, h); try == tries {
				return nil, err
			}
		}
		headers = incomplete
	}
	return found, nil
}

// appendMatching copies the data too, so that the other logs' memory can go.
func appendMatching(found, logs []chain.Log, filters chain.Filters) []chain.Log {
	for _, l := range logs {
		if filters.Matches(&l) {
			l.Data = slices.Clone(l.Data)
			found = append(found, l)
		}
	}
	return found
}

func refs(headers []*chain.Header) []chain.Ref {
	blocks := make([]chain.Ref, len(headers))
	for i, h := range headers {
		blocks[i] = h.Ref()
	}
	return blocks
}
