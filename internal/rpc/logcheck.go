package rpc

import (
	"sluice/internal/chain"
)

// checkAsked finds a log that was not asked for.
func checkAsked(logs []chain.Log, f *chain.Filter, span chain.Span) *fault {
	for i := range logs {
		if l := &logs[i]; !span.Contains(l.BlockNumber) {
			return faultf(invalid, "asked for %s, it gave a log of block %d", span, l.BlockNumber)
		} else if !f.Matches(l) {
			return faultf(invalid, "log %d of block %d does not match the filter", l.Index, l.BlockNumber)
		}
	}
	return nil
}

// check sorts the logs and makes sure that they are of one branch.
func (s search) check(endpoint string, span chain.Span, logs []chain.Log) (finding, *fault) {
	for i := range logs {
		if logs[i].Time < 0 || logs[i].Time > chain.MaxTime {
			logs[i].Time = 0 // The header will say.
		}
	}
	logs, clash := chain.SortLogs(logs)
	for i := range logs {
		l, before := &logs[i], &logs[max(0, i-1)]
		if l.BlockNumber == s.witness.Number && l.BlockHash != s.witness.Hash ||
			l.BlockNumber == before.BlockNumber && l.BlockHash != before.BlockHash {
			return finding{}, faultf(otherBranch, "block %d has more than one hash in its answer", l.BlockNumber)
		}
	}
	if !timesAgree(logs) {
		for i := range logs {
			logs[i].Time = 0
		}
	}
	return finding{Answer: Answer{span, logs, endpoint}, clash: clash}, nil
}

// timesAgree reports whether each block has one time, and time does not run backwards.
func timesAgree(sorted []chain.Log) bool {
	var last *chain.Log
	for i := range sorted {
		l := &sorted[i]
		if l.Time == 0 {
			continue
		}
		if last != nil && (l.Time < last.Time || l.Time > last.Time && l.BlockNumber == last.BlockNumber) {
			return false
		}
		last = l
	}
	return true
}
