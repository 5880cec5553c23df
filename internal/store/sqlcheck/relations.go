package sqlcheck

// ReadsUserTable reports whether the query reads, directly or through views, a table that sluice does not maintain.
func (q *Query) ReadsUserTable() bool {
	for oid, r := range q.relations {
		if _, isView := q.trees[oid]; r.source == nil && !isView {
			return true
		}
	}
	return false
}
