package display

import (
	"bytes"
	"slices"

	"github.com/btcsuite/btcd/address/v2/bech32"
	"github.com/mr-tron/base58"
)

// The opcodes of the output scripts that have an address.
const (
	opZero    = 0x00
	opOne     = 0x51
	opSixteen = 0x60

	keyHashOpen, keyHashClose       = "\x76\xa9\x14", "\x88\xac"
	scriptHashOpen, scriptHashClose = "\xa9\x14", "\x87"
)

// A script is a coin whose record is a Bitcoin output script.
type script struct {
	keyHash, scriptHash string // the version bytes of P2PKH and P2SH addresses
	segwit              string // the bech32 prefix, if the coin has segwit
}

func (s script) text(raw []byte) (string, bool) {
	if hash, ok := hashBetween(raw, keyHashOpen, keyHashClose); ok {
		return base58Check(append([]byte(s.keyHash), hash...), base58.BTCAlphabet), true
	}
	if hash, ok := hashBetween(raw, scriptHashOpen, scriptHashClose); ok {
		return base58Check(append([]byte(s.scriptHash), hash...), base58.BTCAlphabet), true
	}
	if s.segwit == "" || len(raw) < 4 || len(raw) > 42 || int(raw[1]) != len(raw)-2 {
		return "", false
	}
	// BIP-173 for version 0, BIP-350 for the later ones.
	version, program, encode := raw[0], raw[2:], bech32.Encode
	switch {
	case version == opZero && (len(program) == 20 || len(program) == 32):
	case version >= opOne && version <= opSixteen:
		version, encode = version-opOne+1, bech32.EncodeM
	default:
		return "", false
	}
	text, err := encode(s.segwit, append([]byte{version}, fiveBits(program)...))
	return text, err == nil
}

// hashBetween returns the 20 bytes that are all there is between two runs of opcodes.
func hashBetween(raw []byte, before, after string) ([]byte, bool) {
	rest, opens := bytes.CutPrefix(raw, []byte(before))
	hash, closes := bytes.CutSuffix(rest, []byte(after))
	return hash, opens && closes && len(hash) == 20
}

// bitcoinCash writes an output script as a CashAddr.
func bitcoinCash(raw []byte) (string, bool) {
	const prefix, alphabet = "bitcoincash", "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
	var kind byte
	hash, ok := hashBetween(raw, keyHashOpen, keyHashClose)
	if !ok {
		kind = 8
		if hash, ok = hashBetween(raw, scriptHashOpen, scriptHashClose); !ok {
			return "", false
		}
	}
	digits := append(fiveBits(append([]byte{kind}, hash...)), make([]byte, 8)...)
	sum := cashChecksum(slices.Concat([]byte(prefix), []byte{0}, digits))
	for i := range 8 {
		digits[len(digits)-1-i] = byte(sum>>(5*i)) & 31
	}
	for i, digit := range digits {
		digits[i] = alphabet[digit]
	}
	return prefix + ":" + string(digits), true
}

// cashChecksum is CashAddr's 40-bit BCH code over the low five bits of each byte.
func cashChecksum(digits []byte) uint64 {
	sum := uint64(1)
	for _, digit := range digits {
		top := sum >> 35
		sum = sum&(1<<35-1)<<5 ^ uint64(digit&31)
		for bit, generator := range [...]uint64{0x98f2bc8e61, 0x79b76d99e2, 0xf33e5fb3c4, 0xae2eabe2a8, 0x1e4f43e470} {
			sum ^= top >> bit & 1 * generator
		}
	}
	return sum ^ 1
}
