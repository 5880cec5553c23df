package handler

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"sluice/internal/abi"
	"sluice/internal/chain"
	"sluice/internal/table"
)

// ErrReverted means that a call reverted, or that its answer was not of the declared types.
var ErrReverted = errors.New("the call reverted or gave no usable answer")

// Function is a contract's function that takes an A and returns an R.
//
// With one argument or output, A or R is its Go type. Otherwise A is a struct of
// the arguments in order, and R a struct with fields named for outputs.
type Function[A, R any] struct {
	function *abi.Function
	args     shape
	result   *binding
	fault    error // of the declaration
}

// NewFunction declares a function such as "balanceOf(address) returns (uint256)".
func NewFunction[A, R any](h *Handler, signature string) *Function[A, R] {
	f := &Function[A, R]{}
	h.makesCalls = true
	if f.fault = f.declare(signature); f.fault != nil {
		h.fault("%s: %w", signature, f.fault)
	}
	return f
}

func (f *Function[A, R]) declare(signature string) (err error) {
	if f.function, err = abi.ParseFunction(signature); err != nil {
		return err
	}
	if f.args, err = argumentsOf(reflect.TypeFor[A](), f.function.Inputs); err != nil {
		return err
	}
	if outputs := f.function.Outputs; len(outputs) == 1 {
		f.result, err = bindWhole(reflect.TypeFor[R](), outputs[0])
	} else {
		f.result, err = bindFields(reflect.TypeFor[R](), outputs)
	}
	if err == nil {
		f.function.Outputs = f.result.params
	}
	return err
}

// argumentsOf allows any integer type for an integer, since Pack checks each value.
func argumentsOf(t reflect.Type, inputs []abi.Param) (args shape, err error) {
	args.Type = t
	if len(inputs) == 1 {
		args.parts = []part{{Type: t}}
	} else if isRecord(t) {
		args.parts, err = partsOf(t)
	}
	if err != nil || len(args.parts) != len(inputs) {
		return args, cmp.Or(err, fmt.Errorf("its arguments must be a struct of %d fields, which %s is not", len(inputs), t))
	}
	for i, c := range columnsOf(inputs...) {
		given := pointee(args.parts[i].Type)
		if readerOf(given, c) == nil && (c.Type != table.Text || classOf(given) != byteSlice) {
			return args, fmt.Errorf("argument %d: a %s cannot hold %s", i+1, given, c.Comment)
		}
	}
	return args, nil
}

// Call asks the contract at address, as it stood at the end of the event's block.
// The answer is stored, so a replay needs no node. A node that fails is waited
// for: the only error that is the contract's is ErrReverted.
func (f *Function[A, R]) Call(ctx *Context, address chain.Address, args A) (result R, err error) {
	data, err := f.Pack(args)
	if err != nil {
		return result, err
	}
	return f.Unpack(ctx.pass.call(Call{chain.Ref{Number: ctx.Block, Hash: ctx.BlockHash}, address, string(data)}))
}

// Pack returns the calldata.
func (f *Function[A, R]) Pack(args A) ([]byte, error) {
	if f.fault != nil {
		return nil, f.fault
	}
	slot := f.args.newSlot()
	*emptied[A](&slot) = args
	texts := make([]string, len(slot.parts))
	for i, v := range slot.parts {
		var err error
		if texts[i], err = argumentText(v, f.function.Inputs[i]); err != nil {
			return nil, fmt.Errorf("argument %d of %s %w", i+1, f.function.Name, err)
		}
	}
	return f.function.Pack(texts)
}

// argumentText spells v, or what it points to. An error's text follows the argument's name.
func argumentText(v reflect.Value, p abi.Param) (string, error) {
	if v = reflect.Indirect(v); !v.IsValid() {
		return "", errors.New("is nil")
	}
	switch class := classOf(v.Type()); {
	case class == compound || class == pointer:
		return "", fmt.Errorf("is a %s; give an integer, a bool, a string or bytes", v.Type())
	case class == byteSlice && p.Type.String() == "string":
		return string(v.Bytes()), nil
	}
	return textOf(addressable(v)), nil
}

// Unpack reads an answer, of which nil is a revert.
func (f *Function[A, R]) Unpack(answer []byte) (result R, err error) {
	if f.fault != nil {
		return result, f.fault
	}
	var rows table.Rows
	f.function.Write(&rows, answer)
	if first, _ := table.NextValue(rows.Encoded()); first == nil {
		return result, ErrReverted
	}
	slot := f.result.newSlot()
	f.result.fill(&slot, rows.Encoded())
	return *slot.pointer.(*R), nil
}
