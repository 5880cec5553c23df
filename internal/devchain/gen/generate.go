package gen

import (
	"iter"
	"runtime"
	"sync"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/devchain/ledger"
)

// generate yields the blocks of a whole chain, starting at genesis.
func generate(spec Spec) iter.Seq[*ledger.Block] {
	const batch = 256
	return func(yield func(*ledger.Block) bool) {
		work, sealer := spec.newWorkload(), newSealer(spec)
		var parent common.Hash
		for start := uint64(0); start <= spec.head(); start += batch {
			var drafts []*draft
			for n := start; n < start+batch && n <= spec.head(); n++ {
				d := generatedDraft(spec.Seed, n, spec.timeOf(n))
				if n > 0 && n <= spec.lastEventBlock() {
					work.fill(d)
				}
				drafts = append(drafts, d)
			}
			for _, s := range sealer.sealAll(drafts) {
				b := s.link(parent)
				if parent = b.Hash; !yield(b) {
					return
				}
			}
		}
	}
}

func generatedDraft(seed, number, time uint64) *draft {
	return &draft{dice: newDice(seed, "block", number), number: number, time: time}
}

// sealAll seals drafts on every core; signing is most of the generation time.
func (s *sealer) sealAll(drafts []*draft) []sealed {
	out := make([]sealed, len(drafts))
	workers := runtime.GOMAXPROCS(0)
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for i := w; i < len(drafts); i += workers {
				out[i] = s.seal(drafts[i])
			}
		})
	}
	wg.Wait()
	return out
}
