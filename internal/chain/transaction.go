package chain

import "github.com/holiman/uint256"

// Transaction is one of a block's transactions.
type Transaction struct {
	Hash        Hash
	BlockHash   Hash
	BlockNumber int64
	Index       int64

	Type     uint8 // 0 where the node gives none
	From     Address
	To       Optional[Address] // absent when it creates a contract
	Value    uint256.Int
	Input    []byte
	Nonce    Optional[uint256.Int] // some chains pack a key into it
	Gas      uint64
	GasPrice Optional[uint256.Int] // once mined, most nodes give the price paid
	ChainID  Optional[uint256.Int]

	MaxFeePerGas         Optional[uint256.Int]
	MaxPriorityFeePerGas Optional[uint256.Int]
	AccessList           []Access
	V, R, S              uint256.Int
	YParity              Optional[uint64]

	Extra *TxExtra // nil if the node gave none of its fields
}

// Access is one entry of an access list.
type Access struct {
	Address Address
	Keys    []Hash
}

// Authorization lends an account the code of another (EIP-7702).
type Authorization struct {
	ChainID       uint256.Int
	Address       Address
	Nonce         uint64
	YParity, R, S uint256.Int
}

// TxExtra holds the fields of the rarer types, which only their hashes need.
type TxExtra struct {
	MaxFeePerBlobGas uint256.Int
	BlobHashes       []Hash
	Authorizations   []Authorization

	// OP Stack deposits.
	SourceHash Hash
	Mint       uint256.Int
	IsSystem   bool

	// Arbitrum's messages from the parent chain, and their retries.
	RequestID, TicketID                              Hash
	RefundTo, Beneficiary                            Address
	RetryTo                                          Optional[Address]
	RetryData                                        []byte
	RetryValue, DepositValue, L1BaseFee              uint256.Int
	MaxRefund, MaxSubmissionFee, SubmissionFeeRefund uint256.Int
}
