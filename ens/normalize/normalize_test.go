package normalize_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"sluice/ens/normalize"
	"sluice/internal/sharedtest"
)

func ExampleNormalize() {
	fmt.Println(normalize.Normalize("Vitalik.ETH"))
	_, err := normalize.Normalize("a_b.eth")
	fmt.Println(err)
	// Output:
	// vitalik.eth <nil>
	// label "a_b" has an underscore that is not at the start
}

var cases = []struct{ name, input, want, problem string }{
	{"the root", "", "", ""},
	{"plain ASCII", "__a-1$.eth", "__a-1$.eth", ""},
	{"capitals", "Vitalik.ETH", "vitalik.eth", ""},
	{"an invisible character", "a\u200Bb", "ab", ""},
	{"an apostrophe", "a'b", "a\u2019b", ""},
	{"a sharp s stays", "ß", "ß", ""},
	{"an accent is composed", "e\u0301", "\u00E9", ""},
	{"marks are ordered", "\u0628\u0651\u064E", "\u0628\u064E\u0651", ""},
	{"Hangul is composed", "\u1112\u1161\u11AB", "\uD55C", ""},
	{"an emoji loses its style", "\U0001F4A9\uFE0F", "\U0001F4A9", ""},
	{"a keycap is an emoji", "1\uFE0F\u20E3a", "1\u20E3a", ""},
	{"an empty label", "a..b", "", "is empty"},
	{"a label of nothing visible", "\u200B", "", "is empty"},
	{"an inner underscore", "a_b", "", "underscore"},
	{"punycode", "xn--abc", "", "third and fourth"},
	{"a NUL", "vitalik\x00", "", "disallowed character U+0000"},
	{"not UTF-8", "abc\xff", "", "UTF-8"},
	{"another full stop", "a\u3002b", "", "disallowed character U+3002"},
	{"a joiner outside an emoji", "ape\u200D", "", "disallowed character U+200D"},
	{"a mark on an emoji", "\U0001F4A9\u0301", "", "combining mark"},
	{"an apostrophe at the end", "a'", "", "apostrophe"},
	{"mixed scripts", "\u0430pple", "", "mixes Cyrillic script with U+0070"},
	{"a look-alike", "\u0430\u0440\u0435", "", "Cyrillic script but looks like a label in Latin"},
	{"a repeated mark", "\u0628\u0610\u0610", "", "twice"},
	{"five marks", "\u0628\u0610\u0611\u0612\u0613\u0614", "", "more than 4 marks"},
}

func TestNormalize(t *testing.T) {
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			got, err := normalize.Normalize(tc.input)
			if got != tc.want || (err != nil) != (tc.problem != "") || !strings.Contains(fmt.Sprint(err), tc.problem) {
				t.Errorf("got %+q, %v; want %+q, %q", got, err, tc.want, tc.problem)
			}
		})
	}
}

func TestOfficialVectors(t *testing.T) {
	file, err := os.Open(sharedtest.Path(t, "ens", "ensip15", "tests.json.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var vectors []struct {
		Name, Unicode string
		Norm          *string
		Error         bool
	}
	if err := json.NewDecoder(text).Decode(&vectors); err != nil {
		t.Fatal(err)
	}
	if version := vectors[0].Unicode; !strings.HasPrefix(version, normalize.UnicodeVersion) {
		t.Fatalf("the vectors are for Unicode %s", version)
	}
	for _, v := range vectors[1:] {
		want := v.Name
		if v.Norm != nil {
			want = *v.Norm
		}
		if got, err := normalize.Normalize(v.Name); (err != nil) != v.Error || err == nil && got != want {
			t.Errorf("%+q: got %+q, %v; want %+q, refused: %t", v.Name, got, err, want, v.Error)
		}
		checkIsNormal(t, v.Name, !v.Error && want == v.Name)
	}
}

func checkIsNormal(t *testing.T, name string, unchanged bool) {
	t.Helper()
	want := unchanged && name != "" && !strings.Contains(name, ".")
	if got := normalize.IsNormal([]byte(name)); got != want {
		t.Errorf("IsNormal(%+q) = %t", name, got)
	}
}

func TestPlainASCIIAllocatesNothing(t *testing.T) {
	label := []byte(strings.Repeat("vitalik", 10))
	allocations := testing.AllocsPerRun(10, func() {
		if _, err := normalize.Normalize("pay.vitalik.eth"); err != nil || !normalize.IsNormal(label) {
			t.Error("a plain name was refused")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzNormalize(f *testing.F) {
	for _, tc := range cases {
		f.Add(tc.input)
	}
	f.Fuzz(func(t *testing.T, name string) {
		once, err := normalize.Normalize(name)
		checkIsNormal(t, name, err == nil && once == name)
		if twice, err := normalize.Normalize(once); err != nil || twice != once {
			t.Errorf("%+q became %+q, and then %+q, %v", name, once, twice, err)
		}
	})
}

func BenchmarkIsNormal(b *testing.B) {
	for name, label := range map[string]string{
		"plain":            "vitalik",
		"accented":         "caf\u00E9\U0001F4A9",
		"a thousand marks": "\u0628" + strings.Repeat("\u0651\u064E", 500),
		"a million marks":  "\u0628" + strings.Repeat("\u0651\u064E", 500_000),
	} {
		b.Run(name, func(b *testing.B) {
			text := []byte(label)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				normalize.IsNormal(text)
			}
		})
	}
}
