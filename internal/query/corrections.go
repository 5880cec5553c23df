package query

import (
	"context"
	"fmt"

	"sluice/internal/store"
)

// checkCorrections fails a poll of a rollup if a late row has changed or deleted a row since
// its last page: such a row need not move to the end of chain order. It must precede resume.
func (p *plan) checkCorrections(ctx context.Context, s *store.Snapshot) error {
	if p.table.Select == "" || p.table.Journal == "" || p.byColumn || !p.Ascending {
		return nil
	}
	for _, coverage := range p.chains {
		firstUnseenBlock := p.at.Chains[coverage.ChainID].Horizon
		if firstUnseenBlock == 0 || coverage.Indexed < firstUnseenBlock {
			continue
		}
		block, err := s.GetLastCorrection(ctx, p.table.Name, coverage.ChainID)
		if err != nil {
			return err
		}
		if block >= firstUnseenBlock {
			return fmt.Errorf("%w: block %d of %s joined to earlier rows, and may have changed any row of %s; %s",
				ErrStale, block, coverage.Chain, p.table.Name, startOver)
		}
	}
	return nil
}
