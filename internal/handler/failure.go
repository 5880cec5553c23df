package handler

import (
	"fmt"

	"sluice/internal/chain"
)

// Failure is an error or a panic of a handler's own code.
type Failure struct { //nolint:errname // It reads better as an Outcome's field.
	Handler string
	Event   string
	Log     chain.Log
	Cause   error
	Stack   string // of a panic
}

func (f *Failure) Error() string {
	return fmt.Sprintf("handler %s has stopped at %s, log %d of block %d, from %s in transaction %s: %v",
		f.Handler, f.Event, f.Log.Index, f.Log.BlockNumber, f.Log.Address, f.Log.TxHash, f.Cause)
}

func (f *Failure) Unwrap() error { return f.Cause }
