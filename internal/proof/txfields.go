package proof

import (
	"cmp"

	"github.com/ethereum/go-ethereum/core/types"

	"sluice/internal/chain"
)

var noExtra chain.TxExtra

// transaction writes the fields that tx has as one of this type.
func (e encoder) transaction(tx *chain.Transaction, txType uint8) {
	switch extra := cmp.Or(tx.Extra, &noExtra); txType {
	case types.LegacyTxType:
		e.signedFields(tx, txType)
		e.numbers(&tx.V, &tx.R, &tx.S)
	case opDeposit:
		e.deposit(tx, extra)
	case arbitrumInternal:
		e.numbers(&tx.ChainID.Value)
		e.WriteBytes(tx.Input)
	case arbitrumRetry:
		e.retry(tx, extra)
	case arbitrumSubmit:
		e.submitRetryable(tx, extra)
	default:
		e.signedFields(tx, txType)
		e.WriteUint64(parity(tx))
		e.numbers(&tx.R, &tx.S)
	}
}

// signedFields writes one of Ethereum's own types up to its signature.
func (e encoder) signedFields(tx *chain.Transaction, txType uint8) {
	switch txType {
	case types.LegacyTxType:
		e.numbers(&tx.Nonce.Value, &tx.GasPrice.Value)
	case types.AccessListTxType:
		e.numbers(&tx.ChainID.Value, &tx.Nonce.Value, &tx.GasPrice.Value)
	default:
		e.numbers(&tx.ChainID.Value, &tx.Nonce.Value, &tx.MaxPriorityFeePerGas.Value, &tx.MaxFeePerGas.Value)
	}
	e.call(tx)
	if txType != types.LegacyTxType {
		e.accessList(tx.AccessList)
	}
	switch extra := cmp.Or(tx.Extra, &noExtra); txType {
	case types.BlobTxType:
		e.numbers(&extra.MaxFeePerBlobGas)
		e.hashes(extra.BlobHashes)
	case types.SetCodeTxType:
		e.authorizations(extra.Authorizations)
	}
}

func (e encoder) call(tx *chain.Transaction) {
	e.WriteUint64(tx.Gas)
	e.recipient(&tx.To)
	e.numbers(&tx.Value)
	e.WriteBytes(tx.Input)
}

func (e encoder) accessList(accesses []chain.Access) {
	list := e.List()
	for i := range accesses {
		entry := e.List()
		e.WriteBytes(accesses[i].Address[:])
		e.hashes(accesses[i].Keys)
		e.ListEnd(entry)
	}
	e.ListEnd(list)
}

func (e encoder) authorizations(authorizations []chain.Authorization) {
	list := e.List()
	for i := range authorizations {
		a, entry := &authorizations[i], e.List()
		e.numbers(&a.ChainID)
		e.WriteBytes(a.Address[:])
		e.WriteUint64(a.Nonce)
		e.numbers(&a.YParity, &a.R, &a.S)
		e.ListEnd(entry)
	}
	e.ListEnd(list)
}

func (e encoder) deposit(tx *chain.Transaction, extra *chain.TxExtra) {
	e.WriteBytes(extra.SourceHash[:])
	e.WriteBytes(tx.From[:])
	e.recipient(&tx.To)
	e.numbers(&extra.Mint, &tx.Value)
	e.WriteUint64(tx.Gas)
	e.WriteBool(extra.IsSystem)
	e.WriteBytes(tx.Input)
}

func (e encoder) retry(tx *chain.Transaction, extra *chain.TxExtra) {
	e.numbers(&tx.ChainID.Value, &tx.Nonce.Value)
	e.WriteBytes(tx.From[:])
	e.numbers(&tx.MaxFeePerGas.Value)
	e.call(tx)
	e.WriteBytes(extra.TicketID[:])
	e.WriteBytes(extra.RefundTo[:])
	e.numbers(&extra.MaxRefund, &extra.SubmissionFeeRefund)
}

func (e encoder) submitRetryable(tx *chain.Transaction, extra *chain.TxExtra) {
	e.numbers(&tx.ChainID.Value)
	e.WriteBytes(extra.RequestID[:])
	e.WriteBytes(tx.From[:])
	e.numbers(&extra.L1BaseFee, &extra.DepositValue, &tx.MaxFeePerGas.Value)
	e.WriteUint64(tx.Gas)
	e.recipient(&extra.RetryTo)
	e.numbers(&extra.RetryValue)
	e.WriteBytes(extra.Beneficiary[:])
	e.numbers(&extra.MaxSubmissionFee)
	e.WriteBytes(extra.RefundTo[:])
	e.WriteBytes(extra.RetryData)
}
