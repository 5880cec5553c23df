package chain

// Call is a message to a contract.
type Call struct {
	To   Address
	Data []byte
}

// Ending is how a call ended.
type Ending struct {
	Data     []byte // what it returned, or reverted with
	Reverted bool
}

// Parties are who a transaction is between.
type Parties struct {
	From  Address
	To    *Address // nil if it creates a contract
	Nonce uint64
}
