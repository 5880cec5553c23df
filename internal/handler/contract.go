package handler

import (
	"errors"
	"reflect"
	"slices"

	"sluice/internal/abi"
	"sluice/internal/chain"
)

// Contract is where some of a handler's events come from.
type Contract struct {
	handler   *Handler
	start     int64
	addresses []chain.Address // sorted; none for any address
	added     *Table[chain.Address, addedContract]
}

type addedContract struct{ Address chain.Address }

// At declares the contracts with these addresses, from block start on.
func (h *Handler) At(start int64, address chain.Address, more ...chain.Address) *Contract {
	c := h.Anywhere(start)
	c.addresses = chain.Filter{Addresses: append(slices.Clip(more), address)}.Normal().Addresses
	return c
}

// Anywhere declares every contract, from block start on.
func (h *Handler) Anywhere(start int64) *Contract {
	if start < 0 {
		h.fault("a contract cannot start at block %d", start)
	}
	c := &Contract{handler: h, start: start}
	h.contracts = append(h.contracts, c)
	return c
}

// Added declares contracts that the handler will name as it runs, by Add, and
// that it lists in a table of this name. Their events are fetched and kept from
// every address, from block start on, so that a replay never lacks one.
func (h *Handler) Added(table string, start int64) *Contract {
	c := h.Anywhere(start)
	h.addsContracts = true
	c.added = NewTable[chain.Address, addedContract](h, table)
	return c
}

// Add makes address one of the contracts, from this block on. The events that it has
// already emitted in the block are handled directly after the current one.
func (c *Contract) Add(ctx *Context, address chain.Address) {
	if c.added == nil {
		panic("only contracts that were declared by Added can be added to")
	}
	if row, known := c.added.Get(ctx, address); !known {
		c.added.Put(ctx, row)
		ctx.pass.event.additions = append(ctx.pass.event.additions, addition{c, address})
	}
}

// mayEmit is all that can be said of l without running the handler.
func (c *Contract) mayEmit(l *chain.Log) bool {
	_, listed := slices.BinarySearchFunc(c.addresses, l.Address, chain.Address.Cmp)
	return l.BlockNumber >= c.start && (listed || c.addresses == nil)
}

// has is the rest of mayEmit: whether the handler has added the address, if it must.
func (c *Contract) has(ctx *Context, address chain.Address) bool {
	if c.added == nil {
		return true
	}
	_, added := c.added.Get(ctx, address)
	return added
}

// A listener is a function for one event of some contracts.
type listener struct {
	*Contract
	event      *abi.Event
	into       *binding
	topic      chain.Hash
	topicCount uint8
	// handle returns an undecodable for a log that it has not passed on.
	handle func(*Context, *chain.Log) error
}

type undecodable struct{ error }

// On has handle called for each event with this signature from the contracts.
//
// E is a struct with a field for each parameter that is wanted, named like it in
// any case, or tagged `sluice:"name"`. Events come in chain order across all of a
// handler's contracts. handle may be run more than once for an event, with only
// the last run counting, so it must depend on nothing but its event, tables and
// calls, and change nothing but its tables.
func On[E any](c *Contract, signature string, handle func(*Context, E) error) {
	h := c.handler
	event, err := abi.ParseSignature(signature)
	if err == nil && event.Anonymous {
		err = errors.New("an anonymous event has no topic to find it by")
	}
	var into *binding
	if err == nil {
		into, err = bindFields(reflect.TypeFor[E](), event.Params)
	}
	if err != nil {
		h.fault("%s: %w", signature, err)
		return
	}
	decoder := abi.NewDecoder(&abi.Event{Params: into.params})
	index := len(h.listeners)
	h.listeners = append(h.listeners, &listener{c, event, into, event.Topic(), uint8(event.TopicCount()), func(ctx *Context, l *chain.Log) error {
		scratch, slot := ctx.scratch(), &ctx.pass.eventSlots[index]
		if err := decoder.Decode(scratch, l); err != nil {
			return undecodable{err}
		}
		e := emptied[E](slot)
		into.fill(slot, scratch.Encoded())
		return handle(ctx, *e)
	}})
}
