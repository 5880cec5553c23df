package proof

import (
	"github.com/ethereum/go-ethereum/core/types"

	"sluice/internal/chain"
)

// Bloom checks all of a block's logs, in order, against its bloom, and that
// their indexes have no gap. It is weaker than Receipts: it sees no data, and
// misses a last log whose bits others have set too. A zero or missing bloom
// says nothing, since some nodes do not fill it in.
func (r Rules) Bloom(h *chain.Header, logs []chain.Log) error {
	if !r.applies(r.LogsBloom, h) || !hasBloom(h) {
		return nil
	}
	logs = withoutStateSync(r.Dialect, h, logs, func(l *chain.Log) chain.Hash { return l.TxHash })
	// Only Polygon's system logs can be told from the rest.
	exact := !r.SystemLogs || r.Dialect == Polygon
	for i := 0; exact && i < len(logs); i++ {
		if err := logAt(h, &logs[i], int64(i)); err != nil {
			return err
		}
	}
	for i, bits := range bloomOf(logs) {
		if h.Bloom[i]&^bits != 0 {
			return mismatch(h, "the header's bloom shows a log that is not among the %d given", len(logs))
		}
		if exact && bits != h.Bloom[i] {
			return mismatch(h, "one of the %d logs given is not in the header's bloom", len(logs))
		}
	}
	return nil
}

func hasBloom(h *chain.Header) bool { return h.Bloom != nil && *h.Bloom != types.Bloom{} }

func bloomOf(logs []chain.Log) *types.Bloom {
	bloom := new(types.Bloom)
	var scratch [6]byte
	var previous *chain.Log // Neighbours often share values, and each costs a hash.
	for i := range logs {
		l := &logs[i]
		if previous == nil || l.Address != previous.Address {
			bloom.AddWithBuffer(l.Address[:], &scratch)
		}
		for t := range l.TopicCount {
			if previous == nil || t >= previous.TopicCount || l.Topics[t] != previous.Topics[t] {
				bloom.AddWithBuffer(l.Topics[t][:], &scratch)
			}
		}
		previous = l
	}
	return bloom
}
