package ens

import (
	"context"
	"net/http"

	"sluice"
	"sluice/ens/index"
)

const (
	maxBulk      = 500
	expiringSoon = 30 * 24 * 60 * 60
)

type bulkNames struct {
	Names      []string `json:"names,omitempty"`
	Namehashes []string `json:"namehashes,omitempty" doc:"Each 0x and 64 hex digits. Both lists together have at most 500."`
}

type bulkRequest struct {
	liveQuestion
	Body bulkNames
}

type bulkAnswer struct {
	Results      []whois           `json:"results" nullable:"false" doc:"One for each valid name and then each valid namehash, in order."`
	Summary      bulkSummary       `json:"summary"`
	InvalidNames []string          `json:"invalidNames" nullable:"false"`
	Reasons      map[string]string `json:"invalid_reasons" doc:"Why each of those is invalid."`
	AsOf         moment            `json:"as_of"`
}

type bulkSummary struct {
	Total       int `json:"total" doc:"Of the results."`
	Found       int `json:"found"`
	NotFound    int `json:"not_found"`
	Expired     int `json:"expired" doc:"Past their expiry, in grace or not."`
	Expiring30d int `json:"expiring_30d"`
	Wrapped     int `json:"wrapped"`
}

// A wanted name has a path, or else a node.
type wanted struct {
	query string
	path  index.Path
	node  sluice.Hash
}

func (s *service) bulk(ctx context.Context, server *sluice.Server, q bulkRequest) (bulkAnswer, error) {
	answer := bulkAnswer{InvalidNames: []string{}, Reasons: map[string]string{}}
	if count := len(q.Body.Names) + len(q.Body.Namehashes); count == 0 || count > maxBulk {
		return answer, sluice.Refuse(http.StatusBadRequest, "give from 1 to %d names and namehashes in all, not %d", maxBulk, count)
	}
	l := s.lookUp(ctx, server)
	var all []wanted
	refuse := func(query, why string) {
		answer.InvalidNames, answer.Reasons[query] = append(answer.InvalidNames, query), why
	}
	for _, name := range q.Body.Names {
		if path, err := l.parse(name); err != nil {
			refuse(name, err.Error())
		} else {
			all = append(all, wanted{query: name, path: path})
		}
	}
	for _, text := range q.Body.Namehashes {
		if w := (wanted{query: text}); w.node.UnmarshalText([]byte(text)) != nil {
			refuse(text, "a namehash is 0x and 64 hex digits")
		} else {
			all = append(all, w)
		}
	}
	err := l.settleWithLiveEntries(ctx, server, q.liveQuestion, func() { answer.Results = l.whoAre(all) })
	answer.AsOf, answer.Summary = l.asOf, summarise(answer.Results, l.Now)
	return answer, err
}

// whoAre describes no name until it has them all, since a description that is thrown away costs more than a round trip.
func (l *lookup) whoAre(all []wanted) []whois {
	paths, names := make([]index.Path, len(all)), make([]index.Name, len(all))
	for i, w := range all {
		if paths[i] = w.path; w.path == nil {
			paths[i], _ = l.PathTo(w.node)
		}
		if len(paths[i]) > 0 {
			names[i] = l.Name(paths[i])
		}
	}
	if l.rows.guessing() {
		return nil
	}
	results := make([]whois, len(all))
	for i, w := range all {
		if results[i] = (whois{Query: w.query, Source: index.FromIndex}); len(paths[i]) > 0 {
			results[i] = l.whoIs(w.query, paths[i], &names[i])
		}
	}
	return results
}

func summarise(results []whois, now uint64) bulkSummary {
	s := bulkSummary{Total: len(results)}
	for _, r := range results {
		if r.Domain == nil {
			s.NotFound++
			continue
		}
		s.Found++
		switch expiry := r.Domain.expiry; {
		case expiry == 0:
		case expiry <= now:
			s.Expired++
		case expiry-now <= expiringSoon:
			s.Expiring30d++
		}
		if r.Domain.IsWrapped {
			s.Wrapped++
		}
	}
	return s
}
