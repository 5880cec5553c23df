package abi

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/ethereum/go-ethereum/common/math"
	"github.com/ethereum/go-ethereum/crypto"

	"sluice/internal/chain"
)

// ParseValue turns a value as a person writes it into the topic that it would
// have if p were indexed. Its errors do not repeat text.
func (p Param) ParseValue(text string) (value chain.Hash, err error) {
	switch t := p.Type; t.kind {
	case kindString:
		return crypto.Keccak256Hash([]byte(text)), nil
	case kindBytes:
		content, ok := parseHex(text)
		if !ok {
			return value, expected("0x and pairs of hex digits")
		}
		return crypto.Keccak256Hash(content), nil
	case kindAddress, kindFixedBytes:
		err = fillHex(t.used((*word)(&value)), text)
		return value, err
	case kindBool:
		if strings.EqualFold(text, "true") {
			value[wordSize-1] = 1
		} else if !strings.EqualFold(text, "false") {
			err = expected("true or false")
		}
		return value, err
	case kindUint, kindInt:
		return t.parseInteger(text)
	}
	if !p.Indexed {
		return value, errors.New("an array or a tuple can be compared only if it is indexed, by its hash")
	}
	err = fillHex(value[:], text)
	return value, err
}

// ParseAddress reads an address in any letter case.
func ParseAddress(text string) (chain.Address, error) {
	var address chain.Address
	err := fillHex(address[:], text)
	return address, err
}

func expected(what string) error { return fmt.Errorf("expected %s", what) }

func parseHex(text string) ([]byte, bool) {
	digits, prefixed := strings.CutPrefix(strings.ToLower(text), "0x")
	content, err := hex.DecodeString(digits)
	return content, prefixed && err == nil
}

func fillHex(target []byte, text string) error {
	content, ok := parseHex(text)
	if !ok || len(content) != len(target) {
		return expected(fmt.Sprintf("0x and %d hex digits", 2*len(target)))
	}
	copy(target, content)
	return nil
}

var integer = regexp.MustCompile(`^([-+]?)(?:0[xX]([[:xdigit:]]{1,100})|(\d{1,100}))$`)

// ParseInteger reads a whole number in decimal or 0x hex, with any underscores.
// Leading zeros do not make it octal.
func ParseInteger(text string) (*big.Int, bool) {
	parts := integer.FindStringSubmatch(strings.ReplaceAll(text, "_", ""))
	switch {
	case parts == nil:
		return nil, false
	case parts[2] != "":
		return new(big.Int).SetString(parts[1]+parts[2], 16)
	}
	return new(big.Int).SetString(parts[1]+parts[3], 10)
}

func (t *Type) parseInteger(text string) (chain.Hash, error) {
	n, ok := ParseInteger(text)
	switch {
	case ok && t.kind == kindUint:
		ok = n.Sign() >= 0 && n.BitLen() <= 8*t.width
	case ok && n.Sign() < 0:
		ok = new(big.Int).Not(n).BitLen() < 8*t.width
	case ok:
		ok = n.BitLen() < 8*t.width
	}
	if !ok {
		return chain.Hash{}, expected("a whole number, written out in full, that fits " + t.name)
	}
	return chain.Hash(math.U256Bytes(n)), nil
}
