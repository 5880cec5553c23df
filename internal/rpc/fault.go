package rpc

import (
	"errors"
	"fmt"
	"time"
)

// A kind of failure decides what is done about it, and is its outcome in the metrics.
type kind string

const (
	unreachable kind = "unreachable" // no answer, so nothing is known about the request
	abandoned   kind = "abandoned"   // the caller left, or another try answered first
	outgrown    kind = "outgrown"    // never sent, since the pace fell while it queued
	transient   kind = "transient"
	unexplained kind = "unexplained" // in words that match nothing
	invalid     kind = "invalid"     // an answer that fails a check
	rateLimited kind = "rate_limited"

	wideSpan    kind = "span_limit"
	manyResults kind = "result_limit"
	longList    kind = "list_limit"
	largeBatch  kind = "batch_limit"

	missing     kind = "unavailable"
	otherBranch kind = "other_branch"
	noMethod    kind = "unsupported"
	noAddress   kind = "address_required"

	wrongChain kind = "wrong_chain"
	pruned     kind = "pruned"
	refused    kind = "refused"
	nullRound  kind = "null_round"
)

// Tries at one endpoint before a failure is believed.
const (
	fewTries   = 2
	quickTries = 5  // about a quarter of a second
	allTries   = 12 // about eight seconds
)

// A verdict is what a kind of failure amounts to when it persists.
type verdict struct {
	err    error
	tries  int
	remedy string
}

var verdicts = map[kind]verdict{
	missing:     {ErrUnavailable, quickTries, ""},
	otherBranch: {ErrOtherBranch, quickTries, ""},
	noMethod:    {ErrUnsupported, fewTries, "add an endpoint that offers it to rpc"},
	noAddress:   {ErrUnsupported, fewTries, "list the contract's addresses, or add an endpoint that does not need them to rpc"},
	wrongChain:  {ErrWrongChain, allTries, "correct the chain's rpc or id"},
	pruned:      {ErrPruned, allTries, "add an endpoint with full history to rpc, or choose a later start"},
	refused:     {ErrRefused, allTries, "check the key in rpc or headers, and that its plan covers this chain"},
	nullRound:   {errNullRound, quickTries, "sluice needs a block at every height, so remove this chain from the config"},
}

// explain returns the error that a caller gets for a failure of this kind.
func (k kind) explain(detail string) error {
	switch v := verdicts[k]; {
	case v.err == nil:
		return errors.New(detail)
	case v.remedy == "":
		return fmt.Errorf("%w: %s", v.err, detail)
	default:
		return fmt.Errorf("%w: %s; %s", v.err, detail, v.remedy)
	}
}

func (k kind) stops() bool { return Stops(verdicts[k].err) }

// A fault is why one call failed.
type fault struct {
	kind  kind
	text  string        // fit to show
	limit int64         // the limit that the server stated, which may be false; 0 if none
	fits  int64         // how many blocks it suggested asking for
	wait  time.Duration // how long it asked to be left alone
	alone time.Duration // how long this job must wait, where others need not

	ending ending
	data   []byte // of the JSON-RPC error, as it came

	whole  bool // every call of the request failed
	spoken bool // it came as a JSON-RPC error
	noTag  bool // it concerns a tag that no endpoint has ever served

	isQuota bool // a rate limit that lasts until the day's or the month's allowance is renewed
}

func (f *fault) Error() string { return f.text }

func faultf(k kind, format string, args ...any) *fault {
	return &fault{kind: k, text: fmt.Sprintf(format, args...)}
}
