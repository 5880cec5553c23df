package abi

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"testing"

	reference "github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"sluice/internal/chain"
	"sluice/internal/localpg/pgtest"
	"sluice/internal/table"
)

func drawParam(t *rapid.T, name string, depth int) reference.ArgumentMarshaling {
	p := reference.ArgumentMarshaling{Name: name}
	switch choice := rapid.IntRange(0, 5).Draw(t, "kind"); {
	case choice == 0 && depth > 0:
		p = drawParam(t, name, depth-1)
		p.Type += rapid.SampledFrom([]string{"[]", "[1]", "[3]"}).Draw(t, "length")
	case choice == 1 && depth > 0:
		p.Type = "tuple"
		for i := range rapid.IntRange(1, 3).Draw(t, "fields") {
			p.Components = append(p.Components, drawParam(t, fmt.Sprint("field", i), depth-1))
		}
	case choice == 2:
		p.Type = fmt.Sprint("bytes", rapid.IntRange(1, 32).Draw(t, "size"))
	case choice == 3:
		p.Type = fmt.Sprint(rapid.SampledFrom([]string{"int", "uint"}).Draw(t, "sign"), 8*rapid.IntRange(1, 32).Draw(t, "size"))
	default:
		p.Type = rapid.SampledFrom([]string{"address", "bool", "string", "bytes", "function"}).Draw(t, "type")
	}
	return p
}

func drawInteger(t *rapid.T, typ reference.Type) *big.Int {
	someByte := rapid.OneOf(rapid.SampledFrom([]byte{0, 0x7f, 0x80, 0xff}), rapid.Byte())
	digits := bytes.Repeat([]byte{someByte.Draw(t, "fill")}, typ.Size/8)
	copy(digits, rapid.SliceOfN(someByte, 0, len(digits)).Draw(t, "digits"))
	n := new(big.Int).SetBytes(digits)
	if typ.T == reference.IntTy && digits[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(typ.Size)))
	}
	return n
}

// drawValue fills v, and returns what to_jsonb should make of its column.
func drawValue(t *rapid.T, typ reference.Type, v reflect.Value, inJSON bool) any {
	switch typ.T {
	case reference.IntTy, reference.UintTy:
		n := drawInteger(t, typ)
		switch {
		case v.CanInt():
			v.SetInt(n.Int64())
		case v.CanUint():
			v.SetUint(n.Uint64())
		default:
			v.Set(reflect.ValueOf(n))
		}
		if inJSON && typ.Size > 48 {
			return n.String()
		}
		return json.Number(n.String())
	case reference.BoolTy:
		v.SetBool(rapid.Bool().Draw(t, "bool"))
		return v.Bool()
	case reference.StringTy:
		v.SetString(rapid.String().Draw(t, "string"))
		return strings.ReplaceAll(v.String(), "\x00", "\uFFFD")
	case reference.TupleTy:
		fields := map[string]any{}
		for i, field := range typ.TupleElems {
			fields[typ.TupleRawNames[i]] = drawValue(t, *field, v.Field(i), true)
		}
		return fields
	case reference.SliceTy, reference.ArrayTy:
		if typ.T == reference.SliceTy {
			n := rapid.IntRange(0, 3).Draw(t, "length")
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		elements := []any{}
		for i := range v.Len() {
			elements = append(elements, drawValue(t, *typ.Elem, v.Index(i), inJSON || typ.Elem.Elem != nil))
		}
		return elements
	case reference.BytesTy:
		v.SetBytes(rapid.SliceOfN(rapid.Byte(), 0, 70).Draw(t, "bytes"))
	default:
		copy(v.Bytes(), rapid.SliceOfN(rapid.Byte(), v.Len(), v.Len()).Draw(t, "bytes"))
	}
	if inJSON {
		return fmt.Sprintf("0x%x", v.Bytes())
	}
	return fmt.Sprintf(`\x%x`, v.Bytes())
}

func drawLog(t *rapid.T, event reference.Event) (*chain.Log, map[string]any) {
	l, want := &chain.Log{Topics: [4]chain.Hash{event.ID}, TopicCount: 1}, map[string]any{}
	var plain []any
	for _, input := range event.Inputs {
		v := reflect.New(input.Type.GetType()).Elem()
		want[input.Name] = drawValue(t, input.Type, v, false)
		if !input.Indexed {
			plain = append(plain, v.Interface())
			continue
		}
		packed := must(reference.Arguments{{Type: input.Type}}.Pack(v.Interface()))
		l.Topics[l.TopicCount] = chain.Hash(packed[len(packed)-32:])
		if len(packed) > 32 || input.Type.Elem != nil || input.Type.T == reference.TupleTy { // any word will do for a hash
			want[input.Name] = fmt.Sprintf(`\x%x`, packed[len(packed)-32:])
		}
		l.TopicCount++
	}
	l.Data = must(event.Inputs.NonIndexed().Pack(plain...))
	return l, want
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRows(e *Event) *table.Rows {
	rows := table.NewRows(&table.Table{Columns: e.Columns(func(string) bool { return false })}, 1<<16)
	rows.Begin()
	return rows
}

func TestWhatGoEthereumEncodesComesBackFromPostgreSQL(t *testing.T) {
	ctx := t.Context()
	db := must(pgx.Connect(ctx, pgtest.URL(t)))
	defer db.Close(ctx)
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		var inputs []reference.ArgumentMarshaling
		for i := range rapid.IntRange(3, 24).Draw(t, "params") {
			p := drawParam(t, fmt.Sprint("p", i), 3)
			p.Indexed = (i == 0 || i == 2 || i == 5) && rapid.Bool().Draw(t, "indexed")
			inputs = append(inputs, p)
		}
		source := must(json.Marshal([]any{map[string]any{"type": "event", "name": "E", "inputs": inputs}}))
		expected := must(reference.JSON(bytes.NewReader(source))).Events["E"]
		event := must(ParseSignature(must(ParseFile(source))[0].String()))
		if event.Topic() != expected.ID {
			t.Fatalf("the signature is %s, want %s", event.Signature(), expected.Sig)
		}
		l, want := drawLog(t, expected)
		rows := newRows(event)
		if err := NewDecoder(event).Decode(rows, l); err != nil {
			t.Fatal(err)
		}

		var columns []string
		for _, c := range rows.Table.Columns {
			columns = append(columns, c.Name+" "+c.SQLType())
		}
		must(db.Exec(ctx, "drop table if exists e; create temporary table e ("+strings.Join(columns, ", ")+")"))
		stream := "PGCOPY\n\xff\r\n\x00" + strings.Repeat("\x00", 8) + string(rows.Encoded()) + "\xff\xff"
		must(db.PgConn().CopyFrom(ctx, strings.NewReader(stream), "copy e from stdin (format binary)"))
		stored := must(db.PgConn().Exec(ctx, "select to_jsonb(e) from e").ReadAll())[0].Rows[0][0]
		decoder := json.NewDecoder(bytes.NewReader(stored))
		decoder.UseNumber()
		var got map[string]any
		if err := decoder.Decode(&got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("%s (-encoded +stored):\n%s", event, diff)
		}
	})
}
