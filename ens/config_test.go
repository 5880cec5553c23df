package ens

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/google/go-cmp/cmp"

	"sluice"
	"sluice/ens/index"
	"sluice/internal/abi"
	"sluice/internal/config"
)

// deploymentOf reads a config, of which only the ids of the chains are given.
func deploymentOf(t *testing.T, chains, value string) (d index.Deployment, err error) {
	e := sluice.NewExtension("ens", func(s *sluice.Setup, given settings) error {
		if chain, err := given.chain(s.Chains); err == nil {
			d, _ = given.deployment(chain)
		}
		return setUp(s, given)
	})
	source := "chains: {" + strings.ReplaceAll(chains, "}", ", rpc: 'http://127.0.0.1'}") + "}\nens: " + value
	_, err = config.Program{Extensions: []*sluice.Extension{e}}.Parse([]byte(source), t.TempDir()+"/sluice.yaml")
	return d, err
}

func TestSettings(t *testing.T) {
	other := common.Address{19: 1}
	moved := index.Mainnet()
	moved.Wrapper, moved.V2Block = index.Contract{Address: other, Start: 3_327_417}, 7
	for _, tc := range []struct {
		name, chains, value string
		want                index.Deployment
		fault               string
	}{
		{name: "mainnet is built in", chains: "a: {id: 1}", value: "{}", want: index.Mainnet()},
		{name: "the one chain with ENS is found", chains: "a: {id: 10}, b: {id: 11155111}", want: index.Sepolia()},
		{name: "two need a choice", chains: "a: {id: 1}, b: {id: 11155111}", fault: "yaml:2: ens: set chain to the one that ENS is on, out of a, b"},
		{name: "which is by name", chains: "a: {id: 1}, b: {id: 11155111}", value: "{chain: b}", want: index.Sepolia()},
		{name: "that exists", chains: "a: {id: 1}", value: "{chain: b}", fault: "out of a"},
		{name: "start is every contract's", chains: "a: {id: 1}", value: "{start: 0}", want: index.Mainnet().From(0)},
		{name: "another address is looked for from the first block", chains: "a: {id: 1}", value: "{v2_block: 7, wrapper: " + other.Hex() + "}", want: moved},
		{name: "another chain needs addresses", chains: "a: {id: 10}", value: "{}", fault: "a has id 10; give the address of registry"},
		{name: "and has only those", chains: "a: {id: 10}", value: "{registry: " + other.Hex() + "}",
			want: index.Deployment{ChainID: 10, Registry: index.Contract{Address: other}, V2Block: math.MaxInt64}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got, err := deploymentOf(t, tc.chains, tc.value)
			if (err == nil) != (tc.fault == "") || err != nil && !strings.Contains(err.Error(), tc.fault) {
				t.Fatalf("got the error %v; want %q", err, tc.fault)
			}
			if diff := cmp.Diff(tc.want, got); err == nil && diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEveryAddressCanBeOverridden(t *testing.T) {
	other := common.Address{0: 0xab, 19: 1}
	for field := range reflect.TypeFor[index.Deployment]().Fields() {
		if field.Type.Kind() == reflect.Int64 {
			continue
		}
		key := abi.Snake(field.Name)
		d, err := deploymentOf(t, "a: {id: 1}", "{"+key+": "+other.Hex()+"}")
		got := reflect.ValueOf(d).FieldByName(field.Name)
		if got.Kind() == reflect.Slice && got.Len() == 1 {
			got = got.Index(0)
		}
		if got.Kind() == reflect.Struct {
			got = got.FieldByName("Address")
		}
		if err != nil || !got.Equal(reflect.ValueOf(other)) {
			t.Errorf("%s is %v, with the error %v", key, got, err)
		}
	}
}

// The expected values are from ENS's deployment records.
func TestSepoliaHasTheDeploymentOfDecember2026(t *testing.T) {
	d := index.Sepolia()
	actual := fmt.Sprint(d.ETHRegistry, d.V2Registrars[0].Address, d.V1Resolver, d.V2Resolver, d.Graveyard, d.LockedMigration)
	const expected = "{0x8883ad83d864b980e4e59616064435a3e4e13da0 12287164} 0xcb652d346b20cddeccae9083bcf4b3a0a7999e4c " +
		"0x551480f1492c616526badad2c84ae3e13524c9f6 0x81cdbb344f99a3467f0c1e00a6a14b4998a68b11 " +
		"0x561645a7a1a12da2224fcafbce6f53ba12aa38d6 0x9d922711a70a824c56aeebf23cee08b016779d7f"
	if !strings.EqualFold(actual, expected) {
		t.Errorf("the addresses are %s; expected %s", actual, expected)
	}
}
