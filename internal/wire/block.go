package wire

import (
	"bytes"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/go-faster/jx"

	"sluice/internal/chain"
)

// Header reads a block that lists its transactions' hashes, or none.
func Header(d *jx.Decoder) (*chain.Header, error) {
	return decode(d, "header", func(r *reader) *chain.Header {
		return r.header(func() []chain.Hash { return list(r, (*reader).listedHash) })
	})
}

// listedHash also takes a whole transaction, which some nodes send unasked.
func (r *reader) listedHash(h *chain.Hash) {
	if r.d.Next() != jx.Object {
		r.hash(h)
		return
	}
	var tx chain.Transaction
	r.transaction(&tx)
	*h = tx.Hash
}

// Block reads a block with whole transactions.
func Block(d *jx.Decoder) (*chain.Block, error) {
	return decode(d, "block", func(r *reader) *chain.Block {
		b := new(chain.Block)
		b.Header = r.header(func() []chain.Hash {
			b.Transactions = list(r, (*reader).transaction)
			hashes := make([]chain.Hash, len(b.Transactions))
			for i := range hashes {
				hashes[i] = b.Transactions[i].Hash
			}
			return hashes
		})
		if b.Transactions == nil {
			r.failf("a block has no transactions field")
		}
		return b
	})
}

func (r *reader) header(transactions func() []chain.Hash) *chain.Header {
	h := new(chain.Header)
	var seen uint
	r.object(func(key []byte) {
		switch string(key) {
		case "number":
			seen |= 1 << 0
			h.Number = r.position()
		case "hash":
			seen |= 1 << 1
			r.hash(&h.Hash)
		case "parentHash":
			seen |= 1 << 2
			r.hash(&h.ParentHash)
		case "timestamp":
			seen |= 1 << 3
			timestamp := uint64(r.time())
			if h.Time = chain.ConvertToSeconds(timestamp); uint64(h.Time) != timestamp {
				h.RawTime = timestamp
			}
		case "transactions":
			h.TxHashes = transactions()
		default:
			r.optionalHeaderField(h, key)
		}
	})
	r.require(seen, "a block", "number", "hash", "parentHash", "timestamp")
	return h
}

func (r *reader) optionalHeaderField(h *chain.Header, key []byte) {
	switch string(key) {
	case "logsBloom":
		if bloom := new(types.Bloom); r.maybe(bloom[:]) {
			h.Bloom = bloom
		}
	case "miner":
		r.maybeAddress(&h.Miner)
	case "stateRoot":
		r.maybeHash(&h.StateRoot)
	case "transactionsRoot":
		r.maybeHash(&h.TxRoot)
	case "receiptsRoot":
		r.maybeHash(&h.ReceiptsRoot)
	case "gasLimit":
		h.GasLimit = chain.Some(r.uint64())
	case "gasUsed":
		h.GasUsed = chain.Some(r.uint64())
	case "size":
		h.Size = chain.Some(r.position())
	case "extraData":
		h.ExtraData = r.bytes()
	case "sha3Uncles":
		r.maybe(h.UncleHash[:])
	case "difficulty":
		h.Difficulty = r.uint256()
	case "mixHash":
		h.MixHash = r.seal()
	case "nonce":
		h.Nonce = r.seal()
	case "auraSeal", "signature": // Erigon's name, and Nethermind's
		h.AuraSeal = r.seal()
	case "auraStep":
		h.AuraStep = chain.Some(r.uint64())
	case "step":
		if r.d.Next() == jx.Number {
			h.AuraStep = chain.Some(r.uint64())
		} else {
			r.skip()
		}
	case "baseFeePerGas":
		h.BaseFee = chain.Some(r.uint256())
	case "withdrawalsRoot":
		r.maybeHash(&h.WithdrawalsRoot)
	case "blobGasUsed":
		h.BlobGasUsed = chain.Some(r.uint64())
	case "excessBlobGas":
		h.ExcessBlobGas = chain.Some(r.uint64())
	case "parentBeaconBlockRoot":
		r.maybeHash(&h.BeaconRoot)
	case "requestsHash":
		r.maybeHash(&h.RequestsHash)
	case "blockAccessListHash":
		r.maybeHash(&h.AccessListHash)
	case "slotNumber":
		h.SlotNumber = chain.Some(r.uint64())
	default:
		r.skip()
	}
}

// seal reads bytes that only the header's hash needs. Chains with a consensus
// of their own put anything there, so what is not bytes counts as absent.
func (r *reader) seal() []byte {
	raw, err := r.d.Raw()
	if r.check(err); err != nil {
		return nil
	}
	text, ok := bytes.CutPrefix(bytes.Trim(raw, " \t\r\n\""), []byte("0x"))
	data := r.allocate(len(text) / 2)
	if !ok || len(text)%2 != 0 || !unhex(data, text) {
		return nil
	}
	return data
}
