package index_test

import (
	"compress/gzip"
	"encoding/json"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"

	"sluice"
	"sluice/ens/index"
	"sluice/internal/sharedtest"
)

type trueRecords struct {
	Addr, Contenthash, Name hexutil.Bytes
	Coins, Texts            map[string]hexutil.Bytes
}

func (r *trueRecords) UnmarshalJSON(data []byte) error {
	var nullable struct {
		Addr, Contenthash, Name *hexutil.Bytes
		Coins, Texts            map[string]hexutil.Bytes
	}
	err := json.Unmarshal(data, &nullable)
	*r = trueRecords{orZero(nullable.Addr), orZero(nullable.Contenthash), orZero(nullable.Name), nullable.Coins, nullable.Texts}
	return err
}

type trueV1 struct {
	Registry struct {
		Owner, Resolver sluice.Address
		TTL             uint64 `json:",string"`
		Migrated        bool
	}
	Registrar struct {
		Holder sluice.Address
		Expiry uint64 `json:",string"`
	}
	Wrapper struct {
		Owner  sluice.Address
		Fuses  uint32
		Expiry uint64 `json:",string"`
	}
	Records trueRecords
}

type trueName struct {
	trueV1
	Node, ParentNode sluice.Hash
	Labels           []hexutil.Bytes
	Name             *string
	LabelInLogs      bool
	V1               *trueV1
	V2               *struct {
		Registry, LatestOwner, Resolver, Subregistry sluice.Address
		Expiry                                       uint64 `json:",string"`
		Status, TokenID                              string
	}
	Resolution json.RawMessage
	Derived    struct {
		Version        string
		Status         index.Status
		EffectiveOwner sluice.Address
	}
}

type truth struct {
	Block struct {
		Number    int64
		Timestamp int64 `json:",string"`
	}
	Names     []trueName
	Addresses []struct {
		Address     sluice.Address
		ReverseNode sluice.Hash
		Claimed     *hexutil.Bytes
		ClaimInLogs bool
		Derived     struct{ PrimaryName string }
	}
}

func load[T any](tb testing.TB, recording, name string) (value T) {
	tb.Helper()
	file, err := os.Open(filepath.Join(sharedtest.Path(tb, "ens"), "recordings", recording, name+".json.gz"))
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err == nil {
		err = json.NewDecoder(text).Decode(&value)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return value
}

type recordedLog struct {
	Address                     sluice.Address
	Topics                      []sluice.Hash
	Data                        hexutil.Bytes
	BlockNumber, BlockTimestamp hexutil.Uint64
}

func TestRecordingsGiveWhatTheContractsSaid(t *testing.T) {
	for _, recording := range []string{"v1-a", "v1-b", "v2-a", "v2-b"} {
		t.Run(recording, func(t *testing.T) {
			d := index.Mainnet().From(0)
			if launch := load[struct{ V2LaunchBlock *int64 }](t, recording, "config").V2LaunchBlock; launch != nil {
				d.V2Block = *launch
			}
			w, logs, want := newWorld(t, d), load[[]recordedLog](t, recording, "logs"), load[truth](t, recording, "truth")
			for _, l := range logs {
				w.Block, w.Time = int64(l.BlockNumber), time.Unix(int64(l.BlockTimestamp), 0)
				if err := w.EmitLog(l.Address, l.Topics, l.Data); err != nil {
					t.Fatal(err)
				}
			}
			w.Block, w.Time = want.Block.Number, time.Unix(want.Block.Timestamp, 0)
			c := comparison{w, slotsOf(want), map[string][]byte{}}
			for _, call := range load[[]struct {
				To           sluice.Address
				Data, Result hexutil.Bytes
			}](t, recording, "calls") {
				c.answers[string(call.To[:])+string(call.Data)] = call.Result
			}
			for _, name := range want.Names {
				c.name(name)
			}
			for _, a := range want.Addresses {
				got := c.view().PrimaryName(a.Address)
				account, _ := w.Account(a.ReverseNode)
				same(t, "the account of "+a.Address.Hex(), account.Address, a.Address)
				if stored, _ := w.Claim(a.ReverseNode); a.Claimed != nil {
					same(t, "the claim's being known", stored.UnknownAt == nil, a.ClaimInLogs)
				}
				same(t, "the claim of "+a.Address.Hex(), string(got.Claimed), string(orZero(a.Claimed)))
				same(t, "the primary name of "+a.Address.Hex(), got.Name, a.Derived.PrimaryName)
			}
		})
	}
}

// slotsOf is every coin type and text key that any name has, so that a record too many shows too.
func slotsOf(want truth) (all trueRecords) {
	all = trueRecords{Coins: map[string]hexutil.Bytes{}, Texts: map[string]hexutil.Bytes{}}
	for _, n := range want.Names {
		var resolved trueRecords
		_ = json.Unmarshal(n.Resolution, &resolved) // absent from recordings of ENSv1
		for _, records := range []trueRecords{n.Records, orZero(n.V1).Records, resolved} {
			for coin := range records.Coins {
				all.Coins[coin] = nil
			}
			for key := range records.Texts {
				all.Texts[key] = nil
			}
		}
	}
	return all
}

// A comparison is Rows in which the recorded calls answer what is unknown.
type comparison struct {
	*world
	slots   trueRecords
	answers map[string][]byte // by address and calldata
}

type textOf struct {
	Node sluice.Hash
	Key  []byte
}

var (
	askText = sluice.NewFunction[textOf, []byte](sluice.NewHandler("calls", 1), "text(bytes32, string) returns (string)")
	askName = sluice.NewFunction[sluice.Hash, []byte](sluice.NewHandler("calls", 1), "name(bytes32) returns (string)")
)

func ask[A any](c comparison, f *sluice.Function[A, []byte], to sluice.Address, args A) []byte {
	data, err := f.Pack(args)
	if err != nil {
		c.tb.Fatal(err)
	}
	answer, _ := f.Unpack(c.answers[string(to[:])+string(data)]) // A revert is no value.
	return answer
}

func (c comparison) Record(key index.RecordKey) (index.Record, bool) {
	r, found := c.world.Record(key)
	if r.UnknownAt != nil {
		r.Value, r.UnknownAt = ask(c, askText, r.Resolver, textOf{r.Node, r.Key}), nil
	}
	return r, found
}

func (c comparison) Claim(node sluice.Hash) (index.Claim, bool) {
	claim, found := c.world.Claim(node)
	if claim.UnknownAt != nil {
		claim.Claimed, claim.UnknownAt = ask(c, askName, claim.Resolver, node), nil
	}
	return claim, found
}

func (c comparison) view() index.View {
	v := c.world.view()
	v.Rows = c
	return v
}

func (c comparison) name(want trueName) {
	var path index.Path
	for _, label := range slices.Backward(want.Labels) {
		path = append(path, crypto.Keccak256Hash(label))
	}
	t, v := c.tb, c.view()
	got, spelled := v.Name(path), v.Spell(path)
	of := " of " + spelled
	same(t, "the node"+of, index.PathOf(spelled).Node(), want.Node)
	same(t, "the effective owner"+of, got.Owner, want.Derived.EffectiveOwner)
	same(t, "the version"+of, got.V2, want.Derived.Version == "v2")
	same(t, "the status"+of, got.Status, want.Derived.Status)

	row, stored := c.Domain(want.Node)
	if stored {
		same(t, "the parent"+of, row.Parent, want.ParentNode)
		if spelled == orZero(want.Name) && len(spelled) <= index.MaxLabel {
			same(t, "the stored name"+of, orZero(row.Name), spelled)
		} else if row.Name != nil {
			same(t, "the stored name"+of, *row.Name, orZero(want.Name))
		}
	}
	if want.ParentNode == index.ETH && want.Derived.EffectiveOwner != nobody {
		alone, _ := v.Alone(row)
		same(t, "the owner from the row alone"+of, alone.Owner, want.Derived.EffectiveOwner)
		same(t, "the stored expiry"+of, row.Expiry, got.Expiry)
	}
	if label, known := c.Label(path[len(path)-1]); want.LabelInLogs {
		same(t, "the label's being known"+of, known && string(label.Bytes) == string(want.Labels[0]), true)
	}

	v1 := want.trueV1
	if want.Derived.Version != "" {
		v1 = orZero(want.V1)
	}
	same(t, "the registry's record"+of, [4]any{got.RegistryOwner, got.RegistryResolver, got.TTL, got.Migrated}, [4]any{v1.Registry.Owner, v1.Registry.Resolver, v1.Registry.TTL, v1.Registry.Migrated})
	same(t, "the registrar's token"+of, [2]any{got.RegistrarOwner, got.RegistrarExpiry}, [2]any{v1.Registrar.Holder, v1.Registrar.Expiry})
	same(t, "the wrapper's data"+of, [3]any{got.WrapperOwner, got.Fuses, got.WrapperExpiry}, [3]any{v1.Wrapper.Owner, v1.Wrapper.Fuses, v1.Wrapper.Expiry})
	own := v.ResolveOn(got.RegistryResolver, want.Node, want.Node)
	c.records("ENSv1's records"+of, own, v1.Records)
	c.entry(of, got, want)

	if len(want.Resolution) > len("null") {
		var where struct {
			Resolver *sluice.Address
			At       *sluice.Hash
		}
		var records trueRecords
		if json.Unmarshal(want.Resolution, &where) != nil || json.Unmarshal(want.Resolution, &records) != nil {
			t.Fatalf("cannot read the resolution%s", of)
		}
		r := v.Resolve(path)
		if r.Records == nil {
			r = index.Resolution{}
		}
		same(t, "the answering resolver"+of, [2]any{r.Resolver, r.At}, [2]any{orZero(where.Resolver), orZero(where.At)})
		c.records("the resolved records"+of, r, records)
	}
}

func (c comparison) entry(of string, got index.Name, want trueName) {
	t, entry, v2 := c.tb, orZero(got.Entry), orZero(want.V2)
	if want.ParentNode == (sluice.Hash{}) {
		return // The root registry decides nothing under eth.
	}
	same(t, "the entry"+of, [2]any{entry.Owner, entry.Expiry}, [2]any{v2.LatestOwner, v2.Expiry})
	if v2.Status == "registered" || v2.Status == "reserved" {
		same(t, "the live entry"+of, [4]any{entry.Registry, entry.Resolver, entry.Subregistry, entry.TokenID().Big().String()}, [4]any{v2.Registry, v2.Resolver, v2.Subregistry, v2.TokenID})
		d, _ := c.Domain(entry.Node)
		same(t, "the label of the entry's row"+of, d.Labelhash, got.Labelhash)
	}
}

func (c comparison) records(what string, r index.Resolution, want trueRecords) {
	t, v := c.tb, c.view()
	check := func(which string, kind index.Kind, slot sluice.Hash, want []byte) {
		same(t, which+" in "+what, hexutil.Encode(v.Record(r, kind, slot).Value), hexutil.Encode(want))
	}
	check("the address", index.Coin, index.CoinSlot(60), want.Addr)
	check("the content hash", index.Contenthash, sluice.Hash{}, want.Contenthash)
	if want.Name != nil && r.Indexed {
		check("the name", index.Reverse, sluice.Hash{}, want.Name)
	}
	for coin := range c.slots.Coins {
		if n, _ := new(big.Int).SetString(coin, 10); coin != "60" {
			check("coin "+coin, index.Coin, sluice.Hash(n.FillBytes(make([]byte, 32))), want.Coins[coin])
		}
	}
	for key := range c.slots.Texts {
		check("text "+key, index.Text, crypto.Keccak256Hash(hexutil.MustDecode(key)), want.Texts[key])
	}
}
