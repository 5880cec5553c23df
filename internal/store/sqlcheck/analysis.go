package sqlcheck

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// Analysis says how a query's rows relate to the blocks of its sources.
//
// Each output row has an anchor: the source row whose block_number it has. A late
// row is a source row that affects an output row whose anchor is in an earlier block.
type Analysis struct {
	// Dependencies are the ways in which a row can be late. Without any, the output
	// for a block never changes once that block is stored.
	Dependencies []Dependency
	// HasSeveralScans is true if an output row can depend on more than one source row.
	HasSeveralScans bool
	// HasSourceLogIndex is true if log_index is always that of a source row, and
	// HasAnchorLogIndex if it is always the anchor's.
	HasSourceLogIndex, HasAnchorLogIndex bool
}

// Analyze requires that FindConstruct has returned nil. Its error is about the user's
// SQL, and is a clause that follows "the select".
func (q *Query) Analyze() (*Analysis, error) {
	t := &tracer{Query: q}
	branches := t.traceQuery(q.getRoot(), nil)
	if t.scanCount > maxScanCount {
		return nil, errors.New("joins too many arms of `union all` to be checked; split it into several entries")
	}
	a := &Analysis{HasSourceLogIndex: true, HasAnchorLogIndex: true}
	for _, b := range branches {
		if err := a.addBranch(b, q.getOutput(b, "chain_id"), q.getOutput(b, "block_number"), q.getOutput(b, "log_index")); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (q *Query) getOutput(b branch, name string) term {
	index := slices.IndexFunc(q.getRoot().fields["targetList"], func(target *node) bool { return target.getText("resname") == name })
	return getTerm(b.columns, index+1)
}

func (a *Analysis) addBranch(b branch, chainID, blockNumber, logIndex term) error {
	anchors := blockNumber.listChoices()
	if err := checkPosition(chainID, blockNumber); err != nil {
		return err
	}
	a.HasSeveralScans = a.HasSeveralScans || len(b.scans) > 1
	a.HasSourceLogIndex = a.HasSourceLogIndex && logIndex.isColumn("log_index") && !logIndex.isNullable()
	a.HasAnchorLogIndex = a.HasAnchorLogIndex && a.HasSourceLogIndex && logIndex.scan == blockNumber.scan
	for _, anchor := range anchors {
		for _, other := range b.scans {
			if other == anchor.scan {
				continue
			}
			path := newJoinPath(b, anchor.scan, other)
			if !path.isWithinChain() {
				return fmt.Errorf("can join a row of %s to a row of %s on another chain, whose blocks arrive independently; "+
					"add the equality of their chain_id to the join condition", anchor.scan.Name, other.Name)
			}
			// A row whose block is an argument of greatest() can only add rows at that block or later.
			isBound := blockNumber.isGreatest && slices.ContainsFunc(blockNumber.choices, func(t term) bool { return t.scan == other && !t.isNullable() })
			if isBound || path.isBackward() {
				continue
			}
			dependency := path.buildDependency()
			if !slices.ContainsFunc(a.Dependencies, func(d Dependency) bool { return reflect.DeepEqual(d, dependency) }) {
				a.Dependencies = append(a.Dependencies, dependency)
			}
		}
	}
	return nil
}

func checkPosition(chainID, blockNumber term) error {
	anchors := blockNumber.listChoices()
	if slices.ContainsFunc(anchors, func(t term) bool { return !t.isBlockNumber() || t.offset != 0 }) {
		return errors.New("has a block_number that is not the unchanged block number of an indexed table's row; " +
			"select that as block_number, and the computed value under another name")
	}
	isAnchorChain := func(t term) bool {
		return t.isColumn("chain_id") || t.isConstant && !slices.ContainsFunc(anchors, func(anchor term) bool {
			return !slices.Equal(anchor.scan.ChainIDs, []int64{t.offset})
		})
	}
	if slices.ContainsFunc(chainID.listChoices(), func(t term) bool { return !isAnchorChain(t) }) {
		return errors.New("has a chain_id that is not the unchanged chain_id of an indexed table's row; " +
			"select that as chain_id, and the computed value under another name")
	}
	if len(chainID.outerSides)+len(blockNumber.outerSides) > 0 {
		return errors.New("takes chain_id or block_number from the side of an outer join that can be null; " +
			"take both from the other side, or use coalesce()")
	}
	return nil
}
