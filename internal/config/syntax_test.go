package config

import (
	"testing"

	"go.yaml.in/yaml/v4"
)

func TestTabsWithinAValueAreKept(t *testing.T) {
	for _, value := range []string{
		"select a\tb from t",
		"select\t\t'x,\ty' \t as a\t# why",
		"\tselect a\t",
		"select\ta\t\n      \tfrom\tt\n\n      where\tb",
		"\n      select\ta",
		"'select\ta'",
		`"select\ta"`,
		"|-\n      select\ta\n      \tfrom t",
	} {
		source := small + "views:\n  v:\n    select: " + value + "\n    key: [a]\n"
		var want struct {
			Views map[string]struct{ Select string }
		}
		check(t, nil, yaml.Unmarshal([]byte(source), &want))
		cfg := mustLoad(t, Program{}.Load, write(t, map[string]string{"sluice.yaml": source}))
		check(t, want.Views["v"].Select, cfg.Views[0].Select.Text)
	}
}

func TestASignatureMayBeAlignedWithTabs(t *testing.T) {
	cfg := mustLoad(t, Program{}.Load, write(t, map[string]string{"sluice.yaml": edit("indexed to", "indexed\tto")}))
	check(t, signature, cfg.Contracts[0].Events[0].ABI.String())
}
