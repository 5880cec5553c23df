package export

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/parquet-go/parquet-go"

	"sluice/internal/anviltest"
	"sluice/internal/localpg/pgtest"
	"sluice/internal/query"
	"sluice/internal/store"
	"sluice/internal/table"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

const maxUint256 = "115792089237316195423570985008687907853269984665640564039457584007913129639935"

var things = &store.Served{Table: &table.Table{Name: "things", Columns: []table.Column{
	{Name: "value", Type: table.Numeric}, {Name: "big", Type: table.Bigint}, {Name: "small", Type: table.Integer},
	{Name: "ok", Type: table.Boolean}, {Name: "at", Type: table.Time}, {Name: "data", Type: table.Bytes},
	{Name: "=a,b", Type: table.Text}, {Name: "tuple", Type: table.JSON}, {Name: "ids", Type: table.Numeric, Array: true},
}}}

const thingRows = `values
	(` + maxUint256 + `, 9223372036854775807, 7, true, '2024-05-01 12:00:00.25Z'::timestamptz, '\x00ff'::bytea,
	 e'é "b",\nc', '{"k": "-1"}'::jsonb, array[1, null, ` + maxUint256 + `]),
	(-1.50, -5, -2147483648, false, '1969-12-31 23:59:59Z', '', '', '"text"', '{}'),
	(null, null, null, null, null, null, null, null, null)`

// selected has PostgreSQL encode the rows.
func selected(t *testing.T, sql string) (rows []query.Row) {
	conn, err := pgconn.Connect(t.Context(), pgtest.URL(t))
	must(t, err)
	defer conn.Close(t.Context())
	result := conn.ExecParams(t.Context(), sql, nil, nil, nil, []int16{pgx.BinaryFormatCode})
	for result.NextRow() {
		row := slices.Clone(result.Values())
		for i := range row {
			row[i] = bytes.Clone(row[i])
		}
		rows = append(rows, row)
	}
	_, err = result.Close()
	must(t, err)
	return rows
}

func encode(t testing.TB, f *Format, of *store.Served, rows ...query.Row) []byte {
	var out bytes.Buffer
	file := f.start(&out, of)
	for _, row := range rows {
		must(t, file.add(row))
	}
	must(t, file.finish())
	return out.Bytes()
}

func TestCSVOfEveryType(t *testing.T) {
	same(t, string(encode(t, CSV, things, selected(t, thingRows)...)), `value,big,small,ok,at,data,"'=a,b",tuple,ids
`+maxUint256+`,9223372036854775807,7,true,2024-05-01T12:00:00.25Z,0x00ff,"é ""b"",
c","{""k"": ""-1""}","[""1"",null,""`+maxUint256+`""]"
-1.50,-5,-2147483648,false,1969-12-31T23:59:59Z,0x,"","""text""","[]"
,,,,,,,,
`)
}

var notes = &store.Served{Table: &table.Table{Columns: []table.Column{{Name: "a", Type: table.Text}, {Name: "b", Type: table.Text}}}}

func TestTextIsNeverAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": `"'=1+1"`, "+1": `"'+1"`, "-5": `"'-5"`, "@A1": `"'@A1"`, "＝1": `"'＝1"`, "'tis": `"''tis"`,
		"  =1": `"'  '=1"`, "\t=1": "\"'\t'=1\"", "\r=1": "\"'\r'=1\"", "\ufeff=1": "\"'\ufeff'=1\"",
		"a;=1+1;": `"a;'=1+1;"`, "a; b": `"a; b"`, "a - b": `"a - b"`, "a;'=1": `"a;''=1"`,
		"a=1": `"a=1"`, `",=1`: `""",=1"`, "": `""`, `\.`: `"\."`,
	} {
		same(t, string(encode(t, CSV, notes, query.Row{[]byte(text), nil})), "a,b\n"+want+",\n")
	}
}

func TestNoSeparatorSplitsAFormulaFromText(t *testing.T) {
	documents := &store.Served{Table: &table.Table{Columns: []table.Column{{Name: "a", Type: table.Text}, {Name: "b", Type: table.JSON}}}}
	for _, separator := range []string{";", "\t", "|", " ", "\n", "\r", "\u2028"} {
		for _, padding := range []string{"", " ", `"`, "\u200b", separator} {
			for _, trigger := range "=+-@＝＋－＠" {
				text := "a" + separator + padding + string(trigger) + "SUM(1)" + separator
				document, err := json.Marshal([]string{text, "-1"})
				must(t, err)
				documents.Columns[0].Name = text
				file := encode(t, CSV, documents, query.Row{[]byte(text), append([]byte{1}, document...)})
				// With another separator than the comma, a spreadsheet sees no field that starts with a quote.
				for cell := range strings.SplitSeq(string(file), separator) {
					if strings.HasPrefix(strings.TrimLeft(cell, " \"\u200b"), string(trigger)) {
						t.Errorf("text %q, split at %q, gives the formula %q", text, separator, cell)
					}
				}
				records, err := csv.NewReader(bytes.NewReader(file)).ReadAll()
				must(t, err)
				var decoded []string
				must(t, json.Unmarshal([]byte(records[1][1]), &decoded))
				same(t, decoded, []string{text, "-1"})
			}
		}
	}
}

// addedApostrophe is the pattern that docs/api.md gives for restoring text.
var addedApostrophe = regexp.MustCompile(`([;|\p{Z}\p{Cc}\p{Cf}]["']*)'([-=+@＝＋－＠])`)

func FuzzTextComesBackFromCSV(f *testing.F) {
	for _, text := range []string{"a;=1", "a;'=1", " '- ", "a - b -", "';\"'-", "\t=;@", "", `"`, `""`, "'", "a,b\n\n", "=\"\n", "\r", "\xff"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		records, err := csv.NewReader(bytes.NewReader(encode(t, CSV, notes, query.Row{[]byte(text), []byte("end")}))).ReadAll()
		must(t, err)
		records[1][0] = addedApostrophe.ReplaceAllString(strings.TrimPrefix(records[1][0], "'"), "$1$2")
		same(t, records[1:], [][]string{{strings.ReplaceAll(text, "\r\n", "\n"), "end"}}) // as this reader does
	})
}

// readParquet prints the type of each leaf, and then the rows.
const readParquet = `
import { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects } from 'hyparquet'
const show = (_, v) => typeof v === 'bigint' ? v + 'n' : v instanceof Uint8Array ? '0x' + Buffer.from(v).toString('hex') : v ?? null
for (const path of process.argv.slice(1)) {
  const file = await asyncBufferFromFile(path)
  const { schema } = await parquetMetadataAsync(file)
  console.log(schema.filter(e => e.type).map(e => e.logical_type?.type ?? e.type).join(' '))
  for (const row of await parquetReadObjects({ file, utf8: false })) console.log(JSON.stringify(row, show))
}`

func TestAnotherLibraryReadsTheParquet(t *testing.T) {
	view := &store.Served{Table: &table.Table{Name: "view", View: &table.View{}, Columns: []table.Column{{Name: "grid", Type: table.Integer, Array: true}}}}
	dir := anviltest.Workspace(t, "hyparquet@1.35.0")
	for name, file := range map[string][]byte{
		"things": encode(t, Parquet, things, selected(t, thingRows)...),
		"view":   encode(t, Parquet, view, selected(t, "select '{{1, NULL}, {3, 4}}'::integer[]")...),
		"empty":  encode(t, Parquet, notes),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), file, 0o600))
	}
	node := exec.CommandContext(t.Context(), "node", "--input-type=module", "--eval", readParquet, "things", "view", "empty")
	node.Dir = dir
	got, _ := node.CombinedOutput()
	same(t, string(got), `STRING INTEGER INTEGER BOOLEAN TIMESTAMP BYTE_ARRAY STRING JSON STRING
{"value":"`+maxUint256+`","big":"9223372036854775807n","small":7,"ok":true,"at":"2024-05-01T12:00:00.250Z","data":"0x00ff","=a,b":"é \"b\",\nc","tuple":{"k":"-1"},"ids":["1",null,"`+maxUint256+`"]}
{"value":"-1.50","big":"-5n","small":-2147483648,"ok":false,"at":"1969-12-31T23:59:59.000Z","data":"0x","=a,b":"","tuple":"text","ids":[]}
{"value":null,"big":null,"small":null,"ok":null,"at":null,"data":null,"=a,b":null,"tuple":null,"ids":null}
JSON
{"grid":[[1,null],[3,4]]}
STRING STRING
`)
}

func TestParquetHoldsOneRowGroupAtATime(t *testing.T) {
	const rowBytes = 1 << 20
	file := encode(t, Parquet, notes, slices.Repeat([]query.Row{{make([]byte, rowBytes), nil}}, rowGroupBytes/rowBytes+3)...)
	opened, err := parquet.OpenFile(bytes.NewReader(file), int64(len(file)))
	must(t, err)
	var rows []int64
	for _, group := range opened.RowGroups() {
		rows = append(rows, group.NumRows())
	}
	same(t, rows, []int64{rowGroupBytes / rowBytes, 3})
}

type fullDisk struct{}

var errFull = errors.New("no space left")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestARowAllocatesNothingAndAFailedWriteIsReported(t *testing.T) {
	for _, f := range Formats {
		row := selected(t, thingRows)[0]
		file := f.start(io.Discard, things)
		if allocations := testing.AllocsPerRun(10_000, func() { _ = file.add(row) }); allocations > 0 {
			t.Errorf("%s: %v allocations a row", f.Name, allocations)
		}
		file = f.start(fullDisk{}, things)
		if err := errors.Join(file.add(row), file.finish()); !errors.Is(err, errFull) {
			t.Errorf("%s: got %v", f.Name, err)
		}
	}
}
