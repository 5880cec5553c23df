package proof

import (
	"encoding/binary"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"

	"sluice/internal/chain"
)

// The transaction types that dialects add.
const (
	arbitrumDeposit  = 0x64
	arbitrumUnsigned = 0x65
	arbitrumContract = 0x66
	arbitrumRetry    = 0x68
	arbitrumSubmit   = 0x69
	arbitrumInternal = 0x6a
	opDeposit        = 0x7e
	polygonStateSync = 0x7f
)

// encodes reports whether we can hash transactions of this type.
func (d Dialect) encodes(txType uint8) bool {
	switch txType {
	case opDeposit:
		return d == OPStack
	case arbitrumRetry, arbitrumSubmit, arbitrumInternal:
		return d == Arbitrum
	}
	return txType <= types.SetCodeTxType
}

// lists reports whether the dialect has this type, whether or not we can hash it.
func (d Dialect) lists(txType uint8) bool {
	switch txType {
	case arbitrumDeposit, arbitrumUnsigned, arbitrumContract:
		return d == Arbitrum
	case polygonStateSync:
		return d == Polygon
	}
	return d.encodes(txType)
}

// signs reports whether tx must have a signature that we can check. Before
// Bedrock, OP Mainnet sent messages from its parent chain unsigned, as type 0.
func (d Dialect) signs(tx *chain.Transaction) bool {
	return tx.Type <= types.SetCodeTxType && (d != OPStack || tx.Type != types.LegacyTxType || !tx.R.IsZero())
}

// stateSyncHash names the transaction that Polygon's nodes made up, until the
// Madhugiri fork, to hold a block's state-sync logs. No root or bloom covers it.
func stateSyncHash(h *chain.Header) chain.Hash {
	return crypto.Keccak256Hash([]byte("matic-bor-receipt-"), binary.BigEndian.AppendUint64(nil, uint64(h.Number)), h.Hash[:])
}

// withoutStateSync drops what belongs to that transaction, which comes last.
func withoutStateSync[T any](d Dialect, h *chain.Header, list []T, txHash func(*T) chain.Hash) []T {
	if d != Polygon {
		return list
	}
	for hash := stateSyncHash(h); len(list) > 0 && txHash(&list[len(list)-1]) == hash; {
		list = list[:len(list)-1]
	}
	return list
}
