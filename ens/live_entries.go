package ens

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"sluice"
	"sluice/ens/index"
	"sluice/ens/live"
)

// maxLiveEntries bounds one request, since anyone can log entries that name any owner.
const maxLiveEntries = 256

var (
	errTooManyEntries = fmt.Errorf("one request reads at most %d entries of registries", maxLiveEntries)
	errUnknownLabel   = errors.New("a registry is called with a label's text, and one of the name's labels is unknown")
)

// liveEntries has what one request reads from registries whose logs are not trusted.
type liveEntries struct {
	reads   map[liveEntryKey]*entryRead
	pending []*entryRead
	err     error // of the first read that failed
}

type liveEntryKey struct {
	at        stamp
	registry  sluice.Address
	labelhash sluice.Hash
}

type entryRead struct {
	block    int64
	registry sluice.Address
	label    []byte

	entry  index.Entry
	isDone bool
	err    error
}

// attach has l take entries from e, and request those that e lacks.
func (e *liveEntries) attach(l *lookup) {
	l.GetLiveEntry = func(registry sluice.Address, path index.Path) (index.Entry, bool) {
		if l.rows.guessing() { // The registry may yet turn out to be trusted.
			return index.Entry{}, false
		}
		label := l.GetLabel(path)
		if l.rows.guessing() {
			return index.Entry{}, false
		}
		key := liveEntryKey{*l.rows.at, registry, path[len(path)-1]}
		read := e.reads[key]
		switch {
		case read != nil:
			return read.entry, read.isDone && read.err == nil
		case label == nil:
			e.err = cmp.Or(e.err, errUnknownLabel)
		case len(e.reads) == maxLiveEntries:
			e.err = cmp.Or(e.err, errTooManyEntries)
		default:
			e.reads[key] = &entryRead{block: l.asOf.Block, registry: registry, label: label}
			e.pending = append(e.pending, e.reads[key])
		}
		return index.Entry{}, false
	}
}

// runWithLiveEntries repeats attempt until it requests no further entry. The calls are
// made between attempts, so that no transaction is open during one. A name whose
// entry could not be read has the Source index.Unknown, and readErr says why.
func (s *service) runWithLiveEntries(ctx context.Context, server *sluice.Server, attempt func(*liveEntries) error) (readErr, err error) {
	entries := &liveEntries{reads: map[liveEntryKey]*entryRead{}}
	if err := attempt(entries); err != nil || entries.pending == nil {
		return entries.err, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, liveTimeout, errSlow)
	defer cancel()
	for err == nil && entries.pending != nil {
		var group sync.WaitGroup
		for _, read := range entries.pending {
			group.Go(func() {
				read.entry, read.err = live.ReadEntry(ctx, s.newCaller(server, read.block), read.registry, read.label)
				read.isDone = true
			})
		}
		group.Wait()
		for _, read := range entries.pending {
			entries.err = cmp.Or(entries.err, read.err)
		}
		entries.pending = nil
		err = attempt(entries)
	}
	return entries.err, err
}

// settleWithLiveEntries is settle for a route that fails unless each entry that it needs is read.
func (l *lookup) settleWithLiveEntries(ctx context.Context, server *sluice.Server, q liveQuestion, think func()) error {
	if !q.Live {
		return l.settle(think)
	}
	readErr, err := l.runWithLiveEntries(ctx, server, func(entries *liveEntries) error {
		entries.attach(l)
		return l.settle(think)
	})
	if err == nil && readErr != nil {
		return badGateway(readErr)
	}
	return err
}
