package abi

import (
	"encoding/hex"
	"strconv"

	"github.com/go-faster/jx"
	"github.com/holiman/uint256"

	"sluice/internal/table"
)

// writeJSON writes a tuple or a nested array as one document.
func (r *reader) writeJSON(rows *table.Rows, t *Type, value []byte) error {
	out := jx.GetWriter()
	defer jx.PutWriter(out)
	err := r.json(out, t, value)
	rows.JSON(out.Buf)
	return err
}

func (r *reader) json(out *jx.Writer, t *Type, value []byte) error {
	switch t.kind {
	case kindTuple:
		return r.jsonObject(out, t, value)
	case kindArray:
		return r.jsonArray(out, t, value)
	case kindString:
		content, err := r.content(value)
		out.ByteStr(table.CleanText(content))
		return err
	case kindBytes:
		content, err := r.content(value)
		jsonHex(out, content)
		return err
	}
	w, err := r.word(value)
	if err != nil {
		return err
	}
	return jsonWord(out, t, w)
}

func (r *reader) jsonMember(out *jx.Writer, t *Type, list []byte, at int) error {
	value, err := r.member(t, list, at)
	if err != nil {
		return err
	}
	return r.json(out, t, value)
}

func (r *reader) jsonObject(out *jx.Writer, t *Type, list []byte) (err error) {
	out.ObjStart()
	for i, at := 0, 0; i < len(t.fields) && err == nil; i++ {
		if i > 0 {
			out.Comma()
		}
		out.FieldStart(t.keys[i])
		err = r.jsonMember(out, t.fields[i].Type, list, at)
		at += t.fields[i].Type.head
	}
	out.ObjEnd()
	return err
}

func (r *reader) jsonArray(out *jx.Writer, t *Type, value []byte) error {
	list, n, err := r.elements(t, value)
	out.ArrStart()
	for i := 0; i < n && err == nil; i++ {
		if i > 0 {
			out.Comma()
		}
		err = r.jsonMember(out, t.element, list, i*t.element.head)
	}
	out.ArrEnd()
	return err
}

func jsonWord(out *jx.Writer, t *Type, w *word) error {
	if !t.fits(w) {
		return errPadding
	}
	switch t.column {
	case table.Bytes:
		jsonHex(out, t.used(w))
	case table.Boolean:
		out.Bool(low64(w) == 1)
	case table.Integer, table.Number:
		out.Int64(int64(low64(w)))
	default:
		var n uint256.Int
		out.RawStr(`"`)
		if t.magnitude(w, &n) {
			out.RawStr("-")
		}
		out.Buf = append(appendDecimal(out.Buf, &n), '"')
	}
	return nil
}

func jsonHex(out *jx.Writer, value []byte) {
	out.Buf = append(hex.AppendEncode(append(out.Buf, `"0x`...), value), '"')
}

// appendDecimal spares the allocation that uint256's own formatting makes.
func appendDecimal(text []byte, n *uint256.Int) []byte {
	if n.IsUint64() {
		return strconv.AppendUint(text, n.Uint64(), 10)
	}
	const chunk = 1e18
	var high, low uint256.Int
	high.DivMod(n, uint256.NewInt(chunk), &low)
	text = appendDecimal(text, &high)
	// A leading 1 keeps the chunk's zeros, and is then cut out.
	mark := len(text)
	text = strconv.AppendUint(text, chunk+low.Uint64(), 10)
	return append(text[:mark], text[mark+1:]...)
}
