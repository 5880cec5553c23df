package rpc

import (
	"net/http"
	"strings"
)

// An ending is what an error means if it answers a call that reads state.
type ending uint8

const (
	undecided ending = iota // it says nothing of the call itself
	halted                  // the EVM ran the call, and it failed
	stateless               // the node lacks the block or its state
	oversized               // the node will not send so long an answer
)

var (
	// A contract chooses the words that follow these, so they mean nothing.
	revertWords = anyOf(`^(rpc error: code = \w+ desc = )?(execution |transaction |evm: )?revert`,
		`^vm execution error\.? (err: )?revert`, `^(error: )?vm exception while processing transaction`)
	statelessWords = anyOf(`\bstate\b.*(unavailable|not (available|found)|discarded)`, `\b(no|unknown|missing|historical) state`,
		`trie ?node`, `resource not found`, `not (currently )?canonical`, `lowest height`)
	oversizedWords = anyOf(`returndata\.limit`, `response (size|(is )?too (large|big))`)
	// Nodes write these with spaces, underscores or nothing between the words.
	haltWords = anyOf(`out.?of.?(gas|stack)`, `insufficient_gas`, `gas uint64 overflow`, `(invalid|bad).?(fe)?(opcode|instruction|jump)`,
		`invalid_operation`, `opcode.?not.?found`, `^evm error:? \w+`,
		`stack.?(underflow|overflow|limit)`, `(insufficient|too_many)_stack_items`, `return.?data.?(out.?of.?bounds|buffer)`,
		`^out of bounds`, `(access|staticcall).?violation`, `write protection`, `max call depth`)
)

// endingOf takes nothing for a failure of the EVM that it does not recognise as
// one, since that is stored as a null and never asked again.
func endingOf(status int, code int64, text string, k kind) ending {
	switch text = strings.ToLower(text); {
	case status == http.StatusTooManyRequests || status == http.StatusPaymentRequired:
		return undecided
	case code != 0 && revertWords.MatchString(text):
		return halted
	case k == rateLimited || code == 0 && status >= http.StatusInternalServerError:
		return undecided
	case k == pruned || statelessWords.MatchString(text):
		return stateless
	case oversizedWords.MatchString(text):
		return oversized
	case code != 0 && haltWords.MatchString(text) && !strings.Contains(text, "fatal"): // That is the node's own trouble.
		return halted
	}
	return undecided
}

// conclude applies the ending of a call that reads state. One that has failed
// for good is left with no fault and no value.
func (c *call) conclude(alone bool) {
	if c.fault == nil || c.method != ethCall && c.method != getCode {
		return
	}
	switch e := c.fault.ending; {
	case e == halted && c.answered:
		c.fault, c.halt = nil, c.fault
	case e == oversized && alone:
		c.fault = nil
	case e == oversized: // It may be the others that are long.
		c.fault.kind = manyResults
	case e == stateless:
		c.fault.kind = missing
	}
}
