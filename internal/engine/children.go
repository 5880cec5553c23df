package engine

import (
	"context"
	"errors"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/rpc"
	"sluice/internal/sink"
	"sluice/internal/store"
)

const (
	// Past this many children, it is cheaper to ask for an event by its topic
	// and to leave out the other contracts' logs here.
	manyChildren = 300
	// everyChild is the mark of a request that named no address.
	everyChild = -1
)

// recall refills each set of children from stored rows.
func (e *Engine) recall(ctx context.Context, state *store.State) error {
	for i, s := range e.Sinks {
		if err := e.loadChildren(ctx, state, s.Spec(), e.Sinks[:i]); err != nil {
			return err
		}
	}
	return nil
}

// recall also stages the removal of earlier logs that no longer count. Factories come
// first, so a removed announcement takes its own children's logs with it.
func (a *attempt) recall(ctx context.Context, _ *store.State) error {
	for i, s := range a.Sinks {
		if err := a.loadChildren(ctx, a.state.get(), s.Spec(), a.Sinks[:i]); err != nil {
			return err
		}
		if err := a.revokeAdmissions(ctx, s.Spec()); err != nil {
			return err
		}
	}
	return nil
}

// loadChildren refills a sink's set of children, unless it has none or shares that of a loaded sink.
func (e *Engine) loadChildren(ctx context.Context, state *store.State, spec *sink.Spec, loaded []sink.Sink) error {
	children := spec.Children
	if children == nil || slices.ContainsFunc(loaded, func(s sink.Sink) bool { return s.Spec().Children == children }) {
		return nil
	}
	children.Reset()
	for _, origin := range children.Origins {
		if err := e.Store.Recall(ctx, e.Chain.ID, origin, state.Cursor(origin.Table).Last, children); err != nil {
			return err
		}
	}
	if !children.IncludesEarlierLogs {
		return nil
	}
	admitted, err := e.Store.ListAdmittedChildren(ctx, e.Chain.ID, spec.Name)
	children.Admit(slices.DeleteFunc(admitted, func(address chain.Address) bool { return !children.Contains(address) }))
	return err
}

// logsOf returns the filters for a sink. For one of children, they cover those
// learned of since an earlier mark, and come with the next mark.
func (e *Engine) logsOf(s sink.Sink, since int) (filters chain.Filters, mark int) {
	spec := s.Spec()
	if spec.Children == nil {
		return spec.Need.Logs, everyChild
	}
	addresses := spec.Children.Since(since)
	hasTopic := len(spec.Need.Logs) > 0 && len(spec.Need.Logs[0].Topics[0]) > 0
	if len(addresses) > manyChildren && hasTopic && !e.needsAddresses.Load() {
		e.askedByTopic.Store(true)
		return spec.Need.Logs, everyChild
	}
	for i := 0; len(addresses) > 0 && i < len(spec.Need.Logs); i++ {
		filters = append(filters, chain.Filter{Addresses: addresses, Topics: spec.Need.Logs[i].Topics})
	}
	return filters, since + len(addresses)
}

// lateWeight guesses at the logs of the children that a request could not yet name.
// Those are fetched one piece at a time, so pieces stay short until they are asked for by topic.
func lateWeight(children *sink.Children, mark int) int {
	const logsPerChild = 50
	if mark == everyChild || mark > manyChildren {
		return 0
	}
	return logsPerChild * len(children.Since(mark))
}

// fallsBackToAddresses reports whether err may be a refusal to be asked by topic
// alone, and if so sees that children are named from now on.
func (e *Engine) fallsBackToAddresses(err error) bool {
	return errors.Is(err, rpc.ErrUnsupported) && e.askedByTopic.Load() && !e.needsAddresses.Swap(true)
}

// encodeChildren is a piece's second stage. By now every piece before it has
// been encoded, so all the children that can have logs in it are known.
func (l *lane) encodeChildren(ctx context.Context, p *piece) error {
	for i, j := range p.jobs {
		spec := j.sink.Spec()
		if spec.Children == nil {
			continue
		}
		late := sink.Need{Transaction: spec.Need.Transaction, Receipt: spec.Need.Receipt}
		if p.marks[i] != everyChild {
			late.Logs, _ = l.logsOf(j.sink, p.marks[i])
		}
		if err := l.fetcher.Extend(ctx, p.result, p.order, late); err != nil {
			return err
		}
		p.encode(j, l.metrics)
	}
	p.finish()
	return nil
}

// confine keeps each child within the blocks that its factories have, or fetch
// on this route. The jobs must be in the order of their sinks.
func (r *route) confine(state *store.State) {
	var kept []job
	for _, j := range r.jobs {
		for _, name := range state.Cursor(j.cursor).Sources {
			factory := state.Cursor(name)
			reach := factory.Indexed()
			if i := slices.IndexFunc(kept, func(k job) bool { return k.jobID == jobID{cursor: name} }); i >= 0 && len(factory.Gaps) == 0 {
				reach = kept[i].span.Last
			}
			if reach < factory.End {
				j.span.Last = min(j.span.Last, reach)
			}
		}
		if children := j.sink.Spec().Children; children != nil {
			j.span.Last = min(j.span.Last, children.GetFetchLimit())
		}
		if j.span.Empty() {
			continue
		}
		if kept == nil {
			r.span = j.span
		}
		kept, r.span = append(kept, j), chain.Span{First: min(r.span.First, j.span.First), Last: max(r.span.Last, j.span.Last)}
	}
	r.jobs = kept
}
