package fetch

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/rpc"
	"sluice/internal/sink"
)

// complete gives each log its time, and fetches the transactions and receipts
// that are wanted with it.
func (f *Fetcher) complete(ctx context.Context, r *Result, need sink.Need) error {
	if err := f.addTimes(ctx, r); err != nil {
		return fmt.Errorf("date %s: %w", r.Span, err)
	}
	return f.addDetails(ctx, r, need)
}

func (f *Fetcher) addDetails(ctx context.Context, r *Result, need sink.Need) error {
	r.Transactions, r.Receipts = map[chain.TxPlace]*chain.Transaction{}, map[chain.TxPlace]*chain.Receipt{}
	for _, b := range r.Blocks {
		for i := 0; need.Transaction != nil && i < len(b.Transactions); i++ {
			r.Transactions[chain.TxPlace{Block: b.Number, Index: b.Transactions[i].Index}] = &b.Transactions[i]
		}
	}

	both, ctx := errgroup.WithContext(ctx)
	if logs := pick(r.Logs, need.Transaction); len(logs) > 0 && len(r.Blocks) == 0 {
		both.Go(func() (err error) {
			r.Transactions, err = f.client.TransactionsOf(ctx, logs)
			return err
		})
	}
	if logs := pick(r.Logs, need.Receipt); len(logs) > 0 {
		both.Go(func() (err error) {
			r.Receipts, err = f.client.ReceiptsOf(ctx, logs)
			return err
		})
	}
	if err := both.Wait(); err != nil {
		return fmt.Errorf("fetch the transactions of %s: %w", r.Span, err)
	}
	return nil
}

// ration counts the calls that complete will make, and leaves out the blocks past the order's limit.
func (r *Result) ration(o Order) {
	for i := range r.Logs {
		l := &r.Logs[i]
		if i == 0 || l.BlockNumber != r.Logs[i-1].BlockNumber {
			if r.Calls >= o.MostCalls {
				r.Batch = r.Within(chain.Span{Last: l.BlockNumber - 1})
				return
			}
			if l.Time == 0 {
				r.Calls++
			}
		}
		if o.Need.Transaction != nil && o.Need.Transaction(l) || o.Need.Receipt != nil && o.Need.Receipt(l) {
			r.Calls++
		}
	}
}

func pick(logs []chain.Log, wanted func(*chain.Log) bool) []*chain.Log {
	var picked []*chain.Log
	for i := 0; wanted != nil && i < len(logs); i++ {
		if wanted(&logs[i]) {
			picked = append(picked, &logs[i])
		}
	}
	return picked
}

// addTimes ties logs to the headers at hand. Without any, it asks only for
// those of the blocks whose logs came undated.
func (f *Fetcher) addTimes(ctx context.Context, r *Result) (err error) {
	headers := r.Headers
	if headers == nil {
		var undated chain.Branch
		for i := range r.Logs {
			if r.Logs[i].Time == 0 {
				undated.Add(r.Logs[i].Block())
			}
		}
		if len(undated) == 0 {
			return nil
		}
		if headers, err = f.client.HeadersOf(ctx, undated); err != nil {
			return err
		}
	}
	for _, h := range headers {
		logs := chain.LogsIn(r.Logs, chain.Span{First: h.Number, Last: h.Number})
		for i := range logs {
			if logs[i].BlockHash != h.Hash {
				return fmt.Errorf("%w: the logs of block %d are not those of its header", rpc.ErrOtherBranch, h.Number)
			}
			logs[i].Time = h.Time
		}
	}
	return nil
}

// Extend adds to the result of an order what a further need asks of its span.
func (f *Fetcher) Extend(ctx context.Context, r *Result, o Order, need sink.Need) error {
	if o.Need = (sink.Need{Logs: need.Logs.Merged()}); o.Recent {
		o.Ahead = r.Headers[len(r.Headers)-1].Ref()
	}
	for o.Span = r.Span; len(need.Logs) > 0 && !o.Span.Empty(); {
		more, err := f.Fetch(ctx, o)
		if err != nil {
			return err
		}
		r.Logs, _ = chain.SortLogs(append(r.Logs, more.Logs...))
		if r.Endpoint != more.Endpoint {
			r.Endpoint = ""
		}
		r.Standing, o.Span = min(r.Standing, more.Standing), o.Span.After(more.Span.Last)
	}
	return f.complete(ctx, r, need)
}
