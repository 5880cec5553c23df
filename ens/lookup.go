package ens

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/ethereum/go-ethereum/common"
	"golang.org/x/sync/semaphore"

	"sluice"
	"sluice/ens/ccip"
	"sluice/ens/index"
	"sluice/ens/live"
	"sluice/ens/normalize"
)

// A service is what the routes share.
type service struct {
	index                *index.Index
	chain                string // its name in the config
	clock                *clock
	shuttle              shuttle
	directory            *directory
	universal            live.Universal
	liveReads, liveCalls *semaphore.Weighted
	layouts              func() eventLayouts
}

func newService(ix *index.Index, chain string, clock *clock, gateways *ccip.Follower) *service {
	return &service{
		index: ix, chain: chain, clock: clock, directory: newDirectory(),
		universal: live.Universal{Address: ix.Deployment.UniversalResolver, Gateways: gateways},
		liveReads: semaphore.NewWeighted(maxLiveReads), liveCalls: semaphore.NewWeighted(maxLiveCalls),
		layouts: sync.OnceValue(func() eventLayouts { return layoutsOf(ix.Signatures) }),
	}
}

// A lookup is the index as one request sees it.
type lookup struct {
	index.View
	*service
	rows  *rows
	asOf  moment
	timed *stamp // that asOf is for
}

func (s *service) newLookup(query fetcher) *lookup {
	l := &lookup{service: s, rows: &rows{query: query, known: map[string][]byte{}, labels: map[sluice.Hash][]byte{}}}
	l.View = index.View{Deployment: &s.index.Deployment, Rows: l.rows}
	return l
}

// lookUp opens no transaction, so the whole answer must come from one call of settle.
func (s *service) lookUp(ctx context.Context, server *sluice.Server) *lookup {
	return s.newLookup(func(keys [][]byte) ([][]byte, error) {
		return s.shuttle.fetch(ctx, keys, func(ctx context.Context, keys [][]byte) (found [][]byte, err error) {
			err = server.Function(ctx, "ens_rows", s.index.Deployment.ChainID, withStamp(keys)).Scan(&found)
			return found, err
		})
	})
}

// lookUpIn returns a lookup that knows the time of the snapshot.
func (s *service) lookUpIn(ctx context.Context, db *sluice.Snapshot) (*lookup, error) {
	l := s.newLookup(s.newSnapshotFetcher(ctx, db))
	return l, l.settle(func() {})
}

func (s *service) newSnapshotFetcher(ctx context.Context, db *sluice.Snapshot) fetcher {
	return func(keys [][]byte) (found [][]byte, err error) {
		err = db.QueryRow(ctx, "select ens_rows($1, $2)", s.index.Deployment.ChainID, withStamp(keys)).Scan(&found)
		return found, err
	}
}

// settle runs think again and again, until it has had every row that it asked for.
func (l *lookup) settle(think func()) error {
	for {
		if l.timed == nil || *l.timed != *l.rows.at {
			if l.asOf = l.clock.read(l.rows); !l.rows.guessing() {
				l.timed = l.rows.at
			}
			l.Block, l.Now = l.asOf.Block, uint64(l.asOf.Timestamp)
		}
		if think(); !l.rows.guessing() {
			return nil
		}
		if err := l.rows.fetch(); err != nil {
			return err
		}
		if first := l.Deployment.GetFirstUsableBlock(); l.rows.at.block < first {
			return sluice.Refuse(http.StatusServiceUnavailable, "the node of chain %s is at block %d, and ENS starts at block %d; "+
				"wait until the node has synced, or set ens.start for a local chain", l.chain, l.rows.at.block, first)
		}
	}
}

type nameQuestion struct {
	Name string `path:"name" doc:"A full name, which is normalised. A label may be given as its hash: 64 hex digits in brackets."`
}

// parse normalises a name that a person typed.
func (l *lookup) parse(name string) (index.Path, error) {
	labels := strings.Split(name, ".")
	if len(labels) > index.MaxDepth {
		return nil, invalidName(fmt.Sprintf("it has more than %d labels", index.MaxDepth))
	}
	for i, label := range labels {
		if _, bracketed := index.Bracketed(label); bracketed {
			continue
		} else if label == "" {
			return nil, invalidName("it has an empty label; remove the extra dot")
		}
		var err error
		if labels[i], err = normalize.Normalize(label); err != nil {
			return nil, invalidName(err.Error())
		}
	}
	return l.pathOf(labels), nil
}

func invalidName(why string) error {
	return sluice.Refuse(http.StatusBadRequest, "this is not a valid ENS name: %s", why)
}

// pathOf takes normalised labels. Whoever gives one knows it, whether or not a log has.
func (l *lookup) pathOf(labels []string) index.Path {
	path := make(index.Path, len(labels))
	for i, label := range labels {
		labelhash, bracketed := index.Bracketed(label)
		if !bracketed {
			text := []byte(label)
			labelhash = index.Labelhash(text)
			l.rows.labels[labelhash] = text
		}
		path[len(labels)-1-i] = labelhash
	}
	return path
}

type addressQuestion struct {
	Address string `path:"address" doc:"0x and 40 hex digits."`
}

func (q addressQuestion) parse() (sluice.Address, error) {
	if len(q.Address) != len("0x")+2*common.AddressLength || !common.IsHexAddress(q.Address) {
		return nobody, sluice.Refuse(http.StatusBadRequest, "%.80q is not an address; write 0x and 40 hex digits", q.Address)
	}
	return common.HexToAddress(q.Address), nil
}

type resolverStatus struct {
	Status  string          `json:"status" enum:"indexed_resolver,unindexed_resolver,no_resolver"`
	Indexed bool            `json:"indexed" doc:"Whether its code is known to agree with its logs."`
	Chain   string          `json:"chain,omitempty"`
	Address *sluice.Address `json:"address,omitempty"`
}

func (s *service) describeResolver(address sluice.Address, indexed bool) resolverStatus {
	switch {
	case address == nobody:
		return resolverStatus{Status: "no_resolver"}
	case indexed:
		return resolverStatus{"indexed_resolver", true, s.chain, &address}
	}
	return resolverStatus{Status: "unindexed_resolver", Address: &address}
}

// checksummed is null for nobody.
func checksummed(address sluice.Address) *string {
	if address == nobody {
		return nil
	}
	return new(address.Hex())
}

// unlessZero makes a zero value null.
func unlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
