package abi

import (
	"bytes"
	"math/big"
	"slices"
	"strings"
	"testing"

	reference "github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/table"
)

var functionForms = map[string]string{
	"symbol() returns (string)": "symbol() returns (string)",
	"function balanceOf(address owner) external view returns (uint256);":                          "balanceOf(address owner) returns (uint256)",
	"function f(bytes calldata b) public view virtual override(A, B) returns (string memory s) {": "f(bytes b) returns (string s)",
	"\tall()\r\n returns ((uint a, bool)[] memory) // every one":                                  "all() returns ((uint256 a, bool)[])",
}

func TestParseFunction(t *testing.T) {
	for text, want := range functionForms {
		if f, err := ParseFunction(text); err != nil || f.String() != want {
			t.Errorf("%q gave %v, %v; want %s", text, f, err, want)
		}
	}
	for text, want := range map[string]string{
		"":                                 "a function's name",
		"_() returns (bool)":               "a function's name",
		"symbol()":                         `expected "returns"`,
		"symbol()(string)":                 `expected "returns"`,
		"f() override(A returns":           `expected "returns"`,
		"f() returns ()":                   "returns nothing",
		"f(uint[] ids) returns (bool)":     "input 1 of f is an array or a tuple",
		"f() returns (uint indexed n)":     "can be indexed",
		"f() returns (IERC20)":             "not an ABI type",
		"f() returns (bool) returns (int)": "expected the end",
	} {
		if _, err := ParseFunction(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func referenceArguments(types ...string) (arguments reference.Arguments) {
	for _, name := range types {
		arguments = append(arguments, reference.Argument{Type: must(reference.NewType(name, "", nil))})
	}
	return arguments
}

func TestPackMatchesGoEthereum(t *testing.T) {
	f := must(ParseFunction("f(string, address, int16, bytes, bool, bytes2, string) returns (bool)"))
	inputs := referenceArguments("string", "address", "int16", "bytes", "bool", "bytes2", "string")
	id := reference.NewMethod("f", "f", reference.Function, "", false, false, inputs, nil).ID
	for _, n := range []int{0, 1, 32, 33} {
		text, owner := strings.Repeat("x", n), common.Address{1, 19: 2}
		want := slices.Concat(id, must(inputs.Pack(text, owner, int16(-2), []byte{0xab}, true, [2]byte{1, 2}, "é")))
		if got := must(f.Pack([]string{text, owner.Hex(), "-2", "0xab", "true", "0x0102", "é"})); !bytes.Equal(got, want) {
			t.Errorf("got %x, want %x", got, want)
		}
	}
	for _, args := range [][]string{nil, {"256"}, {"1", "2"}} {
		if _, err := must(ParseFunction("f(uint8) returns (bool)")).Pack(args); err == nil {
			t.Errorf("%q was packed", args)
		}
	}
}

func TestFunctionColumns(t *testing.T) {
	for text, want := range map[string]string{
		"totalSupply() returns (uint supply)":                "total_supply numeric",
		"getReserves() returns (uint112 _reserve0, uint16)":  "get_reserves_reserve0 numeric, get_reserves_1 integer",
		"f() returns (bool aB, address[] a_b)":               "f_a_b boolean, f_a_b_2 bytea[]",
		strings.Repeat("a", 70) + "() returns ((bool, int))": table.Fit(strings.Repeat("a", 70)) + " jsonb",
	} {
		var got []string
		for _, c := range must(ParseFunction(text)).Columns() {
			if got = append(got, c.Name+" "+c.SQLType()); !c.Nullable {
				t.Errorf("%s is not nullable", c.Name)
			}
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestB39B40AnyAnswerGivesARow(t *testing.T) {
	const null = "\xff\xff\xff\xff"
	text, pair := referenceArguments("string"), referenceArguments("string", "uint256")
	for name, tc := range map[string]struct {
		outputs string
		answer  []byte
		want    string // in COPY's format
	}{
		"a string":              {"string", must(text.Pack("DAI")), "\x00\x00\x00\x03DAI"},
		"a revert":              {"string", nil, null},
		"an empty answer":       {"string, uint8", []byte{}, null + null},
		"a bytes32":             {"string", common.RightPadBytes([]byte("MKR"), 32), "\x00\x00\x00\x03MKR"},
		"a padded bytes32":      {"string", common.RightPadBytes([]byte("UNI-V1"), 4096), "\x00\x00\x00\x06UNI-V1"},
		"an empty bytes32":      {"string", make([]byte, 32), "\x00\x00\x00\x00"},
		"a number for text":     {"string", common.LeftPadBytes([]byte{18}, 32), null},
		"a NUL":                 {"string", must(text.Pack("To\x00ken")), "\x00\x00\x00\x08To\uFFFDken"},
		"two outputs":           {"string, uint8", must(pair.Pack("a", big.NewInt(6))), "\x00\x00\x00\x01a\x00\x00\x00\x04\x00\x00\x00\x06"},
		"the second is too big": {"string, uint8", must(pair.Pack("a", big.NewInt(256))), null + null},
	} {
		var rows table.Rows
		if must(ParseFunction("f() returns ("+tc.outputs+")")).Write(&rows, tc.answer); string(rows.Encoded()) != tc.want {
			t.Errorf("%s: got %q, want %q", name, rows.Encoded(), tc.want)
		}
	}
}

func FuzzParseFunction(f *testing.F) {
	for text := range functionForms {
		f.Add(text, make([]byte, 64))
	}
	f.Fuzz(func(t *testing.T, text string, answer []byte) {
		parsed, err := ParseFunction(text)
		if err != nil {
			return
		}
		if again, err := ParseFunction(parsed.String()); err != nil || again.String() != parsed.String() {
			t.Fatalf("%s was read back as %v, %v", parsed, again, err)
		}
		parsed.Write(new(table.Rows), answer)
	})
}
