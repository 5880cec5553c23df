package proof

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/holiman/uint256"

	"sluice/internal/chain"
)

// ErrNeedsReceipts comes with ErrMismatch when a block has a transaction of a
// new type. Fetch the block's receipts and check it again.
var ErrNeedsReceipts = errors.New("only the block's receipts can show that the type is real")

// Transactions checks each transaction's hash, chain id and sender, and the
// transactions root. Recovering senders is by far the dearest part.
//
// A type that we cannot encode leaves that transaction and the root unchecked,
// so a node could hide behind one. The receipts root covers each type, and so,
// where TypesListed, a type outside the dialect passes only with receipts that
// prove it: a fork that adds a type does not stop us, and a node cannot invent
// one. On any chain, a type is refused if the hash is that of one we can encode.
func (r Rules) Transactions(chainID int64, b *chain.Block) error {
	checkRoot := r.applies(r.TxRoot, b.Header) && usable(b.TxRoot)
	if !r.applies(r.TxRoot, b.Header) && !r.applies(r.Sender, b.Header) {
		return nil
	}
	txs := withoutStateSync(r.Dialect, b.Header, b.Transactions, func(tx *chain.Transaction) chain.Hash { return tx.Hash })
	var scratch bytes.Buffer
	needsProof := false
	for i := range txs {
		tx := &txs[i]
		if err := r.transaction(&scratch, uint64(chainID), tx); err != nil {
			return mismatch(b.Header, "transaction %d %w", i, err)
		}
		checkRoot = checkRoot && r.Dialect.encodes(tx.Type)
		needsProof = needsProof || r.TypesListed && !r.Dialect.lists(tx.Type)
	}
	if needsProof {
		return r.proveTypes(b, txs)
	}
	if !checkRoot {
		return nil
	}
	root := leaves{len(txs), func(i int, out *bytes.Buffer) {
		encode(out, txs[i].Type, func(e encoder) { e.transaction(&txs[i], txs[i].Type) })
	}}.root()
	if root != b.TxRoot.Value {
		return mismatch(b.Header, "its %d transactions give the root %s, not the header's %s", len(txs), root, b.TxRoot.Value)
	}
	return nil
}

func (r Rules) proveTypes(b *chain.Block, txs []chain.Transaction) error {
	if b.Receipts == nil {
		return mismatch(b.Header, "a transaction has a type unknown on this chain: %w", ErrNeedsReceipts)
	}
	proved, err := r.Receipts(b.Header, b.Receipts)
	if err != nil {
		return err
	}
	for i := range txs {
		if !proved || i >= len(b.Receipts) || b.Receipts[i].Type != txs[i].Type {
			return mismatch(b.Header, "the receipts root does not show that transaction %d has type %#x", i, txs[i].Type)
		}
	}
	return nil
}

func (r Rules) transaction(scratch *bytes.Buffer, chainID uint64, tx *chain.Transaction) error {
	hashAs := func(txType uint8) chain.Hash {
		return digest(scratch, txType, func(e encoder) { e.transaction(tx, txType) })
	}
	if !r.Dialect.encodes(tx.Type) {
		for txType := range uint8(polygonStateSync) {
			if r.Dialect.encodes(txType) && hashAs(txType) == tx.Hash {
				return fmt.Errorf("is said to have type %#x but hashes as type %#x", tx.Type, txType)
			}
		}
		return nil
	}
	if hash := hashAs(tx.Type); hash != tx.Hash {
		return fmt.Errorf("hashes to %s, not to its hash %s", hash, tx.Hash)
	}
	if id, bound := boundChain(tx); bound && id != (uint256.Int{chainID}) {
		return fmt.Errorf("is for chain %s, not %d", id.Dec(), chainID)
	}
	if r.Sender != Holds || !r.Dialect.signs(tx) {
		return nil
	}
	from, err := sender(scratch, tx)
	if err != nil {
		return fmt.Errorf("has a bad signature: %w", err)
	}
	if from != tx.From {
		return fmt.Errorf("is signed by %s, not by %s", from, tx.From)
	}
	return nil
}

// firstBoundV is the least v that holds a chain id (EIP-155).
const firstBoundV = 35

// boundChain returns the chain that tx's hash ties it to, if any.
func boundChain(tx *chain.Transaction) (id uint256.Int, bound bool) {
	if tx.Type != types.LegacyTxType {
		return tx.ChainID.Value, tx.Type != opDeposit
	}
	if tx.V.LtUint64(firstBoundV) {
		return id, false
	}
	return *id.Rsh(id.SubUint64(&tx.V, firstBoundV), 1), true
}

// parity reads the signature's recovery bit. Some nodes give a typed
// transaction's v in the legacy form, in which an odd number means 0.
func parity(tx *chain.Transaction) uint64 {
	switch {
	case tx.Type != types.LegacyTxType && tx.YParity.Valid:
		return tx.YParity.Value
	case tx.V.LtUint64(27):
		return tx.V.Uint64()
	}
	return ^tx.V.Uint64() & 1
}

func sender(scratch *bytes.Buffer, tx *chain.Transaction) (chain.Address, error) {
	signed := digest(scratch, tx.Type, func(e encoder) {
		e.signedFields(tx, tx.Type)
		if id, bound := boundChain(tx); bound && tx.Type == types.LegacyTxType {
			e.numbers(&id, new(uint256.Int), new(uint256.Int))
		}
	})
	var signature [crypto.SignatureLength]byte
	tx.R.PutUint256(signature[:32])
	tx.S.PutUint256(signature[32:64])
	signature[crypto.RecoveryIDOffset] = byte(parity(tx))
	key, err := crypto.Ecrecover(signed[:], signature[:])
	if err != nil {
		return chain.Address{}, err
	}
	return chain.Address(crypto.Keccak256(key[1:])[12:]), nil
}
