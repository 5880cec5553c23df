package ens

import (
	"bytes"
	"context"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/jackc/pgx/v5"

	"sluice"
	"sluice/ens/index"
	"sluice/ens/live"
)

type primaryQuestion struct {
	addressQuestion
	liveQuestion
	History bool `query:"history" doc:"Whether to give a page of its claims too, newest first."`
	historyQuestion
}

type primaryName struct {
	Address    sluice.Address `json:"address"`
	Current    *currentName   `json:"current" doc:"Null unless the address claims a normalised name that resolves back to it."`
	Status     string         `json:"status" enum:"verified,unverified,none,unknown" doc:"Of its claim. It is unknown if the reverse resolver of 2020 reverts, or with live=false, if it has not been read."`
	Claimed    *string        `json:"claimed" doc:"The claim's bytes, in hex. Anyone can claim anything."`
	History    []pastClaim    `json:"history,omitzero"`
	NextCursor string         `json:"next_cursor,omitempty" doc:"Set if the history goes on."`
	Source     index.Source   `json:"source" enum:"indexed,live"`
	AsOf       moment         `json:"as_of"`
}

type currentName struct {
	Name     string         `json:"name"`
	Resolver resolverStatus `json:"resolver" doc:"The one that resolves the name to the address."`
}

type pastClaim struct {
	Position
	Resolver sluice.Address `json:"resolver"`
	Name     *string        `json:"name" doc:"The claim, if it is a normalised name. It is not checked forward."`
	Claimed  *string        `json:"claimed" doc:"Its bytes, in hex. Null if the resolver logged nothing."`
}

func (s *service) primaryName(ctx context.Context, server *sluice.Server, q primaryQuestion) (answer primaryName, err error) {
	address, err := q.parse()
	if err != nil {
		return answer, err
	}
	l := s.lookUp(ctx, server)
	p, source, err := l.findPrimaryName(ctx, server, address, q.liveQuestion)
	if err != nil {
		return answer, err
	}
	answer = primaryName{Address: address, Status: "none", Source: source, AsOf: l.asOf}
	if q.History {
		err = server.Read(ctx, func(db *sluice.Snapshot) (err error) {
			l.rows.query = s.newSnapshotFetcher(ctx, db) // A second connection could wait for this one.
			answer.History, answer.NextCursor, err = l.listClaims(ctx, db, address, q.historyQuestion)
			return err
		})
	}
	if p.UnknownAt != nil {
		answer.Status = "unknown"
	} else if len(p.Claimed) > 0 {
		answer.Status, answer.Claimed = "unverified", new(hexutil.Encode(p.Claimed))
	}
	if p.Name != "" {
		answer.Status, answer.Current = "verified", &currentName{p.Name, l.describeResolver(p.Forward.Resolver, p.Forward.Indexed)}
	}
	return answer, err
}

// findPrimaryName reads live whichever of the claim and the claimed name's address the index cannot know.
func (l *lookup) findPrimaryName(ctx context.Context, server *sluice.Server, address sluice.Address, q liveQuestion) (p index.Primary, source index.Source, err error) {
	var liveClaim *index.Claim
	var claimAt moment
	var forward *live.Question
	for source = index.FromIndex; ; source = index.FromChain {
		err = l.settle(func() {
			if liveClaim != nil && claimAt == l.asOf {
				p = l.CheckClaim(address, *liveClaim)
			} else {
				p = l.PrimaryName(address)
			}
			if forward = nil; p.Forward.NeedsLiveRead {
				forward = l.question(q, l.pathOf(strings.Split(string(p.Claimed), ".")), p.Forward, live.Ether)
			}
		})
		if err != nil {
			return p, source, err
		}
		if !q.Live || !p.NeedsLiveClaim {
			break
		}
		claim, err := l.readClaim(ctx, server, address, p)
		if err != nil {
			return p, source, badGateway(err)
		}
		liveClaim, claimAt = &claim, l.asOf
	}
	if forward == nil {
		return p, source, nil
	}
	given, err := l.askLive(ctx, server, forward)
	if err != nil {
		return p, source, badGateway(err)
	}
	if p.Name, p.Forward.Resolver = "", l.getLiveResolver(p.Forward, given); len(given.Records) > 0 && bytes.Equal(given.Records[0].Value, address[:]) {
		p.Name = string(p.Claimed)
	}
	return p, index.FromChain, nil
}

func (l *lookup) readClaim(ctx context.Context, server *sluice.Server, address sluice.Address, stored index.Primary) (claim index.Claim, err error) {
	if stored.HasLegacyResolver {
		ctx, cancel := context.WithTimeoutCause(ctx, liveTimeout, errSlow)
		defer cancel()
		var ok bool
		if claim.Claimed, ok, err = live.ReadName(ctx, l.newCaller(server, l.asOf.Block), stored.Resolver, stored.ReverseNode); !ok {
			claim.UnknownAt = new(sluice.Hash)
		}
	} else {
		wire, _ := l.Wire(l.pathOf(index.GetReverseLabels(address)))
		var given live.Answer
		given, err = l.askLive(ctx, server, &live.Question{Name: wire, Node: stored.ReverseNode, Records: []index.Record{{Kind: index.Reverse}}})
		if len(given.Records) > 0 {
			claim.Claimed = given.Records[0].Value
		}
	}
	if len(claim.Claimed) > index.MaxText {
		claim.Claimed = nil
	}
	return claim, err
}

// claimsQuery adds the names that were set on a resolver that links. A log's data is an offset, a length and the name.
// A name of over index.MaxText bytes is empty, as in ens_primary_name_changes.
var claimsQuery = subjectsQuery + `
	(select chain_id, block_number, log_index, resolver, claimed, unknown_at from ens_primary_name_changes
	 where reverse_node = $1 and chain_id = $2 and (block_number, log_index) < ($3, $4) order by block_number desc, log_index desc limit $5)
	union
	select chain_id, block_number, log_index, address,
	       substr(data, 65, case when octet_length(data) > 64 + ` + strconv.Itoa(index.MaxText) + ` then 0
	                             else ('x' || encode(substr(data, 63, 2), 'hex'))::bit(16)::int end), null
	from subjects, lateral (` + subjectEventsQuery + ` and event = 'NameUpdated' order by block_number desc, log_index desc limit $5) shared
	join ens_events using (chain_id, block_number, log_index)`

func (l *lookup) listClaims(ctx context.Context, db *sluice.Snapshot, address sluice.Address, q historyQuestion) ([]pastClaim, string, error) {
	h := history{query: claimsQuery, columns: "resolver, claimed, unknown_at is null", path: l.pathOf(index.GetReverseLabels(address))}
	return readHistory(ctx, db, l, h, q, func(row pgx.Row, at *Position) (c pastClaim, err error) {
		var claimed []byte
		var logged bool
		err = row.Scan(append(at.targets(), &c.Resolver, &claimed, &logged)...)
		if c.Position = *at; logged {
			c.Claimed = new(hexutil.Encode(claimed))
		}
		if index.IsNormalName(claimed) {
			c.Name = new(string(claimed))
		}
		return c, err
	})
}
