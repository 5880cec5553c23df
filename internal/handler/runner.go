package handler

import (
	"context"
	"maps"
	"slices"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// Call is an eth_call at a block.
type Call struct {
	Block chain.Ref
	To    chain.Address
	Data  string
}

// World is what a running handler can ask for.
type World interface {
	// Rows returns the stored rows of t that have these encoded keys, encoded.
	Rows(ctx context.Context, t *table.Table, keys []string) ([][]byte, error)
	// Answers returns what calls give, with nil for a revert. Only the first is sure
	// to be needed, so it may leave out any of the others.
	Answers(ctx context.Context, calls []Call) (map[Call][]byte, error)
}

// Runner takes one handler through consecutive steps. Each step's outcome must
// be committed before the step after the next begins. It is of no use after an error.
type Runner struct {
	handler   *Handler
	world     World
	chainID   int64
	owner     string         // of undecoded rows
	tables    []*table.Table // as they are stored, which may be under other names
	listeners map[chain.Hash][]*listener
	cache     *cache
	bulks     []bulk // by table

	eventSlots, rowSlots []slot // by listener and by table
}

// NewRunner starts from what tables hold, and keeps about cacheBytes of their rows
// between steps. If they are known to be empty, only rows that have left that are read.
func NewRunner(h *Handler, world World, chainID int64, owner string, tables []*table.Table, empty bool, cacheBytes int) *Runner {
	r := &Runner{
		handler: h, world: world, chainID: chainID, owner: owner, tables: tables,
		listeners: map[chain.Hash][]*listener{}, cache: newCache(len(tables), empty, cacheBytes), bulks: make([]bulk, len(tables)),
	}
	for _, l := range h.listeners {
		r.listeners[l.topic], r.eventSlots = append(r.listeners[l.topic], l), append(r.eventSlots, l.into.newSlot())
	}
	for _, l := range h.tables {
		r.rowSlots = append(r.rowSlots, l.shape.newSlot())
	}
	return r
}

// Outcome is all that a step changes, with each row written once.
type Outcome struct {
	Last  int64 // the last block that it covers
	Final int64 // the blocks above this one are journalled
	// Removed has, for each table, the encoded keys of stored rows to delete before Rows are added.
	Removed [][]string
	Rows    []*table.Rows
	// Failure, if there is one, is in the block after Last.
	Failure *Failure
}

// A step is what has been fetched for its passes.
type step struct {
	*Runner
	ctx     context.Context
	final   int64 // blocks above it are journalled
	read    []*rowMap
	answers map[Call][]byte
}

func (r *Runner) newStep(ctx context.Context, final int64) *step {
	return &step{Runner: r, ctx: ctx, final: final, read: newRowMaps(len(r.tables)), answers: map[Call][]byte{}}
}

// A step guesses at most this often, and not once that would save few round trips.
const (
	maxGuesses  = 12
	logsPerRead = 32 // that can be handled in the time of one read
)

// Step runs the handler over logs, which are all those through block last.
func (r *Runner) Step(ctx context.Context, logs []chain.Log, last, final int64) (*Outcome, error) {
	return r.stepFrom(ctx, logs, 0, last, final)
}

// stepFrom is Step for a block whose logs before firstIndex have been handled already.
func (r *Runner) stepFrom(ctx context.Context, logs []chain.Log, firstIndex int, last, final int64) (*Outcome, error) {
	s, outcome := r.newStep(ctx, final), &Outcome{Last: last, Final: final}
	for passes, guessing := 1, len(logs)-firstIndex > 1; ; passes++ {
		p := s.newPass(guessing)
		failure, err := p.run(logs, firstIndex)
		switch {
		case err != nil:
			return nil, err
		case p.guessed():
			if err := s.fetch(p); err != nil {
				return nil, err
			}
			guessing = passes == 1 || passes < maxGuesses && (p.guessedCall || p.lackingRows*logsPerRead >= len(logs))
		case failure != nil: // The blocks before it stand.
			outcome.Failure, outcome.Last = failure, failure.Log.BlockNumber-1
			logs = chain.LogsIn(logs, chain.Span{Last: outcome.Last})
		default:
			p.flush(outcome)
			return outcome, nil
		}
	}
}

// stored returns a row as it was before the step, if that is known.
func (s *step) stored(l *layout, key rowKey) (row []byte, known bool) {
	if row, known = s.cache.get(l.index, key); !known {
		row, known = s.read[l.index].get(key)
	}
	return row, known
}

func (s *step) fetch(p *pass) error {
	for i, keys := range p.lacking {
		if len(keys) > 0 {
			if err := s.load(s.handler.tables[i], slices.Sorted(maps.Keys(keys))); err != nil {
				return err
			}
		}
	}
	return s.ask(p.lackingCalls)
}

func (s *step) load(l *layout, keys []string) error {
	rows, err := s.world.Rows(s.ctx, s.tables[l.index], keys)
	read := s.read[l.index]
	for _, row := range rows {
		read.put(keyFrom(l.keyOf(row)), row)
	}
	for _, encoded := range keys {
		key := keyFrom([]byte(encoded))
		if _, found := read.get(key); !found {
			read.put(key, nil)
		}
	}
	return err
}

func (s *step) ask(calls []Call) error {
	if len(calls) == 0 {
		return nil
	}
	seen := map[Call]bool{}
	answers, err := s.world.Answers(s.ctx, slices.DeleteFunc(slices.Clone(calls), func(c Call) (repeated bool) {
		repeated, seen[c] = seen[c], true
		return repeated
	}))
	maps.Copy(s.answers, answers)
	return err
}

// flush fills in the outcome, and leaves the cache as the tables will be.
func (p *pass) flush(outcome *Outcome) {
	p.cache.age()
	for i, c := range p.changes {
		for place := range p.read[i].entries {
			p.cache.young[i].put(keyFrom(p.read[i].key(place)), p.read[i].row(place))
		}
		rows := table.NewRows(p.tables[i], c.bytes)
		var removed []string
		for _, place := range c.inOrder() {
			key, row := c.key(place), c.row(place)
			if p.cache.young[i].put(keyFrom(key), row); !c.origins[place].isNew {
				removed = append(removed, string(key))
			}
			if row != nil {
				rows.Append(row)
			}
		}
		outcome.Removed, outcome.Rows = append(outcome.Removed, removed), append(outcome.Rows, rows, p.appended[i])
		p.bulks[i] = bulk{len(c.entries), len(p.appended[i].Encoded())}
	}
	outcome.Rows = append(outcome.Rows, p.undecoded)
}
