package handler

import (
	"fmt"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// A pass is one run of a handler over the logs of a step.
//
// Asking for each row or call as it is wanted would take a round trip each. So a
// pass may guess that the row is absent or the call reverts, and note it. If it had
// to guess, all that it noted is fetched at once, and the pass is run again.
type pass struct {
	*step
	guessing bool

	changes   []changes     // by table
	appended  []*table.Rows // by table: a list's rows, or a table's journal
	undecoded *table.Rows

	lacking      []map[string]bool // by table
	lackingRows  int
	lackingCalls []Call
	guessedCall  bool // noted or not
	// doubted has the rows that were absent for an event that then guessed a call.
	// It is likely to create them from the answer, so what follows from them is no guide.
	doubted map[rowID]bool

	event   eventState
	failure *Failure
	outage  error
	stopped bool
}

type rowID struct {
	table int
	key   string
}

// A listRowID identifies a row of a List within a block.
type listRowID struct {
	rowID
	logIndex int64
}

// An addition is an address that an event has added to a Contract.
type addition struct {
	contract *Contract
	address  chain.Address
}

// An eventState is what a pass knows of the event in hand.
type eventState struct {
	block     int64
	logIndex  int64
	audience  []*listener
	appended  map[listRowID]bool
	additions []addition
	absent    []rowID
	astray    bool // it has guessed a call, or read a doubted row
	blind     int  // how often it has used a table or a call since the pass's first guess
}

// maxBlind ends an event that may be looping on a guess, such as that a row has no parent.
const maxBlind = 50_000

// changes are what a pass has made of one table's rows.
type changes struct {
	*rowMap
	origins []origin // by place
}

type origin struct {
	block int64 // of the last change
	isNew bool  // known not to be stored
}

// A bulk is how much a pass did to a table. The next starts with room for as much.
type bulk struct{ changes, appendedBytes int }

func (s *step) newPass(guessing bool) *pass {
	p := &pass{step: s, guessing: guessing, undecoded: table.NewRows(table.Undecoded, 0), doubted: map[rowID]bool{}}
	for _, l := range s.handler.tables {
		last := s.bulks[l.index]
		p.changes = append(p.changes, changes{newRowMap(last.changes), make([]origin, 0, last.changes)})
		p.lacking = append(p.lacking, map[string]bool{})
		rows := table.NewRows(s.tables[l.index], last.appendedBytes+last.appendedBytes/8)
		if !l.isList {
			rows.Table = rows.Table.JournalTable()
		}
		p.appended = append(p.appended, rows)
	}
	return p
}

func (p *pass) guessed() bool { return p.lackingRows > 0 || len(p.lackingCalls) > 0 }

func (p *pass) begin(l *chain.Log) {
	appended := p.event.appended
	switch {
	case appended != nil && p.handler.addsContracts && l.BlockNumber == p.event.block: // A log may be dispatched again.
	case appended == nil || len(appended) > 8: // Clearing takes as long as a map has ever been large.
		appended = map[listRowID]bool{}
	default:
		clear(appended)
	}
	p.event = eventState{block: l.BlockNumber, logIndex: l.Index, audience: p.event.audience[:0], appended: appended, absent: p.event.absent[:0]}
}

// resume is called whenever the handler's code comes back to the pass.
func (p *pass) resume() {
	if p.guessed() {
		p.event.blind++
	}
	if p.event.blind > maxBlind || p.ctx.Err() != nil {
		p.stop(nil)
	}
}

func (p *pass) slotOf(l *layout) *slot {
	if l.handler != p.handler {
		panic(fmt.Errorf("%s is not a table of this handler", l.Name))
	}
	p.resume()
	return &p.rowSlots[l.index]
}

// get returns bytes that last until the row is next put.
func (p *pass) get(l *layout, key rowKey) []byte {
	row, changed := p.changes[l.index].get(key)
	if !changed {
		row = p.original(l, key)
	}
	if len(p.doubted) > 0 && p.doubted[rowID{l.index, string(key.bytes)}] {
		p.event.astray = true
	} else if row == nil && p.guessing && p.handler.makesCalls {
		p.event.absent = append(p.event.absent, rowID{l.index, string(key.bytes)})
	}
	return row
}

// original returns a row as it was before the step, or a guess.
func (p *pass) original(l *layout, key rowKey) []byte {
	row, known := p.stored(l, key)
	switch {
	case known:
	case !p.guessing:
		if err := p.load(l, []string{string(key.bytes)}); err != nil {
			p.stop(err)
		}
		row, _ = p.stored(l, key)
	case !p.lacking[l.index][string(key.bytes)]:
		p.lacking[l.index][string(key.bytes)] = true
		p.lackingRows++
	}
	return row
}

// put keeps no part of key or row, which is nil to delete.
func (p *pass) put(l *layout, key rowKey, row []byte) {
	c := &p.changes[l.index]
	if place, _ := c.find(key); place < 0 {
		stored, known := p.stored(l, key)
		if !known && p.event.block > p.final {
			stored = p.original(l, key)
		}
		p.journal(l, stored)
		c.origins = append(c.origins, origin{p.event.block, known && stored == nil})
	} else if last := &c.origins[place]; last.block < p.event.block {
		p.journal(l, c.row(place))
		last.block = p.event.block
	}
	c.put(key, row)
}

// journal has a block that may be replaced save the row that it found, to be unwound to.
func (p *pass) journal(l *layout, found []byte) {
	if found != nil && p.event.block > p.final {
		p.appended[l.index].Journal(p.event.block, found)
	}
}

func (p *pass) append(l *layout, key, row []byte) {
	if id := (listRowID{rowID{l.index, string(key)}, p.event.logIndex}); !p.event.appended[id] {
		p.event.appended[id] = true
		p.appended[l.index].Append(row)
	}
}

func (p *pass) call(c Call) []byte {
	p.resume()
	answer, known := p.answers[c]
	switch {
	case known:
	case !p.guessing:
		if err := p.ask([]Call{c}); err != nil {
			p.stop(err)
		}
		answer = p.answers[c]
	case p.lackingRows == 0 && !p.event.astray: // Otherwise it may be a call that is never made.
		p.lackingCalls, p.event.astray = append(p.lackingCalls, c), true
		for _, id := range p.event.absent {
			p.doubted[id] = true
		}
	}
	p.guessedCall = p.guessedCall || !known
	return answer
}
