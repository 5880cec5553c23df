package abi

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const maxSignature = 64 << 10

var (
	comments = regexp.MustCompile(`//.*|/\*(?s:.*?)(?:\*/|$)`)
	tokens   = regexp.MustCompile(`[\w$]+|[^\s\pZ]`)
)

// ParseSignature reads a declaration as Solidity has it, with or without the
// word event, the names, comments and the closing semicolon.
func ParseSignature(text string) (*Event, error) {
	p, err := newParser(text)
	if err != nil {
		return nil, err
	}
	if len(p.rest) > 1 && p.rest[1] != "(" {
		p.accept("event")
	}
	name := p.name()
	if name == "" {
		return nil, p.expected("an event's name")
	}
	params, err := p.params(0)
	if err != nil {
		return nil, err
	}
	anonymous := p.accept("anonymous")
	p.accept(";")
	if len(p.rest) > 0 {
		return nil, p.expected("the end")
	}
	return newEvent(name, params, anonymous)
}

// parser holds the tokens that are still to be read.
type parser struct{ rest []string }

func newParser(text string) (*parser, error) {
	if len(text) > maxSignature {
		return nil, fmt.Errorf("a signature may be at most %d KiB long", maxSignature>>10)
	}
	return &parser{tokens.FindAllString(comments.ReplaceAllString(text, " "), -1)}, nil
}

func (p *parser) peek() string {
	if len(p.rest) == 0 {
		return ""
	}
	return p.rest[0]
}

func (p *parser) accept(token string) bool {
	if len(p.rest) == 0 || p.rest[0] != token {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

// name takes an identifier, if one is next.
func (p *parser) name() string {
	if name := p.peek(); identifier.MatchString(name) && p.accept(name) {
		return name
	}
	return ""
}

// ErrUnfinished means that a signature stops short.
var ErrUnfinished = errors.New("the signature ends too soon")

func (p *parser) expected(what string) error {
	if len(p.rest) == 0 {
		return fmt.Errorf("%w: expected %s", ErrUnfinished, what)
	}
	return fmt.Errorf("expected %s but found %.40q", what, p.rest[0])
}

func (p *parser) params(depth int) ([]Param, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	if !p.accept("(") {
		return nil, p.expected(`"("`)
	}
	var params []Param
	for !p.accept(")") {
		if len(params) > 0 && !p.accept(",") {
			return nil, p.expected(`"," or ")"`)
		}
		t, err := p.paramType(depth)
		if err != nil {
			return nil, err
		}
		param := Param{Type: t, Indexed: p.accept("indexed")}
		if p.peek() != "indexed" {
			param.Name = p.name()
		}
		params = append(params, param)
	}
	return params, nil
}

func (p *parser) paramType(depth int) (*Type, error) {
	if p.accept("tuple") || p.peek() == "(" {
		fields, err := p.params(depth + 1)
		if err != nil {
			return nil, err
		}
		return p.arrays(tupleOf(fields))
	}
	name := p.name()
	if name == "" {
		return nil, p.expected("a type")
	}
	if name == "address" {
		p.accept("payable")
	}
	return p.arrays(elementaryType(name))
}

// arrays applies the brackets that follow a type, unless that had an error.
func (p *parser) arrays(t *Type, err error) (*Type, error) {
	for err == nil && p.accept("[") {
		length := p.peek()
		if strings.Trim(length, "0123456789") != "" || !p.accept(length) {
			length = ""
		}
		if !p.accept("]") {
			return nil, p.expected(`a length or "]"`)
		}
		t, err = arrayOf(t, length)
	}
	return t, err
}
