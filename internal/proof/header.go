package proof

import (
	"bytes"

	"github.com/ethereum/go-ethereum/core/types"

	"sluice/internal/chain"
)

// Header checks that h's fields hash to h.Hash.
func (r Rules) Header(h *chain.Header) error {
	if !r.applies(r.HeaderHash, h) {
		return nil
	}
	if hash := digest(new(bytes.Buffer), 0, func(e encoder) { e.header(h) }); hash != h.Hash {
		return mismatch(h, "the header hashes to %s, not to its hash %s", hash, h.Hash)
	}
	return nil
}

func (e encoder) header(h *chain.Header) {
	bloom := h.Bloom
	if bloom == nil {
		bloom = new(types.Bloom)
	}
	for _, field := range [][]byte{
		h.ParentHash[:], h.UncleHash[:], h.Miner.Value[:], h.StateRoot.Value[:], h.TxRoot.Value[:], h.ReceiptsRoot.Value[:], bloom[:],
	} {
		e.WriteBytes(field)
	}
	e.WriteUint256(&h.Difficulty)
	for _, field := range []uint64{uint64(h.Number), h.GasLimit.Value, h.GasUsed.Value, max(uint64(h.Time), h.RawTime)} {
		e.WriteUint64(field)
	}
	e.WriteBytes(h.ExtraData)
	if h.AuraStep.Valid && len(h.AuraSeal) > 0 {
		e.WriteUint64(h.AuraStep.Value)
		e.WriteBytes(h.AuraSeal)
	} else {
		e.WriteBytes(h.MixHash)
		e.WriteBytes(h.Nonce)
	}
	e.forkFields(h)
}

// forkFields writes up to the last field that is present. One that is absent
// before it is written empty.
func (e encoder) forkFields(h *chain.Header) {
	skipped := 0
	present := func(valid bool) bool {
		if !valid {
			skipped++
			return false
		}
		for ; skipped > 0; skipped-- {
			e.WriteBytes(nil)
		}
		return true
	}
	hash := func(field *chain.Optional[chain.Hash]) {
		if present(field.Valid) {
			e.WriteBytes(field.Value[:])
		}
	}
	number := func(field chain.Optional[uint64]) {
		if present(field.Valid) {
			e.WriteUint64(field.Value)
		}
	}
	if present(h.BaseFee.Valid) {
		e.WriteUint256(&h.BaseFee.Value)
	}
	hash(&h.WithdrawalsRoot)
	number(h.BlobGasUsed)
	number(h.ExcessBlobGas)
	hash(&h.BeaconRoot)
	hash(&h.RequestsHash)
	hash(&h.AccessListHash)
	number(h.SlotNumber)
}
