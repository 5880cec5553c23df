// Package rollup keeps a table equal to its select, grouped by its key.
//
// At block N, the select sees its sources through block N. A step merges the select's
// rows for the new blocks, and corrects the rows of earlier blocks that those change.
package rollup

import (
	"context"
	"encoding/json"
	"fmt"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/store"
	"sluice/internal/store/sqlcheck"
)

// Definition is stored with the cursor, and is all that a step needs. A change rebuilds the table.
type Definition struct {
	Select string                   `json:"select"`
	Merge  map[string]config.Merger `json:"merge"`
	// Joins is true if a step may read rows outside its own blocks.
	Joins bool `json:"joins,omitempty"`
	// HasComputedLogIndex is true if log_index can be any integer.
	HasComputedLogIndex bool `json:"has_computed_log_index,omitempty"`

	// Template is nil if filtering the select's output keeps it from reading later blocks.
	Template          *sqlcheck.Template    `json:"template,omitempty"`
	Dependencies      []sqlcheck.Dependency `json:"dependencies,omitempty"`
	HasAnchorLogIndex bool                  `json:"has_anchor_log_index,omitempty"` // set only with Dependencies
}

// HasJoin reports whether a step of the rollup c may read rows outside its own blocks.
func HasJoin(c *store.Cursor) bool {
	var definition struct{ Joins bool }
	return json.Unmarshal(c.Definition, &definition) == nil && definition.Joins
}

const (
	// MaxStepBlockCount keeps a position within a step to 63 bits, with 36 for the log index.
	MaxStepBlockCount = 1 << 26
	// Without fresh statistics, a step of more blocks than this is planned for many
	// rows, with hashes. Old ones would have the planner expect hardly any.
	bulkBlockCount = 64
)

// Updater advances one rollup on one chain.
type Updater struct {
	statements
	chainID       int64
	finalBlock    int64
	hasStatistics bool
}

// NewUpdater returns an Updater that journals the blocks above finalBlock.
// hasStatistics says that the sources' statistics cover the blocks that it will be given.
func NewUpdater(db *store.Store, chainID int64, c *store.Cursor, finalBlock int64, hasStatistics bool) (*Updater, error) {
	s, err := newStatements(db, c)
	return &Updater{s, chainID, finalBlock, hasStatistics}, err
}

// ProcessRange takes the rollup through blocks. Each block above finalBlock is a step
// of its own, so that it can be unwound to.
func (u *Updater) ProcessRange(ctx context.Context, pipeline *store.Pipeline, blocks chain.Span) error {
	if history := blocks.Within(chain.Span{Last: u.finalBlock}); !history.Empty() {
		if err := u.correctEarlierBlocks(ctx, pipeline, history, false); err != nil {
			return err
		}
		isHashed := history.Len() > bulkBlockCount && !u.hasStatistics
		pipeline.Queue(buildSettings(!isHashed, !isHashed))
		pipeline.Queue(fmt.Sprintf("with delta as materialized (%s) %s", u.buildDelta(), u.buildMerge()), u.chainID, history.First, history.Last)
	}
	recent := blocks.After(u.finalBlock)
	if recent.Empty() {
		return nil
	}
	pipeline.Queue(buildSettings(true, true))
	statement := fmt.Sprintf("with delta as (%s), journalled as (%s) %s", u.buildDelta(), u.buildJournal(), u.buildMerge())
	for _, block := range recent.Numbers() {
		if err := u.correctEarlierBlocks(ctx, pipeline, chain.Span{First: block, Last: block}, true); err != nil {
			return err
		}
		pipeline.Queue(statement, u.chainID, block, block)
	}
	return nil
}

func buildSettings(enableNestedLoop, enableSort bool) string {
	return fmt.Sprintf(`select set_config('timezone', 'UTC', true), set_config('work_mem', '128MB', true),
		set_config('enable_nestloop', '%t', true), set_config('enable_sort', '%t', true)`, enableNestedLoop, enableSort)
}

// correctEarlierBlocks applies the late rows in blocks to the rows of the blocks before them.
func (u *Updater) correctEarlierBlocks(ctx context.Context, pipeline *store.Pipeline, blocks chain.Span, isJournalled bool) error {
	if len(u.definition.Dependencies) == 0 {
		return nil
	}
	// The planner cannot estimate the changed keys of many blocks, and joins records only by sorting or by nested loops.
	isBulk := blocks.Len() > bulkBlockCount
	pipeline.Queue(buildSettings(!isBulk, true))
	probe := sqlcheck.Probe{
		Schema: u.db.GetSchema(), ChainID: u.chainID, WithLogIndex: u.definition.HasAnchorLogIndex,
		AnchorBlocks: chain.Span{Last: blocks.First - 1}, LateBlocks: blocks,
	}
	// As constants, the candidates give the planner their count, and reach every arm of a union.
	const candidatesQuery = `
		select format('block_number = any (%%L::bigint[])', array_agg(distinct block_number)) ||
		       case when %t then format(' and log_index = any (%%L::bigint[])', array_agg(distinct log_index)) else '' end
		from (%s) candidates (block_number, log_index) having count(*) > 0`
	filter, err := pipeline.QueryText(ctx, fmt.Sprintf(candidatesQuery, probe.WithLogIndex, probe.BuildQuery(u.definition.Dependencies)))
	if err == nil && filter != "" {
		pipeline.Queue(u.buildCorrection(filter, isJournalled, isBulk), u.chainID, blocks.First, blocks.Last)
	}
	return err
}
