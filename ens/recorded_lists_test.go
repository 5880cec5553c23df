//go:build unix

package ens

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	gocmp "github.com/google/go-cmp/cmp"

	"sluice"
)

type listed struct {
	Name, Label string
	Namehash    sluice.Hash
	Expiry      string `json:"expiry_timestamp"`
	Ownership   struct{ Owner address }
}

// list walks every page.
func (n *node) list(path string) (all []listed) {
	n.Helper()
	for page := 1; ; page++ {
		answer := get[struct {
			Results []listed
			Total   int
		}](n, fmt.Sprint(path, "&page_size=60&page=", page), http.StatusOK)
		if all = append(all, answer.Results...); len(answer.Results) < 60 {
			same(n, "the total of "+path, answer.Total, len(all))
			return all
		}
	}
}

func namesOf(all []listed) string {
	var names []string
	for _, l := range all {
		names = append(names, l.Name)
	}
	return strings.Join(names, " ")
}

func (r *recording) holders(name recordedName) map[string]address {
	owner := name.Derived.EffectiveOwner
	if name.Derived.Version == "v2" {
		holders := map[string]address{"effective_owner": owner, "registry_owner": owner}
		if name.V2 != nil {
			holders["resolver"] = name.V2.Resolver
		}
		return holders
	}
	holders := map[string]address{
		"effective_owner": owner, "registry_owner": name.Registry.Owner, "registrar_owner": name.Registrar.Holder, "resolver": name.Registry.Resolver,
	}
	if holder := name.Registry.Owner; name.Derived.Status == "" && holder == address(mainnet.Wrapper.Address) || name.Registrar.Holder == address(mainnet.Wrapper.Address) {
		holders["wrapper_owner"] = owner
	}
	return holders
}

// token is the same for all the names of one entry of ENSv2, of which a list has one.
func (name recordedName) token() string {
	if name.Derived.Version == "v2" && name.V2 != nil {
		return fmt.Sprint(name.V2.Registry, name.Labels[0])
	}
	return name.hashed()
}

// has compares a list with the names that pick takes.
func (n *node) has(r *recording, got []listed, what string, identify func(recordedName) string, pick func(recordedName) bool) {
	n.Helper()
	want := map[string]bool{}
	byNode := map[sluice.Hash]recordedName{}
	for _, name := range r.Names {
		if byNode[name.Node] = name; pick(name) {
			want[identify(name)] = true
		}
	}
	var identities []string
	for _, l := range got {
		if name, known := byNode[l.Namehash]; known && pick(name) {
			identities = append(identities, identify(name))
		} else {
			identities = append(identities, "unwanted: "+l.Name)
		}
	}
	if diff := gocmp.Diff(slices.Sorted(maps.Keys(want)), slices.Sorted(slices.Values(identities))); diff != "" {
		n.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (n *node) hasLists(r *recording) {
	type holding struct {
		holder address
		role   string
	}
	holdings := map[holding]bool{}
	for _, name := range r.Names {
		for role, holder := range r.holders(name) {
			if holder != (address{}) && holder != r.Contracts.Graveyard {
				holdings[holding{holder, role}] = true
			}
		}
	}
	for h := range holdings {
		path := fmt.Sprintf("/api/address/%s/domains?address_type=%s", h.holder, h.role)
		all, active := n.list(path+"&include_expired=true&sort_by=expiry_timestamp"), n.list(path)
		n.has(r, all, path, recordedName.token, func(name recordedName) bool { return r.holders(name)[h.role] == h.holder })
		n.isByExpiry(all)
		for _, name := range r.Names {
			if status := name.Derived.Status; status != "" && r.holders(name)[h.role] == h.holder {
				isActive := slices.ContainsFunc(active, func(l listed) bool { return l.Namehash == name.Node })
				same(n, "the listing of "+name.typed()+" as active", isActive, status == "registered" || status == "grace")
			}
		}
		counts := get[map[string]any](n, strings.Replace(path, "domains", "domain-count", 1), http.StatusOK)
		same(n, "the counts of "+path, fmt.Sprint(counts["count"], counts["active_count"], counts["expired_count"]), fmt.Sprint(len(all), len(active), len(all)-len(active)))
	}
	n.hasSearches(r)
}

func (n *node) isByExpiry(all []listed) {
	expiry := func(l listed) uint64 {
		seconds, _ := strconv.ParseUint(cmp.Or(l.Expiry, "18446744073709551615"), 10, 64)
		return seconds
	}
	if !slices.IsSortedFunc(all, func(a, b listed) int { return cmp.Compare(expiry(a), expiry(b)) }) {
		n.Errorf("%v is not in order of expiry", all)
	}
}

// hasSearches takes from whois which names the index has and how it spells them, since the truth does not say.
func (n *node) hasSearches(r *recording) {
	spelled, expiries := map[sluice.Hash]string{}, map[sluice.Hash]string{}
	for _, name := range r.Names {
		if d := get[whoisAnswer](n, "/api/whois/"+name.hashed(), http.StatusOK).Domain; d != nil {
			spelled[name.Node], expiries[name.Node] = d.FullName, d.Expiry
		}
	}
	underETH := func(name recordedName) bool { return name.Derived.Status != "" && spelled[name.Node] != "" }
	label := func(name recordedName) string {
		if first, _, _ := strings.Cut(spelled[name.Node], "."); !strings.HasPrefix(first, "[") && len(first) <= 255 {
			return first
		}
		return ""
	}
	for _, status := range []string{"registered", "grace", "premium", "available"} {
		for query, fits := range map[string]func(string) bool{
			"":                           func(string) bool { return true },
			"&q=E":                       func(label string) bool { return strings.Contains(label, "e") },
			"&q=n&match=prefix":          func(label string) bool { return strings.HasPrefix(label, "n") },
			"&min_length=4&max_length=6": func(label string) bool { n := utf8.RuneCountInString(label); return 4 <= n && n <= 6 },
		} {
			path := "/api/search-domains?status=" + status + query
			n.has(r, n.list(path), path, recordedName.hashed, func(name recordedName) bool {
				return underETH(name) && name.Derived.Status == status && fits(label(name))
			})
		}
	}

	now := r.Block.Timestamp
	const year = 365 * 24 * 60 * 60
	expiring := n.list(fmt.Sprintf("/api/expiring-domains?from=%d&to=%d", now-year, now+year))
	n.isByExpiry(expiring)
	n.has(r, expiring, "the expiring names", recordedName.hashed, func(name recordedName) bool {
		expiry, _ := strconv.ParseInt(expiries[name.Node], 10, 64)
		return underETH(name) && now-year <= expiry && expiry <= now+year
	})

	parents := map[sluice.Hash]bool{}
	for _, name := range r.Names {
		parents[name.ParentNode] = true
	}
	for _, parent := range r.Names {
		if parents[parent.Node] {
			path := "/api/domain/" + url.PathEscape(parent.hashed()) + "/subnames?"
			// The truth leaves out those of a registry that the name no longer has, which are nobody's.
			subnames := slices.DeleteFunc(n.list(path), func(l listed) bool { return spelled[l.Namehash] == "" && l.Ownership.Owner == address{} })
			n.has(r, subnames, path, recordedName.hashed, func(name recordedName) bool {
				return name.ParentNode == parent.Node && spelled[name.Node] != ""
			})
		}
	}
}

type bulkResults struct {
	Results      []whoisAnswer
	Summary      map[string]int
	InvalidNames []string
}

func (n *node) hasBulk(r *recording) {
	var question bulkNames
	for _, name := range r.Names {
		question.Names, question.Namehashes = append(question.Names, name.hashed()), append(question.Namehashes, name.Node.Hex())
	}
	got, wrapped := post[bulkResults](n, "/api/whois/bulk", question, http.StatusOK), 0
	for i, name := range r.Names {
		byName, byNode := got.Results[i], got.Results[len(r.Names)+i]
		if byName.Domain == nil {
			same(n, "the owner of the absent "+name.typed(), name.Derived.EffectiveOwner, address{})
			continue
		}
		same(n, "the node and owner of "+name.typed(), [2]any{byName.Domain.Namehash, byName.Domain.Effective}, [2]any{name.Node, name.Derived.EffectiveOwner})
		same(n, "the status of "+name.typed(), cmp.Or(byName.AvailabilityStatus, "registered"), cmp.Or(name.Derived.Status, "registered"))
		// No log gives the node of a name in a registry that first hung elsewhere.
		if byNode.Found || name.Derived.Version != "v2" {
			same(n, "the answer for the node of "+name.typed(), *byNode.Domain, *byName.Domain)
		}
	}
	for _, result := range got.Results {
		if result.Found && result.Domain.IsWrapped {
			wrapped++
		}
	}
	same(n, "the summary", [2]int{got.Summary["found"] + got.Summary["not_found"], got.Summary["wrapped"]}, [2]int{2 * len(r.Names), wrapped})
}

type eventsAnswer struct {
	Results []struct {
		Block int64 `json:"block_number"`
		Event string
		Args  map[string]string
	}
	NextCursor string `json:"next_cursor"`
}

// hasEvents finds in each name's events what the registrar says of it.
func (n *node) hasEvents(r *recording) {
	for _, name := range r.Names {
		if name.Registrar.Holder == (address{}) {
			continue
		}
		var holder, expiry string
		newer := r.Block.Number
		for cursor, first := "", true; first || cursor != ""; first = false {
			page := get[eventsAnswer](n, "/api/domain/"+name.typed()+"/events?limit=20&cursor="+cursor, http.StatusOK)
			for _, e := range page.Results {
				if e.Event == "Transfer" {
					holder = cmp.Or(holder, e.Args["to"])
				} else if e.Args["id"] != "" {
					expiry = cmp.Or(expiry, e.Args["expires"])
				}
				same(n, "the order of the events of "+name.typed(), e.Block <= newer, true)
				newer = e.Block
			}
			cursor = page.NextCursor
		}
		same(n, "the last holder and expiry logged for "+name.typed(), holder+" "+expiry, strings.ToLower(name.Registrar.Holder.String())+" "+name.Registrar.Expiry)
	}
}
