//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pb33f/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"sluice/ens"
	"sluice/internal/config"
	"sluice/internal/extension"
)

var program = config.Program{Extensions: []*extension.Extension{ens.Extension()}}

func compileSchema(t testing.TB, text string) *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	check(t, compiler.AddResource("sluice.schema.json", must(jsonschema.UnmarshalJSON(strings.NewReader(text)))))
	return must(compiler.Compile("sluice.schema.json"))
}

// asEditorReads parses standard YAML, but for the braces of variables, which sluice allows within { }.
func asEditorReads(t testing.TB, text string) (document any) {
	t.Helper()
	check(t, yaml.Unmarshal(regexp.MustCompile(`\$\{(.*?)\}`).ReplaceAll([]byte(text), []byte("$$⟨${1}⟩")), &document))
	return must(jsonschema.UnmarshalJSON(strings.NewReader(strings.NewReplacer("⟨", "{", "⟩", "}").Replace(string(must(json.Marshal(document)))))))
}

func TestThePublishedSchemaIsCurrent(t *testing.T) {
	if string(must(os.ReadFile("../../sluice.schema.json"))) != string(program.Schema()) {
		t.Error("run: go run ./cmd/sluice init --print-schema > sluice.schema.json")
	}
}

func TestEveryConfigFitsTheSchema(t *testing.T) {
	schema, texts := compileSchema(t, string(program.Schema())), map[string]string{}
	for _, path := range slices.Concat(must(filepath.Glob("../../examples/*/sluice.yaml")), must(filepath.Glob("../../bench/sluice/*.yaml"))) {
		texts[path] = string(must(os.ReadFile(path)))
	}
	files := len(texts)
	for _, block := range readManual().blocks {
		if block.language == "yaml" {
			texts[block.String()] = block.text
		}
	}
	if files < 10 || len(texts) < files+10 {
		t.Fatalf("found only %v", slices.Collect(maps.Keys(texts)))
	}
	for name, text := range texts {
		document, _ := asEditorReads(t, text).(map[string]any)
		if !slices.ContainsFunc(slices.Collect(maps.Keys(document)), func(key string) bool { return schema.Properties[key] != nil }) {
			continue // It is a part of an entry, or another program's.
		}
		if document["chains"] == nil {
			document["chains"] = map[string]any{}
		}
		if err := schema.Validate(document); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// everyMap loads, and has each kind of map that a config can have.
const everyMap = `
chains:
  main: {id: 1, rpc: {url: "http://node.example", rate: 2.5, headers: {A: b}}, follow: safe, finality: 1_000, verify: full}
contracts:
  maker:
    chains: {main: {address: ["0x5FbDB2315678afecb367f032d93F642f64180aa3"], start: latest}}
    events: [{event: "Made(address child, bool new)", route: /made, where: {new: true}, with: [tx_to], index: [[child, new]]}]
  child: {factory: {contract: maker, event: Made, field: child}, events: "Ping()"}
blocks: {chains: {main: {keep: 5, include: logs}}}
calls: {symbols: {select: select, functions: "symbol() returns (string)"}}
rollups: {sums: {select: select, key: [], merge: {a: sum}}}
views: {all: {select: select, key: a}}
feeds: {out: {table: maker_made, url: "kafka://broker.example", finalized: true, batch: 10}}
relations: {sums: {maker: {table: maker_made, columns: {a: child}, chain: any}}}
api: {keys: [{key: 0123456789abcdefgh, rate: 1, burst: 2}], streams: 9}
ens: {start: 0, ccip_read: true, registry: "0x5FbDB2315678afecb367f032d93F642f64180aa3", label_sources: [{command: [ls]}]}
`

// visit calls do for each value in a document, with the alternatives that the schema has for it.
func visit(value any, schema *jsonschema.Schema, set func(any), do func(value any, forms []*jsonschema.Schema, set func(any))) {
	forms := alternatives(schema)
	do(value, forms, set)
	for _, form := range forms {
		switch value := value.(type) {
		case []any:
			if items, ok := form.Items.(*jsonschema.Schema); ok {
				for i := range value {
					visit(value[i], items, func(v any) { value[i] = v }, do)
				}
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				inner, ok := form.AdditionalProperties.(*jsonschema.Schema)
				if !ok {
					inner = form.Properties[key]
				}
				if inner != nil {
					visit(value[key], inner, func(v any) { value[key] = v }, do)
				}
			}
		}
	}
}

func alternatives(schema *jsonschema.Schema) []*jsonschema.Schema {
	if schema.Ref != nil {
		return alternatives(schema.Ref)
	}
	forms := []*jsonschema.Schema{schema}
	for _, form := range schema.AnyOf {
		forms = append(forms, alternatives(form)...)
	}
	return forms
}

// The reader tells what it knows by refusing what it does not.
func TestTheSchemaAndTheReaderAgree(t *testing.T) {
	const stranger = "zzzzzzzzzzzzzzzz"
	text := string(program.Schema())
	schema, document, path := compileSchema(t, text), asEditorReads(t, everyMap), filepath.Join(t.TempDir(), "sluice.yaml")
	read := func() string {
		_, err := program.Parse(must(json.Marshal(document)), path)
		return fmt.Sprint(err)
	}
	check(t, schema.Validate(document))
	if fault := read(); fault != "<nil>" {
		t.Fatal(fault)
	}
	// compare is for a document with a stranger in it. A long list of choices is cut short.
	compare := func(want []string) {
		fault := read()
		_, list, listed := strings.Cut(fault, "expected one of ")
		list, cut := strings.CutSuffix(list, ", …")
		got := strings.Split(list, ", ")
		missing := slices.DeleteFunc(slices.Clone(got), func(name string) bool { return slices.Contains(want, name) })
		if schema.Validate(document) == nil || fault == "<nil>" || listed && (len(missing) > 0 || !cut && len(got) != len(want)) {
			t.Errorf("the schema has %v, and the reader says: %s", want, fault)
		}
	}

	met := map[string]bool{}
	visit(document, schema, nil, func(value any, forms []*jsonschema.Schema, set func(any)) {
		object, isMap := value.(map[string]any)
		_, isList := value.([]any)
		for _, form := range forms {
			if keys := slices.Sorted(maps.Keys(form.Properties)); isMap && keys != nil {
				met[fmt.Sprint(keys)], object[stranger] = true, 1
				compare(keys)
				delete(object, stranger)
				for key, held := range maps.Clone(object) {
					delete(object, key)
					if fault := read(); slices.Contains(form.Required, key) && fault == "<nil>" {
						t.Errorf("only the schema requires %s", key)
					}
					object[key] = held
				}
			} else if form.Enum != nil && !isMap && !isList {
				set(stranger)
				compare(strings.Fields(strings.Trim(fmt.Sprint(form.Enum.Values), "[]")))
				set(value)
			}
		}
		if !isMap && !isList {
			if set("${ANY:-thing}"); schema.Validate(document) != nil {
				t.Errorf("a variable cannot stand for %v", value)
			}
			set(value)
		}
	})

	var audit func(*jsonschema.Schema)
	audit = func(schema *jsonschema.Schema) {
		for _, form := range alternatives(schema) {
			if keys := slices.Sorted(maps.Keys(form.Properties)); keys != nil && !met[fmt.Sprint(keys)] {
				t.Errorf("everyMap lacks the map with the keys %v", keys)
			}
			for key, inner := range form.Properties {
				if audit(inner); inner.Description == "" {
					t.Errorf("%s has no description", key)
				}
			}
			for _, inner := range []any{form.Items, form.AdditionalProperties} {
				if inner, ok := inner.(*jsonschema.Schema); ok {
					audit(inner)
				}
			}
		}
	}
	audit(schema)
}

// In YAML 1.2, which editors follow, an address is a number, and 1_000 is text.
func TestTheSchemaTakesValuesAsEditorsTypeThem(t *testing.T) {
	schema := compileSchema(t, string(program.Schema()))
	for entry, valid := range map[string]bool{
		`"address": 9.1e47, "start": "6_082_465"`: true,
		`"address": "any", "start": "0x10"`:       true,
		`"address": "0x5FbD"`:                     false,
		`"start": "soon"`:                         false,
		`"start": -1`:                             false,
	} {
		document := must(jsonschema.UnmarshalJSON(strings.NewReader(`{"x-a": 1, "chains": {}, "ens": null, "contracts": {"c": {` + entry + `}}}`)))
		if err := schema.Validate(document); (err == nil) != valid {
			t.Errorf("%s: %v", entry, err)
		}
	}
}
