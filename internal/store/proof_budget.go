package store

import (
	"math"
	"time"
)

// defaultCallsPerBlock is an estimate for mainnet, whose blooms match about half of all blocks.
const defaultCallsPerBlock = 1.5

// ProofBudget is the stored state of a chain's background proof.
type ProofBudget struct {
	MaxCallsPerDay  int64     `json:"max_calls_per_day"`
	Day             string    `json:"day,omitempty"` // the UTC date that DayCallCount is for
	DayCallCount    int64     `json:"day_call_count"`
	PausedUntil     time.Time `json:"paused_until,omitzero"`
	RemainingBlocks int64     `json:"remaining_blocks"`

	// The totals of the steps that succeeded, for estimates.
	TotalCallCount  int64 `json:"total_call_count"`
	TotalBlockCount int64 `json:"total_block_count"`
}

func formatDay(now time.Time) string { return now.UTC().Format(time.DateOnly) }

// CountCallsToday returns the calls made on the UTC day of now.
func (b ProofBudget) CountCallsToday(now time.Time) int64 {
	if b.Day != formatDay(now) {
		return 0
	}
	return b.DayCallCount
}

// AddCalls counts calls that were made at now.
func (b *ProofBudget) AddCalls(now time.Time, callCount int64) {
	b.DayCallCount = b.CountCallsToday(now) + callCount
	b.Day = formatDay(now)
}

// EstimateCallsPerBlock returns the average cost of a proof.
func (b ProofBudget) EstimateCallsPerBlock() float64 {
	if b.TotalBlockCount == 0 {
		return defaultCallsPerBlock
	}
	return float64(b.TotalCallCount) / float64(b.TotalBlockCount)
}

// BackgroundProofStatus is the progress of a chain's background proof.
type BackgroundProofStatus struct {
	RemainingBlocks int64      `json:"remaining_blocks" doc:"Stored blocks that are still to be proved."`
	CallsToday      int64      `json:"calls_today" doc:"Calls made on this UTC day."`
	MaxCallsPerDay  int64      `json:"max_calls_per_day" doc:"The chain's max_proof_calls_per_day; raise it to finish sooner."`
	EstimatedDays   *int64     `json:"estimated_days,omitempty" doc:"How many days of calls the remaining blocks need. Absent if the limit is 0."`
	PausedUntil     *time.Time `json:"paused_until,omitempty" doc:"Set after a quota error, or a refusal by the endpoint."`
}

// GetStatus returns nil if no block remains.
func (b ProofBudget) GetStatus(now time.Time) *BackgroundProofStatus {
	if b.RemainingBlocks == 0 {
		return nil
	}
	status := &BackgroundProofStatus{RemainingBlocks: b.RemainingBlocks, CallsToday: b.CountCallsToday(now), MaxCallsPerDay: b.MaxCallsPerDay}
	if b.MaxCallsPerDay > 0 {
		status.EstimatedDays = new(int64(math.Ceil(float64(b.RemainingBlocks) * b.EstimateCallsPerBlock() / float64(b.MaxCallsPerDay))))
	}
	if now.Before(b.PausedUntil) {
		status.PausedUntil = &b.PausedUntil
	}
	return status
}
