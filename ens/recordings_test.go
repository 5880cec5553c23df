//go:build unix

package ens

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/jackc/pgx/v5"

	"sluice"
	"sluice/internal/sharedtest"
)

// address is zero for null.
type address sluice.Address

func (a *address) UnmarshalText(text []byte) error { return (*sluice.Address)(a).UnmarshalText(text) }
func (a address) String() string                   { return sluice.Address(a).Hex() }

// values are records, with all text in hex.
type values struct {
	Addr, Contenthash string
	Coins, Texts      map[string]string
}

type inV1 struct {
	Registry  struct{ Owner, Resolver address }
	Registrar struct {
		Holder address
		Expiry string
	}
	Wrapper struct {
		Owner     address
		Fuses     uint32
		Expiry    string
		IsWrapped bool
	}
	Records *values
}

type recordedName struct {
	inV1
	Node, ParentNode sluice.Hash
	Labels           []hexutil.Bytes
	Name             string
	LabelInLogs      bool
	V1               *inV1
	V2               *struct {
		Registry, Resolver address
		Expiry, TokenID    string
	}
	Resolution *struct {
		values
		Resolver address
	}
	Derived struct {
		Version, Status string
		EffectiveOwner  address
	}
}

type recording struct {
	V2LaunchBlock int64
	Contracts     struct{ Graveyard, CustomResolver, SilentReverseResolver, WildcardReverseResolver address }
	Block         struct {
		Number    int64
		Timestamp int64 `json:",string"`
	}
	Names     []recordedName
	Addresses []struct {
		Address, Claimed string
		ClaimInLogs      bool
		Derived          struct{ PrimaryName string }
	}
}

// replay indexes a recording.
func replay(t *testing.T, name string) (*node, *recording) {
	dir := filepath.Join(sharedtest.Path(t, "ens"), "recordings")
	var r recording
	for _, part := range []string{"config", "truth"} {
		file, err := os.Open(filepath.Join(dir, name, part+".json.gz"))
		check(t, err)
		text, err := gzip.NewReader(file)
		check(t, err)
		check(t, cmp.Or(json.NewDecoder(text).Decode(&r), file.Close()))
	}
	for i, name := range r.Names {
		if name.V1 != nil {
			r.Names[i].inV1 = *name.V1
		}
	}
	settings := "{start: 0}"
	if r.V2LaunchBlock > 0 {
		settings = fmt.Sprintf("{start: 0, v2_block: %d}", r.V2LaunchBlock)
	}
	return startNode(t, listening(t, exec.Command(filepath.Join(dir, "replay"), filepath.Join(dir, name), "--port", "0")), settings), &r
}

func TestRoutesAnswerAsTheRecordedContractsDid(t *testing.T) {
	for _, name := range []string{"v1-a", "v1-b", "v2-a", "v2-b"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, r := replay(t, name)
			for _, want := range r.Names {
				n.hasWhois(r, want)
				n.hasRecords(want)
				n.assertIndexedUnlessResolverIsCustom(r, want)
				n.storesV1(want)
			}
			for _, want := range r.Addresses {
				got := get[primaryAnswer](n, "/api/address/"+want.Address+"/primary-name?live=false&history=true", http.StatusOK)
				same(n, "the primary name of "+want.Address, got.Current.Name, want.Derived.PrimaryName)
				same(n, "the claim of "+want.Address, got.Claimed, want.Claimed)
				if got.Current.Resolver.Address != r.Contracts.CustomResolver && got.Status != "unverified" { // No call of the Universal Resolver is recorded.
					actual := get[primaryAnswer](n, "/api/address/"+want.Address+"/primary-name", http.StatusOK)
					same(n, "the default primary name of "+want.Address, actual.Current.Name, want.Derived.PrimaryName)
				}
				if want.ClaimInLogs {
					same(n, "the last claim of "+want.Address, got.History[0].Claimed, want.Claimed)
				}
			}
			n.hasLists(r)
			n.hasBulk(r)
			n.hasEvents(r)
			n.assertNamesViewMatchesRecording(r)
		})
	}
}

type primaryAnswer struct {
	Current struct {
		Name     string
		Resolver struct{ Address address }
	}
	Status, Claimed, Source string
	History                 []struct{ Name, Claimed string }
	NextCursor              string `json:"next_cursor"`
}

// hashed spells a name with every label in brackets.
func (name recordedName) hashed() string {
	var labels []string
	for _, label := range name.Labels {
		labels = append(labels, fmt.Sprintf("[%x]", crypto.Keccak256(label)))
	}
	return strings.Join(labels, ".")
}

func (name recordedName) typed() string { return url.PathEscape(cmp.Or(name.Name, name.hashed())) }

type whoisAnswer struct {
	Domain *struct {
		FullName       string `json:"full_name"`
		Label, Version string
		Status         string
		Namehash       sluice.Hash
		Parent         sluice.Hash `json:"parent_node"`
		TokenID        string      `json:"token_id"`
		Expiry         string      `json:"expiry_timestamp"`
		Effective      address     `json:"effective_owner_address"`
		Registry       address     `json:"registry_owner_address"`
		Registrar      address     `json:"registrar_owner_address"`
		Wrapper        address     `json:"wrapper_owner_address"`
		Resolver       address     `json:"resolver_address"`
		IsWrapped      bool        `json:"is_wrapped"`
		Fuses          uint32
	}
	Query, Source      string
	Found, Available   bool
	AvailabilityStatus string
	Resolution         map[string]any
	AsOf               moment `json:"as_of"`
}

func (n *node) hasWhois(r *recording, want recordedName) {
	answer, of := get[whoisAnswer](n, "/api/whois/"+want.typed()+"?live=false", http.StatusOK), " of "+want.typed()
	same(n, "the moment"+of, answer.AsOf, moment{r.Block.Number, r.Block.Timestamp})
	if status := want.Derived.Status; status != "" {
		same(n, "the status"+of, cmp.Or(answer.AvailabilityStatus, "registered"), status)
		same(n, "the availability"+of, answer.Available, status == "premium" || status == "available")
	}
	got := answer.Domain
	if got == nil {
		same(n, "the owners"+of, [2]address{}, [2]address{want.Derived.EffectiveOwner, want.Registry.Owner})
		return
	}
	same(n, "the node"+of, [2]sluice.Hash{got.Namehash, got.Parent}, [2]sluice.Hash{want.Node, want.ParentNode})
	same(n, "the effective owner"+of, got.Effective, want.Derived.EffectiveOwner)
	same(n, "the version"+of, got.Version, cmp.Or(want.Derived.Version, "v1"))
	if want.Name != "" {
		same(n, "the name"+of, got.FullName, want.Name)
		if byHash := get[whoisAnswer](n, "/api/whois/"+want.hashed(), http.StatusOK); want.LabelInLogs {
			same(n, "the label, asked by hash,"+of, byHash.Domain.Label, string(want.Labels[0]))
		}
	} else {
		same(n, "the node of the name shown"+of, get[whoisAnswer](n, "/api/whois/"+url.PathEscape(got.FullName), http.StatusOK).Domain.Namehash, want.Node)
	}
	if got.Version == "v2" {
		if want.V2 != nil {
			same(n, "the expiry"+of, cmp.Or(got.Expiry, "0"), want.V2.Expiry)
			same(n, "the resolver"+of, got.Resolver, want.V2.Resolver)
		}
		if got.Effective != (address{}) {
			same(n, "the token"+of, got.TokenID, want.V2.TokenID)
		}
		return
	}
	unburied := func(a address) address {
		if a == r.Contracts.Graveyard {
			return address{}
		}
		return a
	}
	same(n, "the registry owner"+of, got.Registry, unburied(want.Registry.Owner))
	same(n, "the registrant"+of, got.Registrar, unburied(want.Registrar.Holder))
	same(n, "the resolver"+of, got.Resolver, want.Registry.Resolver)
	if got.Registrar != (address{}) {
		same(n, "the expiry"+of, got.Expiry, want.Registrar.Expiry)
	}
	// The contract's isWrapped is false in grace, and true of a token that has lost its owner.
	if want.Derived.Status != "grace" && got.Effective != (address{}) {
		same(n, "the wrapping"+of, got.IsWrapped, want.Wrapper.IsWrapped)
	}
	if got.IsWrapped {
		same(n, "the wrapper's owner"+of, got.Wrapper, want.Wrapper.Owner)
		same(n, "the fuses"+of, got.Fuses, want.Wrapper.Fuses)
	}
}

// storesV1 covers what the routes leave out because it no longer counts.
func (n *node) storesV1(want recordedName) {
	const query = `
		select sluice.hex(registry_owner || registry_resolver || registrar_owner), registrar_expiry::text, wrapper_expiry::text
		from sluice.ens_domains where node = $1`
	got := [3]string{hexutil.Encode(make([]byte, 60)), "0", "0"}
	if err := n.db.QueryRow(n.Context(), query, want.Node[:]).Scan(&got[0], &got[1], &got[2]); !errors.Is(err, pgx.ErrNoRows) {
		check(n.T, err)
	}
	if want.Name == "eth" { // The wrapper's constructor gives it an expiry, and logs nothing.
		want.Wrapper.Expiry = "0"
	}
	same(n, "the stored row of "+want.typed(), got, [3]string{
		hexutil.Encode(slices.Concat(want.Registry.Owner[:], want.Registry.Resolver[:], want.Registrar.Holder[:])),
		cmp.Or(want.Registrar.Expiry, "0"), cmp.Or(want.Wrapper.Expiry, "0"),
	})
}

type recordsAnswer struct {
	Resolver struct{ Address address }
	Records  struct {
		Addresses   map[string]string `json:"raw_addresses"`
		Shown       map[string]string `json:"addresses"`
		Texts       map[string]string
		Binary      map[string]string `json:"binary_texts"`
		Unknown     []string          `json:"unknown_texts"`
		Contenthash string            `json:"raw_contenthash"`
		ShownHash   string            `json:"contenthash"`
	}
	Source string
}

// assertIndexedUnlessResolverIsCustom checks that ENS's own contracts, and its factory's proxies, cost no live read.
func (n *node) assertIndexedUnlessResolverIsCustom(r *recording, name recordedName) {
	path := "/api/domain/" + name.typed() + "/records"
	switch get[recordsAnswer](n, path+"?live=false", http.StatusOK).Resolver.Address {
	case address{}: // also equals a contract that the recording lacks
	case r.Contracts.CustomResolver, r.Contracts.SilentReverseResolver, r.Contracts.WildcardReverseResolver:
		return
	}
	same(n, "the source of "+path, get[recordsAnswer](n, path, http.StatusOK).Source, "indexed")
}

func (n *node) hasRecords(name recordedName) {
	answer, of := get[recordsAnswer](n, "/api/domain/"+name.typed()+"/records?live=false", http.StatusOK), " of "+name.typed()
	var want values
	switch {
	case name.Resolution != nil:
		if want = name.Resolution.values; name.Resolution.Resolver != (address{}) {
			same(n, "the answering resolver"+of, answer.Resolver.Address, name.Resolution.Resolver)
		}
	case name.Derived.Version != "" && string(name.Labels[len(name.Labels)-1]) == "eth":
		return // The Universal Resolver cannot be asked for it.
	case name.Records != nil:
		want = *name.Records
	}
	got, texts := answer.Records, map[string]string{}
	maps.Copy(texts, got.Binary)
	for key, value := range got.Texts {
		texts[hexutil.Encode([]byte(key))] = hexutil.Encode([]byte(value))
	}
	same(n, "the texts"+of, fmt.Sprint(texts, got.Unknown), fmt.Sprint(want.Texts, []string{}))
	same(n, "the content hash"+of, got.Contenthash, want.Contenthash)
	same(n, "the address"+of, got.Addresses["60"], want.Addr)
	// The truth has no coin 60 for a resolver that predates coins, and spells out the default of EVM chains.
	coins := map[string]string{}
	maps.Copy(coins, want.Coins)
	if want.Addr != "" {
		coins["60"] = want.Addr
	}
	fallback := got.Addresses["2147483648"]
	maps.DeleteFunc(coins, func(coin, address string) bool {
		return got.Addresses[coin] == "" && len(coin) == 10 && address == fallback
	})
	same(n, "the coins"+of, fmt.Sprint(got.Addresses), fmt.Sprint(coins))
}
