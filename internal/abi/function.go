package abi

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/ethereum/go-ethereum/crypto"

	"sluice/internal/table"
)

// Function is a declaration with elementary inputs and at least one output.
type Function struct {
	Name            string
	Inputs, Outputs []Param
}

var modifiers = []string{"external", "public", "view", "pure", "constant", "payable", "nonpayable", "virtual", "override"}

// ParseFunction reads a declaration such as "symbol() returns (string)", or the
// same as Solidity has it.
func ParseFunction(text string) (*Function, error) {
	p, err := newParser(text)
	if err != nil {
		return nil, err
	}
	if len(p.rest) > 1 && p.rest[1] != "(" {
		p.accept("function")
	}
	f := &Function{Name: p.name()}
	if Snake(f.Name) == "" {
		return nil, errors.New("expected a function's name, as in symbol() returns (string)")
	}
	p.rest = slices.DeleteFunc(p.rest, func(token string) bool { return token == "memory" || token == "calldata" })
	if f.Inputs, err = p.params(0); err != nil {
		return nil, err
	}
	p.skipModifiers()
	if !p.accept("returns") {
		return nil, p.expected(`"returns" and the types of the answer`)
	}
	if f.Outputs, err = p.params(0); err != nil {
		return nil, err
	}
	if !p.accept(";") {
		p.accept("{")
	}
	if len(p.rest) > 0 {
		return nil, p.expected("the end")
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	return f, nil
}

func (p *parser) skipModifiers() {
	for word := p.peek(); slices.Contains(modifiers, word); word = p.peek() {
		p.accept(word)
		if word == "override" && p.peek() == "(" {
			p.rest = p.rest[slices.Index(p.rest, ")")+1:]
		}
	}
}

func (f *Function) check() error {
	if err := cmp.Or(checkName(f.Name), checkParams(f.Inputs), checkParams(f.Outputs)); err != nil {
		return err
	}
	if len(f.Outputs) == 0 {
		return fmt.Errorf("%s returns nothing, so there is nothing to store; list the types of its answer", f.Name)
	}
	if slices.ContainsFunc(slices.Concat(f.Inputs, f.Outputs), func(p Param) bool { return p.Indexed }) {
		return errors.New("only an event's parameters can be indexed; remove the word")
	}
	for i, p := range f.Inputs {
		if !p.Type.elementary() {
			return fmt.Errorf("input %d of %s is an array or a tuple; an input must be a number, bool, address, bytes or string", i+1, f.Name)
		}
	}
	return nil
}

// String is the whole declaration, in a form that ParseFunction reads.
func (f *Function) String() string {
	return f.Name + list(f.Inputs, ", ", Param.String) + " returns " + list(f.Outputs, ", ", Param.String)
}

// Pack returns the calldata for arguments written as Param.ParseValue takes them.
func (f *Function) Pack(args []string) ([]byte, error) {
	if len(args) != len(f.Inputs) {
		return nil, fmt.Errorf("%s takes %d arguments but got %d", f.Name, len(f.Inputs), len(args))
	}
	signature := (&Event{Name: f.Name, Params: f.Inputs}).Signature()
	heads := crypto.Keccak256([]byte(signature))[:4]
	var tails []byte
	for i, p := range f.Inputs {
		value, err := p.ParseValue(args[i])
		if err != nil {
			return nil, fmt.Errorf("argument %d of %s (%s): %w", i+1, f.Name, p, err)
		}
		if p.Type.oneWord() {
			heads = append(heads, value[:]...)
			continue
		}
		content := []byte(args[i])
		if p.Type.kind == kindBytes {
			content, _ = parseHex(args[i])
		}
		heads = appendSize(heads, len(args)*wordSize+len(tails))
		tails = append(appendSize(tails, len(content)), content...)
		tails = append(tails, zeros[:(wordSize-len(content)%wordSize)%wordSize]...)
	}
	return append(heads, tails...), nil
}

func appendSize(data []byte, n int) []byte {
	return binary.BigEndian.AppendUint64(append(data, zeros[:wordSize-8]...), uint64(n))
}

// Columns describes a nullable column for each output. They are called after
// the function and, if there are several, each one's name or position from 0.
func (f *Function) Columns() []table.Column {
	named := slices.Clone(f.Outputs)
	for i := range named {
		named[i].Name = cmp.Or(Snake(named[i].Name), strconv.Itoa(i))
	}
	names := distinctNames(named, func(name string) string { return Snake(f.Name) + "_" + name })
	if len(names) == 1 {
		names[0] = Snake(f.Name)
	}
	columns := make([]table.Column, len(names))
	for i, p := range f.Outputs {
		columns[i] = p.column()
		columns[i].Name, columns[i].Nullable = table.Fit(names[i]), true
	}
	return columns
}

// Write writes an answer to the open row, as Columns describes it. Every column
// is null unless the whole answer decodes.
func (f *Function) Write(rows *table.Rows, answer []byte) {
	switch {
	case f.paddedText(answer):
		rows.Text(bytes.TrimRight(answer, "\x00"))
	case f.decode(new(table.Rows), answer): // A trial, since part of a row cannot be taken back.
		f.decode(rows, answer)
	default:
		for range f.Outputs {
			rows.Null()
		}
	}
}

// paddedText recognises the bytes32 that early tokens give for their name and symbol.
// Vyper's forwarder proxies pad it with zeros to 4,096 bytes.
func (f *Function) paddedText(answer []byte) bool {
	return len(f.Outputs) == 1 && f.Outputs[0].Type.kind == kindString && len(answer) >= wordSize && answer[0] != 0 &&
		len(bytes.TrimRight(answer, "\x00")) <= wordSize
}

func (f *Function) decode(rows *table.Rows, answer []byte) (ok bool) {
	r, head := newReader(answer), 0
	for _, p := range f.Outputs {
		if r.write(rows, p.Type, answer, head) != nil {
			return false
		}
		head += p.Type.head
	}
	return true
}
