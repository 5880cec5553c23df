package gen

import (
	"encoding/json"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/trie"

	"sluice/internal/devchain/ledger"
)

// A sealer turns drafts into blocks. It is safe for concurrent use.
type sealer struct {
	spec    Spec
	signer  types.Signer
	senders []func() sender
}

func newSealer(spec Spec) *sealer {
	return &sealer{spec, types.LatestSignerForChainID(bigOf(spec.ChainID)), newSenders(spec.Seed)}
}

// sealed is a block that lacks only its parent hash, and so its own.
type sealed struct {
	header *types.Header
	block  *ledger.Block
}

func (s sealed) link(parent common.Hash) *ledger.Block {
	s.header.ParentHash = parent
	s.block.ParentHash, s.block.Hash = parent, s.header.Hash()
	return s.block
}

func (s *sealer) seal(d *draft) sealed {
	var (
		baseFee     = 500_000_000 + d.Uint64N(100_000_000)
		firstSender = d.IntN(senderCount)
		body        = ledger.Body{Created: d.created}
		gethBody    = types.Body{Withdrawals: s.withdrawals(d)}
		receipts    []*types.Receipt
		gasUsed     uint64
	)
	for i, draftTx := range d.txs {
		from := s.senders[(firstSender+i)%senderCount]()
		tx := s.sign(d, draftTx, from, baseFee)
		gasUsed += draftTx.gasUsed()
		receipt := &types.Receipt{
			Type:              tx.Type(),
			Status:            uint64(boolToInt(!draftTx.failed)),
			GasUsed:           draftTx.gasUsed(),
			CumulativeGasUsed: gasUsed,
			Logs:              draftTx.logs,
		}
		receipt.Bloom = types.CreateBloom(receipt)
		gethBody.Transactions, receipts = append(gethBody.Transactions, tx), append(receipts, receipt)
		flatten(&body, tx, receipt, from.address, baseFee)
	}
	for _, w := range gethBody.Withdrawals {
		body.Withdrawals = append(body.Withdrawals, *w)
	}

	beaconRoot := d.hash()
	block := types.NewBlock(&types.Header{
		Number:           bigOf(d.number),
		Time:             d.time,
		Coinbase:         d.member("builder", 20),
		Root:             d.hash(),
		MixDigest:        d.hash(),
		Difficulty:       bigOf(0),
		GasLimit:         ledger.GasLimit,
		GasUsed:          gasUsed,
		Extra:            []byte(ledger.ExtraData),
		BaseFee:          bigOf(baseFee),
		BlobGasUsed:      new(uint64),
		ExcessBlobGas:    new(uint64),
		ParentBeaconRoot: &beaconRoot,
		RequestsHash:     &types.EmptyRequestsHash,
	}, &gethBody, receipts, trie.NewStackTrie(nil))

	h := block.Header()
	return sealed{h, ledger.Pack(ledger.Block{
		Number: d.number, Time: h.Time, GasUsed: gasUsed, BaseFee: baseFee, Size: block.Size(),
		StateRoot: h.Root, MixHash: h.MixDigest, BeaconRoot: beaconRoot, Miner: h.Coinbase,
		TxRoot: h.TxHash, ReceiptRoot: h.ReceiptHash, WithdrawalsRoot: *h.WithdrawalsHash, Bloom: h.Bloom,
		HasEvents: d.hasEvents,
	}, &body)}
}

func (s *sealer) withdrawals(d *draft) []*types.Withdrawal {
	list := make([]*types.Withdrawal, workloads[s.spec.Workload].withdrawals)
	for i := range list {
		index := d.number*uint64(len(list)) + uint64(i)
		list[i] = &types.Withdrawal{
			Index:     index,
			Validator: index % 1_000_000,
			Address:   d.member("staker", 1000),
			Amount:    15_000_000 + d.Uint64N(5_000_000),
		}
	}
	return list
}

// flatten appends a transaction and its receipt to a record's body.
func flatten(body *ledger.Body, tx *types.Transaction, receipt *types.Receipt, from common.Address, baseFee uint64) {
	v, r, s := tx.RawSignatureValues()
	flat := ledger.Tx{
		Hash: tx.Hash(), Type: tx.Type(), ChainID: tx.ChainId().Uint64(), From: from,
		V: v.Uint64(), R: common.BigToHash(r), S: common.BigToHash(s),
		Nonce: tx.Nonce(), Value: tx.Value().Uint64(), Input: body.Store(tx.Data()),
		Gas: tx.Gas(), FeeCap: tx.GasFeeCap().Uint64(), TipCap: tx.GasTipCap().Uint64(),
		Status: uint8(receipt.Status), GasUsed: receipt.GasUsed, CumulativeGas: receipt.CumulativeGasUsed,
		Bloom: receipt.Bloom, FirstLog: uint32(len(body.Logs)), LogCount: uint32(len(receipt.Logs)),
	}
	flat.EffectivePrice = min(flat.FeeCap, baseFee+flat.TipCap)
	if to := tx.To(); to != nil {
		flat.To = *to
	} else {
		flat.To, flat.Creates = crypto.CreateAddress(from, tx.Nonce()), true
		body.Created = append(body.Created, flat.To)
	}
	accessList := []byte("[]")
	if len(tx.AccessList()) > 0 {
		accessList, _ = json.Marshal(tx.AccessList()) // hashes and addresses always encode
	}
	flat.AccessListJSON = body.Store(accessList)

	for _, l := range receipt.Logs {
		log := ledger.Log{Address: l.Address, Tx: uint16(len(body.Txs)), Data: body.Store(l.Data)}
		log.TopicCount = uint8(copy(log.Topics[:], l.Topics))
		body.Logs = append(body.Logs, log)
	}
	body.Txs = append(body.Txs, flat)
}
