package display

import (
	"bytes"
	"math/big"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
)

type address struct {
	coin      uint64
	hex, text string // no text: refused
}

func coinType(coin uint64) common.Hash { return common.BigToHash(new(big.Int).SetUint64(coin)) }

// addresses are the examples of ENSIP-9, BIP-173 and BIP-350, then those of ENS's own library.
func addresses(t testing.TB) []address {
	all := []address{
		{0, "76a91462e907b15cbf27d5425399ebf6f0fb50ebb88f1888ac", "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"},
		{0, "0014751e76e8199196d454941c45d1b3a323f1433bd6", "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"},
		{0, "6002751e", "bc1sw50qgdz25j"},
		{137, "5aaeb6053f3e94c9b9a09f33669435e7ef1beaed", "0x5aaEB6053f3e94c9b9a09f33669435E7ef1bEAeD"},
		{evmBit, "5aaeb6053f3e94c9b9a09f33669435e7ef1beaed", "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed"},
	}
	file, err := os.ReadFile("testdata/addresses.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(file)) {
		fields := strings.Fields(line)
		coin, err := strconv.ParseUint(fields[0], 10, 32)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, address{coin, fields[1], fields[2]})
	}
	return all
}

func TestAddress(t *testing.T) {
	hash := strings.Repeat("ab", 20)
	cases := append(addresses(t), []address{
		{1<<32 + 60, hash, ""},
		{4, hash, ""},                        // an unknown coin
		{0, hash, ""},                        // an EVM address under Bitcoin's number
		{0, "0010" + hash[:32], ""},          // version 0 has programs of 20 or 32 bytes
		{0, "5129" + hash + hash + "ab", ""}, // no program has 41
		{0, "76a914" + hash + "0088ac", ""},  // a byte that the text would hide
		{3, "0014" + hash, ""},               // Dogecoin has no segwit
		{195, "00" + hash, ""},               // would read as a Bitcoin address
		{1815, "60" + hash + hash[:16], ""},  // a test network's
	}...)
	shown := map[uint64]bool{}
	for _, tc := range cases {
		raw := common.FromHex(tc.hex)
		if text, ok := Address(coinType(tc.coin), raw); text != tc.text || ok != (tc.text != "") {
			t.Errorf("coin %d, %s: got %q, %t; want %q", tc.coin, tc.hex, text, ok, tc.text)
		}
		if tc.text == "" {
			continue
		}
		shown[tc.coin] = true
		for _, wrong := range [][]byte{nil, raw[:len(raw)-1], append(raw, 0)} {
			if text, ok := Address(coinType(tc.coin), wrong); ok {
				t.Errorf("coin %d: %x has the wrong length, yet reads %s", tc.coin, wrong, text)
			}
		}
	}
	for coin := range formats {
		if !shown[uint64(coin)] {
			t.Errorf("coin %d has no example", coin)
		}
	}
}

// The texts are those of ENSIP-7 and of @ensdomains/content-hash.
var contenthashes = []struct{ name, hex, text string }{
	{"ipfs", "e3010170122029f2d17be6139079dc48696d1f582a8530eb9805b561eda517e22a892c7e3f1f", "ipfs://bafybeibj6lixxzqtsb45ysdjnupvqkufgdvzqbnvmhw2kf7cfkesy7r7d4"},
	{"a CID of version 0", "e301122029f2d17be6139079dc48696d1f582a8530eb9805b561eda517e22a892c7e3f1f", "ipfs://QmRAQB6YaCyidP37UdDnjFY5vQuiBrcqdyoW1CuDgwxkD4"},
	{"ipns", "e50101720024080112205cbd1cc86ac20d6640795809c2a185bb2504538a2de8076da5a6971b8acb4715", "ipns://k51qzi5uqu5dihst24f3rp2ej4co9berxohfkxaenbq1wjty7nrd5e9xp4afx1"},
	{"ipns", "e5010172122029f2d17be6139079dc48696d1f582a8530eb9805b561eda517e22a892c7e3f1f", "ipns://k2k4r8kgnix5x0snul9112xdpqgiwc5xmvi8ja0szfhntep2d7qv8zz3"},
	{"swarm", "e40101fa011b20d1de9994b4d039f6548d191eb26786769f580809256b4685ef316805265ea162", "bzz://d1de9994b4d039f6548d191eb26786769f580809256b4685ef316805265ea162"},
	{"onion", "bc037a716b746c776934666563766f367269", "onion://zqktlwi4fecvo6ri"},
	{"onion3", "bd037035336c663537716f7679757677736336786e72707079706c79337674716d376c3670636f626b6d797173696f6679657a6e667535757164", "onion3://p53lf57qovyuvwsc6xnrppyply3vtqm7l6pcobkmyqsiofyeznfu5uqd"},
	{"skynet", "90b2c60508004007fd43b74149b31aacbbf2784e874d09b086bed15fd54cacff7120cce95372", "sia://CABAB_1Dt0FJsxqsu_J4TodNCbCGvtFf1Uys_3EgzOlTcg"},
	{"arweave", "90b2ca05cacdf63edf2e0bb4eb5711dd38b0723aca5f3c4ab62ceeb7c1110740833d4894", "ar://ys32Pt8uC7TrVxHdOLByOspfPEq2LO63wREHQIM9SJQ"},
	{"a DNSLink name", "e5010170000f6170702e756e69737761702e6f7267", "ipns://app.uniswap.org"},
	{"markup for a DNSLink name", "e501017000053c622e633e", ""},
	{"a path in an onion name", "bc037a716b746c7769346665632f2e2e2f69", ""},
	{"a byte after the CID", "e3010170122029f2d17be6139079dc48696d1f582a8530eb9805b561eda517e22a892c7e3f1f00", ""},
	{"a padded varint", "e30101f000122029f2d17be6139079dc48696d1f582a8530eb9805b561eda517e22a892c7e3f1f", ""},
	{"a digest cut short", "e3010170122029f2", ""},
	{"a megabyte", "e5010172008080" + "40" + strings.Repeat("ab", 1<<20), ""},
	{"an unknown protocol", "e2010170", ""},
	{"nothing", "", ""},
}

func TestContenthash(t *testing.T) {
	for _, tc := range contenthashes {
		if text, ok := Contenthash(common.FromHex(tc.hex)); text != tc.text || ok != (tc.text != "") {
			t.Errorf("%s: got %.100q, %t; want %q", tc.name, text, ok, tc.text)
		}
	}
}

var plainText = regexp.MustCompile(`^[\w:/.-]+$`)

// checkDistinct checks that a value's text is plain, and that no value a byte away shares it.
func checkDistinct(t *testing.T, write format, raw []byte) {
	text, ok := write(raw)
	if !ok {
		return
	}
	if !plainText.MatchString(text) {
		t.Fatalf("%x reads %q", raw, text)
	}
	neighbours := [][]byte{raw[1:], raw[:len(raw)-1], append(bytes.Clone(raw), 0)}
	for i := range raw {
		changed := bytes.Clone(raw)
		changed[i] ^= 1 << (i % 8)
		neighbours = append(neighbours, changed)
	}
	for _, other := range neighbours {
		if same, _ := write(other); same == text {
			t.Fatalf("%x and %x both read %s", raw, other, text)
		}
	}
}

func FuzzAddress(f *testing.F) {
	for _, a := range addresses(f) {
		f.Add(a.coin, common.FromHex(a.hex))
	}
	f.Fuzz(func(t *testing.T, coin uint64, raw []byte) {
		checkDistinct(t, func(raw []byte) (string, bool) { return Address(coinType(coin), raw) }, raw)
	})
}

func FuzzContenthash(f *testing.F) {
	for _, tc := range contenthashes {
		if len(tc.hex) < 2*maxContenthash {
			f.Add(common.FromHex(tc.hex))
		}
	}
	f.Fuzz(func(t *testing.T, raw []byte) { checkDistinct(t, Contenthash, raw) })
}
