package ens

import (
	"context"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"

	"sluice"
	"sluice/ens/index"
)

type historyQuestion struct {
	Limit  int    `query:"limit" default:"25" minimum:"1" maximum:"100"`
	Cursor string `query:"cursor" doc:"The next_cursor of the page before. It is a position, so any node takes it."`
}

// Position is where on the chain something happened.
type Position struct {
	Block     int64       `json:"block_number"`
	LogIndex  int64       `json:"log_index"`
	Timestamp int64       `json:"timestamp"`
	TxHash    sluice.Hash `json:"tx_hash"`
}

func (p *Position) targets() []any { return []any{&p.Block, &p.LogIndex, &p.Timestamp, &p.TxHash} }

// A history is rows of the handler's lists, together with their logs.
type history struct {
	// query takes the name's node, the chain ID, the block number and log index that rows
	// must precede, a limit, and the two arrays of listSharedSubjects.
	query   string
	columns string
	path    index.Path
}

// subjectsQuery selects what concerns a name in ens_shared_events: its links on each resolver that
// it has had, each linked record until the next link, and the record and the entry that it has now.
const subjectsQuery = `
	with resolvers (address) as (
		select case event when 'NewResolver' then substr(data, 13, 20) else substr(topic2, 13) end
		from ens_event_domains join ens_events using (chain_id, block_number, log_index)
		where node = $1 and chain_id = $2 and event in ('NewResolver', 'ResolverUpdated')
		union select unnest($6::bytea[])
	), subjects (subject_contract, subject_id, end_block, end_log_index) as (
		select contract, link, lead(block_number) over links, lead(log_index) over links
		from resolvers join ens_shared_events on (contract, id, chain_id) = (address, $1, $2) and link is not null
		window links as (partition by contract order by block_number, log_index)
		union all select address, $1, null, null from resolvers
		union all select contract, id, null, null from unnest($6::bytea[], $7::bytea[]) current (contract, id)
	)`

// subjectEventsQuery selects the events of one row of subjects.
const subjectEventsQuery = `
	select chain_id, block_number, log_index, event from ens_shared_events
	where (contract, id, chain_id) = (subject_contract, subject_id, $2) and (block_number, log_index) < ($3, $4)
	  and (block_number, log_index) < (coalesce(end_block, $3), coalesce(end_log_index, $4))`

// listSharedSubjects returns the contracts and the IDs of the record and the entry that a name has now.
func (l *lookup) listSharedSubjects(path index.Path) (contracts, ids [][]byte) {
	if record := l.Resolve(path).Records; record != nil {
		contracts, ids = append(contracts, record.Resolver[:]), append(ids, record.Node[:])
	}
	if entry := l.Name(path).Entry; entry != nil {
		contracts, ids = append(contracts, entry.Registry[:]), append(ids, entry.ID[:])
	}
	return contracts, ids
}

// readHistory returns a page, newest first, from l's block back. read scans a position and then h's columns.
func readHistory[T any](ctx context.Context, db *sluice.Snapshot, l *lookup, h history, q historyQuestion,
	read func(pgx.Row, *Position) (T, error),
) (page []T, cursor string, err error) {
	const cursorForm = "%d.%d"
	var contracts, ids [][]byte
	if err := l.settle(func() { contracts, ids = l.listSharedSubjects(h.path) }); err != nil {
		return nil, "", err
	}
	last := Position{Block: l.asOf.Block + 1}
	if q.Cursor != "" {
		if _, _ = fmt.Sscanf(q.Cursor, cursorForm, &last.Block, &last.LogIndex); q.Cursor != fmt.Sprintf(cursorForm, last.Block, last.LogIndex) {
			return nil, "", sluice.Refuse(http.StatusBadRequest, "%.80q is not a cursor; give the next_cursor of the page before", q.Cursor)
		}
	}
	const query = `
		select block_number, log_index, extract(epoch from block_time)::bigint, tx_hash, %s
		from (%s order by block_number desc, log_index desc limit $5) page
		join ens_events using (chain_id, block_number, log_index) order by block_number desc, log_index desc`
	rows, _ := db.Query(ctx, fmt.Sprintf(query, h.columns, h.query),
		h.path.Node().Bytes(), l.Deployment.ChainID, last.Block, last.LogIndex, q.Limit+1, contracts, ids)
	defer rows.Close()
	for page = []T{}; rows.Next(); {
		if len(page) == q.Limit {
			return page, fmt.Sprintf(cursorForm, last.Block, last.LogIndex), nil
		}
		item, err := read(rows, &last)
		if err != nil {
			return nil, "", err
		}
		page = append(page, item)
	}
	return page, "", rows.Err()
}
