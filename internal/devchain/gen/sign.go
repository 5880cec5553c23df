package gen

import (
	"crypto/ecdsa"
	"math/big"
	"sync"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
)

// senderCount exceeds the transactions of any block, so no sender appears twice
// in one and the block number can serve as its nonce.
const senderCount = 1024

type sender struct {
	key     *ecdsa.PrivateKey
	address common.Address
}

// newSenders derives each key on first use, since a short chain needs few.
func newSenders(seed uint64) []func() sender {
	senders := make([]func() sender, senderCount)
	for i := range senders {
		senders[i] = sync.OnceValue(func() sender {
			key := crypto.ToECDSAUnsafe(derive(seed, "sender", uint64(i)).Bytes())
			return sender{key, crypto.PubkeyToAddress(key.PublicKey)}
		})
	}
	return senders
}

// gasUsed is plausible for the transaction's size; nothing is executed.
func (tx *draftTx) gasUsed() uint64 {
	return uint64(21_000 + 16*len(tx.input) + 22_000*len(tx.logs) + 8_000*len(tx.accessList))
}

// sign picks a type and fees for tx and signs it.
func (s *sealer) sign(d *draft, tx *draftTx, from sender, baseFee uint64) *types.Transaction {
	var (
		tip     = 1_000_000 + d.Uint64N(2_000_000_000)
		gas     = tx.gasUsed() + d.Uint64N(tx.gasUsed()/2)
		price   = bigOf(baseFee + tip)
		value   = bigOf(tx.value)
		chainID = s.signer.ChainID()
		data    types.TxData
	)
	switch {
	case !d.percent(12):
		data = &types.DynamicFeeTx{ChainID: chainID, Nonce: d.number, GasTipCap: bigOf(tip), GasFeeCap: bigOf(2*baseFee + tip),
			Gas: gas, To: tx.to, Value: value, Data: tx.input, AccessList: tx.accessList}
	case tx.accessList != nil:
		data = &types.AccessListTx{ChainID: chainID, Nonce: d.number, GasPrice: price,
			Gas: gas, To: tx.to, Value: value, Data: tx.input, AccessList: tx.accessList}
	default:
		data = &types.LegacyTx{Nonce: d.number, GasPrice: price, Gas: gas, To: tx.to, Value: value, Data: tx.input}
	}
	return types.MustSignNewTx(from.key, s.signer, data)
}

func bigOf(n uint64) *big.Int { return new(big.Int).SetUint64(n) }
