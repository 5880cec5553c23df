package ens

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"sluice"
	"sluice/ens/ccip"
	"sluice/ens/index"
	"sluice/ens/live"
)

type whois struct {
	Query              string          `json:"query"`
	Found              bool            `json:"found"`
	Domain             *domain         `json:"domain" doc:"Null if neither the index nor a registry has the name."`
	Available          *bool           `json:"available,omitempty" doc:"Only for a name directly under eth. One of under three characters never is, nor one that ENSv2 has reserved."`
	AvailabilityStatus *index.Status   `json:"availabilityStatus" doc:"grace, premium or available; null while it is registered."`
	Resolver           *resolverStatus `json:"resolver,omitempty"`
	Resolution         *resolution     `json:"resolution,omitempty"`
	Source             index.Source    `json:"source" enum:"indexed,live"`
	AsOf               *moment         `json:"as_of,omitempty" doc:"Given once for all of a bulk answer."`
}

type domain struct {
	FullName   string        `json:"full_name"`
	Label      string        `json:"label"`
	Namehash   sluice.Hash   `json:"namehash"`
	Labelhash  sluice.Hash   `json:"labelhash"`
	ParentNode sluice.Hash   `json:"parent_node"`
	ParentName string        `json:"parent_node_string"`
	TokenID    string        `json:"token_id" doc:"The labelhash as a number, or the id of its token in ENSv2."`
	Version    string        `json:"version" enum:"v1,v2" doc:"The version of ENS that decides the name."`
	Status     *index.Status `json:"status" doc:"registered, grace, premium or available, for a name directly under eth."`
	Expiry     *string       `json:"expiry_timestamp" doc:"In Unix seconds, without grace."`

	EffectiveOwner *string `json:"effective_owner_address"`
	RegistryOwner  *string `json:"registry_owner_address"`
	RegistrarOwner *string `json:"registrar_owner_address"`
	WrapperOwner   *string `json:"wrapper_owner_address"`
	Resolver       *string `json:"resolver_address"`
	IsWrapped      bool    `json:"is_wrapped"`
	Fuses          *uint32 `json:"fuses" doc:"Null unless it is wrapped."`

	expiry uint64
}

// resolution says what may be true of a name that is not in the index.
type resolution struct {
	Status                string  `json:"status" enum:"unregistered,ensip10_possible"`
	ParentName            *string `json:"parent_name,omitempty"`
	ParentFound           *bool   `json:"parent_found,omitempty"`
	ParentResolverIndexed *bool   `json:"parent_resolver_indexed,omitempty"`
	Resolves              *bool   `json:"resolves,omitempty" doc:"In a live answer, whether the name has an address."`
	Address               *string `json:"address,omitempty" doc:"That address."`
	Offchain              bool    `json:"offchain,omitempty" doc:"Set if only a gateway knows, and this server follows none."`
}

type whoisQuestion struct {
	nameQuestion
	liveQuestion
}

func (s *service) whois(ctx context.Context, server *sluice.Server, q whoisQuestion) (answer whois, err error) {
	l := s.lookUp(ctx, server)
	path, err := l.parse(q.Name)
	if err != nil {
		return answer, err
	}
	var question *live.Question
	err = l.settleWithLiveEntries(ctx, server, q.liveQuestion, func() {
		n := l.Name(path)
		if l.rows.guessing() { // What would follow from a guess is seldom needed.
			return
		}
		if answer, question = l.whoIs(q.Name, path, &n), nil; answer.Resolution != nil && answer.Available == nil {
			question = l.question(q.liveQuestion, path, l.Resolve(path), live.Ether)
		}
	})
	if answer.AsOf = &l.asOf; err != nil || question == nil || question.Name == nil {
		return answer, err
	}
	found, err := l.askLive(ctx, server, question)
	switch r := answer.Resolution; {
	case errors.Is(err, ccip.ErrOffchain):
		r.Offchain = true
	case err != nil:
		return answer, badGateway(err)
	case len(found.Records) > 0:
		r.Resolves, r.Address = new(true), checksummed(sluice.Address(found.Records[0].Value))
	default:
		r.Resolves = new(false)
	}
	answer.Source = index.FromChain
	return answer, nil
}

func (l *lookup) whoIs(query string, path index.Path, n *index.Name) whois {
	answer, parent := whois{Query: query, Found: n.Found, Source: n.Source}, path[:len(path)-1]
	if n.Status != "" {
		const shortest = 3 // that a registrar sells
		label, known := l.Rows.Label(n.Labelhash)
		isReserved := n.Entry != nil && l.Now < n.Entry.Expiry
		answer.Available = new(n.Status.Free() && !isReserved && (!known || utf8.RuneCount(label.Bytes) >= shortest))
	}
	if n.Status != index.Registered {
		answer.AvailabilityStatus = unlessZero(n.Status)
	}
	if n.Found {
		answer.Domain, answer.Resolver = l.describe(path, n), new(l.describeResolver(n.Resolver, l.IsTrustedResolver(n.Resolver)))
	}
	switch _, isStored := l.Rows.Domain(n.Node); {
	case n.Found && (isStored || n.Source == index.FromIndex):
	case n.Parent == index.ETH:
		answer.Resolution = &resolution{Status: "unregistered"}
	default:
		answer.Resolution = &resolution{
			Status: "ensip10_possible", ParentName: new(l.Spell(parent)),
			ParentFound: new(l.Name(parent).Found), ParentResolverIndexed: new(l.Resolve(parent).Indexed),
		}
	}
	return answer
}

func (l *lookup) describe(path index.Path, n *index.Name) *domain {
	holders := l.Deployment.Holders(n)
	d := &domain{
		FullName: l.Spell(path), Namehash: n.Node, Labelhash: n.Labelhash, ParentNode: n.Parent,
		TokenID: n.Labelhash.Big().String(), Version: "v1", Status: unlessZero(n.Status), expiry: n.Expiry,
		EffectiveOwner: checksummed(holders[index.EffectiveOwner]), RegistryOwner: checksummed(holders[index.RegistryOwner]),
		RegistrarOwner: checksummed(holders[index.RegistrarOwner]), WrapperOwner: checksummed(holders[index.WrapperOwner]),
		Resolver: checksummed(holders[index.Resolver]), IsWrapped: n.Wrapped,
	}
	d.Label, d.ParentName, _ = strings.Cut(d.FullName, ".")
	if n.Expiry != 0 {
		d.Expiry = new(strconv.FormatUint(n.Expiry, 10))
	}
	if n.Wrapped {
		d.Fuses = new(n.Fuses)
	}
	if n.V2 {
		if d.Version = "v2"; n.Entry != nil {
			d.TokenID = n.Entry.TokenID().Big().String()
		}
	}
	return d
}
