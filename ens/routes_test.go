//go:build unix

package ens

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"

	"sluice/ens/index"
	"sluice/internal/devchain"
	"sluice/internal/devchain/devchaintest"
)

var (
	mainnet        = index.Mainnet()
	alice          = common.HexToAddress("0xd8da6bf26964af9d7eed9e03e53415d37aa96045")
	aliceNode      = common.HexToHash("0xee6c4522aab0003e8d14cd40a6af439055fd2577951148c14b6cea9a53475835") // vitalik.eth
	aliceReverse   = common.HexToHash("0x7aef81fbd30c83431369026d62ee533af8b69f246b63d75b40fe223346e6fa9a")
	resolver2020   = common.HexToAddress("0x4976fb03c32e5b8cfe2b6ccb31c09ba78ebaba41")
	silentResolver = common.HexToAddress("0xa2c122be93b0074270ebee7f6b7292c7deb45047")
)

func hash(text string) common.Hash { return crypto.Keccak256Hash([]byte(text)) }
func word(a common.Address) []byte { return common.LeftPadBytes(a[:], 32) }

func encode(text string) []byte {
	data, _ := abi.Arguments{{Type: abi.Type{T: abi.StringTy}}}.Pack(text)
	return data
}

func logOf(from common.Address, signature string, data []byte, topics ...common.Hash) devchain.Log {
	return devchain.Log{Address: from, Topics: append([]common.Hash{hash(signature)}, topics...), Data: data}
}

func textChanged(key string) devchain.Log {
	return logOf(resolver2020, "TextChanged(bytes32,string,string)", encode(key), aliceNode, hash(key))
}

// A world is a chain on which alice has vitalik.eth, and resolvers whose answers the test sets.
type world struct {
	*node
	chain   *devchaintest.Chain
	answers sync.Map // by text key, or "name"; any other call reverts
	calls   atomic.Int64
}

func newWorld(t *testing.T, settings ...string) *world {
	w, registry := &world{chain: devchaintest.Start(t, devchain.Config{Workload: devchain.Scripted})}, mainnet.Registry.Address
	w.chain.Intercept(w.answer)
	_, err := w.chain.Append([]devchain.Log{
		logOf(registry, "NewOwner(bytes32,bytes32,address)", word(alice), index.ETH, hash("vitalik")),
		logOf(registry, "NewResolver(bytes32,address)", word(resolver2020), aliceNode),
		logOf(resolver2020, "AddrChanged(bytes32,address)", word(alice), aliceNode),
		logOf(registry, "NewOwner(bytes32,bytes32,address)", word(alice), index.AddrReverse, hash(fmt.Sprintf("%x", alice))),
		logOf(registry, "NewResolver(bytes32,address)", word(silentResolver), aliceReverse),
	})
	check(t, err)
	w.node = startNode(t, w.chain.URL, "{"+strings.Join(append(settings, "start: 0"), ", ")+"}")
	return w
}

func (w *world) answer(call devchaintest.Call, next func() devchaintest.Reply) devchaintest.Reply {
	switch call.Method {
	case "eth_getCode":
		return devchaintest.Reply{Result: []byte(`"0x"`)}
	case "eth_call":
		var params [1]struct{ Data hexutil.Bytes }
		_ = json.Unmarshal(call.Params, &params)
		key, data := "name", params[0].Data
		if len(data) >= 100 {
			key = string(data[100:][:common.BytesToHash(data[68:100]).Big().Int64()])
			w.calls.Add(1)
		}
		if value, set := w.answers.Load(key); set {
			return devchaintest.Reply{Result: fmt.Appendf(nil, `"%#x"`, encode(value.(string)))}
		}
		return devchaintest.Reply{Error: &devchaintest.Error{Code: 3, Message: "execution reverted"}}
	}
	return next()
}

// replace puts a block in place of the last few, and indexes it.
func (w *world) replace(depth uint64, logs ...devchain.Log) {
	_, err := w.chain.Replace(depth, logs)
	check(w.T, err)
	w.catchUp()
}

func (w *world) mine(logs ...devchain.Log) { w.replace(0, logs...) }

func (w *world) hasTexts(want string) {
	w.Helper()
	got := get[recordsAnswer](w.node, "/api/domain/vitalik.eth/records", http.StatusOK).Records
	same(w.node, "the texts", fmt.Sprint(got.Texts, got.Unknown, got.Binary), want)
}

func TestATextIsUnknownUntilReadAndIsReadAgainWhenOutdated(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.answers.Store("url", "first")
	w.answers.Store("\xff\x00", "\xfe")
	w.mine(textChanged("url"), textChanged("reverts"), textChanged("\xff\x00"))
	const rest = " [reverts] map[0xff00:0xfe]"
	w.hasTexts("map[url:first]" + rest)
	w.mine(logOf(alice, "TextChanged(bytes32,string,string)", encode("url"), aliceNode, hash("url")))
	same(w.node, "the number of calls after a restart and a stranger's log", w.calls.Load(), 4) // The call that reverts is read twice.

	w.answers.Store("url", "")
	w.mine(textChanged("url"))
	w.hasTexts("map[]" + rest)

	w.answers.Store("url", "forked")
	w.replace(1, textChanged("url"))
	w.hasTexts("map[url:forked]" + rest)

	w.answers.Store("url", "first")
	w.replace(1)
	w.hasTexts("map[url:first]" + rest)
}

func TestABacklogOfSeveralStepsIsAllReadAndAnAnswerIsBounded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var logs []devchain.Log
	for i := range readsPerStep + 5 {
		w.answers.Store(fmt.Sprint(i), "value")
		logs = append(logs, textChanged(fmt.Sprint(i)))
	}
	w.mine(logs...)
	same(w.node, "the number of calls", w.calls.Load(), int64(len(logs)))
	got := get[struct {
		recordsAnswer
		Truncated bool
	}](w.node, "/api/domain/vitalik.eth/records", http.StatusOK)
	same(w.node, "the number of records, and their being cut short", [2]any{len(got.Records.Texts) + len(got.Records.Addresses), got.Truncated}, [2]any{1000, true})
}

func TestASilentClaimIsReadAgainThoughNothingIsLogged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	is := func(status, name string) {
		t.Helper()
		for _, query := range []string{"", "?live=false"} {
			got := get[primaryAnswer](w.node, "/api/address/"+alice.Hex()+"/primary-name"+query, http.StatusOK)
			same(w.node, "the primary name"+query, got.Status+" "+got.Current.Name, status+" "+name)
		}
	}
	is("unknown", "")
	for _, step := range [][3]string{{"vitalik.eth", "verified", "vitalik.eth"}, {"Vitalik.eth", "unverified"}, {"other.eth", "unverified"}, {"", "none"}} {
		w.answers.Store("name", step[0])
		w.mine()
		is(step[1], step[2])
	}
}

func TestStatusFollowsTheClockOfBlocksWithNoEvents(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	whois := func() whoisAnswer { return get[whoisAnswer](w.node, "/api/whois/vitalik.eth", http.StatusOK) }
	expiry := common.BigToHash(big.NewInt(whois().AsOf.Timestamp + 24)) // two blocks on
	w.mine(logOf(mainnet.Registrar.Address, "NameRegistered(uint256,address,uint256)", expiry[:], hash("vitalik"), common.Hash(word(alice))))
	same(w.node, "the status before the expiry", whois().AvailabilityStatus, "")
	w.mine()
	same(w.node, "the status at the expiry", whois().AvailabilityStatus, "grace")
}

func TestWhatIsTyped(t *testing.T) {
	t.Parallel()
	n := newWorld(t).node
	unknown := fmt.Sprintf("[%x].eth", hash("vitalik"))
	for typed, want := range map[string]string{"Vita\u200blik.ETH": "vitalik.eth", unknown: unknown, strings.ToUpper(unknown): unknown} {
		got := get[whoisAnswer](n, "/api/whois/"+url.PathEscape(typed), http.StatusOK).Domain
		same(n, "the name and node of "+typed, [2]any{got.FullName, got.Namehash}, [2]any{want, aliceNode})
	}
	for typed, want := range map[string]string{
		"free.eth":       "true map[status:unregistered]",
		"ab.eth":         "false map[status:unregistered]",
		"no.vitalik.eth": "false map[parent_found:true parent_name:vitalik.eth parent_resolver_indexed:true status:ensip10_possible]",
		"nothing":        "false map[parent_found:false parent_name: parent_resolver_indexed:false status:ensip10_possible]",
	} {
		got := get[whoisAnswer](n, "/api/whois/"+typed, http.StatusOK)
		same(n, "the answer for "+typed, fmt.Sprint(got.Domain, got.Available, got.Resolution), "<nil> "+want)
	}
	for path, why := range map[string]string{
		"whois/a_b.eth":                                "underscore",
		"whois/vitalik.eth.":                           "empty label",
		"whois/vitalik%00.eth":                         `vitalik\x00`,
		"whois/%5B12%5D.eth":                           "[12]",
		"domain/%ff.eth/records":                       "UTF-8",
		"whois/" + strings.Repeat("a.", 128) + "eth":   "more than 128 labels",
		"address/" + alice.Hex()[2:] + "/primary-name": "0x and 40 hex digits",
	} {
		if got := get[struct{ Detail string }](n, "/api/"+path, http.StatusBadRequest); !strings.Contains(got.Detail, why) {
			t.Errorf("%s is refused with %q; want %q", path, got.Detail, why)
		}
	}

	n.exec("update sluice._cursors set caught_up = false")
	get[struct{}](n, "/api/whois/free.eth", http.StatusServiceUnavailable)
}
