package engine

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/engine/verify"
	"sluice/internal/fetch"
	"sluice/internal/rpc"
	"sluice/internal/sink"
	"sluice/internal/store"
)

// minScanBlocks is the shortest range that a scan for earlier logs reads concurrently with others.
const minScanBlocks = 10_000

// maxReverifiedBlocks is the longest history that is verified again for each new child. The gap check
// tests every block of one this short; in a longer one it would cost a read of all the children's logs.
const maxReverifiedBlocks = 1024

// editReason marks an unwind after which a table has older rows than before, as after an edit of the config.
const editReason = "edit"

// admitChildren serves an entry that starts before its factory. Its cursor stops before each
// new child's announcement, until the blocks with that child's earlier logs have become gaps.
func (a *attempt) admitChildren(ctx context.Context, spec *sink.Spec) error {
	var factoryHadGaps bool
	return a.trail(ctx, func(ctx context.Context, state *store.State) (bool, error) {
		switch {
		case slices.ContainsFunc(spec.Sources(), func(name string) bool { return len(state.Cursor(name).Gaps) > 0 }):
			factoryHadGaps = true
			return false, nil
		case factoryHadGaps: // The rows that filled them may have replaced an announcement.
			return true, errOutdated
		case sourcesAreBehind(state, state.Cursor(spec.Name)): // One pass over history then serves all the children.
			return false, nil
		}
		announcedThrough := getAnnouncedThrough(state, spec)
		if announcedThrough <= spec.Children.GetFetchLimit() {
			return false, nil
		}
		if addresses, firstAnnouncement := spec.Children.ListUnadmitted(announcedThrough); len(addresses) > 0 {
			if err := a.admitAddresses(ctx, spec, addresses, firstAnnouncement); err != nil {
				return true, err
			}
		}
		return true, a.stage(func(*store.State, *store.Writes) error { // Staging wakes the scheduler.
			spec.Children.SetFetchLimit(announcedThrough)
			return nil
		})
	})
}

// getAnnouncedThrough returns the block through which all of a sink's factories are filled.
func getAnnouncedThrough(state *store.State, spec *sink.Spec) int64 {
	return state.Reach(&store.Cursor{Sources: spec.Sources(), End: chain.Forever})
}

// hasUnadmittedChildren reports whether Once must still wait for admitChildren.
func (a *attempt) hasUnadmittedChildren(state *store.State) bool {
	return slices.ContainsFunc(a.Sinks, func(s sink.Sink) bool {
		spec := s.Spec()
		return spec.Children != nil && spec.Children.GetFetchLimit() < getAnnouncedThrough(state, spec)
	})
}

func (a *attempt) admitAddresses(ctx context.Context, spec *sink.Spec, addresses []chain.Address, firstAnnouncement int64) error {
	var fetched chain.Span // or being fetched
	err := a.commit(ctx, func(state *store.State, _ *store.Writes) error {
		c, limit := state.Cursor(spec.Name), spec.Children.GetFetchLimit()
		fetched = chain.Span{First: c.First, Last: min(c.End, max(c.Last, limit))}
		// A cursor that has passed the announcement, or has ended, must not count as complete meanwhile.
		if block := min(firstAnnouncement, c.End); c.Contains(block) && block <= c.Indexed() {
			spec.Children.SetFetchLimit(min(limit, block-1))
			c.Reopen(store.Gap{First: block, Last: block})
		}
		return nil
	})
	if err != nil {
		return err
	}
	found, err := a.scanEarlierLogs(ctx, spec, addresses, fetched)
	if err != nil {
		return &nodeError{err}
	}
	err = a.commit(ctx, func(state *store.State, writes *store.Writes) error {
		c := state.Cursor(spec.Name)
		writes.Steps = append(writes.Steps, a.Store.BuildAdmission(a.Chain.ID, spec.Name, addresses))
		a.revokeProofs(state, c)
		if stored := found.Within(c.Span); len(stored) > 0 {
			for _, blocks := range stored {
				c.Reopen(store.Gap{Span: blocks})
			}
			c.CaughtUp = false
			invalidateDependents(state, writes, spec.Name, stored[0].First, editReason)
		}
		a.outdated = len(found) > 0 // Requests and checks in flight lack those logs.
		return nil
	})
	switch {
	case err != nil:
		return err
	case len(found) > 0:
		return errOutdated
	}
	spec.Children.Admit(addresses)
	return nil
}

// revokeProofs returns a cursor's blocks to the verification level of the scan, since no proof of them covered the new children.
func (a *attempt) revokeProofs(state *store.State, c *store.Cursor) {
	c.Proved = nil
	for _, blocks := range c.Filled() {
		switch {
		case a.policy.RequiresProof(state):
			verify.SetLevel(c, blocks, fetch.Unproved)
		case a.policy.Mode != config.VerifyBasic:
			if c.Len() <= maxReverifiedBlocks {
				for _, span := range (chain.Spans{blocks}).Without(c.Unproved...) {
					verify.SetLevel(c, span, fetch.Unverified)
				}
			}
			c.SetEndpoint(blocks, store.UnknownEndpoint)
			verify.SetLevel(c, blocks.After(a.historyEnd(state)), fetch.Unproved)
		}
	}
}

// scanEarlierLogs returns ranges within blocks that cover the logs of addresses from before their
// announcement. It reads blocks twice, with other boundaries and another endpoint if there is one.
func (a *attempt) scanEarlierLogs(ctx context.Context, spec *sink.Spec, addresses []chain.Address, blocks chain.Span) (found chain.Spans, err error) {
	if blocks.Empty() {
		return nil, nil
	}
	query := rpc.Query{Witness: a.head.get()}
	for _, filter := range spec.Need.Logs {
		query.Filters = append(query.Filters, chain.Filter{Addresses: addresses, Topics: filter.Topics}.Normal())
	}
	firstPartCount := min(int64(a.Client.Limits().Requests), 1+blocks.Len()/minScanBlocks)
	for _, partCount := range []int64{firstPartCount, firstPartCount + 1} {
		scans := make([]earlierLogScan, partCount)
		partLength := (blocks.Len() + partCount - 1) / partCount
		group, groupCtx := errgroup.WithContext(ctx)
		for i := range scans {
			partQuery := query
			partQuery.Span = blocks.After(blocks.First + int64(i)*partLength - 1).Take(partLength)
			group.Go(func() error { return scans[i].run(groupCtx, a.Client, partQuery, spec.Children) })
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		for _, scan := range scans {
			for _, span := range scan.found {
				found = found.With(span)
			}
		}
		query.AvoidEndpoint = scans[0].endpoint
	}
	return found, nil
}

// earlierLogScan is one read of one range.
type earlierLogScan struct {
	found    chain.Spans
	endpoint string // of the last response
}

func (s *earlierLogScan) run(ctx context.Context, client *rpc.Client, query rpc.Query, children *sink.Children) error {
	for !query.Span.Empty() {
		answer, err := client.Logs(ctx, query)
		if err != nil {
			return err
		}
		lastBlock := answer.Span.Last
		if len(answer.Logs) > 0 { // The node may have truncated the response without an error.
			lastBlock = answer.Logs[len(answer.Logs)-1].BlockNumber
		}
		if earlier := slices.DeleteFunc(answer.Logs, func(l chain.Log) bool { return children.Emitted(&l) }); len(earlier) > 0 {
			s.found = s.found.With(chain.Span{First: earlier[0].BlockNumber, Last: earlier[len(earlier)-1].BlockNumber})
		}
		s.endpoint, query.Span = answer.Endpoint, query.Span.After(lastBlock)
	}
	return nil
}

// revokeAdmissions stages the removal of the earlier logs of admitted children that a
// reorg or a repair has left unannounced, or of all once the entry no longer starts before its factory.
func (a *attempt) revokeAdmissions(ctx context.Context, spec *sink.Spec) error {
	children := spec.Children
	if children == nil {
		return nil
	}
	revoked, err := a.Store.ListAdmittedChildren(ctx, a.Chain.ID, spec.Name)
	if children.IncludesEarlierLogs {
		revoked = slices.DeleteFunc(revoked, children.Contains)
	}
	if err != nil || len(revoked) == 0 {
		return err
	}
	firstLogs, err := a.Store.FindFirstLogs(ctx, a.Chain.ID, a.state.get().Cursor(spec.Name), revoked)
	if err != nil {
		return err
	}
	firstBlock := chain.Forever
	for _, l := range firstLogs {
		if !children.Emitted(&l) {
			firstBlock = min(firstBlock, l.BlockNumber)
		}
	}
	return a.stage(func(state *store.State, writes *store.Writes) error {
		writes.Steps = append(writes.Steps, a.Store.BuildRevocation(a.Chain.ID, spec.Name, revoked))
		if firstBlock == chain.Forever {
			return nil
		}
		for _, c := range append(state.Dependents(spec.Name), state.Cursor(spec.Name)) {
			c.Rewind(firstBlock-1, writes)
			c.CaughtUp = false
		}
		reason := editReason
		if a.unwinding.Load() {
			reason = reorg
		}
		invalidateDependents(state, writes, spec.Name, firstBlock, reason)
		return nil
	})
}
