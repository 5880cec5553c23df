package chain

import "github.com/holiman/uint256"

// Trace is one call made within a transaction. A transaction's traces come in
// the order that the calls began, so the first is the transaction itself.
type Trace struct {
	TxIndex   int64
	Index     int64 // within the transaction
	Depth     int32 // 0 for the transaction itself; the caller is the last trace before it that is less deep
	TxHash    Optional[Hash]
	BlockHash Optional[Hash]

	// Type is call, callcode, delegatecall, staticcall, create, create2 or
	// selfdestruct, or a chain's own word in lower case.
	Type          string
	From          Address
	To            Optional[Address] // the callee, the new contract or the heir
	Value         Optional[uint256.Int]
	Gas, GasUsed  Optional[uint64]
	Input, Output []byte
	Error         string // in the node's words; empty if the call itself succeeded
}
