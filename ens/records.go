package ens

import (
	"context"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"sluice"
	"sluice/ens/display"
	"sluice/ens/index"
	"sluice/ens/live"
)

// A resolver cannot be asked what it has, so a live answer has these texts, those that were logged, and those that are named.
var usualRecords = newTextRecords("avatar", "header", "description", "url", "email", "location", "com.twitter", "com.github", "com.discord", "org.telegram")

func newTextRecords(keys ...string) (records []index.Record) {
	for _, key := range keys {
		records = append(records, index.TextRecord([]byte(strings.TrimSpace(key)), nil))
	}
	return records
}

const maxLiveRecords = 64

type recordsQuestion struct {
	nameQuestion
	liveQuestion
	Texts string `query:"texts" maxLength:"2000" doc:"Keys to return in any case, with commas between."`
	Coins string `query:"coins" maxLength:"2000" doc:"The same for coin types. An EVM chain's may be ENSIP-19's default address."`
}

type nameRecords struct {
	Query      string         `json:"query"`
	Name       string         `json:"name"`
	Namehash   sluice.Hash    `json:"namehash"`
	Status     *index.Status  `json:"status" doc:"That of the .eth name that it is, or is under. Records outlast a registration."`
	Resolver   resolverStatus `json:"resolver" doc:"Its own, or else its nearest ancestor's."`
	ResolverAt *sluice.Hash   `json:"resolver_node,omitempty" doc:"The node that the resolver is set on."`
	Records    records        `json:"records"`
	Truncated  bool           `json:"truncated,omitempty" doc:"Set if there are more records than one answer holds."`
	Source     index.Source   `json:"source" enum:"indexed,live"`
	AsOf       moment         `json:"as_of"`
}

type records struct {
	Addresses      map[string]string  `json:"addresses" doc:"By coin type, in the coin's usual text, or in hex if that is not known or the bytes do not fit it."`
	RawAddresses   map[string]string  `json:"raw_addresses" doc:"The same as they are stored, in hex."`
	Texts          map[string]string  `json:"texts"`
	UnknownTexts   []string           `json:"unknown_texts" nullable:"false" doc:"Keys that were logged with no value, which has not been read yet."`
	BinaryTexts    map[string]*string `json:"binary_texts,omitempty" doc:"Texts whose key or value is not UTF-8, both in hex. Null is unknown."`
	Contenthash    *string            `json:"contenthash" doc:"Such as ipfs://…, or in hex if it is of no known kind."`
	RawContenthash *string            `json:"raw_contenthash"`
	Content        *string            `json:"content,omitempty" doc:"What resolvers of 2017 kept in place of a content hash."`
}

func (s *service) records(ctx context.Context, server *sluice.Server, q recordsQuestion) (answer nameRecords, err error) {
	l := s.lookUp(ctx, server)
	path, err := l.parse(q.Name)
	if err != nil {
		return answer, err
	}
	requested, err := q.listRequested()
	if err != nil {
		return answer, err
	}
	var r index.Resolution
	var found []index.Record
	var question *live.Question
	err = l.settle(func() {
		r = l.Resolve(path)
		answer = nameRecords{
			Query: q.Name, Name: l.Spell(path), Namehash: path.Node(), Source: index.FromIndex, AsOf: l.asOf,
			Status:   unlessZero(l.Name(path[:min(2, len(path))]).Status),
			Resolver: l.describeResolver(r.Resolver, r.Indexed), ResolverAt: unlessZero(r.At),
		}
		if found, question = nil, l.question(q.liveQuestion, path, r); r.Records != nil {
			found, answer.Truncated = l.rows.recordsOf(*r.Records)
			// A requested coin may fall back to the default for EVM chains, and a requested text may have been truncated.
			for _, record := range requested {
				if record.Kind == index.Coin || answer.Truncated {
					stored := l.Record(r, record.Kind, record.Slot)
					found = append(slices.DeleteFunc(found, func(f index.Record) bool { return f.Kind == record.Kind && f.Slot == record.Slot }), stored)
				}
			}
		}
	})
	if err == nil && question != nil {
		asked, more := distinct(slices.Concat(requested, usualRecords, found))
		question.Records, answer.Truncated = asked, answer.Truncated || more
		given, err := l.askLive(ctx, server, question)
		if err != nil {
			return answer, badGateway(err)
		}
		resolver := l.getLiveResolver(r, given)
		if resolver != r.Resolver || r.IsResolverUncertain {
			answer.ResolverAt = nil // The Universal Resolver does not say where it found it.
		}
		found, answer.Source, answer.Resolver = given.Records, index.FromChain, l.describeResolver(resolver, false)
	}
	answer.Records = show(found)
	return answer, err
}

func (q recordsQuestion) listRequested() ([]index.Record, error) {
	requested := []index.Record{live.Ether, {Kind: index.Contenthash}}
	isComma := func(r rune) bool { return r == ',' }
	for _, text := range strings.FieldsFunc(q.Coins, isComma) {
		coin, ok := new(big.Int).SetString(strings.TrimSpace(text), 10)
		if !ok || coin.Sign() < 0 || coin.BitLen() > 256 {
			return nil, sluice.Refuse(http.StatusBadRequest, "%.80q is not a coin type; write numbers such as 0,2147492101", text)
		}
		requested = append(requested, index.CoinRecord(common.BigToHash(coin), nil))
	}
	return append(requested, newTextRecords(strings.FieldsFunc(q.Texts, isComma)...)...), nil
}

// distinct returns the first of those that can be asked for.
func distinct(all []index.Record) (first []index.Record, more bool) {
	seen := map[index.RecordKey]bool{}
	for _, r := range all {
		if key := (index.RecordKey{Kind: r.Kind, Slot: r.Slot}); !seen[key] && r.Kind != index.Reverse && r.Kind != index.Content {
			if len(first) == maxLiveRecords || len(r.Key) > index.MaxName {
				more = true
				continue
			}
			first, seen[key] = append(first, r), true
		}
	}
	return first, more
}

func show(found []index.Record) records {
	all := records{
		Addresses: map[string]string{}, RawAddresses: map[string]string{},
		Texts: map[string]string{}, UnknownTexts: []string{}, BinaryTexts: map[string]*string{},
	}
	for _, r := range found {
		if len(r.Value) > 0 || r.UnknownAt != nil {
			all.add(r)
		}
	}
	return all
}

func (all *records) add(r index.Record) {
	var inHex *string
	if r.UnknownAt == nil {
		inHex = new(hexutil.Encode(r.Value))
	}
	orHex := func(text string, ok bool) string {
		if ok {
			return text
		}
		return *inHex
	}
	switch r.Kind {
	case index.Coin:
		coin := r.Slot.Big().String()
		all.Addresses[coin], all.RawAddresses[coin] = orHex(display.Address(r.Slot, r.Value)), *inHex
	case index.Contenthash:
		all.Contenthash, all.RawContenthash = new(orHex(display.Contenthash(r.Value))), inHex
	case index.Content:
		all.Content = inHex
	case index.Text:
		switch {
		case !utf8.Valid(r.Key) || !utf8.Valid(r.Value): // JSON would make it pass for other text.
			all.BinaryTexts[hexutil.Encode(r.Key)] = inHex
		case r.UnknownAt != nil:
			all.UnknownTexts = append(all.UnknownTexts, string(r.Key))
		default:
			all.Texts[string(r.Key)] = string(r.Value)
		}
	}
}
