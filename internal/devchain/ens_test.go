package devchain

import (
	"bytes"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
)

// An ensAudit replays the logs, and fails at one that the contracts could not have emitted.
type ensAudit struct {
	t        *testing.T
	nodes    map[common.Hash]bool
	holders  map[common.Hash]common.Hash // by token, of the registrar and the wrapper
	expiries map[common.Hash]uint64
	resolver map[common.Hash]common.Address
	labels   []string
	counts   map[string]int
}

type ensRule struct {
	data  string // the types that are not indexed
	check func(a *ensAudit, l types.Log, values []any)
}

var ensRules = map[string]ensRule{
	"NewOwner(bytes32,bytes32,address)": {"address", func(a *ensAudit, l types.Log, _ []any) {
		a.exists(l.Topics[1])
		a.nodes[crypto.Keccak256Hash(l.Topics[1][:], l.Topics[2][:])] = true
	}},
	"Transfer(bytes32,address)": {"address", func(a *ensAudit, l types.Log, _ []any) { a.exists(l.Topics[1]) }},
	"NewResolver(bytes32,address)": {"address", func(a *ensAudit, l types.Log, values []any) {
		a.exists(l.Topics[1])
		a.resolver[l.Topics[1]] = values[0].(common.Address)
	}},
	"Transfer(address,address,uint256)": {"", func(a *ensAudit, l types.Log, _ []any) { a.move(l.Topics[3], l.Topics[1], l.Topics[2]) }},
	"TransferSingle(address,address,address,uint256,uint256)": {"bytes32 uint256", func(a *ensAudit, l types.Log, values []any) {
		a.move(values[0].([32]byte), l.Topics[2], l.Topics[3])
	}},
	"NameRegistered(uint256,address,uint256)": {"uint64", func(a *ensAudit, l types.Log, values []any) {
		equal(a.t, "expiry before registration", a.expiries[l.Topics[1]], 0)
		a.expiries[l.Topics[1]] = values[0].(uint64)
	}},
	"NameRenewed(uint256,uint256)": {"uint64", func(a *ensAudit, l types.Log, values []any) {
		const year = 365 * 24 * 3600
		added := values[0].(uint64) - a.expiries[l.Topics[1]]
		equal(a.t, "a renewal adds one to five years", added%year == 0 && added > 0 && added <= 5*year, true)
		a.expiries[l.Topics[1]] += added
	}},
	"NameWrapped(bytes32,bytes,address,uint32,uint64)": {"bytes address uint32 uint64", func(a *ensAudit, l types.Log, values []any) {
		equal(a.t, "wrapped name's node", hashOfWireName(values[0].([]byte)), l.Topics[1])
	}},
	"NameUnwrapped(bytes32,address)": {"address", func(a *ensAudit, l types.Log, _ []any) {
		equal(a.t, "holder after unwrapping", a.holders[l.Topics[1]], common.Hash{})
	}},
	"ReverseClaimed(address,bytes32)": {"", func(a *ensAudit, l types.Log, _ []any) {
		equal(a.t, "reverse node", hashOfWireName([]byte("\x28"+l.Topics[1].Hex()[26:]+"\x04addr\x07reverse\x00")), l.Topics[2])
	}},
	"HashRegistered(bytes32,address,uint256,uint256)":                        {"uint256 uint256", func(*ensAudit, types.Log, []any) {}},
	"NameRegistered(string,bytes32,address,uint256,uint256)":                 {"string uint256 uint256", labelAndExpiry(2)},
	"NameRegistered(string,bytes32,address,uint256,uint256,uint256)":         {"string uint256 uint256 uint256", labelAndExpiry(3)},
	"NameRegistered(string,bytes32,address,uint256,uint256,uint256,bytes32)": {"string uint256 uint256 uint256 bytes32", labelAndExpiry(3)},
	"NameRenewed(string,bytes32,uint256,uint256)":                            {"string uint256 uint256", labelAndExpiry(2)},
	"AddrChanged(bytes32,address)":                                           {"address", fromItsResolver},
	"AddressChanged(bytes32,uint256,bytes)":                                  {"uint256 bytes", fromItsResolver},
	"NameChanged(bytes32,string)":                                            {"string", fromItsResolver},
	"ContenthashChanged(bytes32,bytes)":                                      {"bytes", fromItsResolver},
	"TextChanged(bytes32,string,string)":                                     {"string", fromItsResolver},
	"TextChanged(bytes32,string,string,string)":                              {"string string", fromItsResolver},
}

func labelAndExpiry(expiryAt int) func(*ensAudit, types.Log, []any) {
	return func(a *ensAudit, l types.Log, values []any) {
		label := values[0].(string)
		equal(a.t, "labelhash", crypto.Keccak256Hash([]byte(label)), l.Topics[1])
		equal(a.t, "controller's expiry", values[expiryAt].(*big.Int).Uint64(), a.expiries[l.Topics[1]])
		a.labels = append(a.labels, label)
	}
}

func fromItsResolver(a *ensAudit, l types.Log, _ []any) {
	equal(a.t, "record's resolver", l.Address, a.resolver[l.Topics[1]])
}

func (a *ensAudit) exists(node common.Hash) {
	equal(a.t, "node exists", a.nodes[node] || node == common.Hash{}, true)
}

func (a *ensAudit) move(token, from, to common.Hash) {
	equal(a.t, "sender of a token", from, a.holders[token])
	a.holders[token] = to
}

func hashOfWireName(wire []byte) common.Hash {
	if wire[0] == 0 {
		return common.Hash{}
	}
	end := 1 + int(wire[0])
	return crypto.Keccak256Hash(hashOfWireName(wire[end:]).Bytes(), crypto.Keccak256(wire[1:end]))
}

func auditENS(t *testing.T, n *Node) *ensAudit {
	a := &ensAudit{
		t: t, nodes: map[common.Hash]bool{}, holders: map[common.Hash]common.Hash{}, expiries: map[common.Hash]uint64{},
		resolver: map[common.Hash]common.Address{}, counts: map[string]int{},
	}
	signatures, layouts := map[common.Hash]string{}, map[string]abi.Arguments{}
	for signature, rule := range ensRules {
		signatures[crypto.Keccak256Hash([]byte(signature))] = signature
		for name := range strings.FieldsSeq(rule.data) {
			layouts[signature] = append(layouts[signature], abi.Argument{Type: must(abi.NewType(name, "", nil))})
		}
	}
	for _, l := range n.Logs(0, math.MaxUint64) {
		signature, known := signatures[l.Topics[0]]
		equal(t, "known event", known, true)
		values := must(layouts[signature].Unpack(l.Data))
		equal(t, signature+" is encoded as go-ethereum would", bytes.Equal(must(layouts[signature].Pack(values...)), l.Data), true)
		ensRules[signature].check(a, l, values)
		a.counts[signature]++
	}
	return a
}

func TestENS(t *testing.T) {
	n := must(New(Config{Workload: ENS, Scale: 0.01}))
	a := auditENS(t, n)
	equal(t, "kinds of event", len(a.counts), len(ensRules))

	expected := n.Expected(0, math.MaxUint64)
	equal(t, "about a hundredth of five million logs", expected.Logs/5000, 10)
	equal(t, "nodes", expected.ENS.Nodes, len(a.nodes))
	equal(t, "registered", expected.ENS.Registered, len(a.expiries))
	var sum uint64
	for _, expiry := range a.expiries {
		sum += expiry
	}
	equal(t, "sum of expiries", expected.ENS.SumExpiry, sum)

	for what, is := range map[string]func(string) bool{
		"with a NUL":     func(label string) bool { return strings.Contains(label, "\x00") },
		"with a dot":     func(label string) bool { return strings.Contains(label, ".") },
		"not in UTF-8":   func(label string) bool { return !utf8.ValidString(label) },
		"of 9,600 bytes": func(label string) bool { return len(label) > 9600 },
		"like a hash":    regexp.MustCompile(`^\[[0-9a-f]{64}\]$`).MatchString,
	} {
		equal(t, "a label "+what, slices.ContainsFunc(a.labels, is), true)
	}
}

func TestENSSurvivesReorgs(t *testing.T) {
	n := must(New(Config{Workload: ENS, Scale: 0.0005}))
	random := rand.New(rand.NewPCG(1, 0))
	must(n.Mine(1))
	auditENS(t, n)
	must(n.Reorg(n.Info().Head-5, 2)) // past the empty blocks, into the generated events
	for range 25 {
		must(n.Reorg(min(random.Uint64N(6), n.Info().Head), random.Uint64N(6)))
		auditENS(t, n)
	}
}
