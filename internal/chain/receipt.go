package chain

import (
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/holiman/uint256"
)

// Receipt is the outcome of a transaction.
type Receipt struct {
	TxHash      Hash
	BlockHash   Hash
	BlockNumber int64
	TxIndex     int64
	Logs        []Log

	Type              uint8 // 0 where the node gives none
	From              Optional[Address]
	To                Optional[Address]
	ContractAddress   Optional[Address]
	Status            Optional[uint64] // 1 for success; absent before Byzantium
	PostState         []byte           // what stood for the status until then
	GasUsed           int64
	CumulativeGasUsed uint64
	EffectiveGasPrice Optional[uint256.Int]
	Bloom             Optional[types.Bloom]

	// OP Stack deposits.
	DepositNonce, DepositVersion Optional[uint64]
}
